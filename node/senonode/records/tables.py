"""The tables. Any change here needs a migration in ``migrations/versions``."""

from datetime import UTC, date, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import DateTime, Dialect, ForeignKey, Index, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from senometry.results import Category, Impression
from senonode.assessment import Assessment, Reason, Reference, ReportKind, Review, Subject, Topic

StudyState = Literal["waiting", "assessed", "skipped", "failed"]
ImageStatus = Literal["waiting", "analysed", "used", "skipped", "failed"]
DeliveryState = Literal["pending", "delivered", "failed", "superseded"]


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """A time, stored as UTC without a zone because SQLite keeps none."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class ShortText(TypeDecorator[str]):
    """Text that may come from a header: PostgreSQL takes no NUL and indexes no long value."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value[:600].replace("\0", "").encode(errors="replace").decode()


class Table(DeclarativeBase):
    metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: Moment,
        str: ShortText,
        Literal: ShortText,
    }


class Study(Table):
    """One study, with its newest results copied in for lists and exports."""

    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    patient_id: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    patient_name: Mapped[str]
    accession_number: Mapped[str] = mapped_column(index=True)
    study_date: Mapped[date | None] = mapped_column(index=True)
    scanner: Mapped[str]
    received_at: Mapped[datetime] = mapped_column(index=True)
    last_received_at: Mapped[datetime]
    backfilled: Mapped[bool] = mapped_column(default=False)
    """Fetched from the archive, and so analysed behind live work."""
    silent: Mapped[bool] = mapped_column(default=False)
    """Backfilled without sending reports."""

    state: Mapped[StudyState] = mapped_column(index=True)
    reason_code: Mapped[str | None]
    reason: Mapped[str | None]
    due_at: Mapped[datetime | None]
    """When to analyse it; ``None`` when there is nothing to do."""
    generation: Mapped[int] = mapped_column(default=0)
    """Counts changes, so that an analysis can tell that its study moved on meanwhile."""
    attempts: Mapped[int] = mapped_column(default=0)
    kept_since: Mapped[datetime | None] = mapped_column(index=True)
    """The start of its files' retention time; ``None`` once they are deleted."""
    assessed_at: Mapped[datetime | None]
    """When it was first assessed."""
    skipped_images: Mapped[int] = mapped_column(default=0)
    failed_images: Mapped[int] = mapped_column(default=0)

    category: Mapped[Category | None]
    density_score: Mapped[float | None]
    borderline: Mapped[str | None]
    density_model: Mapped[str | None]
    density_calibration: Mapped[str | None]
    density_raw_score: Mapped[float | None]
    probability: Mapped[float | None]
    impression: Mapped[Impression | None]
    lesion_model: Mapped[str | None]
    lesion_calibration: Mapped[str | None]
    lesion_raw_score: Mapped[float | None]
    reader_category: Mapped[Category | None]
    reader_impression: Mapped[Impression | None]
    review_outdated: Mapped[bool] = mapped_column(default=False)
    """The machine's reading changed after a reader's decision, which stands until reviewed."""

    images: Mapped[list["Image"]] = relationship(order_by="Image.id", back_populates="study")
    results: Mapped[list["Result"]] = relationship(order_by="Result.id", back_populates="study")

    __table_args__ = (Index(None, "backfilled", "due_at"),)

    def identify(self, subject: Subject) -> None:
        self.patient_id = subject.patient_id
        self.issuer = subject.issuer
        self.patient_name = subject.name
        self.accession_number = subject.accession_number
        self.study_date = subject.study_date

    def settle(self, state: StudyState, reason: Reason | None = None) -> None:
        """Record an outcome, and that there is nothing left to do."""
        self.state = state
        self.reason_code = reason.code if reason else None
        self.reason = reason.message if reason else None
        self.due_at = None
        self.attempts = 0

    def schedule(self, due_at: datetime) -> None:
        self.settle("waiting")
        self.due_at = due_at


