"""An eligible object's pixels, in the form that the models take."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.images import Mammogram, Sonogram
from senometry.results import Laterality, View
from senonode.errors import LimitError, UnreadableError
from senonode.imaging import mammography, ultrasound
from senonode.imaging.colour import to_grey
from senonode.imaging.display import as_displayed
from senonode.imaging.frames import read_frames
from senonode.imaging.header import Header
from senonode.options import Limits
from senonode.studyfiles import PREVIEW_PIXELS, Preview


def displayed_frames(
    header: Header, indices: Sequence[int], limits: Limits
) -> list[NDArray[np.uint8]]:
    """The frames at ``indices`` (ascending, from 0), grey or RGB. Raises UnreadableError."""
    if len(indices) * header.rows * header.columns > limits.frame_pixels:
        raise LimitError(
            f"The {len(indices)} frames to analyse have more than {limits.frame_pixels:,} pixels "
            "together (limit frame_pixels)."
        )
    return [as_displayed(header, frame) for frame in read_frames(header, indices, limits)]


def read_mammogram(header: Header, laterality: Laterality, view: View, limits: Limits) -> Mammogram:
    """A mammogram that ``screen`` found eligible. Raises UnreadableError."""
    (pixels,) = displayed_frames(header, [0], limits)
    spacing_mm = mammography.spacing_mm(header.dataset)
    if pixels.ndim != 2 or spacing_mm is None:
        raise UnreadableError("It is not a grey image of known scale, as a mammogram is.")
    return Mammogram(pixels=pixels, spacing_mm=spacing_mm, laterality=laterality, view=view)


def sonograms(header: Header, frames: Sequence[NDArray[np.uint8]]) -> list[Sonogram]:
    """Displayed ultrasound frames in grey, with the header's panes and scale."""
    spacing_mm = ultrasound.spacing_mm(header)
    regions = tuple(pane.box for pane in ultrasound.panes(header))
    return [Sonogram(pixels=to_grey(f), spacing_mm=spacing_mm, regions=regions) for f in frames]


def preview(grey: NDArray[Any]) -> Preview:
    """Of a displayed grey frame."""
    scale = PREVIEW_PIXELS / max(grey.shape)
    if scale >= 1:
        return Preview(grey)
    rows, columns = (max(round(side * scale), 1) for side in grey.shape)
    # Averaging areas is quick only by halves, so a mammogram is first sampled at twice the size.
    source = cv2.resize(grey, (2 * columns, 2 * rows)) if scale < 0.5 else grey
    small = cv2.resize(source, (columns, rows), interpolation=cv2.INTER_AREA)
    return Preview(np.asarray(small, np.uint8))
