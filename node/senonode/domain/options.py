"""The settings that decide a result. They are the same for the node and for files."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt


class Options(BaseModel):
    """An immutable group of settings in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class DensityOptions(Options):
    """Which density model reads, and under which calibration."""

    model: Path | None = None
    classifier: Literal["default", "lda", "mahalanobis", "naive-bayes"] = "default"
    calibration: Path | None = None


class LesionOptions(Options):
    """Which lesion model reads, and under which calibration."""

    model: Path | None = None
    classifier: Literal["default", "svm"] = "default"
    calibration: Path | None = None


class Limits(Options):
    """How much an object or a peer may ask of the node."""

    object_mb: PositiveInt = 2048
    inflated_mb: PositiveInt = 256
    frame_pixels: PositiveInt = 64_000_000
    ultrasound_pixels: PositiveInt = 10_000_000
    frames: PositiveInt = 10_000
    nesting: PositiveInt = 32
    attributes: PositiveInt = 500_000
    associations: PositiveInt = 32
    idle_seconds: PositiveInt = 120
    analysis_seconds: PositiveInt = 60


class AnalysisOptions(Options):
    """All the settings that an assessment depends on."""

    density: DensityOptions = DensityOptions()
    lesion: LesionOptions = LesionOptions()
    limits: Limits = Limits()
