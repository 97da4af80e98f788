"""The tables of studies, their images and results, and the results' deliveries."""

import json
from datetime import date, datetime
from functools import cached_property
from typing import Literal

from sqlalchemy import JSON, ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from senometry.results import Band, Category, Impression
from senonode.domain.assessment import Assessment, OutcomeStatus, Reference
from senonode.domain.kinds import ObjectKind, ParcelKind
from senonode.domain.reasons import Reason
from senonode.domain.review import BiRads, Review
from senonode.domain.searching import search_text
from senonode.domain.statement import Statement
from senonode.domain.subject import Subject
from senonode.domain.topics import Topic
from senonode.records.base import Base

StudyState = Literal["waiting", "assessed", "skipped", "failed", "withdrawn", "erased"]
"""An erased study is an empty row that keeps its number from being used again. No list shows it."""
ImageStatus = Literal["waiting", OutcomeStatus]
DeliveryState = Literal["pending", "delivered", "failed", "superseded"]
MammogramKind = Literal["conventional", "synthetic", "both"]


class _Explained:
    """The columns that say why a row is in its state."""

    reason_code: Mapped[str | None]
    reason: Mapped[str | None]

    @property
    def why(self) -> Reason | None:
        """The reason, if there is one."""
        if self.reason_code is None:
            return None
        return Reason(code=self.reason_code, message=self.reason or "")

    def _explain(self, why: Reason | None) -> None:
        self.reason_code = why.code if why else None
        self.reason = why.message if why else None


