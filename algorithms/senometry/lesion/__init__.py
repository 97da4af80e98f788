"""Breast ultrasound: find the scan, outline lesions, measure them and estimate malignancy."""

from senometry.lesion.features import FEATURES, lesion_features
from senometry.lesion.loops import sample_frames
from senometry.lesion.model import LesionModel
from senometry.lesion.scoring import LesionCalibration

__all__ = ["FEATURES", "LesionCalibration", "LesionModel", "lesion_features", "sample_frames"]
