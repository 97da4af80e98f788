"""Why an image is skipped or fails. Codes are stable; no message holds anything from a header."""

from senonode.assessment import Reason
from senonode.errors import LimitError, UnreadableError

SKIPS = {
    "own-output": "It is one of senonode's own reports.",
    "other-object": "It is neither a mammogram, an ultrasound image nor a reader's outline.",
    "duplicate": "Another file holds the same image.",
    "other-study": "It belongs to another study than the files that it came with.",
    "study-stopped": "The study was stopped as a whole.",
    "quality-control": "It is a quality control image.",
    "for-processing": "It is a raw For Processing image; its For Presentation twin is analysed.",
    "screen-capture": "It is a screen capture, not an acquired mammogram.",
    "tomosynthesis": "It is a tomosynthesis image.",
    "generated-2d": "It is a 2D image generated from tomosynthesis.",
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
}

FAILURES = {
    "unreadable": "The file is not DICOM, is damaged, or cannot be decoded.",
    "over-limit": "The object is past one of the stated limits.",
    "crash": "It crashes the decoder.",
    "timeout": "Its analysis did not end in time.",
    "bad-outline": "The reader's outline or region cannot be used.",
    "analysis-error": "The analysis failed unexpectedly.",
}

ALARMS = {
    "mixed-patients": (
        "Images of more than one patient share this Study Instance UID. Nothing was assessed; "
        "correct the study in the PACS and send it again."
    ),
}

_MESSAGES = SKIPS | FAILURES | ALARMS


class OutlineError(UnreadableError):
    """A reader's outline or region cannot lie on its image."""


def reason(code: str, message: str = "") -> Reason:
    """The reason of that code, with its usual message unless a more exact one is given."""
    usual = _MESSAGES[code]
    return Reason(code=code, message=message or usual)


def reason_for(error: UnreadableError) -> Reason:
    codes: dict[type, str] = {LimitError: "over-limit", OutlineError: "bad-outline"}
    return reason(codes.get(type(error), "unreadable"), str(error))
