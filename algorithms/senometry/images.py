"""The pictures that the models take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from senometry.results import Box, Laterality, View


@dataclass(frozen=True, kw_only=True, eq=False)
class Mammogram:
    """One view as a reader sees it: windowed, with dense tissue bright and air dark.

    ``pixels`` spans its type's range: 255 or 65535 is white. Any orientation will do.
    ``spacing_mm`` is the distance between rows, then between columns.
    """

    pixels: NDArray[np.uint8] | NDArray[np.uint16]
    spacing_mm: tuple[float, float]
    laterality: Laterality
    view: View


@dataclass(frozen=True, kw_only=True, eq=False)
class Sonogram:
    """One grey B-mode frame, with whatever the scanner drew around the scan.

    ``regions`` are the panes that the scanner declares as tissue (two on a dual screen); the scan
    area is looked for inside each, or in the whole frame when there are none.
    ``spacing_mm`` (between rows, then columns) is ``None`` when the scale is not known;
    ``pixel_aspect``, a pixel's height over its width, then gives the shape of the pixels.

    Calipers are looked for in ``pixels``, and in two layers of the same size if they are given:
    ``colour``, the frame as RGB, and ``overlay``, the graphics that the scanner stores apart.
    """

    pixels: NDArray[np.uint8]
    spacing_mm: tuple[float, float] | None = None
    pixel_aspect: float = 1.0
    regions: tuple[Box, ...] = ()
    colour: NDArray[np.uint8] | None = None
    overlay: NDArray[np.bool_] | None = None
