import fnmatch
import random
from datetime import date, timedelta

import pytest
from pydicom import Dataset

from senonode.programme.search import StudySearch

FIRST, LAST = date(2020, 1, 1), date(2020, 3, 31)


def archive(times, days, count=60):
    chance, studies = random.Random(0), []
    for number in range(count):
        study = Dataset()
        study.StudyInstanceUID = f"2.25.{number}"
        study.StudyDate = f"{FIRST + timedelta(days=chance.randrange(days)):%Y%m%d}"
        study.StudyTime = chance.choice(times)
        study.PatientID = f"P{chance.randrange(1000)}"
        studies.append(study)
    return studies


def capped(studies, cap, admits, keys=("StudyDate", "StudyTime")):
    def within(value, span):
        start, _, end = span.partition("-")
        return not span or (value and start <= value <= end)

    def find(query):
        found = [
            study
            for study in studies
            if all(within(study.get(key), query.get(key)) for key in keys)
            and fnmatch.fnmatchcase(study.PatientID, query.PatientID or "*")
        ]
        return found[:cap], len(found) <= cap or not admits

    return find


@pytest.mark.parametrize("admits", [True, False], ids=["says-so", "silent"])
@pytest.mark.parametrize(
    ("times", "days"),
    [
        ([f"{h:02}{m:02}00.5" for h in range(24) for m in range(60)], 2),
        (["080000"], 91),
        (["080000"], 1),
        ([""], 1),
    ],
    ids=["timed", "spread", "one-second", "untimed"],
)
def test_every_study_is_found_under_a_cap(times, days, admits):
    studies = archive(times, days, 30)
    search = StudySearch(capped(studies, 5, admits))
    found = {listing.uid for listing in search.studies("MG", FIRST, LAST)}
    assert found == {study.StudyInstanceUID for study in studies}
    assert not search.incomplete_days


def test_a_day_that_cannot_be_listed_is_reported():
    studies = archive(["080000"], 1, 8)
    for study in studies:
        study.PatientID = "X"
    search = StudySearch(capped(studies, 5, admits=True))
    assert len(set(search.studies("MG", FIRST, FIRST))) == 5
    assert search.incomplete_days == {FIRST}


def test_an_archive_that_ignores_the_time_is_still_listed():
    studies = archive(["080000", "170000"], 1, 12)
    search = StudySearch(capped(studies, 5, admits=True, keys=["StudyDate"]))
    assert len(set(search.studies("MG", FIRST, FIRST))) == 12
