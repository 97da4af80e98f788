"""Notice images of quality control objects."""

import re

from pydicom import Dataset

from senonode.dicom.attributes import term, text
from senonode.domain.text import words

PHANTOM_GENERATOR = "Phantom generator"
"""The model name on senonode's own demonstration images, which stand in for patients."""

_QUALITY_CONTROL = re.compile(r"\b(qc|qap|cdmam|pmma|flat ?field|acr phantom|phantom acr)\b")
_PHANTOM = re.compile(r"\b(ph|f)anto+me?\b")


def is_quality_control(dataset: Dataset) -> bool:
    """Whether the header marks a test object, by its flag or as physicists name their studies."""
    if "YES" in (term(dataset, "QualityControlImage"), term(dataset, "QualityControlSubject")):
        return True
    if text(dataset, "ManufacturerModelName") == PHANTOM_GENERATOR:
        return False
    keywords = ("StudyDescription", "SeriesDescription", "ProtocolName", "BodyPartExamined")
    described = words(*(text(dataset, keyword) for keyword in keywords))
    named = words(text(dataset, "PatientName"))
    return bool(_PHANTOM.search(described) or _QUALITY_CONTROL.search(f"{described} | {named}"))
