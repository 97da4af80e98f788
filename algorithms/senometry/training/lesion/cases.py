"""Labelled images as the network is trained on them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from senometry.arrays import Floats
from senometry.errors import TrainingDataError, UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.finder import Finder
from senometry.lesion.model import load_caliper_finder
from senometry.lesion.scan import Scan
from senometry.lesion.scanarea import find_scan_areas
from senometry.lesion.views import Pixels
from senometry.modelfiles import Network
from senometry.training.samples import Progress, Sample

logger = logging.getLogger(__name__)

_SURE_PRESENCE, _NETWORK_TRUST = 4.0, 0.3


@dataclass(frozen=True, eq=False)
class Case:
    """A sample's scan at working size. ``mask`` is None for a lesion that nobody outlined."""

    sample: Sample[Sonogram]
    pixels: Pixels
    mask: Pixels | None
    calipers: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """In the scan's pixels."""
    trust: float = 1
    """In the mask: 1 for a reader's, less for a network's, and 0 for a mere guess."""

    @property
    def complete(self) -> bool:
        """Whether there is no lesion beside those in the mask, as far as the labels know."""
        return self.trust > 0 and self.sample.extra.get("other_lesions", "") in ("", "0")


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
    mask = None if drawn is None else scan.cut_mask(drawn)
    if mask is not None and not mask.any():
        raise UnusableImageError("the mask marks nothing inside the scan area")
    if sample.label == "normal":
        mask = np.zeros_like(scan.pixels)
    return Case(sample, scan.pixels, mask, scan.from_image(scan.calipers))


def outlined_by(network: Network, case: Case) -> Case:
    """``case``, with the outline that ``network`` draws if no reader drew one."""
    if case.mask is not None:
        return case
    finder = Finder(network, case.pixels)
    measured = finder.measured(case.calipers)
    found = measured or finder.unmarked(-np.inf)[:1]
    if not found:
        return case
    mask = np.any([each.mask for each in found], axis=0).view(np.uint8)
    sure = measured or found[0].presence > _SURE_PRESENCE
    return replace(case, mask=mask, trust=_NETWORK_TRUST if sure else 0)
