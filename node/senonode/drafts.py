"""Reports that a worker has written to the spool and that no record names yet."""

from collections.abc import Mapping
from dataclasses import dataclass

from senonode.assessment import Reference, ReportKind, Topic


@dataclass(frozen=True)
class Order:
    """Which reports to make on a topic, unless the result has the digest ``unless``."""

    kinds: frozenset[ReportKind]
    predecessors: Mapping[ReportKind, Reference]
    unless: str | None = None


@dataclass(frozen=True)
class DraftReport:
    kind: ReportKind
    reference: Reference
    file: str


@dataclass(frozen=True)
class Draft:
    topic: Topic
    digest: str
    reports: tuple[DraftReport, ...]

    @property
    def files(self) -> list[str]:
        return [report.file for report in self.reports]
