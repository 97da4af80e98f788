"""The summary image: one topic's result, to be taken in at a glance.

The patient's name is not drawn. The viewer shows it from the header, where a PACS can correct it.
"""

from collections.abc import Mapping, Sequence

from PIL.Image import Image

from senometry.results import CATEGORIES, Box, Lesion, Outline, Point
from senonode.domain.files import Preview
from senonode.reports import wording
from senonode.reports.canvas import Canvas, Colour, can_draw, text_width
from senonode.reports.findings import AnalysedImage, Findings, StudyDensity

WIDTH, HEIGHT = 1280, 800
MARGIN = 28
INNER = WIDTH - 2 * MARGIN
TOP, BOTTOM = 84, 728

# Dark for the reading room. Every colour also has a word, for grey monitors.
BLACK = (0, 0, 0)
BACKGROUND = (13, 17, 23)
PANEL = (24, 31, 41)
RULE = (52, 63, 78)
TEXT = (236, 241, 247)
MUTED = (152, 166, 184)
ACCENT = (64, 208, 200)
CAUTION = (245, 190, 80)
CATEGORY_COLOURS = {
    "a": (125, 190, 245),
    "b": (110, 205, 205),
    "c": (245, 190, 80),
    "d": (248, 140, 85),
}
# No green: a benign impression is not an all-clear.
IMPRESSION_COLOURS = {"benign": (125, 190, 245), "malignant": (255, 115, 105)}

THUMBNAILS = 5


def draw(findings: Findings, previews: Mapping[str, Preview], *, revised: bool) -> Image:
    canvas = Canvas(WIDTH, HEIGHT, BACKGROUND)
    _frame(canvas, findings, revised)
    if findings.category:
        _density(canvas, findings, previews)
    elif findings.topic == "lesion" and (findings.impression or findings.reading.analysed):
        _ultrasound(canvas, findings, previews)
    else:
        _failure(canvas, findings)
    return canvas.picture


def _frame(canvas: Canvas, findings: Findings, revised: bool) -> None:
    canvas.panel(Box(0, 0, WIDTH, 60), PANEL)
    canvas.text(MARGIN, 39, wording.SOFTWARE, 24, ACCENT, bold=True)
    title = wording.TITLES[findings.topic]
    canvas.text(MARGIN + 150, 39, title, 24, TEXT)
    if day := findings.subject.study_date:
        x = MARGIN + 174 + text_width(title, 24)
        canvas.text(x, 39, f"Study of {day.isoformat()}", 16, MUTED)

    state, colour = "UNVERIFIED", MUTED
    if review := findings.review:
        name = " ".join(review.reader.replace("^", " ").split())
        fits = name and can_draw(name) and text_width(name, 14, True) < 290
        state = f"VERIFIED by {name if fits else 'a reader'}, {review.reviewed_at:%Y-%m-%d}"
        colour = ACCENT
    right: float = WIDTH - MARGIN
    for label, fill in [(state, colour), *[("REVISED", CAUTION)] * (revised and not review)]:
        width = text_width(label, 14, True) + 28
        canvas.panel(Box(right - width, 16, width, 28), fill, 14)
        canvas.text(right - width / 2, 35, label, 14, BACKGROUND, bold=True, align="centre")
        right -= width + 10

    canvas.panel(Box(0, HEIGHT - 58, WIDTH, 58), PANEL)
    canvas.text(MARGIN, HEIGHT - 34, wording.NOTICE, 15, TEXT)
    canvas.paragraphs(Box(MARGIN, HEIGHT - 27, INNER, 20), [wording.made_by(findings)], 13, MUTED)


def _failure(canvas: Canvas, findings: Findings) -> None:
    canvas.panel(Box(200, 200, 880, 380), PANEL, 14)
    canvas.panel(Box(200, 236, 6, 84), CAUTION)
    canvas.text(248, 272, "No result", 40, CAUTION, bold=True)
    canvas.text(248, 312, "This study could not be analysed.", 22, TEXT)
    canvas.paragraphs(Box(248, 350, 784, 210), wording.cautions(findings), 18, MUTED)


