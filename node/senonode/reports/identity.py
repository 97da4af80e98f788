"""Whose study a report belongs to: the source's attributes, made valid but otherwise unchanged."""

import re
from collections.abc import Iterable

from pydicom import Dataset
from pydicom.charset import python_encoding
from pydicom.multival import MultiValue

from senonode.dicom import attributes

UTF_8 = "ISO_IR 192"

# Type 2 in every report, so present even when empty.
_REQUIRED = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", re.ASCII)


def patient_and_study(headers: Iterable[Dataset]) -> dict[str, str]:
    """The Patient and General Study attributes of the most complete header, by keyword.

    The source's character set is kept, because a PACS that matches names byte by byte, or knows no
    UTF-8, must find its own patient. An invalid date, time or sex comes back empty.
    """
    source = max(headers, key=lambda h: sum(bool(h.get(k)) for k in _REQUIRED), default=Dataset())
    identity = {keyword: _text(source, keyword) for keyword in _REQUIRED}
    identity |= {keyword: value for keyword in _OPTIONAL if (value := _text(source, keyword))}
    if declared := _text(source, "SpecificCharacterSet"):
        known = all(term in python_encoding for term in declared.split("\\"))
        identity["SpecificCharacterSet"] = declared if known else UTF_8
    elif not all(value.isascii() for value in identity.values()):
        # pydicom read the undeclared bytes as Latin-1, so this writes the same bytes.
        identity["SpecificCharacterSet"] = "ISO_IR 100"
    sex = attributes.term(source, "PatientSex")
    return identity | {
        "PatientSex": sex if sex in ("M", "F", "O") else "",
        "PatientBirthDate": valid_date(source, "PatientBirthDate"),
        "StudyDate": valid_date(source, "StudyDate"),
        "StudyTime": valid_time(source, "StudyTime"),
    }


def valid_date(source: Dataset, keyword: str) -> str:
    """A DA value, or nothing for placeholders such as 00000000. Old separators are dropped."""
    day = attributes.day(source, keyword)
    return f"{day:%Y%m%d}" if day and 1000 <= day.year < 3000 else ""


def valid_time(source: Dataset, keyword: str) -> str:
    """A TM value, or nothing. Old separators are dropped."""
    digits = attributes.text(source, keyword).replace(":", "")
    return digits if _TIME.fullmatch(digits) else ""


def single_value(text: str) -> str:
    """Free text as one LO or PN value: no separators or control characters, at most 64 bytes."""
    plain = "".join(c if c.isprintable() and c != "\\" else " " for c in text).strip()
    return plain.encode()[:64].decode(errors="ignore").strip() or "Unknown"


def person_name(text: str) -> str:
    """Free text as a PN value. Its carets stay, up to the four that a name may have."""
    *components, rest = single_value(text.replace("=", " ")).split("^", 4)
    return "^".join([*components, rest.replace("^", " ")])


def _text(source: Dataset, keyword: str) -> str:
    # Plain text, because a PersonName keeps the bytes of the first character set it is saved in.
    value = source.get(keyword) or ""
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
