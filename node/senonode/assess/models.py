"""The models, loaded once a process.

Each model's package is imported with it: a study needs only one, and a cold start counts.
"""

from __future__ import annotations

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from senometry.errors import UnusableImageError
from senonode.domain.options import DensityOptions, LesionOptions

if TYPE_CHECKING:
    from senometry.density import DensityModel
    from senometry.lesion import LesionModel

_loading = threading.Lock()


def density_model(options: DensityOptions) -> DensityModel:
    """Raises ModelError."""
    with _loading:
        return _density_model(options)


def lesion_model(options: LesionOptions) -> LesionModel:
    """Raises ModelError."""
    with _loading:
        return _lesion_model(options)


@lru_cache(maxsize=4)
def _density_model(options: DensityOptions) -> DensityModel:
    from senometry.density import DensityModel

    return DensityModel.load(
        options.model, classifier=options.classifier, calibration=options.calibration
    )


@lru_cache(maxsize=4)
def _lesion_model(options: LesionOptions) -> LesionModel:
    from senometry.lesion import LesionModel

    return LesionModel.load(
        options.model, classifier=options.classifier, calibration=options.calibration
    )


def in_words(refusal: UnusableImageError) -> str:
    """Why a model refused a picture, as a sentence."""
    cause = str(refusal).rstrip(".")
    return f"{cause[:1].upper()}{cause[1:]}."
