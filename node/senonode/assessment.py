"""What is known about a study once it has been assessed. Stored as JSON with each result."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from senometry.results import (
    Box,
    Category,
    DensityResult,
    Impression,
    Laterality,
    Outline,
    ScanReading,
    ViewReading,
)

Topic = Literal["density", "lesion"]
"""What a set of reports is about. A study with mammograms and ultrasound has both."""

ReportKind = Literal["sr", "sr3d", "cad", "summary"]
"""TID 1500 as Comprehensive or Comprehensive 3D SR, Mammography CAD SR, Secondary Capture."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Subject(Frozen):
    """Whose study it is, as the header has it. Absent text is empty."""

    patient_id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: date | None = None
    sex: str = ""
    accession_number: str = ""
    study_date: date | None = None


class Reference(Frozen):
    """One DICOM object of a study."""

    sop_class_uid: str
    sop_instance_uid: str
    series_instance_uid: str


class Reason(Frozen):
    """Why something was skipped or failed: a stable kebab-case code, and a sentence."""

    code: str
    message: str


class ImageOutcome(Frozen):
    """What became of one file. ``used`` marks a reader's outline that was applied to an image."""

    name: str
    reference: Reference | None
    """``None`` when the file could not be read at all."""
    status: Literal["analysed", "used", "skipped", "failed"]
    reason: Reason | None = None
    topic: Topic | None = None
    """Set when the header made the image eligible, whatever came of it.

    The exception is an ultrasound image whose picture shows that it never was: Doppler, say.
    """
    scanner: str = ""
    laterality: Laterality | None = None
    rows: int | None = None
    columns: int | None = None
    frame_number: int | None = None
    """In a multi-frame object, the frame (from 1) that ``scan`` and the preview show."""
    view: ViewReading | None = None
    scan: ScanReading | None = None


class Assessment(Frozen):
    """The machine's reading of one study. ``images`` are in an order that arrival cannot change."""

    study_instance_uid: str
    subject: Subject
    images: tuple[ImageOutcome, ...]
    density: DensityResult | None = None
    alarm: Reason | None = None
    """Set when the study was stopped as a whole. It then has no topics and gets no report."""

    @property
    def topics(self) -> tuple[Topic, ...]:
        """What the PACS is owed a report about, be it a result or the reason for none."""
        if self.alarm:
            return ()
        return tuple(sorted({image.topic for image in self.images if image.topic}))

    @property
    def leading_image(self) -> ImageOutcome | None:
        """The ultrasound image with the most suspicious lesion, if any was outlined."""
        outlined = [(i.scan.lesions[0], i) for i in self.images if i.scan and i.scan.lesions]
        return max(outlined, key=lambda pair: pair[0].probability)[1] if outlined else None


class Edits(Frozen):
    """A reader's own ROIs and outlines, by SOP Instance UID."""

    rois: dict[str, tuple[Box, ...]] = {}
    outlines: dict[str, tuple[Outline, ...]] = {}
    frame_numbers: dict[str, int] = {}
    """For a multi-frame object, the frame (from 1) that its outlines were drawn on."""


class Review(Frozen):
    """A reader's decision on one topic. It stands beside the machine's reading."""

    reader: str
    organization: str
    reviewed_at: datetime
    category: Category | None = None
    impression: Impression | None = None
    edits: Edits = Edits()
    adjusted: Assessment | None = None
    """The model's reading with the reader's edits, if there were any."""
