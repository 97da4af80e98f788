"""A reader's decision, and the marks that she drew."""

from datetime import datetime
from typing import Literal

from senometry.results import Box, Category, Impression, Laterality, Outline, Point
from senonode.domain.assessment import Assessment, Breast, Reference
from senonode.domain.frozen import Frozen
from senonode.domain.kinds import ReportKind
from senonode.domain.topics import Topic

BiRads = Literal["0", "1", "2", "3", "4", "4A", "4B", "4C", "5"]
"""The BI-RADS assessment category that a reader gives a breast."""
BY_CONCERN: tuple[BiRads, ...] = ("1", "2", "3", "0", "4A", "4", "4B", "4C", "5")
"""From the least to the most pressing, in the order in which BI-RADS combines two breasts."""


class Edits(Frozen):
    """A reader's own marks, by SOP Instance UID. They replace the software's on their image."""

    rois: dict[str, tuple[Box, ...]] = {}
    outlines: dict[str, tuple[Outline, ...]] = {}
    """Outlines that she drew. An empty entry removes the software's."""
    frame_numbers: dict[str, int] = {}
    """For a multi-frame object, the frame (from 1) that its marks were made on."""
    clicks: dict[str, tuple[Point, ...]] = {}
    """Points on lesions for the software to outline."""
    kept: dict[str, tuple[Outline, ...]] = {}
    """The software's outlines, doubtful ones too, that she keeps beside her marks on an image."""

    @property
    def images(self) -> set[str]:
        """The images that have marks."""
        return {*self.rois, *self.outlines, *self.clicks, *self.kept}

    def only_on(self, images: set[str]) -> "Edits":
        """The marks on some of the images."""
        return self.replace(
            **{
                field: {uid: marks for uid, marks in by_image.items() if uid in images}
                for field, by_image in self
            }
        )


class Review(Frozen):
    """A reader's decision on one topic. It stands beside the software's reading."""

    reader: str
    organization: str
    reviewed_at: datetime
    category: Category | None = None
    bi_rads: dict[Breast, BiRads] = {}
    impression: Impression | None = None
    """An ultrasound decision for the whole study, as releases up to 0.2.0 took it."""
    edits: Edits = Edits()
    adjusted: Assessment | None = None
    """The reading as she signed it, marks included, where that is not the software's present one.

    Images that came later are in it too, as the software reads them.
    """

    @property
    def decides(self) -> bool:
        """False when a correction has voided the decision and left only the marks."""
        return bool(self.category or self.bi_rads or self.impression)

    @property
    def overall(self) -> BiRads | None:
        """The more pressing of the breasts' categories."""
        return max(self.bi_rads.values(), key=BY_CONCERN.index, default=None)


class SignedReport(Frozen):
    """A decision, as read back from one of the node's own VERIFIED reports."""

    topic: Topic
    kind: ReportKind
    reference: Reference
    review: Review
    images: dict[str, Laterality | None]
    """The analysed images that it covers, each with the side that it gives, if it gives one."""
