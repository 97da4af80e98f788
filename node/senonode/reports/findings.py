"""What a statement's reports may show, in the order in which they show it.

Every output takes its images and values from here, so a withdrawal can show none of them.
"""

from dataclasses import dataclass

from senometry.results import (
    CATEGORIES,
    Box,
    Density,
    DensityResult,
    Laterality,
    Lesion,
    Outline,
    Provenance,
)
from senonode.domain.assessment import BREASTS, Acquisition, Breast, ImageOutcome, Reference
from senonode.domain.review import BiRads, Review
from senonode.domain.statement import PriorDensity, Statement

ALARMING: tuple[BiRads, ...] = ("4C", "5")
"""The bands and categories that may be shown in red."""


@dataclass(frozen=True, kw_only=True)
class BreastResult:
    """The ultrasound images of one breast, or of no known side."""

    breast: Breast
    images: tuple[ImageOutcome, ...]
    """Those that were analysed, the most suspicious first. None, if all failed."""
    new: tuple[ImageOutcome, ...]
    """Those of ``images`` that want review beside a reader's decision."""
    bi_rads: BiRads | None
    """The reader's category."""

    @property
    def lesion(self) -> Lesion | None:
        """The most suspicious lesion."""
        return self.images[0].lesions[0] if self.images and self.images[0].lesions else None

    @property
    def overridden(self) -> bool:
        """Whether the reader's category is not what the software's reading corresponds to."""
        if self.bi_rads is None:
            return False
        if self.lesion is None:
            return self.bi_rads not in ("1", "2")
        return not self.lesion.band.startswith(self.bi_rads)


def decision(statement: Statement) -> Review | None:
    """The reader's review, if any of her decision holds."""
    review = statement.review
    return review if review and review.decides and not statement.withdrawal else None


def marked_images(statement: Statement) -> set[str]:
    """The images on which a reader's marks replace or add to the software's."""
    return statement.review.edits.images if statement.review else set()


def analysed(statement: Statement) -> list[ImageOutcome]:
    """The images that gave a reading: mammograms in hanging order, scans by suspicion."""
    return sorted((i for i in _images(statement) if i.view or i.scan), key=_rank)


def refused(statement: Statement) -> list[ImageOutcome]:
    """The eligible images that gave no reading."""
    return [image for image in _images(statement) if not (image.view or image.scan)]


def references(statement: Statement) -> list[Reference]:
    """The analysed images, then the refused ones."""
    return [reference(image) for image in (*analysed(statement), *refused(statement))]


def reference(image: ImageOutcome) -> Reference:
    """The DICOM object behind an eligible image."""
    assert image.reference, "Only a file that was read can be eligible."
    return image.reference


def image_numbers(statement: Statement) -> dict[str, int]:
    """What to call each image, by SOP Instance UID. No reading or mark changes its number.

    It is the Instance Number, which a viewer shows too, if those tell the images apart.
    Otherwise it is the position in the order of acquisition.
    """
    images = statement.reading.on(statement.topic)
    numbers = [(image.acquisition or Acquisition()).instance_number for image in images]
    if len({number for number in numbers if number > 0}) < len(images):
        numbers = list(range(1, len(images) + 1))
    return {image.uid: number for image, number in zip(images, numbers, strict=True)}


def density(statement: Statement) -> DensityResult | None:
    """The software's density, on the reader's ROIs if she moved any."""
    has_views = any(image.view for image in _images(statement))
    return statement.reading.density if has_views else None


def by_side(result: DensityResult) -> dict[Laterality, Density]:
    """Each analysed breast's density, the right one first."""
    sides: dict[Laterality, Density | None] = {"R": result.right, "L": result.left}
    return {side: each for side, each in sides.items() if each}


def prior(statement: Statement) -> PriorDensity | None:
    """The woman's previous category, if there is a present one to set it beside."""
    return statement.prior if statement.category else None


def far_from_prior(statement: Statement) -> bool:
    """Whether the density is two categories or more from the woman's previous one."""
    if not (statement.prior and statement.category):
        return False
    now, before = map(CATEGORIES.index, (statement.category, statement.prior.category))
    return abs(now - before) >= 2


def breasts(statement: Statement) -> list[BreastResult]:
    """The ultrasound result of each breast that has an eligible image."""
    review, read = decision(statement), analysed(statement)
    scanned = {image.breast for image in _images(statement) if image.topic == "lesion"}
    news = statement.news if review else ()
    return [
        BreastResult(
            breast=breast,
            images=tuple(image for image in read if image.breast == breast),
            new=tuple(image for image in read if image.breast == breast and image.uid in news),
            bi_rads=review.bi_rads.get(breast) if review else None,
        )
        for breast in BREASTS
        if breast in scanned
    ]


def leading_image(statement: Statement) -> ImageOutcome | None:
    """The image with the most suspicious lesion of the study, if any was outlined."""
    return next((image for image in analysed(statement) if image.lesions), None)


def provenance(statement: Statement) -> Provenance | None:
    """The model that gave the reading, also one that is withdrawn."""
    images, result = statement.reading.on(statement.topic), statement.reading.density
    if result and any(image.view for image in images):
        return result.provenance
    return next((image.scan.provenance for image in images if image.scan), None)


def without_marks(statement: Statement) -> Statement:
    """What the software alone makes of the images."""
    reading = statement.assessment if marked_images(statement) else statement.reading
    return statement.replace(assessment=reading, review=None, news=())


def percent(probability: float) -> float:
    """A probability as coded values give it."""
    return round(100 * float(probability), 1)


def corners(box: Box) -> Outline:
    """A rectangle as an outline, clockwise from its top left corner."""
    right, bottom = box.left + box.width, box.top + box.height
    return (box.left, box.top), (right, box.top), (right, bottom), (box.left, bottom)


def _images(statement: Statement) -> list[ImageOutcome]:
    return [] if statement.withdrawal else statement.reading.on(statement.topic)


def _rank(image: ImageOutcome) -> tuple[float, ...]:
    if image.view:
        return ("CC", "MLO").index(image.view.view), ("R", "L").index(image.view.laterality)
    return (-image.lesions[0].probability,) if image.lesions else (1,)
