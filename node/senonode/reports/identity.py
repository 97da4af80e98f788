"""Whose study a report belongs to: the source's attributes, made valid but otherwise unchanged."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date

from pydicom import Dataset
from pydicom.charset import (
    STAND_ALONE_ENCODINGS,
    custom_encoders,
    default_encoding,
    encode_string,
    python_encoding,
)

from senonode.dicom.charsets import decode_text
from senonode.domain.subject import Issuer, Request, Subject
from senonode.domain.text import printable

_UTF_8 = "ISO_IR 192"
_LATIN_1 = "ISO_IR 100"
_KANJI = ("ISO 2022 IR 87", "ISO 2022 IR 159")
_ASCII = ("", "ISO_IR 6")


def item(**attributes: object) -> Dataset:
    """A dataset with these attributes, less those given as ``None``."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def patient_and_study(subject: Subject) -> Dataset:
    """The attributes of the Patient and General Study modules."""
    return item(
        PatientName=subject.name,
        PatientID=subject.patient_id,
        IssuerOfPatientID=subject.issuer or None,
        PatientBirthDate=dicom_date(subject.birth_date),
        PatientSex=subject.sex if subject.sex in ("M", "F", "O") else "",
        AccessionNumber=subject.accession_number,
        IssuerOfAccessionNumberSequence=_issuer(subject.accession_issuer),
        StudyID=subject.study_id,
        StudyDate=dicom_date(subject.study_date),
        StudyTime=subject.study_time,
        StudyDescription=subject.study_description or None,
        ReferringPhysicianName=subject.referring_physician,
    )


def referenced_requests(subject: Subject, study_instance_uid: str) -> list[Dataset]:
    """The orders that a document answers. An accession number alone names one too."""
    requests = subject.requests or ([Request()] if subject.accession_number else [])
    return [
        item(
            StudyInstanceUID=study_instance_uid,
            ReferencedStudySequence=[],
            AccessionNumber=request.accession_number or subject.accession_number,
            IssuerOfAccessionNumberSequence=(
                _issuer(subject.accession_issuer)
                if request.accession_number in ("", subject.accession_number)
                else None
            ),
            PlacerOrderNumberImagingServiceRequest=request.placer_number,
            FillerOrderNumberImagingServiceRequest=request.filler_number,
            RequestedProcedureID=request.procedure_id,
            RequestedProcedureDescription=request.description,
            RequestedProcedureCodeSequence=[],
        )
        for request in requests
    ]


def character_set(declared: str, datasets: Iterable[Dataset]) -> str | None:
    """The source's character set if the datasets' text survives it, else UTF-8. ASCII needs none.

    A PACS that matches names byte by byte, or knows no UTF-8, must find its own patient.
    """
    texts = [text for dataset in datasets for text in _texts(dataset) if not text.isascii()]
    if declared in _ASCII:
        if not texts:
            return None
        # Undeclared bytes were read as Latin-1, so this writes the same bytes.
        declared = _LATIN_1
    terms = declared.split("\\")
    if terms[0] in _KANJI:  # These only extend ASCII, which the source forgot to declare.
        terms.insert(0, "")
    misused = len(terms) > 1 and any(term in STAND_ALONE_ENCODINGS for term in terms)
    if misused or not all(term in python_encoding for term in terms):
        return _UTF_8
    encodings = [python_encoding[term] for term in terms]
    return "\\".join(terms) if all(_survives(text, encodings) for text in texts) else _UTF_8


def dicom_date(day: date | None) -> str:
    """A DA value, or nothing for a placeholder such as the year 1 or 9999."""
    return f"{day:%Y%m%d}" if day and 1000 <= day.year < 3000 else ""


def single_value(text: str) -> str:
    """Free text as one LO or PN value: no separators or control characters, at most 64 bytes."""
    plain = printable(text).replace("\\", " ").strip()
    return plain.encode()[:64].decode(errors="ignore").strip() or "Unknown"


def person_name(text: str) -> str:
    """Free text as a PN value. Its carets stay, up to the four that a name may have."""
    *components, rest = single_value(text.replace("=", " ")).split("^", 4)
    return "^".join([*components, rest.replace("^", " ")])


def _issuer(issuer: Issuer | None) -> list[Dataset] | None:
    if issuer is None:
        return None
    universal = bool(issuer.universal and issuer.universal_type)
    if not (issuer.local or universal):
        return None
    return [
        item(
            LocalNamespaceEntityID=issuer.local or None,
            UniversalEntityID=issuer.universal if universal else None,
            UniversalEntityIDType=issuer.universal_type if universal else None,
        )
    ]


def _texts(dataset: Dataset) -> Iterator[str]:
    """The pieces that pydicom encodes one by one."""
    for element in dataset.iterall():
        if element.VR == "PN":
            yield from re.split("[=^]", str(element.value))
        elif element.VR != "SQ":
            yield str(element.value)


def _survives(text: str, encodings: list[str]) -> bool:
    """Whether pydicom writes it whole. It would put question marks for what it cannot."""
    pieces = set(text) if len(encodings) > 1 else {text}
    if not all(any(_encodes(each, piece) for each in encodings) for piece in pieces):
        return False
    return decode_text(encode_string(text, encodings), encodings[0], person_name=False) == text


def _encodes(encoding: str, text: str) -> bool:
    # pydicom lets Latin-1 stand in for the default repertoire, which is ASCII.
    if encoding == default_encoding:
        return text.isascii()
    encode: Callable[[str], bytes] | None = custom_encoders.get(encoding)
    try:
        return bool(encode(text) if encode else text.encode(encoding))
    except UnicodeError:
        return False
