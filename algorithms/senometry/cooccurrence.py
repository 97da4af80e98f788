"""Grey-level co-occurrence matrices, which both papers' texture features start from."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray


def cooccurrence(
    levels: NDArray[np.uint8],
    level_count: int,
    offsets: Sequence[tuple[int, int]],
    mask: NDArray[np.bool_] | None = None,
) -> NDArray[np.float64]:
    """Return one matrix for each offset, shaped ``(len(offsets), level_count, level_count)``.

    ``levels`` is a two-dimensional image with values below ``level_count``, and an offset is
    ``(rows, columns)``. Element ``[k, i, j]`` is the share of pixel pairs that have level ``i``
    at a pixel and ``j`` at ``offsets[k]`` from it. The matrices are not made symmetric. With a
    ``mask``, a pair counts only when both its pixels are inside. An offset that leaves no pair
    gives a matrix of zeros.

    Raises ``ValueError`` when a level is out of range.
    """
    if levels.max(initial=0) >= level_count:
        raise ValueError(f"grey levels must be below {level_count}")
    height, width = levels.shape
    matrices = np.zeros((len(offsets), level_count, level_count))
    for matrix, (down, right) in zip(matrices, offsets, strict=True):
        if abs(down) >= height or abs(right) >= width:
            continue
        first = _overlap(height, down), _overlap(width, right)
        second = _overlap(height, -down), _overlap(width, -right)
        pairs = None if mask is None else (mask[first] & mask[second]).view(np.uint8)
        matrix[:] = cv2.calcHist(
            [levels[first], levels[second]], [0, 1], pairs, [level_count] * 2, [0, level_count] * 2
        )
    totals: NDArray[np.float64] = matrices.sum(axis=(1, 2), keepdims=True)
    return matrices / np.maximum(totals, 1)


def _overlap(length: int, step: int) -> slice:
    """The positions along an axis that are still on it after ``step``."""
    return slice(max(0, -step), length - max(0, step))
