"""The views that the network learns from: whatever is done to a scan, its labels stay true."""

import numpy as np
import pytest

from senometry.training.lesion import collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.batches import Batches
from senometry.training.lesion.cases import Case
from senometry.training.samples import Sample


def case(label, left=70, across=80, **extra):
    """Speckled tissue, with a black square unless it is normal."""
    mask = np.zeros((400, 300), np.uint8)
    mask[90:170, left : left + across] = label != "normal"
    pixels = np.random.default_rng(left).integers(140, 180, mask.shape, np.uint8) * (1 - mask)
    sample = Sample(
        name="", patient="", study="", source="site", fold=1, label=label, load=None, extra=extra
    )
    return Case(sample, pixels, mask)


def draw(cases, seed=0):
    return Batches(cases, size=48, side=112, patches=8)(np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(4))
def test_masks_and_weights_follow_the_lesion_and_only_the_twin_has_marks(seed):
    views, weights, labels = draw([case("malignant", birads="4C"), case("normal")], seed)
    present = views[:, 2].any(axis=(1, 2))
    assert present.sum() == 33
    assert (labels == (1, 4.5)).all()
    for (plain, _, mask), (weight,) in zip(views[present], weights[present], strict=True):
        assert plain[mask == 255].mean() < 50 < 120 < plain[mask == 0].mean()
        row, column = np.unravel_index(weight.argmax(), weight.shape)
        assert mask.reshape(8, 14, 8, 14)[row, :, column].any()
    assert views[~present, 0].min() > 80
    assert (views[:, 0] != views[:, 1]).any(axis=(1, 2)).mean() > 0.9


def test_a_scan_with_unmarked_lesions_never_supplies_normal_tissue():
    partly = case("benign", other_lesions="1")
    partly.pixels[250:330, 200:280] = 0
    views, _, _ = draw([partly, case("normal")])
    assert views[~views[:, 2].any(axis=(1, 2)), 0].min() > 80


def test_scans_with_no_normal_tissue_at_all_still_give_batches():
    views, _, _ = draw([case("benign", left=20, across=260)])
    assert views[:, 2].any(axis=(1, 2)).all()


def test_a_batch_depends_on_its_seed_alone():
    cases = [case("benign"), case("malignant", left=150), case("normal")]
    assert (draw(cases, 1)[0] == draw(cases, 1)[0]).all()
    assert (draw(cases, 1)[0] != draw(cases, 2)[0]).any()


@pytest.mark.parametrize("seed", range(12))
def test_the_tissue_beside_a_lesion_holds_none_of_it(seed):
    mask = case("benign").mask
    beside = collage.without_lesion(Scene(160 - 140 * mask, mask), np.random.default_rng(seed))
    assert beside.pixels.min() == 160
    assert not beside.mask.any()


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
