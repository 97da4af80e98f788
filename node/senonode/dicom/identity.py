"""What reports copy from a header: whose study it is, and how the image was taken."""

import re

from pydicom import Dataset

from senonode.dicom.attributes import day, integer, items, numbers, term, text, texts
from senonode.domain.assessment import Acquisition
from senonode.domain.subject import Issuer, Request, Subject

_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", re.ASCII)
_OFFSET = re.compile(r"[+-](0\d|1[0-4])[0-5]\d", re.ASCII)
_MOST_REQUESTS = 16


def subject_of(dataset: Dataset) -> Subject:
    """The patient, the study and its orders."""
    offset = text(dataset, "TimezoneOffsetFromUTC")
    issuers = map(_issuer, items(dataset, "IssuerOfAccessionNumberSequence"))
    requests = list(items(dataset, "RequestAttributesSequence"))[:_MOST_REQUESTS]
    # Some scanners put the order's numbers beside the study's instead.
    if not requests and _request(dataset).replace(accession_number="") != Request():
        requests = [dataset]
    return Subject(
        patient_id=text(dataset, "PatientID"),
        issuer=text(dataset, "IssuerOfPatientID"),
        name=text(dataset, "PatientName"),
        birth_date=day(dataset, "PatientBirthDate"),
        sex=term(dataset, "PatientSex"),
        accession_number=text(dataset, "AccessionNumber"),
        study_date=day(dataset, "StudyDate"),
        study_time=_time(dataset, "StudyTime"),
        utc_offset=offset if _OFFSET.fullmatch(offset) else "",
        study_id=text(dataset, "StudyID"),
        study_description=text(dataset, "StudyDescription"),
        referring_physician=text(dataset, "ReferringPhysicianName"),
        accession_issuer=next(issuers, None),
        requests=tuple(map(_request, requests)),
        character_set=text(dataset, "SpecificCharacterSet"),
    )


def acquisition_of(dataset: Dataset) -> Acquisition:
    """The attributes of an image that a CAD SR's image library repeats."""
    orientation = texts(dataset, "PatientOrientation")
    oriented = len(orientation) == 2 and all(orientation)
    spacing = numbers(dataset, "ImagerPixelSpacing") or numbers(dataset, "PixelSpacing")
    spaced = len(spacing) == 2 and all(0 < mm < 100 for mm in spacing)
    taken = day(dataset, "ContentDate")
    return Acquisition(
        series_number=integer(dataset, "SeriesNumber"),
        instance_number=integer(dataset, "InstanceNumber"),
        orientation=(orientation[0], orientation[1]) if oriented else None,
        content_date=f"{taken:%Y%m%d}" if taken and 1000 <= taken.year < 3000 else "",
        content_time=_time(dataset, "ContentTime"),
        spacing_mm=(spacing[0], spacing[1]) if spaced else None,
    )


def _time(dataset: Dataset, keyword: str) -> str:
    """A TM value, or nothing. Old separators are dropped."""
    digits = text(dataset, keyword).replace(":", "")
    return digits if _TIME.fullmatch(digits) else ""


def _issuer(item: Dataset) -> Issuer:
    return Issuer(
        local=text(item, "LocalNamespaceEntityID"),
        universal=text(item, "UniversalEntityID"),
        universal_type=term(item, "UniversalEntityIDType"),
    )


def _request(item: Dataset) -> Request:
    return Request(
        accession_number=text(item, "AccessionNumber"),
        procedure_id=text(item, "RequestedProcedureID"),
        description=text(item, "RequestedProcedureDescription"),
        placer_number=text(item, "PlacerOrderNumberImagingServiceRequest"),
        filler_number=text(item, "FillerOrderNumberImagingServiceRequest"),
    )
