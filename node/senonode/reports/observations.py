"""What a RIS is told of a statement, given what it was told before.

A result is preliminary until a reader signs it, and from then on holds only what she stands
behind. Whatever is preliminary after that goes into an addendum with a number of its own, so
nothing final turns preliminary again, and nothing preliminary passes for final.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, assert_never

from senometry.results import CATEGORIES
from senonode.domain.assessment import ImageOutcome
from senonode.domain.statement import Statement
from senonode.reports import codes, evaluations, findings, wording
from senonode.reports.codes import Code
from senonode.reports.findings import percent

Part = Literal["result", "addendum"]
ResultStatus = Literal["P", "F", "C", "X"]
"""HL7 table 0123: preliminary, final, corrected or cancelled."""

_Value = Code | float | str
_Entry = tuple[Code, _Value] | tuple[Code, float, Code]


@dataclass(frozen=True)
class Observation:
    """One OBX. ``repeat`` counts those of one name, from 1."""

    name: Code
    repeat: int
    value: _Value
    unit: Code | None = None

    @property
    def key(self) -> tuple[Code, int]:
        """What a later observation must share to replace this one."""
        return self.name, self.repeat


@dataclass(frozen=True)
class ResultSet:
    """One OBR: what it now says, and what it said before and no longer does."""

    part: Part
    status: ResultStatus
    observations: Sequence[Observation]
    deleted: Sequence[Observation]


def result_sets(
    statement: Statement, earlier: Sequence[Statement], lay_summary: bool
) -> list[ResultSet]:
    """The sets that bring a receiver up to date. Those that are cancelled come last.

    It may have missed any of ``earlier``, so a deletion is repeated in later messages.
    """
    if statement.withdrawal and not earlier:
        earlier = [statement.replace(withdrawal=None)]
    held: dict[Part, dict[tuple[Code, int], Observation]] = {}
    finals: list[object] = []
    for each in earlier:
        parts = _parts(each, bool(finals), lay_summary)
        for part, observations in parts.items():
            held.setdefault(part, {}).update({one.key: one for one in observations})
        if finals or findings.decision(each):
            finals.append(_signed(each, parts))

    parts = _parts(statement, bool(finals), lay_summary)
    sets = []
    for part in dict.fromkeys([*parts, *held]):
        status: ResultStatus = "P"
        if part not in parts:
            status = "X"
        elif part == "result" and findings.decision(statement):
            status = "F" if all(final == _signed(statement, parts) for final in finals) else "C"
        observations = parts.get(part) or _numbered([_why_cancelled(statement, part)])
        kept = {one.key for one in observations}
        deleted = [one for key, one in held.get(part, {}).items() if key not in kept]
        sets.append(ResultSet(part, status, observations, deleted))
    return sets


def _signed(statement: Statement, parts: dict[Part, list[Observation]]) -> object:
    """All that a final result consists of."""
    review = findings.decision(statement)
    return review and (review.reader, review.reviewed_at, statement.subject, parts["result"])


def _parts(
    statement: Statement, was_final: bool, lay_summary: bool
) -> dict[Part, list[Observation]]:
    if statement.withdrawal:
        return {}
    if not findings.decision(statement):
        part: Part = "addendum" if was_final else "result"
        return {part: _numbered(_preliminary(statement, lay_summary))}
    parts: dict[Part, list[Observation]] = {"result": _numbered(_final(statement, lay_summary))}
    if statement.news:
        parts["addendum"] = _numbered(_news(statement))
    return parts


def _preliminary(statement: Statement, lay_summary: bool) -> Iterator[_Entry]:
    yield from _result(statement, lay_summary)
    yield from _software(statement)
    yield from evaluations.circumstances(statement)
    comments = [*wording.software_readings(statement), *_comments(statement)]
    yield from _words(statement, wording.conclusion(statement), comments)


def _final(statement: Statement, lay_summary: bool) -> Iterator[_Entry]:
    """Her decision, with the software's values only as far as she bore them out."""
    seen = _only(statement, [i for i in _images(statement) if i.uid not in statement.news])
    borne_out = _borne_out(seen, with_news=bool(statement.news))
    yield from _result(statement, lay_summary)
    if borne_out:
        hers = seen.category and codes.COMPOSITIONS[seen.category]
        for entry in _software(borne_out, whole_study=borne_out == seen):
            # The software may agree with her on her ROIs, and not on its own.
            if entry[0] != codes.SOFTWARE_COMPOSITION or entry[1] == hers:
                yield entry
    yield from evaluations.circumstances(seen)
    comments = [*wording.change(seen), *wording.prior(seen)]
    if borne_out == seen:
        comments = _comments(seen)
    elif borne_out:
        comments += wording.remarks(borne_out)
    yield from _words(seen, wording.decision(statement), comments)


