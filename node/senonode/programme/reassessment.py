"""Applying the present model and calibration to stored studies.

Stored scores are rescored here, in bulk. A study whose images must be read again, or whose result
is to be sent, is left for ``handover``. Each study names the model and calibration that made its
result, so a run needs no record of its own to be resumed.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from datetime import date
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session, load_only, selectinload

from senonode.assess.rescoring import Rescorer
from senonode.config import Settings
from senonode.domain.assessment import Assessment
from senonode.domain.topics import TOPICS, Topic
from senonode.engine import life, publishing, routing
from senonode.errors import SetupError
from senonode.programme.remarks import NO_BREAST_STUDY
from senonode.records import results
from senonode.records.database import Database
from senonode.records.selection import Condition, Selection
from senonode.records.tables import Delivery, Result, Study

Source = Literal["scores", "spool", "archive"]
"""What a study is reassessed from."""

_BATCH = 500
_NO_RESULT = "none"


@dataclass(frozen=True)
class _Columns:
    """The columns of ``Study`` that have the software's answer on a topic, and what made it."""

    answer: str
    model: str
    calibration: str


_COLUMNS: Mapping[Topic, _Columns] = {
    "density": _Columns("category", "density_model", "density_calibration"),
    "lesion": _Columns("band", "lesion_model", "lesion_calibration"),
}
_ANSWERS = [columns.answer for columns in _COLUMNS.values()]
_last_result = sa.select(sa.func.max(Result.id)).where(Result.study_id == Study.id)
_VERSION = (Study.analyses, Study.generation, Study.due_at, _last_result.scalar_subquery())
"""Whatever else changes a study's results changes one of these."""


@dataclass(frozen=True)
class ForNode:
    """A study that only a running node can deal with."""

    study_id: int
    source: Source
    up_to_date: bool
    before: Sequence[str | None]


@dataclass
class Summary:
    """What a run did, or would do."""

    up_to_date: int = 0
    """Studies that needed no reassessment, though their results may have been sent."""
    sources: Counter[Source] = field(default_factory=Counter)
    changes: Counter[tuple[Topic, str, str]] = field(default_factory=Counter)
    """How often the software's category or band went from one to another."""
    sent: int = 0
    """Studies with something to send. A dry run knows that only from stored scores."""
    busy: int = 0
    """Studies that were left alone because the node was working on them."""
    failures: dict[int, str] = field(default_factory=dict)
    """By study, why it could not be reassessed."""

    def count(self, study: ForNode, after: Sequence[str | None], *, sent: bool) -> None:
        """Count a study that the node has dealt with, or would."""
        if study.up_to_date:
            self.up_to_date += 1
        else:
            self.sources[study.source] += 1
        self.compare(study.before, after)
        if sent:
            self.sent += 1

    def compare(self, before: Sequence[str | None], after: Sequence[str | None]) -> None:
        """Count the differences between a study's answers on each topic."""
        for topic, old, new in zip(_COLUMNS, before, after, strict=True):
            if old != new:
                self.changes[topic, old or _NO_RESULT, new or _NO_RESULT] += 1


@dataclass(frozen=True)
class _Rescored:
    """A study's new rows, and its state when they were worked out."""

    study_id: int
    version: tuple[object, ...]
    before: Sequence[str | None]
    results: Sequence[dict[str, object]]
    listed: dict[str, Any]


