"""The Measurement Report (PS3.16 TID 1500), for density and for ultrasound."""

import uuid
from collections.abc import Iterator

import cv2
import numpy as np

from senometry.results import CATEGORIES, Lesion, Outline
from senonode.reports import codes, content, wording
from senonode.reports.codes import Code
from senonode.reports.content import (
    CONTAINS,
    CONTEXT,
    INFERRED_FROM,
    MODIFIER,
    SELECTED_FROM,
    Item,
    Tree,
    code,
    container,
    number,
    text,
)
from senonode.reports.evaluations import evaluations
from senonode.reports.findings import AnalysedImage, Findings, StudyDensity, percent
from senonode.reports.identity import person_name

# Graphic Data has a 16-bit length in explicit VR, which 8,191 points fill.
MAX_POINTS = 2000


def measurement_report(findings: Findings) -> Tree:
    # OHIF keys its labels by tracking UID, so a revised report must not share the old one's.
    scope = uuid.uuid4().hex
    make_groups = _density_groups if findings.reading.density else _lesions
    groups = list(make_groups(findings, scope))
    children = [
        content.language(),
        *_observers(findings),
        code(MODIFIER, codes.PROCEDURE_REPORTED, codes.IMAGING_PROCEDURE),
    ]
    # The image library is optional, and its unnamed items break OHIF's text view.
    if groups:
        images = [content.image(CONTAINS, None, to) for to in findings.reading.references]
        library = container(CONTAINS, codes.IMAGE_LIBRARY_GROUP, *images)
        algorithm = content.algorithm(MODIFIER, findings)
        children.append(container(CONTAINS, codes.IMAGE_LIBRARY, library))
        children.append(container(CONTAINS, codes.IMAGING_MEASUREMENTS, *algorithm, *groups))
    children.append(container(CONTAINS, codes.QUALITATIVE_EVALUATIONS, *_evaluations(findings)))
    # Under the usual title OHIF fails unless there are regions. It shows other titles as text.
    return Tree(codes.MEASUREMENT_REPORT if groups else codes.ONCOLOGY_REPORT, "1500", children)


def _observers(findings: Findings) -> Iterator[Item]:
    yield code(CONTEXT, codes.OBSERVER_TYPE, codes.DEVICE)
    yield content.uid(CONTEXT, codes.DEVICE_UID, _stable_uid(wording.SOFTWARE))
    yield text(CONTEXT, codes.DEVICE_NAME, wording.SOFTWARE)
    if findings.review:
        yield code(CONTEXT, codes.OBSERVER_TYPE, codes.PERSON)
        yield content.person(CONTEXT, codes.PERSON_NAME, person_name(findings.review.reader))


def _evaluations(findings: Findings) -> Iterator[Item]:
    for name, value in evaluations(findings):
        yield code(CONTAINS, name, value)
    yield text(CONTAINS, codes.IMPRESSION_DESCRIPTION, wording.conclusion(findings))
    for line in wording.narrative(findings):
        yield text(CONTAINS, codes.COMMENT, line)


def _density_groups(findings: Findings, scope: str) -> Iterator[Item]:
    """The study's numbers (TID 1501), then one planar group (TID 1410) for each ROI."""
    density = findings.reading.density
    measured = [image for image in findings.reading.analysed if image.rois]
    if not density or not measured:
        return
    # Viewers print the numbers to the right of a region, where a left breast leaves room.
    anchor = min(measured, key=lambda image: image.laterality != "L")
    yield container(
        CONTAINS,
        codes.MEASUREMENT_GROUP,
        *_tracking("Study density", scope),
        *_density_numbers(findings, density, anchor),
        template="1501",
    )
    for image in measured:
        for index, roi in enumerate(image.rois, 1):
            label = f"{wording.image_label(image)} ROI {index}"
            # Repeats of a view have the same labels.
            tracking = _tracking(label, scope, image.reference.sop_instance_uid)
            region = _region(CONTAINS, codes.IMAGE_REGION, image, roi)
            yield container(CONTAINS, codes.MEASUREMENT_GROUP, *tracking, region, template="1410")


