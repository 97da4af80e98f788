"""Prometheus metrics. Queue figures come from the records, so they survive a restart."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError

from senonode.config import Settings
from senonode.intake.receiver import StoreOutcome
from senonode.monitoring.readiness import NO_DATABASE, NO_SPOOL
from senonode.programme.drift import drifts
from senonode.records.archive import unfetched
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.refusals import Refused
from senonode.records.spool import Spool
from senonode.records.status import queues
from senonode.records.tables import ImageStatus, StudyState


class Metrics(Collector):
    """One process's counters, and what the records say at each scrape."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        spool: Spool,
        obstacles: Callable[[], list[str]],
    ) -> None:
        self._settings, self._database, self._spool = settings, database, spool
        self._obstacles = obstacles
        self.registry = CollectorRegistry()
        self.objects = Counter(
            "senonode_objects", "C-STORE requests by outcome.", ["outcome"], registry=self.registry
        )
        for outcome in get_args(StoreOutcome):
            self.objects.labels(outcome)
        self.refusals = Counter(
            "senonode_refusals", "What was turned away.", ["refused"], registry=self.registry
        )
        for refused in get_args(Refused):
            self.refusals.labels(refused)
        self.associations = Gauge(
            "senonode_associations", "Open incoming associations.", registry=self.registry
        )
        self.assessment_seconds = Histogram(
            "senonode_assessment_seconds", "Time to assess one study.", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The gauges. Those that need the spool or the database are left out while it is away."""
        obstacles = self._obstacles()
        yield _gauge("ready", "1 when the node can take images.", {(): not obstacles})
        if NO_SPOOL not in obstacles:
            yield _gauge("spool_free_bytes", "Free disk.", {(): self._spool.free_mb() * 2**20})
            with suppress(SQLAlchemyError):
                if NO_DATABASE not in obstacles:
                    yield from self._from_records()

    def _from_records(self) -> Iterator[GaugeMetricFamily]:
        with self._database.read() as session:
            state = queues(session, self._settings)
            shifted = {tuple(key): bool(drift.shift) for key, drift in drifts(session).items()}
            missing = unfetched(session)
        yield _gauge("executors", "Live serve and worker processes.", {(): state.running})
        yield _gauge(
            "analysis_wait_seconds",
            "How long the oldest due live study has waited.",
            {(): _age(state.oldest_due_at)},
        )
        shown = [each for each in get_args(StudyState) if each != "erased"]
        studies = {(each,): state.studies.get(each, 0) for each in shown}
        yield _gauge("studies", "Studies by state.", studies, "state")
        yield _gauge(
            "reviews_outdated",
            "Signed studies that want review again.",
            {(): state.review_outdated},
        )
        yield _gauge("studies_unfetched", "Studies that the archive would not send.", {(): missing})
        images = {(each,): state.images.get(each, 0) for each in get_args(ImageStatus)}
        yield _gauge("images", "Received objects by status.", images, "status")
        deliveries = {
            (queue.destination, each): getattr(queue, each)
            for queue in state.destinations
            for each in ("pending", "failed", "delivered")
        }
        yield _gauge("deliveries", "Deliveries by state.", deliveries, "destination", "state")
        yield _gauge(
            "delivery_wait_seconds",
            "How long the oldest pending delivery has waited.",
            {(queue.destination,): _age(queue.oldest_pending_at) for queue in state.destinations},
            "destination",
        )
        yield _gauge(
            "density_mix_shifted",
            "1 when a scanner's mix of categories has shifted beyond chance.",
            shifted,
            *("scanner", "unit", "kind"),
        )


def _gauge(name: str, about: str, values: Mapping[Any, float], *labels: str) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"senonode_{name}", about, labels=labels)
    for key, value in values.items():
        family.add_metric([str(label or "") for label in key], float(value))
    return family


def _age(moment: datetime | None) -> float:
    return max(0, (now() - moment).total_seconds()) if moment else 0
