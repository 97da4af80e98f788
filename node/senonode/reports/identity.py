"""Whose study a report belongs to: the source's attributes, made valid but otherwise unchanged."""

import re

from senonode.domain.subject import Subject

UTF_8 = "ISO_IR 192"

# Type 2 in every report, so present even when empty.
_REQUIRED = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", re.ASCII)


def patient_and_study(subject: Subject) -> dict[str, str]:
    """The Patient and General Study attributes, by keyword."""
    identity = {
        "PatientName": subject.name,
        "PatientID": subject.patient_id,
        "AccessionNumber": subject.accession_number,
        "StudyID": subject.study_id,
        "ReferringPhysicianName": subject.referring_physician,
        "PatientSex": subject.sex if subject.sex in ("M", "F", "O") else "",
        "PatientBirthDate": f"{subject.birth_date:%Y%m%d}" if subject.birth_date else "",
        "StudyDate": f"{subject.study_date:%Y%m%d}" if subject.study_date else "",
        "StudyTime": subject.study_time,
        "SpecificCharacterSet": UTF_8,
    }
    if subject.issuer:
        identity["IssuerOfPatientID"] = subject.issuer
    return identity


def single_value(text: str) -> str:
    """Free text as one LO or PN value: no separators or control characters, at most 64 bytes."""
    plain = "".join(c if c.isprintable() and c != "\\" else " " for c in text).strip()
    return plain.encode()[:64].decode(errors="ignore").strip() or "Unknown"


def person_name(text: str) -> str:
    """Free text as a PN value. Its carets stay, up to the four that a name may have."""
    *components, rest = single_value(text.replace("=", " ")).split("^", 4)
    return "^".join([*components, rest.replace("^", " ")])
