"""Notice two patients under one Study Instance UID."""

from collections.abc import Iterable
from itertools import combinations

from senonode.assessment import Subject
from senonode.imaging.attributes import words


def mixed(subjects: Iterable[Subject]) -> bool:
    """Whether any two of the headers describe different people."""
    people = {s.model_copy(update={"accession_number": "", "study_date": None}) for s in subjects}
    return any(_different(a, b) for a, b in combinations(people, 2))


def _different(a: Subject, b: Subject) -> bool:
    """Under one id, a corrected name or birth date is the same person, but both at once are not."""
    if _conflict(a.patient_id.casefold(), b.patient_id.casefold()) or _conflict(a.issuer, b.issuer):
        return True
    names = [set(words(subject.name).split()) for subject in (a, b)]
    born_apart = _conflict(a.birth_date, b.birth_date)
    renamed = not (names[0] <= names[1] or names[1] <= names[0])
    if a.patient_id and b.patient_id:
        return renamed and (born_apart or names[0].isdisjoint(names[1]))
    return renamed or born_apart


def _conflict(a: object, b: object) -> bool:
    return bool(a and b and a != b)