class Reassessment:
    """One run over the chosen studies. Raises ModelError, or SetupError if it cannot send."""

    def __init__(
        self, settings: Settings, database: Database, *, send: bool, dry_run: bool
    ) -> None:
        modes = {each.send or settings.send for each in settings.routes.values()}
        if send and modes == {"none"}:
            raise SetupError("No destination is sent anything. Change send, and restart the node.")
        self.summary = Summary()
        self.settings, self.database = settings, database
        self.send, self._dry_run = send, dry_run
        # A node may have got its destination from a flag, and then only it knows the rules.
        self._applies_rules = send and bool(settings.routes)
        self._rescorers = {topic: Rescorer(topic, settings.analysis) for topic in TOPICS}
        self.for_node: list[ForNode] = []

    def choose(self, selection: Selection) -> list[int]:
        """The ids of the studies to look at. Skipped ones count only in the view of that name."""
        has_result = sa.or_(*(_column(each.model).is_not(None) for each in _COLUMNS.values()))
        query = sa.select(Study.id, self._outdated()).where(has_result)
        if selection.view == "skipped":
            query = sa.select(Study.id, sa.true()).where(Study.reason_code.not_in(NO_BREAST_STUDY))
        with self.database.read() as session:
            rows = session.execute(query.where(*selection.conditions(session))).all()
        chosen = sorted(number for number, outdated in rows if outdated or self.send)
        self.summary.up_to_date = len(rows) - len(chosen)
        return chosen

    def would_drop_a_calibration(self) -> bool:
        """Whether some stored result has a calibration, on a topic where the settings name none."""
        plain = [topic for topic in TOPICS if not self._rescorers[topic].provenance.calibration]
        calibrated = [_column(_COLUMNS[topic].calibration).is_not(None) for topic in plain]
        with self.database.read() as session:
            found = sa.exists().where(sa.or_(sa.false(), *calibrated)).select_from(Study)
            return bool(session.scalar(sa.select(found)))

    def rescore(self, study_ids: Sequence[int], advance: Callable[[int], None]) -> None:
        """Do what stored scores allow. ``advance`` is told how many studies are done with."""
        for start in range(0, len(study_ids), _BATCH):
            batch, before = study_ids[start : start + _BATCH], len(self.for_node)
            with self.database.read() as session:
                rescored = [new for study in _load(session, batch) if (new := self._plan(study))]
            if not self._dry_run:
                rescored = self._store(rescored)
            for each in rescored:
                self.summary.sources["scores"] += 1
                self.summary.compare(each.before, [each.listed[name] for name in _ANSWERS])
            advance(len(batch) - (len(self.for_node) - before))

    def _outdated(self) -> Condition:
        def differs(topic: Topic) -> Condition:
            columns, present = _COLUMNS[topic], self._rescorers[topic].provenance
            model = _column(columns.model)
            other = _column(columns.calibration).is_distinct_from(present.calibration)
            return model.is_not(None) & ((model != present.model) | other)

        return sa.or_(*map(differs, TOPICS))

    def is_outdated(self, study: Study, topic: Topic) -> bool:
        """Whether another model or calibration made a study's result on a topic."""
        columns, present = _COLUMNS[topic], self._rescorers[topic].provenance
        made_by = getattr(study, columns.model), getattr(study, columns.calibration)
        return made_by[0] is not None and made_by != (present.model, present.calibration)

    def _plan(self, study: Study) -> _Rescored | None:
        """A study's new rows. If it is not for the bulk, it is counted or kept for the node."""
        if study.due_at is not None or study.state == "erased":
            self.summary.busy += 1
            return None
        before = answers(study)
        outdated = [topic for topic in TOPICS if self.is_outdated(study, topic)]
        latest = results.latest_results(study)
        decisions = self._decide(study, latest, outdated)
        if decisions is None:
            source: Source = "spool" if _has_its_images(study) else "archive"
            self._leave_to_node(ForNode(study.id, source, False, before))
            return None
        statements = {topic: result.statement for topic, result in latest.items()}
        withheld = {topic: result.withheld for topic, result in latest.items()}
        for topic, decision in decisions.items():
            statements[topic] = decision.steps[-1].statement
            withheld[topic] = dict(decision.withheld)
        listed = results.listed_values(statements)
        sends = any(map(_concerns_a_destination, decisions.values()))
        if self.send and not self._applies_rules:
            sends = any(withheld.values()) or not any(each.deliveries for each in study.results)
        if sends:
            self._leave_to_node(ForNode(study.id, "scores", not outdated, before), listed)
            return None
        if not outdated:
            self.summary.up_to_date += 1
            return None
        listed["withheld"] = routing.withheld_in_words(withheld.values())
        rows = [
            results.result_values(statements[topic])
            | {"study_id": study.id, "withheld": withheld[topic]}
            for topic in decisions
        ]
        version = (study.analyses, study.generation, None, study.results[-1].id)
        return _Rescored(study.id, version, before, rows, listed)

    def _decide(
        self, study: Study, latest: Mapping[Topic, Result], outdated: Sequence[Topic]
    ) -> dict[Topic, life.Decision] | None:
        """The engine's decision on each topic that changes; ``None`` if that takes the images."""
        if study.state == "skipped":
            return None
        decisions = {}
        for topic, result in latest.items():
            statement = result.statement
            if statement.withdrawal:
                continue
            reading: Assessment | None = statement.assessment
            if topic in outdated:
                reading = self._rescorers[topic].rescored(statement.assessment)
            if reading is None:
                return None
            release = self._applies_rules
            occasion = life.Occasion(
                today=date.today(), reassess=True, release=release, prior=statement.prior
            )
            routes = publishing.routes_of(self.settings, study, topic, reading) if release else []
            history = results.history_of(study, topic)
            if (decision := life.decide(topic, reading, history, routes, occasion)).steps:
                decisions[topic] = decision
        return decisions

    def _leave_to_node(self, each: ForNode, listed: Mapping[str, Any] | None = None) -> None:
        if not self._dry_run:
            self.for_node.append(each)
        elif listed is None:
            self.summary.sources[each.source] += 1
        else:
            self.summary.count(each, [listed[name] for name in _ANSWERS], sent=True)

    def _store(self, planned: Sequence[_Rescored]) -> list[_Rescored]:
        """Write the new rows of those studies that nothing else has changed meanwhile."""
        if not planned:
            return []
        chosen = Study.id.in_([each.study_id for each in planned])
        with self.database.write() as session:
            # A second statement reads the versions, and so sees what the locks waited for.
            session.execute(sa.select(Study.id).where(chosen).order_by(Study.id).with_for_update())
            present = session.execute(sa.select(Study.id, *_VERSION).where(chosen))
            versions = {number: tuple(version) for number, *version in present}
            unchanged = [each for each in planned if versions[each.study_id] == each.version]
            if rows := [row for each in unchanged for row in each.results]:
                connection = session.connection()
                connection.execute(sa.insert(Result), rows)
                connection.execute(
                    sa.update(Study).where(Study.id == sa.bindparam("study_id")),
                    [each.listed | {"study_id": each.study_id} for each in unchanged],
                )
        self.summary.busy += len(planned) - len(unchanged)
        return unchanged


def answers(study: Study) -> list[str | None]:
    """The software's category or band on each topic."""
    return [getattr(study, name) for name in _ANSWERS]


def _column(name: str) -> sa.ColumnElement[Any]:
    return Study.__table__.columns[name]


def _load(session: Session, study_ids: Sequence[int]) -> Sequence[Study]:
    """The studies with their history, but only the columns that a decision reads."""
    made = [name for columns in _COLUMNS.values() for name in astuple(columns)]
    names = ("state", "due_at", "analyses", "generation", *made)
    query = sa.select(Study).options(
        load_only(*(getattr(Study, name) for name in names)),
        selectinload(Study.results)
        .undefer(Result.assessment_json)
        .selectinload(Result.deliveries)
        .load_only(Delivery.destination, Delivery.state, Delivery.offered),
    )
    return session.scalars(query.where(Study.id.in_(study_ids)).order_by(Study.id)).all()


def _concerns_a_destination(decision: life.Decision) -> bool:
    return bool(decision.cancel) or any(step.to for step in decision.steps)


def _has_its_images(study: Study) -> bool:
    return all(image.file for image in study.images if image.reason_code != "own-output")
