"""A study's results: reading their history, adding one, and copying its figures to the lists."""

import secrets
from collections.abc import Iterable, Mapping
from typing import assert_never

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.domain.assessment import Breast
from senonode.domain.history import History, Told
from senonode.domain.statement import PriorDensity, Statement
from senonode.domain.subject import Subject
from senonode.domain.topics import TOPICS, Topic
from senonode.records.base import now
from senonode.records.tables import Delivery, MammogramKind, Report, Result, Study

_OWN_COLUMNS = {"topic", "assessment", "review"}


def results_on(study: Study, topic: Topic) -> list[Result]:
    """A topic's results, the oldest first."""
    return [result for result in study.results if result.topic == topic]


def latest_results(study: Study) -> dict[Topic, Result]:
    """The result that now stands on each topic that has one. It may be a withdrawal."""
    return {topic: found[-1] for topic in TOPICS if (found := results_on(study, topic))}


def history_of(study: Study, topic: Topic) -> History:
    """What was said on a topic, and where each destination stands."""
    results = results_on(study, topic)
    if not results:
        return History()
    destinations = {each.destination for result in results for each in result.deliveries}
    return History(
        latest=results[-1].statement,
        signed=[result.statement for result in results if result.signed],
        told={name: _told(since_withdrawal(results, name), name) for name in destinations},
        withheld=results[-1].withheld,
    )


def since_withdrawal(results: Iterable[Result], destination: str) -> list[Result]:
    """The results that were queued for a destination after the last withdrawal that was."""
    found: list[Result] = []
    for result in results:
        if result.deliveries_to(destination):
            found = [] if result.is_withdrawal else [*found, result]
    return found


def reports_held(results: Iterable[Result], destination: str) -> list[Report]:
    """The reports that a destination may hold and has not been told to disregard."""
    return [
        delivery.report
        for result in since_withdrawal(results, destination)
        for delivery in result.deliveries_to(destination)
        if delivery.offered and delivery.report
    ]


def _told(results: list[Result], destination: str) -> Told:
    sent = [(result, result.deliveries_to(destination)) for result in results]
    offered = [(result, parts) for result, parts in sent if any(each.offered for each in parts)]
    queued = [result for result, parts in sent if any(map(_is_open, parts))]
    return Told(
        has=offered[-1][0].statement if offered else None,
        whole=bool(offered) and all(each.state == "delivered" for each in offered[-1][1]),
        queued=queued[-1].statement if queued else None,
    )


def _is_open(delivery: Delivery) -> bool:
    return delivery.state in ("pending", "failed")


def prior_density(session: Session, subject: Subject) -> PriorDensity | None:
    """The category of the woman's last study with one before this study's date."""
    if not subject.patient_id or subject.study_date is None:
        return None
    category = sa.func.coalesce(Study.reader_category, Study.category)
    row = session.execute(
        sa.select(category, Study.study_date)
        .where(Study.patient_id == subject.patient_id, Study.issuer == subject.issuer)
        .where(Study.study_date < subject.study_date, category.is_not(None))
        .order_by(Study.study_date.desc(), Study.study_time.desc())
        .limit(1)
    ).first()
    return PriorDensity(category=row[0], study_date=row[1]) if row else None


def result_values(statement: Statement) -> dict[str, object]:
    """The columns of a new ``Result``, but for its study and how it was routed."""
    return {
        "topic": statement.topic,
        "patient_id": statement.subject.patient_id,
        "digest": secrets.token_hex(16),
        "created_at": now(),
        "assessment_json": statement.assessment.model_dump_json(),
        "review_json": statement.review.model_dump_json() if statement.review else None,
        "circumstances_json": statement.model_dump_json(exclude=_OWN_COLUMNS),
    }


def listed_values(statements: Mapping[Topic, Statement]) -> dict[str, object]:
    """The columns of ``Study`` that repeat what now stands, for lists and exports."""
    standing = {topic: each for topic, each in statements.items() if not each.withdrawal}
    read = [
        statement
        for topic, statement in standing.items()
        if any(image.status == "analysed" for image in statement.reading.on(topic))
    ]
    values: dict[str, object] = {
        "reviewed": bool(read) and all(statement.verified for statement in read),
        "review_outdated": any(statement.news for statement in standing.values()),
    }
    for topic in TOPICS:
        match topic:
            case "density":
                values |= _density_values(standing.get(topic))
            case "lesion":
                values |= _lesion_values(standing.get(topic))
            case _:
                assert_never(topic)
    return values


def _density_values(statement: Statement | None) -> dict[str, object]:
    reading = statement and statement.assessment.density
    review = statement and statement.review
    return {
        "category": reading and reading.density.category,
        "density_score": reading and reading.density.score,
        "borderline": reading and reading.borderline,
        "density_model": reading and reading.provenance.model,
        "density_calibration": reading and reading.provenance.calibration,
        "density_raw_score": reading and reading.raw_score,
        "mammogram_kind": _mammogram_kind(statement) if statement and reading else None,
        "reader_category": review and review.category,
    }


def _mammogram_kind(statement: Statement) -> MammogramKind:
    synthetic = [image.synthetic for image in statement.assessment.images if image.view]
    if all(synthetic):
        return "synthetic"
    return "both" if any(synthetic) else "conventional"


def _lesion_values(statement: Statement | None) -> dict[str, object]:
    images = statement.assessment.on("lesion") if statement else []
    leading = statement and statement.assessment.leading_image
    lesion = leading and leading.lesions[0]
    provenance = next((image.scan.provenance for image in images if image.scan), None)
    review = statement and statement.review
    bi_rads = review.bi_rads if review else {}

    def highest(breast: Breast) -> float | None:
        found = (x.probability for image in images if image.breast == breast for x in image.lesions)
        return max(found, default=None)

    return {
        "probability": lesion and lesion.probability,
        "band": lesion and lesion.band,
        "lesion_raw_score": lesion and lesion.raw_score,
        "right_probability": highest("R"),
        "left_probability": highest("L"),
        "unknown_side_probability": highest("unknown"),
        "lesion_model": provenance and provenance.model,
        "lesion_calibration": provenance and provenance.calibration,
        "reader_bi_rads": review and review.overall,
        "reader_right": bi_rads.get("R"),
        "reader_left": bi_rads.get("L"),
        "reader_unknown_side": bi_rads.get("unknown"),
        "reader_impression": review and review.impression,
    }
