"""How much of a reader's decision holds for a study's images as they now stand.

A decision and its marks belong to the pictures that she saw. They survive late images, another
identity and another model, and they never pass to other pictures.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.review import Review
from senonode.domain.statement import Statement
from senonode.domain.topics import Topic


def with_decision(topic: Topic, assessment: Assessment, signed: Sequence[Statement]) -> Statement:
    """The software's reading, with the newest of the ``signed`` decisions that still holds.

    If none does, the newest that was about any of these pictures still gives its marks.
    """
    carried = [
        statement
        for signature in reversed(signed)
        if (statement := _Comparison(signature, assessment).carried())
    ]
    deciding = [each for each in carried if each.review and each.review.decides]
    return next(iter([*deciding, *carried]), Statement(topic=topic, assessment=assessment))


def as_signed(statement: Statement) -> Statement | None:
    """The part of a statement that a reader's decision covers, if there is any."""
    review = statement.review
    all_news = all(image.uid in statement.news for image in statement.reading.on(statement.topic))
    if review is None or not review.decides or all_news:
        return None

    def covered(assessment: Assessment) -> Assessment:
        images = [image for image in assessment.images if image.uid not in statement.news]
        return assessment.replace(images=tuple(images))

    return statement.replace(
        assessment=covered(statement.assessment),
        review=review.replace(adjusted=review.adjusted and covered(review.adjusted)),
        news=(),
    )


@dataclass(frozen=True)
class _Comparison:
    """What a reader signed, beside the present reading."""

    signature: Statement
    assessment: Assessment

    def carried(self) -> Statement | None:
        """The statement with what holds of her review, or ``None`` if she saw none of this."""
        topic, review = self.signature.topic, self.signature.review
        assert review is not None
        seen = [image for image in self.signature.reading.on(topic) if image.status == "analysed"]
        present = {image.uid: image for image in self.assessment.on(topic)}
        standing = {
            image.uid: present[image.uid]
            for image in seen
            if image.uid in present and present[image.uid].same_picture(image)
        }
        if not standing:
            return None
        match topic:
            case "density":
                review, news = self._density(review, seen, standing)
            case "lesion":
                review, news = self._lesions(review, seen, standing)
            case _:
                assert_never(topic)
        adjusted = self._adjusted(review, seen, standing)
        return Statement(
            topic=topic,
            assessment=self.assessment,
            review=review.replace(edits=review.edits.only_on(set(standing)), adjusted=adjusted),
            news=tuple(uid for uid in present if uid in news),
        )

    def _density(
        self, review: Review, seen: list[ImageOutcome], standing: dict[str, ImageOutcome]
    ) -> tuple[Review, set[str]]:
        if not self._all_accounted_for(seen, standing):
            return review.replace(category=None), set(standing)
        unseen = [i for i in self.assessment.on("density") if i.view and i.uid not in standing]
        sides = {image.laterality for image in standing.values()}
        before, now = self.signature.assessment.density, self.assessment.density
        expected = (review.category, before and before.density.category)
        surprise = now is not None and now.density.category not in expected
        if surprise or any(image.laterality not in sides for image in unseen):
            return review, {image.uid for image in unseen}
        return review, set()

    def _lesions(
        self, review: Review, seen: list[ImageOutcome], standing: dict[str, ImageOutcome]
    ) -> tuple[Review, set[str]]:
        def holds(images: list[ImageOutcome]) -> bool:
            left = [image for image in images if image.uid in standing]
            same_side = all(standing[image.uid].breast == image.breast for image in left)
            return bool(left) and same_side and self._all_accounted_for(images, standing)

        bi_rads = {
            breast: category
            for breast, category in review.bi_rads.items()
            if holds([image for image in seen if image.breast == breast])
        }
        impression = review.impression if holds(seen) else None
        voided = {
            image.uid
            for image in seen
            if image.uid in standing and image.breast not in bi_rads and not impression
        }
        unseen = {i.uid for i in self.assessment.images if i.lesions and i.uid not in standing}
        unseen |= self._outlined_since(review)
        return review.replace(bi_rads=bi_rads, impression=impression), voided | unseen

    def _outlined_since(self, review: Review) -> set[str]:
        """Images that she left as they were, on which the PACS has since sent a further outline."""

        def outlines(assessment: Assessment) -> Counter[str]:
            images = assessment.images
            return Counter(i.uid for i in images for lesion in i.lesions if lesion.drawn_by_reader)

        more = outlines(self.assessment) - outlines(self.signature.assessment)
        return set(more) - review.edits.images

    def _all_accounted_for(
        self, seen: list[ImageOutcome], standing: dict[str, ImageOutcome]
    ) -> bool:
        """An image that was rejected for its quality was still hers; any other loss is a doubt."""
        poor = {
            image.uid
            for image in self.assessment.images
            if image.reason and image.reason.code == "rejected-quality"
        }
        return all(image.uid in standing or image.uid in poor for image in seen)

    def _adjusted(
        self, review: Review, seen: list[ImageOutcome], standing: dict[str, ImageOutcome]
    ) -> Assessment | None:
        """The present reading, but with each picture that she saw as she saw it."""
        as_seen = standing.keys() - self._outlined_since(review)
        hers = {
            image.uid: image
            for image in seen
            if image.uid in as_seen and (review.decides or image.uid in review.edits.images)
        }
        images = [
            _relabelled(hers[image.uid], image) if image.topic and image.uid in hers else image
            for image in self.assessment.images
        ]
        same_images = hers.keys() == {i.uid for i in seen} == self._analysed()
        same_sides = all(standing[uid].laterality == hers[uid].laterality for uid in hers)
        source = self.signature.reading if same_images and same_sides else self.assessment
        adjusted = self.assessment.replace(images=tuple(images), density=source.density)
        return None if adjusted == self.assessment else adjusted

    def _analysed(self) -> set[str]:
        images = self.assessment.on(self.signature.topic)
        return {image.uid for image in images if image.status == "analysed"}


def _relabelled(signed: ImageOutcome, present: ImageOutcome) -> ImageOutcome:
    """The marks and scores that she signed, under the side and view that the image now has."""
    view = signed.view
    if view and present.view:
        view = replace(view, laterality=present.view.laterality, view=present.view.view)
    return signed.replace(reference=present.reference, laterality=present.laterality, view=view)
