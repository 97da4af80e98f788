"""Fit and calibrate density models. Only fitting the network needs torch.

``train`` (from ``fitting``) and ``calibrate`` (from ``cutpoints``) are public. A model is fitted on
``examples``, and has a ``network``, a digest (``components``) and a screen (``screening``).
``vendors`` and ``teacher`` help to train the network. ``release`` fits the shipped model, and
``card`` gives the figures of its model card.
"""

from senometry.training.density.cutpoints import calibrate
from senometry.training.density.fitting import train

__all__ = ["calibrate", "train"]
