"""Which ultrasound images are analysed, as far as the header tells, and their panes and scale."""

import math
import re
from dataclasses import dataclass

from pydicom import Dataset, uid

from senometry.results import Box
from senonode.dicom.attributes import integer, items, number, numbers, term, text, texts
from senonode.dicom.header import Header
from senonode.domain.reasons import Reason, ReasonCode, reason
from senonode.domain.text import words
from senonode.eligibility.anatomy import body_part, own_series_description

RETIRED_IMAGE = uid.UID("1.2.840.10008.5.1.4.1.1.6")
RETIRED_MULTI_FRAME = uid.UID("1.2.840.10008.5.1.4.1.1.3")
CLASSES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    RETIRED_IMAGE,
    RETIRED_MULTI_FRAME,
    uid.EnhancedUSVolumeStorage,
)
GENERAL_CLASSES = (
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
"""Classes that hold an ultrasound image when their header says so."""

# The bits of Image Type's fourth value (PS3.3 C.8.5.6.1.1).
_MODE_BITS: dict[ReasonCode, int] = {
    "spectral-doppler": 0x0004 | 0x0008,
    "m-mode": 0x0002 | 0x0020,
    "colour-flow": 0x0010 | 0x0100,
    "elastography": 0x0200,
    "volume": 0x0040 | 0x0400,
}
# Region Spatial Format, Region Data Type and Physical Units (PS3.3 C.8.5.5.1).
_2D, _M_MODE, _SPECTRAL = 1, 2, 3
_TISSUE, _COLOUR_FLOW, _PULSED_WAVE, _CONTINUOUS_WAVE, _ECG = 1, 2, 3, 4, 10
_CENTIMETRES = 3

_OTHER_MODALITIES = ("IVUS", "EC", "OAM", "BDUS")
_ELASTOGRAPHY = re.compile(r"elasto|\b(swe|shear ?wave|arfi|vtiq)\b")
_CURVED_PROBE = re.compile(r"[CSPX]\d{1,2}[-_]\d{1,2}\w*|M?\d{1,2}(\.5)?(C|S|Sc|V|T)(-\w+)?")
"""Makers' names for convex, sector and volume probes: ``C5-1``, ``S5_1``, ``M3S``, ``4C-RS``."""
_DEEPEST_MM = 130
_PLAUSIBLE_SPACING_MM = (0.005, 1.0)
_MOST_PANES = 4
_INSET = 0.2
"""A region with less than this share of the largest one's area is a zoom's guide or a thumbnail."""
_DOTS_PER_INCH = (72, 96, 150, 300)
"""Converters of screen pictures write these as Pixel Spacing."""


@dataclass(frozen=True)
class Pane:
    """A region that the scanner declares as 2D tissue."""

    box: Box
    spacing_mm: tuple[float, float] | None


def is_ultrasound(header: Header) -> bool:
    """Whether the object is an ultrasound image, of whatever organ."""
    if header.reference.sop_class_uid in GENERAL_CLASSES:
        return header.modality == "US" or "SequenceOfUltrasoundRegions" in header.dataset
    return header.reference.sop_class_uid in CLASSES


def reason_to_skip(header: Header, *, breast_declared: bool) -> Reason | None:
    """Why the header rules the image out, if it does. Its pixels may still rule it out."""
    dataset = header.dataset
    shown = body_part(dataset)
    regions = list(items(dataset, "SequenceOfUltrasoundRegions"))
    data_types = {integer(region, "RegionDataType") for region in regions}
    if shown == "other" or header.modality in _OTHER_MODALITIES:
        return reason("other-body-part")
    if shown is None and not breast_declared:
        return reason("no-breast-evidence")
    if shown is None and _ECG in data_types:
        return reason("other-body-part", "It has an ECG trace, and nothing names the breast.")

    formats = {integer(region, "RegionSpatialFormat") for region in regions}
    described = words(
        text(dataset, "ImageType"),
        own_series_description(dataset),
        text(dataset, "ProcessingFunction"),
    )
    by_other_signs = {
        "spectral-doppler": _SPECTRAL in formats or data_types & {_PULSED_WAVE, _CONTINUOUS_WAVE},
        "m-mode": _M_MODE in formats,
        "colour-flow": _COLOUR_FLOW in data_types,
        "elastography": _ELASTOGRAPHY.search(described),
        "volume": header.reference.sop_class_uid == uid.EnhancedUSVolumeStorage,
    }
    mode = "".join(texts(dataset, "ImageType")[3:4])
    bits = int(mode, 16) if re.fullmatch(r"[0-9A-Fa-f]{4}", mode) else 0
    for code, mask in _MODE_BITS.items():
        if bits & mask or by_other_signs[code]:
            return reason(code)
    return None if _may_be_linear(header) else reason("not-linear-array")


def panes(header: Header) -> list[Pane]:
    """The 2D tissue regions but for small insets, cut to the frame, from left to right."""
    found: dict[Box, Pane] = {}
    for region in _tissue_regions(header):
        left, top, right, bottom = _corners(region)
        # A region well outside the frame was written for a picture that has since been resized.
        if right > header.columns * 1.02 or bottom > header.rows * 1.02:
            return []
        width, height = min(right + 1, header.columns) - left, min(bottom + 1, header.rows) - top
        box = Box(left, top, width, height)
        if min(width, height) >= 16 and not (box in found and found[box].spacing_mm):
            found[box] = Pane(box, _region_spacing_mm(region))
    return sorted(found.values(), key=lambda p: (p.box.left, p.box.top))[:_MOST_PANES]


def spacing_mm(header: Header) -> tuple[float, float] | None:
    """The distance between rows, then columns, if one scale holds for all the tissue shown.

    It comes from the regions, or from Pixel Spacing where none of them has a scale.
    """
    if not any(map(_region_spacing_mm, _tissue_regions(header))):
        return _pixel_spacing_mm(header)
    scales = [pane.spacing_mm for pane in panes(header)]
    first = next(iter(scales), None)
    if first and all(s and math.dist(s, first) < 0.01 * first[0] for s in scales):
        return first
    return None


def pixel_aspect(header: Header) -> float:
    """A pixel's height over its width, which may be known where the scale is not."""
    stated = (
        *(pane.spacing_mm or () for pane in panes(header)),
        numbers(header.dataset, "PixelAspectRatio"),
        numbers(header.dataset, "PixelSpacing"),
    )
    for pair in stated:
        if len(pair) == 2 and pair[1] > 0 and 0.2 <= pair[0] / pair[1] <= 5:
            return pair[0] / pair[1]
    return 1


def _tissue_regions(header: Header) -> list[Dataset]:
    regions = [
        region
        for region in items(header.dataset, "SequenceOfUltrasoundRegions")
        if integer(region, "RegionSpatialFormat") == _2D
        and integer(region, "RegionDataType") == _TISSUE
    ]
    areas = [
        max(right - left, 0) * max(bottom - top, 0)
        for left, top, right, bottom in map(_corners, regions)
    ]
    least = _INSET * max(areas, default=0)
    return [region for region, area in zip(regions, areas, strict=True) if area >= least]


def _corners(region: Dataset) -> list[int]:
    """Left, top, right and bottom."""
    names = ("MinX0", "MinY0", "MaxX1", "MaxY1")
    return [max(integer(region, f"RegionLocation{name}"), 0) for name in names]


def _region_spacing_mm(region: Dataset) -> tuple[float, float] | None:
    if any(integer(region, f"PhysicalUnits{axis}Direction") != _CENTIMETRES for axis in "XY"):
        return None
    down, across = (abs(number(region, f"PhysicalDelta{axis}") or 0) * 10 for axis in "YX")
    return _plausible(down, across)


def _pixel_spacing_mm(header: Header) -> tuple[float, float] | None:
    found = numbers(header.dataset, "PixelSpacing")
    if len(found) not in (1, 2):
        return None
    of_a_screen = any(math.isclose(found[0], 25.4 / dots, rel_tol=2e-3) for dots in _DOTS_PER_INCH)
    # The frame holds a banner too, so it may be somewhat higher than the scan is deep.
    if of_a_screen or header.rows * found[0] > 1.5 * _DEEPEST_MM:
        return None
    return _plausible(found[0], found[-1])


def _plausible(down: float, across: float) -> tuple[float, float] | None:
    low, high = _PLAUSIBLE_SPACING_MM
    return (down, across) if low <= down < high and low <= across < high else None


def _may_be_linear(header: Header) -> bool:
    kind = term(header.dataset, "TransducerType")
    if re.search("SECTOR|CURVED|CONVEX|VECTOR|ENDOCAV|IV_|CRYSTAL", kind):
        return False
    if any(_CURVED_PROBE.fullmatch(name) for name in texts(header.dataset, "TransducerData")[:1]):
        return False
    return all(p.box.height * p.spacing_mm[0] <= _DEEPEST_MM for p in panes(header) if p.spacing_mm)
