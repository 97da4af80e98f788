"""Lesions on a site's data: automatic outlines, judged so that a missed lesion is an error."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from senometry import agreement
from senometry.agreement import bootstrap, proportion
from senometry.arrays import Floats
from senometry.errors import TrainingDataError
from senometry.images import Sonogram
from senometry.lesion import LesionCalibration, LesionModel, lesion_features
from senometry.training import lesion, plots
from senometry.training.folds import patient_folds
from senometry.training.lesion.accuracy import (
    by_row,
    case_accuracy,
    image_accuracy,
    joint_score,
    read_images,
)
from senometry.training.lesion_paper import LesionExperiments, lesion_experiments
from senometry.training.method import Measure, Method
from senometry.training.report import Plot, Section, Table
from senometry.training.samples import Progress, Sample, Score
from senometry.training.survey import Run, Surveyed

LEAST_SENSITIVITY = 0.9
"""A calibration may lower the sensitivity, but not to under this."""
# How much more specificity than it adds in sensitivity a calibration may give up.
_WORST_TRADE = 0.1


def _rates(labels: NDArray[Any], verdicts: Floats) -> agreement.Rates:
    return agreement.rates(labels == "malignant", verdicts[:, 1])


class LesionMethod(Method):
    """A verdict is a probability, then 1 for the impression malignant or 0 for benign."""

    task = "lesion"
    title = "Ultrasound lesions"
    measures: ClassVar[Mapping[str, Measure]] = {
        "Brier score (lower is better)": Measure(
            lambda labels, verdicts: np.mean((verdicts[:, 0] - (labels == "malignant")) ** 2),
            lower_is_better=True,
        ),
        "Sensitivity": Measure(lambda labels, verdicts: _rates(labels, verdicts).sensitivity),
        "Specificity": Measure(lambda labels, verdicts: _rates(labels, verdicts).specificity),
    }

    def load(self, folder: Path | None, classifier: str, calibration: Path | None) -> LesionModel:
        """The lesion model, as the node would load it."""
        return LesionModel.load(folder, classifier=classifier, calibration=calibration)

    def train(
        self, samples: Sequence[Sample[Sonogram]], out: Path, network: bool, progress: Progress
    ) -> None:
        """Fit the classifiers, and perhaps a network, into ``out``."""
        lesion.train(samples, out, network=network, progress=progress)

    def scores(
        self, model: LesionModel, samples: Sequence[Sample[Sonogram]], run: Run
    ) -> list[Score]:
        """For each row with a lesion, the score of the most suspicious one reported."""
        scores = []
        for row in by_row(read_images(model, samples, run)):
            score = joint_score(row)
            if np.isfinite(score.raw_score) and score.label != "normal":
                scores.append(score)
            else:
                cause = "It is labelled normal, or no lesion was reported"
                run.omissions.add(cause, row[0].sample.extra.get("row", ""))
        return scores

    def calibrate(
        self, model: LesionModel, raw_scores: Floats, labels: NDArray[Any]
    ) -> LesionCalibration:
        """A site's curve and threshold."""
        return lesion.calibrate(model, raw_scores, labels.tolist())

    def verdicts(
        self, model: LesionModel, calibration: LesionCalibration | None, raw_scores: Floats
    ) -> Floats:
        """The probability and the paper's verdict for each raw score."""
        curve = calibration or model.calibration
        return np.array(
            [(curve.probability(raw), curve.impression(raw) == "malignant") for raw in raw_scores]
        )

    def objection(self, labels: NDArray[Any], before: Floats, after: Floats) -> str:
        """Why the new threshold is unsafe: it loses sensitivity, or far too much specificity."""
        old, new = _rates(labels, before), _rates(labels, after)
        if new.sensitivity < min(old.sensitivity, LEAST_SENSITIVITY):
            return f"The probabilities gain, but sensitivity would fall to {new.sensitivity:.2f}."
        loss = old.specificity + old.sensitivity - new.specificity - new.sensitivity
        if old.sensitivity >= LEAST_SENSITIVITY and loss > _WORST_TRADE:
            return f"The probabilities gain, but specificity would fall to {new.specificity:.2f}."
        return ""

    def accuracy(
        self, model: LesionModel, samples: Sequence[Sample[Sonogram]], run: Run
    ) -> Section:
        """The accuracy by case, band, image and examination."""
        images = read_images(model, samples, run)
        if not images:
            raise run.omissions.nothing_left()
        return image_accuracy(images)

    def stored_accuracy(self, model: LesionModel, scores: Sequence[Score]) -> Section:
        """The accuracy by case and band, from scores that the node stored."""
        return case_accuracy(model.calibration, scores)

    def paper(self, images: Sequence[Surveyed], run: Run) -> list[Section]:
        """Robust PCA against PCA, on the readers' outlines."""
        drawn = [i.sample for i in images if i.sample.mask and i.sample.label != "normal"]
        rows = run.each("Measuring lesions", drawn, _features)
        if not rows:
            raise TrainingDataError("Like the paper, it needs outlines drawn by readers.")
        samples, features = zip(*rows, strict=True)
        malignant = np.array([sample.label == "malignant" for sample in samples])
        patients = np.array([sample.patient for sample in samples])
        folds = patient_folds(patients, malignant, [sample.fold for sample in samples])
        found = lesion_experiments(
            np.array(features), malignant, patients, folds, progress=run.progress
        )
        introduction = (
            "The method of Wan, Liao and Qin is fitted afresh on the readers' outlines, so the "
            f"loaded model plays no part: {len(features[0])} features of {len(samples):,} lesions "
            f"in {len(set(patients)):,} patients, with {len(set(folds))} folds by patient. Lambda "
            "is in units of its usual value; the paper's is about 2.5. Malignant is "
            "positive, and the SVM weighs both classes equally."
        )
        return [_paper_section(introduction, found, malignant, patients)]


