"""A study's result as coded name and value pairs, the same in SR and in HL7."""

from collections.abc import Iterator

from senonode.reports import codes
from senonode.reports.codes import Code
from senonode.reports.findings import Findings


def evaluations(findings: Findings) -> Iterator[tuple[Code, Code]]:
    """The one result first, then the software's own if a reader decided, then the detail."""
    reading = findings.reading
    if findings.category:
        yield codes.BREAST_COMPOSITION, codes.COMPOSITIONS[findings.category]
    elif findings.impression:
        yield codes.IMPRESSION, codes.IMPRESSIONS[findings.impression]
    elif findings.topic == "lesion" and reading.analysed:
        yield codes.FINDING, codes.NO_LESION_OUTLINED

    if findings.review:
        automatic = findings.unedited or reading
        if automatic.density:
            yield codes.SOFTWARE_COMPOSITION, codes.COMPOSITIONS[automatic.density.category]
        elif automatic.lesion:
            yield codes.SOFTWARE_IMPRESSION, codes.IMPRESSIONS[automatic.lesion.impression]
        elif findings.topic == "lesion" and automatic.analysed:
            yield codes.SOFTWARE_IMPRESSION, codes.NO_LESION_OUTLINED

    if density := reading.density:
        if findings.unedited:
            yield codes.EDITED_COMPOSITION, codes.COMPOSITIONS[density.category]
        for breast in density.breasts:
            yield codes.SIDE_COMPOSITIONS[breast.laterality], codes.COMPOSITIONS[breast.category]
        if density.borderline:
            yield codes.DENSITY_FLAG, codes.BORDERLINES[density.borderline]
        if density.sides_disagree:
            yield codes.DENSITY_FLAG, codes.SIDES_DISAGREE
    yield codes.SUMMARY_OF_ANALYSES, outcome(findings)


def outcome(findings: Findings) -> Code:
    """CID 6042: whether all, some or none of the eligible images gave a reading."""
    if not findings.reading.provenance:
        return codes.FAILED
    return codes.PARTIALLY_SUCCEEDED if findings.reading.refused else codes.SUCCEEDED
