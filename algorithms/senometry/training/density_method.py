"""Density on a site's data: one result a study, judged by quadratic kappa."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry import agreement
from senometry.agreement import bootstrap, kappa_interval, proportion
from senometry.arrays import Floats
from senometry.density import FEATURE_NAMES, DensityCalibration, DensityModel, TextureScale, measure
from senometry.density.averaging import study_features
from senometry.density.rules import expected_grade
from senometry.errors import TrainingDataError, UnusableImageError
from senometry.images import Mammogram
from senometry.results import CATEGORIES
from senometry.training import density, plots
from senometry.training.density_paper import (
    GROUPINGS,
    LEVELS,
    VALIDATIONS,
    Agreement,
    DensityExperiments,
    Rois,
    density_experiments,
)
from senometry.training.folds import patient_folds
from senometry.training.method import Fit, Measure, Method
from senometry.training.report import Plot, Section, Table
from senometry.training.samples import Progress, Sample, Score
from senometry.training.survey import Run, Surveyed

Mammograms = Sequence[Sample[Mammogram]]

_NAMES = {"naive-bayes": "Naive Bayesian", "mahalanobis": "Mahalanobis Bayesian", "lda": "LDA"}
_MEANING = {
    "by patient": "by patient (holds for new patients)",
    "leave-one-ROI-out": "leave-one-ROI-out (not for new patients)",
}


def _grades(labels: ArrayLike) -> NDArray[np.intp]:
    return np.asarray(np.searchsorted(CATEGORIES, labels))


def _kappa(labels: NDArray[Any], verdicts: Floats) -> float:
    return agreement.kappa(_grades(labels), verdicts[:, 0])


def _ranked_probability_score(labels: NDArray[Any], verdicts: Floats) -> float:
    beyond = _grades(labels)[:, None] > np.arange(len(CATEGORIES) - 1)
    return float(np.mean((verdicts[:, 1:] - beyond) ** 2))


class DensityMethod(Method):
    """An input is a study's raw score, then its features if every study has them.

    A verdict is the category from 0 to 3, then the probabilities of being beyond a, b and c.
    """

    task = "density"
    title = "Breast density"
    # Kappa jumps as single studies cross a boundary, and so needs far more studies to show a gain.
    deciding = "Ranked probability score (lower is better)"
    confidence = 0.8
    measures: ClassVar[Mapping[str, Measure]] = {
        "Quadratic kappa": Measure(_kappa),
        "Exact agreement": Measure(lambda labels, found: np.mean(_grades(labels) == found[:, 0])),
        "Dense or not, agreement": Measure(
            lambda labels, found: np.mean(_grades(labels) // 2 == found[:, 0] // 2)
        ),
        deciding: Measure(_ranked_probability_score, lower_is_better=True),
    }

    def load(self, folder: Path | None, classifier: str, calibration: Path | None) -> DensityModel:
        """The density model, as the node would load it."""
        return DensityModel.load(folder, classifier=classifier, calibration=calibration)

    def train(self, samples: Mammograms, out: Path, network: bool, progress: Progress) -> None:
        """Fit a density model into the folder ``out``."""
        density.train(samples, out, network=network, progress=progress)

    def scores(self, model: DensityModel, samples: Mammograms, run: Run) -> list[Score]:
        """One for each study, with the densest of its images' labels."""
        by_study = defaultdict(list)
        read = run.each("Reading images", samples, lambda s: (s, model.read(s.load())))
        for sample, view in read:
            by_study[sample.patient, sample.study].append((sample, view))
        scores = []
        for study in by_study.values():
            own, views = zip(*study, strict=True)
            densest = max(own, key=lambda sample: sample.label)
            score = densest.scored(model.combine(views).raw_score, views)
            kinds = {sample.extra.get("mammogram_kind", "") for sample in own}
            scores.append(score if len(kinds) == 1 else replace(score, kind="both"))
        return scores

    def carried_score(self, model: DensityModel, raw_score: float, made_by: str) -> float | None:
        """The shipped models rank breasts so alike that boundaries carry from one to the next."""
        return model.carried_score(raw_score, made_by)

    def inputs(self, model: DensityModel, scores: Sequence[Score]) -> Floats:
        """Shape (studies, 1), or (studies, 1 + features)."""
        raw_scores = np.array([[score.raw_score] for score in scores])
        if not all(score.views and all(view.features for view in score.views) for score in scores):
            return raw_scores
        features = [study_features(score.views, model.combine(score.views)) for score in scores]
        return np.hstack([raw_scores, features])

    def remedies(self, inputs: Floats) -> Mapping[str, Fit]:
        """New boundaries and, where there are features, a corrected last layer too."""
        remedies: dict[str, Fit] = {"New boundaries": self.calibrate}
        if inputs.shape[1] > 1:
            remedies["A corrected last layer"] = _correct
        return remedies

    def calibrate(
        self, model: DensityModel, raw_scores: Floats, labels: NDArray[Any]
    ) -> DensityCalibration:
        """New boundaries alone."""
        return density.calibrate(model, raw_scores[:, 0], labels.tolist())

    def verdicts(
        self, model: DensityModel, calibration: DensityCalibration | None, raw_scores: Floats
    ) -> Floats:
        """Shape (studies, 4)."""
        scores = raw_scores[:, 0]
        if calibration and calibration.correction:
            scores = scores + [calibration.correction(row) for row in raw_scores[:, 1:].tolist()]
        if cut_points := calibration or model.cut_points:
            probabilities = cut_points.probabilities(scores)
            beyond = 1 - probabilities.cumsum(axis=1)[:, :-1]
            return np.column_stack([expected_grade(probabilities), beyond])
        # The raw score of one of the paper's classifiers is the expected grade, from 1 to 4.
        beyond = np.subtract.outer(scores, (1, 2, 3)).clip(0, 1)
        return np.column_stack([np.floor(scores - 0.5).clip(0, 3), beyond])

    def objection(self, labels: NDArray[Any], before: Floats, after: Floats) -> str:
        """Reports give categories, so those must improve too."""
        if _kappa(labels, after) > _kappa(labels, before):
            return ""
        return "The probabilities improve, but there is no gain in quadratic kappa."

    def accuracy(self, model: DensityModel, samples: Mammograms, run: Run) -> Section:
        """Read the images, and judge one result a study."""
        scores = self.scores(model, samples, run)
        if not scores:
            raise run.omissions.nothing_left()
        return self.stored_accuracy(model, scores)

    def stored_accuracy(self, model: DensityModel, scores: Sequence[Score]) -> Section:
        """Judge one result a study, combined from each score's ``views``."""
        results = [model.combine(score.views) for score in scores]
        patients = np.array([score.patient for score in scores])
        truth = _grades([score.label for score in scores])
        called = _grades([result.density.category for result in results])
        probabilities = np.array([result.density.probabilities for result in results])
        grade = [result.density.score for result in results]
        flagged = np.array([result.borderline is not None for result in results])
        dense, called_dense = truth >= 2, called >= 2
        error = bootstrap(agreement.calibration_error, truth, probabilities, patients=patients)
        figures = {
            "Quadratic kappa": kappa_interval(truth, called, patients=patients),
            "Exact agreement": proportion(truth == called, patients=patients),
            "Within one category": proportion(abs(truth - called) <= 1, patients=patients),
            "Dense (c, d) or not: kappa": kappa_interval(dense, called_dense, 2, patients=patients),
            "Dense or not: agreement": proportion(dense == called_dense, patients=patients),
            "Dense women called dense": proportion(called_dense[dense], patients=patients[dense]),
            "Other women called not dense": proportion(
                ~called_dense[~dense], patients=patients[~dense]
            ),
            "Dense or not: AUC": bootstrap(agreement.auc, dense, grade, patients=patients),
            "Flagged as borderline": proportion(flagged, patients=patients),
            "Dense or not: agreement where not flagged": proportion(
                (dense == called_dense)[~flagged], patients=patients[~flagged]
            ),
            "Calibration error": error,
        }
        caption = f"Studies: {len(scores):,}; patients: {len(set(patients)):,}"
        curves = {
            f"{CATEGORIES[cut - 1]} | {CATEGORIES[cut]}": (truth >= cut, grade) for cut in (1, 2, 3)
        }
        counts = agreement.confusion(truth, called)
        return Section(
            "Accuracy on new patients",
            [
                "Each study has one category, as in a report. Where the labels of its images "
                "differ, the densest is its label."
            ],
            [Table(caption, (), [(name, f"{figure:.3f}") for name, figure in figures.items()])],
            [
                Plot("Confusion matrix", plots.confusion_plot(counts, CATEGORIES, CATEGORIES)),
                Plot("ROC at each boundary", plots.roc_plot(curves)),
                Plot(
                    "Reliability of the likeliest category",
                    plots.reliability_plot(truth, probabilities),
                ),
            ],
        )

    def paper(self, images: Sequence[Surveyed], run: Run) -> list[Section]:
        """Table 4 and Figure 3 of Castella et al., on these images."""
        spacings = [max(image.spacing_mm) for image in images if image.spacing_mm]
        scale = TextureScale.for_spacing(float(np.median(spacings)))
        rois = measure_rois([image.sample for image in images], scale, run)
        found = density_experiments(rois, run.progress)
        introduction = [
            "The three classifiers of Castella et al. (2007) are fitted afresh on these images, "
            f"so the loaded model plays no part: {len(rois.grades):,} ROIs of "
            f"{len(set(rois.patients)):,} patients, measured at {scale.spacing_mm:g} mm with "
            f"blocks of {scale.block} pixels.",
            f"Validation by patient has {len(set(rois.folds))} folds, and selects features "
            "inside each. Leave-one-ROI-out is the paper's: the tested patient's other ROIs are "
            "in the training set, so it serves only for comparison with the paper.",
        ]
        return [Section("The paper's method", introduction, _tables(found), [_figure_3(found)])]


