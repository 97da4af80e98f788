"""From a stored study to results: late images, resends, readers, failures and retention."""

import os
from datetime import timedelta

import pytest
from pydicom import uid

from senonode import phantoms
from senonode.domain.review import Review
from senonode.errors import ReviewError
from senonode.records import retention
from senonode.records.base import now
from senonode.records.tables import Delivery, Image, Result, Study
from tests.support.faults import evidence
from tests.support.node import mammograms, senonode

AT_ONCE = timedelta(0)


def documents(pacs):
    return [r for r in pacs.received if r.SOPClassUID == uid.ComprehensiveSRStorage]


def predecessor(report):
    series = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0]
    return series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID


def review(site, category):
    decision = Review(reader="A^B", organization="C", reviewed_at=now(), category=category)
    site.engine.review(1, site.rows(Result)[-1].id, decision, actor="reader")


def feed(site, datasets):
    assert set(site.send(datasets)) == {0}
    site.work()
    return site.rows(Study)[0]


def test_a_late_image_gives_a_revision_that_names_its_predecessor(site, pacs):
    images = mammograms()
    feed(site, images[:3])
    feed(site, images[3:])
    first, second = documents(pacs)
    assert "PredecessorDocumentsSequence" not in first
    assert predecessor(second) == first.SOPInstanceUID
    assert evidence(second) == {image.SOPInstanceUID for image in images}


def test_resends_in_another_syntax_and_bystanders_give_no_second_report(site, pacs):
    images = mammograms()
    feed(site, images)
    for image in images:
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    other = phantoms.ultrasound_image(9, SOPClassUID=uid.CTImageStorage, Modality="CT")
    for keyword in ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate"):
        setattr(other, keyword, images[0].get(keyword))
    assert feed(site, [*reversed(images), other, *pacs.received]).state == "assessed"
    assert len(pacs.received) == 3


def test_the_node_and_analyze_agree(site, tmp_path):
    site.send([*reversed(mammograms())])
    site.work()
    printed = senonode("analyze", tmp_path / "sent", "--json").stdout
    assert str(site.rows(Study)[0].density_score) in printed


def test_a_damaged_image_costs_only_itself(site, pacs):
    images = mammograms()
    images[0].PixelData = images[0].PixelData[:1000]
    study = feed(site, images)
    assert (study.state, study.failed_images) == ("assessed", 1)
    assert study.category and len(documents(pacs)) == 1
    assert [image.status for image in site.rows(Image)] == ["failed", *["analysed"] * 3]


def test_two_patients_stop_the_study_until_it_is_discarded_and_sent_again(site, pacs):
    images = mammograms()
    intruder = mammograms(PatientID="OTHER", PatientName="Other^Woman")[0]
    study = feed(site, [*images, intruder])
    assert (study.state, study.category, pacs.received) == ("failed", None, [])
    assert study.reason in senonode("status", "--config", site.config).stdout
    assert senonode("discard", 1, "--config", site.config).returncode == 0
    assert feed(site, images).state == "assessed"
    assert [report.PatientID for report in documents(pacs)] == [images[0].PatientID]


def test_a_later_run_does_not_replace_a_readers_decision(site, pacs):
    images = mammograms()
    feed(site, images[:3])
    review(site, "d")
    study = feed(site, images[3:])
    assert (study.reader_category, study.review_outdated) == ("d", True)
    assert [report.VerificationFlag for report in documents(pacs)] == ["UNVERIFIED", "VERIFIED"]
    review(site, "a")
    site.work()
    assert not site.rows(Study)[0].review_outdated
    assert predecessor(documents(pacs)[2]) == documents(pacs)[1].SOPInstanceUID


def test_a_decision_on_an_outdated_result_is_refused(site):
    images = mammograms()
    feed(site, images[:3])
    feed(site, images[3:])
    decision = Review(reader="A^B", organization="C", reviewed_at=now(), category="a")
    with pytest.raises(ReviewError, match="newer result"):
        site.engine.review(1, 1, decision, actor="reader")


def test_two_machines_that_assess_one_study_store_one_result(site, pacs, monkeypatch):
    site.send(mammograms())
    run_study = site.engine.pool.run_study

    def overtaken(job, files):
        monkeypatch.undo()
        site.engine.assess(1)
        return run_study(job, files)

    monkeypatch.setattr(site.engine.pool, "run_study", overtaken)
    site.work()
    assert (len(site.rows(Result)), len(pacs.received), len(site.files())) == (1, 3, 7)


def test_an_image_that_comes_during_the_analysis_is_not_forgotten(site, pacs, monkeypatch):
    images = mammograms()
    site.send(images[:3])
    run_study = site.engine.pool.run_study

    def interrupted(job, files):
        monkeypatch.undo()
        site.send(images[3:])
        return run_study(job, files)

    monkeypatch.setattr(site.engine.pool, "run_study", interrupted)
    site.work()
    site.work()
    assert [len(evidence(report)) for report in documents(pacs)] == [3, 4]


def test_a_missing_spool_is_an_outage_and_not_a_result(site, pacs):
    site.send(mammograms())
    away = site.spool.folder.rename(site.folder / "away")
    site.work()
    assert (site.rows(Study)[0].state, pacs.received) == ("waiting", [])
    away.rename(site.spool.folder)
    site.update(Study, due_at=now())
    site.work()
    assert len(documents(pacs)) == 1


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


def test_an_image_after_retention_does_not_replace_the_whole_result(site, pacs):
    images = mammograms()
    feed(site, images[:3])
    retention.delete_expired(site.database, site.spool, AT_ONCE)
    assert feed(site, images[:1]).state == "assessed"
    assert feed(site, images[3:]).reason_code == "images-expired"
    assert len(documents(pacs)) == 1
    assert feed(site, images).state == "assessed"
    assert len(evidence(documents(pacs)[1])) == 4


def test_only_old_files_without_a_record_are_swept(site):
    site.send(mammograms()[:1])
    old, new = (site.spool.path(name) for name in ("a1", "a2"))
    old.touch()
    for path in site.files():
        os.utime(path, (0, 0))
    new.touch()
    retention.delete_unrecorded(site.database, site.spool, AT_ONCE)
    assert len(site.files()) == 2 and not old.exists()
