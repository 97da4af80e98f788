"""Outline lesions with the network: one look at the whole scan, then a close-up of each."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.lesion.looks import Look, Map, Mask, Opinion
from senometry.lesion.measurements import Measurement, crossed_measurements, single_distances
from senometry.lesion.outlines import area, fill, smooth, trace
from senometry.lesion.views import Pixels, Window, close_up
from senometry.modelfiles import Network

MOST_LESIONS = 4
_SMALLEST_AREA = 30
_CANDIDATE_LOGIT, _FAINTEST_LOGIT = -1.0, -7.0
_FURTHER_LESION_LOGIT = 1.0
_CLOSE_UP_WEIGHT = 0.6
_LEAST_PRESENCE = -2.0
"""Below this nothing unmarked could be reported, so the scan gets no close-up."""
_LEAST_SPANNED_PRESENCE = -1.0
_MOST_DISTANCES_TRIED = 2
_OVAL_PULL, _STRONGEST_LOGIT = 12.0, 6.0
_EDGE_TRUST, _EDGE_REACH = 0.5, 0.2
_CLICK_REACH = 0.12
"""The radius, in scan sides, within which a faint lesion is sought around a click."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """An outline in the scan's working pixels, and what the network's two looks make of it."""

    polygon: Floats
    mask: Mask
    whole: Opinion
    close: Opinion

    @property
    def presence(self) -> float:
        """The network's own logit that this is a lesion."""
        return (self.whole.presence + self.close.presence) / 2

    @property
    def suspicion(self) -> Floats:
        """The mean of both looks' ``Opinion.suspicion``."""
        return (self.whole.suspicion + self.close.suspicion) / 2

    @property
    def embedding(self) -> Floats:
        """The mean of both looks' ``Opinion.embedding``."""
        return (self.whole.embedding + self.close.embedding) / 2


