"""What a network observes in labelled scans, and the verifier and bar that are fitted on it."""

from dataclasses import replace

import numpy as np
import pytest

from senometry.agreement import auc
from senometry.images import Sonogram
from senometry.lesion.model import NETWORK_FILE
from senometry.lesion.tiers import PLAIN_BAR
from senometry.modelfiles import SHIPPED, ModelFolder
from senometry.training.lesion.cases import outlined_by, prepare
from senometry.training.lesion.observations import Observed, Sighting, observe
from senometry.training.lesion.tissue import mined, normal_tissue
from senometry.training.lesion.verifier import fit_bar, fit_verifier
from senometry.training.samples import Sample, no_progress
from senonode.phantoms import ultrasound_image


def sample(source, label, load=None):
    return Sample(name="", patient="", study="", source=source, fold=1, label=label, load=load)


def observed(source, label, cues):
    sighting = Sighting(is_lesion=label != "normal", cues=np.array(cues))
    return Observed(sample=sample(source, label), sightings=[sighting])


def phantom_case(lesion, label):
    image = Sonogram(pixels=ultrasound_image(lesion=lesion).pixel_array)
    return prepare([sample("phantoms", label, lambda: image)], no_progress)[0]


@pytest.fixture(scope="module")
def network():
    return ModelFolder.open(None, "lesion").network(NETWORK_FILE)


def test_the_verifier_learns_what_the_networks_presence_misses():
    rng = np.random.default_rng(0)
    is_lesion = np.arange(800) % 2 == 0
    cues = rng.normal(size=(800, 17))
    cues[:, [0, -1]] += np.outer(is_lesion, (1, 3))
    unseen = [
        observed("site", "malignant" if lesion else "normal", row)
        for lesion, row in zip(is_lesion, cues, strict=True)
    ]
    verifier = fit_verifier(unseen[:400])
    assert auc(is_lesion[400:], verifier(cues[400:])) > 0.92 > auc(is_lesion, cues[:, 0]) + 0.1
    assert fit_verifier(unseen[:150]) is None


def test_the_bar_holds_on_the_worst_scanner_and_rises():
    rng = np.random.default_rng(0)
    easy = [observed("easy", "normal", (x, x)) for x in rng.normal(-1, 1, 9000)]
    hard = [observed("hard", "normal", (x, x)) for x in rng.normal(1, 1, 3000)]
    bar = fit_bar([*easy, *hard, observed("hard", "benign", (50, 50))], None)
    fresh = 1 / (1 + np.exp(-rng.normal(1, 1, (20_000, 10))))
    assert (fresh > bar.confidence(1)).mean() == pytest.approx(0.015, abs=0.005)
    assert (fresh > bar.confidence(10)).any(axis=1).mean() < 0.1


def test_a_few_or_plain_normal_scans_cannot_pull_the_bar_down():
    plain = [Observed(sample=sample("site", "normal"))] * 40
    assert fit_bar(plain[:20], None) == PLAIN_BAR
    assert fit_bar(plain, None).confidence(1) > 0.7


def test_a_lesion_without_a_mask_takes_the_networks_outline_and_is_trusted_less(network):
    case = outlined_by(network, phantom_case("irregular", "malignant"))
    assert case.pixels[case.mask == 1].mean() < 0.6 * case.pixels.mean()
    assert case.trust < 1
    assert outlined_by(network, case) is case


def test_a_mere_guess_at_an_outline_supplies_no_normal_tissue(network):
    case = outlined_by(network, phantom_case(None, "malignant"))
    assert normal_tissue([case]) == []


def test_what_a_network_outlines_in_normal_tissue_becomes_a_hard_negative(network):
    cases = [phantom_case(None, "normal"), phantom_case("oval", "normal")]
    plain, hard = (mined(tissue, network) for tissue in normal_tissue(cases))
    assert hard.weight > 3 * plain.weight
    assert hard.pixels[hard.decoy.slices].mean() < 0.8 * hard.pixels.mean()


def test_an_outline_is_false_only_where_the_labels_rule_a_lesion_out(network):
    right = outlined_by(network, phantom_case("oval", "benign"))
    elsewhere = np.zeros_like(right.mask)
    elsewhere[-60:-20, 20:70] = 1
    wrong = replace(right, mask=elsewhere, trust=1)
    partly = replace(wrong, sample=replace(wrong.sample, extra={"other_lesions": "1"}))
    cases = [replace(right, trust=1), wrong, partly, phantom_case("oval", "normal")]
    seen = observe(SHIPPED / "lesion" / NETWORK_FILE, cases, no_progress)
    verdicts = [[sighting.is_lesion for sighting in each.sightings] for each in seen]
    assert verdicts == [[True], [False], [], [False]]
    assert [each.features is None for each in seen] == [False, False, False, True]
