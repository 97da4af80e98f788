"""From a stored study to results: late images, resends, readers, failures and retention."""

import json
import os
from datetime import timedelta

from pydicom import uid

from senonode import phantoms
from senonode.domain.assessment import Assessment
from senonode.engine import analysis
from senonode.records import results, retention
from senonode.records.base import now
from senonode.records.tables import Delivery, Image, Result, Study
from tests.support.faults import evidence
from tests.support.hospital import (
    FATTY,
    Held,
    documents,
    on_pacs,
    predecessor,
    scan,
    truncated,
    views,
)
from tests.support.node import mammograms, senonode

AT_ONCE = timedelta(0)


def test_a_late_image_gives_a_revision_that_names_its_predecessor(site, pacs):
    images = mammograms()
    site.feed(images[:1])
    site.feed(images[1:])
    first, second = documents(pacs.received)
    assert "PredecessorDocumentsSequence" not in first
    assert predecessor(second) == first.SOPInstanceUID
    assert evidence(second) == {image.SOPInstanceUID for image in images}


def test_resends_in_another_syntax_and_bystanders_give_no_second_report(site, pacs):
    images = mammograms()
    site.feed(images)
    for image in images:
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    other = phantoms.ultrasound_image(9, SOPClassUID=uid.CTImageStorage, Modality="CT")
    for keyword in ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate"):
        setattr(other, keyword, images[0].get(keyword))
    assert site.feed([*reversed(images), other, *pacs.received]).state == "assessed"
    assert len(pacs.received) == 3


def test_the_node_and_analyze_give_the_same_assessment(site, tmp_path):
    images = [*views(), scan(), scan(1, None, Laterality="R"), truncated(scan(2))]
    for image in reversed(images):
        site.feed([image])
    printed = json.loads(senonode("analyze", tmp_path / "sent", "--json").stdout)
    with site.database.read() as session:
        latest = results.latest_results(session.get(Study, 1))
        stored = {topic: result.assessment for topic, result in latest.items()}
    from_files = Assessment.model_validate(printed)
    assert from_files.density == stored["density"].density
    for topic, count in (("density", 4), ("lesion", 3)):
        named_by_uid = [image.replace(name=image.uid) for image in from_files.on(topic)]
        assert (named_by_uid, len(named_by_uid)) == (stored[topic].on(topic), count)
        assert from_files.subject == stored[topic].subject


def test_a_damaged_image_costs_only_itself(site, pacs):
    images = mammograms()
    images[0].PixelData = images[0].PixelData[:1000]
    study = site.feed(images)
    assert (study.state, study.failed_images) == ("assessed", 1)
    assert study.category and len(documents(pacs.received)) == 1
    assert [image.status for image in site.rows(Image)] == ["failed", *["analysed"] * 3]


def test_a_strangers_image_under_a_used_uid_stops_the_study_until_a_resend(site, pacs):
    study = site.feed([*views(), views("B")[0]])
    assert (study.state, study.category, pacs.received) == ("failed", None, [])
    assert study.reason in senonode("status", "--config", site.config).stdout
    assert site.feed(views()).state == "assessed"
    assert [report.PatientID for report in documents(pacs.received)] == ["A"]


def test_late_views_that_agree_leave_a_decision_alone_and_those_that_do_not_ask_again(site, pacs):
    images = views()
    site.feed(images[:2])
    site.sign(category="a")
    assert site.feed(images[2:]).reviewed
    flags = [report.VerificationFlag for report in documents(pacs.received)]
    assert flags == ["UNVERIFIED", "VERIFIED"]
    site.sign(category="d")
    study = site.feed([*views(dense=FATTY, seed=2), *views(dense=FATTY, seed=3)])
    assert (study.reader_category, study.review_outdated) == ("d", True)
    assert on_pacs(pacs.received) == {("A", "density"): Held("d", signed=False)}


def test_two_machines_that_assess_one_study_store_one_result(site, pacs, monkeypatch):
    site.send(mammograms())
    run_study = site.engine.pool.run_study

    def overtaken(job, files):
        monkeypatch.undo()
        analysis.analyse(site.engine, 1)
        return run_study(job, files)

    monkeypatch.setattr(site.engine.pool, "run_study", overtaken)
    site.work()
    assert (len(site.rows(Result)), len(pacs.received), len(site.files())) == (1, 3, 7)


