"""An eligible object's pixels, in the form that the models take."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, assert_never

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.errors import UnusableImageError
from senometry.halving import halved, halvings, softened, spread
from senometry.images import Mammogram, Sonogram
from senometry.results import Laterality, View
from senonode.assess.colour import to_grey
from senonode.assess.polarity import positive
from senonode.dicom import greys
from senonode.dicom.display import as_displayed
from senonode.dicom.frames import read_frames
from senonode.dicom.header import Header, read_header
from senonode.dicom.overlays import read_overlay
from senonode.domain.assessment import Assessment
from senonode.domain.files import PREVIEW_PIXELS, Preview, StudyFile
from senonode.domain.likeness import GRID, encode_likeness
from senonode.domain.options import Limits
from senonode.domain.topics import Topic
from senonode.eligibility import mammography, ultrasound
from senonode.errors import LimitError, UnreadableError

_NEARLY_BLACK = 8
_NEAR_ENOUGH = 0.7
"""A preview may be this much of the size asked for, if that spares decoding a resolution."""


def displayed_frames(
    header: Header, indices: Sequence[int], limits: Limits
) -> list[NDArray[np.uint8]]:
    """Ultrasound frames at ``indices`` (ascending, from 0), grey or RGB. Raises UnreadableError."""
    if header.rows * header.columns > limits.ultrasound_pixels:
        raise LimitError(
            f"An ultrasound frame of {header.columns} x {header.rows} has more than "
            f"{limits.ultrasound_pixels:,} pixels (limit ultrasound_pixels)."
        )
    if len(indices) * header.rows * header.columns > limits.frame_pixels:
        raise LimitError(
            f"The {len(indices)} frames to analyse have more than {limits.frame_pixels:,} pixels "
            "together (limit frame_pixels)."
        )
    return [as_displayed(header, frame) for frame in read_frames(header, indices, limits)]


def read_mammogram(
    header: Header,
    laterality: Laterality,
    view: View,
    limits: Limits,
    wanted_mm: float | None = None,
) -> Mammogram:
    """An eligible mammogram, whole or halved as far as pixels of ``wanted_mm`` allow.

    Raises UnreadableError, and UnusableImageError for a negative.
    """
    spacing_mm = mammography.spacing_mm(header.dataset)
    if spacing_mm is None:
        raise UnreadableError("It is not an image of known scale, as a mammogram is.")
    pixels = _shown_mammogram(header, halvings(spacing_mm, wanted_mm) if wanted_mm else 0, limits)
    spacing_mm = spread(spacing_mm, (header.rows, header.columns), pixels.shape)
    return Mammogram(pixels=pixels, spacing_mm=spacing_mm, laterality=laterality, view=view)


def _shown_mammogram(header: Header, times: int, limits: Limits) -> NDArray[Any]:
    if not greys.is_grey(header):
        raise UnreadableError("It is not a grey image, as a mammogram is.")
    levels = greys.read_levels(header, times, limits)
    tones = positive(greys.tones_for(header, levels), levels, greys.inversions(header))
    if not times:
        return tones.show(levels)
    if tones.shades[tones.padding].max(initial=0) > _NEARLY_BLACK:
        # Halving would smear such padding into the skin, so it is painted at full size.
        return softened(halved(tones.show(greys.read_levels(header, 0, limits)), times, 255))
    return softened(tones.show(levels))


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
            pixel_aspect=ultrasound.pixel_aspect(header),
            regions=regions,
            colour=frame if frame.ndim == 3 else None,
            overlay=read_overlay(header, index),
        )
        for frame, index in zip(frames, indices or range(len(frames)), strict=True)
    ]


def preview(grey: NDArray[Any], longest: int = PREVIEW_PIXELS) -> Preview:
    """A displayed grey frame of 8 or 16 bits, with no side over ``longest``."""
    if grey.dtype == np.uint16:
        grey = cv2.convertScaleAbs(grey, alpha=1 / 257)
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
    analysed = {image.uid: image for image in reading.images if image.status == "analysed"}
    found = {}
    for file in files:
        if file.path is None or file.fault:
            continue
        with suppress(UnreadableError, UnusableImageError):
            header = read_header(file.path, limits)
            image = analysed.get(header.reference.sop_instance_uid)
            if image and image.topic:
                grey = _marked_frame(header, image.topic, image.frame_number, limits, longest)
                found[image.uid] = Preview(preview(grey, longest).pixels, image.frame_number)
    return found


def _marked_frame(
    header: Header, topic: Topic, frame_number: int | None, limits: Limits, longest: int
) -> NDArray[Any]:
    match topic:
        case "density":
            spare = max(header.rows, header.columns) / (_NEAR_ENOUGH * longest)
            return _shown_mammogram(header, math.floor(math.log2(max(spare, 1))), limits)
        case "lesion":
            return to_grey(displayed_frames(header, [(frame_number or 1) - 1], limits)[0])
        case _:
            assert_never(topic)


def likeness(grey: NDArray[np.uint8]) -> str:
    """What tells a displayed picture from others, whatever its encoding or size."""
    return encode_likeness(cv2.resize(grey, (GRID, GRID), interpolation=cv2.INTER_AREA).tobytes())
