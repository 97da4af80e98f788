"""A result as an HL7 v2.5 ORU^R01 message, for a RIS or reporting system."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime

from senometry.results import CATEGORIES
from senonode.domain.frozen import Frozen
from senonode.domain.statement import Statement
from senonode.reports import codes, wording
from senonode.reports.codes import Code
from senonode.reports.evaluations import evaluations
from senonode.reports.findings import Findings, percent

Observation = tuple[Code, Code | float | str, Code | None]
"""What was observed, its value, and a number's unit."""

_ESCAPES = {"|": "F", "^": "S", "~": "R", "\\": "E", "&": "T"}
_SPECIAL = re.compile(r"[|^~\\&\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Hl7Site(Frozen):
    """What one receiver needs in its messages."""

    receiving_application: str = ""
    receiving_facility: str = ""
    sending_application: str = "SENONODE"
    sending_facility: str = ""
    assigning_authority: str = ""
    """For PID-3, where the images name no issuer of the patient id."""
    observation_codes: dict[str, str] = {}
    """The site's own ``code^text^system`` for OBX-3, by the code that it replaces."""


def build_oru(
    statement: Statement, *, control_id: str, earlier: Sequence[Statement], site: Hl7Site
) -> str:
    """One statement, with each segment ended by a carriage return. Send it as UTF-8."""
    findings = Findings.of(statement)
    topic, review = findings.topic, findings.review
    receiving_application, receiving_facility = site.receiving_application, site.receiving_facility
    status = "P"
    if statement.withdrawal:
        status = "X"
    elif statement.verified:
        status = "C" if any(each.verified for each in earlier) else "F"
    subject = findings.subject
    now = _timestamp(datetime.now().astimezone())
    accession = _escape(subject.accession_number)
    header = {
        2: "^~\\&",
        3: wording.SOFTWARE.upper(),
        5: _escape(receiving_application),
        6: _escape(receiving_facility),
        7: now,
        9: "ORU^R01^ORU_R01",
        10: _escape(control_id),
        11: "P",
        12: "2.5",
        18: "UNICODE UTF-8",
    }
    patient = {
        1: "1",
        3: _components(subject.patient_id, "", "", subject.issuer),
        5: _patient_name(subject.name),
        7: _day(subject.birth_date),
        8: subject.sex if subject.sex in ("M", "F", "O") else "U",
    }
    request = {
        1: "1",
        3: accession,
        4: _coded(codes.PROCEDURES[topic]),
        7: _day(subject.study_date),
        18: accession,
        22: _timestamp(review.reviewed_at) if review else now,
        24: "RAD",
        25: status,
        32: "&".join(["", *map(_escape, review.reader.split("^", 1))]) if review else "",
    }
    segments = [_segment("MSH", header), _segment("PID", patient), _segment("OBR", request)]

    repeats: Counter[Code] = Counter()
    for number, (name, value, unit) in enumerate(_observations(findings), 1):
        repeats[name] += 1
        value_type, encoded = _typed(value)
        observation = {
            1: str(number),
            2: value_type,
            3: _coded(name),
            4: str(repeats[name]),
            5: encoded,
            6: _coded(unit) if unit else "",
            11: status,
        }
        segments.append(_segment("OBX", observation))
    return "".join(segments)


def _observations(findings: Findings) -> Iterator[Observation]:
    for name, value in evaluations(findings):
        yield name, value, None
    if findings.category:
        yield codes.DENSE, codes.YES if findings.category in ("c", "d") else codes.NO, None
    if density := findings.reading.density:
        for category, share in zip(CATEGORIES, density.probabilities, strict=True):
            yield codes.CATEGORY_PROBABILITIES[category], percent(share), codes.PERCENT
        yield codes.DENSITY_SCORE, density.score, None
    if lesion := findings.reading.lesion:
        yield codes.PROBABILITY_OF_CANCER, percent(lesion.probability), codes.PERCENT
        if side := findings.reading.analysed[0].laterality:
            yield codes.LATERALITY, codes.LATERALITIES[side], None
        if lesion.size:
            yield codes.LONG_AXIS, lesion.size.long_axis_mm, codes.MILLIMETRE
            yield codes.SHORT_AXIS, lesion.size.short_axis_mm, codes.MILLIMETRE
    yield codes.STUDY_INSTANCE_UID, findings.study_instance_uid, None
    yield codes.IMPRESSION_DESCRIPTION, wording.conclusion(findings), None
    for line in wording.narrative(findings):
        yield codes.COMMENT, line, None


def _typed(value: Code | float | str) -> tuple[str, str]:
    if isinstance(value, Code):
        return "CE", _coded(value)
    return ("TX", _escape(value)) if isinstance(value, str) else ("NM", f"{value:g}")


def _patient_name(name: str) -> str:
    """A DICOM name's alphabetic, ideographic and phonetic forms, as repetitions of XPN."""
    groups = name.split("=", 2)
    forms = []
    for group, representation in zip(groups, "AIP", strict=False):
        family, given, middle, prefix, suffix = [*group.split("^", 4), "", "", "", ""][:5]
        if group.strip("^"):
            marked = representation if len(groups) > 1 else ""
            forms.append(_components(family, given, middle, suffix, prefix, "", "", marked))
    return "~".join(forms)


def _segment(name: str, fields: Mapping[int, str]) -> str:
    # MSH-1 is the separator itself.
    numbers = range(2 if name == "MSH" else 1, max(fields) + 1)
    return "|".join([name, *(fields.get(n, "") for n in numbers)]).rstrip("|") + "\r"


def _coded(code: Code) -> str:
    return _components(code.value, code.meaning, code.scheme)


def _components(*texts: str) -> str:
    return "^".join(map(_escape, texts)).rstrip("^")


def _escape(text: str) -> str:
    # python-hl7's own escape garbles every letter outside ASCII, and a line feed.
    if text == '""':  # Would tell the receiver to delete its value.
        return "\\X2222\\"
    return _SPECIAL.sub(
        lambda found: f"\\{_ESCAPES.get(found[0]) or 'X' + found[0].encode().hex().upper()}\\", text
    )


def _day(day: date | None) -> str:
    return day.isoformat().replace("-", "") if day else ""


def _timestamp(moment: datetime) -> str:
    return f"{moment:%Y%m%d%H%M%S%z}"
