"""One image on the page, hung and cropped, with its regions."""

from collections.abc import Mapping, Sequence

from senometry.results import Box, Outline, Point
from senonode.domain.assessment import ImageOutcome
from senonode.domain.files import Preview
from senonode.reports.findings import corners
from senonode.reports.hanging import Hanging, hanging
from senonode.reports.summary.canvas import Align, Canvas
from senonode.reports.summary.style import MUTED, Colour


def picture(
    canvas: Canvas,
    box: Box,
    image: ImageOutcome,
    previews: Mapping[str, Preview],
    outlines: Sequence[tuple[Outline, Colour]],
    *,
    align: Align = "centre",
    line_width: int = 2,
) -> list[Point]:
    """Draw an image with ``outlines``, which are in its own pixels. Returns their centres."""
    preview = previews.get(image.uid)
    # On another frame of a loop, the outlines would lie on the wrong tissue.
    on_its_frame = preview and preview.frame_number in (None, image.frame_number or 1)
    if not (preview and on_its_frame and image.columns and image.rows):
        x, y = box.left + box.width / 2, box.top + box.height / 2
        canvas.text(x, y, "no picture", 14, MUTED, align="centre")
        return []
    turn, pixels, size = hanging(image), preview.pixels, (image.columns, image.rows)
    if turn.transposed:
        pixels, size = pixels.T, (image.rows, image.columns)
    if turn.mirrored:
        pixels = pixels[:, ::-1]
    if turn.upside_down:
        pixels = pixels[::-1]
    hung = [(tuple(_hung(p, turn, size) for p in outline), colour) for outline, colour in outlines]
    crop = _scanned(image)
    return canvas.scan(box, pixels, size, hung, crop=crop, align=align, line_width=line_width)


def _hung(point: Point, turn: Hanging, hung_size: tuple[int, int]) -> Point:
    x, y = point
    if turn.transposed:
        x, y = y, x
    return hung_size[0] - x if turn.mirrored else x, hung_size[1] - y if turn.upside_down else y


def _scanned(image: ImageOutcome) -> Box | None:
    """The part of an ultrasound frame that holds its scans and outlines, without the banner."""
    if not (image.scan and image.scan.scan_areas):
        return None
    shapes = [*(lesion.outline for lesion in image.lesions), *map(corners, image.scan.scan_areas)]
    xs, ys = zip(*(point for shape in shapes for point in shape), strict=True)
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
