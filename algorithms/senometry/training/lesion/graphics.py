"""Draw what scanners lay over a scan: calipers in many styles, and things that are not calipers."""

import string
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from senometry.arrays import Floats
from senometry.lesion.outlines import resample, trace
from senometry.lesion.views import Pixels

Colour = tuple[int, int, int]

_UPRIGHT = ((1, 0), (0, 1), (-1, 0), (0, -1))
_SLANTED = ((1, 1), (-1, 1), (-1, -1), (1, -1))
_RING = tuple((np.cos(angle), np.sin(angle)) for angle in np.arange(12) * np.pi / 6)
# Each symbol's share, the tips of its arms, and the corners of the frame around it.
_SYMBOLS = {
    "plus": (0.4, _UPRIGHT, ()),
    "cross": (0.25, _SLANTED, ()),
    "star": (0.06, _UPRIGHT + _SLANTED, ()),
    "barred cross": (0.06, (*_SLANTED, (0, 1), (0, -1)), ()),
    "target": (0.03, _UPRIGHT, _RING),
    "boxed plus": (0.02, _UPRIGHT, _SLANTED),
    "boxed cross": (0.02, _SLANTED, _SLANTED),
    "circle": (0.05, (), _RING),
    "square": (0.04, (), _SLANTED),
    "diamond": (0.04, (), _UPRIGHT),
    "triangle": (0.03, (), ((0, -1), (1, 0.8), (-1, 0.8))),
}
_SHADOWS = ((), ((1, 1),), _UPRIGHT)
_COLOURS = ((255, 255, 0), (0, 255, 0), (0, 255, 255), (255, 160, 0), (240, 240, 130))
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_PLAIN)
_LETTERS = list(string.ascii_uppercase * 2 + string.digits + "XXTOcmx.:-/" + " " * 8)


def random_colour(rng: Generator) -> Colour:
    """White or grey, one of the usual colours, or now and then any colour at all."""
    kind = rng.random()
    if kind < 0.55:
        grey = 255 if rng.random() < 0.5 else int(rng.integers(130, 256))
        return grey, grey, grey
    if kind < 0.85:
        return _COLOURS[rng.integers(len(_COLOURS))]
    if kind < 0.87:
        return 0, 0, 0
    red, green, blue = rng.permutation([rng.integers(180, 256), *rng.integers(0, 256, 2)]).tolist()
    return red, green, blue


