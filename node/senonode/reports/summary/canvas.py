"""Drawing for the summary image: text, panels, and previews with their outlines."""

import importlib.util
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from senometry.results import Box, Outline, Point
from senonode.reports.summary.style import Colour

Align = Literal["left", "centre", "right"]

_ALIGNMENTS = {"left": 0.0, "centre": 0.5, "right": 1.0}
_SUBPIXEL_BITS = 4


class Canvas:
    """An RGB picture. Text is placed by its baseline."""

    def __init__(self, width: int, height: int, background: Colour) -> None:
        self.picture = Image.new("RGB", (width, height), background)
        self._draw = ImageDraw.Draw(self.picture)

    def panel(self, box: Box, colour: Colour, radius: int = 0) -> None:
        """A filled rectangle, with round corners if it has a ``radius``."""
        left, top = round(box.left), round(box.top)
        corners = left, top, left + round(box.width) - 1, top + round(box.height) - 1
        self._draw.rounded_rectangle(corners, radius, colour)

    def pointer(self, x: float, y: float, colour: Colour) -> None:
        """A small triangle with its tip upwards at ``(x, y)``."""
        self._draw.polygon([(round(x), y), (round(x) - 7, y + 10), (round(x) + 7, y + 10)], colour)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: int,
        colour: Colour,
        *,
        bold: bool = False,
        align: Align = "left",
    ) -> None:
        """One line."""
        words = [_word(word, size, bold) for word in text.split()]
        x -= _ALIGNMENTS[align] * text_width(text, size, bold)
        for mask, advance in words:
            self.picture.paste(colour, (round(x) - 2, round(y) - size), mask)
            x += advance

    def paragraphs(
        self, box: Box, texts: Iterable[str], size: int, colour: Colour, *, bold: bool = False
    ) -> float:
        """Wrap ``texts`` into ``box`` and return the first free row. An ellipsis marks a cut."""
        lines = [line for text in texts for line in _wrap(text, box.width, size, bold)]
        leading = _leading(size)
        room = max(0, int(box.height // leading))
        if 0 < room < len(lines):
            lines[room - 1] = _shorten(f"{lines[room - 1]} …", box.width, size, bold)
        for index, line in enumerate(lines[:room]):
            self.text(box.left, box.top + size + index * leading, line, size, colour, bold=bold)
        return box.top + leading * min(room, len(lines))

    def footnotes(self, box: Box, notes: Sequence[tuple[str, int, Colour]]) -> float:
        """Stack texts, each with its size and colour, at the foot of ``box``. Returns their top.

        The last are given their room first, so a long first one crowds out nothing.
        """
        top = box.top + box.height
        for text, size, colour in reversed(notes):
            lines = len(_wrap(text, box.width, size, False)) if text else 0
            height = _leading(size) * min(lines, int((top - box.top) // _leading(size)))
            top -= height
            self.paragraphs(Box(box.left, top, box.width, height), [text], size, colour)
        return top

    def scan(
        self,
        into: Box,
        pixels: NDArray[np.uint8],
        source_size: tuple[int, int],
        outlines: Iterable[tuple[Outline, Colour]],
        *,
        crop: Box | None = None,
        align: Align = "centre",
        line_width: int = 2,
    ) -> list[Point]:
        """Fit a grey preview into a box, undistorted, with outlines over it. Returns their centres.

        ``outlines`` and ``crop`` are in the pixels of the source image, whose columns and rows
        are ``source_size``.
        """
        preview_size = np.array(pixels.shape[::-1])
        to_preview = preview_size / source_size
        start, stop = np.zeros(2, int), preview_size
        if crop:
            corner = np.array([crop.left, crop.top])
            start = np.clip(corner * to_preview, 0, preview_size - 1).astype(int)
            far = np.ceil(np.add(corner, [crop.width, crop.height]) * to_preview)
            stop = np.clip(far, start + 1, preview_size).astype(int)
        extent = stop - start
        zoom = min(into.width / extent[0], into.height / extent[1])
        width, height = (max(1, round(zoom * side)) for side in extent)
        part = pixels[start[1] : stop[1], start[0] : stop[0]]
        # Averaging is slow at odd ratios, and linear sampling does as well down to a half.
        method = cv2.INTER_AREA if zoom < 0.45 else cv2.INTER_LINEAR
        grey = cv2.resize(part, (width, height), interpolation=method)
        tile = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        left = round(into.left + (into.width - width) * _ALIGNMENTS[align])
        top = round(into.top + (into.height - height) / 2)
        centres = []
        for outline, colour in outlines:
            # OpenCV counts from the centre of the first pixel, results from its corner.
            points = (np.array(outline) * to_preview - start) * (width, height) / extent - 0.5
            fixed = np.round(points * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(tile, [fixed], True, colour, line_width, cv2.LINE_AA, _SUBPIXEL_BITS)
            x, y = (points.min(axis=0) + points.max(axis=0)) / 2
            centres.append((left + x, top + y))
        self.picture.paste(Image.fromarray(tile), (left, top))
        return centres


def text_width(text: str, size: int, bold: bool = False) -> float:
    """In pixels, on one line."""
    return sum(_word(word, size, bold)[1] for word in text.split()) - _word("", size, bold)[1]


def can_draw(text: str) -> bool:
    """Whether ``text`` is all Latin, Greek or Cyrillic, which the font has and needs no shaping."""
    return all(c.isprintable() and (c < "\u0500" or "\u1e00" <= c <= "\u1ef9") for c in text)


def _leading(size: int) -> int:
    return round(1.36 * size)


def _wrap(text: str, width: float, size: int, bold: bool) -> list[str]:
    lines = [""]
    for word in text.split():
        longer = f"{lines[-1]} {word}".lstrip()
        if not lines[-1] or text_width(longer, size, bold) <= width:
            lines[-1] = longer
        else:
            lines.append(word)
    return [_shorten(line, width, size, bold) for line in lines]


def _shorten(line: str, width: float, size: int, bold: bool) -> str:
    while len(line) > 1 and text_width(line, size, bold) > width:
        line = line[: min(len(line) - 2, 200)] + "…"
    return line


@lru_cache(maxsize=2048)
def _word(word: str, size: int, bold: bool) -> tuple[Image.Image, float]:
    """A word's mask, and its advance with a space. Rendering is slow, and words repeat."""
    font = _font(size, bold)
    advance = font.getlength(f"{word} ")
    mask = Image.new("L", (round(advance) + 4, round(1.3 * size)))
    ImageDraw.Draw(mask).text((2, size), word, 255, font, anchor="ls")
    return mask, advance


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    # matplotlib ships DejaVu, so every installation has it. Importing matplotlib would be slow.
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / name
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
