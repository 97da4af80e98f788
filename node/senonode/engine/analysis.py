"""A stored study that is due, to its results. It ends settled, or due again later."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from sqlalchemy.orm import Session

from senonode.domain.assessment import Assessment
from senonode.domain.files import AssessedStudy, StudyFile
from senonode.domain.reasons import Reason, reason
from senonode.domain.topics import TOPICS
from senonode.engine import changes, publishing, returned
from senonode.engine.life import Occasion
from senonode.engine.parts import Engine
from senonode.engine.publishing import OvertakenError, Plan
from senonode.engine.workers import WorkerLostError
from senonode.logs import describe, log, log_error
from senonode.records import images, results, studies
from senonode.records.base import now
from senonode.records.tables import Study, StudyState

_MOST_ATTEMPTS = 12
_PAUSE = timedelta(seconds=2)


@dataclass(frozen=True)
class _Run:
    """A study as it stood when an analysis of it began."""

    study_id: int
    number: int
    generation: int
    alarmed_by: int | None
    occasion: Occasion


def analyse(engine: Engine, study_id: int) -> None:
    """Assess a study if it is due, and record, send or take back what follows from that."""
    run = _begin(engine, study_id)
    if run is None:
        return
    try:
        with engine.database.read() as session:
            files = images.study_files(session.get_one(Study, study_id), engine.spool)
        _conclude(engine, run, files, engine.assess(files, alarmed_by=run.alarmed_by))
    except OvertakenError:
        # It is still due, unless whoever came first has dealt with it.
        engine.wake()
    except Exception as error:
        _fail(engine, run, error)


def _begin(engine: Engine, study_id: int) -> _Run | None:
    with engine.database.write() as session:
        study = studies.lock(session, study_id)
        if not studies.is_due(study):
            return None
        if study.attempts >= _MOST_ATTEMPTS:
            study.settle("failed", reason("interrupted"))
            return None
        study.attempts += 1
        study.analyses += 1
        occasion = Occasion(
            today=date.today(), reassess=study.reassess, release=study.release, silent=study.silent
        )
        return _Run(study_id, study.analyses, study.generation, study.alarmed_by, occasion)


def _conclude(
    engine: Engine, run: _Run, files: Sequence[StudyFile], assessed: AssessedStudy
) -> None:
    assessment = assessed.assessment
    file_of = {instance.file_of for instance in assessed.standing.values()}
    best = [file for file in files if file.arrival in file_of]
    recovered = returned.recover(engine, run.study_id, best, assessed)
    occasions = dict.fromkeys(TOPICS, run.occasion) | {
        topic: replace(run.occasion, signature=each.signature) for topic, each in recovered.items()
    }
    lost = {topic: each.report.reference for topic, each in recovered.items()}
    with engine.database.read() as session:
        study = session.get_one(Study, run.study_id)
        plan = publishing.plan(engine.settings, session, study, assessment, occasions, lost)
        plan = returned.without_repeats(plan, study, recovered)
    with publishing.carrying_out(engine, plan, best, assessed.previews) as (session, study):
        if study.analyses != run.number:
            raise OvertakenError("Another analysis of the study has begun.")
        spare = _settle(session, study, plan, assessed)
        state, why = study.state, study.why
        _keep_due_if_changed(engine, study, run, assessment)
    engine.spool.delete(spare)
    for outcome in assessment.images:
        if outcome.status == "failed" and outcome.reason:
            cause = outcome.reason.message
            log("image.failed", logging.ERROR, study=run.study_id, file=outcome.name, cause=cause)
    log(
        f"study.{state}",
        logging.ERROR if state == "failed" else logging.INFO,
        study=run.study_id,
        new_results=[each.topic for each in plan.topics if each.decision.steps],
        # An operator's reason for a withdrawal is free text, which may name the patient.
        **({"cause": why.code if state == "withdrawn" else why.message} if why else {}),
    )


def _settle(session: Session, study: Study, plan: Plan, assessed: AssessedStudy) -> list[str]:
    """Record what became of the study and each image. Returns the files that are now spare."""
    assessment = assessed.assessment
    unreadable = {image.name: image for image in assessment.images if image.reference is None}
    for image in study.images:
        if image.sop_instance_uid in unreadable and image.status == "waiting":
            image.mark("failed", unreadable[image.sop_instance_uid].reason)
    spare = images.keep_standing(session, study, assessed.standing)
    study.alarmed_by = assessed.alarmed_by
    if not assessment.alarm and (assessment.topics or not study.results):
        study.identify(assessment.subject)
    state, why = _verdict(study, assessment)
    if any(each.unrouted for each in plan.topics):
        state, why = "failed", reason("no-destination")
    study.settle(state, why)
    study.assessed_at = study.assessed_at or now()
    if any(result.reports for result in study.results):
        study.kept_since = study.kept_since or now()
    return spare


def _verdict(study: Study, assessment: Assessment) -> tuple[StudyState, Reason | None]:
    """The state that an assessment leaves its study in, and why if it has no whole result."""
    if assessment.alarm:
        return "failed", assessment.alarm
    latest = {topic: each.statement for topic, each in results.latest_results(study).items()}
    for topic in assessment.topics:
        stands = topic in latest and not latest[topic].withdrawal
        if any(map(changes.is_stale, assessment.on(topic))):
            if not (stands and changes.same_images(topic, latest[topic].assessment, assessment)):
                return "failed", reason("images-expired")
            _count_as_analysed(study)
    standing = [each for each in latest.values() if not each.withdrawal]
    if any(i.status == "analysed" for each in standing for i in each.reading.on(each.topic)):
        return "assessed", None
    if latest and not standing:
        return "withdrawn", next(iter(latest.values())).withdrawal
    explained = [image for image in assessment.images if image.status in ("failed", "skipped")]
    if not explained:
        return "skipped", reason("no-images")
    telling = min(explained, key=lambda image: (image.status != "failed", image.topic is None))
    if telling.reason and telling.reason.code == "withdrawn":
        return "withdrawn", telling.reason
    return ("failed" if telling.status == "failed" else "skipped"), telling.reason


def _count_as_analysed(study: Study) -> None:
    """An earlier model's result still stands for these images, so nothing has failed."""
    for image in study.images:
        if image.reason_code == "images-expired":
            image.mark("analysed")
    images.count_images(study)


def _fail(engine: Engine, run: _Run, error: Exception) -> None:
    log_error("study.error", error, study=run.study_id)
    with engine.database.write() as session:
        study = studies.lock(session, run.study_id)
        if study.analyses != run.number:
            return
        if studies.is_outage(error) or isinstance(error, WorkerLostError):
            study.due_at = now() + _PAUSE
            study.last_received_at = min(study.last_received_at, now())
            study.reason = describe(error)
            if studies.is_outage(error):
                # A full or missing disk is not the study's fault, however long it lasts.
                study.attempts = 0
        else:
            study.settle("failed", reason("analysis-error", describe(error)))
            _keep_due_if_changed(engine, study, run, None)
    engine.wake()


def _keep_due_if_changed(
    engine: Engine, study: Study, run: _Run, assessment: Assessment | None
) -> None:
    if study.generation != run.generation:
        quiet = timedelta(seconds=engine.settings.quiet_seconds)
        study.schedule(min(study.last_received_at, now()) + quiet)
    elif assessment:
        study.in_doubt = False
        # While the archive is still sending the study again, the request stands.
        if not (study.reassess and any(map(changes.is_stale, assessment.images))):
            study.reassess = study.release = False
