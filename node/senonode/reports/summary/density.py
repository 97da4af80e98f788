"""The summary of a mammography study: the category, the a to d scale, and the views."""

from collections.abc import Mapping

from senometry.results import CATEGORIES, Box, Category, Density
from senonode.domain.assessment import ImageOutcome
from senonode.domain.files import Preview
from senonode.domain.statement import Statement
from senonode.reports import findings, wording
from senonode.reports.summary.canvas import Align, Canvas
from senonode.reports.summary.pictures import picture
from senonode.reports.summary.style import (
    ACCENT,
    BACKGROUND,
    BLACK,
    BOTTOM,
    CATEGORY_COLOURS,
    CAUTION,
    INNER,
    MARGIN,
    MUTED,
    PANEL,
    RULE,
    TEXT,
    TOP,
    WIDTH,
)

_VIEWS_TOP = TOP + 152


def draw(canvas: Canvas, statement: Statement, previews: Mapping[str, Preview]) -> None:
    """Fill the page between its heading and its footer."""
    if statement.category:
        _category(canvas, statement.category, by_reader=bool(findings.decision(statement)))
    if result := findings.density(statement):
        _scale(canvas, Box(716, TOP, WIDTH - MARGIN - 716, 132), result.density)
    shown = _one_of_each(findings.analysed(statement))
    alerts = " ".join([*wording.news(statement), *wording.cautions(statement)])
    notes = [(alerts, 16, CAUTION), (_facts(statement, len(shown)), 16, TEXT)]
    top = canvas.footnotes(Box(MARGIN, BOTTOM - 140, INNER, 140), notes)
    _views(
        canvas, Box(MARGIN, _VIEWS_TOP, INNER, top - 10 - _VIEWS_TOP), statement, shown, previews
    )


def _category(canvas: Canvas, category: Category, *, by_reader: bool) -> None:
    colour, left = CATEGORY_COLOURS[category], MARGIN + 156
    canvas.panel(Box(MARGIN, TOP, 132, 132), colour, 16)
    canvas.text(MARGIN + 66, TOP + 98, category, 96, BACKGROUND, bold=True, align="centre")
    heading = "BI-RADS DENSITY · READER'S DECISION" if by_reader else "BI-RADS DENSITY"
    canvas.text(left, TOP + 16, heading, 14, MUTED, bold=True)
    name = wording.CATEGORY_NAMES[category].capitalize()
    canvas.text(left, TOP + 56, name, 32, colour, bold=True)
    canvas.paragraphs(
        Box(left, TOP + 74, 480, 60), [wording.CATEGORY_SENTENCES[category]], 19, TEXT
    )


def _facts(statement: Statement, shown: int) -> str:
    facts = [*wording.prior(statement), *wording.software_readings(statement)]
    if result := findings.density(statement):
        whose = "Software by breast" if findings.decision(statement) else "By breast"
        facts.append(f"{whose}: {wording.by_side(result)}.")
        analysed = len(findings.analysed(statement))
        views = f"{wording.count(analysed, 'view')} analysed"
        facts.append(f"{views}, {shown} shown." if shown < analysed else f"{views}.")
    return " ".join([*facts, *wording.remarks(statement)])


def _one_of_each(views: list[ImageOutcome]) -> list[ImageOutcome]:
    """Up to four, in hanging order. Repeats and tiles never crowd another view out."""
    firsts = {(i.view.view, i.view.laterality): i.uid for i in reversed(views) if i.view}.values()
    chosen = sorted(views, key=lambda image: image.uid not in firsts)[:4]
    return [image for image in views if image in chosen]


def _scale(canvas: Canvas, box: Box, density: Density) -> None:
    """The a to d scale, with each category's probability and a pointer at the score."""
    canvas.text(box.left, box.top + 16, "SOFTWARE'S PROBABILITIES", 14, MUTED, bold=True)
    step = (box.width + 6) / 4
    for index, (category, share) in enumerate(zip(CATEGORIES, density.probabilities, strict=True)):
        cell = Box(box.left + index * step, box.top + 30, step - 6, 62)
        colour, chosen = CATEGORY_COLOURS[category], category == density.category
        canvas.panel(cell, RULE if chosen else PANEL, 8)
        canvas.text(cell.left + 14, cell.top + 41, category, 28, colour, bold=True)
        canvas.text(
            cell.left + cell.width - 12,
            cell.top + 40,
            wording.share(share),
            22,
            TEXT if chosen else MUTED,
            bold=chosen,
            align="right",
        )
        canvas.panel(Box(cell.left, cell.top + 68, cell.width, 6), colour, 3)
    # A whole score stands under the middle of its category.
    x = box.left + (min(max(density.score, 1), 4) - 0.5) * step - 3
    canvas.pointer(x, box.top + 108, TEXT)
    canvas.text(x, box.top + 136, f"score {density.score:.2f}", 14, TEXT, align="centre")


def _views(
    canvas: Canvas,
    box: Box,
    statement: Statement,
    images: list[ImageOutcome],
    previews: Mapping[str, Preview],
) -> None:
    if images:
        canvas.panel(box, BLACK, 10)
    labels, step = wording.image_labels(statement), box.width / 4
    left = box.left + step * (4 - len(images)) / 2
    for index, image in enumerate(images):
        assert image.view
        cell = Box(left + index * step + 4, box.top + 32, step - 8, box.height - 40)
        label = f"{labels[image.uid]} · synthetic" if image.synthetic else labels[image.uid]
        middle = cell.left + cell.width / 2
        canvas.text(middle, box.top + 23, label, 16, TEXT, bold=True, align="centre")
        rois = [(findings.corners(roi), ACCENT) for roi in image.view.rois]
        chest_wall: Align = "right" if image.view.laterality == "R" else "left"
        picture(canvas, cell, image, previews, rois, align=chest_wall)
