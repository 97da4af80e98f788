"""Train, evaluate or calibrate either model on a site's own data.

Each function returns what it has to say as sections, for the terminal or the HTML report.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, assert_never, runtime_checkable

from senometry.errors import ModelError, TrainingDataError
from senometry.modelfiles import Task
from senometry.training.calibration import try_calibration
from senometry.training.cohort import Cohort, calibration_record, model_record
from senometry.training.labels import Labels, read_scores
from senometry.training.method import Method
from senometry.training.report import Section, Table
from senometry.training.samples import Sample, Score
from senometry.training.survey import Run, Surveyed

STALE = (
    "Its scores are from another model. Run senonode reassess, which gives stored studies current "
    "scores and keeps readers' decisions"
)
"""Why a stored result is left out."""

_NOBODY_NEW = Section(
    "Accuracy on new patients",
    warning="No accuracy is stated: the model was fitted on every one of these patients.",
)


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Which model to load, as in the node's settings."""

    model: Path | None = None
    classifier: str = "default"
    calibration: Path | None = None
    assume_new: bool = False
    """Where the record of fitted patients is missing, take the caller's word that all are new."""


@runtime_checkable
class StoredScores(Protocol):
    """Labelled results that a node has stored, which stand in for images."""

    @property
    def description(self) -> str:
        """Where the labels come from."""

    @property
    def caution(self) -> str:
        """What a reader of the figures should know about those labels; may be empty."""

    def scores(self, model: Any, run: Run) -> list[Score]:
        """Those that ``model`` would give. ``TrainingDataError`` if there are none."""


def train(
    method: Method, samples: Sequence[Sample[Any]], out: Path, *, network: bool, run: Run
) -> list[Section]:
    """Fit a model into the folder ``out``, with the record of its patients."""
    images = run.survey(samples)
    usable = [image.sample for image in images]
    out.mkdir(parents=True, exist_ok=True)
    method.train(usable, out, network, run.progress)
    inherited = _borrowed(method.task, network)
    start = Cohort(images=inherited.images, scanners=inherited.scanners) if inherited else Cohort()
    start.including(*_traits(images)).save(model_record(out, method.task))
    facts = [("Model", method.load(out, "default", None).provenance.model), *_counts(usable)]
    return [Section("Training", tables=[Table("Fitted", (), facts), *run.omissions.tables()])]


def evaluate(
    method: Method,
    data: Sequence[Sample[Any]] | StoredScores,
    choice: Choice,
    *,
    paper: bool,
    run: Run,
) -> list[Section]:
    """The model's accuracy on the patients who are new to it, then the paper's experiments.

    The experiments need images, so they are not run on stored scores.
    """
    model = method.load(choice.model, choice.classifier, choice.calibration)
    history = _History.of(method, choice)
    if isinstance(data, StoredScores):
        scores = data.scores(model, run)
        seen = history.members([score.patient for score in scores])
        new = [score for score in scores if score.patient not in seen]
        sections = [method.stored_accuracy(model, new) if new else _NOBODY_NEW]
        counts = [("Labels", data.description), *_cases(scores)]
        caution = data.caution
    else:
        images = run.survey(data)
        seen = history.members(*_traits(images)[:2])
        samples = [image.sample for image in images if image.sample.patient not in seen]
        sections = [method.accuracy(model, samples, run) if samples else _NOBODY_NEW]
        if paper:
            sections += _paper(method, images, run)
        new = [sample.scored(math.nan) for sample in samples]
        counts, caution = _counts([image.sample for image in images]), ""
    facts = [
        ("Model", model.provenance.model),
        ("Calibration", model.provenance.calibration or "the model's own"),
        *counts,
        ("Patients new to the model", f"{len({score.patient for score in new}):,}"),
        *_kinds(new),
        *history.scanners([score.scanner for score in new]),
    ]
    tables = [Table("Evaluated", (), facts), *run.omissions.tables()]
    warning = f"{history.warning(len(seen))} {caution}".strip()
    return [Section("Model and data", tables=tables, warning=warning), *sections]


def calibrate(
    method: Method,
    data: Sequence[Sample[Any]] | Labels | StoredScores,
    choice: Choice,
    out: Path,
    *,
    run: Run,
) -> tuple[bool, list[Section]]:
    """Fit a calibration on images, on the scores in the node's export, or on stored scores.

    Writes ``out``, and returns ``True``, only if cross-validation shows a gain over the model's
    own calibration. Any earlier calibration of the site's plays no part.
    """
    choice = Choice(model=choice.model, classifier=choice.classifier, assume_new=choice.assume_new)
    model = method.load(choice.model, choice.classifier, None)
    history = _History.of(method, choice)
    images: list[Surveyed] = []
    origin, caution = [], ""
    if isinstance(data, Labels):
        scores = read_scores(data, model.provenance.model, partial(method.carried_score, model))
        for _ in range(len(data.rows) - len(scores)):
            run.omissions.add(
                "The row has no current raw score, an outdated review, or is a repeat"
            )
        seen = history.members([score.patient for score in scores])
    elif isinstance(data, StoredScores):
        scores = data.scores(model, run)
        seen = history.members([score.patient for score in scores])
        origin, caution = [("Labels", data.description)], data.caution
    else:
        images = run.survey(data)
        seen = history.members(*_traits(images)[:2])
        images = [image for image in images if image.sample.patient not in seen]
        scores = method.scores(model, [image.sample for image in images], run)
    scores = _with_a_finding([score for score in scores if score.patient not in seen], run)
    scores = _with_the_best_scores(scores, run)
    if carried := sum(score.carried for score in scores):
        caution += (
            f" {carried:,} scores are an earlier model's, moved to this one's scale, so the result "
            "is an estimate. Run senonode reassess, and calibrate again for a better one."
        )
    try:
        trial = try_calibration(method, model, scores)
    except TrainingDataError as error:
        cause = f"{error} {history.warning(len(seen))}".strip()
        raise TrainingDataError(cause + run.omissions.summary()) from None
    if not trial.refusal:
        record = Cohort().including(
            [score.patient for score in scores],
            [image.fingerprint for image in images],
            [score.scanner for score in scores],
        )
        record.save(calibration_record(out))
        trial.calibration.save(out)
    facts = [
        ("Model", model.provenance.model),
        *origin,
        *_cases(scores),
        *_kinds(scores),
        *history.scanners([score.scanner for score in scores]),
    ]
    tables = [Table("Calibrated on", (), facts), *run.omissions.tables()]
    tables += trial.tables(method, run.progress)
    warning = f"{history.warning(len(seen))} {caution.strip()}".strip()
    sections = [Section("Calibration", tables=tables, warning=warning)]
    if trial.refusal:
        sections.append(Section("No calibration was written", [trial.refusal]))
    return not trial.refusal, sections


