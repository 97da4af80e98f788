"""Which unmarked outlines are reported as found, and which are only doubtful."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from senometry.arrays import Floats
from senometry.lesion.finder import Candidate
from senometry.lesion.scoring import Linear, logistic
from senometry.lesion.views import Pixels
from senometry.results import Lesion, ScanReading

_LARGEST_EXAMINATION = 40
"""Beyond this the images repeat the same tissue, and the bar rises no further."""


@dataclass(frozen=True, kw_only=True)
class Bar:
    """The confidence, as a logit, from which an unmarked outline is reported.

    False outlines add up over an examination, so the bar starts at ``single`` for one image and
    goes up by ``rise`` each time that their number doubles.
    """

    single: float
    rise: float

    def confidence(self, images: int) -> float:
        """The least ``Lesion.confidence`` that is reported in an examination of so many images."""
        return logistic(self.single + self.rise * math.log2(min(images, _LARGEST_EXAMINATION)))

    def applied(self, reading: ScanReading, images: int) -> ScanReading:
        """``reading`` with each of its outlines in the tier where it belongs."""
        least = self.confidence(images)
        found, doubtful = [], []
        for lesion in (*reading.lesions, *reading.doubtful):
            if lesion.confidence is None or lesion.confidence >= least:
                found.append(lesion)
            else:
                doubtful.append(lesion)
        return replace(reading, lesions=by_suspicion(found), doubtful=by_suspicion(doubtful))


PLAIN_BAR = Bar(single=2.9, rise=0.08)
"""For a model without a verifier or a bar of its own, whose confidence is the network's."""


def by_suspicion(lesions: Iterable[Lesion]) -> tuple[Lesion, ...]:
    """The most suspicious first."""
    return tuple(sorted(lesions, key=lambda lesion: -lesion.raw_score))


def confidence_logit(cues: Floats, verifier: Linear | None) -> float:
    """How sure it is that an outline is a lesion. Without a verifier, the network's presence."""
    return float(cues[:2].mean() if verifier is None else verifier(cues))


def verifier_cues(candidate: Candidate, pixels: Pixels) -> Floats:
    """What the verifier judges from: both looks' presence, a few measures, and any embedding."""
    whole, close = candidate.whole, candidate.close
    return np.concatenate(
        [
            (whole.presence, close.presence),
            whole.support,
            close.support,
            candidate.suspicion,
            _setting(candidate.mask.view(np.uint8), pixels),
            candidate.embedding,
        ]
    )


def _setting(mask: Pixels, pixels: Pixels) -> Floats:
    """An outline's darkness against the tissue around it, and its size, shape and place."""
    rows, columns = mask.shape
    left, top, width, height = cv2.boundingRect(mask)
    size = cv2.countNonZero(mask)
    reach = 2 * max(3, int(0.25 * size**0.5)) + 1
    ring = cv2.dilate(mask, np.ones((reach, reach), np.uint8)) - mask
    inside, around = cv2.mean(pixels, mask)[0], cv2.mean(pixels, ring)[0]
    return np.array(
        [
            (around - inside) / (cv2.meanStdDev(pixels)[1].item() + 5),
            min(inside / (around + 1), 2),
            math.log(size / mask.size),
            math.log(height / width),
            top / rows,
            (top + height / 2) / rows,
            min(left, columns - left - width) / columns,
        ]
    )
