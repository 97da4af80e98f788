"""Normal tissue from every source, and the places in it that a network takes for lesions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from senometry.lesion.finder import Finder
from senometry.lesion.scoring import logistic
from senometry.lesion.views import Pixels, Window
from senometry.modelfiles import Network
from senometry.training.lesion import collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.cases import Case

_PLAIN_WEIGHT = 0.2
"""Of tissue in which the network sees nothing; tissue that it is sure of weighs 1 more."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Tissue:
    """A normal scan, or what is left of ``case`` when its lesions are cut out."""

    case: Case
    pixels: Pixels
    decoy: Window | None = None
    """Around the network's false outline, most often a fat lobule, a gland or a shadow."""
    weight: float = _PLAIN_WEIGHT

    @property
    def whole(self) -> bool:
        """Whether this is a scan as it was taken."""
        return self.case.sample.label == "normal"


def normal_tissue(cases: Sequence[Case]) -> list[Tissue]:
    """All the tissue of ``cases`` that is known to hold no lesion."""
    rng, found = np.random.default_rng(0), []
    for case in cases:
        if case.sample.label == "normal":
            found.append(Tissue(case=case, pixels=case.pixels))
        elif case.mask is not None and case.complete:
            rest = collage.without_lesions(Scene(case.pixels, case.mask), rng)
            if rest is not None:
                found.append(Tissue(case=case, pixels=np.ascontiguousarray(rest)))
    return found


def mined(tissue: Tissue, network: Network) -> Tissue:
    """``tissue`` with its hard negative, if ``network`` outlines anything in it."""
    false = Finder(network, tissue.pixels).unmarked()
    if not false:
        return tissue
    return replace(
        tissue,
        decoy=Window(*cv2.boundingRect(false[0].mask.view(np.uint8))),
        weight=_PLAIN_WEIGHT + logistic(false[0].presence),
    )
