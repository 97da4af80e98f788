import fnmatch
import random
from datetime import date, timedelta

import pytest
from pydicom import Dataset

from senonode import phantoms
from senonode.programme import ledger
from senonode.programme.search import StudySearch
from senonode.records import retention
from senonode.records.tables import Image, Study
from tests.support.node import Node, mammograms, save
from tests.support.orthanc import orthanc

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
    assert set(search.studies("MG", FIRST, LAST)) == {s.StudyInstanceUID for s in studies}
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


def test_archive_studies_go_behind_live_work(site):
    old, live = mammograms(1), mammograms(2)
    ledger.request(site.database, old[0].StudyInstanceUID, silent=True)
    site.send(old)
    assert ledger.node_has_room(site.database)
    site.send(live)
    assert site.due() == [2, 1]
    assert not ledger.node_has_room(site.database)


def test_a_backfilled_study_that_is_then_routed_live_gets_its_report(site, pacs):
    images = mammograms()
    ledger.request(site.database, images[0].StudyInstanceUID, silent=True)
    site.send(images)
    ledger.finish(site.database, images[0].StudyInstanceUID)
    site.work()
    assert site.rows(Study)[0].category and pacs.received == []
    site.send(images)
    site.work()
    assert len(pacs.received) == 3


def test_the_archives_images_make_way_when_the_disk_runs_short(site):
    old, live = mammograms(1), mammograms(2)
    ledger.request(site.database, old[0].StudyInstanceUID, silent=True)
    site.send([*old, *live])
    site.work()
    retention.make_room(site.database, site.spool, free_mb=0)
    assert all(image.file for image in site.rows(Image))
    retention.make_room(site.database, site.spool, free_mb=float("inf"))
    assert [bool(image.file) for image in site.rows(Image)] == [False] * 4 + [True] * 4


def test_backfill_from_an_orthanc_that_caps_its_answers(network, tmp_path):
    days = ["20200105", "20200105", "20200105", "20200220", "20200330", "20210101"]
    studies = [
        mammograms(n, StudyDate=day, StudyTime=f"0{n}0000", PatientID=f"P{n}")
        for n, day in enumerate(days)
    ]
    bystander = phantoms.ultrasound_image(9, StudyDate="20200105")
    with (
        orthanc(tmp_path / "orthanc", LimitFindResults=2) as pacs,
        Node(tmp_path, pacs=pacs.address, port=11112, quiet_seconds=600) as node,
    ):
        for path in save([bystander, *(i for images in studies for i in images)], tmp_path / "in"):
            pacs.upload(path)

        def backfill(last, *more):
            done = node.run("backfill", "--from", FIRST, "--to", last, "--per-hour", 1e6, *more)
            assert done.returncode == 0, done.stderr
            node.settle()
            return done.stdout

        assert "5 studies found, 5 to fetch" in backfill(LAST, "--dry-run")
        assert node.study(studies[0][0]) is None
        assert "3 fetched" in backfill("20200131", "--method", "get")
        assert "5 studies found, 2 to fetch" in backfill(LAST)
        assert all(node.study(images[0]).category for images in studies[:5])
        assert node.study(studies[5][0]) is node.study(bystander) is None
        assert pacs.reports() == []
        assert "3 fetched" in backfill("20200131", "--send-reports")
        assert len(pacs.reports()) == 9
