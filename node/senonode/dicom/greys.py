"""The grey chain of PS3.3 C.11: from stored values to the shades that a reader sees.

A *level* is a stored value counted up from the lowest that Bits Stored allows. The chain is
worked out once for each level, and the picture then passes through that one table.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.halving import halved
from senonode.dicom.attributes import integer, items, number, numbers, term
from senonode.dicom.codecs import Reduction
from senonode.dicom.frames import read_frames
from senonode.dicom.header import Header
from senonode.dicom.lookup import pixel_value, read_table
from senonode.dicom.syntaxes import NATIVE
from senonode.domain.options import Limits
from senonode.errors import UnreadableError

Values = NDArray[np.float64]

_SAMPLE_PIXELS = 65_536
_MOST_CHOICES = 8
# A window is of no use if it turns more than these shares of a picture black or white, or leaves it
# fewer shades. Air that is too uneven to be discounted may well be black.
_MOST_BLACK, _MOST_WHITE, _LEAST_SHADES = 0.8, 0.35, 16


@dataclass(frozen=True, eq=False)
class Tones:
    """The shade of each level before any inversion, and which levels are padding."""

    shades: NDArray[np.uint8]
    padding: NDArray[np.bool_]

    def inverted(self) -> "Tones":
        """The same tones with black and white exchanged."""
        return Tones(255 - self.shades, self.padding)

    def show(self, levels: NDArray[Any]) -> NDArray[np.uint8]:
        """The picture of ``levels``, with its padding black."""
        table = np.zeros(1 << 8 * levels.itemsize, np.uint8)
        table[: len(self.shades)] = np.where(self.padding, 0, self.shades)
        return np.asarray(cv2.LUT(levels, table), np.uint8)


def is_grey(header: Header) -> bool:
    """Whether the object's pixels are grey levels, and not colours or places in a palette."""
    kind = term(header.dataset, "PhotometricInterpretation")
    samples = integer(header.dataset, "SamplesPerPixel", 1)
    return samples == 1 and kind in ("MONOCHROME1", "MONOCHROME2")


def inversions(header: Header) -> list[bool]:
    """Whether the lowest value is white: by Photometric Interpretation, then by the LUT shape.

    The standard has the two say the same. The second is left out where the header has none.
    """
    stated = [term(header.dataset, "PhotometricInterpretation") == "MONOCHROME1"]
    shape = term(header.dataset, "PresentationLUTShape")
    if shape in ("IDENTITY", "INVERSE"):
        stated.append(shape == "INVERSE")
    return stated


def read_levels(header: Header, times: int, limits: Limits) -> NDArray[Any]:
    """The first frame's levels, halved ``times``: the same from every lossless encoding.

    Raises UnreadableError.
    """
    bits = _bits(header)
    reduction = Reduction(times, bits) if times and not _is_signed(header) else None
    (stored,) = read_frames(header, [0], limits, reduction)
    if stored.shape[:2] != (header.rows, header.columns):
        return stored[..., 0]
    return halved(levels_of(header, stored), times, (1 << bits) - 1)


def levels_of(header: Header, stored: NDArray[Any]) -> NDArray[Any]:
    """A grey frame from ``read_frames`` as levels. Spare bits may carry an overlay, and go."""
    bits, levels = _bits(header), stored[..., 0]
    spare_low_bits = integer(header.dataset, "HighBit") + 1 - bits
    if 0 < spare_low_bits <= 8 * stored.itemsize - bits and header.transfer_syntax in NATIVE:
        levels = levels >> spare_low_bits
    if _is_signed(header):
        levels = levels ^ (1 << bits - 1)
    if int(levels.max()) >> bits:
        levels = levels & ((1 << bits) - 1)
    return levels


def sample_of(picture: NDArray[Any]) -> NDArray[Any]:
    """Every so many rows and columns of a picture, which is enough to judge its shades by."""
    step = max(round(math.sqrt(picture.size / _SAMPLE_PIXELS)), 1)
    return np.ascontiguousarray(picture[::step, ::step])


