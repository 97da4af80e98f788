"""What a network makes of labelled scans. Everything that follows it is fitted on this."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from senometry.agreement import dice
from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.features import outline_features
from senometry.lesion.finder import Candidate, Finder
from senometry.lesion.outlines import trace
from senometry.lesion.tiers import verifier_cues
from senometry.modelfiles import Network
from senometry.training.lesion.cases import Case
from senometry.training.samples import Progress, Sample

logger = logging.getLogger(__name__)

_SAME_LESION_DICE = 0.4


@dataclass(frozen=True, kw_only=True, eq=False)
class Sighting:
    """One outline that was found without any mark."""

    is_lesion: bool
    cues: Floats
    """From ``verifier_cues``."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Observed:
    """What the network made of a case."""

    sample: Sample[Sonogram]
    sightings: Sequence[Sighting] = ()
    """Those that the labels show to be true or false."""
    features: Floats | None = None
    """Of the labelled lesion, as is ``suspicion``."""
    suspicion: Floats | None = None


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
    found = finder.unmarked()
    sightings = [
        Sighting(is_lesion=verdict, cues=verifier_cues(candidate, case.pixels))
        for candidate in found
        if (verdict := _is_lesion(candidate, case, first=candidate is found[0])) is not None
    ]
    lesion = None
    if case.sample.label != "normal":
        # The classifiers will meet automatic outlines, so they learn from those wherever they can.
        outlines = (*finder.afresh().measured(case.calipers), *found)
        lesion = next((each for each in outlines if _is_lesion(each, case, first=True)), None)
        if lesion is None and case.mask is not None:
            lesion = finder.drawn(trace(case.mask)[0])
    if lesion is None:
        return Observed(sample=case.sample, sightings=sightings)
    return Observed(
        sample=case.sample,
        sightings=sightings,
        features=outline_features(case.pixels, lesion.polygon),
        suspicion=lesion.suspicion,
    )


def _is_lesion(candidate: Candidate, case: Case, *, first: bool) -> bool | None:
    """None where the labels cannot tell. Without a mask, the ``first`` outline is believed."""
    if case.mask is None:
        return True if first else None
    if not (candidate.mask & case.mask).any():
        return False if case.complete else None
    return True if dice(candidate.mask, case.mask) >= _SAME_LESION_DICE else None
