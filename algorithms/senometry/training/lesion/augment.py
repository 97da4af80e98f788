"""Random views of labelled scans, as other sonographers might have framed and marked them."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from senometry.lesion.erasing import erase_marks
from senometry.lesion.views import CONTEXT, Pixels, Window, close_up, resize


@dataclass(frozen=True)
class Scene:
    """A scan and its lesions (1 inside, 0 outside), of one shape."""

    pixels: Pixels
    mask: Pixels

    @classmethod
    def normal(cls, pixels: Pixels) -> "Scene":
        """A scene without a lesion."""
        return cls(pixels, np.zeros_like(pixels))

    def crop(self, window: Window) -> "Scene":
        """The part of both that lies in ``window``."""
        return Scene(self.pixels[window.slices], self.mask[window.slices])

    def columns(self, index: np.ndarray) -> "Scene":
        """Both, made of the columns at ``index`` in that order."""
        return Scene(self.pixels.take(index, axis=1), self.mask.take(index, axis=1))


def whole_view(scene: Scene, rng: Generator) -> Scene:
    """Most of the scan, with every lesion still in it."""
    if scene.mask.any() and scene.mask.shape[1] < scene.mask.shape[0] and rng.random() < 0.4:
        scene = _widen(scene, rng)
    height, width = scene.mask.shape
    left, right, top, bottom = (rng.random(4) ** 2 * (0.25, 0.25, 0.06, 0.45)).tolist()
    x0, x1, y0, y1 = left * width, (1 - right) * width, top * height, (1 - bottom) * height
    if scene.mask.any():
        x, y, across, down = cv2.boundingRect(scene.mask)
        x0, x1 = min(x0, x), max(x1, x + across)
        y0, y1 = min(y0, y), max(y1, min(height, y + 1.2 * down))
    return scene.crop(Window(int(x0), int(y0), int(x1 - x0), int(y1 - y0)))


def close_view(scene: Scene, target: Window, rng: Generator, context: float = CONTEXT) -> Scene:
    """A close-up of ``target``, placed as loosely as a first outline would place it."""
    dx, dy = rng.normal(0, 0.1, 2) * (target.width, target.height)
    moved = target._replace(left=round(target.left + dx), top=round(target.top + dy))
    context *= np.exp(rng.uniform(-0.3, 0.3))
    return scene.crop(close_up(moved, scene.mask.shape, context))


def grown(target: Window, least: int) -> Window:
    """``target`` about the same centre, at least ``least`` pixels each way."""
    (x, y), width, height = target.centre, max(target.width, least), max(target.height, least)
    return Window(round(x - width / 2), round(y - height / 2), width, height)


def _dark_spot(scene: Scene, rng: Generator) -> Window:
    """A place that might be taken for a lesion: darker than its surroundings."""
    small = resize(scene.pixels, 48, 48).astype(np.float32)
    radius = rng.uniform(1.5, 5)
    darkness = cv2.GaussianBlur(small, (0, 0), 2 * radius) - cv2.GaussianBlur(small, (0, 0), radius)
    weights = np.maximum(darkness, 0).astype(np.float64).ravel() ** 3 + 1e-9
    row, column = divmod(int(rng.choice(weights.size, p=weights / weights.sum())), 48)
    height, width = scene.mask.shape
    across, down = 3.5 * radius * width / 48, 2.5 * radius * height / 48
    x, y = (column + 0.5) * width / 48, (row + 0.5) * height / 48
    return Window(int(x - across / 2), int(y - down / 2), int(across) + 1, int(down) + 1)


def focus(scene: Scene, rng: Generator) -> Window:
    """One of the scene's lesions, the larger the likelier, or else a dark spot."""
    outlines, _ = cv2.findContours(scene.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return _dark_spot(scene, rng)
    areas = np.array([cv2.contourArea(outline) + 1 for outline in outlines])
    return Window(*cv2.boundingRect(outlines[rng.choice(len(areas), p=areas / areas.sum())]))


def draw_marks(pixels: Pixels, target: Window, rng: Generator) -> Pixels:
    """Return a copy with calipers across ``target``, and a line of lettering."""
    marked = pixels.copy()
    height, width = marked.shape
    grey, thickness = int(rng.choice([255, 255, 226, 180])), int(rng.choice([1, 1, 2]))
    centre = np.array([target.left + target.width / 2, target.top + target.height / 2])
    tilt = rng.normal(0, 0.25)
    for angle in (tilt, tilt + np.pi / 2)[: rng.choice([1, 2, 2])]:
        reach = np.array([np.cos(angle) * target.width, np.sin(angle) * target.height]) / 2
        ends = centre - reach, centre + reach
        style = int(rng.choice([cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS]))
        size = int(rng.integers(7, 16))
        for x, y in ends:
            cv2.drawMarker(marked, (int(x), int(y)), grey, style, size, thickness)
        if rng.random() < 0.5:
            for x, y in np.linspace(*ends, int(np.hypot(*reach) / rng.uniform(2.5, 6))):
                corner = int(x), int(y)
                cv2.rectangle(marked, corner, np.add(corner, thickness - 1).tolist(), grey, -1)
    text = "".join(rng.choice(list(string.ascii_uppercase + string.digits + "     "), 12))
    origin = int(rng.uniform(0, 0.6) * width), int(rng.uniform(0.55, 1) * height)
    scale = rng.uniform(0.4, 0.8)
    cv2.putText(marked, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, grey, thickness)
    return marked


def with_marks(scene: Scene, rng: Generator) -> Pixels:
    """The scene's pixels with marks drawn on; mostly erased again, as serving would erase them."""
    marked = draw_marks(scene.pixels, focus(scene, rng), rng)
    return erase_marks(marked) if rng.random() < 0.7 else marked


def posed(layers: Sequence[Pixels], side: int, rng: Generator) -> Pixels:
    """The layers of one view, ``(n, side, side)``, tilted and bent alike, as by a probe's push."""
    angle, zoom = rng.normal(0, 0.14), rng.uniform(0.9, 1)
    turn = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn[:, 0] *= np.exp(rng.normal(0, 0.05)) * rng.choice([-1, 1])
    # The outer ring of these 6 x 6 knots lies beyond the view, so that no edge needs a guess.
    knots = np.stack(np.meshgrid(*[np.linspace(-5 / 3, 5 / 3, 6)] * 2), axis=2) @ turn.T
    knots += rng.normal(0, 0.03, knots.shape) + rng.normal(0, (0.03, 0.02))
    places = cv2.resize((((knots + 1) * side - 1) / 2).astype(np.float32), (2 * side, 2 * side))
    inner = slice(side // 2, side // 2 + side)
    bent = cv2.remap(
        cv2.merge([resize(layer, side, side) for layer in layers]),
        places[inner, inner],
        None,
        cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REFLECT,
    )
    return np.asarray(bent, np.uint8).transpose(2, 0, 1)


def free_columns(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The columns left and right of the lesions, clear of their halo and of the scan's edge."""
    width = scene.mask.shape[1]
    left, _, across, _ = cv2.boundingRect(scene.mask)
    halo, edge = int(0.1 * across + 0.02 * width), int(0.04 * width)
    return np.arange(edge, left - halo), np.arange(left + across + halo, width - edge)


def _widen(scene: Scene, rng: Generator) -> Scene:
    """Mirror the tissue beside the lesion outwards, as a wider probe would show more of it."""
    width = scene.mask.shape[1]
    left, right = free_columns(scene)
    if min(len(left), len(right)) < 0.12 * width:
        return scene
    before, after = (rng.random(2) * 0.6 * width).astype(int)
    middle = np.arange(left[-1] + 1, right[0])
    sides = np.pad(left, (before, 0), "reflect"), np.pad(right, (0, after), "reflect")
    return scene.columns(np.concatenate([sides[0], middle, sides[1]]))
