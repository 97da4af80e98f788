"""The figures in the lesion model card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from senometry.agreement import auc, bootstrap, dice, proportion
from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion import LesionModel, sample_frames
from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.finder import Finder
from senometry.lesion.outlines import fill, trace
from senometry.lesion.scan import Scan
from senometry.lesion.scanarea import find_scan_areas
from senometry.modelfiles import Network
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


def print_measured(network: Network, calipers: CaliperFinder, samples: Samples) -> None:
    """Print the Dice of ``network`` on the largest lesion, with drawn calipers and without."""
    rows = defaultdict(list)
    for sample in samples:
        if sample.label != "normal" and sample.mask:
            try:
                overlaps = [_overlap(network, calipers, sample, count) for count in (0, 2)]
            except UnusableImageError:
                continue
            rows[sample.source].append((sample.patient, *overlaps))
    for source, of_source in rows.items():
        patients, unaided, measured = map(np.array, zip(*of_source, strict=True))
        print(f"\n{source}, by a network that never saw it")
        _print_share("Measured lesions outlined", measured > 0, patients)
        for title, values in (("with calipers", measured), ("without", unaided)):
            print(f"   Dice {title}: {bootstrap(np.mean, values, patients=patients):.3f}")


def _overlap(
    network: Network, calipers: CaliperFinder, sample: Sample[Sonogram], distances: int
) -> float:
    assert sample.mask
    image, drawn = sample.load(), sample.mask()
    drawn = fill(trace(drawn)[0], drawn.shape)
    rng = np.random.default_rng(list(sample.name.encode()))
    shown = np.asarray(cv2.cvtColor(image.pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    style = CaliperStyle.random(rng)
    for ends in diameters(drawn.view(np.uint8), rng)[:distances]:
        draw_measurement(shown, ends, style, rng)
    grey = np.asarray(cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY), np.uint8)
    image = replace(image, pixels=grey, colour=shown)
    area = max(find_scan_areas(image), key=lambda area: drawn[area.slices].sum())
    scan = Scan.cut(image, area, calipers.find(image, area))
    finder = Finder(network, scan.pixels)
    found = finder.measured(scan.from_image(scan.calipers)) if distances else finder.unmarked()[:1]
    return max((dice(each.mask, scan.cut_mask(drawn)) for each in found), default=0)


def _print_share(title: str, hits: Sequence[bool] | np.ndarray, patients: ArrayLike) -> None:
    print(f"   {title}: {proportion(hits, patients=patients):.3f} of {len(hits)}")
