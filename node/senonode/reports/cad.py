"""The Mammography CAD Report (PS3.16 TID 4000), with breast composition as its one finding.

The templates are not extensible and their order is significant. A composition finding has no row
for a side, so each breast's category goes into the impression's text.
"""

from senometry.results import CATEGORIES, Category, Laterality, View
from senonode.domain.assessment import Reference
from senonode.reports import codes, content, wording
from senonode.reports.codes import Code
from senonode.reports.content import (
    ACQUISITION,
    CONTAINS,
    INFERRED_FROM,
    MODIFIER,
    PROPERTY,
    Item,
    Tree,
    code,
    container,
    number,
    text,
)
from senonode.reports.evaluations import outcome
from senonode.reports.findings import Findings, percent

_LIBRARY_POSITION = (1, 2)


def cad_report(findings: Findings) -> Tree:
    reading = findings.reading
    algorithm = content.algorithm(PROPERTY, findings)
    status = outcome(findings)

    library = [_entry(i.reference, i.laterality, i.view) for i in reading.analysed]
    library += [_entry(i.reference, i.laterality, None) for i in reading.refused]
    links = [content.link(PROPERTY, *_LIBRARY_POSITION, n + 1) for n in range(len(library))]
    succeeded = len(reading.analysed) if reading.density else 0
    analyses = [
        _analysis(heading, algorithm, images)
        for heading, images in (
            (codes.SUCCESSFUL_ANALYSES, links[:succeeded]),
            (codes.FAILED_ANALYSES, links[succeeded:]),
        )
        if images
    ]

    description = " ".join([wording.conclusion(findings), *wording.narrative(findings)])
    summary = [text(PROPERTY, codes.IMPRESSION_DESCRIPTION, description), *algorithm]
    processing = codes.FINDINGS_SUMMARIES[status]
    if findings.category:
        summary.append(_composition(findings, findings.category, algorithm))
        if status == codes.FAILED:  # The finding is a reader's.
            processing = codes.FINDINGS_SUMMARIES[codes.PARTIALLY_SUCCEEDED]

    return Tree(
        codes.CAD_REPORT,
        "4000",
        [
            content.language(),
            container(CONTAINS, codes.IMAGE_LIBRARY, *library),
            code(CONTAINS, codes.FINDINGS_SUMMARY, processing, *summary),
            code(CONTAINS, codes.SUMMARY_OF_DETECTIONS, codes.NOT_ATTEMPTED),
            code(CONTAINS, codes.SUMMARY_OF_ANALYSES, status, *analyses),
        ],
    )


def _composition(findings: Findings, category: Category, algorithm: list[Item]) -> Item:
    """TID 4003 around TID 4006 and 4007."""
    required = code(MODIFIER, codes.RENDERING_INTENT, codes.PRESENTATION_REQUIRED)
    properties = list(algorithm)
    # The model's certainty says nothing about a category that a reader chose.
    if (density := findings.reading.density) and not findings.review:
        certainty = percent(density.probabilities[CATEGORIES.index(category)])
        properties.append(number(PROPERTY, codes.CERTAINTY_OF_FINDING, certainty, codes.PERCENT))
    properties.append(code(PROPERTY, codes.BREAST_COMPOSITION, codes.COMPOSITIONS[category]))
    finding = code(
        CONTAINS, codes.SINGLE_IMAGE_FINDING, codes.BREAST_COMPOSITION, required, *properties
    )
    return container(INFERRED_FROM, codes.INDIVIDUAL_IMPRESSION, required, finding)


def _analysis(heading: Code, algorithm: list[Item], images: list[Item]) -> Item:
    """One half of TID 4016, around TID 4018."""
    performed = code(
        CONTAINS, codes.ANALYSIS_PERFORMED, codes.COMPOSITION_ANALYSIS, *algorithm, *images
    )
    return container(INFERRED_FROM, heading, performed)


def _entry(reference: Reference, side: Laterality | None, view: View | None) -> Item:
    """TID 4020."""
    context = []
    if side:
        context.append(code(ACQUISITION, codes.IMAGE_LATERALITY, codes.BREASTS[side]))
    if view:
        context.append(code(ACQUISITION, codes.IMAGE_VIEW, codes.VIEWS[view]))
    return content.image(CONTAINS, None, reference, *context)
