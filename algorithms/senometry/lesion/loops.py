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
    """Return the reading that stands for a loop, from those of its frames.

    Frames with a measured lesion come first. Among those, or else among the frames with a found
    lesion, it lies a quarter of the way down by suspicion, and is never the very top one. So one
    odd frame can neither raise a lesion nor set its probability, while a sweep that crosses a
    lesion in only a few frames still reports it. Two frames cannot outvote each other, and there
    the more suspicious one is reported.
    """
    showing = [reading for reading in readings if reading.lesions]
    measured = [each for each in showing if any(lesion.marked_by for lesion in each.lesions)]
    ranked = sorted(measured or showing, key=lambda reading: -reading.lesions[0].raw_score)
    if ranked and (len(readings) < 3 or len(measured) == 1):
        return ranked[0]
    if len(ranked) < 2:
        quiet = [reading for reading in readings if not reading.lesions]
        return max(quiet[len(quiet) // 2 :] + quiet[: len(quiet) // 2], key=_confidence)
    chosen = ranked[max(1, len(ranked) // 4)]
    if measured:
        return chosen
    # The whole loop vouches for the lesion, and not only the frame that shows it.
    vouched = sorted(map(_confidence, showing))[-2]
    lead, *others = chosen.lesions
    lead = replace(lead, confidence=max(lead.confidence or 0, vouched))
    return replace(chosen, lesions=(lead, *others))


def _confidence(reading: ScanReading) -> float:
    outlined = (*reading.lesions, *reading.doubtful)
    return max((lesion.confidence or 0 for lesion in outlined), default=0)
