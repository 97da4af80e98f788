"""The software's reading of a study. It is stored as JSON with each result."""

from typing import Literal

from senometry.results import DensityResult, Laterality, Lesion, ScanReading, ViewReading
from senonode.domain.frozen import Frozen
from senonode.domain.likeness import alike
from senonode.domain.reasons import Reason
from senonode.domain.subject import Subject
from senonode.domain.topics import Topic

Breast = Literal["R", "L", "unknown"]
"""Ultrasound images are grouped by breast. Those that name no side form a third group."""
BREASTS: tuple[Breast, ...] = ("R", "L", "unknown")

OutcomeStatus = Literal["analysed", "used", "skipped", "failed"]
"""``used`` marks a reader's outline or a rejection note that was applied."""


class Reference(Frozen):
    """One DICOM object of a study."""

    sop_class_uid: str
    sop_instance_uid: str
    series_instance_uid: str


class Acquisition(Frozen):
    """What reports copy from an image's header. Absent or invalid values are empty."""

    series_number: int = 0
    instance_number: int = 0
    orientation: tuple[str, str] | None = None
    """Patient Orientation: the direction of the rows, then of the columns."""
    content_date: str = ""
    content_time: str = ""
    spacing_mm: tuple[float, float] | None = None


class ImageOutcome(Frozen):
    """What became of one file."""

    name: str
    reference: Reference | None
    """``None`` when the file could not be read at all."""
    status: OutcomeStatus
    reason: Reason | None = None
    topic: Topic | None = None
    """Set when the header made the image eligible, whatever came of it.

    It is not set for an image that no longer counts, such as a rejected one, nor for an
    ultrasound image whose picture shows that it never was eligible: Doppler, say.
    """
    scanner: str = ""
    laterality: Laterality | None = None
    rows: int | None = None
    columns: int | None = None
    frame_number: int | None = None
    """In a multi-frame object, the frame (from 1) that ``scan`` and the preview show."""
    view: ViewReading | None = None
    scan: ScanReading | None = None
    model: str = ""
    """The density model that gave ``view``."""
    synthetic: bool = False
    """It is a 2D mammogram that was generated from tomosynthesis."""
    lossy: bool = False
    likeness: str = ""
    """By which another copy is known to show the same picture. Empty if it was not decoded."""
    acquisition: Acquisition | None = None

    @property
    def uid(self) -> str:
        """The SOP Instance UID, or nothing if the file could not be read."""
        return self.reference.sop_instance_uid if self.reference else ""

    @property
    def breast(self) -> Breast:
        """The group that an ultrasound image belongs to."""
        return self.laterality or "unknown"

    @property
    def lesions(self) -> tuple[Lesion, ...]:
        """The lesions to report, the most suspicious first."""
        return self.scan.lesions if self.scan else ()

    def same_picture(self, other: "ImageOutcome") -> bool:
        """Whether both are of one instance, with the same pixels in whatever encoding."""
        return self.uid == other.uid and alike(self.likeness, other.likeness)

    def without_reading(self, status: OutcomeStatus, why: Reason) -> "ImageOutcome":
        """The same image, with a reason in the place of its reading."""
        return self.replace(status=status, reason=why, view=None, scan=None)

    def set_aside(self, why: Reason) -> "ImageOutcome":
        """The same image, skipped and counting for no topic."""
        return self.without_reading("skipped", why).replace(topic=None)


class Assessment(Frozen):
    """The software's reading of one study. Arrival cannot change the order of ``images``."""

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
        outlined = [image for image in self.images if image.lesions]
        return max(outlined, key=lambda image: image.lesions[0].probability, default=None)

    def on(self, topic: Topic) -> list[ImageOutcome]:
        """The images that count for a topic, analysed or not."""
        return [image for image in self.images if image.topic == topic]
