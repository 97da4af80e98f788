"""The Mammography CAD Report (PS3.16 TID 4000), with breast composition as its one finding.

highdicom has no class for these templates. They are not extensible and their order is
significant. A composition finding has no row for a side, so each breast's category goes into the
impression's text.
"""

from collections.abc import Iterator

from highdicom import sr
from pydicom import Dataset

from senometry.results import CATEGORIES, Category
from senonode import __version__
from senonode.domain.assessment import Acquisition, ImageOutcome
from senonode.domain.product import SOFTWARE
from senonode.domain.statement import Statement
from senonode.domain.subject import Subject
from senonode.reports import codes, content, evaluations, findings, wording
from senonode.reports.codes import Code
from senonode.reports.content import (
    ACQUISITION,
    CONTAINS,
    INFERRED_FROM,
    MODIFIER,
    PROPERTY,
    code,
    concept,
    container,
    number,
    text,
)
from senonode.reports.identity import dicom_date

_LIBRARY_POSITION = (1, 2)


def cad_report(statement: Statement) -> sr.ContentItem:
    """The root of the content tree. In a withdrawal, no analysis has succeeded on any image."""
    algorithm = [
        text(PROPERTY, codes.ALGORITHM_NAME, f"{SOFTWARE} {statement.topic}"),
        text(PROPERTY, codes.ALGORITHM_VERSION, __version__),
        *(
            text(PROPERTY, codes.ALGORITHM_PARAMETERS, value)
            for value in wording.model_and_calibration(statement)
        ),
    ]
    analysed = findings.analysed(statement)
    library = [_entry(i, statement.subject) for i in (*analysed, *findings.refused(statement))]
    if statement.withdrawal:  # The template needs a library, which then only names the images.
        images = statement.reading.on(statement.topic)
        library = [content.image(findings.reference(image), name=None) for image in images]
    positions = range(1, len(library) + 1)
    analyses = [
        _analysis(heading, algorithm, linked)
        for heading, linked in (
            (codes.SUCCESSFUL_ANALYSES, positions[: len(analysed)]),
            (codes.FAILED_ANALYSES, positions[len(analysed) :]),
        )
        if linked
    ]

    status = evaluations.outcome(statement)
    summary = [text(PROPERTY, codes.IMPRESSION_DESCRIPTION, wording.in_full(statement)), *algorithm]
    processing = codes.FINDINGS_SUMMARIES[status]
    if statement.category:
        summary.append(_composition(statement, statement.category, algorithm))
        if status == codes.FAILED:  # The finding is a reader's.
            processing = codes.FINDINGS_SUMMARIES[codes.PARTIALLY_SUCCEEDED]

    root = sr.ContainerContentItem(concept(codes.CAD_REPORT), False, "4000")
    children = [
        code(MODIFIER, codes.LANGUAGE, codes.ENGLISH),
        container(CONTAINS, codes.IMAGE_LIBRARY, *library),
        code(CONTAINS, codes.FINDINGS_SUMMARY, processing, *summary),
        code(CONTAINS, codes.SUMMARY_OF_DETECTIONS, codes.NOT_ATTEMPTED),
        code(CONTAINS, codes.SUMMARY_OF_ANALYSES, status, *analyses),
    ]
    content.set_children(root, children)
    return root


def _composition(
    statement: Statement, category: Category, algorithm: list[sr.ContentItem]
) -> sr.ContentItem:
    """TID 4003 around TID 4006 and 4007."""
    required = code(MODIFIER, codes.RENDERING_INTENT, codes.PRESENTATION_REQUIRED)
    properties = list(algorithm)
    # The model's certainty says nothing about a category that a reader chose.
    if (result := findings.density(statement)) and not findings.decision(statement):
        certainty = findings.percent(result.density.probabilities[CATEGORIES.index(category)])
        properties.append(number(PROPERTY, codes.CERTAINTY_OF_FINDING, certainty, codes.PERCENT))
    properties.append(code(PROPERTY, codes.BREAST_COMPOSITION, codes.COMPOSITIONS[category]))
    finding = code(
        CONTAINS, codes.SINGLE_IMAGE_FINDING, codes.BREAST_COMPOSITION, required, *properties
    )
    return container(INFERRED_FROM, codes.INDIVIDUAL_IMPRESSION, required, finding)


def _analysis(heading: Code, algorithm: list[sr.ContentItem], positions: range) -> sr.ContentItem:
    """One half of TID 4016, around TID 4018."""
    performed = code(CONTAINS, codes.ANALYSIS_PERFORMED, codes.COMPOSITION_ANALYSIS)
    content.set_children(performed, [*algorithm, *map(_link, positions)])
    return container(INFERRED_FROM, heading, performed)


def _link(position: int) -> Dataset:
    link = Dataset()
    link.RelationshipType = PROPERTY
    link.ReferencedContentItemIdentifier = [*_LIBRARY_POSITION, position]
    return link


def _entry(image: ImageOutcome, subject: Subject) -> sr.ContentItem:
    """TID 4020."""
    context = []
    if image.laterality:
        context.append(code(ACQUISITION, codes.IMAGE_LATERALITY, codes.BREASTS[image.laterality]))
    if image.view:
        context.append(code(ACQUISITION, codes.IMAGE_VIEW, codes.VIEWS[image.view.view]))
    context += _acquisition(image.acquisition or Acquisition(), subject)
    return content.image(findings.reference(image), *context, name=None)


def _acquisition(taken: Acquisition, subject: Subject) -> Iterator[sr.ContentItem]:
    """The rows of TID 4020 that copy the image's attributes."""
    if taken.orientation:
        yield text(ACQUISITION, codes.ORIENTATION_ROW, taken.orientation[0])
        yield text(ACQUISITION, codes.ORIENTATION_COLUMN, taken.orientation[1])
    for kind, name, value in (
        (sr.DateContentItem, codes.STUDY_DATE, dicom_date(subject.study_date)),
        (sr.TimeContentItem, codes.STUDY_TIME, subject.study_time),
        (sr.DateContentItem, codes.CONTENT_DATE, taken.content_date),
        (sr.TimeContentItem, codes.CONTENT_TIME, taken.content_time),
    ):
        if value:
            yield kind(concept(name), value, ACQUISITION)
    if taken.spacing_mm:
        vertical, horizontal = (round(1000 * mm, 3) for mm in taken.spacing_mm)
        yield number(ACQUISITION, codes.HORIZONTAL_SPACING, horizontal, codes.MICROMETRE)
        yield number(ACQUISITION, codes.VERTICAL_SPACING, vertical, codes.MICROMETRE)
