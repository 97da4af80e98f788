"""Writing an assessment into the records: outcomes, result revisions and their deliveries."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from senonode.assessment import Assessment, ImageOutcome, Reason, Review, Topic
from senonode.config import Destination, HL7Destination
from senonode.drafts import Draft
from senonode.records.tables import Delivery, Report, Result, Study, StudyState, now


@dataclass(frozen=True)
class History:
    """The results so far on one topic of a study, oldest first."""

    results: Sequence[Result]

    @classmethod
    def of(cls, study: Study, topic: Topic) -> "History":
        return cls([result for result in study.results if result.topic == topic])

    @property
    def latest(self) -> Result | None:
        return self.results[-1] if self.results else None

    @property
    def reviewed(self) -> bool:
        return any(result.review_json for result in self.results)

    @property
    def reports(self) -> list[Report]:
        return [report for result in self.results for report in result.reports]


def add_result(
    session: Session,
    study: Study,
    assessment: Assessment,
    draft: Draft,
    destinations: Sequence[Destination],
    review: Review | None = None,
) -> Result:
    """Add a revision, and queue its reports in the same transaction so that none is forgotten."""
    moment = now()
    reports = {
        report.kind: Report(kind=report.kind, file=report.file, **report.reference.model_dump())
        for report in draft.reports
    }
    result = Result(
        topic=draft.topic,
        digest=draft.digest,
        created_at=moment,
        assessment_json=assessment.model_dump_json(),
        review_json=review.model_dump_json() if review else None,
        reports=list(reports.values()),
    )
    for destination in destinations:
        parcels: dict[str, Report | None] = (
            {"hl7": None}
            if isinstance(destination, HL7Destination)
            else {kind: reports[kind] for kind in destination.kinds if kind in reports}
        )
        result.deliveries += [
            Delivery(
                study_id=study.id,
                report=report,
                destination=destination.name,
                topic=draft.topic,
                kind=kind,
                queued_at=moment,
                due_at=moment,
            )
            for kind, report in parcels.items()
        ]
    result.announced = bool(result.deliveries)
    session.add(result)
    study.results.append(result)
    _copy_headline(study, assessment, draft.topic, review)
    return result


def _copy_headline(
    study: Study, assessment: Assessment, topic: Topic, review: Review | None
) -> None:
    if topic == "density":
        reading = assessment.density
        study.category = reading.density.category if reading else None
        study.density_score = reading.density.score if reading else None
        study.borderline = reading.borderline if reading else None
        study.density_model = reading.provenance.model if reading else None
        study.density_calibration = reading.provenance.calibration if reading else None
        study.density_raw_score = reading.raw_score if reading else None
        if review:
            study.reader_category = review.category
    else:
        scan = assessment.leading_image.scan if assessment.leading_image else None
        study.probability = scan.lesions[0].probability if scan else None
        study.impression = scan.lesions[0].impression if scan else None
        study.lesion_model = scan.provenance.model if scan else None
        study.lesion_calibration = scan.provenance.calibration if scan else None
        study.lesion_raw_score = scan.lesions[0].raw_score if scan else None
        if review:
            study.reader_impression = review.impression
    histories = [History.of(study, each) for each in ("density", "lesion")]
    study.review_outdated = any(h.reviewed and not h.results[-1].review_json for h in histories)


def verdict(assessment: Assessment) -> tuple[StudyState, Reason | None]:
    """The state that an assessment leaves its study in, and why if there is no result."""
    if assessment.alarm:
        return "failed", assessment.alarm
    images = assessment.images
    if any(image.status == "analysed" for image in images):
        return "assessed", None
    telling: ImageOutcome = min(images, key=lambda i: (i.status != "failed", i.topic is None))
    return ("failed" if telling.status == "failed" else "skipped"), telling.reason
