"""How well the ultrasound model does on labelled cases, where a missed lesion is an error."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from senometry import agreement
from senometry.agreement import Estimate, bootstrap, proportion
from senometry.images import Sonogram
from senometry.lesion import LesionCalibration, LesionModel
from senometry.lesion.outlines import fill
from senometry.results import BANDS, ScanReading, band_of
from senometry.training import plots
from senometry.training.report import Plot, Section, Table
from senometry.training.samples import Sample, Score
from senometry.training.survey import Run

_LABELS = ("normal", "benign", "malignant")
"""From the least grave to the gravest."""
_RANGES = ("2% or less", "over 2 to 10%", "over 10 to 50%", "over 50 to under 95%", "95% or more")
_SET_SIZE = 10


@dataclass(frozen=True)
class ReadImage:
    """A labelled image, and what the model reports of it when it stands alone."""

    sample: Sample[Sonogram]
    model: LesionModel
    reading: ScanReading
    dice: float | None
    """Of everything reported with the reader's outline, if there is one."""

    @property
    def measured(self) -> bool:
        """Whether calipers mark a lesion in it."""
        return any(lesion.marked_by for lesion in self.reading.lesions)


def read_images(
    model: LesionModel, samples: Sequence[Sample[Sonogram]], run: Run
) -> list[ReadImage]:
    """Read each sample as the node would, without the reader's outline."""

    def read(sample: Sample[Sonogram]) -> ReadImage:
        reading, dice = model.read(sample.load()), None
        if sample.mask and (drawn := sample.mask()).any():
            found = np.zeros_like(drawn)
            for lesion in reading.lesions:
                found |= fill(lesion.outline, drawn.shape)
            dice = agreement.dice(found, drawn)
        return ReadImage(sample, model, reading, dice)

    return run.each("Reading images", samples, read)


def by_row(images: Sequence[ReadImage]) -> list[list[ReadImage]]:
    """The images that each row of the table names: one, or a whole study's."""
    return _grouped(images, lambda sample: sample.extra.get("row", sample.name))


def joint_score(images: Sequence[ReadImage]) -> Score:
    """The gravest label among ``images``, and their most suspicious lesion as one examination."""
    readings = images[0].model.combine([image.reading for image in images])
    scores = [lesion.raw_score for reading in readings for lesion in reading.lesions]
    gravest = max((image.sample for image in images), key=lambda each: _LABELS.index(each.label))
    return gravest.scored(max(scores, default=np.nan))


def image_accuracy(images: Sequence[ReadImage]) -> Section:
    """The accuracy for each row of the table, for each image, and for each examination."""
    cases = case_accuracy(images[0].model.calibration, [joint_score(row) for row in by_row(images)])
    examinations = (
        "An examination is all the labelled images of a study, or of a patient where the table "
        "names no study, and takes the gravest of their labels. The bar for an unmarked lesion "
        f"rises with their number. The sets of {_SET_SIZE} are made of the normal images in turn."
    )
    tables = [*cases.tables, _image_table(images), _examination_table(images)]
    return Section(cases.title, [*cases.paragraphs, examinations], tables, cases.plots)


