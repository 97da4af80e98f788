"""Random views of labelled scans, as other scanners and sonographers might have made them."""

import string
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from senometry.lesion.views import CONTEXT, SIDE, Pixels, Window, close_up, erase_marks, resize


@dataclass(frozen=True)
class Scene:
    """A scan and its lesions (1 inside, 0 outside), of one shape."""

    pixels: Pixels
    mask: Pixels

    def crop(self, window: Window) -> "Scene":
        return Scene(self.pixels[window.slices], self.mask[window.slices])

    def columns(self, index: np.ndarray) -> "Scene":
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


def close_view(scene: Scene, target: Window, rng: Generator) -> Scene:
    """A close-up of ``target``, placed as loosely as a first outline would place it."""
    dx, dy = rng.normal(0, 0.1, 2) * (target.width, target.height)
    moved = target._replace(left=round(target.left + dx), top=round(target.top + dy))
    context = CONTEXT * np.exp(rng.uniform(-0.3, 0.3))
    return scene.crop(close_up(moved, scene.mask.shape, context))


def without_lesion(scene: Scene, rng: Generator) -> Scene | None:
    """The tissue beside a lesion, mirrored to a scan's width; None if there is too little.

    Normal scans come from few scanners. These give every scanner some, so that a scanner's look
    does not tell the network whether there is a lesion.
    """
    height, width = scene.mask.shape
    left, right = _free_columns(scene)
    strip = max(left, right, key=len)
    if len(strip) < 0.26 * width:
        return None
    wanted = max(len(strip), int(height * rng.uniform(0.5, 1.1)))
    return scene.columns(np.pad(strip, (0, wanted - len(strip)), "reflect"))


def graft(host: Scene, donor: Scene, rng: Generator) -> Scene:
    """A normal scan with ``donor``'s lesions, and the tissue around and behind them, blended in.

    Where one scanner supplies most normal scans, the network otherwise overlooks plain cancers
    on that scanner.
    """
    height, width = host.mask.shape
    donor = donor.columns(np.arange(donor.mask.shape[1])[:: rng.choice([-1, 1])])
    left, top, across, down = cv2.boundingRect(donor.mask)
    natural = height / len(donor.mask) * rng.uniform(0.8, 1.4)
    zoom = min(natural, 0.7 * width / across, 0.75 * height / down)
    x = rng.uniform(0.05, 0.95) * (width - zoom * across)
    y = min(zoom * top * rng.uniform(0.6, 1.1), 0.9 * height - zoom * down)
    move = np.array([[zoom, 0, x - zoom * left], [0, zoom, y - zoom * top]])
    mask = cv2.warpAffine(donor.mask, move, (width, height)).astype(np.uint8)
    tissue = cv2.warpAffine(donor.pixels, move, (width, height), borderMode=cv2.BORDER_REFLECT)
    reach = zoom * np.sqrt(across * down)
    distance = cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3) / reach
    around = np.clip((0.55 - distance) / 0.35, 0, 1)
    fade = np.clip(1.3 - (np.arange(height) - y - zoom * down) / (1.2 * reach), 0, 1)
    share = np.maximum.accumulate(around, axis=0) * fade[:, None]
    ring = (around > 0) & (around < 1)
    if not mask.any() or not ring.any():
        return donor
    ours, theirs = host.pixels[ring], tissue[ring]
    gain = np.clip(ours.std() / (theirs.std() + 1), 0.75, 1.3)
    matched = (tissue - theirs.mean()) * gain + max(ours.mean(), 0.6 * theirs.mean())
    blend = share * matched + (1 - share) * host.pixels
    return Scene(blend.clip(0, 255).astype(np.uint8), mask)


def sham_graft(host: Scene, donor: Scene, tissue: Scene, rng: Generator) -> Scene:
    """A graft of normal ``tissue`` in the shape of ``donor``'s, so that seams prove nothing."""
    filled = Scene(resize(tissue.pixels, *donor.mask.shape[::-1]), donor.mask)
    pixels = graft(host, filled, rng).pixels
    return Scene(pixels, np.zeros_like(pixels))


def dark_spot(scene: Scene, rng: Generator) -> Window:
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


def one_lesion(scene: Scene, rng: Generator) -> Window:
    boxes = cv2.connectedComponentsWithStats(scene.mask)[2][1:]
    left, top, width, height, _ = boxes[rng.choice(len(boxes), p=boxes[:, 4] / boxes[:, 4].sum())]
    return Window(int(left), int(top), int(width), int(height))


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


