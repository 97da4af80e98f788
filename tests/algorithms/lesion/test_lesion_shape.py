import numpy as np
import pytest
from skimage import draw, measure

from senometry.lesion import outlines, shape


def ellipse(across, down, turn=0.0, count=360):
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False)
    points = (across * np.cos(angle) + 1j * down * np.sin(angle)) * np.exp(1j * turn)
    return np.column_stack([points.real, points.imag]) + 200


def flower(petals, depth):
    angle = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    radius = 60 * (1 + depth * np.cos(petals * angle))
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]) + 200


SQUARE = np.array([(0, 0), (8, 0), (8, 8), (0, 8)], float)
NOTCHED = np.array([(0, 0), (3, 0), (4, 3), (5, 0), (8, 0), (8, 8), (0, 8)], float)
LOPSIDED = np.array([(20, 20), (320, 20), (320, 90), (110, 90), (110, 240), (20, 240)], float)


def test_hu_moments_of_a_circle():
    assert shape.hu_moments(ellipse(50, 50)) == pytest.approx(
        [1 / (2 * np.pi) ** 2, 0, 0, 0, 0, 0, 0], abs=1e-5
    )


def test_hu_moments_match_scikit_image_on_a_drawn_contour():
    contour = np.zeros((360, 360))
    for start, end in zip(LOPSIDED.astype(int), np.roll(LOPSIDED, -1, 0).astype(int), strict=True):
        contour[draw.line(*start, *end)] = 1
    central = measure.moments_central(contour)
    order = np.add.outer(range(4), range(4))
    expected = measure.moments_hu(central / contour.sum() ** (order + 1))
    assert shape.hu_moments(LOPSIDED) == pytest.approx(expected, rel=0.02, abs=0)


def test_hu_moments_ignore_pose_and_the_seventh_tells_a_mirror():
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])
    moments = shape.hu_moments(LOPSIDED)
    assert shape.hu_moments(0.07 * LOPSIDED @ turn + 5) == pytest.approx(moments, rel=1e-4, abs=0)
    mirrored = shape.hu_moments(LOPSIDED * (-1, 1)) * (1, 1, 1, 1, 1, 1, -1)
    assert mirrored == pytest.approx(moments, rel=1e-4, abs=0)


def test_a_square_turns_only_at_its_corners():
    chain = shape.angle_chain(SQUARE, 16)
    assert chain.tolist() == [4, 0, 0, 0] * 4
    assert shape.chain_features(chain) == pytest.approx((1, 1, 1, 1, 1))


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        # The run at the end continues at the start: runs of 4, 2 and 2.
        ([1, 1, 0, 2, 2, 0, 0, 3, 1, 0, 1, 5], (1, 4, 8 / 3, 2, 2 / 3)),
        ([1] * 16, (1, 16, 16, 16, 1)),
        ([0] * 96, (0, 0, 0, 0, 0)),
    ],
)
def test_chain_features(chain, expected):
    assert shape.chain_features(np.array(chain)) == pytest.approx(expected)


def test_depressions_are_counted_and_measured():
    assert len(shape.depressions(ellipse(80, 30))) == 0
    assert np.sum(shape.depressions(flower(7, 0.25)) > 0.16) == 7
    for polygon in (NOTCHED, NOTCHED[::-1], np.roll(NOTCHED, -2, axis=0)):
        assert shape.depressions(polygon) == pytest.approx([3 / np.sqrt(61 / np.pi)])


def test_ratios_of_known_shapes():
    assert shape.ratios(ellipse(90, 30)) == pytest.approx((1 / 3, 3, 1), rel=1e-3)
    assert shape.ratios(ellipse(90, 30, np.pi / 4)) == pytest.approx((1, 3, 1), rel=1e-3)
    assert shape.ratios(NOTCHED).convex_to_own_area == pytest.approx(64 / 61)


def test_ratios_match_scikit_image():
    (region,) = measure.regionprops(outlines.fill(LOPSIDED, (360, 360)).astype(int))
    ratios = shape.ratios(LOPSIDED)
    axes = region.axis_major_length / region.axis_minor_length
    assert ratios.long_to_short == pytest.approx(axes, rel=0.01)
    assert ratios.convex_to_own_area == pytest.approx(1 / region.solidity, rel=0.01)


def test_fill_matches_scikit_image_and_trace_undoes_it():
    polygon = flower(5, 0.3) + 0.123
    mask = outlines.fill(polygon, (400, 400))
    assert np.array_equal(mask, draw.polygon2mask((400, 400), polygon[:, ::-1] - 0.5))
    (traced,) = outlines.trace(mask)
    assert np.array_equal(outlines.fill(traced, mask.shape), mask)


def test_trace_follows_pixel_edges():
    mask = np.zeros((10, 10), bool)
    mask[2:5, 3:10] = True
    assert sorted(outlines.trace(mask)[0].tolist()) == [[3, 2], [3, 5], [10, 2], [10, 5]]


def test_sizes_are_millimetres_even_when_pixels_are_not_square():
    size = outlines.measure(ellipse(50, 80), spacing_mm=(0.05, 0.2), skin_row=20)
    assert (size.long_axis_mm, size.short_axis_mm, size.depth_mm, size.area_mm2) == pytest.approx(
        (20, 8, 5, np.pi * 10 * 4), rel=1e-3
    )


def test_axes_follow_a_tilted_lesion():
    size = outlines.measure(ellipse(100, 40, 0.6), spacing_mm=(0.1, 0.1), skin_row=0)
    assert (size.long_axis_mm, size.short_axis_mm) == pytest.approx((20, 8), rel=1e-3)
