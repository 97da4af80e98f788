"""The study as it now stands: the best copy of each instance, less those that no longer count,
under the identity that their newest copies agree on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from senonode.assess.reading import ReadFile
from senonode.domain import patients
from senonode.domain.assessment import Acquisition, ImageOutcome
from senonode.domain.files import Preview, Standing
from senonode.domain.reasons import Reason, reason
from senonode.domain.subject import Subject


@dataclass(frozen=True, eq=False)
class Instance:
    """One SOP instance, however many copies of it have come."""

    standing: Standing
    subjects: tuple[Subject, ...]
    """Whom its newest copies name: none if it has no say, several if no copy is the newest."""
    preview: Preview | None
    spare: tuple[ImageOutcome, ...]
    """What became of its other copies."""

    @property
    def outcome(self) -> ImageOutcome:
        """What became of it."""
        return self.standing.outcome

    def set_aside(self, why: Reason) -> "Instance":
        """The same instance, counting for nothing."""
        standing = replace(self.standing, outcome=self.outcome.set_aside(why))
        return replace(self, standing=standing, subjects=(), preview=None)


def instances(
    read: Sequence[ReadFile], rejected: Mapping[str, Reason], alarmed_by: int | None
) -> list[Instance]:
    """The study's instances in the order of their acquisition."""
    by_uid = defaultdict(list)
    for each in read:
        by_uid[each.copy.outcome.uid].append(each)
    found = [_instance(copies, rejected.get(uid)) for uid, copies in by_uid.items()]
    found.sort(key=lambda instance: _acquisition_order(instance.outcome))
    # A correction reaches the images. A dose report from before it may never be sent again.
    corrected_by = max((each.standing.copy.corrected_by for each in found), default=0)
    found = [
        each
        if each.outcome.topic or each.standing.newest >= corrected_by
        else replace(each, subjects=())
        for each in found
    ]
    return found if alarmed_by is None else _after_alarm(found, alarmed_by)


def subject_of(found: Sequence[Instance]) -> Subject | None:
    """Whose study it is, or ``None`` if its instances name more than one person."""
    if patients.mixed(subject for each in found for subject in each.subjects):
        return None

    def weight(instance: Instance) -> tuple[bool, bool, int, int]:
        subject = instance.standing.copy.subject
        filled = sum(map(bool, (subject.patient_id, subject.name, subject.accession_number)))
        speaks, is_image = bool(instance.subjects), bool(instance.outcome.topic)
        return speaks, is_image, filled, instance.standing.newest

    return max(found, key=weight).standing.copy.subject if found else Subject()


def _instance(copies: Sequence[ReadFile], rejection: Reason | None) -> Instance:
    last = max(each.file.arrival for each in copies)
    latest = [each for each in copies if each.file.arrival == last]
    newest = min(latest, key=_flaws)
    equals = sorted(_same_image(copies, newest), key=_flaws)
    best = equals[0]
    with_file = next((each for each in equals if each.file.path), best)

    subject = newest.copy.subject
    earlier = [each.copy for each in copies if each.file.arrival < last]
    moved = any(patients.different_people(subject, copy.subject) for copy in earlier)
    corrected_by = last if moved else max(each.copy.corrected_by for each in copies)
    copy = best.copy.replace(subject=subject, corrected_by=corrected_by)
    outcome = copy.outcome
    if best.stale:
        outcome = outcome.without_reading("failed", reason("images-expired"))
    # The node's own reports keep an id that the PACS may since have corrected.
    silent = outcome.reason and outcome.reason.code in ("own-output", "rejection-note")
    instance = Instance(
        Standing(last, with_file.file.arrival, copy, outcome),
        subjects=() if silent else tuple(each.copy.subject for each in latest),
        preview=best.preview,
        spare=tuple(_spare(each.copy.outcome) for each in copies if each is not best),
    )
    why = rejection or newest.file.set_aside
    return instance.set_aside(why) if why else instance


def _same_image(copies: Sequence[ReadFile], newest: ReadFile) -> list[ReadFile]:
    """The copies that may stand in for the newest: labelled as it is, and of the same picture.

    If it is damaged, the picture is that of the last copy that was not.
    """
    if newest.copy.outcome.status == "skipped":
        return [newest]
    labelled = [each for each in copies if each.copy.described == newest.copy.described]
    whole = [each for each in labelled if each.copy.outcome.status != "failed"]
    shown = max(sorted(whole, key=_flaws), key=lambda each: each.file.arrival, default=newest)
    return [each for each in labelled if each.copy.outcome.same_picture(shown.copy.outcome)]


def _flaws(read: ReadFile) -> tuple[bool, bool, bool, bool, int]:
    outcome = read.copy.outcome
    failed, skipped = outcome.status == "failed", outcome.status == "skipped"
    return skipped, failed, read.stale, outcome.lossy, -read.file.arrival


def _spare(outcome: ImageOutcome) -> ImageOutcome:
    if outcome.status == "failed":
        return outcome.replace(topic=None)
    return outcome.set_aside(reason("duplicate"))


def _after_alarm(found: list[Instance], alarmed_by: int) -> list[Instance]:
    """If all of one patient's images have come again since the alarm, and nobody else's, the PACS
    has put the study right, and the other patient's are no longer part of it."""
    resent = _named_since(found, alarmed_by)
    if not resent or patients.mixed(resent):
        return found
    older = [each for each in found if each.standing.newest <= alarmed_by and each.subjects]
    others = [each for each in older if patients.mixed([*resent, *each.subjects])]
    hers = [each for each in older if each not in others]
    since = [each for each in found if each.standing.newest > alarmed_by]
    if any(each.outcome.topic for each in hers) or not any(each.outcome.topic for each in since):
        return found
    return [each.set_aside(reason("other-patient")) if each in others else each for each in found]


def alarm_from(found: Sequence[Instance], alarmed_by: int | None) -> int:
    """Under an alarm, the arrival after which a resend counts. One that is under way goes on."""
    if alarmed_by is not None and not patients.mixed(_named_since(found, alarmed_by)):
        return alarmed_by
    return max(each.standing.newest for each in found)


def _named_since(found: Sequence[Instance], arrival: int) -> list[Subject]:
    return [
        subject for each in found if each.standing.newest > arrival for subject in each.subjects
    ]


def _acquisition_order(outcome: ImageOutcome) -> tuple[int, str, int, str]:
    taken = outcome.acquisition or Acquisition()
    series = outcome.reference.series_instance_uid if outcome.reference else ""
    return taken.series_number, series, taken.instance_number, outcome.uid
