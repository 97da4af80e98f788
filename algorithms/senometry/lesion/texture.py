"""The 140 spatial grey-level dependence (SGLD) features of Wan, Liao and Qin (section 3.2.2)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.cooccurrence import cooccurrence

STATISTICS = (
    "energy",
    "contrast",
    "correlation",
    "variance",
    "homogeneity",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_1",
    "information_2",
    "maximal_correlation",
)
DISTANCES = (1, 2, 3, 5, 8)
SGLD_FEATURES = tuple(
    f"{statistic}_{summary}_{distance}"
    for summary in ("mean", "range")
    for distance in DISTANCES
    for statistic in STATISTICS
)
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
_TINY = 1e-12


def sgld_features(
    levels: NDArray[np.uint8],
    level_count: int,
    mask: NDArray[np.bool_] | None = None,
    distances: Sequence[int] = DISTANCES,
) -> Floats:
    """The mean and range over four directions of each statistic at each distance, in pixels.

    ``levels`` has values below ``level_count``. Only pairs inside ``mask`` count.
    """
    offsets = [(down * step, right * step) for step in distances for down, right in _DIRECTIONS]
    matrices = cooccurrence(levels, level_count, offsets, mask)
    values = haralick((matrices + matrices.transpose(0, 2, 1)) / 2)
    values = values.reshape(len(distances), len(_DIRECTIONS), -1)
    return np.concatenate([values.mean(axis=1), np.ptp(values, axis=1)], axis=None)


def haralick(matrices: Floats) -> Floats:
    """Haralick's 14 ``STATISTICS``, ``(k, 14)``, of ``(k, n, n)`` symmetric matrices that sum to 1.

    Levels count from 0, and entropies are in bits.
    """
    count, size, _ = matrices.shape
    flat = matrices.reshape(count, -1)
    level, total = np.arange(size), np.arange(2 * size - 1)
    first, second = np.divmod(np.arange(size**2), size)
    marginal = matrices.sum(axis=2)
    sums = flat @ ((first + second)[:, None] == total)
    differences = flat @ (np.abs(first - second)[:, None] == level)
    mean = marginal @ level
    variance = marginal @ level**2 - mean**2
    contrast = differences @ level**2
    entropy, marginal_entropy = _entropy(flat), _entropy(marginal)
    shared = np.maximum(2 * marginal_entropy - entropy, 0)
    # Haralick's Q is similar to the square of this matrix, which is symmetric and so is cheaper.
    roots = np.sqrt(np.maximum(marginal, _TINY))
    spectrum = np.abs(np.linalg.eigvalsh(matrices / (roots[:, :, None] * roots[:, None])))
    return np.column_stack(
        [
            (flat**2).sum(axis=1),
            contrast,
            1 - contrast / np.maximum(2 * variance, _TINY),
            variance,
            differences @ (1 / (1 + level**2)),
            2 * mean,
            sums @ total**2 - 4 * mean**2,
            _entropy(sums),
            entropy,
            contrast - (differences @ level) ** 2,
            _entropy(differences),
            -shared / np.maximum(marginal_entropy, _TINY),
            np.sqrt(1 - 4.0**-shared),
            np.sort(spectrum, axis=1)[:, -2],
        ]
    )


def _entropy(shares: Floats) -> Floats:
    return np.asarray(-(shares * np.log2(np.maximum(shares, _TINY))).sum(axis=1), float)
