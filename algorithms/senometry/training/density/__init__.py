"""Fit and calibrate density models. Only fitting the network needs torch."""

from senometry.training.density.cutpoints import calibrate
from senometry.training.density.fitting import train

__all__ = ["calibrate", "train"]
