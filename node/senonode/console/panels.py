"""What the study page shows on one topic, from a stored result or from a reader's trial."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, assert_never

from senonode.console.figures import Figure
from senonode.domain.assessment import BREASTS, Assessment, ImageOutcome
from senonode.domain.review import Edits, Review
from senonode.domain.statement import Statement
from senonode.domain.topics import Topic
from senonode.records.base import now
from senonode.records.tables import Result
from senonode.reports import findings, wording
from senonode.reports.findings import BreastResult


@dataclass(frozen=True)
class Panel:
    """A result's statement, laid out for a reader."""

    result_id: int
    statement: Statement

    @classmethod
    def of(cls, result: Result) -> Self:
        """The panel of a stored result."""
        return cls(result.id, result.statement)

    def tried(self, edits: Edits, reading: Assessment) -> Self:
        """With marks that nobody has signed yet, and the reading that they give."""
        unsigned = Review(reader="", organization="", reviewed_at=now())
        trial = (self.statement.review or unsigned).replace(edits=edits, adjusted=reading)
        return replace(self, statement=self.statement.replace(review=trial))

    @property
    def topic(self) -> Topic:
        """What it is about."""
        return self.statement.topic

    @property
    def edits(self) -> Edits:
        """The reader's marks, which outlive her decision."""
        return self.statement.review.edits if self.statement.review else Edits()

    @property
    def decision(self) -> Review | None:
        """The reader's decision, if any of it holds."""
        return findings.decision(self.statement)

    @property
    def wants_review(self) -> bool:
        """Whether it has something to sign that no signature covers."""
        return bool(self.figures) and not self.statement.verified

    @cached_property
    def figures(self) -> list[Figure]:
        """Mammograms as they are hung. Of scans, those with a lesion or with news come first."""
        statement, edits = self.statement, self.edits
        own = {image.uid: image for image in statement.assessment.on(self.topic)}
        labels = wording.image_labels(statement)
        return [
            Figure(
                image=image,
                unedited=own.get(image.uid, image) if image.uid in edits.images else image,
                edits=edits.only_on({image.uid}),
                label=labels[image.uid],
                is_news=image.uid in statement.news,
            )
            for image in self._hung()
        ]

    @property
    def breasts(self) -> list[BreastResult]:
        """The breasts that have analysed ultrasound images, the right one first."""
        return [each for each in findings.breasts(self.statement) if each.images]

    def _hung(self) -> list[ImageOutcome]:
        images = findings.analysed(self.statement)
        match self.topic:
            case "density":
                return images
            case "lesion":
                numbers = findings.image_numbers(self.statement)
                plain = {i.uid: not (i.lesions or i.uid in self.statement.news) for i in images}
                return sorted(
                    images, key=lambda i: (plain[i.uid], BREASTS.index(i.breast), numbers[i.uid])
                )
            case _:
                assert_never(self.topic)
