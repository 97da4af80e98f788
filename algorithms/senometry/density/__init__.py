"""BI-RADS breast density from mammograms, after Castella et al., Academic Radiology 14:1486.

``DensityModel`` is the way in. The names in ``__all__`` are public, and so are the scikit-learn
estimators in ``classifiers`` and ``selection``, and the fitted ``rules``. The estimators are not
imported here, because reading a mammogram needs no scikit-learn.

``breast`` finds the breast, which ``usability`` and ``screen`` may refuse. ``placement`` puts ROIs
on it, ``texture`` gives their ``features``, and ``whole`` prepares it for the network. ``ordinal``
turns a score into a category, and ``averaging`` joins a study's views.
"""

from senometry.density.breast import Breast, find_breast
from senometry.density.features import FEATURE_NAMES, roi_features
from senometry.density.model import DensityModel
from senometry.density.ordinal import Correction, CutPoints, DensityCalibration
from senometry.density.placement import place_rois
from senometry.density.texture import Measured, TextureScale, measure

__all__ = [
    "FEATURE_NAMES",
    "Breast",
    "Correction",
    "CutPoints",
    "DensityCalibration",
    "DensityModel",
    "Measured",
    "TextureScale",
    "find_breast",
    "measure",
    "place_rois",
    "roi_features",
]
