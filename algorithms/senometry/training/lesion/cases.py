"""Labelled images as the network is trained on them, and what it then observes in them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from senometry.agreement import dice
from senometry.arrays import Floats
from senometry.errors import TrainingDataError, UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.features import outline_features
from senometry.lesion.finder import Finder
from senometry.lesion.outlines import trace
from senometry.lesion.scan import Scan
from senometry.lesion.scanarea import find_scan_areas
from senometry.lesion.views import Pixels
from senometry.modelfiles import Network
from senometry.training.samples import Progress, Sample

logger = logging.getLogger(__name__)

_SAME_LESION_DICE = 0.4


@dataclass(frozen=True, eq=False)
class Case:
    """A sample's scan at working size. ``mask`` is None for a lesion that nobody outlined."""

    sample: Sample[Sonogram]
    pixels: Pixels
    mask: Pixels | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """What the network made of a case."""

    sample: Sample[Sonogram]
    confidence: float
    """In the labelled lesion or, on a normal scan, in the likeliest false one; -inf for none."""
    features: Floats | None = None
    suspicion: Floats | None = None


def prepare(samples: Sequence[Sample[Sonogram]], progress: Progress) -> list[Case]:
    """Cut out each sample's scan, leaving out those that the model would refuse.

    Raises ``TrainingDataError`` if that is most of them.
    """
    cases, faults = [], []
    for done, sample in enumerate(samples, 1):
        progress("Finding the scans", done, len(samples))
        if sample.extra.get("doppler") == "1":
            continue
        try:
            cases.append(_case(sample))
        except UnusableImageError as fault:
            faults.append(fault)
    if len(faults) > len(cases):
        raise TrainingDataError(f"most of the images cannot be used; for one, {faults[0]}")
    if faults:
        logger.warning("%d images are left out; for one, %s", len(faults), faults[0])
    return cases


def _case(sample: Sample[Sonogram]) -> Case:
    image = sample.load()
    areas = find_scan_areas(image)
    if sample.label == "normal" or sample.mask is None:
        pixels = Scan.cut(image, areas[0]).pixels
        return Case(sample, pixels, np.zeros_like(pixels) if sample.label == "normal" else None)
    drawn = sample.mask()
    scan = Scan.cut(image, max(areas, key=lambda area: drawn[area.slices].sum()))
    mask = scan.cut_mask(drawn)
    if not mask.any():
        raise UnusableImageError("the mask marks nothing inside the scan area")
    return Case(sample, scan.pixels, mask)


def observe(network: Path, cases: Sequence[Case], progress: Progress) -> list[Observation]:
    """Outline each case with the ONNX file ``network``, and measure its labelled lesion."""
    loaded, observations = Network(network.read_bytes()), []
    for done, case in enumerate(cases, 1):
        progress("Outlining and measuring", done, len(cases))
        try:
            observations.append(_observe(Finder(loaded, case.pixels), case))
        except UnusableImageError as fault:
            logger.warning("An image is left out: %s", fault)
    return observations


def _observe(finder: Finder, case: Case) -> Observation:
    found = finder.unmarked(-np.inf)
    if case.mask is not None and case.mask.any():
        found = [each for each in found if dice(each.mask, case.mask) >= _SAME_LESION_DICE]
    found.sort(key=lambda candidate: -candidate.presence)
    confidence = found[0].presence if found else -np.inf
    if case.sample.label == "normal" or (not found and case.mask is None):
        return Observation(sample=case.sample, confidence=confidence)
    # The classifiers will meet automatic outlines, so they learn from those wherever they can.
    lesion = found[0] if found else finder.drawn(trace(np.asarray(case.mask))[0])
    return Observation(
        sample=case.sample,
        confidence=confidence,
        features=outline_features(case.pixels, lesion.polygon),
        suspicion=lesion.suspicion,
    )