def measure_rois(samples: Mammograms, scale: TextureScale, run: Run) -> Rois:
    """Place and measure every sample's ROIs. ``TrainingDataError`` if there are none."""

    def of_sample(sample: Sample[Mammogram]) -> list[tuple[Sample[Mammogram], str, Floats]]:
        image = sample.load()
        if not len(features := measure(image, scale).features):
            raise UnusableImageError("the breast has no room for a region of interest")
        return [(sample, image.view, row) for row in features]

    rows = [row for found in run.each("Measuring texture", samples, of_sample) for row in found]
    if not rows:
        raise TrainingDataError("No image has a region of interest.")
    owners, views, features = zip(*rows, strict=True)
    patients, grades = np.array([s.patient for s in owners]), _grades([s.label for s in owners])
    return Rois(
        features=np.array(features),
        grades=grades,
        patients=patients,
        studies=np.array([sample.study for sample in owners]),
        mammograms=np.array([sample.name for sample in owners]),
        views=np.array(views),
        folds=patient_folds(patients, grades, [sample.fold for sample in owners]),
    )


def _correct(model: DensityModel, inputs: Floats, labels: NDArray[Any]) -> DensityCalibration:
    return density.calibrate(model, inputs[:, 0], labels.tolist(), inputs[:, 1:])


