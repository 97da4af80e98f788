"""The jobs: what the node's worker processes run.

A job imports the models or the report writers when it is called, so that the node's own process,
which only names it, never loads them.
"""

import gc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from senometry.results import Provenance
from senonode.domain.assessment import Assessment, Reference
from senonode.domain.files import AssessedStudy, Preview, StudyFile
from senonode.domain.kinds import ObjectKind
from senonode.domain.options import AnalysisOptions
from senonode.domain.review import Edits, SignedReport
from senonode.domain.statement import Statement
from senonode.records.spool import Spool


@dataclass(frozen=True)
class ReportRequest:
    """Which DICOM objects to make of a statement."""

    statement: Statement
    kinds: frozenset[ObjectKind]
    predecessors: Mapping[ObjectKind, Reference]
    rejects: Sequence[Reference] = ()
    """What its rejection note lists."""


@dataclass(frozen=True)
class Draft:
    """A report in the spool that no record names yet."""

    kind: ObjectKind
    reference: Reference
    file: str


def import_reports() -> None:
    """Load the report writers before the first study needs them."""
    from senonode.reports import objects

    objects.warm_up()
    # highdicom's tables stay for good, and need not be walked by each collection.
    gc.freeze()


def warm_up(options: AnalysisOptions) -> tuple[Provenance, Provenance]:
    """Load all that a study needs, and say which models those are. Raises ModelError."""
    from senonode.assess.models import density_model, lesion_model

    import_reports()
    return density_model(options.density).provenance, lesion_model(options.lesion).provenance


def assess_study(
    options: AnalysisOptions, edits: Edits, alarmed_by: int | None, files: Sequence[StudyFile]
) -> AssessedStudy:
    """Assess a study."""
    from senonode.assess import assess

    return assess(files, options, edits, alarmed_by=alarmed_by)


def decode_previews(
    options: AnalysisOptions, reading: Assessment, longest: int, files: Sequence[StudyFile]
) -> dict[str, Preview]:
    """The pictures that a reading's marks lie on."""
    from senonode.assess.pictures import previews

    return previews(files, reading, options.limits, longest)


def read_signatures(options: AnalysisOptions, files: Sequence[StudyFile]) -> list[SignedReport]:
    """The readers' decisions in those of the node's own reports that a PACS has routed back."""
    from senonode.dicom.header import read_header
    from senonode.reports.returned import read_signed

    headers = (read_header(file.path, options.limits) for file in files if file.path)
    return [signed for header in headers if (signed := read_signed(header))]


def draft_reports(
    spool: Spool, request: ReportRequest, previews: Mapping[str, Preview]
) -> list[Draft]:
    """Write a statement's DICOM objects to the spool."""
    from senonode.reports.objects import build_reports

    datasets = build_reports(
        request.statement,
        request.kinds,
        previews=previews,
        predecessors=request.predecessors,
        rejects=request.rejects,
    )
    drafts = []
    for kind, dataset in datasets.items():
        name, file = spool.create()
        dataset.save_as(file, enforce_file_format=True)
        spool.seal(name, file)
        reference = Reference(
            sop_class_uid=dataset.SOPClassUID,
            sop_instance_uid=dataset.SOPInstanceUID,
            series_instance_uid=dataset.SeriesInstanceUID,
        )
        drafts.append(Draft(kind, reference, name))
    return drafts