class Study(_Explained, Base):
    """One study, with its newest results copied in for lists and exports."""

    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    patient_id: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    patient_name: Mapped[str]
    birth_date: Mapped[date | None]
    sex: Mapped[str] = mapped_column(default="")
    accession_number: Mapped[str] = mapped_column(index=True)
    study_date: Mapped[date | None] = mapped_column(index=True)
    study_time: Mapped[str] = mapped_column(default="")
    search_text: Mapped[str] = mapped_column(default="")
    """The patient id, accession number and name, folded for searching."""
    scanner: Mapped[str]
    """Maker and model."""
    unit: Mapped[str] = mapped_column(default="")
    """The station name or serial number, which tells two scanners of one model apart."""
    received_at: Mapped[datetime] = mapped_column(index=True)
    last_received_at: Mapped[datetime]
    backfilled: Mapped[bool] = mapped_column(default=False)
    """Fetched from the archive, and so analysed behind live work."""
    silent: Mapped[bool] = mapped_column(default=False)
    """Backfilled without sending reports."""

    state: Mapped[StudyState] = mapped_column(index=True)
    due_at: Mapped[datetime | None]
    """When to analyse it; ``None`` when there is nothing to do."""
    waiting_since: Mapped[datetime | None]
    """When the first object came that no analysis has seen yet."""
    generation: Mapped[int] = mapped_column(default=0)
    """Counts changes, so that an analysis can tell that its study moved on meanwhile."""
    analyses: Mapped[int] = mapped_column(default=0)
    """Counts the analyses begun. Only the last of them may store what it finds."""
    attempts: Mapped[int] = mapped_column(default=0)
    in_doubt: Mapped[bool] = mapped_column(default=False)
    """A correction has come. Nothing is delivered until an analysis has taken it in."""
    reassess: Mapped[bool] = mapped_column(default=False)
    """The next analysis applies the present model and calibration even to unchanged images."""
    release: Mapped[bool] = mapped_column(default=False)
    """The next analysis sends its results to each destination that lacks them."""
    alarmed_by: Mapped[int | None]
    """While two patients share the study, the newest image that was there at the last alarm."""
    kept_since: Mapped[datetime | None] = mapped_column(index=True)
    """The start of its files' retention time; ``None`` once they are deleted."""
    assessed_at: Mapped[datetime | None]
    """When it was first assessed."""
    turnaround_seconds: Mapped[int | None]
    """From a live study's first image to its first delivered report."""
    skipped_images: Mapped[int] = mapped_column(default=0)
    failed_images: Mapped[int] = mapped_column(default=0)

    category: Mapped[Category | None]
    density_score: Mapped[float | None]
    borderline: Mapped[str | None]
    density_model: Mapped[str | None]
    density_calibration: Mapped[str | None]
    density_raw_score: Mapped[float | None]
    mammogram_kind: Mapped[MammogramKind | None]
    probability: Mapped[float | None]
    """Of the most suspicious lesion that the software reports by itself, as is ``band``."""
    band: Mapped[Band | None]
    right_probability: Mapped[float | None]
    left_probability: Mapped[float | None]
    unknown_side_probability: Mapped[float | None]
    lesion_model: Mapped[str | None]
    lesion_calibration: Mapped[str | None]
    lesion_raw_score: Mapped[float | None]
    reader_category: Mapped[Category | None]
    reader_bi_rads: Mapped[BiRads | None]
    """The more pressing of the reader's categories for the breasts."""
    reader_right: Mapped[BiRads | None]
    reader_left: Mapped[BiRads | None]
    reader_unknown_side: Mapped[BiRads | None]
    reader_impression: Mapped[Impression | None]
    """An ultrasound decision, as releases up to 0.2.0 took it."""
    reviewed: Mapped[bool] = mapped_column(default=False)
    """A reader's decision stands on each topic that has a reading."""
    review_outdated: Mapped[bool] = mapped_column(default=False)
    """It was signed, and a new finding or a correction wants review."""
    signable: Mapped[bool] = mapped_column(default=False)
    """It has a reading, and still has the pictures for a reader to look at."""
    withheld: Mapped[str | None]
    """Why the present result was not sent to some destination, in words."""

    images: Mapped[list["Image"]] = relationship(order_by="Image.id", back_populates="study")
    results: Mapped[list["Result"]] = relationship(order_by="Result.id", back_populates="study")

    __table_args__ = (Index(None, "backfilled", "due_at"),)

    def identify(self, subject: Subject) -> None:
        """File the study under a patient and an order."""
        self.patient_id = subject.patient_id
        self.issuer = subject.issuer
        self.patient_name = subject.name
        self.birth_date = subject.birth_date
        self.sex = subject.sex
        self.accession_number = subject.accession_number
        self.study_date = subject.study_date
        self.study_time = subject.study_time
        self.search_text = search_text(subject.patient_id, subject.accession_number, subject.name)

    @property
    def subject(self) -> Subject:
        """The patient and the order that it is filed under."""
        return Subject(
            patient_id=self.patient_id,
            issuer=self.issuer,
            name=self.patient_name,
            birth_date=self.birth_date,
            accession_number=self.accession_number,
        )

    def settle(self, state: StudyState, why: Reason | None = None) -> None:
        """Record an outcome, and that there is nothing left to do."""
        self.state = state
        self._explain(why)
        self.due_at = self.waiting_since = None
        self.attempts = 0

    def schedule(self, due_at: datetime) -> None:
        """Have it analysed at a time, or as soon after as a worker is free."""
        self.state = "waiting"
        self._explain(None)
        self.due_at = due_at
        self.attempts = 0


class Image(_Explained, Base):
    """One received copy of an object. It has no study when its header could not be read.

    An analysis leaves one row for each instance: the newest, with the best copy's file.
    """

    __tablename__ = "images"

    id: Mapped[int] = mapped_column(primary_key=True)
    """Also its place in the order of arrival, which no clock can upset."""
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id"))
    sop_class_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    patient_id: Mapped[str] = mapped_column(default="", index=True)
    sender: Mapped[str]
    called: Mapped[str] = mapped_column(default="")
    institution: Mapped[str] = mapped_column(default="")
    station: Mapped[str] = mapped_column(default="")
    received_at: Mapped[datetime]
    file: Mapped[str | None] = mapped_column(index=True)
    """Its name in the spool; ``None`` once deleted."""
    breast_declared: Mapped[bool] = mapped_column(default=False)
    eligible: Mapped[bool] = mapped_column(default=False)
    topic: Mapped[Topic | None]
    projection: Mapped[str | None]
    """Side and view of a mammogram, such as ``LCC``."""
    status: Mapped[ImageStatus] = mapped_column(index=True)
    copy_json: Mapped[str | None] = mapped_column(Text)
    """What an analysis made of it."""

    study: Mapped[Study | None] = relationship(back_populates="images")

    __table_args__ = (
        Index(None, "study_id", "sop_instance_uid"),
        Index(None, "study_id", "eligible"),
    )

    def mark(self, status: ImageStatus, why: Reason | None = None) -> None:
        """Record what became of it."""
        self.status = status
        self._explain(why)

    @property
    def set_aside(self) -> Reason | None:
        """Why it does not count until the instance is sent again, if that is so."""
        return self.why if self.reason_code in ("withdrawn", "other-patient") else None


