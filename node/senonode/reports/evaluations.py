"""A study's result as coded name and value pairs, the same in SR and in HL7."""

from collections.abc import Iterator
from typing import assert_never

from senonode.domain.statement import Statement
from senonode.reports import codes, findings
from senonode.reports.codes import Code

Evaluation = tuple[Code, Code]


def result(statement: Statement) -> Iterator[Evaluation]:
    """The study's one density category, or a reader's decision on its ultrasound."""
    if statement.category:
        yield codes.BREAST_COMPOSITION, codes.COMPOSITIONS[statement.category]
    review = findings.decision(statement)
    if review is None:
        return
    # Her other breast's category must not pass for that of one which awaits her.
    awaited = any(each.new and not each.bi_rads for each in findings.breasts(statement))
    if review.overall and not awaited:
        yield codes.ASSESSMENT_CATEGORY, codes.BI_RADS[review.overall]
    for breast, name in codes.BREAST_CATEGORIES.items():
        if category := review.bi_rads.get(breast):
            yield name, codes.BI_RADS[category]
    if review.impression:
        yield codes.IMPRESSION, codes.IMPRESSIONS[review.impression]


def software(statement: Statement) -> Iterator[Evaluation]:
    """The software's reading, under names that say whose it is."""
    match statement.topic:
        case "density":
            return _density(statement)
        case "lesion":
            return _lesions(statement)
        case _:
            assert_never(statement.topic)


def circumstances(statement: Statement) -> Iterator[Evaluation]:
    """What the result rests on, and how it compares with the woman's last."""
    if before := findings.prior(statement):
        yield codes.PRIOR_COMPOSITION, codes.COMPOSITIONS[before.category]
        yield codes.PRIOR_CHANGE, yes_or_no(findings.far_from_prior(statement))
    kinds = {image.synthetic for image in findings.analysed(statement) if image.view}
    if len(kinds) > 1:
        yield codes.KIND_OF_VIEWS, codes.MIXED_VIEWS
    elif kinds:
        synthetic = kinds.pop()
        yield codes.KIND_OF_VIEWS, codes.SYNTHETIC_VIEWS if synthetic else codes.CONVENTIONAL_VIEWS
    if not statement.withdrawal:
        yield codes.SUMMARY_OF_ANALYSES, outcome(statement)


def outcome(statement: Statement) -> Code:
    """CID 6042: whether all, some or none of the eligible images gave a reading."""
    if not findings.analysed(statement):
        return codes.FAILED
    return codes.PARTIALLY_SUCCEEDED if findings.refused(statement) else codes.SUCCEEDED


def yes_or_no(answer: bool) -> Code:
    """An answer as a code."""
    return codes.YES if answer else codes.NO


def _density(statement: Statement) -> Iterator[Evaluation]:
    reading = findings.density(statement)
    if reading is None:
        return
    marked = findings.marked_images(statement)
    unmarked = findings.density(findings.without_marks(statement))
    if unmarked and (marked or findings.decision(statement)):
        yield codes.SOFTWARE_COMPOSITION, codes.COMPOSITIONS[unmarked.density.category]
    if marked:
        yield codes.EDITED_COMPOSITION, codes.COMPOSITIONS[reading.density.category]
    for side, each in findings.by_side(reading).items():
        yield codes.SIDE_COMPOSITIONS[side], codes.COMPOSITIONS[each.category]
    if reading.borderline:
        yield codes.DENSITY_FLAG, codes.BORDERLINES[reading.borderline]
    if reading.sides_disagree:
        yield codes.DENSITY_FLAG, codes.SIDES_DISAGREE


def _lesions(statement: Statement) -> Iterator[Evaluation]:
    if not findings.analysed(statement):
        return
    if not findings.leading_image(statement) and not findings.decision(statement):
        yield codes.FINDING, codes.NO_LESION_OUTLINED
    for each in findings.breasts(statement):
        name = codes.BREAST_BANDS[each.breast]
        if each.lesion:
            yield name, codes.BI_RADS[each.lesion.band]
            yield codes.BREAST_MARKINGS[each.breast], codes.MARKED_BY[each.lesion.marked_by]
        else:
            yield name, codes.NO_LESION_OUTLINED if each.images else codes.NOT_ANALYSED
