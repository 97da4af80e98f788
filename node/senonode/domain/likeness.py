"""Whether two copies of an image show the same picture, once their pixels may be gone.

A likeness is the mean brightness of each cell of a coarse grid. Another encoding, even a lossy
one, leaves it as it was; another exposure does not. Nobody can be recognised from it.
"""

import base64

GRID = 16
"""A likeness has this many cells along each side."""
_TOLERANCE = 3
"""In grey levels of 255."""


def encode_likeness(cells: bytes) -> str:
    """The stored form of the cells' grey levels, row by row."""
    return base64.b64encode(cells).decode()


def alike(first: str, second: str) -> bool:
    """Whether two likenesses are of one picture. An empty one, not known, is like any other."""
    if first == second or not first or not second:
        return True
    pairs = zip(base64.b64decode(first), base64.b64decode(second), strict=True)
    return all(abs(a - b) <= _TOLERANCE for a, b in pairs)