def _features(sample: Sample[Sonogram]) -> tuple[Sample[Sonogram], Floats]:
    assert sample.mask
    return sample, lesion_features(sample.load(), sample.mask())


def _paper_section(
    introduction: str,
    found: LesionExperiments,
    malignant: NDArray[np.bool_],
    patients: NDArray[Any],
) -> Section:
    def figures(scores: Floats) -> list[str]:
        called = scores > 0
        groups = (np.ones_like(called), malignant, ~malignant, called, ~called)
        shares = [proportion((called == malignant)[g], patients=patients[g]) for g in groups]
        area = bootstrap(agreement.auc, malignant, scores, patients=patients)
        return [*(f"{share:.2f}" for share in shares), f"{area:.3f}"]

    def lead(truth: NDArray[np.bool_], robust: Floats, classical: Floats) -> float:
        return agreement.auc(truth, robust) - agreement.auc(truth, classical)

    robust, classical, leads = [], [], []
    for each in found.comparisons:
        setting = (f"{each.sparsity_factor:g}", f"{np.mean(each.ranks):.0f}")
        robust.append((*setting, *figures(each.robust)))
        classical.append((*setting, *figures(each.classical)))
        difference = bootstrap(lead, malignant, each.robust, each.classical, patients=patients)
        winner = "neither"
        if difference.low > 0:
            winner = "robust PCA"
        elif difference.high < 0:
            winner = "PCA"
        leads.append((*setting, f"{difference:+.3f}", winner))
    classical.append(("no reduction", "all", *figures(found.unreduced)))
    headings = ("Lambda", "Rank", "Accuracy", "Sensitivity", "Specificity", "PPV", "NPV", "AUC")
    # Fixed beforehand, so that the figure does not show whichever happened to do best.
    shown = [each for each in found.comparisons if each.sparsity_factor in (0.5, 1, 2.5)]
    return Section(
        "The paper's method",
        [introduction],
        [
            Table("Table 1: robust PCA", headings, robust),
            Table("Table 2: PCA of the same rank", headings, classical),
            Table("Robust PCA against PCA", (*headings[:2], "Lead in AUC", "Better"), leads),
        ],
        [
            Plot(
                f"ROC at lambda {each.sparsity_factor:g}",
                plots.roc_plot(
                    {"Robust PCA": (malignant, each.robust), "PCA": (malignant, each.classical)}
                ),
            )
            for each in shown
        ],
    )
