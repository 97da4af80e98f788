"""Cine loops: which frames are read, and which one is reported."""

from collections.abc import Sequence
from dataclasses import replace

from senometry.results import ScanReading

SAMPLED_FRAMES = 16


def sample_frames(count: int) -> list[int]:
    """Return the indices, from 0, of up to ``SAMPLED_FRAMES`` frames spread over a loop."""
    taken = min(count, SAMPLED_FRAMES)
    return [(2 * part + 1) * count // (2 * taken) for part in range(taken)]


def representative(readings: Sequence[ScanReading]) -> ScanReading:
    """Return the reading that stands for a loop.

    It lies a quarter of the way down the frames with a lesion, by suspicion, and is never the
    very top one. So one odd frame can neither raise a lesion nor set its probability, while a
    sweep that crosses a lesion in only a few frames still reports it. Two frames cannot outvote
    each other, and there the more suspicious one is reported.
    """
    ranked = sorted(
        (reading for reading in readings if reading.lesions),
        key=lambda reading: -reading.lesions[0].raw_score,
    )
    if ranked and len(readings) < 3:
        return ranked[0]
    if len(ranked) > 1:
        return ranked[max(1, len(ranked) // 4)]
    return replace(readings[len(readings) // 2], lesions=())
