"""A statement as an HL7 v2.5 ORU^R01 message, for a RIS or reporting system.

A receiver files an observation by the filler number, OBX-3 and OBX-4, and keeps it until it is
replaced or deleted. So each message deletes what earlier ones said and this one does not.
"""

import base64
import hashlib
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Self

from pydantic import Field, model_validator

from senonode.domain.frozen import Frozen
from senonode.domain.product import SOFTWARE
from senonode.domain.statement import Statement
from senonode.domain.subject import Request, Subject
from senonode.domain.topics import TOPICS
from senonode.errors import SenonodeError, SetupError
from senonode.reports import codes, times, wording
from senonode.reports.codes import Code
from senonode.reports.identity import dicom_date
from senonode.reports.observations import Observation, Part, ResultSet, result_sets

_ESCAPES = {"|": "F", "^": "S", "~": "R", "\\": "E", "&": "T"}
_SPECIAL = re.compile(r"[|^~\\&\x00-\x1f\x7f-\x9f\u2028\u2029]")
_LONGEST_LINE = 199
_NAMESPACE = SOFTWARE.upper()


class NoPatientIdError(SenonodeError):
    """The study has no patient id, so a RIS could only guess whose result it is."""


class Hl7Site(Frozen):
    """What one receiver needs in its messages. Raises SetupError for a code that cannot be used."""

    receiving_application: str = ""
    receiving_facility: str = ""
    sending_application: str = _NAMESPACE
    sending_facility: str = ""
    assigning_authority: str = ""
    """For PID-3, where the images name no issuer of the patient id."""
    observation_codes: dict[str, str] = Field(default_factory=dict)
    """The site's own ``code^text^system``, by the code that it replaces in OBR-4, OBX-3 or -5."""
    lay_summary: bool = False
    """Add the MQSA notice for the woman to each density result."""

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        known = {code.value for code in codes.every_code()}
        for ours, theirs in self.observation_codes.items():
            if ours not in known:
                raise SetupError(f"observation_codes: senonode has no code {ours!r}.")
            if not re.fullmatch(r"[^^]*[^^\s][^^]*(\^[^^]*){0,2}", theirs):
                raise SetupError(f"observation_codes: give {ours!r} as code^text^system.")
        # A site may have one code for 4A to 4C, but two observations would overwrite each other.
        categories = {c.value for c in (*codes.BI_RADS.values(), *codes.COMPOSITIONS.values())}
        shared = Counter(
            theirs.split("^")[0]
            for ours, theirs in self.observation_codes.items()
            if ours not in categories
        )
        if twice := [code for code, uses in shared.items() if uses > 1]:
            raise SetupError(f"observation_codes: {twice[0]!r} stands for two of senonode's codes.")
        return self


def build_oru(
    statement: Statement, *, control_id: str, earlier: Sequence[Statement], site: Hl7Site
) -> str:
    """One statement, with each segment ended by a carriage return. Send it as UTF-8.

    ``earlier`` is what the receiver may hold on this topic since any withdrawal, oldest first.
    The acknowledgement must quote ``control_id``. Raises NoPatientIdError.
    """
    subject = statement.subject
    if not subject.patient_id.strip():
        raise NoPatientIdError(
            "The study has no patient id, so no RIS can file its result. Correct the study in the "
            "PACS and send it again."
        )
    now = _timestamp(datetime.now(UTC), subject)
    segments = [_header(site, control_id, now), _patient(subject, site)]
    for position, each in enumerate(result_sets(statement, earlier, site.lay_summary), 1):
        segments += _order(statement, each, site, position, now)
        if position == 1:
            segments += [
                _segment("NTE", {1: "1", 3: _escape(n)}) for n in wording.revision(statement)
            ]
        segments += _observations(statement, each, site)
    return "".join(segments)


def _header(site: Hl7Site, control_id: str, now: str) -> str:
    fields = {
        2: "^~\\&",
        3: _designator(site.sending_application),
        4: _designator(site.sending_facility),
        5: _designator(site.receiving_application),
        6: _designator(site.receiving_facility),
        7: now,
        9: "ORU^R01^ORU_R01",
        10: _escape(control_id),
        11: "P",
        12: "2.5",
        18: "UNICODE UTF-8",
    }
    return _segment("MSH", fields)


def _patient(subject: Subject, site: Hl7Site) -> str:
    # The images' own issuer wins: under the site's, another hospital's id could be anybody's.
    authority = _escape(subject.issuer) or _designator(site.assigning_authority, "&")
    fields = {
        1: "1",
        3: f"{_escape(subject.patient_id)}^^^{authority}".rstrip("^"),
        5: _patient_name(subject.name) or "^^^^^^U",
        7: dicom_date(subject.birth_date),
        8: subject.sex if subject.sex in ("M", "F", "O") else "U",
    }
    return _segment("PID", fields)


