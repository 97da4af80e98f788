"""Each copy through its topic's reader, to an outcome whatever happens. None is read twice."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from senometry.errors import ModelError
from senonode.assess import pictures
from senonode.assess.sorting import Entry
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.files import Copy, Preview, StudyFile
from senonode.domain.reasons import Reason, reason, reason_for
from senonode.domain.topics import Topic
from senonode.eligibility.rejections import rejected_by
from senonode.errors import UnreadableError
from senonode.logs import describe

_THREADS = 2
"""Decoders, OpenCV and the networks release the interpreter's lock, so images overlap well."""


class TopicReader(Protocol):
    """Runs one topic's model on one study. Thread-safe. Any method may raise ModelError."""

    def rests_on(self, entry: Entry) -> object:
        """All but the file that ``read`` depends on. A kept reading serves while this is equal."""

    def read(self, entry: Entry) -> tuple[ImageOutcome, Preview | None]:
        """Read one eligible image by itself, or skip it. Raises UnreadableError."""

    def rescored(self, outcome: ImageOutcome) -> ImageOutcome | None:
        """An analysed image under the present calibration; ``None`` if another model read it."""

    def combine(self, assessment: Assessment) -> Assessment:
        """Complete an assessment from its images' readings, without their pixels."""


@dataclass(frozen=True)
class ReadFile:
    """One copy of an instance, and what it shows."""

    file: StudyFile
    copy: Copy
    preview: Preview | None = None
    stale: bool = False
    """Another model read it, and the file is gone."""


def read_files(
    entries: Sequence[Entry], deleted: Sequence[StudyFile], readers: Mapping[Topic, TopicReader]
) -> list[ReadFile]:
    """Read the files that are there, and recall what is known of those that are not."""
    small = [entry for entry in entries if not entry.large]
    with ThreadPoolExecutor(_THREADS) as threads:
        done = dict(zip(small, threads.map(partial(_read, readers), small), strict=True))
    # Large objects are read one at a time, which bounds the memory that a study takes.
    read = [done.get(entry) or _read(readers, entry) for entry in entries]
    for file in deleted:
        if file.kept:
            copy = _rescored(file.kept, readers)
            read.append(ReadFile(file, copy or file.kept, stale=copy is None))
    return read


def _read(readers: Mapping[Topic, TopicReader], entry: Entry) -> ReadFile:
    file, header = entry.file, entry.header
    # An earlier assessment may have put a later copy's identity on this one's pixels.
    copy = file.kept or Copy(
        study_instance_uid=header.study_instance_uid,
        subject=header.subject,
        outcome=entry.outcome("skipped"),
        rejects=rejected_by(header),
    )
    described = repr((entry.verdict, header.rows, header.columns))
    rests_on, preview = "", None
    if isinstance(entry.verdict, Reason):
        outcome = entry.outcome("skipped", entry.verdict)
    elif file.fault:
        outcome = entry.outcome("failed", file.fault)
    elif copy.rejects:
        outcome = entry.outcome("used", reason("rejection-note"))
    elif entry.verdict.topic is None:
        outcome = entry.outcome("skipped", reason("no-outline"))
    else:
        reader = readers[entry.verdict.topic]
        try:
            rests_on = _digest(described, reader.rests_on(entry))
            serves = copy.rests_on == rests_on and copy.outcome.status != "failed"
            if serves and (recalled := _rescored(copy, readers)):
                return ReadFile(file, recalled)
            outcome, preview = reader.read(entry)
        except UnreadableError as error:
            outcome = entry.outcome("failed", reason_for(error))
        except ModelError:
            raise
        except Exception as error:  # One image's surprise must not cost the rest of the study.
            why = reason("analysis-error", f"The analysis failed unexpectedly: {describe(error)}.")
            outcome = entry.outcome("failed", why)
    if preview:
        preview = replace(preview, frame_number=outcome.frame_number)
        # The frame that stands for a loop depends on the model, so its reader gives the likeness.
        outcome = outcome.replace(likeness=outcome.likeness or pictures.likeness(preview.pixels))
    return ReadFile(
        file, copy.replace(outcome=outcome, described=described, rests_on=rests_on), preview
    )


def _rescored(copy: Copy, readers: Mapping[Topic, TopicReader]) -> Copy | None:
    outcome = copy.outcome
    if outcome.status != "analysed" or outcome.topic is None:
        return copy
    rescored = readers[outcome.topic].rescored(outcome)
    return copy.replace(outcome=rescored) if rescored else None


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
