"""What differs between two readings of a study, and whether a clinician would act on it."""

from typing import assert_never

from senonode.domain import patients
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.statement import Statement
from senonode.domain.topics import Topic

_TAKEN_OUT = ("rejected", "rejected-quality", "other-patient", "withdrawn")


def same_news(a: Statement, b: Statement) -> bool:
    """Whether a clinician who has one of the two would learn nothing from the other."""
    return same_result(a, b) and same_patient(a, b) and _signature(a) == _signature(b)


def same_patient(a: Statement, b: Statement) -> bool:
    """Whether both are about one patient and order, under one name and birth date."""
    return not (patients.refiled(a.subject, b.subject) or patients.renamed(a.subject, b.subject))


def same_result(a: Statement, b: Statement) -> bool:
    """Whether both give the same category, sides, lesions and bands, or the same lack of them."""
    return _result(a) == _result(b)


def same_images(topic: Topic, earlier: Assessment, present: Assessment) -> bool:
    """Whether a topic rests on the same pictures, labels and readers' outlines as it did."""
    return (
        len(earlier.on(topic)) == len(present.on(topic))
        and all_still_there(topic, earlier, present)
        and _outline_objects(topic, earlier) == _outline_objects(topic, present)
    )


def all_still_there(topic: Topic, earlier: Assessment, present: Assessment) -> bool:
    """Whether no image that a topic rested on has gone, changed, or come in a better copy."""
    now = {image.uid: image for image in present.on(topic)}
    return all(i.uid in now and _same_image(i, now[i.uid]) for i in earlier.on(topic))


def corrected(topic: Topic, earlier: Assessment, present: Assessment) -> bool:
    """Whether the PACS has taken out, replaced or relabelled an image that a topic rested on.

    That another model refuses an image, or reads one more, is no correction.
    """
    now = {image.uid: image for image in reversed(present.images)}
    return present.alarm is not None or not all(
        (again := now.get(image.uid))
        and again.same_picture(image)
        and again.laterality == image.laterality
        and not (again.reason and again.reason.code in _TAKEN_OUT)
        for image in earlier.on(topic)
    )


def is_stale(image: ImageOutcome) -> bool:
    """Whether only another model's reading is left of an image."""
    return image.reason is not None and image.reason.code == "images-expired"


def _same_image(earlier: ImageOutcome, present: ImageOutcome) -> bool:
    if not earlier.same_picture(present) or earlier.laterality != present.laterality:
        return False
    views = [image.view and image.view.view for image in (earlier, present)]
    better = earlier.lossy and not present.lossy
    return is_stale(present) or (
        earlier.status == present.status and views[0] == views[1] and not better
    )


def _outline_objects(topic: Topic, assessment: Assessment) -> set[str]:
    match topic:
        case "density":
            return set()
        case "lesion":
            return {i.uid for i in assessment.images if i.status == "used" and not i.reason}
        case _:
            assert_never(topic)


def _result(statement: Statement) -> object:
    if statement.withdrawal:
        return "withdrawn"
    analysed = [i for i in statement.reading.on(statement.topic) if i.status == "analysed"]
    match statement.topic:
        case "density":
            return statement.category, {image.laterality for image in analysed}
        case "lesion":
            lesions = [(i.uid, i.breast, lesion.band) for i in analysed for lesion in i.lesions]
            return bool(analysed), sorted(lesions)
        case _:
            assert_never(statement.topic)


def _signature(statement: Statement) -> object:
    review = statement.review
    if review is None or not review.decides:
        return None
    density = statement.reading.density if statement.topic == "density" else None
    beside = density.density.category if density and statement.news else None
    decision = review.category, review.bi_rads, review.impression
    return review.reader, decision, review.edits, statement.verified, beside
