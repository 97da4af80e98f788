"""Fit and calibrate the ultrasound model. Neither needs torch unless a network is trained.

``train`` and ``calibrate`` are public. ``cases`` prepares the images; ``network`` learns from
``batches``, and ``caliper_network`` from ``caliper_batches``; ``decisions``, ``mining`` and
``verifier`` fit what follows. ``accuracy`` judges a model, and ``release`` makes the shipped one.
"""

from senometry.training.lesion.calibration import calibrate
from senometry.training.lesion.fitting import train

__all__ = ["calibrate", "train"]
