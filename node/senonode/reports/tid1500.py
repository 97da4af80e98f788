"""The Measurement Report (PS3.16 TID 1500), for density and for ultrasound."""

from collections.abc import Iterator
from typing import assert_never

import cv2
import numpy as np
from highdicom import sr
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from senometry.results import CATEGORIES, DensityResult, Lesion, Outline
from senonode import __version__
from senonode.domain.assessment import ImageOutcome
from senonode.domain.product import SOFTWARE
from senonode.domain.statement import Statement
from senonode.domain.text import printable
from senonode.reports import codes, content, evaluations, findings, wording
from senonode.reports.codes import Code
from senonode.reports.content import ACQUISITION, CONTAINS, code, concept, container, text
from senonode.reports.findings import percent
from senonode.reports.identity import person_name

# Graphic Data has a 16-bit length in explicit VR, which 8,191 points fill.
_MOST_GRAPHIC_POINTS = 2000

_PlanarGroup = sr.PlanarROIMeasurementsAndQualitativeEvaluations
_Group = _PlanarGroup | sr.MeasurementsAndQualitativeEvaluations


def measurement_report(statement: Statement) -> Dataset:
    """The root of the content tree."""
    groups = list(_groups(statement))
    # Under the usual title OHIF fails unless there are regions. It shows other titles as text.
    title = codes.MEASUREMENT_REPORT if groups else codes.ONCOLOGY_REPORT
    (root,) = sr.MeasurementReport(
        observation_context=_observers(statement),
        procedure_reported=concept(codes.IMAGING_PROCEDURE),
        imaging_measurements=groups or [_without_regions(statement)],
        title=concept(title),
        language_of_content_item_and_descendants=sr.LanguageOfContentItemAndDescendants(
            concept(codes.ENGLISH)
        ),
    )
    # highdicom has no arguments for these rows, and its image library needs the images' headers.
    *head, measurements = root.ContentSequence
    parameters = [printable(each) for each in wording.model_and_calibration(statement)]
    measurements.ContentSequence = [
        *_algorithm(statement, parameters),
        *measurements.ContentSequence,
    ]
    evaluated = container(CONTAINS, codes.QUALITATIVE_EVALUATIONS, *_evaluations(statement))
    if groups:
        root.ContentSequence = [*head, *_library(statement), measurements, evaluated]
    else:  # In a text view, a line for each image would push the result off the screen.
        root.ContentSequence = [*head, measurements, evaluated, *_library(statement)]
    # Otherwise viewers run the items together as one sentence.
    root.ContinuityOfContent = measurements.ContinuityOfContent = "SEPARATE"
    return root


def _observers(statement: Statement) -> sr.ObservationContext:
    device = sr.DeviceObserverIdentifyingAttributes(content.stable_uid(SOFTWARE), SOFTWARE)
    reader = None
    if review := findings.decision(statement):
        # highdicom quotes a name that has no caret in a warning, so it is given another.
        person = sr.PersonObserverIdentifyingAttributes("^")
        person[0].PersonName = person_name(review.reader)
        reader = sr.ObserverContext(concept(codes.PERSON), person)
    return sr.ObservationContext(reader, sr.ObserverContext(concept(codes.DEVICE), device))


def _algorithm(statement: Statement, parameters: list[str]) -> sr.AlgorithmIdentification:
    return sr.AlgorithmIdentification(f"{SOFTWARE} {statement.topic}", __version__, parameters)


def _library(statement: Statement) -> Iterator[sr.ContentItem]:
    """The analysed images, each with its side and whether a reader changed its marks."""
    marked, entries = findings.marked_images(statement), []
    for image in findings.analysed(statement):
        described = []
        if image.laterality:
            side = codes.LATERALITIES[image.laterality]
            described.append(code(ACQUISITION, codes.IMAGE_LATERALITY, side))
        name = codes.MARKED_SOURCE if image.uid in marked else codes.SOURCE
        reference = findings.reference(image)
        entries.append(content.image(reference, *described, name=name, frame=image.frame_number))
    if entries:
        group = container(CONTAINS, codes.IMAGE_LIBRARY_GROUP, *entries)
        yield container(CONTAINS, codes.IMAGE_LIBRARY, group)


