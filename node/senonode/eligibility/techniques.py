"""Tell a standard or synthetic 2D mammogram from the other images that a mammography unit makes.

Makers mark these in many attributes, and seldom in the one that the standard provides.
"""

import re

from pydicom import Dataset, uid

from senonode.dicom.attributes import integer, items, number, term, text, texts
from senonode.dicom.header import Header
from senonode.domain.reasons import ReasonCode
from senonode.domain.text import words
from senonode.eligibility.anatomy import own_series_description
from senonode.eligibility.codes import concept
from senonode.eligibility.labels import label_of
from senonode.eligibility.vocabulary import LONGEST_DESCRIPTION, pattern

PROJECTION_CLASSES = (
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
)
_RAW_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
)

# Image Type from its third value on (PS3.3 C.8.11.7.1.4), with makers' own terms.
_SYNTHETIC_TYPE = re.compile(r"GENERATED|SYNTH(?!ESIS)|INSIGHT.?2D|INSIGHT$|[CS].?VIEW|V.?PREVIEW")
_TOMOSYNTHESIS_TYPE = re.compile(r"TOMO(?!_2D)|VOLUME|PROJECTION|SLICE|SLAB|INSIGHT.?3D")
_TYPES: dict[ReasonCode, re.Pattern[str]] = {
    "biopsy": re.compile(r"STEREO|FIRE|BIOPSY|MARKER|SCOUT"),
    "contrast": re.compile(r"CONTRAST|SUBTRACTION|ADDITION|RECOMBINED|ENERGY|CESM|CEDM|CEM\b"),
    "specimen": re.compile(r"SPECIMEN"),
    "screen-capture": re.compile(r"SCREEN.?(SAVE|SHOT|CAPTURE)"),
}

_SYNTHETIC = pattern(
    r"""[cs]\s?view v\s?preview (?:intelligent|insight|generated)\s?2d s2d 2ds i2d
    s[iy]nth?e[st]i(?!s\b)\w+ synth 3d\sproc"""
)
_SLICES = pattern(r"slices? slabs? planes? recon\w* vol volume bto projections? 3dquorum")
_TOMOSYNTHESIS = pattern(r"dbt 3d", r"\btomo")
_BESIDE_TOMOSYNTHESIS = pattern(r"2d conv\w* ffdm", "combo")
"""The true 2D image of a combined exposure is often called "tomo" too."""
_GUIDED = pattern(r"stx vab vabb mammotome? affirm", r"stereo esterotax estereo")
_HISTORY = pattern(r"hx history prior previous earlier post follow\w* recall", "screen diagnost")
_WORDS: dict[ReasonCode, re.Pattern[str]] = {
    "specimen": pattern(r"specimens? spec \w*pra?e?parat\w* pieza pezzo piece\soperatoire"),
    "biopsy": pattern(
        rf"""{_GUIDED.pattern} bx scout (?:pre|post)\s?fire needle wire loc locali[sz]ation
        \w*markierung reperage \w*galactogra\w+ ductogra\w+""",
        "biops",
    ),
    "contrast": pattern(
        r"""cesm cedm cem ticem ce\s?2d [lr]?(?:cc|mlo)\sdes des(?=\s\|) senobright
        i\s?view recombined subtract\w+ iodine mdc km
        (?:low|high|dual)\senergy (?:with|w|pre|post|con)\s?contraste? contrast\senhanced
        kontrastmittel\w* angiomamm\w+"""
    ),
    "magnification": pattern(
        r"mag magn magnif\w+ vergro\w+ agrandi\w* ingrand\w+ amplia[dc]\w+", "拡大 放大 확대"
    ),
    "spot-compression": pattern(
        r"""(?<!focal\s)spot spt coned? focal\scomp\w* focali[sz]ad\w+ locali[sz](?:e|ee|ada)
        ziel\w* tubus mirat[ao]""",
        "スポット 点压",
    ),
}
_RENDERING = pattern(r"cad ai results? reports? screen\s?(?:shot|save|capture) key\simages? marks")

_MAGNIFIED = 1.25
"""Contact views state up to about 1.1, and magnification stands start at 1.5."""
_LARGEST_SPOT_PADDLE_CM = 15
_HIGH_ENERGY_KV = 44
"""Only the high-energy exposure of a contrast study goes so high."""


