"""The same frozen frame, stored once with calipers and once without.

Calipers hide the very margin that is being judged, so the clean twin's score is the better one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senometry.lesion.outlines import overlap
from senometry.lesion.tiers import by_suspicion
from senometry.lesion.views import Pixels, resize
from senometry.results import Lesion, ScanReading

_SIDE = 24
_MOST_CHANGED = 0.1
"""The share of a fingerprint's bits. Unrelated frames differ in half of them."""
_SAME_LESION_DICE = 0.5


def fingerprint(scans: Sequence[Pixels]) -> str:
    """Where each pane grows brighter from left to right, on a coarse grid, in hexadecimal."""
    grids = np.array([resize(pixels, _SIDE + 1, _SIDE) for pixels in scans])
    return np.packbits(grids[..., 1:] > grids[..., :-1]).tobytes().hex()


def scored_on_twins(reading: ScanReading, examination: Sequence[ScanReading]) -> ScanReading:
    """``reading``, with each measured lesion scored as on a clean twin that outlines it too."""
    if not any(lesion.marked_by == "calipers" for lesion in reading.lesions):
        return reading
    clean = [
        lesion
        for other in examination
        if _is_clean_twin(other, reading)
        for lesion in (*other.lesions, *other.doubtful)
    ]
    return replace(reading, lesions=by_suspicion(_scored(each, clean) for each in reading.lesions))


def _is_clean_twin(other: ScanReading, measured: ScanReading) -> bool:
    # A scanner's own symbols may pass for calipers on both.
    unmeasured = len(other.calipers) <= len(measured.calipers) - 2
    if not unmeasured or any(lesion.marked_by == "calipers" for lesion in other.lesions):
        return False
    if other.provenance != measured.provenance:
        return False
    if not other.fingerprint or len(other.fingerprint) != len(measured.fingerprint):
        return False
    changed = (int(other.fingerprint, 16) ^ int(measured.fingerprint, 16)).bit_count()
    return changed <= _MOST_CHANGED * 4 * len(other.fingerprint)


def _scored(lesion: Lesion, clean: Sequence[Lesion]) -> Lesion:
    if lesion.marked_by != "calipers" or not clean:
        return lesion
    # The score settles a tie, so that the order of the images does not.
    twin = max(clean, key=lambda other: (overlap(lesion.outline, other.outline), other.raw_score))
    if overlap(lesion.outline, twin.outline) < _SAME_LESION_DICE:
        return lesion
    return replace(
        lesion,
        raw_score=twin.raw_score,
        probability=twin.probability,
        impression=twin.impression,
        shape=twin.shape,
        margin=twin.margin,
    )