def _evaluations(statement: Statement) -> Iterator[sr.ContentItem]:
    pairs = [
        *evaluations.result(statement),
        *evaluations.software(statement),
        *evaluations.circumstances(statement),
    ]
    if statement.withdrawal:
        pairs.append((codes.RESULT_STATUS, codes.WITHDRAWN))
    elif statement.news and findings.decision(statement):
        pairs.append((codes.RESULT_STATUS, codes.NEEDS_REVIEW))
    if statement.cause:
        pairs.append((codes.REVISION_CAUSE, codes.CAUSES[statement.cause]))
    for name, value in pairs:
        yield code(CONTAINS, name, value)
    yield text(CONTAINS, codes.IMPRESSION_DESCRIPTION, wording.conclusion(statement))
    for line in wording.narrative(statement):
        yield text(CONTAINS, codes.COMMENT, line)
    if statement.category:
        yield text(CONTAINS, codes.LAY_SUMMARY, wording.lay_summary(statement.category))


def _groups(statement: Statement) -> Iterator[_Group]:
    match statement.topic:
        case "density":
            return _density_groups(statement)
        case "lesion":
            return _lesion_groups(statement)
        case _:
            assert_never(statement.topic)


def _without_regions(statement: Statement) -> _Group:
    """The one group that the template needs, named so that a text view begins with the gist."""
    label = "No result"
    if statement.withdrawal:
        label = "Result withdrawn"
    elif findings.decision(statement) or findings.analysed(statement):
        label = "No region outlined"
    return sr.MeasurementsAndQualitativeEvaluations(_tracking(statement, label))


def _density_groups(statement: Statement) -> Iterator[_Group]:
    """The study's numbers (TID 1501), then one planar group (TID 1410) for each ROI."""
    result = findings.density(statement)
    rois = [
        (image, index, findings.corners(box))
        for image in findings.analysed(statement)
        for index, box in enumerate(image.view.rois if image.view else (), 1)
    ]
    if not result or not rois:
        return
    # Viewers print the numbers to the right of a region, where a left breast leaves room.
    anchor = min((image for image, _, _ in rois), key=lambda image: image.laterality != "L")
    on_anchor = [outline for image, _, outline in rois if image is anchor]
    outermost = max(on_anchor) if anchor.laterality == "L" else min(on_anchor)
    yield sr.MeasurementsAndQualitativeEvaluations(
        _tracking(statement, "Study density"),
        measurements=list(_density_numbers(statement, result, anchor, outermost)),
    )
    labels = wording.image_labels(statement)
    for image, index, outline in rois:
        # Repeats of a view have the same labels.
        tracking = _tracking(statement, f"{labels[image.uid]} ROI {index}", image.uid)
        yield _PlanarGroup(tracking, _region(image, outline))


def _density_numbers(
    statement: Statement, result: DensityResult, anchor: ImageOutcome, roi: Outline
) -> Iterator[sr.Measurement]:
    category = statement.category or result.density.category
    shares = dict(zip(CATEGORIES, map(percent, result.density.probabilities), strict=True))
    # OHIF opens no report that has a group without a region, and prints these numbers beside it.
    place = sr.CoordinatesForMeasurement(
        "POLYLINE", _closed(roi), _source(anchor), concept(codes.SOURCE_OF_MEASUREMENT)
    )
    caption = codes.category_caption(category, by_reader=bool(findings.decision(statement)))
    yield sr.Measurement(
        concept(caption), shares[category], concept(codes.PERCENT), referenced_coordinates=[place]
    )
    for each, share in shares.items():
        yield _number(codes.CATEGORY_PROBABILITIES[each], share, codes.PERCENT)
    yield _number(codes.DENSITY_SCORE, round(result.density.score, 2), codes.ONE_TO_FOUR)
    for side, breast in findings.by_side(result).items():
        yield _number(codes.SIDE_SCORES[side], round(breast.score, 2), codes.ONE_TO_FOUR)


