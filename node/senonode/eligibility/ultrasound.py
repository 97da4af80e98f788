"""Which ultrasound images are analysed, as far as the header tells, and their panes and scale."""

import math
import re
from dataclasses import dataclass

from pydicom import Dataset, uid

from senometry.results import Box
from senonode.dicom.attributes import integer, items, number, term, text, texts
from senonode.dicom.header import Header
from senonode.domain.reasons import Reason, reason
from senonode.domain.text import words
from senonode.eligibility.anatomy import body_part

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
"""Classes that hold an ultrasound image when their modality is US."""

# The bits of Image Type's fourth value (PS3.3 C.8.5.6.1.1).
_MODE_BITS = {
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

_ELASTOGRAPHY = re.compile(r"elasto|\b(swe|shear ?wave|arfi|vtiq)\b")
_CURVED_PROBE = re.compile(r"[CSPX]\d{1,2}[-_]\d{1,2}\w*|M?\d{1,2}(\.5)?(C|S|Sc|V|T)(-\w+)?")
"""Makers' names for convex, sector and volume probes: ``C5-1``, ``S5_1``, ``M3S``, ``4C-RS``."""
_DEEPEST_MM = 130
_PLAUSIBLE_SPACING_MM = (0.005, 1.0)
_MOST_PANES = 4


@dataclass(frozen=True)
class Pane:
    """A region that the scanner declares as 2D tissue."""

    box: Box
    spacing_mm: tuple[float, float] | None


def reason_to_skip(header: Header, *, breast_declared: bool) -> Reason | None:
    """Why the header rules the image out, if it does. Its pixels may still rule it out."""
    dataset = header.dataset
    shown = body_part(dataset)
    regions = list(items(dataset, "SequenceOfUltrasoundRegions"))
    data_types = {integer(region, "RegionDataType") for region in regions}
    if shown == "other":
        return reason("other-body-part")
    if shown is None and not breast_declared:
        return reason("no-breast-evidence")
    if shown is None and _ECG in data_types:
        return reason("other-body-part", "It has an ECG trace, and nothing names the breast.")

    formats = {integer(region, "RegionSpatialFormat") for region in regions}
    described = words(
        *(text(dataset, key) for key in ("ImageType", "SeriesDescription", "ProcessingFunction"))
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
    """The 2D tissue regions, cut to the frame, from left to right."""
    found: dict[Box, Pane] = {}
    for region in items(header.dataset, "SequenceOfUltrasoundRegions"):
        kind = integer(region, "RegionSpatialFormat"), integer(region, "RegionDataType")
        left = max(integer(region, "RegionLocationMinX0"), 0)
        top = max(integer(region, "RegionLocationMinY0"), 0)
        right, bottom = (integer(region, f"RegionLocationMax{axis}1") for axis in "XY")
        width = min(right + 1, header.columns) - left
        height = min(bottom + 1, header.rows) - top
        if kind != (_2D, _TISSUE) or min(width, height) < 16:
            continue
        # A region well outside the frame was written for a picture that has since been resized.
        fits = right <= header.columns * 1.02 and bottom <= header.rows * 1.02
        if not fits:
            return []
        box = Box(left, top, width, height)
        found.setdefault(box, Pane(box, _region_spacing_mm(region)))
    return sorted(found.values(), key=lambda p: (p.box.left, p.box.top))[:_MOST_PANES]


def spacing_mm(header: Header) -> tuple[float, float] | None:
    """The distance between rows, then columns, if one scale holds for all the tissue shown."""
    scales = [pane.spacing_mm for pane in panes(header)]
    first = next(iter(scales), None)
    if first and all(s and math.dist(s, first) < 0.01 * first[0] for s in scales):
        return first
    return None


def _region_spacing_mm(region: Dataset) -> tuple[float, float] | None:
    if any(integer(region, f"PhysicalUnits{axis}Direction") != _CENTIMETRES for axis in "XY"):
        return None
    down, across = (abs(number(region, f"PhysicalDelta{axis}") or 0) * 10 for axis in "YX")
    low, high = _PLAUSIBLE_SPACING_MM
    return (down, across) if low <= down < high and low <= across < high else None


def _may_be_linear(header: Header) -> bool:
    kind = term(header.dataset, "TransducerType")
    if re.search("SECTOR|CURVED|CONVEX|VECTOR|ENDOCAV|IV_|CRYSTAL", kind):
        return False
    if any(_CURVED_PROBE.fullmatch(name) for name in texts(header.dataset, "TransducerData")[:1]):
        return False
    return all(p.box.height * p.spacing_mm[0] <= _DEEPEST_MM for p in panes(header) if p.spacing_mm)
