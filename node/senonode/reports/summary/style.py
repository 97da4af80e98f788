"""The page's measures and colours. It is dark for the reading room.

Every colour also has a word, for grey monitors.
"""

from senometry.results import Category
from senonode.domain.review import BiRads
from senonode.reports.findings import ALARMING

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 1280, 800
MARGIN = 28
INNER = WIDTH - 2 * MARGIN
TOP, BOTTOM = 80, 734

BLACK = (0, 0, 0)
BACKGROUND = (13, 17, 23)
PANEL = (24, 31, 41)
RULE = (52, 63, 78)
TEXT = (236, 241, 247)
MUTED = (152, 166, 184)
ACCENT = (64, 208, 200)
BLUE = (125, 190, 245)
CAUTION = (245, 190, 80)
RED = (255, 115, 105)
CATEGORY_COLOURS: dict[Category, Colour] = {
    "a": BLUE,
    "b": (110, 205, 205),
    "c": CAUTION,
    "d": (248, 150, 70),
}


def concern_colour(category: BiRads) -> Colour:
    """Of a band or a reader's category. None is green, because none is an all-clear."""
    if category in ALARMING:
        return RED
    return BLUE if category in ("1", "2", "3") else CAUTION
