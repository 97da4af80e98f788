"""Fit and calibrate the ultrasound model. Neither needs torch unless a network is trained.

``train`` and ``calibrate`` are public. ``cases`` prepares the images; ``network`` learns from
``batches`` of them and of normal ``tissue``, and ``caliper_network`` from ``caliper_batches``.
``decisions`` and ``verifier`` fit what follows on ``observations`` of patients that the network
never saw. ``accuracy`` judges a model, and ``release`` makes the shipped one.
"""

from senometry.training.lesion.calibration import calibrate
from senometry.training.lesion.fitting import train

__all__ = ["calibrate", "train"]
