"""A reader's outlines, from a Structured Report, a presentation state or a segmentation.

Only a closed figure that a person drew around something counts. A caliper line, an arrow or a
box points at a lesion without following its margin, and marks made by software are another
machine's opinion.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset

from senometry.lesion.outlines import MOST_READER_OUTLINES, STRAY_SHARE, middle
from senometry.results import Box, Outline
from senonode.dicom.attributes import integer, items, numbers, term, text, value
from senonode.dicom.frames import read_frames
from senonode.dicom.header import Header
from senonode.domain.options import Limits
from senonode.domain.text import words
from senonode.errors import LimitError, OutlineError

_LEAST_AREA = 16
"""In pixels."""

# Code values of the DCM scheme.
_OBSERVER_TYPE, _PERSON, _DEVICE = "121005", "121006", "121007"
_PERSON_NAME, _DEVICE_UID, _ALGORITHM_NAME = "121008", "121012", "111001"
_LABELS = (
    "Manufacturer",
    "ManufacturerModelName",
    "SeriesDescription",
    "ContentLabel",
    "ContentDescription",
    "ContentCreatorName",
    "GraphicLayer",
    "GraphicLayerDescription",
    "UnformattedTextValue",
)
_SOFTWARE = re.compile(
    r"\b(ai|cad[ext]?|algorithm|auto(matic|mated)?|artificial|computer aided|deep learning"
    r"|koios|lunit|icad|s detect|senonode)\b"
)
_NOT_A_LESION = re.compile(
    r"(normal |reference )?(breast|fat|skin|muscle|gland|nipple|rib|background)( tissue)?"
)


@dataclass(frozen=True)
class Mark:
    """One outline, in the pixels of the image that it refers to."""

    image_uid: str
    frame_number: int
    outline: Outline


def made_by_software(header: Header) -> bool:
    """Whether an object of an outline class shows signs of being a machine's output."""
    dataset = header.dataset
    holders = (
        dataset,
        *items(dataset, "ContributingEquipmentSequence"),
        *items(dataset, "GraphicLayerSequence"),
        *items(dataset, "GraphicAnnotationSequence", "TextObjectSequence"),
    )
    if _SOFTWARE.search(words(*(text(holder, key) for holder in holders for key in _LABELS))):
        return True
    if segments := list(items(dataset, "SegmentSequence")):
        return not any(map(_drawn_by_hand, segments))
    said = set()
    for item in _content(dataset):
        name = _code(item, "ConceptNameCodeSequence")
        said.add(_code(item, "ConceptCodeSequence") if name == _OBSERVER_TYPE else name)
    by_device = said & {_DEVICE, _DEVICE_UID} and not said & {_PERSON, _PERSON_NAME}
    return bool(by_device) or _ALGORITHM_NAME in said


def read_marks(header: Header, images: Mapping[str, Header], limits: Limits) -> list[Mark]:
    """The outlines that an object draws on any of ``images``, which are by SOP Instance UID.

    Raises UnreadableError, and OutlineError when one of them cannot lie on its image.
    """
    if "SegmentSequence" in header.dataset:
        found = _from_segmentation(header, images, limits)
    elif "GraphicAnnotationSequence" in header.dataset:
        found = _from_presentation_state(header.dataset)
    else:
        found = _from_report(header.dataset)
    marks = []
    for reference, points in found:
        image = images.get(text(reference, "ReferencedSOPInstanceUID"))
        if image is None:
            continue
        frames = numbers(reference, "ReferencedFrameNumber") or range(1, image.frames + 1)
        check_frame(frames, image)
        outline = checked(points, image)
        marks.append(Mark(image.reference.sop_instance_uid, int(frames[0]), outline))
        if len(marks) > MOST_READER_OUTLINES:
            raise LimitError(f"It holds more than {MOST_READER_OUTLINES} outlines.")
    return marks


