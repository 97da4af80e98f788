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
from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.features import outline_features
from senometry.lesion.finder import Finder
from senometry.lesion.model import load_caliper_finder
from senometry.lesion.outlines import trace
from senometry.lesion.scan import Scan
from senometry.lesion.scanarea import find_scan_areas
from senometry.lesion.views import Pixels
from senometry.modelfiles import Network
from senometry.training.samples import Progress, Sample

logger = logging.getLogger(__name__)

SAME_LESION_DICE = 0.4


@dataclass(frozen=True, eq=False)
class Case:
    """A sample's scan at working size. ``mask`` is None for a lesion that nobody outlined."""

    sample: Sample[Sonogram]
    pixels: Pixels
    mask: Pixels | None

    @property
    def complete(self) -> bool:
        """Whether the labels know of no lesion beside those in the mask."""
        return self.sample.extra.get("other_lesions", "") in ("", "0")


@dataclass(frozen=True, kw_only=True, eq=False)
class Observed:
    """What the network made of a case."""

    sample: Sample[Sonogram]
    confidence: float
    """In the labelled lesion or, on a normal scan, in the likeliest false one; -inf for none."""
    features: Floats | None = None
    suspicion: Floats | None = None


def prepare(
    samples: Sequence[Sample[Sonogram]], progress: Progress, calipers: CaliperFinder | None = None
) -> list[Case]:
    """Cut out each sample's scan, leaving out those that the model would refuse.

    The marks that ``calipers``, or else the shipped finder, locates are erased. Raises
    ``TrainingDataError`` if most are left out.
    """
    calipers = calipers or load_caliper_finder()
    cases, faults = [], []
    for done, sample in enumerate(samples, 1):
        progress("Finding the scans", done, len(samples))
        if sample.extra.get("doppler") == "1":
            continue
        try:
            cases.append(_case(sample, calipers))
        except UnusableImageError as fault:
            faults.append(fault)
    if len(faults) > len(cases):
        raise TrainingDataError(f"most of the images cannot be used; for one, {faults[0]}")
    if faults:
        logger.warning("%d images are left out; for one, %s", len(faults), faults[0])
    return cases


def _case(sample: Sample[Sonogram], calipers: CaliperFinder) -> Case:
    image = sample.load()
    areas = find_scan_areas(image)
    drawn = sample.mask() if sample.mask and sample.label != "normal" else None
    area = areas[0] if drawn is None else max(areas, key=lambda area: drawn[area.slices].sum())
    scan = Scan.cut(image, area, calipers.find(image, area))
    if drawn is None:
        mask = np.zeros_like(scan.pixels) if sample.label == "normal" else None
        return Case(sample, scan.pixels, mask)
    mask = scan.cut_mask(drawn)
    if not mask.any():
        raise UnusableImageError("the mask marks nothing inside the scan area")
    return Case(sample, scan.pixels, mask)


def observe(network: Path, cases: Sequence[Case], progress: Progress) -> list[Observed]:
    """Outline each case with the ONNX file ``network``, and measure its labelled lesion."""
    loaded, observations = Network(network.read_bytes()), []
    for done, case in enumerate(cases, 1):
        progress("Outlining and measuring", done, len(cases))
        try:
            observations.append(_observe(Finder(loaded, case.pixels), case))
        except UnusableImageError as fault:
            logger.warning("An image is left out: %s", fault)
    return observations


def _observe(finder: Finder, case: Case) -> Observed:
    found = finder.unmarked(-np.inf)
    if case.mask is not None and case.mask.any():
        found = [each for each in found if dice(each.mask, case.mask) >= SAME_LESION_DICE]
    found.sort(key=lambda candidate: -candidate.presence)
    confidence = found[0].presence if found else -np.inf
    if case.sample.label == "normal" or (not found and case.mask is None):
        return Observed(sample=case.sample, confidence=confidence)
    # The classifiers will meet automatic outlines, so they learn from those wherever they can.
    lesion = found[0] if found else finder.drawn(trace(np.asarray(case.mask))[0])
    return Observed(
        sample=case.sample,
        confidence=confidence,
        features=outline_features(case.pixels, lesion.polygon),
        suspicion=lesion.suspicion,
    )
