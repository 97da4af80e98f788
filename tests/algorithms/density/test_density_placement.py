"""The breast outline and the ROIs, on drawings whose anatomy is known and on real images."""

from dataclasses import astuple, replace
from itertools import combinations

import cv2
import numpy as np
import pytest

from senometry.density import TextureScale, find_breast, measure, roi_features
from senometry.density.pectoral import find_pectoral
from senometry.errors import UnusableImageError
from senometry.results import Box
from tests.support.mammograms import half_ellipse, phantom, picture, real_mammograms, tissue

SCALE = TextureScale(0.4, 2)
POSES = [(turns, mirror) for turns in range(4) for mirror in (False, True)]


def posed(array, turns, mirror):
    return np.rot90(array[:, ::-1] if mirror else array, turns)


def under(array, box):
    rows = slice(round(box.top), round(box.top + box.height))
    return array[rows, round(box.left) : round(box.left + box.width)]


def overlap(first, second):
    return max(
        0, min(first.left + first.width, second.left + second.width) - max(first.left, second.left)
    ) * max(
        0, min(first.top + first.height, second.top + second.height) - max(first.top, second.top)
    )


def oblique():
    """An MLO view with a label and a paddle's rim; and where an ROI may lie."""
    breast = np.zeros((600, 450), np.uint8)
    cv2.ellipse(breast, (0, 370), (250, 200), 0, 0, 360, 1, -1)
    cv2.fillPoly(breast, [np.array([(0, 0), (170, 0), (215, 280), (0, 400)])], 1)
    muscle = cv2.fillPoly(np.zeros_like(breast), [np.array([(0, 0), (150, 0), (0, 430)])], 1) > 0
    pixels = tissue(breast > 0)
    pixels[muscle] = pixels[muscle] // 4 + 160
    cv2.putText(pixels, "L MLO", (270, 60), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 255, 6)
    pixels[566:580] = 255
    skin_depth = cv2.distanceTransform(breast, cv2.DIST_L2, 5) * 0.4
    return pixels, (skin_depth > 3) & ~muscle & (pixels < 255)


@pytest.mark.parametrize(("turns", "mirror"), POSES)
def test_four_rois_avoid_skin_muscle_and_labels_in_any_pose(turns, mirror):
    pixels, allowed = (posed(array, turns, mirror) for array in oblique())
    rois = measure(picture(pixels, view="MLO"), SCALE).rois
    assert len(rois) == 4
    for roi in rois:
        assert (roi.width, roi.height) == pytest.approx((64, 64), abs=0.1)
        assert under(allowed, roi).all()
    assert all(overlap(*pair) < 1 for pair in combinations(rois, 2))


def test_the_pectoral_line_follows_the_muscle():
    line = find_pectoral(find_breast(picture(oblique()[0], view="MLO"), 0.4))
    assert line.top_mm == pytest.approx(150 * 0.4, abs=4)
    assert line.lean == pytest.approx(np.arctan2(150, 430), abs=0.04)


def test_rois_surround_the_point_half_way_from_nipple_to_chest_wall():
    measured = measure(picture(tissue(half_ellipse(120))), SCALE)
    centres = [(roi.left + 32, roi.top + 32) for roi in measured.rois]
    assert np.mean(centres, axis=0) == pytest.approx((150, 300), abs=5)
    assert astuple(measured.breast.box) == pytest.approx((0, 75, 300, 450), abs=4)


@pytest.mark.parametrize(
    ("depth_mm", "height_mm", "count"),
    [(50, 190, 4), (50, 110, 3), (45, 100, 2), (42, 70, 1), (28, 90, 0)],
)
def test_a_small_breast_gets_as_many_rois_as_fit(depth_mm, height_mm, count):
    mask = half_ellipse(depth_mm, height_mm)
    measured = measure(picture(tissue(mask)), SCALE)
    assert measured.features.shape == (count, 36)
    assert all(under(mask, roi).all() for roi in measured.rois)


@pytest.mark.parametrize("shade", [0, 20000, 65535])
def test_padding_of_any_shade_only_moves_the_boxes(shade):
    plain = phantom("MLO")
    padded = replace(plain, pixels=np.pad(plain.pixels, ((7, 90), (61, 0)), constant_values=shade))
    before, after = measure(plain, SCALE), measure(padded, SCALE)
    assert after.features == pytest.approx(before.features)
    for old, new in zip(before.rois, after.rois, strict=True):
        assert (new.left, new.top) == pytest.approx((old.left + 61, old.top + 7), abs=0.02)


def test_rois_are_square_in_millimetres_when_pixels_are_not():
    pixels = tissue(half_ellipse()).repeat(2, axis=1)
    rois = measure(replace(picture(pixels), spacing_mm=(0.4, 0.2)), SCALE).rois
    assert [(round(roi.width), round(roi.height)) for roi in rois] == [(128, 64)] * 4


@pytest.mark.parametrize(("turns", "mirror"), POSES)
def test_placed_rois_are_accepted_back_in_any_pose(turns, mirror):
    mammogram = picture(posed(oblique()[0], turns, mirror), view="MLO")
    placed = measure(mammogram, SCALE)
    given = measure(mammogram, SCALE, placed.rois)
    assert given.features[:, 0] == pytest.approx(placed.features[:, 0], rel=0.02)


def test_given_rois_are_measured_where_they_are():
    pixels, box = tissue(half_ellipse()), Box(40, 200, 64, 64)
    measured = measure(picture(pixels), SCALE, [box])
    assert measured.rois == (box,)
    expected = roi_features(under(pixels, box) / 255 * 4095, 2)
    assert measured.features[0, :4] == pytest.approx(expected[:4], rel=1e-3)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (Box(400, 200, 64, 64), "inside the picture"),
        (Box(-1, 200, 64, 64), "inside the picture"),
        (Box(380, 0, 64, 64), "outside the breast"),
        (Box(215, 268, 64, 64), "outside the breast"),
        (Box(40, 200, 64, 30), "25.6 x 12.0 mm"),
    ],
)
def test_a_given_roi_that_does_not_fit_is_refused(box, cause):
    with pytest.raises(UnusableImageError, match=cause):
        measure(picture(tissue(half_ellipse())), SCALE, [box])


@pytest.mark.parametrize(
    ("spacing_mm", "side", "block"), [(0.05, 256, 8), (0.1, 256, 8), (0.2, 128, 4), (0.45, 64, 2)]
)
def test_the_scale_is_the_papers_where_the_pixels_allow(spacing_mm, side, block):
    scale = TextureScale.for_spacing(spacing_mm)
    assert (scale.side, scale.block) == (side, block)


@pytest.mark.parametrize(
    ("data_set", "every"), [("cbis-ddsm", 20), ("cdd-cesm", 8), ("full-size", 1)]
)
def test_real_views_are_put_upright_and_get_rois_on_tissue(data_set, every):
    counts = []
    for mammogram, _ in real_mammograms(data_set, every):
        measured = measure(mammogram, SCALE)
        counts.append(len(measured.rois))
        assert all(overlap(*pair) < 10 for pair in combinations(measured.rois, 2))
        assert all(np.median(under(mammogram.pixels, roi)) > 10 for roi in measured.rois)
        # Every one of these hangs with its chest wall at a side and its armpit at the top.
        (across, _, _), (_, down, _), _ = measured.breast.frame.to_source
        assert across != 0
        assert down > 0 or mammogram.view == "CC"
    assert np.mean(np.equal(counts, 4)) > 0.85