def is_synthetic(header: Header) -> bool:
    """Whether it is a 2D view generated from tomosynthesis."""
    if header.frames > 1 or header.reference.sop_class_uid in PROJECTION_CLASSES:
        return False
    dataset = header.dataset
    if _SYNTHETIC_TYPE.search(_image_type(dataset)):
        return True
    # The protocol's name covers the whole exposure, with its conventional image.
    described = _processing(dataset)
    return any(_SYNTHETIC.search(phrase) and not _SLICES.search(phrase) for phrase in described)


def other_technique(header: Header) -> ReasonCode | None:
    """The code of the kind of image that this is, unless it is a 2D view of the whole breast."""
    dataset = header.dataset
    if header.frames > 1 or header.reference.sop_class_uid in PROJECTION_CLASSES:
        return "tomosynthesis"
    raw = term(dataset, "PresentationIntentType") == "FOR PROCESSING"
    if raw or header.reference.sop_class_uid in _RAW_CLASSES:
        return "for-processing"
    image_type = _image_type(dataset)
    for code, marks in _TYPES.items():
        if marks.search(image_type):
            return code
    if _is_slice(header):
        return "tomosynthesis"
    if _is_screen_capture(header):
        return "screen-capture"
    return _by_codes(dataset) or _by_words(dataset) or _by_exposure(dataset)


def view_modifiers(dataset: Dataset) -> list[Dataset]:
    """The modifiers' code items, inside the view's code or, against the standard, beside it."""
    holders = (dataset, *items(dataset, "ViewCodeSequence"))
    return [item for holder in holders for item in items(holder, "ViewModifierCodeSequence")]


def _image_type(dataset: Dataset) -> str:
    return " ".join(texts(dataset, "ImageType")[2:] + texts(dataset, "FrameType")[2:]).upper()


def _phrase(described: str) -> str:
    """In words, with ``ROUTINE3D`` and ``MAG15`` parted before their digits."""
    return re.sub(r"(?<=[a-z]{3})(?=\d)", " ", words(described[:LONGEST_DESCRIPTION]))


def _processing(dataset: Dataset) -> list[str]:
    """What the series, the unit's processing and the derivation are called, in that order."""
    keywords = ("AcquisitionDeviceProcessingDescription", "DerivationDescription")
    described = own_series_description(dataset), *(text(dataset, key) for key in keywords)
    return [_phrase(each) for each in described]


def _is_slice(header: Header) -> bool:
    dataset, sop_class = header.dataset, header.reference.sop_class_uid
    if is_synthetic(header):
        # In Secondary Capture the true pixels are private, and Pixel Data is a thumbnail.
        return sop_class == uid.SecondaryCaptureImageStorage
    if sop_class == uid.BreastTomosynthesisImageStorage:
        return True
    if _TOMOSYNTHESIS_TYPE.search(_image_type(dataset)):
        return True
    if term(dataset, "VolumetricProperties") in ("VOLUME", "SAMPLED", "MIXED"):
        return True
    if term(dataset, "VolumeBasedCalculationTechnique") not in ("", "NONE"):
        return True
    if integer(dataset, "NumberOfTomosynthesisSourceImages") > 1:
        return True
    described = _processing(dataset)
    if any(map(_SLICES.search, described)):
        return True
    image_type = [part.upper() for part in texts(dataset, "ImageType")]
    if "TOMO_2D" in image_type:
        return False
    if "ORIGINAL" in image_type:
        described = described[1:]
    elif number(dataset, "SliceThickness") and number(dataset, "SliceLocation") is not None:
        return True
    return any(_TOMOSYNTHESIS.search(p) and not _BESIDE_TOMOSYNTHESIS.search(p) for p in described)


