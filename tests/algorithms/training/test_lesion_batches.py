"""The views that the network learns from: whatever is done to a scan, its labels stay true."""

from dataclasses import replace

import numpy as np
import pytest

from senometry.training.lesion import collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.batches import Batches
from senometry.training.lesion.cases import Case
from senometry.training.lesion.tissue import normal_tissue
from senometry.training.samples import Sample


def case(label, left=70, across=80, source="site", patient="", **extra):
    """Speckled tissue, with a black square unless it is normal."""
    mask = np.zeros((400, 300), np.uint8)
    mask[90:170, left : left + across] = label != "normal"
    pixels = np.random.default_rng(left).integers(140, 180, mask.shape, np.uint8) * (1 - mask)
    names = {"name": "", "patient": patient, "study": "", "source": source}
    return Case(Sample(**names, fold=1, label=label, load=None, extra=extra), pixels, mask)


def draw(cases, seed=0, size=32):
    batches = Batches(cases, normal_tissue(cases), size=size, side=112, patches=8)
    views, weights, labels = batches(np.random.default_rng(seed))
    return views, weights, labels, views[:, 1].any(axis=(1, 2))


@pytest.mark.parametrize("seed", range(4))
def test_masks_and_weights_follow_the_lesion(seed):
    views, weights, labels, present = draw([case("malignant", birads="4C"), case("normal")], seed)
    assert present.sum() == 18
    assert (labels == (1, 4.5, 1)).all()
    for (pixels, mask), (weight,) in zip(views[present], weights[present], strict=True):
        assert pixels[mask == 255].mean() < 60 < 120 < pixels[mask == 0].mean()
        row, column = np.unravel_index(weight.argmax(), weight.shape)
        assert mask.reshape(8, 14, 8, 14)[row, :, column].any()
    assert views[~present, 0].min() > 80


def test_a_scan_with_unmarked_lesions_never_supplies_normal_tissue():
    partly = case("benign", other_lesions="1")
    partly.pixels[250:330, 200:280] = 0
    views, _, _, present = draw([partly, case("normal")], size=96)
    assert views[~present, 0].min() > 80


def test_a_source_without_normal_scans_still_shows_normal_tissue():
    bright = case("benign", source="lesions only")
    bright.pixels[bright.mask == 0] += 70
    views, _, _, present = draw([bright, case("normal")], size=320)
    assert 0.25 < (views[~present, 0].mean(axis=(1, 2)) > 200).mean() < 0.6


def test_one_patients_many_frames_do_not_outvote_another_source():
    sweep = [case("malignant", source="sweeps") for _ in range(50)]
    stills = [case("benign", patient=str(number)) for number in range(9)]
    _, _, labels, present = draw([*sweep, *stills], size=480)
    assert labels[present, 0].mean() == pytest.approx(1 / 4, abs=0.08)


def test_a_networks_outline_teaches_less_and_normal_tissue_teaches_fully():
    _, _, labels, present = draw([replace(case("benign"), trust=0.25), case("normal")])
    assert (labels[:, 2] == np.where(present, 0.25, 1)).all()


def test_scans_with_no_normal_tissue_at_all_still_give_batches():
    assert draw([case("benign", left=20, across=260)])[3].all()


def test_a_batch_depends_on_its_seed_alone():
    cases = [case("benign"), case("malignant", left=150), case("normal")]
    assert (draw(cases, 1)[0] == draw(cases, 1)[0]).all()
    assert (draw(cases, 1)[0] != draw(cases, 2)[0]).any()


@pytest.mark.parametrize("left", [0, 10, 200, 390])
@pytest.mark.parametrize("seed", range(4))
def test_a_lesion_that_is_cut_out_or_healed_is_gone_and_a_sham_leaves_it(left, seed):
    mask = np.zeros((300, 500), np.uint8)
    mask[80:160, left : left + 110] = 1
    scene, strip = Scene(150 - 140 * mask, mask), np.full((200, 50), 120, np.uint8)
    rng = np.random.default_rng(seed)
    rest = collage.without_lesions(scene, rng)
    assert rest.min() > 140
    assert rest.shape[1] > 200
    healed = collage.healed(scene, strip, rng)
    assert healed.pixels.min() > 130
    assert not healed.mask.any()
    assert (collage.sham_healed(scene, strip, rng).pixels[mask == 1] == 10).all()


@pytest.mark.parametrize("left", [5, 110, 215])
def test_a_panorama_widens_the_scan_and_leaves_the_lesion_whole(left):
    scan = case("benign", left)
    dim = np.full((300, 60), 80, np.uint8)
    wide = collage.panorama(
        Scene(scan.pixels, scan.mask), lambda: dim, 700, np.random.default_rng(0)
    )
    assert wide.pixels.shape == wide.mask.shape
    assert wide.mask.shape[1] >= 700
    assert wide.mask.sum() == scan.mask.sum()
    assert not wide.pixels[wide.mask == 1].any()
    assert wide.pixels[300:].mean() > 115
