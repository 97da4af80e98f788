"""The figures in the lesion model card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from senometry.agreement import auc, bootstrap, dice, proportion
from senometry.images import Sonogram
from senometry.lesion import LesionModel, sample_frames
from senometry.lesion.measurements import crossed_measurements
from senometry.lesion.outlines import fill, trace
from senometry.lesion.views import Window
from senometry.training.lesion.accuracy import image_accuracy, read_images
from senometry.training.lesion.graphics import CaliperStyle, diameters, draw_measurement
from senometry.training.lesion.public import PublicSets, Samples
from senometry.training.samples import Sample
from senometry.training.survey import Run


def print_shenzhen(name: str, models: Mapping[int, Path], sets: PublicSets) -> None:
    """Print the accuracy on the stills and the normal frames, each read by its fold's model."""
    samples = sets.stills + [sample for sample in sets.frames if sample.label == "normal"]
    tests = defaultdict(list)
    for number, sample in enumerate(samples):
        tests[models[sample.fold or 0]].append(replace(sample, extra={"row": str(number)}))
    print_accuracy(name, tests)


def print_accuracy(name: str, tests: Mapping[Path, Samples]) -> None:
    """Measure the model in each folder on its samples, and print the pooled tables."""
    run = Run()
    models = {folder: LesionModel.load(folder) for folder in tests}
    images = [
        image for folder in tests for image in read_images(models[folder], tests[folder], run)
    ]
    for table in (*image_accuracy(images).tables, *run.omissions.tables()):
        print(f"\n{name}: {table.caption}")
        for row in table.rows:
            print("  ", *row, sep=" | ")


def print_loops(models: Mapping[int, Path], sets: PublicSets) -> None:
    """Read each sweep as a loop, and then only its normal frames, if it has three."""
    normal = {sample.name for sample in sets.frames if sample.label == "normal"}
    loaded = {fold: LesionModel.load(folder) for fold, folder in models.items()}
    sweeps = defaultdict(list)
    for sample in sorted(sets.sweeps, key=lambda sample: int(sample.extra["frame"])):
        sweeps[sample.study].append(sample)

    def score(frames: Samples) -> float:
        chosen = [frames[index].load() for index in sample_frames(len(frames))]
        lesions = loaded[frames[0].fold or 0].read_loop(chosen).lesions
        return lesions[0].raw_score if lesions else np.nan

    scores = np.array([score(frames) for frames in sweeps.values()])
    patients = np.array([frames[0].patient for frames in sweeps.values()])
    malignant = np.array([frames[0].label == "malignant" for frames in sweeps.values()])
    reported = np.isfinite(scores)
    print("\nLoops")
    _print_share("Sweeps of a cancer reported", reported[malignant], patients[malignant])
    _print_share("Sweeps of a benign lesion reported", reported[~malignant], patients[~malignant])
    area = bootstrap(auc, malignant[reported], scores[reported], patients=patients[reported])
    print(f"   AUC among them: {area:.3f}")
    quiet = [[each for each in frames if each.name in normal] for frames in sweeps.values()]
    quiet = [frames for frames in quiet if len(frames) >= 3]
    hits = [np.isfinite(score(frames)) for frames in quiet]
    _print_share("Loops of normal frames reported", hits, [frames[0].patient for frames in quiet])


def print_measured(folder: Path, samples: Samples) -> None:
    """Draw two crossed distances, in a random style, on each sample's lesion, and print the Dice.

    The network has learnt these outlines. The oval through the located calipers owes it nothing.
    """
    model = LesionModel.load(folder)
    lesions = [sample for sample in samples if sample.label != "normal"]
    rows = Run().each("Measuring", lesions, partial(_measured, model))
    patients, outlined, oval = map(np.array, zip(*rows, strict=True))
    print("\nDrawn calipers")
    _print_share("Lesions reported as measured", outlined > 0, patients)
    for title, values in (("the outline", outlined), ("the oval alone", oval)):
        print(f"   Dice of {title}: {bootstrap(np.mean, values, patients=patients):.3f}")


def _measured(model: LesionModel, sample: Sample[Sonogram]) -> tuple[str, float, float]:
    assert sample.mask
    image, drawn = sample.load(), sample.mask()
    drawn = fill(trace(drawn)[0], drawn.shape)
    rng = np.random.default_rng(list(sample.name.encode()))
    shown = np.asarray(cv2.cvtColor(image.pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    style = CaliperStyle.random(rng)
    for ends in diameters(drawn.view(np.uint8), rng):
        draw_measurement(shown, ends, style, rng)
    grey = np.asarray(cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY), np.uint8)
    reading = model.read(replace(image, pixels=grey, colour=shown))
    outlines = [fill(each.outline, drawn.shape) for each in reading.lesions if each.marked_by]
    crossed, _ = crossed_measurements(np.reshape(reading.calipers, (-1, 2)))
    ovals = [each.radii(Window(0, 0, *drawn.shape[::-1])) <= 1 for each in crossed]
    outlined, oval = (
        max((dice(mask, drawn) for mask in masks), default=0) for masks in (outlines, ovals)
    )
    return sample.patient, outlined, oval


def _print_share(title: str, hits: Sequence[bool] | np.ndarray, patients: ArrayLike) -> None:
    print(f"   {title}: {proportion(hits, patients=patients):.3f} of {len(hits)}")