def _order(
    statement: Statement, results: ResultSet, site: Hl7Site, position: int, now: str
) -> list[str]:
    """ORC and OBR. ORC-1 stays RE in a withdrawal: a cancel code could cancel the examination."""
    subject = statement.subject
    own = (r for r in subject.requests if r.accession_number in ("", subject.accession_number))
    request = next(own, Request())
    placer, filler = _escape(request.placer_number), _filler_number(statement, results.part)
    review = statement.review if results.status in ("F", "C") else None
    fields = {
        1: str(position),
        2: placer,
        3: filler,
        4: _coded(codes.SERVICES[statement.topic], site),
        7: _study_time(subject),
        18: _escape(subject.accession_number),
        19: _escape(request.procedure_id),
        22: _timestamp(review.reviewed_at, subject) if review else now,
        24: "RAD",
        25: results.status,
        32: "&".join(["", *map(_escape, review.reader.split("^", 1))]) if review else "",
    }
    return [_segment("ORC", {1: "RE", 2: placer, 3: filler, 9: now}), _segment("OBR", fields)]


def _filler_number(statement: Statement, part: Part) -> str:
    """The result's own number, in the field's 22 characters. It follows the patient and order."""
    subject, study = statement.subject, statement.assessment.study_instance_uid
    key = study, statement.topic, part, subject.patient_id, subject.issuer, subject.accession_number
    digest = base64.b32encode(hashlib.sha256("\0".join(key).encode()).digest()).decode()
    return f"{digest[:13]}^{_NAMESPACE}"


def _observations(statement: Statement, results: ResultSet, site: Hl7Site) -> Iterator[str]:
    # Some receivers file by accession number, so no other result may have the same sub-ids.
    prefix: str = TOPICS[statement.topic].modality
    if results.part == "addendum":
        prefix += "-NEW"
    rows: list[tuple[Observation, str]] = [(each, results.status) for each in results.observations]
    rows += [(each, "D") for each in results.deleted]
    for position, (each, status) in enumerate(rows, 1):
        value_type, value = _typed(each, site)
        fields = {
            1: str(position),
            2: value_type,
            3: _coded(each.name, site),
            4: f"{prefix}.{each.repeat}",
            5: "" if status == "D" else value,
            6: _coded(each.unit, site) if each.unit else "",
            11: status,
        }
        yield _segment("OBX", fields)


def _typed(observation: Observation, site: Hl7Site) -> tuple[str, str]:
    value = observation.value
    if isinstance(value, Code):
        return "CE", _coded(value, site)
    if not isinstance(value, str):
        return "NM", f"{value:g}"
    # The notice for the woman is copied into a letter as it stands.
    lines = [value] if observation.name == codes.LAY_SUMMARY else _lines(value)
    return "TX", "~".join(map(_escape, lines))


def _lines(text: str) -> list[str]:
    """Long text as one line a sentence, since some parsers take no longer line than an ST's."""
    if len(text) <= _LONGEST_LINE:
        return [text]
    sentences = re.split(r"(?<=\.) ", text)
    return [line for each in sentences for line in textwrap.wrap(each, _LONGEST_LINE)]


def _patient_name(name: str) -> str:
    """A DICOM name's alphabetic, ideographic and phonetic forms, as repetitions of XPN."""
    groups = name.split("=", 2)
    forms = []
    for group, representation in zip(groups, "AIP", strict=False):
        parts = group.split("^", 4)
        absent = [""] * (5 - len(parts))
        family, given, middle, prefix, suffix = parts + absent
        if group.strip("^"):
            marked = representation if len(groups) > 1 else ""
            forms.append(_components(family, given, middle, suffix, prefix, "", "", marked))
    return "~".join(forms)


def _segment(name: str, fields: Mapping[int, str]) -> str:
    # MSH-1 is the separator itself.
    numbers = range(2 if name == "MSH" else 1, max(fields) + 1)
    return "|".join([name, *(fields.get(n, "") for n in numbers)]).rstrip("|") + "\r"


def _coded(code: Code, site: Hl7Site) -> str:
    if theirs := site.observation_codes.get(code.value):
        return _components(*theirs.split("^"))
    return _components(code.value, code.meaning, code.scheme)


def _designator(setting: str, separator: str = "^") -> str:
    """An HD value: a name, or ``name^universal id^type`` with either separator."""
    parts = re.split(r"[\^&]", setting)
    return separator.join(map(_escape, parts)) if len(parts) == 3 else _escape(setting)


def _components(*texts: str) -> str:
    return "^".join(map(_escape, texts)).rstrip("^")


def _escape(text: str) -> str:
    # python-hl7's own escape garbles every letter outside ASCII, and a line feed.
    if text == '""':  # Would tell the receiver to delete its value.
        return "\\X2222\\"
    return _SPECIAL.sub(
        lambda found: f"\\{_ESCAPES.get(found[0]) or 'X' + found[0].encode().hex().upper()}\\", text
    )


def _study_time(subject: Subject) -> str:
    start = times.study_start(subject)
    if start and subject.study_time:
        return _timestamp(start, subject)
    return dicom_date(subject.study_date)


def _timestamp(moment: datetime, subject: Subject) -> str:
    return f"{times.local(moment, subject):%Y%m%d%H%M%S%z}"[:19]
