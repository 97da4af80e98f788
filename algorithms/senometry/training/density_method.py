"""Density on a site's data: one result a study, judged by quadratic kappa."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry import agreement
from senometry.agreement import bootstrap, kappa_interval, proportion
from senometry.arrays import Floats
from senometry.density import FEATURE_NAMES, CutPoints, DensityModel, TextureScale, measure
from senometry.density.rules import expected_grade
from senometry.errors import TrainingDataError, UnusableImageError
from senometry.images import Mammogram
from senometry.results import CATEGORIES, DensityResult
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
from senometry.training.method import Measure, Method
from senometry.training.report import Plot, Section, Table
from senometry.training.samples import Progress, Sample, Score
from senometry.training.survey import Run, Surveyed

Samples = Sequence[Sample[Mammogram]]

_NAMES = {"naive-bayes": "Naive Bayesian", "mahalanobis": "Mahalanobis Bayesian", "lda": "LDA"}
_MEANING = {
    "by patient": "by patient (holds for new patients)",
    "leave-one-ROI-out": "leave-one-ROI-out (not for new patients)",
}


def _grades(labels: ArrayLike) -> NDArray[np.intp]:
    return np.asarray(np.searchsorted(CATEGORIES, labels))


class DensityMethod(Method):
    task = "density"
    title = "Breast density"
    measures: ClassVar[Mapping[str, Measure]] = {
        "Quadratic kappa": Measure(lambda labels, called: agreement.kappa(_grades(labels), called)),
        "Exact agreement": Measure(lambda labels, called: np.mean(_grades(labels) == called)),
        "Dense or not, agreement": Measure(
            lambda labels, called: np.mean(_grades(labels) // 2 == called // 2)
        ),
    }

    def load(self, folder: Path | None, classifier: str, calibration: Path | None) -> DensityModel:
        return DensityModel.load(folder, classifier=classifier, calibration=calibration)

    def train(self, samples: Samples, out: Path, network: bool, progress: Progress) -> None:
        density.train(samples, out, network=network, progress=progress)

    def scores(self, model: DensityModel, samples: Samples, run: Run) -> list[Score]:
        return [score for score, _ in _studies(model, samples, run)]

    def calibrate(self, model: DensityModel, raw_scores: Floats, labels: NDArray[Any]) -> CutPoints:
        return density.calibrate(model, raw_scores, labels.tolist())

    def verdicts(
        self, model: DensityModel, calibration: CutPoints | None, raw_scores: Floats
    ) -> Floats:
        cut_points = calibration or model.cut_points
        if cut_points is None:
            # The raw score of one of the paper's classifiers is the expected grade, from 1 to 4.
            return np.floor(raw_scores - 0.5).clip(0, 3)
        return expected_grade(cut_points.probabilities(raw_scores)).astype(np.float64)

    def accuracy(self, model: DensityModel, samples: Samples, run: Run) -> Section:
        studies = _studies(model, samples, run)
        if not studies:
            raise run.omissions.nothing_left()
        patients = [score.patient for score, _ in studies]
        truth = _grades([score.label for score, _ in studies])
        called = _grades([result.density.category for _, result in studies])
        probabilities = np.array([result.density.probabilities for _, result in studies])
        grade = [result.density.score for _, result in studies]
        dense, called_dense = truth >= 2, called >= 2
        error = bootstrap(agreement.calibration_error, truth, probabilities, patients=patients)
        figures = {
            "Quadratic kappa": kappa_interval(truth, called, patients=patients),
            "Exact agreement": proportion(truth == called, patients=patients),
            "Within one category": proportion(abs(truth - called) <= 1, patients=patients),
            "Dense (c, d) or not: kappa": kappa_interval(dense, called_dense, 2, patients=patients),
            "Dense or not: agreement": proportion(dense == called_dense, patients=patients),
            "Dense or not: AUC": bootstrap(agreement.auc, dense, grade, patients=patients),
            "Calibration error": error,
        }
        caption = f"Studies: {len(studies):,}; patients: {len(set(patients)):,}"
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


def measure_rois(samples: Samples, scale: TextureScale, run: Run) -> Rois:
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


def _studies(model: DensityModel, samples: Samples, run: Run) -> list[tuple[Score, DensityResult]]:
    by_study = defaultdict(list)
    for sample, view in run.each("Reading images", samples, lambda s: (s, model.read(s.load()))):
        by_study[sample.patient, sample.study].append((sample, view))
    studies = []
    for views in by_study.values():
        result = model.combine([view for _, view in views])
        densest = max((sample for sample, _ in views), key=lambda sample: sample.label)
        studies.append((densest.scored(result.raw_score), result))
    return studies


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
