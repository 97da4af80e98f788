"""An assessed study as DICOM reports and HL7 messages."""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from senonode.domain.assessment import Reference
from senonode.domain.kinds import ReportKind
from senonode.domain.review import Review
from senonode.domain.topics import Topic
from senonode.reports.digest import report_digest
from senonode.reports.findings import Findings

if TYPE_CHECKING:
    from pydicom import Dataset

    from senonode.domain.files import AssessedStudy

__all__ = ["build_reports", "report_digest"]


def build_reports(
    assessed: "AssessedStudy",
    topic: Topic,
    kinds: Collection[ReportKind],
    *,
    predecessors: Mapping[ReportKind, Reference] = MappingProxyType({}),
    review: Review | None = None,
) -> "dict[ReportKind, Dataset]":
    """Make one topic's reports, each under new UIDs and ready to save as a DICOM file.

    A study that is owed no report on ``topic`` gets none, and ultrasound gets no ``"cad"``.
    ``predecessors`` are the reports that these replace. With a ``review`` the reports are
    VERIFIED; if it has an adjusted reading, the previews must show the frames of that reading.
    """
    # The listener takes digests too, and has no use for OpenCV, Pillow or highdicom.
    from senonode.reports import cad, summary, tid1500
    from senonode.reports.document import Documents

    if topic not in assessed.assessment.topics:
        return {}
    findings = Findings.of(assessed.assessment, topic, review)
    documents = Documents(findings, assessed.headers, predecessors)
    reports: dict[ReportKind, Dataset] = {}
    for kind in kinds:
        if kind == "summary":
            picture = summary.draw(findings, assessed.previews, revised=kind in predecessors)
            reports[kind] = documents.secondary_capture(picture)
        elif kind != "cad":
            reports[kind] = documents.structured(kind, tid1500.measurement_report(findings))
        elif topic == "density":
            reports[kind] = documents.structured(kind, cad.cad_report(findings, assessed.headers))
    return reports
