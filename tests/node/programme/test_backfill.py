"""Backfill and reconciliation, from a real Orthanc into a node's real parts."""

import subprocess
import sys
import threading
from datetime import date, timedelta

import pytest

from senonode import phantoms
from senonode.engine import corrections
from senonode.errors import SenonodeError
from senonode.programme import ledger, pacing
from senonode.programme.archive import Archive, QueryError, RetrieveError, StudyFinder
from senonode.programme.backfill import Fetcher
from senonode.programme.reconciliation import Reconciler
from senonode.records import archive, retention
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.tables import Image, Study
from tests.support.dicom import changed
from tests.support.hospital import DENSE, FATTY, rejection_note
from tests.support.node import Node, mammograms, wait_for
from tests.support.orthanc import orthanc

TODAY = date.today()
ASK_AND_WAIT = """
import pathlib, sys
from senonode.config import load_settings
from senonode.programme.ledger import asking
from senonode.records.database import Database
from senonode.records.spool import Spool

settings = load_settings(pathlib.Path(sys.argv[1]))
with asking(Database.open(settings), Spool.open(settings), sys.argv[2], silent=True, unmarked=True):
    input("Asked.\\n")
"""


def exam(seed, **attributes):
    usual = {"StudyDate": f"{TODAY:%Y%m%d}", "StudyTime": f"0{seed}0000", "PatientID": f"P{seed}"}
    return mammograms(seed, **usual | attributes)


@pytest.fixture
def site(open_site):
    return open_site()


def fetcher(site, method="move"):
    source = Archive.named(site.settings, None)
    return Fetcher(site.settings, site.database, site.spool, source, method, 1e9)


def wanted(site):
    return fetcher(site).survey(TODAY, TODAY, ["MG"], "none").wanted


def fill(site, method="move"):
    """One backfill. Returns how many studies it fetched."""
    studies, fetching = wanted(site), fetcher(site, method)
    for each in studies:
        fetching.fetch(each)
    site.work()
    return len(studies)


def reconcile(site):
    """One round. Returns how many objects came."""

    def arrivals():
        return sum(event.action == "sent" for event in site.rows(AuditEvent))

    before = arrivals()
    Reconciler(site.settings, site.database, site.spool).reconcile(threading.Event())
    site.work()
    return arrivals() - before


@pytest.mark.parametrize("method", ["move", "get"])
def test_a_study_that_partly_arrived_is_completed_and_revised(site, store, method):
    images = [*exam(1, dense=FATTY)[:1], *exam(1, dense=DENSE)[1:]]
    store.store(images)
    assert site.feed(images[:1]).category in "ab"
    assert fill(site, method) == 1
    assert site.rows(Study)[0].category in "cd"
    assert len(store.reports()) == 2
    assert fill(site, method) == 0


@pytest.mark.parametrize("method", ["move", "get"])
def test_a_rejection_note_in_the_archive_is_honoured(site, store, method):
    images = exam(1)
    store.store([*images, rejection_note(images[:2])])
    fill(site, method)
    assert [image.reason_code for image in site.rows(Image)].count("rejected") == 2


def test_a_signed_report_in_the_archive_restores_the_decision_silently(open_site, store, tmp_path):
    first = open_site()
    store.store(images := exam(1)[:2])
    first.feed(images)
    first.sign(category="a")
    first.work()
    reports = len(store.reports())
    afresh = open_site(data_dir=tmp_path / "afresh")
    assert fill(afresh) == 1
    assert afresh.rows(Study)[0].reader_category == "a"
    assert len(store.reports()) == reports


def test_the_first_result_of_a_study_that_was_skipped_live_is_silent_too(site, store):
    images = exam(1)[:2]
    images[0].BreastImplantPresent = "YES"
    store.store(images)
    assert site.feed(images[:1]).state == "skipped"
    assert fill(site) == 1
    assert site.rows(Study)[0].category and store.reports() == []


def test_a_move_to_a_wrong_address_fails_and_stops_the_run(store, site, pacs):
    store.store(image for seed in range(4) for image in exam(seed)[:1])
    store.locate_node(pacs.port)
    *astray, last = wanted(site)
    fetching = fetcher(site)
    for each in astray:
        with pytest.raises(RetrieveError, match="which address the PACS has for SENONODE"):
            fetching.fetch(each)
    with pytest.raises(SenonodeError, match="may be going elsewhere"):
        fetching.fetch(last)
    assert len(pacs.received) == 3
    with site.database.read() as session:
        assert archive.unfetched(session) == 3
    store.locate_node(site.address.port)
    assert fill(site) == 4
    with site.database.read() as session:
        assert archive.unfetched(session) == 0


def test_a_live_send_is_reported_after_a_backfill_that_failed(site, store):
    store.store(images := exam(1))
    store.locate_node(1)
    with pytest.raises(RetrieveError):
        fill(site)
    site.feed(images)
    assert len(store.reports()) == 1


def test_a_live_send_is_reported_even_while_the_archive_is_sending(site, store):
    store.store(images := exam(1))
    uid = images[0].StudyInstanceUID
    with ledger.asking(site.database, site.spool, uid, silent=True, unmarked=True):
        fetcher(site).archive.retrieve(uid, None, None)
        site.work()
        assert site.rows(Study)[0].category and store.reports() == []
        site.feed(images)
    assert len(store.reports()) == 1


