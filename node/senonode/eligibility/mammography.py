"""Which mammograms are analysed, and their side, view and scale."""

import re

from pydicom import Dataset, uid

from senometry.results import Laterality, View
from senonode.dicom.attributes import items, number, numbers, term, text, texts
from senonode.dicom.header import Header
from senonode.domain.reasons import Reason, reason
from senonode.domain.text import words
from senonode.eligibility.anatomy import stated_sides
from senonode.eligibility.codes import concept

_TOMOSYNTHESIS = (
    uid.BreastTomosynthesisImageStorage,
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
)
CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    *_TOMOSYNTHESIS,
)
GENERAL_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.SecondaryCaptureImageStorage,
)
"""Classes that hold a mammogram when their modality is MG."""

# Image Type from its third value on (PS3.3 C.8.11.7.1.4), with makers' own terms. First match wins.
_IMAGE_TYPES = {
    "generated-2d": re.compile(r"GENERATED|SYNTH|INSIGHT|[CS].?VIEW|V.?PREVIEW"),
    "biopsy": re.compile(r"STEREO|FIRE|BIOPSY|MARKER|SCOUT"),
    "tomosynthesis": re.compile(r"TOMO(?!_2D)|VOLUME|PROJECTION"),
    "contrast": re.compile(r"CONTRAST|SUBTRACTION|ADDITION|RECOMBINED|ENERGY|CESM|CEDM"),
    "screen-capture": re.compile(r"SCREEN.?(SAVE|SHOT|CAPTURE)"),
}
# For writers that mark these in a series' description alone. The word "tomo" is no such mark: the
# true 2D image of a combined exposure carries it too.
_SERIES_WORDS = {
    "generated-2d": re.compile(
        r"\b([cs] ?view|v ?preview|(intelligent|insight|generated) ?2d|synthe[st]i\w+ 2d|s2d)\b"
    ),
    "contrast": re.compile(r"\b(cesm|cedm|recombined|subtraction)\b"),
    "specimen": re.compile(r"\bspecimen\b"),
    "spot-compression": re.compile(r"\bspot\b"),
    "magnification": re.compile(r"\b(mag|magnification|magnified)\b"),
}
_LABEL = re.compile(r"(?:(l|r)(?:eft|ight)? ?)?(cc|mlo) ?(id)?(?: (l|r)(?:eft|ight)?)?")
"""A view as a radiographer writes it: ``CC``, ``RMLO``, ``L CC ID``."""

_MAGNIFIED = 1.25
"""Contact views state up to about 1.1, and magnification stands start at 1.5."""
_PLAUSIBLE_SPACING_MM = (0.02, 0.8)


def side_and_view(header: Header) -> tuple[Laterality, View] | Reason:
    """The side and view of a For Presentation CC or MLO image, or why it is not analysed."""
    dataset = header.dataset
    if code := _other_kind(header):
        return reason(code)

    position = words(text(dataset, "ViewPosition"))
    by_position = _LABEL.fullmatch(position)
    by_series = _LABEL.fullmatch(words(text(dataset, "SeriesDescription")))
    labels = [label for label in (by_position, by_series) if label]

    views = {concept(item) for item in items(dataset, "ViewCodeSequence")} - {""}
    if position:
        views.add(by_position[2].upper() if by_position else "other")
    if "specimen" in views or position == "specimen":
        return reason("specimen")
    modifiers = {
        concept(item)
        for holder in (dataset, *items(dataset, "ViewCodeSequence"))
        for item in items(holder, "ViewModifierCodeSequence")
    }
    if code := _close_up(dataset, modifiers):
        return reason(code)
    if (views | modifiers) - {"", "CC", "MLO", "implant-displaced", "whole-breast-modifier"}:
        return reason("other-view")
    displaced = "implant-displaced" in modifiers or any(label[3] for label in labels)
    if term(dataset, "BreastImplantPresent") == "YES" and not displaced:
        return reason("implant")

    # A series may hold several views, so its description speaks only when nothing else does.
    views = views or {label[2].upper() for label in labels}
    if views not in ({"CC"}, {"MLO"}):
        return reason("unknown-view")
    sides: set[str] = {*stated_sides(dataset)} or {
        side.upper() for label in labels for side in (label[1], label[4]) if side
    }
    if len(sides) != 1:
        return reason("unknown-side")
    if spacing_mm(dataset) is None:
        return reason("unknown-spacing")
    return "L" if "L" in sides else "R", "CC" if "CC" in views else "MLO"


def spacing_mm(dataset: Dataset) -> tuple[float, float] | None:
    """The distance between rows, then columns: calibrated if given, else at the detector."""
    low, high = _PLAUSIBLE_SPACING_MM
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        found = numbers(dataset, keyword)
        if len(found) in (1, 2) and all(low <= part <= high for part in found):
            return found[0], found[-1]
    return None


def _other_kind(header: Header) -> str | None:
    dataset, sop_class = header.dataset, header.reference.sop_class_uid
    intent = term(dataset, "PresentationIntentType")
    image_type = " ".join(texts(dataset, "ImageType")[2:]).upper()
    if sop_class in _TOMOSYNTHESIS or header.frames > 1:
        generated = _IMAGE_TYPES["generated-2d"].search(image_type)
        return "generated-2d" if generated else "tomosynthesis"
    if sop_class == CLASSES[1] or intent == "FOR PROCESSING":
        return "for-processing"
    series = words(text(dataset, "SeriesDescription"))
    for patterns, found in ((_IMAGE_TYPES, image_type), (_SERIES_WORDS, series)):
        for code, pattern in patterns.items():
            if pattern.search(found):
                return code
    agent = words(text(dataset, "ContrastBolusAgent"))
    if agent not in ("", "no", "none") or any(items(dataset, "ContrastBolusAgentSequence")):
        return "contrast"
    if "SPECIMEN" in (term(dataset, "BodyPartExamined"), *image_type.split()):
        return "specimen"
    # A Senographe falls back on Secondary Capture and keeps its attributes; a digitiser says DF.
    acquired = intent == "FOR PRESENTATION" or term(dataset, "ConversionType") == "DF"
    grey = term(dataset, "PhotometricInterpretation").startswith("MONOCHROME")
    if sop_class == uid.SecondaryCaptureImageStorage and not (acquired and grey):
        return "screen-capture"
    return None


def _close_up(dataset: Dataset, modifiers: set[str]) -> str | None:
    paddle = words(text(dataset, "PaddleDescription"))
    factor = number(dataset, "EstimatedRadiographicMagnificationFactor") or 1
    for code in ("magnification", "spot-compression"):
        if code in modifiers or _SERIES_WORDS[code].search(paddle):
            return code
    return "magnification" if factor >= _MAGNIFIED else None
