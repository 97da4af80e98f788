"""Pieces of real scans with calipers drawn on them, from which the caliper network learns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.images import Sonogram
from senometry.lesion.calipers import MAP_STEP, CaliperFinder, caliper_input
from senometry.lesion.views import Pixels, Window, resize
from senometry.training.lesion.graphics import CaliperStyle, draw_clutter, draw_measurement
from senometry.training.samples import Sample

SIDE = 160
_BATCH = 12
_PEAK_WIDTH = 2.2
_FAINTEST = 45
"""A symbol that changes no pixel by this many grey levels cannot be asked for."""
_REAL_CALIPER_REACH = 24


@dataclass(frozen=True, eq=False)
class _Background:
    pixels: Pixels
    known: Pixels
    """1 where there is surely no caliper."""
    calipers: Floats

    @classmethod
    def of(cls, sample: Sample[Sonogram], teacher: CaliperFinder | None) -> Self:
        image = sample.load()
        known = np.ones_like(image.pixels)
        if sample.mask:
            reach = np.ones((2 * _REAL_CALIPER_REACH + 1,) * 2, np.uint8)
            edge = cv2.morphologyEx(sample.mask().astype(np.uint8), cv2.MORPH_GRADIENT, reach)
            known[edge > 0] = 0
        located = np.empty((0, 2))
        if teacher is not None:
            located = teacher.find(image, Window(0, 0, *known.shape[::-1]))
        columns, rows = located.astype(int).T
        on_edge = known[rows, columns] == 0
        # Elsewhere it may be a caliper on another lesion, or a mistake.
        for centre in located.astype(int).tolist():
            cv2.circle(known, centre, _REAL_CALIPER_REACH // 2, (0,), cv2.FILLED)
        return cls(image.pixels if image.colour is None else image.colour, known, located[on_edge])


class CaliperBatches:
    """Draws on the ``samples`` that have a mask or are normal.

    Their own calipers are not labelled. Those lie on a lesion's edge, so what the network says
    there is left out of its loss, except where a symbol was drawn or ``teacher`` locates one.
    """

    def __init__(self, samples: Sequence[Sample[Sonogram]], teacher: CaliperFinder | None) -> None:
        by_source: dict[str, list[_Background]] = {}
        for sample in samples:
            if sample.mask or sample.label == "normal":
                by_source.setdefault(sample.source, []).append(_Background.of(sample, teacher))
        self._sources = list(by_source.values())
        shares = np.sqrt([len(source) for source in self._sources])
        self._shares = shares / shares.sum()

    def __call__(self, rng: Generator) -> Sequence[NDArray[Any]]:
        """The network's input, the map that it should give, and where that map is known."""
        examples = [self._example(rng) for _ in range(_BATCH)]
        return [np.array(part, np.float32) for part in zip(*examples, strict=True)]

    def _example(self, rng: Generator) -> tuple[NDArray[Any], ...]:
        # Drawn at another size and then resized, as by an archive or a screen capture.
        side = round(SIDE * rng.uniform(0.75, 1.45)) if rng.random() < 0.45 else SIDE
        canvas, known, real = self._tissue(side, rng)
        for _ in range(rng.integers(4)):
            draw_clutter(canvas, rng)
        clear = list(real * SIDE)
        faint: list[Floats] = []
        cells = rng.permutation(16)[: 2 * rng.integers(4)]
        places = (np.column_stack(divmod(cells, 4)) + rng.uniform(0.15, 0.85, (len(cells), 2))) / 4
        for ends in (np.floor(places * side) + 0.5).reshape(-1, 2, 2):
            before = canvas.copy()
            draw_measurement(canvas, ends, CaliperStyle.random(rng), rng)
            change = cv2.absdiff(canvas, before)
            for x, y in ends.astype(int):
                seen = change[max(y - 6, 0) : y + 7, max(x - 6, 0) : x + 7].max() >= _FAINTEST
                (clear if seen else faint).append(np.add((x, y), 0.5) * SIDE / side)
        peaks = _peaks(np.array(clear))
        known = resize(known, *peaks.shape) * (_peaks(np.array(faint)) < 0.01)
        return (
            caliper_input(_stored(canvas, rng)),
            peaks[None],
            np.maximum(known, peaks > 0.01)[None],
        )

    def _tissue(self, side: int, rng: Generator) -> tuple[Pixels, Pixels, Floats]:
        """An RGB piece of a scan, where it is known, and its own calipers in shares of its side."""
        source = self._sources[rng.choice(len(self._sources), p=self._shares)]
        background = source[rng.integers(len(source))]
        pixels, known = background.pixels, background.known
        cut = min(round(side * rng.choice([1, 1, rng.uniform(0.6, 1.6)])), *known.shape)
        # Logos, rulers and body marks keep to the edges, so those are drawn more than their share.
        top, left = (rng.uniform(-0.3, 1.3, 2).clip(0, 1) * np.subtract(known.shape, cut)).astype(
            int
        )
        window = np.s_[top : top + cut, left : left + cut]
        piece, known = resize(pixels[window], side, side), resize(known[window], side, side)
        greys = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.25)) * rng.uniform(0.8, 1.4)
        piece = np.asarray(cv2.LUT(piece, greys.clip(0, 255).astype(np.uint8)), np.uint8)
        if rng.random() < 0.15:
            soft = cv2.GaussianBlur(piece, (0, 0), rng.uniform(0.8, 2))
            piece = np.asarray(cv2.addWeighted(piece, 2, soft, -1, 0), np.uint8)
        if piece.ndim == 2:
            tint = rng.uniform(0.6, 1, 3) if rng.random() < 0.15 else np.ones(3)
            piece = np.asarray(cv2.transform(piece, tint[:, None]), np.uint8)
        return piece, known, (background.calipers - (left, top)) / cut


def _stored(canvas: Pixels, rng: Generator) -> Pixels:
    """The picture after an archive has resized and compressed it."""
    pixels: Any = resize(canvas, SIDE, SIDE)
    if rng.random() < 0.25:
        pixels = cv2.GaussianBlur(pixels, (3, 3), rng.uniform(0.4, 0.8))
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 96))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels[..., ::-1], quality)[1], cv2.IMREAD_COLOR)
    return np.asarray(pixels, np.uint8)


def _peaks(centres: Floats) -> Floats:
    places = (np.arange(SIDE // MAP_STEP) + 0.5) * MAP_STEP
    across, down = np.exp(
        -0.5 * ((centres.reshape(-1, 2).T[..., None] - places) / _PEAK_WIDTH) ** 2
    )
    return np.asarray(np.minimum(down.T @ across, 1))