def test_an_image_that_comes_during_the_analysis_is_not_forgotten(site, pacs, monkeypatch):
    images = mammograms()
    site.send(images[:1])
    run_study = site.engine.pool.run_study

    def interrupted(job, files):
        monkeypatch.undo()
        site.send(images[1:])
        return run_study(job, files)

    monkeypatch.setattr(site.engine.pool, "run_study", interrupted)
    site.work()
    site.work()
    assert [len(evidence(report)) for report in documents(pacs.received)] == [1, 4]


def test_a_missing_spool_is_an_outage_and_not_a_result(site, pacs):
    site.send(mammograms())
    away = site.spool.folder.rename(site.folder / "away")
    site.work()
    assert (site.rows(Study)[0].state, pacs.received) == ("waiting", [])
    away.rename(site.spool.folder)
    site.update(Study, due_at=now())
    site.work()
    assert len(documents(pacs.received)) == 1


def test_a_study_that_keeps_taking_the_node_down_ends_as_a_failure(site):
    site.send(mammograms())
    site.update(Study, attempts=12)
    site.work()
    assert site.rows(Study)[0].reason_code == "interrupted"
    assert "1 studies" in senonode("retry", "--config", site.config).stdout
    site.work()
    assert site.rows(Study)[0].state == "assessed"


def test_retention_waits_for_open_work_and_keeps_results(site, pacs):
    pacs.set_mood("down")
    site.send(mammograms())
    retention.delete_expired(site.database, site.spool, AT_ONCE)
    assert len(site.files()) == 4
    site.work()
    retention.delete_expired(site.database, site.spool, AT_ONCE)
    assert len(site.files()) == 7
    site.update(Delivery, state="failed")
    retention.delete_expired(site.database, site.spool, AT_ONCE)
    assert len(site.files()) == 3
    pacs.set_mood("well")
    site.update(Delivery, state="pending")
    site.work()
    retention.delete_expired(site.database, site.spool, timedelta(days=7))
    assert len(site.files()) == 3
    retention.delete_expired(site.database, site.spool, AT_ONCE)
    assert (site.files(), len(pacs.received)) == ([], 3)
    with site.database.read() as session:
        assert session.get(Result, 1).assessment.density


def test_an_image_after_retention_joins_the_kept_readings(site, make_site, tmp_path):
    images = mammograms()
    site.feed(images[:3])
    site.expire()
    whole = make_site(tmp_path / "fresh", send="none").feed(images)
    assert site.feed(images[3:]).density_score == whole.density_score


def test_a_clock_set_back_postpones_nothing(make_site, pacs):
    site = make_site(pacs=pacs.address, quiet_seconds=30)
    site.send(mammograms()[:1])
    assert site.due() == []
    tomorrow = now() + timedelta(days=1)
    site.update(Study, last_received_at=tomorrow, due_at=tomorrow + timedelta(seconds=30))
    site.analyse()
    site.update(Delivery, queued_at=tomorrow, due_at=tomorrow)
    site.deliver()
    assert len(pacs.received) == 3


def test_a_trickle_of_objects_cannot_put_a_study_off_for_ever(make_site, pacs):
    site = make_site(pacs=pacs.address, quiet_seconds=30)
    site.send([scan()])
    due_at = site.rows(Study)[0].due_at
    site.send([scan(1, SOPClassUID=uid.CTImageStorage, Modality="CT")])
    assert site.rows(Study)[0].due_at == due_at
    site.update(Study, waiting_since=now() - timedelta(minutes=10))
    site.send([scan(2)])
    assert site.due() == [1]


def test_only_old_files_without_a_record_are_swept(site):
    site.send(mammograms()[:1])
    old, new = (site.spool.path(name) for name in ("a1", "a2"))
    old.touch()
    for path in site.files():
        os.utime(path, (0, 0))
    new.touch()
    retention.delete_unrecorded(site.database, site.spool, AT_ONCE)
    assert len(site.files()) == 2 and not old.exists()
