"""Fit and calibrate the ultrasound model. torch is imported only when a network is trained."""

from senometry.training.lesion.calibration import calibrate
from senometry.training.lesion.fitting import train

__all__ = ["calibrate", "train"]