def _is_screen_capture(header: Header) -> bool:
    """Units and digitisers fall back on Secondary Capture for whole mammograms too."""
    dataset = header.dataset
    if header.reference.sop_class_uid != uid.SecondaryCaptureImageStorage:
        return False
    if not term(dataset, "PhotometricInterpretation").startswith("MONOCHROME"):
        return True
    if any(map(_RENDERING.search, _processing(dataset))):
        return True
    acquired = (
        integer(dataset, "BitsStored") > 8
        or term(dataset, "PresentationIntentType") == "FOR PRESENTATION"
        or term(dataset, "ConversionType") in ("DF", "DI")
        or term(dataset, "ImageType").startswith("ORIGINAL")
    )
    return not acquired


def _by_codes(dataset: Dataset) -> ReasonCode | None:
    coded = {*map(concept, [*items(dataset, "ViewCodeSequence"), *view_modifiers(dataset)])}
    codes: tuple[ReasonCode, ...] = ("specimen", "magnification", "spot-compression")
    return next((code for code in codes if code in coded), None)


def _by_words(dataset: Dataset) -> ReasonCode | None:
    keywords = (
        "ViewPosition",
        "SeriesDescription",
        "ProtocolName",
        "AcquisitionDeviceProcessingDescription",
        "DerivationDescription",
        "PartialViewDescription",
        "ViewName",
        "BodyPartExamined",
    )
    described = [text(dataset, keyword) for keyword in keywords]
    described += [text(holder, "PaddleDescription") for holder in _exposures(dataset)]
    described += [
        text(item, "CodeMeaning")
        for item in (*items(dataset, "ViewCodeSequence"), *view_modifiers(dataset))
    ]
    # A few words label the image. A longer comment is the patient's history.
    if len((comment := text(dataset, "ImageComments")).split()) <= 3:
        described.append(comment)
    phrases = " | ".join(map(_phrase, described))
    for code, marks in _WORDS.items():
        if marks.search(phrases):
            return code
    labels = [label_of(each) for each in described if each]
    if any(label.magnified for label in labels):
        return "magnification"
    if any(label.spot for label in labels):
        return "spot-compression"
    # A study's name may list all that is done in it, but a guided procedure has no standard views.
    study = text(dataset, "StudyDescription"), text(dataset, "PerformedProcedureStepDescription")
    procedure = words(*study)
    sampled = "biops" in procedure and not _HISTORY.search(procedure)
    return "biopsy" if sampled or _GUIDED.search(procedure) else None


def _exposures(dataset: Dataset) -> list[Dataset]:
    """Where the paddle and the geometry are: the tomosynthesis class has them in a sequence."""
    return [dataset, *items(dataset, "XRay3DAcquisitionSequence")]


def _by_exposure(dataset: Dataset) -> ReasonCode | None:
    agent = words(text(dataset, "ContrastBolusAgent"))
    if agent not in ("", "no", "none", "n a") or any(items(dataset, "ContrastBolusAgentSequence")):
        return "contrast"
    copper = "COPPER" in term(dataset, "FilterMaterial")
    if copper and (number(dataset, "KVP") or 0) >= _HIGH_ENERGY_KV:
        return "contrast"
    if any(items(dataset, "BiopsyTargetSequence")):
        return "biopsy"
    for exposure in _exposures(dataset):
        if _magnification(exposure) >= _MAGNIFIED:
            return "magnification"
        if _is_small_paddle(text(exposure, "PaddleDescription")):
            return "spot-compression"
    return None


def _magnification(exposure: Dataset) -> float:
    if stated := number(exposure, "EstimatedRadiographicMagnificationFactor"):
        return stated
    to_detector = number(exposure, "DistanceSourceToDetector")
    to_patient = number(exposure, "DistanceSourceToPatient")
    # Some makers measure to the top of the breast, which alone gives up to 1.25.
    if to_detector and to_patient and 1.4 <= to_detector / to_patient <= 2.5:
        return to_detector / to_patient
    return 1


def _is_small_paddle(description: str) -> bool:
    """By the size in its name, such as ``10CM CONTACT`` or ``9x9``, against ``18X24``."""
    size = r"(\d+(?:[.,]\d+)?)"
    found = re.search(rf"{size} ?(?:cm)? ?x ?{size}|{size} ?cm", description.lower())
    sides = [float(side.replace(",", ".")) for side in found.groups() if side] if found else []
    return bool(sides) and max(sides) <= _LARGEST_SPOT_PADDLE_CM
