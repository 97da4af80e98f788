"""Reads a reader's decision back from one of the node's own reports, those of 0.2.0 too."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar, assert_never

from pydicom import Dataset, uid

from senometry.results import Box, Laterality, Outline
from senonode.dicom.attributes import integer, items, numbers, term, text
from senonode.dicom.header import Header
from senonode.domain.kinds import ReportKind
from senonode.domain.product import SOFTWARE
from senonode.domain.review import Edits, Review, SignedReport
from senonode.domain.topics import TOPICS, Topic
from senonode.reports import codes
from senonode.reports.codes import Code

_KINDS: dict[str, ReportKind] = {
    uid.ComprehensiveSRStorage: "sr",
    uid.Comprehensive3DSRStorage: "sr3d",
}
_Key = TypeVar("_Key")


class _DamagedError(Exception):
    """The report lacks something that the node always writes."""


@dataclass(frozen=True)
class _Region:
    image_uid: str
    frame_number: int
    outline: Outline
    by_reader: bool
    laterality: Laterality | None


@dataclass(frozen=True)
class _Image:
    laterality: Laterality | None
    frame_number: int
    marked: bool
    """A reader changed its marks."""


def read_signed(header: Header) -> SignedReport | None:
    """The decision in a VERIFIED measurement report of the node's own.

    Any other object gives ``None``, and so does a report that is damaged.
    """
    kind = _KINDS.get(header.reference.sop_class_uid)
    if not (kind and header.own and term(header.dataset, "VerificationFlag") == "VERIFIED"):
        return None
    try:
        topic, review, images = _read(header.dataset)
    except _DamagedError:
        return None
    sides = {key: image.laterality for key, image in images.items()}
    return SignedReport(
        topic=topic, kind=kind, reference=header.reference, review=review, images=sides
    )


def _read(report: Dataset) -> tuple[Topic, Review, dict[str, _Image]]:
    evaluated = _one(_named(report, codes.QUALITATIVE_EVALUATIONS))
    observer = _one(items(report, "VerifyingObserverSequence"))
    review = Review(
        reader=text(observer, "VerifyingObserverName"),
        organization=text(observer, "VerifyingOrganization"),
        reviewed_at=_moment(text(observer, "VerificationDateTime")),
        category=_value(evaluated, codes.BREAST_COMPOSITION, codes.COMPOSITIONS),
        impression=_value(evaluated, codes.IMPRESSION, codes.IMPRESSIONS),
        bi_rads={
            breast: category
            for breast, name in codes.BREAST_CATEGORIES.items()
            if (category := _value(evaluated, name, codes.BI_RADS))
        },
    )
    decisions: list[tuple[Topic, object]] = [
        ("density", review.category),
        ("lesion", review.impression),
        ("lesion", review.bi_rads),
    ]
    decided = [topic for topic, decision in decisions if decision]
    if not review.reader or len(decided) != 1:
        raise _DamagedError
    (topic,) = decided
    regions = list(_regions(report))
    if _names_its_algorithm(report):
        images = _library(report)
    else:
        images = _images_of_0_2_0(report, evaluated, topic, regions)
    if not images or any(region.image_uid not in images for region in regions):
        raise _DamagedError
    return topic, review.replace(edits=_edits(topic, images, regions)), images


def _names_its_algorithm(report: Dataset) -> bool:
    """Whether it is later than 0.2.0. A PACS may add itself as equipment to any report."""
    equipment = items(report, "ContributingEquipmentSequence")
    return any(text(each, "Manufacturer") == SOFTWARE for each in equipment)


def _regions(report: Dataset) -> Iterator[_Region]:
    for measurements in _named(report, codes.IMAGING_MEASUREMENTS):
        for group in _named(measurements, codes.MEASUREMENT_GROUP):
            site = next(_named(group, codes.FINDING_SITE), Dataset())
            outlined_by = _value(
                group, codes.OUTLINED_BY, {True: codes.PERSON, False: codes.DEVICE}
            )
            for region in _named(group, codes.IMAGE_REGION):
                source = _one(items(region, "ContentSequence", "ReferencedSOPSequence"))
                yield _Region(
                    image_uid=text(source, "ReferencedSOPInstanceUID"),
                    frame_number=integer(source, "ReferencedFrameNumber"),
                    outline=_outline(numbers(region, "GraphicData")),
                    by_reader=bool(outlined_by),
                    laterality=_value(site, codes.LATERALITY, codes.LATERALITIES),
                )


def _library(report: Dataset) -> dict[str, _Image]:
    images = {}
    for entry in _library_entries(report):
        source = _one(items(entry, "ReferencedSOPSequence"))
        images[text(source, "ReferencedSOPInstanceUID")] = _Image(
            laterality=_value(entry, codes.IMAGE_LATERALITY, codes.LATERALITIES),
            frame_number=integer(source, "ReferencedFrameNumber"),
            marked=_is_named(entry, codes.MARKED_SOURCE),
        )
    return images


def _library_entries(report: Dataset) -> Iterator[Dataset]:
    for library in _named(report, codes.IMAGE_LIBRARY):
        yield from items(library, "ContentSequence", "ContentSequence")


def _images_of_0_2_0(
    report: Dataset, evaluated: Dataset, topic: Topic, regions: list[_Region]
) -> dict[str, _Image]:
    """Its lists end with the images that failed, and it says in words alone that she drew."""
    comments = [text(each, "TextValue") for each in _named(evaluated, codes.COMMENT)]
    failures = (re.match(r"(\d{1,9}) of \d+ images? not analysed", each) for each in comments)
    failed = sum(int(found[1]) for found in failures if found)
    edited = any(each.startswith(f"With the reader's {TOPICS[topic].marks}") for each in comments)
    listed = [
        s for entry in _library_entries(report) for s in items(entry, "ReferencedSOPSequence")
    ]
    evidence = ("CurrentRequestedProcedureEvidenceSequence", "ReferencedSeriesSequence")
    listed = listed or list(items(report, *evidence, "ReferencedSOPSequence"))
    images = {}
    for source in listed[: max(len(listed) - failed, 0)]:
        key = text(source, "ReferencedSOPInstanceUID")
        on_it = [region for region in regions if region.image_uid == key]
        untouched = topic == "lesion" and on_it and not any(each.by_reader for each in on_it)
        images[key] = _Image(
            laterality=on_it[0].laterality if on_it else None,
            frame_number=on_it[0].frame_number if on_it else 1,
            marked=edited and not untouched,
        )
    return images


def _edits(topic: Topic, images: Mapping[str, _Image], regions: list[_Region]) -> Edits:
    """Marks that give the regions which she signed, on the images where she changed any."""
    marked = {key: image for key, image in images.items() if image.marked}
    drawn: dict[str, list[Outline]] = defaultdict(list)
    others: dict[str, list[Outline]] = defaultdict(list)
    for region in regions:
        if region.image_uid in marked:
            (drawn if region.by_reader else others)[region.image_uid].append(region.outline)
    match topic:
        case "density":
            return Edits(rois={key: tuple(map(_box, each)) for key, each in others.items()})
        case "lesion":
            return Edits(
                outlines={key: tuple(drawn[key]) for key in marked},
                kept={key: tuple(each) for key, each in others.items()},
                frame_numbers={k: i.frame_number for k, i in marked.items() if i.frame_number},
            )
        case _:
            assert_never(topic)


def _named(parent: Dataset, name: Code) -> Iterator[Dataset]:
    return (child for child in items(parent, "ContentSequence") if _is_named(child, name))


def _is_named(item: Dataset, name: Code) -> bool:
    return any(_is(each, name) for each in items(item, "ConceptNameCodeSequence"))


def _value(parent: Dataset, name: Code, values: Mapping[_Key, Code]) -> _Key | None:
    """Which of ``values`` the child of that name has, if there is such a child."""
    found = list(_named(parent, name))
    if not found:
        return None
    coded = _one(items(_one(iter(found)), "ConceptCodeSequence"))
    return _one(key for key, value in values.items() if _is(coded, value))


def _is(coded: Dataset, code: Code) -> bool:
    return (text(coded, "CodeValue"), text(coded, "CodingSchemeDesignator")) == code[:2]


def _one(found: Iterator[_Key]) -> _Key:
    every = list(found)
    if len(every) != 1:
        raise _DamagedError
    return every[0]


def _moment(value: str) -> datetime:
    layout = "%Y%m%d%H%M%S.%f%z" if "." in value else "%Y%m%d%H%M%S%z"
    try:
        return datetime.strptime(value, layout)
    except ValueError:
        raise _DamagedError from None


def _outline(coordinates: list[float]) -> Outline:
    """A closed POLYLINE without its repeated point. Reports give hundredths of a pixel."""
    if len(coordinates) < 8 or len(coordinates) % 2 or coordinates[:2] != coordinates[-2:]:
        raise _DamagedError
    rounded = [round(each, 2) for each in coordinates[:-2]]
    return tuple(zip(rounded[::2], rounded[1::2], strict=True))


def _box(outline: Outline) -> Box:
    xs, ys = zip(*outline, strict=True)
    return Box(min(xs), min(ys), round(max(xs) - min(xs), 2), round(max(ys) - min(ys), 2))
