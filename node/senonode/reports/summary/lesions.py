"""The summary of an ultrasound study: for each breast, its result and its leading image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from senometry.results import BANDS, Box, Lesion
from senonode.domain.assessment import ImageOutcome
from senonode.domain.files import Preview
from senonode.domain.statement import Statement
from senonode.reports import findings, wording
from senonode.reports.findings import BreastResult
from senonode.reports.summary.canvas import Canvas, text_width
from senonode.reports.summary.pictures import picture
from senonode.reports.summary.style import (
    BACKGROUND,
    BLACK,
    BLUE,
    BOTTOM,
    CAUTION,
    INNER,
    MARGIN,
    MUTED,
    PANEL,
    RED,
    RULE,
    TEXT,
    TOP,
    Colour,
    concern_colour,
)

_GAP = 20
_CARD_HEIGHT = 212
_DECISION_HEIGHT = 44
_THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT = 132, 108


def draw(canvas: Canvas, statement: Statement, previews: Mapping[str, Preview]) -> None:
    """Fill the page between its heading and its footer. The right breast is at the left."""
    results, review = findings.breasts(statement), findings.decision(statement)
    # The cards give the software's reading of her marks, so this gives what it read without them.
    before_marks = []
    if findings.marked_images(statement):
        before_marks = wording.software_readings(statement)[:1]
    notes = [
        (" ".join(wording.cautions(statement)), 15, CAUTION),
        (" ".join([*before_marks, *wording.remarks(statement)]), 13, MUTED),
    ]
    height = canvas.footnotes(Box(MARGIN, BOTTOM - 120, INNER, 120), notes) - 10 - TOP
    card_height = _CARD_HEIGHT + (_DECISION_HEIGHT if review else 0)
    width = (INNER + _GAP) / max(len(results), 1) - _GAP
    for index, result in enumerate(results):
        breast = _Breast(canvas, statement, previews, result)
        if len(results) == 1:
            breast.scans(Box(MARGIN, TOP, 780, height))
            breast.card(Box(MARGIN + 780 + _GAP, TOP, INNER - 780 - _GAP, height), tabulate=True)
        else:
            left = MARGIN + index * (width + _GAP)
            breast.card(Box(left, TOP, width, card_height), tabulate=False)
            breast.scans(Box(left, TOP + card_height, width, height - card_height))


@dataclass(frozen=True)
class _Breast:
    """Draws one breast's part of the page."""

    canvas: Canvas
    statement: Statement
    previews: Mapping[str, Preview]
    result: BreastResult

    @property
    def images(self) -> list[ImageOutcome]:
        """Those that want review lead, whatever the reader has seen on the others."""
        return list({i.uid: i for i in (*self.result.new, *self.result.images)}.values())

    def card(self, box: Box, *, tabulate: bool) -> None:
        """The reader's decision, if any, above the software's reading."""
        canvas, images = self.canvas, self.images
        name = wording.BREAST_NAMES[self.result.breast]
        canvas.text(box.left, box.top + 20, name, 22, TEXT, bold=True)
        analysed = f"{wording.count(len(images), 'image')} analysed"
        canvas.text(box.left + box.width, box.top + 20, analysed, 14, MUTED, align="right")
        top = box.top + 32
        if findings.decision(self.statement):
            self._decision(Box(box.left, top, box.width, _DECISION_HEIGHT - 8))
            top += _DECISION_HEIGHT
        panel = Box(box.left, top, box.width, 126)
        canvas.panel(panel, PANEL, 10)
        if not images:
            self._no_lesion(panel, "No result", "No image of this breast could be analysed.")
        elif not images[0].lesions:
            settled = self.result.bi_rads and not self.result.new
            self._no_lesion(panel, "No lesion outlined", "" if settled else wording.NO_LESION)
        else:
            self._likelihood(panel, images[0])
            rest = Box(box.left, top + 132, box.width, box.top + box.height - top - 132)
            describe = _table if tabulate else _sentence
            describe(canvas, rest, images[0].lesions[0])

    def scans(self, box: Box) -> None:
        """The leading image, and beside it as many more outlined ones as fit."""
        if not self.images:
            return
        canvas, (first, *others) = self.canvas, self.images
        room = int(box.height // _THUMBNAIL_HEIGHT) if box.width > 4 * _THUMBNAIL_WIDTH else 0
        others = [image for image in others if image.lesions][:room]
        width = box.width - (_THUMBNAIL_WIDTH + 6 if others else 0)
        canvas.panel(Box(box.left, box.top, width, box.height), BLACK, 10)
        label = wording.image_labels(self.statement)[first.uid]
        canvas.text(box.left + 12, box.top + 21, label, 14, TEXT, bold=True)
        centres = self._picture(Box(box.left + 6, box.top + 30, width - 12, box.height - 36), first)
        if len(centres) > 1:
            for (x, y), lesion in zip(centres, first.lesions, strict=True):
                canvas.panel(Box(x - 29, y - 11, 58, 22), self._colour(first, lesion), 11)
                chance = wording.chance(lesion.probability)
                canvas.text(x, y + 5, chance, 14, BACKGROUND, bold=True, align="centre")
        for index, image in enumerate(others):
            top = box.top + index * _THUMBNAIL_HEIGHT
            cell = Box(box.left + width + 6, top, _THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT - 6)
            self._thumbnail(cell, image)

    def _decision(self, box: Box) -> None:
        review = findings.decision(self.statement)
        label, colour = "Not assessed by the reader", MUTED
        if category := self.result.bi_rads:
            label = f"Reader: BI-RADS {category}, {wording.ASSESSMENTS[category]}"
            colour = concern_colour(category)
        elif review and review.impression:
            label = f"Reader, for the study: {review.impression}"
            colour = RED if review.impression == "malignant" else BLUE
        size = next(
            (n for n in (20, 18, 16, 14) if text_width(label, n, True) < box.width - 24), 12
        )
        self.canvas.panel(box, colour, 8)
        self.canvas.text(box.left + 14, box.top + 25, label, size, BACKGROUND, bold=True)

    def _no_lesion(self, panel: Box, title: str, caution: str) -> None:
        left = panel.left + 16
        self._whose(panel)
        self.canvas.text(left, panel.top + 58, title, 26, TEXT, bold=True)
        self.canvas.paragraphs(
            Box(left, panel.top + 70, panel.width - 32, 48), [caution], 16, CAUTION
        )

    def _whose(self, panel: Box) -> None:
        label, colour = "SOFTWARE'S READING", MUTED
        if findings.marked_images(self.statement) & {image.uid for image in self.images}:
            label = "SOFTWARE, ON THE READER'S MARKS"
        if self.result.new:
            label, colour = "NEW, NOT YET REVIEWED", CAUTION
        self.canvas.text(panel.left + 16, panel.top + 23, label, 12, colour, bold=True)

    def _likelihood(self, panel: Box, image: ImageOutcome) -> None:
        """The probability, and the scale of bands with its own picked out."""
        canvas, lesion = self.canvas, image.lesions[0]
        colour, left = self._colour(image, lesion), panel.left + 16
        self._whose(panel)
        canvas.text(left, panel.top + 47, "Probability of cancer", 18, TEXT)
        right, chance = panel.left + panel.width - 16, wording.chance(lesion.probability)
        canvas.text(right, panel.top + 47, chance, 36, colour, bold=True, align="right")
        canvas.text(left, panel.top + 74, f"Corresponds to BI-RADS {lesion.band}", 16, TEXT)
        step = (panel.width - 28) / len(BANDS)
        for index, band in enumerate(BANDS):
            cell, chosen = (
                Box(left + index * step, panel.top + 86, step - 4, 28),
                band == lesion.band,
            )
            canvas.panel(cell, colour if chosen else RULE, 6)
            ink = BACKGROUND if chosen else MUTED
            middle = cell.left + cell.width / 2
            canvas.text(middle, cell.top + 20, band, 16, ink, bold=chosen, align="centre")

    def _thumbnail(self, cell: Box, image: ImageOutcome) -> None:
        lesion, number = image.lesions[0], findings.image_numbers(self.statement)[image.uid]
        self.canvas.panel(cell, BLACK, 8)
        self._picture(Box(cell.left + 4, cell.top + 4, cell.width - 8, cell.height - 26), image, 1)
        caption = f"Image {number} · {wording.chance(lesion.probability)}"
        x, y = cell.left + cell.width / 2, cell.top + cell.height - 7
        self.canvas.text(x, y, caption, 12, self._colour(image, lesion), align="centre")

    def _picture(
        self, box: Box, image: ImageOutcome, line_width: int = 2
    ) -> Sequence[tuple[float, float]]:
        outlines = [(lesion.outline, self._colour(image, lesion)) for lesion in image.lesions]
        return picture(self.canvas, box, image, self.previews, outlines, line_width=line_width)

    def _colour(self, image: ImageOutcome, lesion: Lesion) -> Colour:
        """A reading that the reader has overruled no longer draws the eye."""
        review = findings.decision(self.statement)
        overruled = self.result.overridden or bool(review and review.impression)
        return TEXT if overruled and image not in self.result.new else concern_colour(lesion.band)


def _table(canvas: Canvas, box: Box, lesion: Lesion) -> None:
    rows: dict[str, str | None] = {"Lesion": wording.MARKINGS[lesion.marked_by]}
    rows["Size"] = _size(lesion)
    if size := lesion.size:
        rows |= {"Depth": f"{size.depth_mm:.1f} mm", "Area": f"{size.area_mm2:.1f} mm²"}
    rows |= {"Shape": lesion.shape, "Orientation": lesion.orientation, "Margin": lesion.margin}
    y = box.top
    for name, value in rows.items():
        if value:
            canvas.text(box.left, y + 22, name, 16, MUTED)
            canvas.text(box.left + box.width, y + 22, value, 16, TEXT, align="right")
            y += 32
            canvas.panel(Box(box.left, y, box.width, 1), RULE)


def _sentence(canvas: Canvas, box: Box, lesion: Lesion) -> None:
    marking = wording.MARKINGS[lesion.marked_by].capitalize()
    described = ", ".join(filter(None, (lesion.shape, lesion.orientation, lesion.margin)))
    canvas.paragraphs(box, [f"{marking} · {_size(lesion)}", described.capitalize()], 15, TEXT)


def _size(lesion: Lesion) -> str:
    if lesion.size is None:
        return "scale not known"
    return f"{lesion.size.long_axis_mm:.1f} \u00d7 {lesion.size.short_axis_mm:.1f} mm"
