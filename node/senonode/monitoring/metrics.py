"""Prometheus metrics. Queue figures come from the records, so they survive a restart."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from senonode.config import Settings
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.status import queues
from senonode.records.tables import ImageStatus, StudyState


class Metrics(Collector):
    def __init__(self, settings: Settings, database: Database, spool: Spool) -> None:
        self._settings, self._database, self._spool = settings, database, spool
        self.registry = CollectorRegistry()
        self.objects = Counter(
            "senonode_objects", "C-STORE requests by outcome.", ["outcome"], registry=self.registry
        )
        for outcome in ("stored", "no-room", "over-limit", "error"):
            self.objects.labels(outcome)
        self.associations = Gauge(
            "senonode_associations", "Open incoming associations.", registry=self.registry
        )
        self.assessment_seconds = Histogram(
            "senonode_assessment_seconds", "Time to assess one study.", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        from senonode.programme.drift import shifted_scanners

        heartbeat = timedelta(seconds=self._settings.failover_seconds)
        with self._database.read() as session:
            state = queues(session, list(self._settings.routes), heartbeat)
            shifted = shifted_scanners(session)
        yield _gauge("executors", "Live serve and worker processes.", {(): state.running})
        yield _gauge("spool_free_bytes", "Free disk.", {(): self._spool.free_mb() * 2**20})
        yield _gauge(
            "analysis_wait_seconds",
            "How long the oldest due live study has waited.",
            {(): _age(state.oldest_due_at)},
        )
        studies = {(each,): state.studies.get(each, 0) for each in get_args(StudyState)}
        yield _gauge("studies", "Studies by state.", studies, "state")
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
            {(scanner,): flag for scanner, flag in shifted.items()},
            "scanner",
        )


def _gauge(name: str, about: str, values: Mapping[Any, float], *labels: str) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"senonode_{name}", about, labels=labels)
    for key, value in values.items():
        family.add_metric(key, float(value))
    return family


def _age(moment: datetime | None) -> float:
    return (now() - moment).total_seconds() if moment else 0
