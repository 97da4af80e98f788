"""The figures in the lesion model card."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from senometry.agreement import auc, bootstrap, dice, proportion
from senometry.images import Sonogram
from senometry.lesion import LesionModel, sample_frames
from senometry.lesion.outlines import fill, trace
from senometry.training.lesion.accuracy import image_accuracy, read_images
from senometry.training.lesion.graphics import CaliperStyle, diameters, draw_measurement
from senometry.training.lesion.public import CINE, PublicSets, Samples
from senometry.training.samples import Sample
from senometry.training.survey import Run


def print_hospital(name: str, model: LesionModel, sets: PublicSets, sources: Sequence[str]) -> None:
    """Print every figure that a hospital's ``sources`` allow."""
    samples = sets.labelled(sources)
    print_accuracy(name, model, samples)
    if CINE in sources:
        _print_loops(model, sets)
    lesions = [each for each in samples if each.mask and each.label != "normal"]
    if unmarked := [each for each in lesions if each.extra.get("marks") != "1"]:
        _print_measured(model, unmarked)


def print_accuracy(name: str, model: LesionModel, samples: Samples) -> None:
    """Print what ``senonode evaluate`` would say of ``model``."""
    run = Run()
    rows = [replace(sample, extra={"row": str(number)}) for number, sample in enumerate(samples)]
    images = read_images(model, rows, run)
    for table in (*image_accuracy(images).tables, *run.omissions.tables()):
        print(f"\n{name}: {table.caption}")
        for row in table.rows:
            print("  ", *row, sep=" | ")


def _print_loops(model: LesionModel, sets: PublicSets) -> None:
    """Read each sweep as a loop, and then only its normal frames, if it has three."""
    normal = {sample.name for sample in sets.frames if sample.label == "normal"}
    sweeps = defaultdict(list)
    for sample in sorted(sets.sweeps, key=lambda sample: int(sample.extra["frame"])):
        sweeps[sample.study].append(sample)

    def score(frames: Samples) -> float:
        chosen = [frames[index].load() for index in sample_frames(len(frames))]
        lesions = model.read_loop(chosen).lesions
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


def _print_measured(model: LesionModel, samples: Samples) -> None:
    """Draw two crossed distances, in a random style, on each sample's lesion; print the Dice."""
    rows = Run().each("Measuring", samples, partial(_measured, model))
    patients, overlaps = map(np.array, zip(*rows, strict=True))
    print("\nDrawn calipers")
    _print_share("Lesions reported as measured", overlaps > 0, patients)
    print(f"   Dice, a miss counting 0: {bootstrap(np.mean, overlaps, patients=patients):.3f}")


def _measured(model: LesionModel, sample: Sample[Sonogram]) -> tuple[str, float]:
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
    return sample.patient, max((dice(mask, drawn) for mask in outlines), default=0)


def _print_share(title: str, hits: Sequence[bool] | np.ndarray, patients: ArrayLike) -> None:
    print(f"   {title}: {proportion(hits, patients=patients):.3f} of {len(hits)}")