def checked(points: Outline | NDArray[np.float64], image: Header) -> Outline:
    """The outline, cut to the image if it strays a little. Raises OutlineError."""
    corners = np.array(points, np.float64).reshape(-1, 2)
    size = np.array([image.columns, image.rows])
    if not ((corners >= -STRAY_SHARE * size) & (corners <= (1 + STRAY_SHARE) * size)).all():
        raise OutlineError("An outline lies outside its image.")
    corners = corners.clip(0, size)
    if _area(corners) < _LEAST_AREA:
        raise OutlineError("An outline encloses next to nothing.")
    return tuple((x, y) for x, y in corners.round(2).tolist())


def check_frame(frame_numbers: Sequence[float], image: Header) -> None:
    """Tissue moves, so an outline holds for one frame only. Raises OutlineError."""
    if len(frame_numbers) != 1 or not 1 <= frame_numbers[0] <= image.frames:
        raise OutlineError("An outline does not name one frame of its image.")


def check_boxes(boxes: Sequence[Box], image: Header) -> None:
    """Raises OutlineError unless each region lies on the image."""
    for box in boxes:
        right, bottom = box.left + box.width, box.top + box.height
        corners = (box.left, box.top), (right, box.top), (right, bottom), (box.left, bottom)
        checked(corners, image)


def lies_in(outline: Outline, areas: Sequence[Box]) -> bool:
    """Whether an outline's middle is in one of ``areas``."""
    x, y = middle(outline)
    return any(0 <= x - box.left < box.width and 0 <= y - box.top < box.height for box in areas)


def of_one_lesion(a: Outline, b: Outline) -> bool:
    """Whether the centre of either outline lies within the other."""
    first, second = np.array(a, np.float32), np.array(b, np.float32)
    return any(
        cv2.pointPolygonTest(cv2.convexHull(outer), inner.mean(axis=0).tolist(), False) >= 0
        for outer, inner in ((first, second), (second, first))
    )


def made_at(header: Header) -> str:
    """Text that sorts outline objects from the oldest to the newest."""
    for kind in ("PresentationCreation", "Content", "InstanceCreation", "Series"):
        if date := text(header.dataset, f"{kind}Date"):
            return re.sub(r"\D", "", date + text(header.dataset, f"{kind}Time"))
    return ""


Polygon = tuple[Dataset, NDArray[np.float64]]
"""An item that refers to an image, and a polygon's corners."""


def _from_report(dataset: Dataset) -> Iterator[Polygon]:
    for item in _content(dataset):
        if term(item, "ValueType") != "SCOORD" or (points := _polygon(item)) is None:
            continue
        for child in items(item, "ContentSequence"):
            source = _by_position(dataset, numbers(child, "ReferencedContentItemIdentifier"))
            for reference in items(child if source is None else source, "ReferencedSOPSequence"):
                yield reference, points


def _by_position(root: Dataset, position: Sequence[float]) -> Dataset | None:
    """The content item that a by-reference relationship points at."""
    item = root
    for number in position[1:]:
        children = value(item, "ContentSequence")
        if not isinstance(children, pydicom.Sequence) or not 1 <= number <= len(children):
            return None
        item = children[int(number) - 1]
    return item if position else None


def _from_presentation_state(dataset: Dataset) -> Iterator[Polygon]:
    presented = list(items(dataset, "ReferencedSeriesSequence", "ReferencedImageSequence"))
    for annotation in items(dataset, "GraphicAnnotationSequence"):
        references = list(items(annotation, "ReferencedImageSequence")) or presented
        for graphic in items(annotation, "GraphicObjectSequence"):
            # A figure on several images, or in DISPLAY units, is fixed to the screen.
            on_tissue = len(references) == 1 and term(graphic, "GraphicAnnotationUnits") == "PIXEL"
            if on_tissue and (points := _polygon(graphic)) is not None:
                yield references[0], points


