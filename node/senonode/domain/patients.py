"""Whether headers describe one person, and whether a result is still filed under the same one."""

from collections.abc import Iterable
from itertools import combinations

from senonode.domain.subject import Subject
from senonode.domain.text import words


def mixed(subjects: Iterable[Subject]) -> bool:
    """Whether any two of the headers describe different people."""
    return any(different_people(a, b) for a, b in combinations(set(subjects), 2))


def different_people(a: Subject, b: Subject) -> bool:
    """Under one id, a corrected name or birth date is the same person, but both at once are not."""
    if _conflict(a.patient_id.casefold(), b.patient_id.casefold()) or _conflict(a.issuer, b.issuer):
        return True
    names = [set(words(subject.name).split()) for subject in (a, b)]
    born_apart = _conflict(a.birth_date, b.birth_date)
    other_name = not (names[0] <= names[1] or names[1] <= names[0])
    if a.patient_id and b.patient_id:
        return other_name and (born_apart or names[0].isdisjoint(names[1]))
    return other_name or born_apart


def refiled(a: Subject, b: Subject) -> bool:
    """Whether a PACS or a RIS would file results for the two under another patient or order."""
    keys = [(each.patient_id, each.issuer, each.accession_number) for each in (a, b)]
    return keys[0] != keys[1] or (not a.patient_id and different_people(a, b))


def renamed(a: Subject, b: Subject) -> bool:
    """Whether the name or the birth date differs by more than its spelling in DICOM."""
    return a.birth_date != b.birth_date or (a.name != b.name and words(a.name) != words(b.name))


def _conflict(a: object, b: object) -> bool:
    return bool(a and b and a != b)
