"""What the study page shows on one topic, from a stored result or from a reader's trial."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, assert_never

from senometry.results import Lesion
from senonode.console.figures import Figure
from senonode.domain.assessment import BREASTS, Assessment, Breast, ImageOutcome
from senonode.domain.review import BiRads, Edits, Review
from senonode.domain.statement import Statement
from senonode.domain.topics import Topic
from senonode.records.base import now
from senonode.records.tables import Result
from senonode.reports import wording
from senonode.reports.findings import Findings


@dataclass(frozen=True)
class BreastFindings:
    """One breast's ultrasound images."""

    breast: Breast
    figures: list[Figure]

    @property
    def leading(self) -> Lesion | None:
        """Its most suspicious lesion."""
        return _most_suspicious(figure.image for figure in self.figures)

    @property
    def unedited(self) -> Lesion | None:
        """Its most suspicious lesion without the reader's marks."""
        return _most_suspicious(figure.unedited for figure in self.figures)


def _most_suspicious(images: Iterable[ImageOutcome]) -> Lesion | None:
    lesions = (lesion for image in images for lesion in image.lesions)
    return max(lesions, key=lambda lesion: lesion.probability, default=None)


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
        trial = Review(reader="", organization="", reviewed_at=now(), edits=edits, adjusted=reading)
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
        review = self.statement.review
        return review if review and review.decides else None

    @property
    def wants_review(self) -> bool:
        """Whether it has something to sign that no signature covers."""
        return bool(self.figures) and not self.statement.verified

    @cached_property
    def findings(self) -> Findings:
        """The statement as the reports' sentences take it."""
        return Findings.of(self.statement)

    @property
    def cautions(self) -> list[str]:
        """What the reports would tell a reader before she relies on the result."""
        return wording.cautions(self.findings)

    @property
    def small_print(self) -> list[str]:
        """How to understand the result, and what made it."""
        return [
            *wording.remarks(self.findings),
            ". ".join(wording.model_and_calibration(self.findings)),
        ]

    @cached_property
    def figures(self) -> list[Figure]:
        """In an order that no mark can change, so that no image moves under the reader's hand."""
        statement, edits = self.statement, self.edits
        if statement.withdrawal:
            return []
        own = {image.uid: image for image in statement.assessment.on(self.topic)}
        analysed = [i for i in statement.reading.on(self.topic) if i.status == "analysed"]
        return [
            Figure(
                image=image,
                unedited=own.get(image.uid, image) if image.uid in edits.images else image,
                edits=edits.only_on({image.uid}),
                label=label,
                is_news=image.uid in statement.news,
            )
            for image, label in self._hung(analysed)
        ]

    @property
    def breasts(self) -> list[BreastFindings]:
        """The breasts that have images, the right one first."""
        groups = (
            BreastFindings(breast, [each for each in self.figures if each.image.breast == breast])
            for breast in BREASTS
        )
        return [group for group in groups if group.figures]

    def standing_bi_rads(self, group: BreastFindings) -> BiRads | None:
        """What was signed for a breast, unless news means that it must be chosen afresh."""
        if self.decision is None or any(figure.is_news for figure in group.figures):
            return None
        return self.decision.bi_rads.get(group.breast)

    def _hung(self, images: list[ImageOutcome]) -> list[tuple[ImageOutcome, str]]:
        match self.topic:
            case "density":
                images = sorted(images, key=lambda i: (i.view and i.view.view, i.laterality != "R"))
                return [(i, f"{i.view.laterality} {i.view.view}") for i in images if i.view]
            case "lesion":
                numbered = sorted(enumerate(images, 1), key=lambda p: BREASTS.index(p[1].breast))
                return [(image, f"Image {number}") for number, image in numbered]
            case _:
                assert_never(self.topic)