def tones_for(header: Header, levels: NDArray[Any]) -> Tones:
    """By the first VOI LUT or window that shows ``levels``, or else by their own range.

    Raises UnreadableError.
    """
    dataset, bits, signed = header.dataset, _bits(header), _is_signed(header)
    lowest = -(1 << bits - 1) if signed else 0
    stored = np.arange(lowest, lowest + (1 << bits), dtype=np.float64)
    padding = np.zeros(len(stored), bool)
    if (pad := number(dataset, "PixelPaddingValue")) is not None:
        limit = number(dataset, "PixelPaddingRangeLimit")
        ends = [pixel_value(end, signed=signed) for end in (pad, pad if limit is None else limit)]
        padding = (stored >= min(ends)) & (stored <= max(ends))

    counts = np.bincount(sample_of(levels).ravel(), minlength=len(stored))
    present = np.flatnonzero((counts > 0) & ~padding)
    # Air and borders hold many pixels in a few levels, which must not outweigh the rest.
    weights = np.minimum(counts[present], np.quantile(counts[present], 0.9) if len(present) else 0)
    inverse = inversions(header)[0]
    with np.errstate(all="ignore"):
        values = _modality_values(header, stored, signed)
        if not np.isfinite(np.ptp(values)):
            raise UnreadableError("Its rescale values cannot be applied.")
        for shown in _windows(header, values, signed or bool(values.min() < 0)):
            shades = _shades(shown)
            if _is_of_use(255 - shades[present] if inverse else shades[present], weights):
                return Tones(shades, padding)
        if len(np.unique(values[present])) < min(_LEAST_SHADES, len(present)):
            # A Modality LUT can be as useless as a window.
            values = stored
        # With no window, 8 bits are shown as they are, and more are stretched, as viewers do.
        seen = values[present] if bits > 8 and len(present) else values
        return Tones(_shades((values - seen.min()) / (np.ptp(seen) or 1)), padding)


def _bits(header: Header) -> int:
    bits = integer(header.dataset, "BitsStored")
    if not 1 <= bits <= min(integer(header.dataset, "BitsAllocated"), 16):
        raise UnreadableError("Bits Stored is missing or does not fit Bits Allocated.")
    return bits


def _is_signed(header: Header) -> bool:
    return integer(header.dataset, "PixelRepresentation") == 1


def _shades(shown: Values) -> NDArray[np.uint8]:
    return np.asarray(np.rint(np.nan_to_num(shown).clip(0, 1) * 255), np.uint8)


def _is_of_use(shades: NDArray[np.uint8], weights: NDArray[Any]) -> bool:
    if len(shades) < _LEAST_SHADES:
        return True
    shares = np.bincount(shades, weights, 256) / weights.sum()
    darkest, brightest = np.searchsorted(shares.cumsum(), [0.02, 0.98])
    clipped = shares[:2].sum() > _MOST_BLACK or shares[-2:].sum() > _MOST_WHITE
    return bool(not clipped and brightest - darkest >= _LEAST_SHADES)


def _modality_values(header: Header, stored: Values, signed: bool) -> Values:
    for item in items(header.dataset, "ModalityLUTSequence"):
        if table := read_table(header, item, "LUT", signed=signed):
            return table(stored)
    slope = number(header.dataset, "RescaleSlope") or 1
    return stored * slope + (number(header.dataset, "RescaleIntercept") or 0)


def _windows(header: Header, values: Values, signed: bool) -> Iterator[Values]:
    """From 0 to 1 by each VOI LUT and then each window. The first is the header's default."""
    dataset = header.dataset
    for item in list(items(dataset, "VOILUTSequence"))[:_MOST_CHOICES]:
        if table := read_table(header, item, "LUT", signed=signed):
            yield table(values) / table.white
    function = term(dataset, "VOILUTFunction")
    centres, widths = numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth")
    for centre, width in zip(centres[:_MOST_CHOICES], widths, strict=False):
        if width > 0 and function == "SIGMOID":
            yield 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
        elif width > 0 and function == "LINEAR_EXACT":
            yield (values - centre) / width + 0.5
        elif width > 1:
            yield (values - (centre - 0.5)) / (width - 1) + 0.5
