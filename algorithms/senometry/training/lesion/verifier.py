"""Fit what follows the network on its own outlines, true and false.

The verifier says whether an outline is a lesion at all, the bar says when that is sure enough to
report, and the correction adjusts the score of malignancy.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from senometry.arrays import Floats
from senometry.lesion.scoring import LesionCalibration, Linear
from senometry.lesion.tiers import PLAIN_CUES, Bar
from senometry.training.lesion.calibration import fit_calibration, low_quantile
from senometry.training.lesion.decisions import FALSE_OUTLINES, logistic_rule

_FALSE_IN_TEN = 0.005
"""The share of normal images that may pass the bar in an examination of ten."""
_FEWEST_NORMALS = 100
_PLAIN_FREEDOM, _EMBEDDING_FREEDOM, _CORRECTION_FREEDOM = 0.3, 0.1, 0.03
_GROUP_WEIGHTS = {"false": 2.0, "malignant": 1.0, "benign": 0.35}
_LARGE_GROUP = 200
_FITTED_SHARE = 0.6
"""The rest is the network's own presence, which varies less from one hospital to the next."""
_MEMORISED_WEIGHT = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class Sighting:
    """One unmarked outline."""

    is_lesion: bool | None
    """None where the labels cannot tell."""
    cues: Floats
    """From ``verifier_cues``."""
    score: float
    """Of malignancy, before the correction."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """What the network outlined in a labelled scan, or in a variant of it."""

    source: str
    fold: int | None
    label: str
    """That of the scan itself, even where its lesion was cut out."""
    varied: bool
    sightings: Sequence[Sighting]

    def confidence(self, verifier: Linear) -> float:
        """The logit of its surest outline."""
        return max((float(verifier(each.cues)) for each in self.sightings), default=-math.inf)


def fit_verifier(searches: Sequence[Search]) -> Linear:
    """A ridge logistic model in which every source has a like say on both sides.

    So the look of a scanner cannot tell whether there is a lesion.
    """
    rows = [
        (sighting, (search.source, search.label if sighting.is_lesion else "false"))
        for search in searches
        for sighting in search.sightings
        if sighting.is_lesion is not None
    ]
    sizes = Counter(group for _, group in rows)
    weights = [
        _GROUP_WEIGHTS[group[1]] * min(1, (_LARGE_GROUP / sizes[group]) ** 0.7) for _, group in rows
    ]
    cues = np.array([sighting.cues for sighting, _ in rows])
    freedom = np.where(np.arange(cues.shape[1]) < PLAIN_CUES, _PLAIN_FREEDOM, _EMBEDDING_FREEDOM)
    truth = np.array([sighting.is_lesion for sighting, _ in rows])
    fitted = logistic_rule(cues, truth, freedom, np.array(weights))
    blended = _FITTED_SHARE * fitted.weights
    blended[0] += 1 - _FITTED_SHARE
    return Linear(weights=blended, bias=_FITTED_SHARE * fitted.bias)


def fit_bar(searches: Sequence[Search], confidences: Sequence[float]) -> Bar:
    """The bar that holds on the worst source's normal scans, and on their variants.

    Each of the ``confidences`` must come from a verifier that was fitted without that patient.
    """
    normals = defaultdict(list)
    for search, confidence in zip(searches, confidences, strict=True):
        if search.label == "normal":
            normals[search.source, search.varied].append(max(confidence, -6))
    sources = [np.array(each) for each in normals.values() if len(each) >= _FEWEST_NORMALS]
    single, in_ten = (
        max(-low_quantile(-source, share) for source in sources)
        for share in (FALSE_OUTLINES, _FALSE_IN_TEN)
    )
    return Bar(single=single, rise=(in_ten - single) / math.log2(10))


def fit_correction(searches: Sequence[Search], memorised: Sequence[str]) -> Linear:
    """What the embedding adds to the score of malignancy; 0 for the average lesion.

    The network was trained on the sources in ``memorised``, so their lesions count for less.
    """
    rows = [
        (search, sighting)
        for search in searches
        for sighting in search.sightings
        if sighting.is_lesion
    ]
    values = np.array([(each.score, *each.cues[PLAIN_CUES:]) for _, each in rows])
    weights = np.array(
        [_MEMORISED_WEIGHT if search.source in memorised else 1.0 for search, _ in rows]
    )
    weights *= [1 / 4 if search.varied else 1 / 2 for search, _ in rows]
    freedom = np.append(1, np.full(values.shape[1] - 1, _CORRECTION_FREEDOM))
    malignant = np.array([search.label == "malignant" for search, _ in rows])
    fitted = logistic_rule(values, malignant, freedom, weights)
    correction = fitted.weights[1:] / fitted.weights[0]
    return Linear(weights=correction, bias=np.array(-correction @ values[:, 1:].mean(axis=0)))


def fit_curve(
    searches: Sequence[Search], corrections: Mapping[int, Linear], base: LesionCalibration
) -> LesionCalibration:
    """The curve halfway between ``base`` and the one that fits a hospital new to the network.

    A network is too sure of itself away from home. ``corrections`` has, for each fold of
    ``searches``, one that was fitted without it.
    """
    scores, malignant = [], []
    for search in searches:
        for sighting in search.sightings[:1]:
            added = corrections[search.fold or 0](sighting.cues[PLAIN_CUES:])
            scores.append(sighting.score + float(added))
            malignant.append(search.label == "malignant")
    return fit_calibration("", np.array(scores), np.array(malignant)).carried(base, base)
