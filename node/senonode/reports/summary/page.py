"""The page around a result: its heading, state and notice, and the pages without a result."""

from collections.abc import Mapping
from typing import assert_never

from PIL.Image import Image

from senometry.results import Box
from senonode.domain.files import Preview
from senonode.domain.product import SOFTWARE
from senonode.domain.statement import Statement
from senonode.domain.topics import TOPICS
from senonode.reports import findings, times, wording
from senonode.reports.summary import density, lesions
from senonode.reports.summary.canvas import Canvas, can_draw, text_width
from senonode.reports.summary.style import (
    ACCENT,
    BACKGROUND,
    CAUTION,
    HEIGHT,
    INNER,
    MARGIN,
    MUTED,
    PANEL,
    TEXT,
    WIDTH,
    Colour,
)


def draw(statement: Statement, previews: Mapping[str, Preview]) -> Image:
    """The summary, in RGB. ``previews`` are by SOP Instance UID, and any may be missing."""
    canvas = Canvas(WIDTH, HEIGHT, BACKGROUND)
    _heading(canvas, statement)
    _footer(canvas, statement)
    if statement.withdrawal:
        reason = [wording.why_withdrawn(statement.withdrawal)]
        _notice(canvas, "Result withdrawn", wording.WITHDRAWN, reason)
    elif not (findings.analysed(statement) or findings.decision(statement)):
        _notice(canvas, "No result", wording.NO_RESULT, wording.cautions(statement))
    else:
        match statement.topic:
            case "density":
                density.draw(canvas, statement, previews)
            case "lesion":
                lesions.draw(canvas, statement, previews)
            case _:
                assert_never(statement.topic)
    return canvas.picture


def _heading(canvas: Canvas, statement: Statement) -> None:
    canvas.panel(Box(0, 0, WIDTH, 60), PANEL)
    canvas.text(MARGIN, 39, SOFTWARE, 24, ACCENT, bold=True)
    title = TOPICS[statement.topic].title
    canvas.text(MARGIN + 150, 39, title, 24, TEXT)
    if day := statement.subject.study_date:
        x = MARGIN + 174 + text_width(title, 24)
        canvas.text(x, 39, f"Study of {day.isoformat()}", 16, MUTED)
    right: float = WIDTH - MARGIN
    for label, fill in _badges(statement):
        width = text_width(label, 14, True) + 28
        canvas.panel(Box(right - width, 16, width, 28), fill, 14)
        canvas.text(right - width / 2, 35, label, 14, BACKGROUND, bold=True, align="centre")
        right -= width + 10


def _badges(statement: Statement) -> list[tuple[str, Colour]]:
    """From right to left."""
    badges = [("UNVERIFIED", MUTED)]
    if statement.withdrawal:
        badges = [("WITHDRAWN", CAUTION)]
    elif review := findings.decision(statement):
        name = " ".join(review.reader.replace("^", " ").split())
        if not (name and can_draw(name) and text_width(name, 14, True) < 230):
            name = "a reader"
        day = f"{times.local(review.reviewed_at, statement.subject):%Y-%m-%d}"
        badges = [(f"VERIFIED by {name}, {day}", ACCENT)]
        if statement.news:
            badges = [("NEW IMAGES UNVERIFIED", CAUTION), (f"Signed {day}", ACCENT)]
    if statement.revision > 1:
        badges.append((f"REVISION {statement.revision}", TEXT))
    return badges


def _footer(canvas: Canvas, statement: Statement) -> None:
    canvas.panel(Box(0, HEIGHT - 58, WIDTH, 58), PANEL)
    canvas.text(MARGIN, HEIGHT - 34, wording.NOTICE, 15, TEXT)
    small_print = " ".join([wording.made_by(statement), *wording.revision(statement)])
    canvas.paragraphs(Box(MARGIN, HEIGHT - 27, INNER, 20), [small_print], 12, MUTED)


def _notice(canvas: Canvas, title: str, gist: str, reasons: list[str]) -> None:
    canvas.panel(Box(200, 200, 880, 380), PANEL, 14)
    canvas.panel(Box(200, 236, 6, 84), CAUTION)
    canvas.text(248, 272, title, 40, CAUTION, bold=True)
    canvas.text(248, 312, gist, 22, TEXT)
    canvas.paragraphs(Box(248, 350, 784, 210), reasons, 18, MUTED)
