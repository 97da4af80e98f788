"""BI-RADS breast density from mammograms, after Castella et al., Academic Radiology 14:1486.

The scikit-learn estimators are in ``senometry.density.classifiers`` and feature selection in
``senometry.density.selection``; they are left out here because reading a mammogram needs neither.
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
