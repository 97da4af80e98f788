"""Whose study it is, and under which order: all that a report copies from its source images."""

from datetime import date

from senonode.domain.frozen import Frozen


class Issuer(Frozen):
    """The authority behind an identifier (PS3.3 10.14)."""

    local: str = ""
    universal: str = ""
    universal_type: str = ""


class Request(Frozen):
    """One requested procedure that the study carries out."""

    accession_number: str = ""
    procedure_id: str = ""
    description: str = ""
    placer_number: str = ""
    filler_number: str = ""


class Subject(Frozen):
    """The patient and the study, as the header has them. Absent or invalid text is empty."""

    patient_id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: date | None = None
    sex: str = ""
    accession_number: str = ""
    study_date: date | None = None
    study_time: str = ""
    """As DICOM writes it: HHMMSS.FFFFFF, or a leading part of that."""
    utc_offset: str = ""
    """Of the study's date and time, such as ``+0100``."""
    study_id: str = ""
    study_description: str = ""
    referring_physician: str = ""
    accession_issuer: Issuer | None = None
    requests: tuple[Request, ...] = ()
    character_set: str = ""
    """As declared. A PACS that matches names byte by byte must get its own encoding back."""
