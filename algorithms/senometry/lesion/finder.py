"""Outline lesions with the network: one look at the whole scan, then a close-up of each."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.lesion.outlines import area, fill, smooth, trace
from senometry.lesion.views import Pixels, Window, close_up, even_gain, pooling_weights, resize
from senometry.modelfiles import Network

MOST_LESIONS = 4
_SMALLEST_AREA = 30
_CANDIDATE_LOGIT, _FAINTEST_LOGIT = -1.0, -7.0
_FURTHER_LESION_LOGIT = 1.0
_SURE_LOGIT = 3.5

Map = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """What the network makes of one outline, in the scan's pixels."""

    polygon: Floats
    confidence: float
    """That this is a lesion at all, as a logit."""
    suspicion: Floats
    """The malignancy logit, and the expected BI-RADS category less 3.5."""


@dataclass(frozen=True, eq=False)
class _Look:
    window: Window
    outline: Map
    patches: Map
    presence: float

    def outline_at(self, window: Window) -> Map:
        """The outline logits for each pixel of ``window``, which lies inside this look's."""
        step = np.array(self.outline.shape[::-1]) / self.window[2:]
        origin = (np.subtract(window[:2], self.window[:2]) + 0.5) * step - 0.5
        logits = cv2.warpAffine(
            self.outline,
            np.column_stack([np.diag(step), origin]),
            window[2:],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray(logits, np.float32)

    def suspicion(self, mask: NDArray[np.bool_]) -> Floats:
        inside = resize(mask[self.window.slices] * np.uint8(255), *self.outline.shape)
        weights = pooling_weights(inside, self.patches.shape[1])
        return np.asarray((self.patches * weights).sum(axis=(1, 2)), float)


class Finder:
    """Runs the network on a scan's working pixels. Thread-safe."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def find(self, pixels: Pixels, least_confidence: float) -> list[Finding]:
        """Return the separate lesions in a scan, the most certain first."""
        whole = self._look_at_all(pixels)
        logits = whole.outline_at(whole.window)
        findings: list[Finding] = []
        taken = np.zeros(pixels.shape, np.bool_)
        for rank, seed in enumerate(_candidates(logits)):
            if rank and (logits[seed].max() < _FURTHER_LESION_LOGIT or taken[seed].mean() > 0.5):
                continue
            close = self._look_closely(pixels, seed)
            confidence = (whole.presence + close.presence) / 2
            if confidence < least_confidence:
                continue
            part = close.window.slices
            # Doubt that there is a lesion lowers all logits alike, which would shrink its outline.
            blend = 0.6 * close.outline_at(close.window) + 0.4 * _lifted(
                logits[part], seed[part], 2
            )
            polygon = _best_part((blend if rank else _lifted(blend, seed[part], 4)) > 0, seed[part])
            if polygon is None:
                continue
            polygon = smooth(polygon + close.window[:2])
            mask = fill(polygon, pixels.shape)
            if (mask & taken).sum() < 0.2 * mask.sum():
                taken |= mask
                suspicion = _suspicion(whole, close, mask)
                findings.append(
                    Finding(polygon=polygon, confidence=confidence, suspicion=suspicion)
                )
        return sorted(findings, key=lambda finding: -finding.confidence)

    def appraise(self, pixels: Pixels, polygon: Floats) -> Finding:
        """Return the network's opinion of an outline that a reader drew.

        Raises ``UnusableImageError`` if it encloses next to nothing.
        """
        mask = fill(polygon, pixels.shape)
        if mask.sum() < _SMALLEST_AREA / 2:
            raise UnusableImageError("the reader's outline encloses too little of the scan")
        suspicion = _suspicion(self._look_at_all(pixels), self._look_closely(pixels, mask), mask)
        # Traced anew, so that a stroke that crosses itself still gives a simple polygon.
        return Finding(polygon=smooth(trace(mask)[0]), confidence=np.inf, suspicion=suspicion)

    def _look_at_all(self, pixels: Pixels) -> _Look:
        look = self._look(pixels, Window(0, 0, *pixels.shape[::-1]))
        if abs(look.presence) > _SURE_LOGIT:
            return look
        again = self._look(pixels, look.window, step=-1)
        return _Look(
            look.window,
            (look.outline + again.outline) / 2,
            (look.patches + again.patches) / 2,
            (look.presence + again.presence) / 2,
        )

    def _look_closely(self, pixels: Pixels, mask: NDArray[np.bool_]) -> _Look:
        window = close_up(Window(*cv2.boundingRect(mask.view(np.uint8))), pixels.shape)
        # In a mirror, so that the two looks err more independently.
        return self._look(pixels, window, step=-1)

    def _look(self, pixels: Pixels, window: Window, step: int = 1) -> _Look:
        view = resize(pixels[window.slices], *self._network.shape[::-1])[None, None, :, ::step]
        outline, patches, presence = self._network(even_gain(view.astype(np.float32, order="C")))
        return _Look(
            window, outline[0, 0, :, ::step].copy(), patches[0, ..., ::step], float(presence[0])
        )


def _suspicion(whole: _Look, close: _Look, mask: NDArray[np.bool_]) -> Floats:
    return (whole.suspicion(mask) + close.suspicion(mask)) / 2


def _lifted(logits: Map, seed: NDArray[np.bool_], peak: float) -> Map:
    """``logits``, raised if need be so that they reach ``peak`` within ``seed``."""
    return logits + np.float32(max(0, peak - logits[seed].max()))


def _candidates(logits: Map) -> list[NDArray[np.bool_]]:
    """The masks of the places worth a close-up, the likeliest first."""
    # Even a faint hint gets its close-up, which often settles it.
    level = np.clip(logits.max() - 3, _FAINTEST_LOGIT, _CANDIDATE_LOGIT)
    above = logits > level
    _, labels = cv2.connectedComponents(above.view(np.uint8))
    sizes = np.bincount(labels[above])
    strengths = np.bincount(labels[above], logits[above] - level)
    ranked = [label for label in np.argsort(-strengths) if sizes[label] >= _SMALLEST_AREA]
    return [labels == label for label in ranked[:MOST_LESIONS]]


def _best_part(mask: NDArray[np.bool_], seed: NDArray[np.bool_]) -> Floats | None:
    """The polygon of the part of ``mask`` that covers most of ``seed``."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    shared = labels[mask & seed]
    if not len(shared):
        return None
    polygon = trace(labels == np.bincount(shared).argmax())[0]
    return polygon if area(polygon) >= _SMALLEST_AREA else None