def _density(canvas: Canvas, findings: Findings, previews: Mapping[str, Preview]) -> None:
    category = findings.category
    assert category
    colour = CATEGORY_COLOURS[category]
    canvas.panel(Box(MARGIN, TOP, 132, 132), colour, 16)
    canvas.text(MARGIN + 66, TOP + 98, category, 96, BACKGROUND, bold=True, align="centre")
    left = MARGIN + 156
    heading = "BI-RADS DENSITY" + " · READER'S DECISION" * bool(findings.review)
    canvas.text(left, TOP + 16, heading, 14, MUTED, bold=True)
    name = wording.CATEGORY_NAMES[category].capitalize()
    canvas.text(left, TOP + 56, name, 32, colour, bold=True)
    canvas.paragraphs(Box(left, TOP + 74, 480, 60), [wording.BI_RADS[category]], 19, TEXT)

    reading = findings.reading
    if reading.density:
        _scale(canvas, Box(716, TOP, WIDTH - MARGIN - 716, 132), reading.density)

    # One of each view first, so that repeats and tiles never crowd a view out.
    firsts = list({(i.view, i.laterality): i for i in reversed(reading.analysed)}.values())
    chosen = [*firsts, *(i for i in reading.analysed if i not in firsts)][:4]
    shown = [image for image in reading.analysed if image in chosen]
    _views(canvas, Box(MARGIN, 244, INNER, 404), shown, previews)

    summary = []
    if reading.density:
        breasts = reading.density.breasts
        summary = [f"{wording.SIDES[b.laterality]} breast {b.category}" for b in breasts]
        summary.append(f"{wording.count(len(reading.analysed), 'view')} analysed")
        summary[-1] += f", {len(shown)} shown" * (len(shown) < len(reading.analysed))
    machine = " ".join(wording.machine_readings(findings))
    line = " · ".join(filter(None, [machine.rstrip("."), *summary]))
    canvas.paragraphs(Box(MARGIN, 660, INNER, 24), [line], 17, TEXT)
    cautions = [" ".join(wording.cautions(findings))]
    canvas.paragraphs(Box(MARGIN, 688, INNER, 48), cautions, 17, CAUTION)


def _scale(canvas: Canvas, box: Box, density: StudyDensity) -> None:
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
            wording.chance(share),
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
    canvas: Canvas, box: Box, images: Sequence[AnalysedImage], previews: Mapping[str, Preview]
) -> None:
    if images:
        canvas.panel(box, BLACK, 10)
    step = box.width / 4
    left = box.left + step * (4 - len(images)) / 2
    for index, image in enumerate(images):
        cell = Box(left + index * step + 4, box.top + 32, step - 8, box.height - 40)
        label = wording.image_label(image)
        canvas.text(
            cell.left + cell.width / 2, box.top + 23, label, 16, TEXT, bold=True, align="centre"
        )
        _picture(canvas, cell, image, previews)


def _ultrasound(canvas: Canvas, findings: Findings, previews: Mapping[str, Preview]) -> None:
    reading = findings.reading
    others = reading.analysed[1 : 1 + THUMBNAILS]
    main = Box(MARGIN, TOP, 780, BOTTOM - TOP - (132 if others else 0))
    if reading.analysed:
        canvas.panel(main, BLACK, 10)
        first = reading.analysed[0]
        label = wording.image_label(first)
        if others:
            which = "Most suspicious" if reading.lesion else "First"
            label = f"{which} of {len(reading.analysed)} images · {label}"
        canvas.text(main.left + 14, main.top + 24, label, 16, TEXT, bold=True)
        inside = Box(main.left + 8, main.top + 36, main.width - 16, main.height - 44)
        centres = _picture(canvas, inside, first, previews)
        if len(centres) > 1:
            for (x, y), lesion in zip(centres, first.lesions, strict=True):
                colour = IMPRESSION_COLOURS[lesion.impression]
                canvas.panel(Box(x - 29, y - 11, 58, 22), colour, 11)
                chance = wording.chance(lesion.probability)
                canvas.text(x, y + 5, chance, 14, BACKGROUND, bold=True, align="centre")
    step = (main.width + 8) / THUMBNAILS
    for index, image in enumerate(others):
        cell = Box(main.left + index * step, BOTTOM - 122, step - 8, 122)
        canvas.panel(cell, BLACK, 8)
        _picture(canvas, Box(cell.left + 4, cell.top + 4, step - 16, 92), image, previews, 1)
        caption, colour = "no outline", MUTED
        if image.lesions:
            lesion = image.lesions[0]
            caption = f"probability {wording.chance(lesion.probability)}"
            colour = IMPRESSION_COLOURS[lesion.impression]
        caption = " · ".join(filter(None, [image.laterality, caption]))
        canvas.text(cell.left + cell.width / 2, BOTTOM - 9, caption, 13, colour, align="centre")

    left = main.left + main.width + 32
    width = WIDTH - MARGIN - left
    heading = "READER'S IMPRESSION" if findings.review else "IMPRESSION"
    if impression := findings.impression:
        canvas.text(left, TOP + 16, heading, 14, MUTED, bold=True)
        colour = IMPRESSION_COLOURS[impression]
        canvas.text(left, TOP + 62, impression.capitalize(), 42, colour, bold=True)
        y = canvas.paragraphs(
            Box(left, TOP + 80, width, 90), wording.machine_readings(findings), 15, TEXT
        )
    else:
        canvas.text(left, TOP + 16, "RESULT", 14, MUTED, bold=True)
        canvas.text(left, TOP + 58, "No lesion outlined", 34, TEXT, bold=True)
        y = canvas.paragraphs(Box(left, TOP + 80, width, 90), [wording.NO_LESION], 19, CAUTION)
    if reading.lesion:
        y = _lesion(canvas, Box(left, y + 10, width, 0), reading.lesion)
    # The remarks keep their room, however many cautions there are.
    remarks = wording.remarks(findings)
    room = BOTTOM - y - 12 - 44 * len(remarks)
    y = canvas.paragraphs(Box(left, y + 12, width, room), wording.cautions(findings), 15, CAUTION)
    canvas.paragraphs(Box(left, y + 8, width, BOTTOM - y + 4), remarks, 14, MUTED)


