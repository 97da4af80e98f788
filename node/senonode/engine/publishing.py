"""Carrying a decision out: drafting its reports, then recording them with their deliveries.

Reports count only once the transaction that names them commits, and it commits only if nothing
that the decision rested on has changed. So any step may run twice, or on two machines at once.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import get_args

from sqlalchemy.orm import Session

from senonode.config import Settings
from senonode.domain import patients
from senonode.domain.assessment import Assessment, Reference
from senonode.domain.files import Preview, StudyFile
from senonode.domain.kinds import ObjectKind
from senonode.domain.product import SOFTWARE
from senonode.domain.statement import Statement
from senonode.domain.topics import TOPICS, Topic
from senonode.engine import jobs, life
from senonode.engine.jobs import Draft, ReportRequest
from senonode.engine.life import Decision, Occasion, Step
from senonode.engine.parts import Engine
from senonode.engine.routing import Origin, Route, routes_for, withheld_in_words
from senonode.errors import SenonodeError
from senonode.logs import log
from senonode.records import outbox, results, studies
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.tables import Delivery, Report, Result, Study

_OBJECT_KINDS: tuple[ObjectKind, ...] = get_args(ObjectKind)


class OvertakenError(SenonodeError):
    """The study's results or deliveries changed while a decision on them was being prepared."""


@dataclass(frozen=True)
class TopicPlan:
    """The decision on one topic, with the DICOM objects that each of its steps needs."""

    topic: Topic
    decision: Decision
    requests: Sequence[ReportRequest]
    unrouted: bool
    """It has a result that no destination takes."""
    known: Sequence[Draft] = ()
    """Reports of its last step that exist already, and take the place of new ones."""


@dataclass(frozen=True)
class Plan:
    """What to do about a study, and the state of its records when that was decided."""

    study_id: int
    state: object
    topics: Sequence[TopicPlan] = field(default_factory=list)


def plan(
    settings: Settings,
    session: Session,
    study: Study,
    assessment: Assessment,
    occasions: Mapping[Topic, Occasion],
    returned: Mapping[Topic, Reference] | None = None,
) -> Plan:
    """Decide on each of some topics. ``returned`` names reports that the records had lost."""
    topics = []
    for topic, occasion in occasions.items():
        history = results.history_of(study, topic)
        routes = routes_of(settings, study, topic, assessment)
        if topic == "density":
            occasion = replace(occasion, prior=results.prior_density(session, assessment.subject))
        decision = life.decide(topic, assessment, history, routes, occasion)
        lost = (returned or {}).get(topic)
        requests = [_request(settings, study, step, lost) for step in decision.steps]
        taken = history.told or any(route.takes for route in routes) or settings.send == "none"
        unrouted = topic in assessment.topics and not taken and not study.silent
        topics.append(TopicPlan(topic, decision, requests, unrouted))
    return Plan(study.id, _state(study), topics)


def routes_of(
    settings: Settings, study: Study, topic: Topic, assessment: Assessment
) -> list[Route]:
    """Every destination's rules for one topic of a stored study."""
    # The analysis may read an image that an earlier release skipped at intake.
    counting = {image.uid for image in assessment.on(topic)}
    origins = [
        Origin(sender=i.sender, called=i.called, institution=i.institution, station=i.station)
        for i in study.images
        if i.topic == topic or i.sop_instance_uid in counting
    ]
    return routes_for(settings, topic, origins)


@contextmanager
def carrying_out(
    engine: Engine, planned: Plan, files: Sequence[StudyFile], previews: Mapping[str, Preview]
) -> Iterator[tuple[Session, Study]]:
    """Draft the reports, and give the transaction that records them, for the caller to add to.

    ``files`` give the pictures that ``previews`` lacks. Raises OvertakenError. An error in the
    block undoes everything.
    """
    drafts: list[list[list[Draft]]] = []
    written: list[str] = []
    committing = False
    try:
        for topic in planned.topics:
            drafts.append([])
            for request in topic.requests:
                if topic.known and request is topic.requests[-1]:
                    drafts[-1].append(list(topic.known))
                else:
                    drafts[-1].append(_draft(engine, request, files, previews))
                    written += [draft.file for draft in drafts[-1][-1]]
        with engine.database.write() as session:
            study = studies.lock(session, planned.study_id)
            if _state(study) != planned.state:
                raise OvertakenError("The study changed meanwhile. Look at it, then decide again.")
            for topic, topic_drafts in zip(planned.topics, drafts, strict=True):
                _record(engine.settings, session, study, topic, topic_drafts)
            list_results(study)
            yield session, study
            # A commit may go through although it raises, so from here on the files stay.
            committing = True
    finally:
        if not committing:
            engine.spool.delete(written)
    for topic in planned.topics:
        _log(planned.study_id, topic)
    engine.wake()


