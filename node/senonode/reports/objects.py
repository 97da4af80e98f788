"""The DICOM objects that tell a statement."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import assert_never

from highdicom import SOPClass
from pydicom import Dataset, config, uid

from senonode.domain.assessment import Reference
from senonode.domain.files import Preview
from senonode.domain.kinds import ObjectKind
from senonode.domain.statement import Statement
from senonode.domain.topics import TOPICS
from senonode.errors import SenonodeError
from senonode.reports import cad, tid1500
from senonode.reports.documents import Documents
from senonode.reports.summary import page


def build_reports(
    statement: Statement,
    kinds: Collection[ObjectKind],
    *,
    previews: Mapping[str, Preview],
    predecessors: Mapping[ObjectKind, Reference] = MappingProxyType({}),
    rejects: Sequence[Reference] = (),
) -> dict[ObjectKind, Dataset]:
    """Make a statement's objects, each under new UIDs and ready to save as a DICOM file.

    Kinds that the topic lacks are left out, and so is a rejection note without ``rejects``.
    ``predecessors`` are the reports that these replace. ``previews`` are by SOP Instance UID, and
    the summary does without any that is missing. Raises SenonodeError for a statement that rests
    on no image, which can have no source to take its identity from.
    """
    if not (statement.assessment.study_instance_uid and statement.reading.on(statement.topic)):
        raise SenonodeError("A report needs a study with an image on its topic.")
    possible: set[ObjectKind] = {*TOPICS[statement.topic].report_kinds}
    if rejects:
        possible.add("rejection")
    measurement_report = cache(lambda: tid1500.measurement_report(statement))

    def build(documents: Documents, kind: ObjectKind) -> Dataset:
        match kind:
            case "sr" | "sr3d":
                return documents.structured(kind, measurement_report())
            case "cad":
                return documents.structured(kind, cad.cad_report(statement))
            case "summary":
                return documents.secondary_capture(page.draw(statement, previews))
            case "rejection":
                return documents.rejection_note(rejects)
            case _:
                assert_never(kind)

    # A faulty identifier or UID is still the study's, and a warning about it would quote it.
    with config.disable_value_validation():
        documents = Documents(statement, predecessors)
        return {kind: build(documents, kind) for kind in kinds if kind in possible}


def warm_up() -> None:
    """Have highdicom load its tables of the standard, which it does for its first document."""
    SOPClass("2.25.1", "2.25.2", 1, "2.25.3", uid.ComprehensiveSRStorage, 1, "SR")
