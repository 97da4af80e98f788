"""A stored study -> a stored result with its deliveries, by the machine or by a reader.

Every step may run twice, or on two machines at once. Reports count only once the transaction
that names them commits, and it commits only if no other result came first.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import get_args

from senonode import jobs
from senonode.assessment import Assessment, Edits, Reason, Review, Topic
from senonode.config import Destination, HL7Destination, Settings
from senonode.drafts import Draft, Order
from senonode.errors import SenonodeError
from senonode.logs import describe, log, log_error
from senonode.records import studies
from senonode.records.database import Database
from senonode.records.results import History, add_result, verdict
from senonode.records.tables import AuditEvent, Image, Study, now
from senonode.spool import Spool
from senonode.studyfiles import Assessed, StudyFile
from senonode.workers import WorkerLostError, WorkerPool

_MOST_ATTEMPTS = 12
_PAUSE = timedelta(seconds=2)
_MODALITY: dict[Topic, str] = {"density": "MG", "lesion": "US"}
_EXPIRED = Reason(
    code="images-expired",
    message="Earlier images of this study are past the retention time. Send the whole study again.",
)
_INTERRUPTED = Reason(
    code="interrupted", message=f"The analysis was cut short {_MOST_ATTEMPTS} times in a row."
)
_UNROUTED = Reason(
    code="no-destination", message="No destination takes this result. Change the rules and retry."
)


class ReviewError(SenonodeError):
    """A study cannot be shown or reviewed as asked. The message is for the reader."""


@dataclass(frozen=True)
class _Plan:
    """A study as it stood when work on it began."""

    generation: int
    revisions: int
    files: list[StudyFile]
    routes: dict[Topic, list[Destination]]
    orders: dict[Topic, Order]


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    database: Database
    spool: Spool
    pool: WorkerPool
    wake: Callable[[], None]
    """Tells the dispatcher that there is new work."""

    def assess(self, study_id: int) -> None:
        """Assess a study if it is due. It ends settled, or due again later."""
        plan = self._begin(study_id)
        if plan is None:
            return
        job = partial(jobs.assess_and_report, self.settings.analysis, self.spool, plan.orders)
        try:
            # A spool that is not mounted is an outage, not a damaged image.
            for file in plan.files:
                file.path.stat()
            assessment, drafts = self.pool.run_study(job, plan.files)
        except Exception as error:
            self._fail(study_id, plan, error)
        else:
            self._store(study_id, plan, assessment, drafts)
        self.wake()

    def examine(self, study_id: int, edits: Edits) -> Assessed:
        """Assess a study with a reader's edits, and store nothing. Raises ReviewError."""
        with self.database.read() as session:
            files = self._all_files(session.get_one(Study, study_id))
        return self.pool.run_study(partial(jobs.examine, self.settings.analysis, edits), files)

    def review(self, study_id: int, result_id: int, review: Review, *, actor: str) -> None:
        """Record and send a reader's decision on the result that the reader was shown.

        Raises ReviewError if that result is no longer the study's newest on its topic.
        """
        with self.database.read() as session:
            study = session.get_one(Study, study_id)
            result = next((each for each in study.results if each.id == result_id), None)
            if result is None or result is not History.of(study, result.topic).latest:
                raise ReviewError("The study has a newer result. Look at it, then decide again.")
            if study.state == "waiting":
                raise ReviewError("The study is about to be analysed again. Wait for that result.")
            if study.state == "failed":
                raise ReviewError(f"The study cannot be reviewed. {study.reason}")
            topic, machine, generation = result.topic, result.assessment, study.generation
            files, revisions = self._all_files(study), len(study.results)
            routes = self._routes(study, topic)
            order = _order(History.of(study, topic), routes)
        job = partial(
            jobs.report_review, self.settings.analysis, self.spool, machine, topic, order, review
        )
        review, draft = self.pool.run_study(job, files)
        assert draft is not None
        with self.database.write() as session:
            study = studies.lock(session, study_id)
            if (study.generation, len(study.results)) != (generation, revisions):
                self.spool.delete(draft.files)
                raise ReviewError("The study changed meanwhile. Look at it, then decide again.")
            add_result(session, study, machine, draft, routes, review)
            study.kept_since = study.kept_since or now()
            detail = f"{topic}: {review.category or review.impression or 'confirmed'}"
            session.add(
                AuditEvent(actor=actor, action="reviewed", study_id=study_id, detail=detail)
            )
        self.wake()

    def _begin(self, study_id: int) -> _Plan | None:
        with self.database.write() as session:
            study = studies.lock(session, study_id)
            if study.due_at is None or study.due_at > now():
                return None
            if any(image.expired for image in study.images):
                # What is left would give a poorer result that replaces the whole one.
                changed = any(i.eligible and i.status == "waiting" for i in study.images)
                study.settle(*(("failed", _EXPIRED) if changed else ("assessed", None)))
                return None
            if study.attempts >= _MOST_ATTEMPTS:
                study.settle("failed", _INTERRUPTED)
                return None
            study.attempts += 1
            routes, orders = {}, {}
            for topic in get_args(Topic):
                history = History.of(study, topic)
                routes[topic] = (
                    [] if study.silent or history.reviewed else self._routes(study, topic)
                )
                latest = history.latest
                settled = latest and (latest.announced or not routes[topic])
                orders[topic] = _order(
                    history, routes[topic], latest.digest if latest and settled else None
                )
            return _Plan(study.generation, len(study.results), self._files(study), routes, orders)

    def _store(
        self, study_id: int, plan: _Plan, assessment: Assessment, drafts: Sequence[Draft]
    ) -> None:
        outcomes = {outcome.name: outcome for outcome in assessment.images}
        analysed = {file.path for file in plan.files}
        with self.database.write() as session:
            study = studies.lock(session, study_id)
            if len(study.results) != plan.revisions:
                self.spool.delete(name for draft in drafts for name in draft.files)
                return
            for image in study.images:
                outcome = outcomes.get(image.sop_instance_uid)
                if outcome and image.file and self.spool.path(image.file) in analysed:
                    image.mark(outcome.status, outcome.reason)
            study.skipped_images = sum(image.status == "skipped" for image in study.images)
            study.failed_images = sum(image.status == "failed" for image in study.images)
            if not assessment.alarm:
                study.identify(assessment.subject)
            for draft in drafts:
                add_result(session, study, assessment, draft, plan.routes[draft.topic])
            state, reason = verdict(assessment)
            histories = [History.of(study, topic) for topic in assessment.topics]
            if not study.silent and any(
                not (h.reviewed or h.results[-1].announced) for h in histories
            ):
                state, reason = "failed", _UNROUTED
            study.settle(state, reason)
            study.assessed_at = study.assessed_at or now()
            self._keep_due_if_changed(study, plan)
        for outcome in assessment.images:
            if outcome.status == "failed" and outcome.reason:
                cause = outcome.reason.message
                log("image.failed", logging.ERROR, study=study_id, file=outcome.name, cause=cause)
        log(
            f"study.{state}",
            logging.ERROR if state == "failed" else logging.INFO,
            study=study_id,
            new_results=[draft.topic for draft in drafts],
            **({"cause": reason.message} if reason else {}),
        )

    def _fail(self, study_id: int, plan: _Plan, error: Exception) -> None:
        log_error("study.error", error, study=study_id)
        with self.database.write() as session:
            study = studies.lock(session, study_id)
            if isinstance(error, OSError | WorkerLostError):
                study.due_at = now() + _PAUSE
                study.reason = describe(error)
                if isinstance(error, OSError):
                    # A full or missing disk is not the study's fault, however long it lasts.
                    study.attempts = 0
            else:
                study.settle("failed", Reason(code="analysis-error", message=describe(error)))
                self._keep_due_if_changed(study, plan)

    def _keep_due_if_changed(self, study: Study, plan: _Plan) -> None:
        if study.generation != plan.generation:
            study.schedule(study.last_received_at + timedelta(seconds=self.settings.quiet_seconds))

    def _files(self, study: Study) -> list[StudyFile]:
        return [
            StudyFile(self.spool.path(image.file), image.sop_instance_uid, image.breast_declared)
            for image in study.images
            if image.file
        ]

    def _all_files(self, study: Study) -> list[StudyFile]:
        files = self._files(study)
        if not files or any(image.expired for image in study.images):
            raise ReviewError("The images are past the retention time. Send the study again.")
        return files

    def _routes(self, study: Study, topic: Topic) -> list[Destination]:
        images: list[Image] = [image for image in study.images if image.topic == topic]
        return [
            destination
            for destination in self.settings.routes.values()
            if _MODALITY[topic] in (destination.modalities or _MODALITY.values())
            and (not destination.senders or any(i.sender in destination.senders for i in images))
        ]


def _order(history: History, routes: Sequence[Destination], unless: str | None = None) -> Order:
    kinds = [route.kinds for route in routes if not isinstance(route, HL7Destination)]
    return Order(
        kinds=frozenset().union(*kinds),
        predecessors={report.kind: report.reference for report in history.reports},
        unless=unless,
    )
