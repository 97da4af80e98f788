"""One study's files to one assessment. This is the only package that runs the models.

``assess`` is the way in, for the node, the console and ``analyze`` alike. ``sorting`` reads the
headers, ``reading`` takes each copy through its topic's reader (``mammograms``, ``ultrasound``),
and ``standing`` chooses the copies that count. ``pictures.previews`` decodes without a model,
and ``rescoring`` calibrates a stored assessment again. The readers rest on ``models``,
``polarity``, ``colour``, ``outlines`` and ``reader_outlines``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from senonode.assess import standing
from senonode.assess.mammograms import MammogramReader
from senonode.assess.reader_outlines import ReaderOutlines
from senonode.assess.reading import ReadFile, TopicReader, read_files
from senonode.assess.sorting import SortedStudy, sort_study
from senonode.assess.ultrasound import UltrasoundReader
from senonode.domain.assessment import Assessment
from senonode.domain.files import AssessedStudy, StudyFile
from senonode.domain.options import AnalysisOptions
from senonode.domain.reasons import Reason, reason
from senonode.domain.review import Edits
from senonode.domain.subject import Subject
from senonode.domain.topics import Topic
from senonode.eligibility.rejections import rejected_by

_NO_EDITS = Edits()


def assess(
    files: Sequence[StudyFile],
    options: AnalysisOptions,
    edits: Edits = _NO_EDITS,
    *,
    alarmed_by: int | None = None,
) -> AssessedStudy:
    """Assess the files of one study, given in any order. Each gets exactly one outcome.

    A bad file is an outcome, never an exception. Raises ModelError if a model that the study
    needs cannot be loaded. ``alarmed_by`` is the last arrival that an alarm for two patients has
    already seen.
    """
    study = sort_study(files, options.limits)
    deleted = [file for file in files if file.path is None]
    rejected = _rejections(study, deleted)
    counting = [
        copies[0]
        for copies in study.objects
        if copies[0].uid not in rejected and not copies[0].file.set_aside
    ]
    outlines = ReaderOutlines(counting, edits, options.limits)
    readers: Mapping[Topic, TopicReader] = {
        "density": MammogramReader(options, edits),
        "lesion": UltrasoundReader(options, edits, outlines),
    }
    read = read_files([entry for copies in study.objects for entry in copies], deleted, readers)
    instances = standing.instances(read, rejected, alarmed_by)

    by_uid = {instance.outcome.uid: instance.outcome for instance in instances}
    for entry in counting:
        by_uid[entry.uid] = outlines.outcome(entry, by_uid) or by_uid[entry.uid]
    subject = standing.subject_of(instances)
    assessment = Assessment(
        study_instance_uid=study.study_instance_uid or _study_of(read),
        subject=subject or Subject(),
        images=tuple(by_uid.values()),
    )
    if subject is None:
        assessment = _stopped(assessment)
    for topic in assessment.topics:
        assessment = readers[topic].combine(assessment)

    outcomes = {outcome.uid: outcome for outcome in assessment.images}
    spare = [outcome for instance in instances for outcome in instance.spare]
    return AssessedStudy(
        assessment.replace(images=(*assessment.images, *spare, *study.set_aside)),
        previews={i.outcome.uid: i.preview for i in instances if i.preview},
        standing={
            each.outcome.uid: replace(each.standing, outcome=outcomes[each.outcome.uid])
            for each in instances
        },
        alarmed_by=standing.alarm_from(instances, alarmed_by) if assessment.alarm else None,
    )


def _rejections(study: SortedStudy, deleted: Sequence[StudyFile]) -> dict[str, Reason]:
    """What the study's rejection notes reject. A graver reason outweighs one of quality."""
    notes = [rejected_by(copies[0].header) for copies in study.objects]
    notes += [file.kept.rejects for file in deleted if file.kept]
    pairs = [pair for note in notes for pair in note.items()]
    return dict(sorted(pairs, key=lambda pair: pair[1].code != "rejected-quality"))


def _study_of(read: Sequence[ReadFile]) -> str:
    return read[0].copy.study_instance_uid if read else ""


def _stopped(assessment: Assessment) -> Assessment:
    why = reason("study-stopped")
    images = [image.set_aside(why) if image.topic else image for image in assessment.images]
    return assessment.replace(images=tuple(images), alarm=reason("mixed-patients"))