def with_marks(scene: Scene, target: Window, rng: Generator) -> Scene:
    """The scene with marks drawn on; mostly erased again, as serving would erase them."""
    marked = draw_marks(scene.pixels, target, rng)
    return Scene(erase_marks(marked) if rng.random() < 0.6 else marked, scene.mask)


def another_scanner(view: Scene, rng: Generator) -> Scene:
    """The view at the network's size, with another pose, sharpness, speckle and grey map."""
    pose = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.normal(0, 5), 1.03)
    stretch = np.exp(rng.normal(0, 0.05))
    pose[0] = pose[0] * stretch + (0, 0, SIDE / 2 * (1 - stretch))
    if rng.random() < 0.5:
        pose[0] = (0, 0, SIDE - 1) - pose[0]
    posed: list[np.ndarray] = [
        resize(layer, SIDE, SIDE) for layer in (view.pixels, view.mask * np.uint8(255))
    ]
    if rng.random() < 0.7:
        posed = [
            cv2.warpAffine(
                layer, pose, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
            )
            for layer in posed
        ]
    elif pose[0, 0] < 0:
        posed = [layer[:, ::-1] for layer in posed]
    grey = _echoes(posed[0].astype(np.float32) / 255, rng)
    return Scene((grey * 255).astype(np.uint8), (posed[1] > 127).astype(np.uint8))


def _echoes(grey: np.ndarray, rng: Generator) -> np.ndarray:
    if (choice := rng.random()) < 0.25:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.3), sigmaY=rng.uniform(0.3, 0.8))
    elif choice < 0.4:
        grey = cv2.bilateralFilter(grey, 5, rng.uniform(0.05, 0.2), 2)  # Speckle reduction.
    elif choice < 0.65:
        grey = grey + rng.uniform(0.3, 1.5) * (grey - cv2.GaussianBlur(grey, (0, 0), 1.5))
    if rng.random() < 0.35:
        grains = rng.standard_normal((rng.integers(90, SIDE), rng.integers(50, SIDE)), np.float32)
        grey = grey + cv2.resize(grains, (SIDE, SIDE)) * rng.uniform(0.02, 0.12) * (grey + 0.1)
    depth = np.linspace(0, 1, SIDE)
    if rng.random() < 0.6:  # Time-gain compensation.
        grey = grey * np.exp(np.interp(depth, (0, 0.33, 0.67, 1), rng.normal(0, 0.18, 4)))[:, None]
    if rng.random() < 0.12:  # One end of the probe lifts off the skin.
        contact = np.clip((depth - rng.uniform(-0.05, 0.12)) / rng.uniform(0.03, 0.15), 0.1, 1)
        grey = grey * contact[:: rng.choice([-1, 1])]
    if rng.random() < 0.06:  # A trapezoid field of view.
        inset = rng.uniform(0.08, 0.22) * (1 - depth[:, None] / rng.uniform(0.7, 1))
        grey = grey * (np.minimum(depth, 1 - depth) >= inset)
    grey = np.clip(grey, 0, 1) ** np.exp(rng.normal(0, 0.28))
    if rng.random() < 0.4:  # A narrower dynamic range turns faint echoes black.
        floor = np.percentile(grey[::4, ::4], rng.uniform(0, 14))
        grey = (grey - floor) / max(1 - floor, 0.1)
    return np.asarray(np.clip(grey * np.exp(rng.normal(0, 0.18)), 0, 1))


def _free_columns(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The columns left and right of the lesions, clear of their halo and of the scan's edge."""
    width = scene.mask.shape[1]
    left, _, across, _ = cv2.boundingRect(scene.mask)
    halo, edge = int(0.1 * across + 0.02 * width), int(0.04 * width)
    return np.arange(edge, left - halo), np.arange(left + across + halo, width - edge)


def _widen(scene: Scene, rng: Generator) -> Scene:
    """Mirror the tissue beside the lesion outwards, as a wider probe would show more of it."""
    width = scene.mask.shape[1]
    left, right = _free_columns(scene)
    if min(len(left), len(right)) < 0.12 * width:
        return scene
    before, after = (rng.random(2) * 0.6 * width).astype(int)
    middle = np.arange(left[-1] + 1, right[0])
    sides = np.pad(left, (before, 0), "reflect"), np.pad(right, (0, after), "reflect")
    return scene.columns(np.concatenate([sides[0], middle, sides[1]]))