def _cell(found: Agreement) -> str:
    return f"{found.kappa:.2f}, {found.exact.value:.0%}"


def _tables(found: DensityExperiments) -> list[Table]:
    averaging = [
        Table(
            f"Table 4, {_MEANING[validation]}: quadratic kappa and exact agreement",
            ("Classifier", "Each ROI", "Per mammogram", "Per left and right pair", "Per study"),
            [
                (title, *(_cell(found.averaging[validation, name, level]) for level in LEVELS))
                for name, title in _NAMES.items()
            ],
        )
        for validation in VALIDATIONS
    ]
    two_class = [
        Table(
            f"Dense or not, per pair, {_MEANING[validation]}: kappa and agreement",
            ("Classifier", *(f"Grouped {grouping}" for grouping in GROUPINGS)),
            [
                (title, *(_cell(found.two_class[validation, name, when]) for when in GROUPINGS))
                for name, title in _NAMES.items()
            ],
        )
        for validation in VALIDATIONS
    ]
    best = Table(
        "The best features by Fisher's criterion, and their kappa per pair, by patient",
        ("Features, chosen on all ROIs", *_NAMES.values()),
        [
            (
                ", ".join(FEATURE_NAMES[column] for column in found.best_features[count]),
                *(f"{found.feature_counts['by patient', name, count]:.2f}" for name in _NAMES),
            )
            for count in (2, 5)
        ],
    )
    return [*averaging, *two_class, best]


def _figure_3(found: DensityExperiments) -> Plot:
    panels = {
        _MEANING[validation]: {
            title: {n: found.feature_counts[validation, name, n] for n in found.best_features}
            for name, title in _NAMES.items()
        }
        for validation in VALIDATIONS
    }
    return Plot("Kappa per pair against the number of features", plots.feature_count_plot(panels))
