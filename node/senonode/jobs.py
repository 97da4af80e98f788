"""What the node's worker processes run.

The models and report writers are imported on the first call, so that the parent process can
name these functions without loading them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from senometry.results import Provenance
from senonode.assessment import Assessment, Edits, Reference, Review, Topic
from senonode.drafts import Draft, DraftReport, Order
from senonode.options import AnalysisOptions
from senonode.spool import Spool
from senonode.studyfiles import Assessed, StudyFile


def import_reports() -> None:
    """Load the report writers before the first study needs them."""
    from senonode.reports import cad, summary, tid1500  # noqa: F401


def warm_up(options: AnalysisOptions) -> tuple[Provenance, Provenance]:
    """Load all that a study needs, and say which models those are. Raises ModelError."""
    from senonode.assess import load_models

    import_reports()
    density, lesion = load_models(options)
    return density.provenance, lesion.provenance


def examine(options: AnalysisOptions, edits: Edits, files: Sequence[StudyFile]) -> Assessed:
    from senonode.assess import assess

    return assess(files, options, edits)


def assess_and_report(
    options: AnalysisOptions,
    spool: Spool,
    orders: Mapping[Topic, Order],
    files: Sequence[StudyFile],
) -> tuple[Assessment, list[Draft]]:
    assessed = examine(options, Edits(), files)
    drafts = [_draft(assessed, topic, orders[topic], spool) for topic in assessed.assessment.topics]
    return assessed.assessment, [draft for draft in drafts if draft]


def report_review(
    options: AnalysisOptions,
    spool: Spool,
    machine: Assessment,
    topic: Topic,
    order: Order,
    review: Review,
    files: Sequence[StudyFile],
) -> tuple[Review, Draft | None]:
    """Write the reports of a reader's decision beside the reading that the reader was shown."""
    assessed = examine(options, review.edits, files)
    if review.edits != Edits():
        review = review.model_copy(update={"adjusted": assessed.assessment})
    return review, _draft(replace(assessed, assessment=machine), topic, order, spool, review)


def _draft(
    assessed: Assessed, topic: Topic, order: Order, spool: Spool, review: Review | None = None
) -> Draft | None:
    from senonode.reports import build_reports, report_digest

    digest = report_digest(assessed.assessment, topic)
    if digest == order.unless:
        return None
    datasets = build_reports(
        assessed, topic, order.kinds, predecessors=order.predecessors, review=review
    )
    reports = []
    for kind, dataset in datasets.items():
        name, file = spool.create()
        dataset.save_as(file, enforce_file_format=True)
        spool.seal(name, file)
        reference = Reference(
            sop_class_uid=dataset.SOPClassUID,
            sop_instance_uid=dataset.SOPInstanceUID,
            series_instance_uid=dataset.SeriesInstanceUID,
        )
        reports.append(DraftReport(kind, reference, name))
    return Draft(topic, digest, tuple(reports))
