"""Honouring the node's own VERIFIED report when a PACS routes it back and the records, restored
from an older backup, know nothing of the signature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from senonode.domain import patients
from senonode.domain.assessment import Assessment
from senonode.domain.files import AssessedStudy, StudyFile
from senonode.domain.review import SignedReport
from senonode.domain.statement import Statement
from senonode.domain.topics import Topic
from senonode.engine import jobs, review
from senonode.engine.jobs import Draft
from senonode.engine.parts import Engine
from senonode.engine.publishing import Plan, TopicPlan
from senonode.errors import ReviewError
from senonode.records import results
from senonode.records.tables import Study


@dataclass(frozen=True)
class Recovered:
    """A signature, and the report in the spool that it was read from."""

    signature: Statement
    report: Draft


def recover(
    engine: Engine, study_id: int, files: Sequence[StudyFile], assessed: AssessedStudy
) -> dict[Topic, Recovered]:
    """For each topic, the newest returned signature, if the records hold none as new.

    One is taken up only once all the images that it covers are there.
    """
    own = [
        file
        for file in files
        if file.path
        and (why := assessed.standing[file.name].outcome.reason)
        and why.code == "own-output"
    ]
    if not own:
        return {}
    job = partial(jobs.read_signatures, engine.settings.analysis, own)
    reports = engine.pool.run(job, engine.settings.limits.analysis_seconds)
    with engine.database.read() as session:
        signed = [each for each in session.get_one(Study, study_id).results if each.signed]
        known = {each.topic: each.review.reviewed_at for each in signed if each.review}
    paths = {file.name: file.path for file in own if file.path}
    found = {}
    for report in sorted(reports, key=lambda each: each.review.reviewed_at):
        uid = report.reference.sop_instance_uid
        newer = report.topic not in known or report.review.reviewed_at > known[report.topic]
        subject = assessed.standing[uid].copy.subject
        if not newer or patients.different_people(subject, assessed.assessment.subject):
            continue
        if signature := _signature(engine, files, assessed.assessment, report):
            draft = Draft(report.kind, report.reference, paths[uid].stem)
            found[report.topic] = Recovered(signature, draft)
    return found


def without_repeats(plan: Plan, study: Study, recovered: Mapping[Topic, Recovered]) -> Plan:
    """Where the returned report is still the last word, send that one again and make no other."""

    def adopting(topic: TopicPlan) -> TopicPlan:
        found = recovered.get(topic.topic)
        if found is None or found.signature.review is None or not topic.decision.steps[-1].signed:
            return topic
        signed_at = found.signature.review.reviewed_at
        said_since = any(
            result.deliveries and result.created_at > signed_at
            for result in results.results_on(study, topic.topic)
        )
        return topic if said_since else replace(topic, known=[found.report])

    return replace(plan, topics=[adopting(topic) for topic in plan.topics])


def _signature(
    engine: Engine, files: Sequence[StudyFile], assessment: Assessment, report: SignedReport
) -> Statement | None:
    analysed = {i.uid: i for i in assessment.on(report.topic) if i.status == "analysed"}
    if not report.images.keys() <= analysed.keys():
        return None
    seen = [
        image.replace(laterality=report.images[image.uid] or image.laterality)
        if image.topic == report.topic
        else image
        for image in assessment.images
        if image.topic != report.topic or image.uid in report.images
    ]
    shown = Statement(topic=report.topic, assessment=assessment.replace(images=tuple(seen)))
    try:
        adjusted = review.with_edits(engine, files, shown, report.review.edits)
    except ReviewError:
        return None
    changed = None if adjusted == shown.assessment else adjusted
    return shown.replace(review=report.review.replace(adjusted=changed))
