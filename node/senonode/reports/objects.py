"""The DICOM objects that tell a statement."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

from pydicom import Dataset

from senonode.domain.assessment import Reference
from senonode.domain.files import Preview
from senonode.domain.kinds import ObjectKind
from senonode.domain.statement import Statement
from senonode.domain.topics import TOPICS
from senonode.reports import cad, summary, tid1500
from senonode.reports.document import Documents
from senonode.reports.findings import Findings


def build_reports(
    statement: Statement,
    kinds: Collection[ObjectKind],
    *,
    previews: Mapping[str, Preview],
    predecessors: Mapping[ObjectKind, Reference] = MappingProxyType({}),
    rejects: Sequence[Reference] = (),
) -> dict[ObjectKind, Dataset]:
    """Make a statement's objects, each under new UIDs and ready to save as a DICOM file."""
    findings = Findings.of(statement)
    documents = Documents(findings, predecessors)
    reports: dict[ObjectKind, Dataset] = {}
    for kind in kinds:
        if kind == "rejection":
            reports[kind] = documents.rejection(rejects)
        elif kind not in TOPICS[statement.topic].report_kinds:
            continue
        elif kind == "summary":
            picture = summary.draw(findings, previews, revised=kind in predecessors)
            reports[kind] = documents.secondary_capture(picture)
        elif kind == "cad":
            reports[kind] = documents.structured(kind, cad.cad_report(findings))
        else:
            reports[kind] = documents.structured(kind, tid1500.measurement_report(findings))
    return reports