def _from_segmentation(
    header: Header, images: Mapping[str, Header], limits: Limits
) -> Iterator[Polygon]:
    dataset = header.dataset
    lesions = {
        integer(segment, "SegmentNumber")
        for segment in items(dataset, "SegmentSequence")
        if _drawn_by_hand(segment) and not _names_normal_tissue(segment)
    }
    label_map = term(dataset, "SegmentationType") == "LABELMAP"
    shared = list(items(dataset, "SharedFunctionalGroupsSequence"))[:1]
    wanted: dict[int, Dataset] = {}
    for index, own in enumerate(items(dataset, "PerFrameFunctionalGroupsSequence")):
        groups = (own, *shared)
        path = "DerivationImageSequence", "SourceImageSequence"
        sources = [source for group in groups for source in items(group, *path)]
        segments = {
            integer(item, "ReferencedSegmentNumber")
            for group in groups
            for item in items(group, "SegmentIdentificationSequence")
        }
        image = images.get(text(sources[0], "ReferencedSOPInstanceUID")) if sources else None
        if image and (label_map or segments & lesions) and index < header.frames:
            moved = term(sources[0], "SpatialLocationsPreserved") in ("NO", "REORIENTED_ONLY")
            if moved or (header.rows, header.columns) != (image.rows, image.columns):
                raise OutlineError("The segmentation is not on the pixels of its image.")
            wanted[index] = sources[0]
    if not wanted:
        return
    half = integer(dataset, "MaximumFractionalValue") // 2
    for source, frame in zip(wanted.values(), read_frames(header, wanted, limits), strict=True):
        mask = np.isin(frame[..., 0], list(lesions - {0})) if label_map else frame[..., 0] > half
        for points in _traced(mask.astype(np.uint8)):
            yield source, points


def _traced(mask: NDArray[np.uint8]) -> Iterator[NDArray[np.float64]]:
    """The outer edge of each patch of a mask, less the specks that a brush leaves."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    least = max(_LEAST_AREA, 0.02 * max(areas, default=0))
    for contour, area in zip(contours, areas, strict=True):
        if area >= least:
            yield contour.reshape(-1, 2).astype(np.float64) + 0.5


def _polygon(graphic: Dataset) -> NDArray[np.float64] | None:
    """The corners of a closed figure, or ``None`` for anything else."""
    kind, data = term(graphic, "GraphicType"), numbers(graphic, "GraphicData")
    points = np.array(data[: len(data) // 2 * 2]).reshape(-1, 2)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    if kind == "CIRCLE" and len(points) == 2:
        points = points[0] + circle * np.linalg.norm(points[1] - points[0])
    elif kind == "ELLIPSE" and len(points) == 4:
        points = points[:2].mean(axis=0) + circle @ ((points[[1, 3]] - points[[0, 2]]) / 2)
    elif kind in ("POLYLINE", "INTERPOLATED", "POLYGON") and len(points) >= 4:
        gap = np.linalg.norm(points[0] - points[-1])
        # The standard closes a figure by repeating its first point. A freehand trace only nears it.
        freehand = len(points) >= 12 and gap <= 0.1 * np.ptp(points, axis=0).max()
        if gap < 0.01:
            points = points[:-1]
        elif kind != "POLYGON" and not freehand:
            return None
    else:
        return None
    area = _area(points)
    is_box = area > 0.98 * np.ptp(points, axis=0).prod()
    return None if is_box or not area >= _LEAST_AREA else points


def _area(corners: NDArray[np.float64]) -> float:
    x, y = corners.T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


def _drawn_by_hand(segment: Dataset) -> bool:
    return term(segment, "SegmentAlgorithmType") in ("MANUAL", "SEMIAUTOMATIC")


def _names_normal_tissue(segment: Dataset) -> bool:
    kinds = [text(i, "CodeMeaning") for i in items(segment, "SegmentedPropertyTypeCodeSequence")]
    return any(_NOT_A_LESION.fullmatch(words(n)) for n in (text(segment, "SegmentLabel"), *kinds))


def _content(item: Dataset) -> Iterator[Dataset]:
    for child in items(item, "ContentSequence"):
        yield child
        yield from _content(child)


def _code(item: Dataset, keyword: str) -> str:
    return next((text(code, "CodeValue") for code in items(item, keyword)), "")
