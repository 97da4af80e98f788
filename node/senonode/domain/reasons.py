"""Why an image is skipped or fails. Codes are stable; no message holds anything from a header."""

from typing import Literal

from senonode.domain.frozen import Frozen
from senonode.errors import LimitError, OutlineError, UnreadableError

ReasonCode = Literal[
    "own-output",
    "other-object",
    "duplicate",
    "other-study",
    "study-stopped",
    "quality-control",
    "for-processing",
    "screen-capture",
    "tomosynthesis",
    "generated-2d",
    "contrast",
    "biopsy",
    "specimen",
    "spot-compression",
    "magnification",
    "implant",
    "other-view",
    "unknown-view",
    "unknown-side",
    "unknown-spacing",
    "other-body-part",
    "no-breast-evidence",
    "not-linear-array",
    "colour-flow",
    "spectral-doppler",
    "m-mode",
    "elastography",
    "volume",
    "unsuitable-picture",
    "machine-marks",
    "no-outline",
    "outline-superseded",
    "rejected",
    "rejected-quality",
    "other-patient",
    "withdrawn",
    "no-images",
    "rejection-note",
    "unreadable",
    "over-limit",
    "crash",
    "timeout",
    "bad-outline",
    "analysis-error",
    "images-expired",
    "interrupted",
    "no-destination",
    "mixed-patients",
    "refiled",
    "outdated",
]
"""The codes that this release gives."""


class Reason(Frozen):
    """Why something was skipped or failed: a stable kebab-case code, and a sentence."""

    code: str
    """A ``ReasonCode``, unless another release stored it."""
    message: str


SKIPS: dict[ReasonCode, str] = {
    "own-output": "It is one of senonode's own reports.",
    "other-object": "It is neither a mammogram, an ultrasound image nor a reader's outline.",
    "duplicate": "Another file holds the same image.",
    "other-study": "It belongs to another study than the files that it came with.",
    "study-stopped": "The study was stopped as a whole.",
    "quality-control": "It is a quality control image.",
    "for-processing": "It is a raw For Processing image. Only For Presentation is analysed.",
    "screen-capture": "It is a screen capture, not an acquired mammogram.",
    "tomosynthesis": "It is a tomosynthesis image.",
    "generated-2d": "It is a synthetic 2D view, and a conventional view of its breast was read.",
    "contrast": "It is a contrast-enhanced or subtraction image.",
    "biopsy": "It was taken to guide or check a biopsy.",
    "specimen": "It shows a tissue specimen.",
    "spot-compression": "It is a spot compression view.",
    "magnification": "It is a magnification view.",
    "implant": "The breast has an implant, and this is not an implant-displaced view.",
    "other-view": "It is not a whole-breast CC or MLO view.",
    "unknown-view": "The header does not name the view, or names two.",
    "unknown-side": "The header does not name the side, or names both.",
    "unknown-spacing": "The header gives no plausible pixel spacing.",
    "other-body-part": "The header names a body part or examination other than the breast.",
    "no-breast-evidence": (
        "Nothing in the header says that it shows a breast, and it did not come by a route "
        "dedicated to breast work."
    ),
    "not-linear-array": "It was not made with a linear-array probe at a depth used for the breast.",
    "colour-flow": "It shows colour Doppler or another colour overlay.",
    "spectral-doppler": "It shows spectral Doppler.",
    "m-mode": "It shows M-mode.",
    "elastography": "It shows elastography.",
    "volume": "It is a 3D ultrasound volume or rendering.",
    "unsuitable-picture": "The picture is not one that the model was built for.",
    "machine-marks": "Its marks were made by software, not by a reader.",
    "no-outline": "It holds no closed outline on an ultrasound image that was analysed.",
    "outline-superseded": "A reader's later outline on the same image takes its place.",
    "rejected": "The PACS rejected it as another patient's, wrongly labelled or unsafe.",
    "rejected-quality": "The PACS rejected it for its quality.",
    "other-patient": "It is of another patient, and the study has since been sent without it.",
    "withdrawn": "An operator withdrew the study. Send it again to have it assessed afresh.",
    "no-images": "It has no mammogram or breast ultrasound image that counts.",
}
USES: dict[ReasonCode, str] = {
    "rejection-note": "It is a rejection note, and what it rejects no longer counts."
}
WITHDRAWALS: dict[ReasonCode, str] = {
    "refiled": "The images belong to another patient or order than this result was filed under.",
    "outdated": "The result has changed since, and the new one is not sent to this destination.",
}

FAILURES: dict[ReasonCode, str] = {
    "unreadable": "The file is not DICOM, is damaged, or cannot be decoded.",
    "over-limit": "The object is past one of the stated limits.",
    "crash": "It crashes the decoder.",
    "timeout": "Its analysis did not end in time.",
    "bad-outline": "The reader's outline or region cannot be used.",
    "analysis-error": "The analysis failed unexpectedly.",
    "images-expired": (
        "Another model read images of this study that are now past the retention time. "
        "Send the whole study again."
    ),
    "interrupted": "The analysis was cut short too often. See the log, then retry.",
    "no-destination": "No destination takes this result. Change the rules and retry.",
}

ALARMS: dict[ReasonCode, str] = {
    "mixed-patients": (
        "Images of more than one patient share this Study Instance UID. Nothing was assessed; "
        "correct the study in the PACS and send it again, whole."
    ),
}

_MESSAGES = SKIPS | USES | FAILURES | ALARMS | WITHDRAWALS


def reason(code: ReasonCode, message: str = "") -> Reason:
    """The reason of that code, with its usual message unless a more exact one is given."""
    usual = _MESSAGES[code]
    return Reason(code=code, message=message or usual)


def reason_for(error: UnreadableError) -> Reason:
    """The reason for a file that failed with ``error``, in the error's own words."""
    codes: dict[type, ReasonCode] = {LimitError: "over-limit", OutlineError: "bad-outline"}
    return reason(codes.get(type(error), "unreadable"), str(error))
