"""What the reports on one topic state: the part of an assessment that they use, rounded once.

Every output is made from these values alone, so that all agree, and so that two assessments with
equal findings have reports that say the same.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

from senometry.results import (
    Box,
    Category,
    DensityResult,
    Impression,
    Laterality,
    Lesion,
    LesionSize,
    Outline,
    Provenance,
    View,
)
from senonode.domain.assessment import Assessment, ImageOutcome, Reference
from senonode.domain.review import Review
from senonode.domain.statement import Statement
from senonode.domain.subject import Subject
from senonode.domain.topics import Topic


@dataclass(frozen=True, kw_only=True)
class AnalysedImage:
    reference: Reference
    laterality: Laterality | None
    view: View | None
    rows: int | None
    columns: int | None
    frame_number: int | None
    rois: tuple[Outline, ...]
    lesions: tuple[Lesion, ...]
    scan_areas: tuple[Box, ...]


@dataclass(frozen=True, kw_only=True)
class RefusedImage:
    """An eligible image that gave no reading."""

    reference: Reference
    laterality: Laterality | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class BreastDensity:
    laterality: Laterality
    category: Category
    score: float


@dataclass(frozen=True, kw_only=True)
class StudyDensity:
    category: Category
    probabilities: tuple[float, ...]
    score: float
    breasts: tuple[BreastDensity, ...]
    borderline: Literal["b/c", "c/d"] | None
    sides_disagree: bool


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The model's reading. Mammograms are in hanging order, ultrasound most suspicious first."""

    analysed: tuple[AnalysedImage, ...]
    refused: tuple[RefusedImage, ...]
    density: StudyDensity | None
    provenance: Provenance | None

    @property
    def lesion(self) -> Lesion | None:
        """The most suspicious lesion."""
        lesions = self.analysed[0].lesions if self.analysed else ()
        return lesions[0] if lesions else None

    @property
    def references(self) -> list[Reference]:
        return [i.reference for i in self.analysed] + [i.reference for i in self.refused]


@dataclass(frozen=True, kw_only=True)
class Findings:
    topic: Topic
    study_instance_uid: str
    subject: Subject
    reading: Reading
    """On the reader's ROIs or outlines, if a review changed any."""
    unedited: Reading | None
    """What the model read before those changes."""
    review: Review | None

    withdrawal: str = ""

    @classmethod
    def of(cls, statement: Statement) -> Self:
        assessment, topic = statement.assessment, statement.topic
        review = statement.review if statement.verified else None
        reading = _reading(statement.reading, topic)
        if statement.withdrawal:
            refused = tuple(
                RefusedImage(reference=r, laterality=None, reason="Withdrawn")
                for r in reading.references
            )
            reading = Reading(analysed=(), refused=refused, density=None, provenance=None)
        return cls(
            topic=topic,
            study_instance_uid=assessment.study_instance_uid,
            subject=assessment.subject,
            reading=reading,
            unedited=_reading(assessment, topic) if review and review.edits.images else None,
            review=review,
            withdrawal=statement.withdrawal.message if statement.withdrawal else "",
        )

    @property
    def category(self) -> Category | None:
        """The study's one density category: the reader's if there is one, else the model's."""
        if self.topic == "density" and self.review and self.review.category:
            return self.review.category
        return self.reading.density.category if self.reading.density else None

    @property
    def impression(self) -> Impression | None:
        """The study's one impression: the reader's if there is one, else the model's."""
        if self.topic == "lesion" and self.review and self.review.impression:
            return self.review.impression
        return self.reading.lesion.impression if self.reading.lesion else None


def percent(probability: float) -> float:
    return round(100 * probability, 1)


def _reading(assessment: Assessment, topic: Topic) -> Reading:
    outcomes = [image for image in assessment.images if image.topic == topic]
    density = assessment.density if topic == "density" else None
    provenances = [density.provenance] if density else []
    provenances += [image.scan.provenance for image in outcomes if image.scan]
    analysed, refused = [], []
    for image in sorted(outcomes, key=_order):
        if image.reference is None:
            continue
        if image.view or image.scan:
            analysed.append(_analysed(image, image.reference))
        else:
            reason = image.reason.message if image.reason else "The cause is not known."
            refused.append(
                RefusedImage(reference=image.reference, laterality=image.laterality, reason=reason)
            )
    return Reading(
        analysed=tuple(analysed),
        refused=tuple(refused),
        density=_density(density) if density else None,
        provenance=provenances[0] if provenances else None,
    )


def _order(image: ImageOutcome) -> tuple[float, bool]:
    if image.view:
        return image.view.view != "CC", image.view.laterality != "R"
    return (-image.scan.lesions[0].probability if image.scan and image.scan.lesions else 1), False


def _analysed(image: ImageOutcome, reference: Reference) -> AnalysedImage:
    view, scan = image.view, image.scan
    return AnalysedImage(
        reference=reference,
        laterality=view.laterality if view else image.laterality,
        view=view.view if view else None,
        rows=image.rows,
        columns=image.columns,
        frame_number=image.frame_number,
        rois=tuple(_rounded(_corners(box)) for box in view.rois) if view else (),
        lesions=tuple(map(_lesion, scan.lesions)) if scan else (),
        scan_areas=scan.scan_areas if scan else (),
    )


def _density(result: DensityResult) -> StudyDensity:
    sides: tuple[Laterality, ...] = ("R", "L")
    return StudyDensity(
        category=result.density.category,
        probabilities=tuple(round(float(p), 3) for p in result.density.probabilities),
        score=round(float(result.density.score), 2),
        breasts=tuple(
            BreastDensity(laterality=side, category=d.category, score=round(float(d.score), 2))
            for side, d in zip(sides, (result.right, result.left), strict=True)
            if d
        ),
        borderline=result.borderline,
        sides_disagree=bool(result.sides_disagree),
    )


def _lesion(lesion: Lesion) -> Lesion:
    size = lesion.size and LesionSize(
        **{name: round(float(value), 1) for name, value in vars(lesion.size).items()}
    )
    return replace(
        lesion,
        outline=_rounded(lesion.outline),
        probability=round(float(lesion.probability), 3),
        raw_score=0.0,
        impression="malignant" if lesion.probability > 0.1 else "benign",
        size=size,
    )


def _corners(box: Box) -> Outline:
    right, bottom = box.left + box.width, box.top + box.height
    return (box.left, box.top), (right, box.top), (right, bottom), (box.left, bottom)


def _rounded(outline: Outline) -> Outline:
    return tuple((round(float(x), 2), round(float(y), 2)) for x, y in outline)
