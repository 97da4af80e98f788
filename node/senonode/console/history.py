"""A study's results as a history, and in words what changed from one to another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import assert_never

from senonode.console.pages import person
from senonode.domain import patients
from senonode.domain.assessment import BREASTS, Assessment, Breast
from senonode.domain.statement import CAUSES, Statement
from senonode.domain.subject import Subject
from senonode.domain.topics import Topic
from senonode.engine.routing import RULES
from senonode.records.results import results_on
from senonode.records.tables import Result, Study
from senonode.reports import wording


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """One result, and how it came about."""

    result: Result
    statement: Statement
    changes: list[str]
    """Its cause, and what differs from the result before it."""
    filed_elsewhere: bool
    """It was about another patient or order than the study now is."""
    stands: bool

    @property
    def withheld(self) -> dict[str, str]:
        """By destination, why it was not sent."""
        return {name: RULES[rule] for name, rule in self.result.withheld.items()}


def chapters_of(study: Study) -> list[Chapter]:
    """Every result of a study, the newest first."""
    chapters = []
    previous: dict[Topic, Statement] = {}
    for result in study.results:
        statement, before = result.statement, previous.get(result.topic)
        changes = what_changed(before, statement) if before else []
        if before and statement.cause and statement.revision != before.revision:
            changes.insert(0, CAUSES[statement.cause])
        chapters.append(
            Chapter(
                result=result,
                statement=statement,
                changes=[] if statement.withdrawal else changes,
                filed_elsewhere=patients.refiled(statement.subject, study.subject),
                stands=result is results_on(study, result.topic)[-1],
            )
        )
        previous[result.topic] = statement
    return chapters[::-1]


def since_signature(study: Study, statement: Statement) -> list[str]:
    """What has changed on a topic since a reader last signed it."""
    signed = [result for result in results_on(study, statement.topic) if result.signed]
    return what_changed(signed[-1].statement, statement) if signed else []


def what_changed(before: Statement, after: Statement) -> list[str]:
    """Sentences on the patient, the images and the software's own reading."""
    return [
        *_of_the_patient(before.subject, after.subject),
        *_of_the_images(after.topic, before.assessment, after.assessment),
        *_of_the_reading(after.topic, before.assessment, after.assessment),
    ]


def _of_the_patient(before: Subject, after: Subject) -> Iterator[str]:
    for what, was, now in (
        ("patient id", before.patient_id, after.patient_id),
        ("issuer of the id", before.issuer, after.issuer),
        ("name", person(before.name), person(after.name)),
        ("birth date", before.birth_date, after.birth_date),
        ("accession number", before.accession_number, after.accession_number),
    ):
        if was != now:
            yield f"The {what} changed from {was or 'none'} to {now or 'none'}."


def _of_the_images(topic: Topic, before: Assessment, after: Assessment) -> Iterator[str]:
    was = {image.uid: image for image in before.on(topic)}
    now = {image.uid: image for image in after.on(topic)}
    both = [(was[uid], now[uid]) for uid in was.keys() & now.keys()]
    for number, what in (
        (len(now.keys() - was.keys()), "came"),
        (len(was.keys() - now.keys()), "stopped counting"),
        (sum(not old.same_picture(new) for old, new in both), "came again with another picture"),
        (sum(old.laterality != new.laterality for old, new in both), "changed side"),
    ):
        if number:
            yield f"{wording.count(number, 'image')} {what}."


def _of_the_reading(topic: Topic, before: Assessment, after: Assessment) -> Iterator[str]:
    match topic:
        case "density":
            was, now = (
                a.density.density.category if a.density else "none" for a in (before, after)
            )
            if was != now:
                yield f"The software's category went from {was} to {now}."
        case "lesion":
            for breast in BREASTS:
                was, now = _highest(before, breast), _highest(after, breast)
                if was != now:
                    side = wording.BREAST_NAMES[breast]
                    yield f"{side}: the software's reading went from {was} to {now}."
        case _:
            assert_never(topic)


def _highest(assessment: Assessment, breast: Breast) -> str:
    images = [image for image in assessment.on("lesion") if image.breast == breast]
    found = [lesion.probability for image in images for lesion in image.lesions]
    return wording.chance(max(found)) if found else "no lesion outlined"