class Result(Base):
    """One statement on one topic of a study, as it was made. It never changes."""

    __tablename__ = "results"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    topic: Mapped[Topic]
    patient_id: Mapped[str] = mapped_column(default="", index=True)
    """Whom it was about, which stays so when the study moves to another patient."""
    digest: Mapped[str]
    """Unique to it. It is a part of each HL7 control id."""
    created_at: Mapped[datetime]
    signed: Mapped[bool] = mapped_column(default=False)
    """A reader signed this very result. Later ones carry what holds of her decision."""
    withheld: Mapped[dict[str, str]] = mapped_column(JSON, default=dict)
    """By destination, the rule that kept it from being sent."""
    review_json: Mapped[str | None] = mapped_column(Text)
    assessment_json: Mapped[str] = mapped_column(Text, deferred=True)
    circumstances_json: Mapped[str] = mapped_column(Text, default="{}")
    """The rest of the statement."""

    study: Mapped[Study] = relationship(back_populates="results")
    reports: Mapped[list["Report"]] = relationship(order_by="Report.id", cascade="all")
    deliveries: Mapped[list["Delivery"]] = relationship(
        order_by="Delivery.id", back_populates="result", cascade="all"
    )

    @property
    def assessment(self) -> Assessment:
        """The software's reading."""
        return Assessment.model_validate_json(self.assessment_json)

    @property
    def review(self) -> Review | None:
        """The reader's decision beside it."""
        return Review.model_validate_json(self.review_json) if self.review_json else None

    @cached_property
    def statement(self) -> Statement:
        """All that it says."""
        parts = {"topic": self.topic, "assessment": self.assessment, "review": self.review}
        return Statement.model_validate(parts | json.loads(self.circumstances_json))

    @property
    def is_withdrawal(self) -> bool:
        """Whether it takes an earlier result back."""
        return json.loads(self.circumstances_json).get("withdrawal") is not None

    def deliveries_to(self, destination: str) -> list["Delivery"]:
        """Its parcels for one destination."""
        return [each for each in self.deliveries if each.destination == destination]


class Report(Base):
    """One DICOM object made from a result. Its UIDs are fixed before it is first sent."""

    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), index=True)
    kind: Mapped[ObjectKind]
    sop_class_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    series_instance_uid: Mapped[str]
    file: Mapped[str | None] = mapped_column(index=True)

    @property
    def reference(self) -> Reference:
        """How other objects name it."""
        return Reference(
            sop_class_uid=self.sop_class_uid,
            sop_instance_uid=self.sop_instance_uid,
            series_instance_uid=self.series_instance_uid,
        )


class Delivery(Base):
    """One parcel on its way to one destination. An HL7 message has no ``report``."""

    __tablename__ = "deliveries"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), index=True)
    report_id: Mapped[int | None] = mapped_column(ForeignKey("reports.id"))
    destination: Mapped[str]
    topic: Mapped[Topic]
    kind: Mapped[ParcelKind]
    state: Mapped[DeliveryState] = mapped_column(default="pending")
    offered: Mapped[bool] = mapped_column(default=False)
    """The destination has it, or may have: it was sent and not plainly refused."""
    attempts: Mapped[int] = mapped_column(default=0)
    queued_at: Mapped[datetime]
    due_at: Mapped[datetime]
    delivered_at: Mapped[datetime | None]
    error: Mapped[str | None]

    result: Mapped[Result] = relationship(back_populates="deliveries")
    report: Mapped[Report | None] = relationship()

    __table_args__ = (Index(None, "state", "destination", "due_at"),)


class Executor(Base):
    """A running ``serve`` or ``worker`` process, known by its heartbeat."""

    __tablename__ = "executors"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
