"""How to turn a mammogram so that it hangs as radiologists read it.

The right breast has its chest wall at the right and the left breast at the left, so that a pair
meets in the middle. The head is up in an MLO view, and the outer side in a CC view.
"""

from dataclasses import dataclass
from typing import Literal

from senonode.domain.assessment import ImageOutcome

Edge = Literal["left", "right", "top", "bottom"]


@dataclass(frozen=True)
class Hanging:
    """What to do to the stored picture, in this order."""

    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False


def hanging(image: ImageOutcome) -> Hanging:
    """How to hang an image. Anything but a mammogram stays as it is."""
    if image.view is None:
        return Hanging()
    along_rows, down_columns = _orientation(image)
    stated = _stated_wall(along_rows, down_columns)
    wall = image.view.chest_wall or stated or _nearest_edge(image)
    transposed = wall in ("top", "bottom")
    at_right = wall in ("right", "bottom")
    downwards = along_rows if transposed else down_columns
    upward = "H" if image.view.view == "MLO" else image.view.laterality
    return Hanging(
        transposed=transposed,
        mirrored=at_right != (image.view.laterality == "R"),
        # A header that is wrong about the chest wall is no guide to the rest.
        upside_down=stated == wall and upward in downwards,
    )


def _orientation(image: ImageOutcome) -> tuple[str, str]:
    rows, columns = (image.acquisition and image.acquisition.orientation) or ("", "")
    return rows.upper(), columns.upper()


def _stated_wall(along_rows: str, down_columns: str) -> Edge | None:
    """The edge that Patient Orientation puts at the back."""
    in_rows: dict[str, Edge] = {"P": "right", "A": "left"}
    in_columns: dict[str, Edge] = {"P": "bottom", "A": "top"}
    return in_rows.get(along_rows[:1]) or in_columns.get(down_columns[:1])


def _nearest_edge(image: ImageOutcome) -> Edge:
    """The edge that the breast lies against. An MLO view also reaches the top, so sides win."""
    assert image.view
    box, columns, rows = image.view.breast, image.columns or 1, image.rows or 1
    gaps: dict[Edge, float] = {
        "left": box.left / columns,
        "right": 1 - (box.left + box.width) / columns,
        "top": box.top / rows + 0.02,
        "bottom": 1 - (box.top + box.height) / rows + 0.02,
    }
    return min(gaps, key=lambda edge: gaps[edge])