def _density_numbers(
    findings: Findings, density: StudyDensity, anchor: AnalysedImage
) -> Iterator[Item]:
    category = findings.category or density.category
    shares = dict(zip(CATEGORIES, map(percent, density.probabilities), strict=True))
    roi = (max if anchor.laterality == "L" else min)(anchor.rois)
    # OHIF opens no report that has a group without a region, and prints these numbers beside it.
    yield number(
        CONTAINS,
        codes.category_caption(category, by_reader=findings.review is not None),
        shares[category],
        codes.PERCENT,
        _region(INFERRED_FROM, codes.SOURCE_OF_MEASUREMENT, anchor, roi),
    )
    for each, share in shares.items():
        yield number(CONTAINS, codes.CATEGORY_PROBABILITIES[each], share, codes.PERCENT)
    yield number(CONTAINS, codes.DENSITY_SCORE, density.score, codes.ONE_TO_FOUR)
    for breast in density.breasts:
        name = codes.SIDE_SCORES[breast.laterality]
        yield number(CONTAINS, name, breast.score, codes.ONE_TO_FOUR)


def _lesions(findings: Findings, scope: str) -> Iterator[Item]:
    for position, image in enumerate(findings.reading.analysed, 1):
        for index, lesion in enumerate(image.lesions, 1):
            # Not "lesion 1, lesion 2": two images may well show the same one.
            yield container(
                CONTAINS,
                codes.MEASUREMENT_GROUP,
                *_tracking(f"Image {position} outline {index}", scope),
                code(CONTAINS, codes.FINDING, codes.LESION),
                _region(CONTAINS, codes.IMAGE_REGION, image, lesion.outline),
                _site(image),
                *_lesion_values(findings, lesion),
                template="1410",
            )


def _site(image: AnalysedImage) -> Item:
    side = image.laterality
    sides = [code(MODIFIER, codes.LATERALITY, codes.LATERALITIES[side])] if side else []
    return code(MODIFIER, codes.FINDING_SITE, codes.BREAST, *sides)


def _lesion_values(findings: Findings, lesion: Lesion) -> Iterator[Item]:
    probability = percent(lesion.probability)
    if findings.review and findings.impression and lesion is findings.reading.lesion:
        caption = codes.impression_caption(findings.impression, by_reader=True)
    else:
        caption = codes.impression_caption(lesion.impression, by_reader=False)
    yield number(CONTAINS, codes.PROBABILITY_OF_CANCER, probability, codes.PERCENT)
    yield number(CONTAINS, caption, probability, codes.PERCENT)
    if size := lesion.size:
        yield number(CONTAINS, codes.LONG_AXIS, size.long_axis_mm, codes.MILLIMETRE)
        yield number(CONTAINS, codes.SHORT_AXIS, size.short_axis_mm, codes.MILLIMETRE)
        yield number(CONTAINS, codes.DEPTH, size.depth_mm, codes.MILLIMETRE)
        yield number(CONTAINS, codes.AREA, size.area_mm2, codes.SQUARE_MILLIMETRE)
    # Once a reader has decided, the standard concept is the reader's alone.
    name = codes.OUTLINE_IMPRESSION if findings.review else codes.IMPRESSION
    yield code(CONTAINS, name, codes.IMPRESSIONS[lesion.impression])
    for name, descriptor in (
        (codes.SHAPE, lesion.shape),
        (codes.ORIENTATION, lesion.orientation),
        (codes.MARGINS, lesion.margin),
    ):
        if descriptor:
            yield code(CONTAINS, name, codes.DESCRIPTORS[descriptor])
    yield code(
        CONTAINS, codes.OUTLINED_BY, codes.PERSON if lesion.drawn_by_reader else codes.DEVICE
    )


def _tracking(label: str, *identity: object) -> list[Item]:
    return [
        text(CONTEXT, codes.TRACKING_IDENTIFIER, label),
        content.uid(CONTEXT, codes.TRACKING_UID, _stable_uid(label, *identity)),
    ]


def _region(relation: str, name: Code, image: AnalysedImage, outline: Outline) -> Item:
    source = content.image(
        SELECTED_FROM, codes.SOURCE_OF_MEASUREMENT, image.reference, frame=image.frame_number
    )
    return content.polygon(relation, name, _simplified(outline), source)


def _simplified(outline: Outline) -> Outline:
    tolerance = 0.125
    while len(outline) > MAX_POINTS:
        points = cv2.approxPolyDP(np.array(outline, np.float32), tolerance, closed=True)
        outline = tuple((x, y) for x, y in points[:, 0].tolist())
        tolerance *= 2
    return outline


def _stable_uid(*identity: object) -> str:
    """The same UID for the same identity (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(identity)).int}"
