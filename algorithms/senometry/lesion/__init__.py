"""Breast ultrasound: find the scan, outline lesions, measure them and estimate malignancy.

``LesionModel`` is the way in, and ``rpca`` and the names in ``__all__`` are public. A frame passes
through ``scanarea``, ``calipers`` and ``scan``; ``finder`` outlines its lesions, ``features`` and
``scoring`` assess them, and ``tiers``, ``twins`` and ``loops`` decide what is reported.
"""

from senometry.lesion.features import FEATURES, lesion_features
from senometry.lesion.loops import sample_frames
from senometry.lesion.model import LesionModel
from senometry.lesion.scoring import LesionCalibration

__all__ = ["FEATURES", "LesionCalibration", "LesionModel", "lesion_features", "sample_frames"]
