"""Fit the verifier, which says whether an unmarked outline is a lesion, and the bar on it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from senometry.lesion.scoring import Linear
from senometry.lesion.tiers import PLAIN_BAR, Bar, confidence_logit
from senometry.training.lesion.calibration import logistic_rule
from senometry.training.lesion.observations import Observed

FALSE_OUTLINES, FALSE_IN_TEN = 0.015, 0.007
"""The shares of normal images that may pass the bar: alone, and in an examination of ten."""
_NORMALS_FOR_A_BAR, _NORMALS_FOR_A_VERIFIER = 30, 100
_LOWEST_BAR = 1.0
_FREEDOM = 0.3
_GROUP_WEIGHTS = {"false": 2.0, "malignant": 1.0, "benign": 0.35}
_LARGE_GROUP = 200
_FITTED_SHARE = 0.8
"""The rest is the network's own presence, which varies less from one hospital to the next."""


def fit_verifier(unseen: Sequence[Observed]) -> Linear | None:
    """A ridge logistic model in which every source has a like say; None with few normal scans."""
    rows = [
        (sighting, (each.sample.source, each.sample.label if sighting.is_lesion else "false"))
        for each in unseen
        for sighting in each.sightings
    ]
    truth = np.array([sighting.is_lesion for sighting, _ in rows])
    normals = sum(each.sample.label == "normal" for each in unseen)
    if normals < _NORMALS_FOR_A_VERIFIER or len(set(truth)) < 2:
        return None
    sizes = Counter(group for _, group in rows)
    weights = [
        _GROUP_WEIGHTS[group[1]] * min(1, (_LARGE_GROUP / sizes[group]) ** 0.7) for _, group in rows
    ]
    cues = np.array([sighting.cues for sighting, _ in rows])
    fitted = logistic_rule(cues, truth, _FREEDOM, np.array(weights))
    blended = _FITTED_SHARE * fitted.weights
    blended[0] += 1 - _FITTED_SHARE
    return Linear(weights=blended, bias=_FITTED_SHARE * fitted.bias)


def fit_bar(unseen: Sequence[Observed], verifier: Linear | None) -> Bar:
    """The bar that holds on the worst source's normal scans; the plain one if none has enough."""
    normals = defaultdict(list)
    for each in unseen:
        if each.sample.label == "normal":
            logits = [confidence_logit(sighting.cues, verifier) for sighting in each.sightings]
            normals[each.sample.source].append(max([*logits, _LOWEST_BAR]))
    sources = [each for each in normals.values() if len(each) >= _NORMALS_FOR_A_BAR]
    if not sources:
        return PLAIN_BAR
    single, in_ten = (
        max(float(np.quantile(source, 1 - share, method="higher")) for source in sources) + 0.01
        for share in (FALSE_OUTLINES, FALSE_IN_TEN)
    )
    return Bar(single=single, rise=max(PLAIN_BAR.rise, (in_ten - single) / math.log2(10)))
