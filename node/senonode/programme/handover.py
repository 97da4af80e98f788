"""The part of a reassessment that takes a running node: reading images again, and sending."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from senonode.domain.topics import TOPICS
from senonode.errors import SetupError
from senonode.programme import pacing
from senonode.programme.archive import RetrieveError
from senonode.programme.backfill import Fetcher, Wanted
from senonode.programme.reassessment import ForNode, Reassessment, Source, answers
from senonode.programme.search import Listing
from senonode.records import results, studies
from senonode.records.base import now
from senonode.records.tables import Study


@dataclass
class Handover:
    """Gives the node a few studies at a time, so that its live work goes first."""

    run: Reassessment
    fetcher: Fetcher | None
    """``None`` if no archive is known."""
    advance: Callable[[int], None]
    """Is told how many studies are done with."""
    _began: datetime = field(default_factory=now)
    _stop: threading.Event = field(default_factory=threading.Event)

    def finish(self) -> None:
        """Have the node do what the run has left to it, and wait. Raises SenonodeError."""
        under_way: list[ForNode] = []
        node_agrees = False
        for each in self.run.for_node:
            try:
                if node_agrees:
                    self._ask(each.study_id, each.source, release=self.run.send)
                else:
                    node_agrees = self._try_out(each)
                under_way.append(each)
            except RetrieveError as error:
                self.run.summary.failures[each.study_id] = str(error)
                self.advance(1)
            under_way = self._collect(under_way)
        while under_way := self._collect(under_way):
            self._wait()

    def _try_out(self, each: ForNode) -> bool:
        """Have a study reassessed, and sent only if that shows the node to have these settings."""
        self._ask(each.study_id, each.source, release=False)
        while self._still_due([each]):
            self._wait()
        with self.run.database.read() as session:
            study = session.get_one(Study, each.study_id)
        if study.state != "assessed" or study.reassess:
            return False
        if self._is_outdated(study):
            raise SetupError(
                "The running node has another model or calibration than these settings. "
                "Restart it, then run this again."
            )
        if self.run.send:
            self._ask(each.study_id, "scores", release=True)
        return True

    def _ask(self, study_id: int, source: Source, *, release: bool) -> None:
        if source == "archive" and self.fetcher is None:
            raise RetrieveError("Its images are gone. Name the PACS that has them with --archive.")
        pacing.await_room(self.run.database, self.run.settings, self._stop)
        with self.run.database.write() as session:
            study = studies.lock(session, study_id)
            if study.state in ("withdrawn", "erased"):
                return
            study.reassess, study.release = True, release
            if release:
                study.silent = False
            if source != "archive":
                # An analysis that has just begun must leave the request standing.
                study.generation += 1
                study.schedule(study.due_at or now())
                return
            topics = results.latest_results(study) or TOPICS
            modalities = [TOPICS[topic].modality for topic in topics]
            wanted = Wanted(Listing(study.uid), modalities, study.silent, again=True)
        assert self.fetcher is not None
        try:
            self.fetcher.fetch(wanted)
        except BaseException:
            with self.run.database.write() as session:
                study = studies.lock(session, study_id)
                study.reassess = study.release = False
            raise

    def _collect(self, under_way: Sequence[ForNode]) -> list[ForNode]:
        """Count the studies that the node has finished. Returns the others."""
        due = self._still_due(under_way)
        for each in under_way:
            if each.study_id in due:
                continue
            with self.run.database.read() as session:
                study = session.get_one(Study, each.study_id)
                parcels = (parcel for result in study.results for parcel in result.deliveries)
                sent = any(parcel.queued_at >= self._began for parcel in parcels)
            if study.state == "failed" or self._is_outdated(study):
                self.run.summary.failures[study.id] = study.reason or "Some of its images are gone."
            else:
                self.run.summary.count(each, answers(study), sent=sent)
            self.advance(1)
        return [each for each in under_way if each.study_id in due]

    def _is_outdated(self, study: Study) -> bool:
        return any(self.run.is_outdated(study, topic) for topic in TOPICS)

    def _still_due(self, handed_over: Sequence[ForNode]) -> set[int]:
        chosen = Study.id.in_([each.study_id for each in handed_over]), Study.due_at.is_not(None)
        with self.run.database.read() as session:
            return set(session.scalars(sa.select(Study.id).where(*chosen)))

    def _wait(self) -> None:
        with self.run.database.read() as session:
            pacing.require_node(session, self.run.settings)
        pacing.pause(self._stop)
