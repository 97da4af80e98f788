"""IHE rejection notes (IOCM): the instances that a PACS has taken out of a study."""

from pydicom import uid

from senonode.dicom.attributes import items, text
from senonode.dicom.header import Header
from senonode.domain.reasons import Reason, ReasonCode, reason

# Document titles of the DCM scheme. 113039, retention expired, is not here: an image that the
# archive no longer keeps was not wrong.
_TITLES: dict[str, ReasonCode] = {
    "113001": "rejected-quality",
    "113037": "rejected",
    "113038": "rejected",
}


def rejected_by(header: Header) -> dict[str, Reason]:
    """The SOP Instance UIDs that an object rejects, with the reason. Most objects reject none."""
    if header.reference.sop_class_uid != uid.KeyObjectSelectionDocumentStorage:
        return {}
    dataset = header.dataset
    title = next(items(dataset, "ConceptNameCodeSequence"), None)
    code = _TITLES.get(text(title, "CodeValue")) if title else None
    if code is None:
        return {}
    evidence = ("CurrentRequestedProcedureEvidenceSequence", "ReferencedSeriesSequence")
    named = [
        *items(dataset, "ContentSequence", "ReferencedSOPSequence"),
        *items(dataset, *evidence, "ReferencedSOPSequence"),
    ]
    uids = (text(item, "ReferencedSOPInstanceUID") for item in named)
    return dict.fromkeys(filter(None, uids), reason(code))