def test_a_live_send_is_reported_as_soon_as_the_backfill_is_killed(site, store):
    images = exam(1)
    command = [sys.executable, "-c", ASK_AND_WAIT, site.config, images[0].StudyInstanceUID]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert site.feed(images[:2]).silent and store.reports() == []
        process.kill()
    site.feed(images)
    assert len(store.reports()) == 1


@pytest.mark.parametrize("level", ["SERIES", "IMAGE"])
def test_a_study_whose_contents_cannot_be_listed_is_fetched_all_the_same(
    site, store, monkeypatch, level
):
    def find(finder, query):
        if (query.QueryRetrieveLevel, query.StudyInstanceUID) == (level, bad[0].StudyInstanceUID):
            finder._assoc and finder._assoc.abort()
            raise QueryError("The PACS broke off a query.")
        return real(finder, query)

    real, bad = StudyFinder.find, exam(1)
    monkeypatch.setattr(StudyFinder, "find", find)
    store.store([*bad, *exam(2)])
    site.feed(bad[:1])
    assert fill(site) == 2
    assert [image.status for image in site.rows(Image)].count("analysed") == 8
    assert fill(site) == 0


def test_reconciliation_fetches_nothing_twice_and_nothing_that_was_taken_out(site, store):
    skipped, expired = exam(1, BreastImplantPresent="YES")[:1], exam(2)[:1]
    withdrawn, erased, silent = exam(3), exam(4), exam(5)
    store.store(silent[:1])
    fill(site)
    store.store([*skipped, *expired, *withdrawn[:1], *erased[:1], *exam(6, StudyDate="20200101")])
    store.store([phantoms.ultrasound_image(7, StudyDate=f"{TODAY:%Y%m%d}")])
    assert reconcile(site) == 5
    assert len(store.reports()) == 4

    number = {study.patient_id: study.id for study in site.rows(Study)}
    corrections.withdraw(site.database, number["P3"], "Wrong study.", actor="test")
    corrections.erase(site.database, site.spool, "P4", None, "test")
    site.work()
    site.expire()
    store.store([withdrawn[1], erased[1]])
    assert reconcile(site) == 0

    reports = len(store.reports())
    store.store(silent[1:])
    assert reconcile(site) == 4
    assert len(store.reports()) == reports


def test_reconciliation_follows_a_corrected_patient(site, store):
    images = exam(1)[:2]
    site.feed(images)
    corrected = [changed(image, PatientID="RIGHT") for image in images]
    store.store(corrected)
    for report in store.reports():
        store.delete(report)
    assert reconcile(site) == 2
    assert site.rows(Study)[0].patient_id == "RIGHT"


def test_reconciliation_waits_before_it_asks_again_for_a_study_that_failed(site, store):
    store.store(exam(1)[:1])
    store.locate_node(1)
    assert reconcile(site) == 0
    store.locate_node(site.address.port)
    assert reconcile(site) == 0
    site.update(archive.ArchiveStudy, failed_at=now() - timedelta(hours=1))
    assert reconcile(site) == 1


def test_archive_studies_go_behind_live_work_and_make_way_on_a_full_disk(site, store):
    store.store(exam(1))
    fetcher(site).fetch(*wanted(site))
    with site.database.read() as session:
        assert pacing.node_has_room(session)
        site.send(exam(2))
        assert site.due() == [2, 1]
        assert not pacing.node_has_room(session)
    site.work()
    retention.make_room(site.database, site.spool, free_mb=0)
    assert all(image.file for image in site.rows(Image))
    retention.make_room(site.database, site.spool, free_mb=float("inf"))
    assert [bool(image.file) for image in site.rows(Image)] == [False] * 4 + [True] * 4


def test_the_command_and_a_running_node_with_an_orthanc_that_caps_its_answers(network, tmp_path):
    days = ["20200105", "20200105", "20200105", "20200220", "20210101"]
    studies = [exam(seed, StudyDate=day) for seed, day in enumerate(days)]
    bystander, lost = phantoms.ultrasound_image(9, StudyDate="20200105"), exam(8)
    with orthanc(tmp_path / "orthanc", LimitFindResults=2) as pacs:
        pacs.store([bystander, *lost, *(image for images in studies for image in images)])
        with Node(tmp_path, pacs=pacs.address, port=11112, quiet_seconds=600, reconcile={}) as node:

            def run(last, *more):
                done = node.run("backfill", "--from", 2020, "--to", last, "--per-hour", 1e6, *more)
                assert done.returncode == 0, done.stderr
                node.settle()
                return done.stdout

            wait_for(lambda: node.events("reconcile.done"))
            assert "4 studies found, 4 to fetch" in run(2020, "--dry-run")
            assert {each.StudyInstanceUID for each in pacs.reports()} == {lost[0].StudyInstanceUID}
            assert node.study(studies[0][0]) is None
            assert "3 fetched" in run("20200131", "--method", "get")
            assert "4 studies found, 1 to fetch" in run(2020)
            assert all(node.study(images[0]).category for images in studies[:4])
            assert node.study(studies[4][0]) is node.study(bystander) is None
            assert len(pacs.reports()) == 3
            assert "3 fetched" in run("20200131", "--send-reports")
            assert len(pacs.reports()) == 12