class Finder:
    """Outlines the lesions of one scan. Ask for the marked ones first: no place is given twice."""

    def __init__(self, network: Network, pixels: Pixels) -> None:
        self._network, self._pixels = network, pixels
        self._all = Window(0, 0, *pixels.shape[::-1])
        self._taken = np.zeros(pixels.shape, np.bool_)

    def afresh(self) -> "Finder":
        """A finder that has outlined nothing yet, and shares this one's look at the whole scan."""
        other = Finder(self._network, self._pixels)
        other._whole = self._whole
        return other

    def reserve(self, polygon: Floats) -> Mask:
        """Count ``polygon`` as outlined, and return its mask."""
        mask = fill(polygon, self._pixels.shape)
        self._taken |= mask
        return mask

    def drawn(self, polygon: Floats) -> Candidate:
        """Appraise a reader's outline. Raises ``UnusableImageError`` if it is next to empty."""
        mask = fill(polygon, self._pixels.shape)
        if mask.sum() < _SMALLEST_AREA / 2:
            raise UnusableImageError("the reader's outline encloses too little of the scan")
        # Traced anew, so that a stroke that crosses itself still gives a simple polygon.
        return self._take(smooth(trace(mask)[0]), self._look_closely(mask))

    def clicked(self, point: Floats) -> Candidate | None:
        """Outline whatever lies at ``point``, however faint. None if it is outlined already."""
        column, row = np.clip(point, 0, np.subtract(self._all[2:], 1)).astype(int)
        if self._taken[row, column]:
            return None
        rows, columns = np.ogrid[: self._all.height, : self._all.width]
        distance = np.hypot(columns - column, rows - row)
        spot = distance <= 5
        seed = _part_at(self._logits > _CANDIDATE_LOGIT, spot)
        fading = np.zeros(distance.shape, np.float32)
        if seed is None:
            reach = _CLICK_REACH * max(self._pixels.shape)
            seed, fading = distance <= reach, (2 * (distance / reach) ** 2).astype(np.float32)
        close = self._look_closely(seed)
        part = close.window.slices
        found = _lifted(self._blend(close, seed) - fading[part], spot[part], 2) > 0
        polygon = self._polygon(found | spot[part], spot, close.window)
        assert polygon is not None
        return self._take(polygon, close)

    def measured(self, calipers: Floats) -> list[Candidate]:
        """Outline the lesions that the ``(n, 2)`` calipers measure.

        Two distances that cross are a lesion. One alone may be a depth, a duct or the skin, and
        counts only if the network sees a mass that it spans.
        """
        crossed, rest = crossed_measurements(calipers)
        found = [self._between(measurement) for measurement in crossed]
        distances = sorted(single_distances(rest), key=self._promise, reverse=True)
        for distance in distances[:_MOST_DISTANCES_TRIED]:
            found.append(self._between(distance))
        return [candidate for candidate in found if candidate]

    def unmarked(self, least_presence: float = _LEAST_PRESENCE) -> list[Candidate]:
        """Outline whatever else looks like a lesion, the likeliest first."""
        if self._whole.presence < least_presence:
            return []
        found = []
        for seed in _seeds(self._logits):
            first = not self._taken.any()
            faint = self._logits[seed].max() < _FURTHER_LESION_LOGIT
            if not first and (faint or self._overlap(seed) > 0.3):
                continue
            close = self._look_closely(seed)
            logits = self._blend(close, seed)
            if first:
                logits = _lifted(logits, seed[close.window.slices], 4)
            polygon = self._polygon(logits > 0, seed, close.window)
            if polygon is not None and self._overlap(fill(polygon, seed.shape)) < 0.2:
                found.append(self._take(polygon, close))
        return found

    def _between(self, measurement: Measurement) -> Candidate | None:
        radii = measurement.radii(self._all)
        oval = radii <= 1
        if oval.sum() < _SMALLEST_AREA or self._overlap(oval) > 0.5:
            return None
        close = self._look_closely(oval)
        window, part = close.window, close.window.slices
        logits = _lifted(self._blend(close, oval), oval[part], 4)
        core = radii <= 0.6
        # Judged before any lifting, which would make a mass of a map that is flat.
        peak = np.maximum(close.logits(window), self._logits[part])[oval[part]].max()
        seen = peak > 0 and max(self._whole.presence, close.presence) > _LEAST_SPANNED_PRESENCE
        if not (seen or measurement.is_plain(oval.shape)):
            return None
        if measurement.crossed:
            if not measurement.is_plain(oval.shape) and (logits[core[part]] > 0).mean() < 0.3:
                return None
            logits = _through(logits, measurement.ends.reshape(-1, 2) - window[:2])
            logits = logits.clip(-_STRONGEST_LOGIT, _STRONGEST_LOGIT)
            logits += _OVAL_PULL * (1 - radii[part])
        else:
            unaided = self._polygon(logits > 0, core, window)
            if unaided is None or not measurement.spans(unaided):
                return None
            logits = _through(logits, measurement.ends[0] - window[:2])
            logits = np.minimum(logits, 20 * (1.05 - measurement.overshoot(window)))
        polygon = self._polygon(logits > 0, core, window)
        return self._take(smooth(trace(oval)[0]) if polygon is None else polygon, close)

    def _promise(self, distance: Measurement) -> float:
        """How well the whole look's lesion map fills the oval on ``distance``, and ends with it."""
        radii = distance.radii(self._all)[::2, ::2]
        logits = self._logits[::2, ::2]
        inside, around = logits[radii <= 1], logits[(radii > 1) & (radii < 1.5)]
        return float(inside.mean() - around.mean()) if len(inside) and len(around) else -np.inf

    @cached_property
    def _whole(self) -> Look:
        return Look.take(self._network, self._pixels, self._all, mirrored=False)

    @cached_property
    def _logits(self) -> Map:
        return self._whole.logits(self._all)

    def _look_closely(self, mask: Mask) -> Look:
        window = close_up(Window(*cv2.boundingRect(mask.view(np.uint8))), mask.shape)
        # In a mirror, so that the two looks err more independently.
        return Look.take(self._network, self._pixels, window, mirrored=True)

    def _blend(self, close: Look, seed: Mask) -> Map:
        """Both looks' lesion maps together, over the close-up's window."""
        part = close.window.slices
        # Doubt that there is a lesion lowers all logits alike, which would shrink its outline.
        whole = _lifted(self._logits[part], seed[part], 2)
        return _CLOSE_UP_WEIGHT * close.logits(close.window) + (1 - _CLOSE_UP_WEIGHT) * whole

    def _polygon(self, found: Mask, seed: Mask, window: Window) -> Floats | None:
        """Trace the part of ``found``, a mask of ``window``, that covers most of ``seed``."""
        part = _part_at(found, seed[window.slices])
        if part is None:
            return None
        polygon = trace(part)[0]
        return smooth(polygon + window[:2]) if area(polygon) >= _SMALLEST_AREA / 2 else None

    def _overlap(self, mask: Mask) -> float:
        """The share of ``mask``, or of what is outlined already if that is less, that both hold."""
        return float((mask & self._taken).sum() / max(1, min(mask.sum(), self._taken.sum())))

    def _take(self, polygon: Floats, close: Look) -> Candidate:
        mask = self.reserve(polygon)
        return Candidate(
            polygon=polygon, mask=mask, whole=self._whole.opinion(mask), close=close.opinion(mask)
        )


def _lifted(logits: Map, seed: Mask, peak: float) -> Map:
    """``logits``, raised if need be so that they reach ``peak`` within ``seed``."""
    return logits + np.float32(max(0, peak - logits[seed].max()))


def _through(logits: Map, calipers: Floats) -> Map:
    """``logits``, bent near each caliper so that their zero comes closer to it."""
    height, width = logits.shape
    reach = _EDGE_REACH * np.ptp(calipers, axis=0).max()
    bent = logits.copy()
    for x, y in np.clip(calipers, 0, (width - 1, height - 1)):
        across = np.exp(-0.5 * ((np.arange(width) - x) / reach) ** 2)
        down = np.exp(-0.5 * ((np.arange(height) - y) / reach) ** 2)
        bent -= _EDGE_TRUST * bent[int(y), int(x)] * np.outer(down, across)
    return bent


def _seeds(logits: Map) -> list[Mask]:
    """The masks of the places worth a close-up, the likeliest first."""
    # Even a faint hint gets its close-up, which often settles it.
    level = np.clip(logits.max() - 3, _FAINTEST_LOGIT, _CANDIDATE_LOGIT)
    above = logits > level
    _, labels = cv2.connectedComponents(above.view(np.uint8))
    sizes = np.bincount(labels[above])
    strengths = np.bincount(labels[above], logits[above] - level)
    ranked = [label for label in np.argsort(-strengths) if sizes[label] >= _SMALLEST_AREA]
    return [labels == label for label in ranked[:MOST_LESIONS]]


def _part_at(mask: Mask, seed: Mask) -> Mask | None:
    """The connected part of ``mask`` that covers most of ``seed``."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    shared = labels[mask & seed]
    return labels == np.bincount(shared).argmax() if len(shared) else None