def _borrowed(task: Task, network: bool) -> Cohort | None:
    """The record of the shipped model, if the new one's results will depend on it."""
    match task:
        case "density":
            return None
        case "lesion":
            return None if network else Cohort.load(model_record(None, task))
        case _:
            assert_never(task)


def _paper(method: Method, images: Sequence[Surveyed], run: Run) -> list[Section]:
    try:
        return method.paper(images, run)
    except TrainingDataError as error:
        return [Section("The paper's method", warning=f"Not run. {error}")]


def _with_the_best_scores(scores: list[Score], run: Run) -> list[Score]:
    """Carried scores have no features, so they are used only while they are the greater part."""
    current = [score for score in scores if not score.carried]
    if 2 * len(current) < len(scores):
        return scores
    for _ in range(len(scores) - len(current)):
        run.omissions.add(STALE)
    return current


def _with_a_finding(scores: Sequence[Score], run: Run) -> list[Score]:
    kept = [s for s in scores if s.label != "normal" and not math.isnan(s.raw_score)]
    for _ in range(len(scores) - len(kept)):
        run.omissions.add("It is labelled normal, or no lesion was outlined")
    return kept


@dataclass(frozen=True)
class _History:
    """The records of whom a model and its calibration were fitted on."""

    cohorts: Sequence[Cohort]
    complete: bool

    @classmethod
    def of(cls, method: Method, choice: Choice) -> "_History":
        paths = [model_record(choice.model, method.task)]
        paths += [calibration_record(choice.calibration)] if choice.calibration else []
        cohorts = []
        for path in paths:
            if cohort := Cohort.load(path):
                cohorts.append(cohort)
            elif not choice.assume_new:
                raise ModelError(
                    f"{path} is missing, so patients who took part in fitting cannot be told from "
                    "new ones. Put it back or, if none of these took part, give --assume-new."
                )
        return cls(cohorts, complete=len(cohorts) == len(paths))

    def members(self, patients: Sequence[str], images: Sequence[str] = ()) -> set[str]:
        return {patient for cohort in self.cohorts for patient in cohort.members(patients, images)}

    def warning(self, seen: int) -> str:
        sentences = []
        if seen:
            count = "1 patient" if seen == 1 else f"{seen:,} patients"
            sentences.append(
                f"Left out of the model's figures for having taken part in fitting: {count}."
            )
        if not self.complete:
            sentences.append(
                "That the patients are new rests on the operator's word; it was not checked."
            )
        return " ".join(sentences)

    def scanners(self, names: Sequence[str]) -> list[tuple[str, str]]:
        lines = []
        for name in sorted(set(names)):
            answers = {cohort.knows_scanner(name) for cohort in self.cohorts}
            if True in answers:
                status = "used in fitting"
            elif self.complete and answers == {False}:
                status = "unseen"
            else:
                status = "not known whether unseen"
            lines.append(("Scanner", f"{name or 'not recorded'}: {status}"))
        return lines


def _traits(images: Sequence[Surveyed]) -> tuple[list[str], list[str], list[str]]:
    """Each image's patient, fingerprint and scanner."""
    return (
        [image.sample.patient for image in images],
        [image.fingerprint for image in images],
        [image.sample.extra.get("scanner", "") for image in images],
    )


def _counts(samples: Sequence[Sample[Any]]) -> list[tuple[str, str]]:
    return [
        ("Patients", f"{len({sample.patient for sample in samples}):,}"),
        ("Images by label", _tally([sample.label for sample in samples])),
    ]


def _cases(scores: Sequence[Score]) -> list[tuple[str, str]]:
    return [
        ("Patients", f"{len({score.patient for score in scores}):,}"),
        ("Cases by label", _tally([score.label for score in scores])),
    ]


def _kinds(scores: Sequence[Score]) -> list[tuple[str, str]]:
    kinds = [score.kind or "not recorded" for score in scores]
    return [("Kinds of mammogram", _tally(kinds))] if any(s.kind for s in scores) else []


def _tally(labels: Sequence[str]) -> str:
    return ", ".join(f"{label}: {count:,}" for label, count in sorted(Counter(labels).items()))
