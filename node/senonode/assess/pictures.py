"""An eligible object's pixels, in the form that the models take."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.images import Mammogram, Sonogram
from senometry.results import Laterality, View
from senonode.assess.colour import to_grey
from senonode.dicom.display import as_displayed
from senonode.dicom.frames import read_frames
from senonode.dicom.header import Header, read_header
from senonode.dicom.overlays import read_overlay
from senonode.domain.assessment import Assessment
from senonode.domain.files import PREVIEW_PIXELS, Preview, StudyFile
from senonode.domain.likeness import GRID, encode_likeness
from senonode.domain.options import Limits
from senonode.eligibility import mammography, ultrasound
from senonode.errors import LimitError, UnreadableError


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


def sonograms(
    header: Header, frames: Sequence[NDArray[np.uint8]], indices: Sequence[int] | None = None
) -> list[Sonogram]:
    """Displayed ultrasound frames, with the header's panes, scale and overlay planes.

    ``indices`` are the frames' places in the object, by default from the first on.
    """
    spacing_mm = ultrasound.spacing_mm(header)
    regions = tuple(pane.box for pane in ultrasound.panes(header))
    return [
        Sonogram(
            pixels=to_grey(frame),
            spacing_mm=spacing_mm,
            regions=regions,
            colour=frame if frame.ndim == 3 else None,
            overlay=read_overlay(header, index),
        )
        for frame, index in zip(frames, indices or range(len(frames)), strict=True)
    ]


def preview(grey: NDArray[Any], longest: int = PREVIEW_PIXELS) -> Preview:
    """Of a displayed grey frame."""
    scale = longest / max(grey.shape)
    if scale >= 1:
        return Preview(grey)
    rows, columns = (max(round(side * scale), 1) for side in grey.shape)
    # Averaging areas is quick only by halves, so a mammogram is first sampled at twice the size.
    source = cv2.resize(grey, (2 * columns, 2 * rows)) if scale < 0.5 else grey
    small = cv2.resize(source, (columns, rows), interpolation=cv2.INTER_AREA)
    return Preview(np.asarray(small, np.uint8))


def previews(
    files: Sequence[StudyFile], reading: Assessment, limits: Limits, longest: int = PREVIEW_PIXELS
) -> dict[str, Preview]:
    """The frames that a reading's marks lie on, by SOP Instance UID, for the files that decode."""
    frames = {i.uid: i.frame_number for i in reading.images if i.status == "analysed"}
    found = {}
    for file in files:
        if file.path is None or file.fault:
            continue
        with suppress(UnreadableError):
            header = read_header(file.path, limits)
            uid = header.reference.sop_instance_uid
            if uid in frames:
                (frame,) = displayed_frames(header, [(frames[uid] or 1) - 1], limits)
                found[uid] = Preview(preview(to_grey(frame), longest).pixels, frames[uid])
    return found


def likeness(grey: NDArray[np.uint8]) -> str:
    """What tells a displayed picture from others, whatever its encoding or size."""
    return encode_likeness(cv2.resize(grey, (GRID, GRID), interpolation=cv2.INTER_AREA).tobytes())