@dataclass(frozen=True, kw_only=True)
class CaliperStyle:
    """How one scanner draws a caliper. Lengths are in pixels."""

    symbol: str
    colour: Colour
    radius: int
    thickness: int
    gap: float
    """The share of each arm, from the centre, that is left out."""
    dotted: bool
    serifs: bool
    shadow: tuple[tuple[int, int], ...]
    """Where black copies lie beneath it: nowhere, to one side, or all round."""
    smooth: bool

    @classmethod
    def random(cls, rng: Generator) -> Self:
        """Draw a style, the common ones more often."""
        radius = int(rng.choice([3, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 9, 10, 12]))
        return cls(
            symbol=str(rng.choice(list(_SYMBOLS), p=[entry[0] for entry in _SYMBOLS.values()])),
            colour=random_colour(rng),
            radius=radius,
            thickness=min(int(rng.choice([1, 1, 1, 1, 2, 2, 3])), max(1, (radius - 1) // 2)),
            gap=rng.uniform(0.25, 0.55) if rng.random() < 0.25 else 0,
            dotted=radius > 3 and rng.random() < 0.1,
            serifs=rng.random() < 0.1,
            shadow=_SHADOWS[rng.choice(3, p=(0.7, 0.12, 0.18))],
            smooth=rng.random() < 0.3,
        )

    def draw(self, canvas: Pixels, centre: ArrayLike) -> None:
        """Draw one caliper on an RGB ``canvas``, in the pixel that holds ``centre``."""
        strokes = [
            (stroke * self.radius).round().astype(np.int32) + np.floor(centre).astype(np.int32)
            for stroke in self._strokes()
        ]
        for shift in self.shadow:
            self._stroke(canvas, [stroke + shift for stroke in strokes], (0, 0, 0))
        self._stroke(canvas, strokes, self.colour)

    def _strokes(self) -> list[Floats]:
        _, tips, frame = _SYMBOLS[self.symbol]
        strokes = []
        for tip in np.array(tips, float):
            if self.dotted:
                strokes += [np.outer((at, at), tip) for at in np.arange(1, 0, -2 / self.radius)]
            else:
                strokes.append(np.outer((self.gap, 1), tip))
            if self.serifs:
                across = 0.25 * np.array([-tip[1], tip[0]])
                strokes.append(np.array([tip - across, tip + across]))
        if frame:
            strokes.append(np.array([*frame, frame[0]], float))
            if not self.gap:
                strokes.append(np.zeros((2, 2)))
        return strokes

    def _stroke(self, canvas: Pixels, strokes: list[np.ndarray], colour: Colour) -> None:
        # A smoothed line of no length, which is what a dot is, leaves no trace.
        kind = cv2.LINE_AA if self.smooth and not self.dotted else cv2.LINE_8
        # OpenCV draws a line of thickness 2 three pixels wide.
        if self.thickness == 2:
            strokes = [stroke + shift for stroke in strokes for shift in ((0, 0), (1, 0), (0, 1))]
        cv2.polylines(canvas, strokes, False, colour, 2 if self.thickness == 3 else 1, kind)


def draw_measurement(canvas: Pixels, ends: Floats, style: CaliperStyle, rng: Generator) -> None:
    """Draw a caliper at both ``ends``, perhaps with a line between them and a label."""
    if rng.random() < 0.5:
        _dotted_line(canvas, ends, style.colour, rng)
    label = str(rng.choice(list("1122334ABCD")))
    for end in ends[: rng.choice([0, 1, 2])]:
        offset = rng.choice([-1, 1], 2) * (style.radius + rng.uniform(-1, 7, 2)) + (-4, 4)
        _write(canvas, label, end + offset, rng.uniform(0.28, 0.5), style.colour, rng)
    for end in ends:
        style.draw(canvas, end)


def diameters(mask: Pixels, rng: Generator) -> Floats:
    """Where a sonographer might put calipers on the largest lesion in ``mask``: ``(2, 2, 2)``.

    The first distance is its longest diameter, and the second its greatest width across that.
    Each end is off by about 3% of that diameter.
    """
    edge = resample(trace(mask)[0], 120)
    chords = edge[:, None] - edge
    lengths = np.linalg.norm(chords, axis=2)
    longest = np.unravel_index(lengths.argmax(), lengths.shape)
    square = np.abs(chords @ chords[longest]) <= 0.12 * lengths * lengths.max()
    widest = np.unravel_index((lengths * square).argmax(), lengths.shape)
    ends = edge[np.array([longest, widest])] + rng.normal(0, 0.02 * lengths.max(), (2, 2, 2))
    return np.asarray(ends.clip(1, np.subtract(mask.shape[::-1], 2)))


def draw_clutter(canvas: Pixels, rng: Generator) -> None:
    """Draw one thing that is not a caliper: words, an arrow, a box, a ruler or a body mark."""
    colour, thickness = random_colour(rng), int(rng.choice([1, 1, 2]))
    place = rng.random(2) * canvas.shape[1::-1]
    x, y = place.astype(int).tolist()
    kind = rng.choice(["words"] * 4 + ["arrow", "box", "ruler", "dots", "spot"] + ["body mark"] * 2)
    if kind == "words":
        text = "".join(rng.choice(_LETTERS, rng.integers(3, 12)))
        _write(canvas, text, place - (30, 0), rng.uniform(0.3, 0.9), colour, rng)
    elif kind == "arrow":
        tip = (place + rng.normal(0, 18, 2)).astype(int).tolist()
        cv2.arrowedLine(canvas, (x, y), tip, colour, thickness, tipLength=rng.uniform(0.2, 0.5))
    elif kind == "box":
        corner = (place + rng.choice([-1, 1], 2) * rng.uniform(32, 200, 2)).astype(int).tolist()
        cv2.rectangle(canvas, (x, y), corner, colour, thickness)
    elif kind == "ruler":
        length = int(rng.integers(2, 9))
        for row in range(y % 9, len(canvas), int(rng.integers(9, 60))):
            cv2.line(canvas, (x - length * (y % 2), row), (x + length, row), colour, thickness)
        if rng.random() < 0.6:
            cv2.line(canvas, (x, 0), (x, len(canvas)), colour, 1)
    elif kind == "dots":
        _dotted_line(canvas, place + rng.normal(0, 60, (2, 2)), colour, rng)
    elif kind == "spot":
        cv2.circle(canvas, (x, y), int(rng.integers(1, 4)), colour, -1, cv2.LINE_AA)
    else:
        radius = int(rng.integers(14, 34))
        arc = (0, 360) if rng.random() < 0.5 else (-20, 200)
        cv2.ellipse(canvas, (x, y), (radius, radius), 0, *arc, colour, thickness, cv2.LINE_AA)
        for share in (0.2, 0.02, 0.6)[: rng.integers(4)]:
            cv2.circle(canvas, (x, y), int(share * radius), colour, thickness, cv2.LINE_AA)
        if rng.random() < 0.4:
            cv2.drawMarker(canvas, (x, y), colour, cv2.MARKER_CROSS, 2 * radius)
        probe = (place + rng.normal(0, 12, (2, 2))).astype(int).tolist()
        cv2.line(canvas, probe[0], probe[1], random_colour(rng), 2)


def _dotted_line(canvas: Pixels, ends: Floats, colour: Colour, rng: Generator) -> None:
    count = int(np.linalg.norm(ends[1] - ends[0]) / rng.uniform(3, 14)) + 2
    dots = np.linspace(ends[0], ends[1], count)
    dashes = np.stack(
        [dots[:-1], dots[:-1] + rng.choice([0, 0, 0.5, 1]) * np.diff(dots, axis=0)], 1
    )
    cv2.polylines(canvas, list(dashes.astype(np.int32)), False, colour, int(rng.choice([1, 1, 2])))


def _write(
    canvas: Pixels, text: str, origin: Floats, scale: float, colour: Colour, rng: Generator
) -> None:
    font, thickness = _FONTS[rng.integers(len(_FONTS))], int(rng.choice([1, 1, 2]))
    cv2.putText(canvas, text, origin.astype(int).tolist(), font, scale, colour, thickness)
