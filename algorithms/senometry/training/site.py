"""Train, evaluate or calibrate either model on a site's own data.

Each function returns what it has to say as sections, for the terminal or the HTML report.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senometry.errors import ModelError, TrainingDataError
from senometry.training.calibration import try_calibration
from senometry.training.cohort import Cohort, calibration_record, model_record
from senometry.training.labels import Labels, read_scores
from senometry.training.method import Method
from senometry.training.report import Section, Table
from senometry.training.samples import Sample
from senometry.training.survey import Run, Surveyed

_SCANNER_STATUS = {True: "used in fitting", False: "unseen", None: "not known whether unseen"}


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Which model to load, as in the node's settings."""

    model: Path | None = None
    classifier: str = "default"
    calibration: Path | None = None
    assume_new: bool = False
    """Where the record of fitted patients is missing, take the caller's word that all are new."""


def train(
    method: Method, samples: Sequence[Sample[Any]], out: Path, *, network: bool, run: Run
) -> list[Section]:
    """Fit a model into the folder ``out``, with the record of its patients."""
    images = run.survey(samples)
    usable = [image.sample for image in images]
    out.mkdir(parents=True, exist_ok=True)
    method.train(usable, out, network, run.progress)
    # A lesion model with no network of its own has the shipped one, and what that has seen.
    borrows = method.task == "lesion" and not network
    inherited = Cohort.load(model_record(None, "lesion")) if borrows else None
    start = Cohort(images=inherited.images, scanners=inherited.scanners) if inherited else Cohort()
    start.including(*_traits(images)).save(model_record(out, method.task))
    facts = [("Model", method.load(out, "default", None).provenance.model), *_counts(usable)]
    return [Section("Training", tables=[Table("Fitted", (), facts), *run.omissions.tables()])]


def evaluate(
    method: Method, samples: Sequence[Sample[Any]], choice: Choice, *, paper: bool, run: Run
) -> list[Section]:
    """The model's accuracy on the patients who are new to it, then the paper's experiments."""
    model = method.load(choice.model, choice.classifier, choice.calibration)
    history = _History.of(method, choice)
    images = run.survey(samples)
    patients, fingerprints, _ = _traits(images)
    seen = history.members(patients, fingerprints)
    new = [image.sample for image in images if image.sample.patient not in seen]
    if new:
        sections = [method.accuracy(model, new, run)]
    else:
        warning = "No accuracy is stated: the model was fitted on every one of these patients."
        sections = [Section("Accuracy on new patients", warning=warning)]
    if paper:
        try:
            sections += method.paper(images, run)
        except TrainingDataError as error:
            sections.append(Section("The paper's method", warning=f"Not run. {error}"))
    facts = [
        ("Model", model.provenance.model),
        ("Calibration", model.provenance.calibration or "the model's own"),
        *_counts([image.sample for image in images]),
        ("Patients new to the model", f"{len(set(patients) - seen):,}"),
        *history.scanners([sample.extra.get("scanner", "") for sample in new]),
    ]
    tables = [Table("Evaluated", (), facts), *run.omissions.tables()]
    return [Section("Model and data", tables=tables, warning=history.warning(len(seen))), *sections]


def calibrate(
    method: Method, data: Sequence[Sample[Any]] | Labels, choice: Choice, out: Path, *, run: Run
) -> tuple[bool, list[Section]]:
    """Refit the model's cut points on images, or on the scores in the node's export.

    Writes ``out``, and returns ``True``, only if cross-validation shows a gain over the model's
    own cut points. Any earlier calibration plays no part.
    """
    choice = Choice(model=choice.model, classifier=choice.classifier, assume_new=choice.assume_new)
    model = method.load(choice.model, choice.classifier, None)
    history = _History.of(method, choice)
    if isinstance(data, Labels):
        images, scores = [], read_scores(data, model.provenance.model)
        for _ in range(len(data.rows) - len(scores)):
            run.omissions.add(
                "The row has no current raw score, an outdated review, or is a repeat"
            )
        seen = history.members([score.patient for score in scores])
    else:
        images = run.survey(data)
        seen = history.members(*_traits(images)[:2])
        images = [image for image in images if image.sample.patient not in seen]
        scores = method.scores(model, [image.sample for image in images], run)
    scores = [score for score in scores if score.patient not in seen]
    try:
        trial = try_calibration(method, model, scores, run.progress)
    except TrainingDataError as error:
        raise TrainingDataError(f"{error} {history.warning(len(seen))}".strip()) from None
    patients, scanners = [s.patient for s in scores], [s.scanner for s in scores]
    if not trial.refusal:
        record = Cohort().including(patients, [image.fingerprint for image in images], scanners)
        record.save(calibration_record(out))
        trial.calibration.save(out)
    facts = [
        ("Model", model.provenance.model),
        ("Patients", f"{len(set(patients)):,}"),
        ("Cases by label", _tally([score.label for score in scores])),
        *history.scanners(scanners),
    ]
    tables = [Table("Calibrated on", (), facts), *run.omissions.tables(), trial.table]
    return not trial.refusal, [
        Section("Calibration", tables=tables, warning=history.warning(len(seen))),
        *([Section("No calibration was written", [trial.refusal])] if trial.refusal else []),
    ]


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
        left_out = f"Left out of the model's figures for having taken part in fitting: {seen:,} "
        left_out += "patient." if seen == 1 else "patients."
        unchecked = "That the patients are new rests on the operator's word; it was not checked."
        return " ".join([left_out] * bool(seen) + [unchecked] * (not self.complete))

    def scanners(self, names: Sequence[str]) -> list[tuple[str, str]]:
        lines = []
        for name in sorted(set(names)):
            answers = {cohort.knows_scanner(name) for cohort in self.cohorts}
            unseen = self.complete and answers == {False}
            status = _SCANNER_STATUS[True if True in answers else False if unseen else None]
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


def _tally(labels: Sequence[str]) -> str:
    return ", ".join(f"{label}: {count:,}" for label, count in sorted(Counter(labels).items()))