class Image(Table):
    """One received object. It has no study when its header could not be read."""

    __tablename__ = "images"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id"))
    sop_class_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    patient_id: Mapped[str] = mapped_column(default="")
    sender: Mapped[str]
    received_at: Mapped[datetime]
    file: Mapped[str | None] = mapped_column(index=True)
    """Its name in the spool; ``None`` once deleted."""
    breast_declared: Mapped[bool] = mapped_column(default=False)
    eligible: Mapped[bool] = mapped_column(default=False)
    topic: Mapped[Topic | None]
    projection: Mapped[str | None]
    """Side and view of a mammogram, such as ``LCC``."""
    status: Mapped[ImageStatus] = mapped_column(index=True)
    reason_code: Mapped[str | None]
    reason: Mapped[str | None]

    study: Mapped[Study | None] = relationship(back_populates="images")

    __table_args__ = (
        Index(None, "study_id", "sop_instance_uid"),
        Index(None, "study_id", "eligible"),
    )

    def mark(self, status: ImageStatus, reason: Reason | None = None) -> None:
        self.status = status
        self.reason_code = reason.code if reason else None
        self.reason = reason.message if reason else None

    @property
    def expired(self) -> bool:
        """Whether a result rests on this image, and retention has deleted it."""
        return self.file is None and self.status in ("analysed", "used")


class Result(Table):
    """One revision of what is said about one topic of a study. It never changes."""

    __tablename__ = "results"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    topic: Mapped[Topic]
    digest: Mapped[str]
    created_at: Mapped[datetime]
    announced: Mapped[bool]
    """Whether it was routed. A silent study's is not, nor one that would overrule a reader."""
    review_json: Mapped[str | None] = mapped_column(Text)
    assessment_json: Mapped[str] = mapped_column(Text, deferred=True)

    study: Mapped[Study] = relationship(back_populates="results")
    reports: Mapped[list["Report"]] = relationship(order_by="Report.id")
    deliveries: Mapped[list["Delivery"]] = relationship(
        order_by="Delivery.id", back_populates="result"
    )

    @property
    def assessment(self) -> Assessment:
        return Assessment.model_validate_json(self.assessment_json)

    @property
    def review(self) -> Review | None:
        return Review.model_validate_json(self.review_json) if self.review_json else None


class Report(Table):
    """One DICOM object made from a result. Its UIDs are fixed before it is first sent."""

    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), index=True)
    kind: Mapped[ReportKind]
    sop_class_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    series_instance_uid: Mapped[str]
    file: Mapped[str | None] = mapped_column(index=True)

    @property
    def reference(self) -> Reference:
        return Reference(
            sop_class_uid=self.sop_class_uid,
            sop_instance_uid=self.sop_instance_uid,
            series_instance_uid=self.series_instance_uid,
        )


class Delivery(Table):
    """One report on its way to one destination. An HL7 message has no ``report``."""

    __tablename__ = "deliveries"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), index=True)
    report_id: Mapped[int | None] = mapped_column(ForeignKey("reports.id"))
    destination: Mapped[str]
    topic: Mapped[Topic]
    kind: Mapped[Literal["sr", "sr3d", "cad", "summary", "hl7"]]
    state: Mapped[DeliveryState] = mapped_column(default="pending")
    attempts: Mapped[int] = mapped_column(default=0)
    queued_at: Mapped[datetime]
    due_at: Mapped[datetime]
    delivered_at: Mapped[datetime | None]
    error: Mapped[str | None]

    result: Mapped[Result] = relationship(back_populates="deliveries")
    report: Mapped[Report | None] = relationship()

    __table_args__ = (Index(None, "state", "destination", "due_at"),)


class AuditEvent(Table):
    """Who sent, saw, changed or received what."""

    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    action: Mapped[str]
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id"), index=True)
    detail: Mapped[str] = mapped_column(default="")


class Executor(Table):
    """A running ``serve`` or ``worker`` process, known by its heartbeat."""

    __tablename__ = "executors"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]


class ArchiveStudy(Table):
    """A study that a backfill has asked the PACS for."""

    __tablename__ = "archive_studies"

    uid: Mapped[str] = mapped_column(primary_key=True)
    silent: Mapped[bool]
    retrieved: Mapped[bool] = mapped_column(default=False)