def _lesion_groups(statement: Statement) -> Iterator[_Group]:
    numbers = findings.image_numbers(statement)
    for image in findings.analysed(statement):
        side = concept(codes.LATERALITIES[image.laterality]) if image.laterality else None
        for index, lesion in enumerate(image.lesions, 1):
            # Not "lesion 1, lesion 2": two images may well show the same one.
            yield _PlanarGroup(
                _tracking(statement, f"Image {numbers[image.uid]} outline {index}"),
                _region(image, lesion.outline),
                finding_type=concept(codes.LESION),
                finding_sites=[sr.FindingSite(concept(codes.BREAST), side)],
                measurements=list(_lesion_numbers(statement, image, lesion)),
                qualitative_evaluations=[
                    sr.QualitativeEvaluation(concept(name), concept(value))
                    for name, value in _lesion_codes(lesion)
                ],
            )


def _lesion_numbers(
    statement: Statement, image: ImageOutcome, lesion: Lesion
) -> Iterator[sr.Measurement]:
    review, probability = findings.decision(statement), percent(lesion.probability)
    caption = codes.band_caption(lesion.band, found=lesion.marked_by is None)
    decided = review and (review.bi_rads.get(image.breast) or review.impression)
    if decided and image.uid not in statement.news:
        caption = codes.decision_caption(decided)
    yield _number(caption, probability, codes.PERCENT)
    # In a report that a reader signed, the standard concept must say whose number it holds.
    yield sr.Measurement(
        concept(codes.PROBABILITY_OF_CANCER),
        probability,
        concept(codes.PERCENT),
        algorithm_id=_algorithm(statement, []) if review else None,
    )
    if size := lesion.size:
        yield _number(codes.LONG_AXIS, round(size.long_axis_mm, 1), codes.MILLIMETRE)
        yield _number(codes.SHORT_AXIS, round(size.short_axis_mm, 1), codes.MILLIMETRE)
        yield _number(codes.DEPTH, round(size.depth_mm, 1), codes.MILLIMETRE)
        yield _number(codes.AREA, round(size.area_mm2, 1), codes.SQUARE_MILLIMETRE)


def _lesion_codes(lesion: Lesion) -> Iterator[evaluations.Evaluation]:
    yield codes.BAND, codes.BI_RADS[lesion.band]
    for name, descriptor in (
        (codes.SHAPE, lesion.shape),
        (codes.ORIENTATION, lesion.orientation),
        (codes.MARGINS, lesion.margin),
    ):
        if descriptor:
            yield name, codes.DESCRIPTORS[descriptor]
    yield codes.MARKING, codes.MARKED_BY[lesion.marked_by]
    yield codes.OUTLINED_BY, codes.PERSON if lesion.drawn_by_reader else codes.DEVICE


def _number(name: Code, value: float, unit: Code) -> sr.Measurement:
    return sr.Measurement(concept(name), float(value), concept(unit))


def _tracking(statement: Statement, label: str, image_uid: str = "") -> sr.TrackingIdentifier:
    # OHIF keys its labels by tracking UID, so a revised report must not share the old one's.
    signed_at = statement.review.reviewed_at.isoformat() if statement.review else ""
    report = statement.assessment.study_instance_uid, statement.topic, statement.revision, signed_at
    return sr.TrackingIdentifier(content.stable_uid(*report, label, image_uid), label)


def _region(image: ImageOutcome, outline: Outline) -> sr.ImageRegion:
    source = _source(image)
    # highdicom looks the class up, and knows no retired one.
    named = source.ReferencedSOPSequence[0]
    named.ReferencedSOPClassUID = SecondaryCaptureImageStorage
    region = sr.ImageRegion("POLYLINE", _closed(outline), source)
    named.ReferencedSOPClassUID = findings.reference(image).sop_class_uid
    return region


def _source(image: ImageOutcome) -> sr.SourceImageForRegion:
    reference = findings.reference(image)
    frames = [image.frame_number] if image.frame_number else None
    return sr.SourceImageForRegion(reference.sop_class_uid, reference.sop_instance_uid, frames)


def _closed(outline: Outline) -> NDArray[np.float64]:
    points, tolerance = np.array(outline, float), 0.125
    while len(points) > _MOST_GRAPHIC_POINTS:
        points = cv2.approxPolyDP(points.astype(np.float32), tolerance, closed=True)[:, 0]
        tolerance *= 2
    return np.vstack([points, points[:1]]).astype(float).round(2)