def _lesion(canvas: Canvas, box: Box, lesion: Lesion) -> float:
    """The probability and a table of what is known, from the top of ``box``. Returns its end."""
    colour, right = IMPRESSION_COLOURS[lesion.impression], box.left + box.width
    canvas.panel(Box(box.left, box.top, box.width, 92), PANEL, 10)
    canvas.text(box.left + 18, box.top + 42, "Probability of cancer", 18, TEXT)
    chance = wording.chance(lesion.probability)
    canvas.text(right - 18, box.top + 46, chance, 36, colour, bold=True, align="right")
    bar = Box(box.left + 18, box.top + 64, box.width - 36, 10)
    canvas.panel(bar, RULE, 5)
    canvas.panel(Box(bar.left, bar.top, max(10, bar.width * lesion.probability), 10), colour, 5)

    rows: dict[str, str | None] = {"Size": "scale not known"}
    if size := lesion.size:
        rows = {
            "Size": f"{size.long_axis_mm:.1f} \u00d7 {size.short_axis_mm:.1f} mm",
            "Depth": f"{size.depth_mm:.1f} mm",
            "Area": f"{size.area_mm2:.1f} mm²",
        }
    rows |= {"Shape": lesion.shape, "Orientation": lesion.orientation, "Margin": lesion.margin}
    y = box.top + 98
    for name, value in rows.items():
        if value:
            canvas.text(box.left, y + 22, name, 16, MUTED)
            canvas.text(right, y + 22, value, 16, TEXT, align="right")
            y += 32
            canvas.panel(Box(box.left, y, box.width, 1), RULE)
    return y


def _picture(
    canvas: Canvas,
    box: Box,
    image: AnalysedImage,
    previews: Mapping[str, Preview],
    line_width: int = 2,
) -> list[Point]:
    preview = previews.get(image.reference.sop_instance_uid)
    if not (preview and image.columns and image.rows):
        x, y = box.left + box.width / 2, box.top + box.height / 2
        canvas.text(x, y, "no picture", 14, MUTED, align="centre")
        return []
    outlines: list[tuple[Outline, Colour]] = [(roi, ACCENT) for roi in image.rois]
    outlines += [(each.outline, IMPRESSION_COLOURS[each.impression]) for each in image.lesions]
    return canvas.scan(
        box,
        preview.pixels,
        (image.columns, image.rows),
        outlines,
        crop=_scanned(image),
        line_width=line_width,
    )


def _scanned(image: AnalysedImage) -> Box | None:
    """The part of an ultrasound frame that holds its scans and outlines, without the banner."""
    if not image.scan_areas:
        return None
    points = [point for lesion in image.lesions for point in lesion.outline]
    for area in image.scan_areas:
        points += [(area.left, area.top), (area.left + area.width, area.top + area.height)]
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