def _borne_out(seen: Statement, *, with_news: bool) -> Statement | None:
    """The part of the software's reading that the reader's decision agrees with."""
    match seen.topic:
        case "density":
            # The study's figures include any later views.
            reading = None if with_news else findings.density(seen)
            return seen if reading and reading.density.category == seen.category else None
        case "lesion":
            results = findings.breasts(seen)
            others = {e.breast for e in results if e.overridden or (e.images and not e.bi_rads)}
            return _only(seen, [i for i in _images(seen) if i.breast not in others])
        case _:
            assert_never(seen.topic)


def _news(statement: Statement) -> Iterator[_Entry]:
    """The software's reading beside her decision. It never uses the concept that holds hers."""
    match statement.topic:
        case "density":
            unseen = statement
        case "lesion":
            unseen = _only(statement, [i for i in _images(statement) if i.uid in statement.news])
        case _:
            assert_never(statement.topic)
    yield from _software(unseen)
    comments = [*wording.cautions(unseen), *wording.details(unseen), *wording.remarks(unseen)]
    yield from _words(unseen, " ".join(wording.news(statement)), comments)


def _why_cancelled(statement: Statement, part: Part) -> _Entry:
    why = "This preliminary addendum no longer applies. See the reader's result."
    if statement.withdrawal:
        why = wording.in_full(statement)
    elif part == "result":
        why = "The reader's decision no longer holds, because the images have changed."
    return codes.IMPRESSION_DESCRIPTION, why


def _result(statement: Statement, lay_summary: bool) -> Iterator[_Entry]:
    yield from evaluations.result(statement)
    if category := statement.category:
        yield codes.DENSE, evaluations.yes_or_no(category in wording.DENSE)
        if lay_summary:
            yield codes.LAY_SUMMARY, wording.lay_summary(category)


def _software(statement: Statement, *, whole_study: bool = True) -> Iterator[_Entry]:
    yield from evaluations.software(statement)
    if reading := findings.density(statement):
        for category, share in zip(CATEGORIES, reading.density.probabilities, strict=True):
            yield codes.CATEGORY_PROBABILITIES[category], percent(share), codes.PERCENT
        yield codes.DENSITY_SCORE, round(reading.density.score, 2)
    for each in findings.breasts(statement):
        if each.lesion:
            name = codes.BREAST_PROBABILITIES[each.breast]
            yield name, percent(each.lesion.probability), codes.PERCENT
    if whole_study and (image := findings.leading_image(statement)):
        lesion = image.lesions[0]
        yield codes.PROBABILITY_OF_CANCER, percent(lesion.probability), codes.PERCENT
        yield codes.BAND, codes.BI_RADS[lesion.band]
        if image.laterality:
            yield codes.LATERALITY, codes.LATERALITIES[image.laterality]
        if lesion.size:
            yield codes.LONG_AXIS, round(lesion.size.long_axis_mm, 1), codes.MILLIMETRE
            yield codes.SHORT_AXIS, round(lesion.size.short_axis_mm, 1), codes.MILLIMETRE


def _comments(statement: Statement) -> list[str]:
    return [
        *wording.cautions(statement),
        *wording.prior(statement),
        *wording.details(statement),
        *wording.remarks(statement),
    ]


def _words(statement: Statement, conclusion: str, comments: list[str]) -> Iterator[_Entry]:
    yield codes.STUDY_INSTANCE_UID, statement.assessment.study_instance_uid
    yield codes.IMPRESSION_DESCRIPTION, conclusion
    for line in (*comments, wording.NOTICE, wording.made_by(statement)):
        yield codes.COMMENT, line


def _images(statement: Statement) -> list[ImageOutcome]:
    return statement.reading.on(statement.topic)


def _only(statement: Statement, images: list[ImageOutcome]) -> Statement:
    """The statement with some of its images, and none of them news."""
    assert statement.review
    reading = statement.reading.replace(images=tuple(images))
    return statement.replace(review=statement.review.replace(adjusted=reading), news=())


def _numbered(entries: Iterable[_Entry]) -> list[Observation]:
    repeats: Counter[Code] = Counter()
    observations = []
    for entry in entries:
        repeats[entry[0]] += 1
        observations.append(Observation(entry[0], repeats[entry[0]], *entry[1:]))
    return observations
