"""Mining false outlines, and the verifier, bar and correction that are fitted on them."""

import numpy as np
import pytest

from senometry.agreement import auc
from senometry.images import Sonogram
from senometry.lesion.model import NETWORK_FILE
from senometry.lesion.tiers import PLAIN_CUES
from senometry.modelfiles import ModelFolder
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.cases import prepare
from senometry.training.lesion.mining import mine, without_lesions
from senometry.training.lesion.verifier import (
    Search,
    Sighting,
    fit_bar,
    fit_correction,
    fit_verifier,
)
from senometry.training.samples import Sample, no_progress
from senonode.phantoms import ultrasound_image


def search(source, label, cues=(), score=0.0):
    sighting = Sighting(is_lesion=label != "normal", cues=np.array(cues), score=score)
    return Search(source=source, fold=1, label=label, varied=False, sightings=[sighting])


def test_the_verifier_learns_what_the_networks_presence_misses():
    rng = np.random.default_rng(0)
    is_lesion = np.arange(800) % 2 == 0
    cues = rng.normal(size=(800, PLAIN_CUES + 4))
    cues[:, [0, -1]] += np.outer(is_lesion, (1, 3))
    searches = [
        search("site", "malignant" if lesion else "normal", row)
        for lesion, row in zip(is_lesion, cues, strict=True)
    ]
    verifier = fit_verifier(searches[:400])
    assert auc(is_lesion[400:], verifier(cues[400:])) > 0.92 > auc(is_lesion, cues[:, 0]) + 0.1


def test_the_bar_holds_on_the_worst_scanner_and_rises():
    rng = np.random.default_rng(0)
    easy, hard = rng.normal(-3, 1, 9000), rng.normal(0, 1, 3000)
    searches = [search("easy", "normal")] * len(easy) + [search("hard", "normal")] * len(hard)
    bar = fit_bar([*searches, search("hard", "benign")], [*easy, *hard, 50])
    fresh = 1 / (1 + np.exp(-rng.normal(0, 1, (20_000, 10))))
    assert (fresh > bar.confidence(1)).mean() == pytest.approx(0.015, abs=0.005)
    assert (fresh > bar.confidence(10)).any(axis=1).mean() < 0.07


def test_the_correction_adds_what_the_score_lacks_and_moves_no_average():
    rng = np.random.default_rng(0)
    malignant = np.arange(3000) % 2 == 0
    scores, cues = rng.normal(2 * malignant), rng.normal(size=(3000, PLAIN_CUES + 3))
    cues[:, -1] += 2 * malignant
    searches = [
        search("site", "malignant" if cancer else "benign", row, score)
        for cancer, row, score in zip(malignant, cues, scores, strict=True)
    ]
    added = fit_correction(searches, memorised=())(cues[:, PLAIN_CUES:])
    assert added.mean() == pytest.approx(0, abs=1e-9)
    assert auc(malignant, scores + added) > auc(malignant, scores) + 0.01


@pytest.mark.parametrize("left", [10, 200, 380])
def test_a_scan_with_its_lesion_cut_out_holds_none_of_it(left):
    mask = np.zeros((300, 500), np.uint8)
    mask[80:160, left : left + 110] = 1
    rest = without_lesions(Scene(150 - 140 * mask, mask), np.random.default_rng(0))
    assert rest.pixels.min() > 140
    assert rest.pixels.shape[1] > 200


def test_a_lesion_without_a_mask_is_mined_as_the_network_outlines_it():
    image = Sonogram(pixels=ultrasound_image(lesion="irregular").pixel_array)
    names = dict.fromkeys(("name", "patient", "study", "source"), "phantom")
    cases = prepare([Sample(**names, fold=1, label="malignant", load=lambda: image)], no_progress)
    network = ModelFolder.open(None, "lesion").network(NETWORK_FILE)
    plain, varied, *cut = mine(network, lambda *values: 0.0, cases, lesion_variants=1)
    assert [each.sightings[0].is_lesion for each in (plain, varied)] == [True, True]
    assert (plain.varied, varied.varied, len(cut)) == (False, True, 2)
    assert not any(sighting.is_lesion for each in cut for sighting in each.sightings)
