"""What the node says about one topic of a study. Reports and messages are made from this alone."""

from datetime import date
from typing import Literal

from senometry.results import Category
from senonode.domain.assessment import Assessment
from senonode.domain.frozen import Frozen
from senonode.domain.reasons import Reason
from senonode.domain.review import Review
from senonode.domain.subject import Subject
from senonode.domain.topics import Topic

Cause = Literal["patient", "images", "signature", "reassessment", "withdrawal", "reinstatement"]
"""Why a statement replaces the one before it."""

CAUSES: dict[Cause, str] = {
    "patient": "The patient's identity or the order was corrected.",
    "images": "Images were added, corrected or rejected.",
    "signature": "A reader signed.",
    "reassessment": "The study was assessed again with the present model and calibration.",
    "withdrawal": "The result was withdrawn.",
    "reinstatement": "The study has a result again after a withdrawal.",
}


class PriorDensity(Frozen):
    """The woman's latest category before this study."""

    category: Category
    study_date: date


class Statement(Frozen):
    """A result, the reason for none, or the withdrawal of an earlier result."""

    topic: Topic
    assessment: Assessment
    """The software's own reading. In a withdrawal, the one that is taken back."""
    review: Review | None = None
    """As much of a reader's decision and marks as holds for the images as they now stand."""
    news: tuple[str, ...] = ()
    """Images of a signed study that want review: a finding that she did not see, or a correction.

    What is said of them is preliminary, beside whatever is left of her decision.
    """
    withdrawal: Reason | None = None
    """When set, the earlier result is void, and nothing of it may be stated again."""
    revision: int = 1
    """Counts the statements that told a clinician something new."""
    cause: Cause | None = None
    prior: PriorDensity | None = None

    @property
    def subject(self) -> Subject:
        """Whom it is about. A withdrawal keeps the identity that the result went out under."""
        return self.assessment.subject

    @property
    def reading(self) -> Assessment:
        """The reading to report: with the reader's marks, if there are any."""
        return (self.review and self.review.adjusted) or self.assessment

    @property
    def verified(self) -> bool:
        """Whether a reader's signature covers all that it says."""
        return bool(self.review and self.review.decides and not self.news and not self.withdrawal)

    @property
    def category(self) -> Category | None:
        """The study's one density category: the reader's if there is one, else the software's."""
        if self.withdrawal or self.topic != "density":
            return None
        if self.review and self.review.category:
            return self.review.category
        return self.reading.density.density.category if self.reading.density else None