def case_accuracy(calibration: LesionCalibration, scores: Sequence[Score]) -> Section:
    """The accuracy of ``scores``, each that of a case's most suspicious lesion, or NaN."""
    patients = np.array([score.patient for score in scores])
    truth = np.array([_LABELS.index(score.label) for score in scores])
    raw_scores = np.array([score.raw_score for score in scores])
    reported = np.isfinite(raw_scores)
    normal, benign, malignant = (truth == index for index in range(3))
    stated = np.array([calibration.probability(raw) for raw in np.nan_to_num(raw_scores)])
    called = np.select([~reported, stated < calibration.threshold], [0, 1], 2)
    # A missed lesion ranks as wrongly as it can, whichever kind it is.
    ranks = np.where(reported, stated, np.where(malignant, -1, 2))
    assessed = reported & ~normal

    def share(hits: NDArray[np.bool_], among: NDArray[np.bool_]) -> Estimate:
        return proportion(hits[among], patients=patients[among])

    def judged(statistic: Any, values: NDArray[Any], among: NDArray[np.bool_]) -> Estimate:
        return bootstrap(statistic, malignant[among], values[among], patients=patients[among])

    figures = {
        "AUC": judged(agreement.auc, ranks, ~normal),
        "Sensitivity": share(called == 2, malignant),
        "Specificity": share(called == 1, benign),
        "Malignant lesions reported": share(reported, malignant),
        "Benign lesions reported": share(reported, benign),
        "Normal cases with a reported lesion": share(reported, normal),
        "AUC among reported lesions": judged(agreement.auc, stated, assessed),
        "Calibration error among them": judged(agreement.calibration_error, stated, assessed),
    }
    bands = np.array([band_of(probability) for probability in stated])
    band_rows = []
    for band, expected in zip(BANDS, _RANGES, strict=True):
        members = assessed & (bands == band)
        band_rows.append((band, expected, f"{members.sum():,}", f"{share(malignant, members):.3f}"))
    curves = {
        "All": (malignant[~normal], ranks[~normal]),
        "Reported": (malignant[assessed], stated[assessed]),
    }
    counts = agreement.confusion(truth, called, 3)
    return Section(
        "Accuracy on new patients",
        [
            "A case is a row of the table, and its most suspicious reported lesion decides. A "
            "lesion that is not reported counts as an error in the AUC, sensitivity and "
            "specificity, and has a Dice of 0. Sensitivity and specificity are those of the "
            f"paper's verdict, which is malignant from {calibration.threshold:.1%} and is in no "
            "report."
        ],
        [
            Table(f"Cases: {len(scores):,}; patients: {len(set(patients)):,}", (), _rows(figures)),
            Table(
                "Cancers among the reported lesions of each BI-RADS band",
                ("Band", "Its range", "Lesions", "Share malignant"),
                band_rows,
            ),
        ],
        [
            Plot(
                "Confusion matrix",
                plots.confusion_plot(counts, _LABELS, ("none reported", *_LABELS[1:])),
            ),
            Plot("ROC", plots.roc_plot(curves)),
            Plot(
                "Reliability among reported lesions",
                plots.reliability_plot(malignant[assessed], stated[assessed]),
            ),
        ],
    )


def _image_table(images: Sequence[ReadImage]) -> Table:
    def reported(among: Sequence[ReadImage]) -> Estimate:
        hits = [bool(image.reading.lesions) for image in among]
        return proportion(hits, patients=[image.sample.patient for image in among])

    def dice(among: Sequence[ReadImage]) -> Estimate:
        drawn = [image for image in among if image.dice is not None]
        overlaps = np.array([image.dice for image in drawn], float)
        return bootstrap(np.mean, overlaps, patients=[image.sample.patient for image in drawn])

    normal = [image for image in images if image.sample.label == "normal"]
    cancers = [image for image in images if image.sample.label == "malignant"]
    figures = {
        "Normal images with a reported lesion": reported(normal),
        "Cancers without calipers reported": reported([i for i in cancers if not i.measured]),
        "Dice with the reader's outline": dice(images),
        "Dice of lesions between calipers": dice([image for image in images if image.measured]),
    }
    return Table(f"Images, each by itself: {len(images):,}", (), _rows(figures))


def _examination_table(images: Sequence[ReadImage]) -> Table:
    studies = _grouped(images, lambda sample: (sample.patient, sample.study))
    scores = [joint_score(study) for study in studies]
    normal = [image for study in studies for image in study if image.sample.label == "normal"]
    starts = range(0, len(normal) - _SET_SIZE + 1, _SET_SIZE)
    groups = {
        f"{label.capitalize()} examinations": [score for score in scores if score.label == label]
        for label in _LABELS
    }
    groups[f"Sets of {_SET_SIZE} normal images"] = [
        joint_score(normal[start : start + _SET_SIZE]) for start in starts
    ]
    rows = []
    for name, group in groups.items():
        hits = [np.isfinite(score.raw_score) for score in group]
        share = proportion(hits, patients=[score.patient for score in group])
        rows.append((name, f"{len(group):,}", f"{share:.3f}"))
    return Table("Whole examinations", ("", "Count", "Share with a reported lesion"), rows)


def _grouped(
    images: Sequence[ReadImage], key: Callable[[Sample[Sonogram]], Hashable]
) -> list[list[ReadImage]]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image.sample)].append(image)
    return list(groups.values())


def _rows(figures: dict[str, Estimate]) -> list[tuple[str, str]]:
    return [(name, f"{figure:.3f}") for name, figure in figures.items()]
