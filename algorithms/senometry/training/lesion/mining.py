"""Collect the network's outlines, true and false, in labelled scans and in variants of them."""

from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator

from senometry.agreement import dice
from senometry.lesion.features import outline_features
from senometry.lesion.finder import Candidate, Finder
from senometry.lesion.scoring import Scorer
from senometry.lesion.tiers import verifier_cues
from senometry.lesion.views import Pixels, Window, resize
from senometry.modelfiles import Network
from senometry.training.lesion import augment, collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.cases import SAME_LESION_DICE, Case
from senometry.training.lesion.scanners import another_scanner
from senometry.training.lesion.verifier import Search, Sighting

_SIDE = 336
_LEAST_SHARE_LEFT = 0.3
_NORMAL_VARIANTS = 3
_SURE_PRESENCE = 1.5


def mine(
    network: Network, scorer: Scorer, cases: Sequence[Case], lesion_variants: int
) -> Iterator[Search]:
    """Search each case as it is, as other scanners might show it, and with its lesion cut out.

    Where no reader outlined a lesion, the network's first outline is taken for it.
    """
    for case in cases:
        rng = np.random.default_rng(list(case.sample.name.encode()))
        search = partial(_search, network, scorer, case)
        found = Finder(network, case.pixels).unmarked()
        mask = case.mask
        if mask is None:
            if not found:
                continue
            mask = np.any([candidate.mask for candidate in found], axis=0).view(np.uint8)
        scene = Scene(case.pixels, mask)
        yield search(scene, found)
        if not mask.any():
            yield from (search(varied(scene, rng)) for _ in range(_NORMAL_VARIANTS))
        elif case.mask is not None or found[0].presence > _SURE_PRESENCE:
            yield from (search(varied(scene, rng)) for _ in range(lesion_variants))
            if lesion_variants and case.complete and (rest := without_lesions(scene, rng)):
                yield from (search(rest), search(varied(rest, rng)))


def _search(
    network: Network,
    scorer: Scorer,
    case: Case,
    scene: Scene,
    found: Sequence[Candidate] | None = None,
) -> Search:
    sightings = []
    for candidate in Finder(network, scene.pixels).unmarked() if found is None else found:
        is_lesion = None
        if dice(candidate.mask, scene.mask) >= SAME_LESION_DICE:
            is_lesion = True
        elif not scene.mask.any():
            is_lesion = False
        features = outline_features(scene.pixels, candidate.polygon)
        score = scorer(features, candidate.suspicion, candidate.embedding)
        cues = verifier_cues(candidate, scene.pixels)
        sightings.append(Sighting(is_lesion=is_lesion, cues=cues, score=score))
    sample = case.sample
    return Search(
        source=sample.source,
        fold=sample.fold,
        label=sample.label,
        varied=found is None,
        sightings=sightings,
    )


def without_lesions(scene: Scene, rng: Generator) -> Scene | None:
    """The tissue left and right of the lesions, closed up; None if too little is left.

    This gives every scanner normal tissue. It is cut off below, to keep a scan's proportions.
    """
    height, width = scene.mask.shape
    strips = [part for part in augment.free_columns(scene) if len(part) > 0.1 * width]
    if sum(map(len, strips)) < _LEAST_SHARE_LEFT * height:
        return None
    rest = scene.columns(strips[0])
    if len(strips) == 2:
        rest = collage.joined(rest, scene.columns(strips[1]).pixels, rng)
    across = rest.mask.shape[1]
    depth = min(height, int(max(0.55 * height, across * rng.uniform(0.9, 1.6))))
    return rest.crop(Window(0, 0, across, depth))


def varied(scene: Scene, rng: Generator) -> Scene:
    """The scene as another sonographer might have framed it, on another scanner."""
    scene = augment.whole_view(scene, rng)
    if rng.random() < 0.5:
        scene = scene.columns(np.arange(scene.mask.shape[1])[::-1])
    square = torch.from_numpy(resize(scene.pixels, _SIDE, _SIDE)).float().expand(2, 1, -1, -1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**32)))
        imitated = (255 * another_scanner(square / 255)[0, 0]).byte().numpy()
    pixels: Pixels = np.asarray(cv2.resize(imitated, scene.mask.shape[::-1]), np.uint8)
    return Scene(pixels, np.ascontiguousarray(scene.mask))
