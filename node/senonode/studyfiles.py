"""What goes into an assessment and what comes out, without importing models or decoders."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    import numpy as np
    from numpy.typing import NDArray
    from pydicom import Dataset

    from senonode.assessment import Assessment, Reason

PREVIEW_PIXELS = 768


@dataclass(frozen=True)
class StudyFile:
    """One DICOM file of a study."""

    path: Path
    name: str
    """What outcomes call the file."""
    breast_declared: bool = False
    """It came by a route that the site dedicates to breast work."""
    fault: Reason | None = None
    """Set once the file has crashed or hung a decoder: it is reported as failed, not decoded."""


@dataclass(frozen=True, eq=False)
class Preview:
    """The whole analysed frame as displayed, grey, its long side at most ``PREVIEW_PIXELS``."""

    pixels: NDArray[np.uint8]


@dataclass(frozen=True)
class Assessed:
    """An assessment, with what reports need of the images on a topic, by SOP Instance UID."""

    assessment: Assessment
    headers: Mapping[str, Dataset]
    previews: Mapping[str, Preview]
