"""The 36 features against scikit-image, scipy, values worked by hand and the printed equations."""

from itertools import groupby

import cv2
import numpy as np
import pytest
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

from senometry.cooccurrence import cooccurrence
from senometry.density import FEATURE_NAMES, features, roi_features
from senometry.errors import UnusableImageError


def texture(seed, side=64, blur=1.5):
    noise = np.random.default_rng(seed).normal(2000, 600, (side, side))
    return cv2.GaussianBlur(noise, (0, 0), blur).round()


def named(roi, block=2):
    return dict(zip(FEATURE_NAMES, roi_features(roi, block), strict=True))


def test_cooccurrence_counts_ordered_pairs_inside_the_mask():
    levels = np.array([[0, 1, 1], [2, 2, 0]], np.uint8)
    across, back_down, beyond = cooccurrence(levels, 3, [(0, 1), (1, -1), (2, 0)])
    assert (across * 4).tolist() == [[0, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert (back_down * 2).tolist() == [[0, 0, 0], [0, 0, 2], [0, 0, 0]]
    assert not beyond.any()
    (masked,) = cooccurrence(levels, 3, [(0, 1)], mask=levels > 0)
    assert (masked * 2).tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="below 2"):
        cooccurrence(levels, 2, [(0, 1)])


@pytest.mark.parametrize("seed", range(3))
def test_histogram_features_match_scipy(seed):
    pixels = texture(seed) ** 2
    values, count = pixels.ravel(), pixels.size
    low, high = np.percentile(values, [30, 70], method="inverted_cdf")
    # The paper divides the moments by the sample standard deviation, and scipy by the other one.
    ratio = np.sqrt((count - 1) / count)
    assert features.histogram_features(pixels) == pytest.approx(
        [
            values.std(ddof=1),
            stats.skew(values) * ratio**3,
            stats.kurtosis(values, fisher=False) * ratio**4 - 3,
            (high - values.mean()) / (values.mean() - low),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_cooccurrence_features_match_scikit_image(seed):
    levels = features.requantise(texture(seed), 16)
    steps = np.array([1, 3, 5, 7, 9])
    # scikit-image measures a diagonal step along the diagonal.
    matrices = np.concatenate(
        [
            graycomatrix(levels, steps, [0, np.pi / 2], 16, normed=True),
            graycomatrix(levels, steps * np.sqrt(2), [np.pi / 4, 3 * np.pi / 4], 16, normed=True),
        ],
        axis=3,
    )
    i, j = np.indices((16, 16))
    assert features.cooccurrence_features(levels) == pytest.approx(
        [
            graycoprops(matrices, "ASM").mean(),
            graycoprops(matrices, "entropy").mean(),
            matrices.max(axis=(0, 1)).mean(),
            graycoprops(matrices, "contrast").mean(),
            np.einsum("ijda,ij", matrices, 1 / (1 + abs(i - j))).mean(),
        ]
    )


def test_primitive_features_by_hand():
    # Runs as (level, length): (0, 2) (1, 2); (1, 3) (2, 1). The run of 1s ends with its row.
    levels = np.array([[0, 0, 1, 1], [1, 1, 1, 2]], np.uint8)
    assert features.primitive_features(levels) == pytest.approx(
        [(1 / 4 + 1 / 4 + 1 / 9 + 1) / 4, (4 + 4 + 9 + 1) / 4, (1 + 4 + 1) / 4, (1 + 4 + 1) / 4]
    )


def test_primitive_features_match_the_matrix_of_the_paper():
    levels = features.requantise(texture(0, blur=3), 16)
    matrix, lengths = np.zeros((16, 64)), np.arange(1, 65)
    for row in levels:
        for level, run in groupby(row):
            matrix[level, len(list(run)) - 1] += 1
    sums = matrix / lengths**2, matrix * lengths**2, matrix.sum(1) ** 2, matrix.sum(0) ** 2
    assert features.primitive_features(levels) == pytest.approx(
        [part.sum() / matrix.sum() for part in sums]
    )


def test_fractal_dimension_of_known_surfaces():
    rows, columns = np.indices((256, 256), float)
    assert features.fractal_dimension(3 * rows + 5 * columns) == pytest.approx(2)
    # Means of white noise differ by 1 / ruler, and their sides count 1 / ruler per unit of ground.
    noise = np.random.default_rng(0).normal(0, 1e5, (256, 256))
    assert features.fractal_dimension(noise) == pytest.approx(4, abs=0.03)


def test_fractal_dimension_matches_a_count_of_columns():
    pixels, areas = texture(1, 40), []
    for ruler in range(1, 11):
        n = 40 // ruler
        heights = pixels[: n * ruler, : n * ruler].reshape(n, ruler, n, ruler).mean(axis=(1, 3))
        sides = sum(np.abs(np.diff(heights, axis=axis)).mean() for axis in (0, 1))
        areas.append((ruler**2 + ruler * sides) * (40 / ruler) ** 2)
    slope = stats.linregress(np.log(range(1, 11)), np.log(areas)).slope
    assert features.fractal_dimension(pixels) == pytest.approx(2 - slope)


def test_tone_difference_features_by_hand():
    # Two pixels have a whole neighbourhood: 48 among zeros, and 0 whose neighbours' mean is 1.
    tones = np.zeros((7, 8), np.uint8)
    tones[3, 3] = 48
    assert features.tone_difference_features(tones) == pytest.approx(
        [1 / 24.5, (2 * 48**2 / 4) / 2 * 49 / 2, 2 * 48 * 24.5 / 2, 2 * 48**2 / 49]
    )


def test_tone_difference_features_match_the_printed_equations():
    tones = features.requantise(texture(2, 24), 256)
    s, counts = {}, {}
    for row, column in np.ndindex(18, 18):
        window = tones[row : row + 7, column : column + 7].astype(float)
        tone = window[3, 3]
        s[tone] = s.get(tone, 0) + abs(tone - (window.sum() - tone) / 48)
        counts[tone] = counts.get(tone, 0) + 1
    n, total = 18 * 18, sum(s.values())
    p = {tone: count / n for tone, count in counts.items()}
    pairs = [(i, j) for i in p for j in p]
    assert features.tone_difference_features(tones) == pytest.approx(
        [
            1 / sum(p[i] * s[i] for i in p),
            sum(p[i] * p[j] * (i - j) ** 2 for i, j in pairs) / (len(p) * (len(p) - 1)) * total / n,
            sum(abs(i - j) * (p[i] * s[i] + p[j] * s[j]) / (n * (p[i] + p[j])) for i, j in pairs),
            sum((p[i] + p[j]) * (i - j) ** 2 for i, j in pairs) / total,
        ]
    )


def test_the_second_scale_is_the_first_on_block_means():
    roi = texture(3, 256)
    blocks = roi.reshape(32, 8, 32, 8).mean(axis=(1, 3))
    assert roi_features(roi)[18:] == pytest.approx(roi_features(blocks, block=1)[:18])


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_window_moves_only_the_features_that_have_a_unit(seed):
    before, after = named(texture(seed)), named(2 * texture(seed) + 100)
    moved = {name for name in before if after[name] != pytest.approx(before[name])}
    assert {name.removesuffix(" (blocks)") for name in moved} == {
        "standard deviation",
        "fractal dimension",
    }


@pytest.mark.parametrize("seed", range(5))
def test_blurred_texture_is_coarser(seed):
    fine, coarse = named(texture(seed, blur=0.7)), named(texture(seed, blur=4))
    for name in ("homogeneity", "coarseness", "long primitive emphasis", "strength"):
        assert coarse[name] > fine[name]
    for name in ("short primitive emphasis", "fractal dimension"):
        assert coarse[name] < fine[name]


@pytest.mark.parametrize(
    "roi",
    [
        np.zeros((64, 64)),
        np.full((64, 64), 4095),
        np.full((64, 64), 0.1),
        np.pad([[0]], (30, 33), constant_values=4095),
        np.indices((64, 64)).sum(axis=0) % 2 * 4095,
        np.minimum(texture(0), 1850),
    ],
    ids=["black", "white", "fraction", "one speck", "chequered", "burnt out"],
)
def test_degenerate_rois_give_finite_values(roi):
    with np.errstate(all="raise"):
        assert np.isfinite(roi_features(roi, 2)).all()


@pytest.mark.parametrize("roi", [np.zeros((64, 64)), np.zeros(256), np.full((256, 256), np.nan)])
def test_an_roi_that_is_too_small_or_not_finite_is_refused(roi):
    with pytest.raises(UnusableImageError):
        roi_features(roi)