def list_results(study: Study) -> None:
    """Copy what now stands into the study's own row, for the lists and the export."""
    latest = results.latest_results(study)
    statements = {topic: result.statement for topic, result in latest.items()}
    for column, value in results.listed_values(statements).items():
        setattr(study, column, value)
    study.withheld = withheld_in_words(result.withheld for result in latest.values())


def _state(study: Study) -> object:
    return [
        (result.id, [each.offered for each in result.deliveries]) for result in study.results
    ], study.state == "erased"


def _request(settings: Settings, study: Study, step: Step, lost: Reference | None) -> ReportRequest:
    statement = step.statement
    history = results.results_on(study, statement.topic)
    wanted = {kind for name in step.to for kind in settings.routes[name].kinds}
    held = [report for name in step.to for report in results.reports_held(history, name)]
    possible: set[ObjectKind] = {*TOPICS[statement.topic].report_kinds}
    if statement.withdrawal and held:
        possible.add("rejection")
    # A report that never left replaces nothing that anybody has seen.
    offered = [
        delivery.report
        for result in history
        for delivery in result.deliveries
        if delivery.offered and delivery.report and delivery.destination in step.to
    ]
    predecessors = {report.kind: report.reference for report in offered}
    if lost:
        predecessors.setdefault("sr", lost)
    return ReportRequest(
        statement,
        frozenset(possible & wanted),
        predecessors,
        rejects=list(dict.fromkeys(report.reference for report in held)),
    )


def _draft(
    engine: Engine,
    request: ReportRequest,
    files: Sequence[StudyFile],
    previews: Mapping[str, Preview],
) -> list[Draft]:
    if not request.kinds:
        return []
    pictures = _pictures(engine, request.statement, files, previews) if _drawn(request) else {}
    job = partial(jobs.draft_reports, engine.spool, request, pictures)
    return engine.pool.run(job, engine.settings.limits.analysis_seconds)


def _drawn(request: ReportRequest) -> bool:
    return "summary" in request.kinds and not request.statement.withdrawal


def _pictures(
    engine: Engine,
    statement: Statement,
    files: Sequence[StudyFile],
    previews: Mapping[str, Preview],
) -> dict[str, Preview]:
    """The very frames that a statement's marks lie on, from those in hand or from the spool."""
    frames = {i.uid: i.frame_number for i in statement.reading.on(statement.topic) if not i.reason}
    found = {
        uid: previews[uid]
        for uid, number in frames.items()
        if uid in previews and previews[uid].frame_number == number
    }
    missing = frames.keys() - found.keys()
    lacking = [file for file in files if file.path and file.name in missing]
    return found | engine.previews(lacking, statement.reading)


def _record(
    settings: Settings,
    session: Session,
    study: Study,
    planned: TopicPlan,
    drafts: Sequence[Sequence[Draft]],
) -> None:
    """Add the results, and queue their parcels with them so that none is forgotten."""
    decision, earlier = planned.decision, results.results_on(study, planned.topic)
    outbox.cancel(earlier, decision.cancel)
    outbox.revive_withdrawals(earlier, {name for step in decision.steps for name in step.to})
    if earlier and decision.steps:
        _audit_correction(session, study, earlier[-1].statement, decision.steps[-1].statement)
    for step, step_drafts in zip(decision.steps, drafts, strict=True):
        reports: dict[str, Report] = {
            draft.kind: Report(kind=draft.kind, file=draft.file, **draft.reference.model_dump())
            for draft in step_drafts
        }
        result = Result(
            **results.result_values(step.statement),
            signed=step.signed,
            withheld=dict(decision.withheld),
            reports=list(reports.values()),
            deliveries=[
                Delivery(
                    study_id=study.id,
                    report=reports.get(kind),
                    destination=name,
                    topic=planned.topic,
                    kind=kind,
                    queued_at=now(),
                    due_at=now(),
                )
                for name in step.to
                for kind in settings.routes[name].kinds
                if kind in reports or kind not in _OBJECT_KINDS
            ],
        )
        study.results.append(result)
        # Deliveries go in the order of their numbers.
        session.flush()


def _audit_correction(session: Session, study: Study, before: Statement, after: Statement) -> None:
    if after.withdrawal and not before.withdrawal:
        action, detail = "withdrew-result", f"{after.topic}: {after.withdrawal.code}"
    elif patients.refiled(before.subject, after.subject):
        action, detail = "moved-result", after.topic
    else:
        return
    session.add(AuditEvent(actor=SOFTWARE, action=action, study_id=study.id, detail=detail))


def _log(study_id: int, planned: TopicPlan) -> None:
    about = {"study": study_id, "topic": planned.topic}
    for step in planned.decision.steps:
        if why := step.statement.withdrawal:
            log("result.withdrawn", logging.WARNING, **about, cause=why.code, told=step.to)
    if planned.decision.steps and planned.decision.steps[-1].statement.news:
        log("review.wanted", logging.WARNING, **about)
