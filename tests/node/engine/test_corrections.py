"""When the PACS puts something right, every result follows, and what is untrue is taken back."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid

from senometry.density import DensityModel
from senometry.results import Box
from senonode.delivery import courier
from senonode.domain.options import DensityOptions
from senonode.domain.review import Edits
from senonode.engine import jobs, review
from senonode.errors import ReviewError
from senonode.records import outbox
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.tables import Delivery, Image, Result, Study
from tests.support import markup
from tests.support.dicom import changed, encoded
from tests.support.faults import evidence
from tests.support.hospital import (
    FATTY,
    Held,
    content,
    documents,
    is_withdrawal,
    listed,
    named,
    on_pacs,
    predecessor,
    refiled,
    rejection_note,
    restored_afterwards,
    scan,
    truncated,
    views,
)
from tests.support.node import senonode

OUTLINE = ((130.0, 120.0), (210.0, 120.0), (220.0, 160.0), (170.0, 190.0), (125.0, 160.0))


def uids(datasets):
    return {each.SOPInstanceUID for each in datasets}


def drawn(report):
    figures = [each.GraphicData for each in content(report) if each.ValueType == "SCOORD"]
    return [tuple(map(tuple, np.reshape(each, (-1, 2))[:-1].tolist())) for each in figures]


def use_density_model(site, options):
    settings = site.settings.model_copy(update={"density": options})
    site.engine = replace(site.engine, settings=settings)


@pytest.fixture
def fatty(make_site, tmp_path):
    """The category of the fatty phantom by itself."""
    alone = make_site(tmp_path / "alone", send="none")
    category = alone.feed(views(dense=FATTY)).category
    assert category in "ab"
    return category


@pytest.mark.parametrize("note_first", [False, True])
def test_rejected_views_of_another_woman_stop_counting(hospital, pacs, ris, fatty, note_first):
    hers, strangers = views(dense=FATTY), views(seed=2)[:2]
    note = [rejection_note(strangers)]
    mixed = [*strangers, *hers[2:]]
    hospital.feed(note if note_first else mixed)
    hospital.feed(mixed if note_first else note)
    hospital.feed(hers[:2])
    assert on_pacs(pacs.received) == ris.held() == {("A", "density"): Held(fatty)}
    assert listed(hospital) == [("A", fatty)]
    hospital.expire()
    assert hospital.feed(strangers).category == fatty


def test_analyze_honours_a_rejection_note_in_the_folder(hospital, fatty):
    strangers = views(seed=2)[:2]
    hospital.send([*views(dense=FATTY), *strangers, rejection_note(strangers)])
    printed = json.loads(senonode("analyze", hospital.folder / "sent", "--json").stdout)
    assert printed["density"]["density"]["category"] == fatty


def test_an_expired_retention_period_is_no_rejection(hospital, pacs):
    images = views()
    hospital.feed(images)
    assert hospital.feed([rejection_note(images, "113039")]).category == "d"
    assert len(pacs.received) == 1


def test_a_side_fixed_by_rejection_leaves_one_lesion_and_deletes_the_other(hospital, pacs, ris):
    wrong = scan()
    hospital.feed([wrong])
    right = changed(wrong, Laterality="R", SOPInstanceUID="2.25.77")
    study = hospital.feed([rejection_note([wrong], "113037"), right])
    assert (study.left_probability, study.right_probability) == (None, study.probability)
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1)}
    assert len(ris.probabilities("A")) == 1


def test_a_lesion_that_a_revision_drops_is_deleted_in_the_ris(hospital, ris):
    hospital.feed([scan(), scan(1, None)])
    assert len(ris.probabilities("A")) == 1
    hospital.feed([rejection_note([scan()])])
    assert ris.probabilities("A") == []


@pytest.mark.parametrize("expired", [False, True])
def test_a_corrected_identity_moves_the_result(hospital, pacs, ris, expired):
    raw = changed(views()[0], SOPInstanceUID="2.25.9", PresentationIntentType="FOR PROCESSING")
    hospital.feed([*views(), raw])
    if expired:
        hospital.expire()
    assert hospital.feed(views("B")).state == "assessed"
    assert on_pacs(pacs.received) == ris.held() == {("B", "density"): Held("d")}
    assert ris.history() == [("A", "P", "d"), ("A", "X", None), ("B", "P", "d")]
    assert [row["patient_id"] for row in hospital.exported(category="d")] == ["B"]
    withdrawal = documents(pacs.received)[1]
    assert is_withdrawal(withdrawal) and "B^Ba" not in str(withdrawal)


def test_a_correction_that_comes_image_by_image_is_an_alarm_until_it_is_whole(hospital, pacs, ris):
    hospital.feed(views())
    for image in views("B")[:3]:
        assert hospital.feed([image]).reason_code == "mixed-patients"
        assert on_pacs(pacs.received) == ris.held() == {}
        assert listed(hospital) == [("A", None)]
    hospital.feed(views("B")[3:])
    assert on_pacs(pacs.received) == ris.held() == {("B", "density"): Held("d")}


def test_a_signature_follows_its_images_to_the_right_patient(hospital, pacs, ris):
    hospital.feed(views())
    hospital.sign(category="b")
    hospital.work()
    assert hospital.feed(views("B")).reviewed
    assert on_pacs(pacs.received) == ris.held() == {("B", "density"): Held("b", signed=True)}


@pytest.mark.parametrize("seed", [1, 2], ids=["same-uids", "other-uids"])
def test_a_signature_never_passes_to_another_patients_images(hospital, pacs, ris, fatty, seed):
    hospital.feed(views())
    hospital.sign(category="d")
    others = views("B", FATTY, seed)
    hospital.feed(others)
    study = hospital.feed(others)
    assert on_pacs(pacs.received) == ris.held() == {("B", "density"): Held(fatty)}
    assert (listed(hospital), study.reader_category) == ([("B", fatty)], None)


def test_a_study_that_is_resent_still_mixed_stays_an_alarm(hospital, pacs):
    mixed = [*views(), *views("B", seed=2)]
    for _ in range(2):
        assert hospital.feed(mixed).reason_code == "mixed-patients"
    assert hospital.feed(views()[:3]).reason_code == "mixed-patients"
    assert hospital.feed(views()[3:]).state == "assessed"
    assert evidence(documents(pacs.received)[0]) == uids(views())
    assert hospital.feed(mixed).reason_code == "mixed-patients"
    assert on_pacs(pacs.received) == {}


@pytest.mark.parametrize("given_up", [False, True])
def test_reports_under_a_wrong_id_never_go_once_it_is_corrected(hospital, pacs, ris, given_up):
    pacs.set_mood("down")
    ris.rejecting = True
    hospital.feed(views())
    hospital.update(Delivery, state="failed" if given_up else "pending")
    hospital.send(views("B"))
    pacs.set_mood("well")
    ris.rejecting = False
    with hospital.database.write() as session:
        outbox.retry(session)
    # The destinations are back before the correction has been analysed.
    hospital.deliver()
    hospital.work()
    assert [report.PatientID for report in pacs.received] == ["B"]
    assert ris.history() == [("B", "P", "d")]
    assert "PredecessorDocumentsSequence" not in pacs.received[0]


def test_a_report_that_may_have_arrived_is_withdrawn_too(hospital, pacs):
    pacs.set_mood("aborting")
    hospital.feed(views())
    pacs.set_mood("well")
    hospital.feed(views("B"))
    assert on_pacs(pacs.received) == {("B", "density"): Held("d")}


def test_a_new_finding_goes_out_as_preliminary_beside_her_decision(hospital, pacs, ris):
    hospital.feed([scan(0, None)])
    hospital.sign("lesion", bi_rads={"L": "1"})
    hospital.work()
    study = hospital.feed([scan(1)])
    assert (study.reader_left, study.review_outdated, study.reviewed) == ("1", True, False)
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1)}
    assert [status for _, status, _ in ris.history()] == ["P", "F", "P"]
    hospital.sign("lesion", bi_rads={"L": "5"})
    hospital.work()
    assert [each.status for each in ris.filed()["A", "lesion"]] == ["C"]
    assert not hospital.rows(Study)[0].review_outdated


def test_an_outline_from_the_pacs_is_news_on_an_image_that_she_has_seen(hospital, pacs, ris):
    image = scan(0, None)
    hospital.feed([image])
    hospital.sign("lesion", bi_rads={"L": "1"})
    hospital.work()
    study = hospital.feed([markup.presentation_state(image, [*OUTLINE, OUTLINE[0]])])
    assert (study.reader_left, study.review_outdated) == ("1", True)
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1)}
    hers, news = ris.filed()["A", "lesion"]
    assert (hers.status in "FC", "BIRADS-L" in hers.values, news.status) == (True, True, "P")


def test_a_corrected_side_voids_that_breasts_decision_and_keeps_her_marks(hospital, pacs):
    image = scan(0, None)
    hospital.feed([image])
    edits = Edits(outlines={image.SOPInstanceUID: (OUTLINE,)})
    hospital.sign("lesion", bi_rads={"L": "4B"}, edits=edits)
    study = hospital.feed([changed(image, Laterality="R")])
    assert (study.reader_bi_rads, study.review_outdated) == (None, True)
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1)}
    assert drawn(documents(pacs.received)[-1]) == [OUTLINE]


def test_her_marks_survive_a_late_image_and_a_second_signature(hospital, pacs):
    image = scan(0, None)
    hospital.feed([image])
    edits = Edits(outlines={image.SOPInstanceUID: (OUTLINE,)})
    hospital.sign("lesion", bi_rads={"L": "4B"}, edits=edits)
    assert hospital.feed([scan(1, None)]).reviewed
    sent = len(pacs.received)
    with hospital.database.read() as session:
        carried = session.get(Study, 1).results[-1].statement.review
    assert carried.edits == edits
    assert not hospital.sign("lesion", bi_rads={"L": "4B"}, edits=carried.edits)
    assert hospital.sign("lesion", bi_rads={"L": "4C"}, edits=carried.edits)
    hospital.work()
    assert len(pacs.received) == sent + 1
    assert (
        drawn(pacs.received[-1]) == [OUTLINE] and pacs.received[-1].VerificationFlag == "VERIFIED"
    )


def test_a_decision_survives_a_rejection_for_quality_but_not_one_for_safety(hospital):
    images = views()
    hospital.feed(images)
    hospital.sign(category="b")
    assert hospital.feed([rejection_note(images[:1], "113001")]).reader_category == "b"
    study = hospital.feed([rejection_note(images[1:2], "113037")])
    assert (study.reader_category, study.review_outdated) == (None, True)


def test_retention_during_a_signature_leaves_the_reports_their_patient(site, pacs, monkeypatch):
    site.feed(views())
    run = site.engine.pool.run

    def after_retention(job, seconds):
        site.expire()
        return run(job, seconds)

    monkeypatch.setattr(site.engine.pool, "run", after_retention)
    site.sign(category="c")
    site.work()
    identities = {(r.PatientID, str(r.PatientName), r.AccessionNumber) for r in pacs.received}
    assert (len(pacs.received), identities) == (6, {("A", "A^Aa", "ACCA")})


def test_a_lossy_or_damaged_resend_changes_nothing(hospital, pacs):
    images = views()
    score = hospital.feed(images).density_score
    for copy in (encoded(images[0], uid.JPEGBaseline8Bit), truncated(images[0])):
        study = hospital.feed([copy])
        assert (study.state, study.density_score, study.failed_images) == ("assessed", score, 0)
    assert (len(pacs.received), len(hospital.rows(Image)), len(hospital.files())) == (1, 4, 5)


def test_a_lossy_resend_brings_a_corrected_identity_and_so_does_the_first_file(hospital, pacs):
    score = hospital.feed(views()).density_score
    study = hospital.feed([encoded(image, uid.JPEGBaseline8Bit) for image in views("B")])
    assert (study.patient_id, study.density_score) == ("B", score)
    assert hospital.feed(views()).patient_id == "A"
    assert on_pacs(pacs.received) == {("A", "density"): Held("d")}


def test_other_pixels_under_the_same_uid_are_read_after_retention(hospital, pacs):
    assert hospital.feed([scan(0, None), scan(1, None)]).probability is None
    hospital.expire()
    assert hospital.feed([scan(0)]).probability is not None
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1)}


def test_more_lesion_free_images_send_nothing(hospital, pacs, ris):
    for index, lesion in enumerate(["irregular", None, None, None]):
        hospital.feed([scan(index, lesion)])
    assert (len(pacs.received), len(ris.messages)) == (1, 1)


def test_each_image_is_read_once_however_late_the_others_come(tmp_path, hospital, monkeypatch):
    reads = []
    read = DensityModel.read
    monkeypatch.setattr(DensityModel, "read", lambda *given: reads.append(1) or read(*given))
    monkeypatch.setattr(hospital.engine.pool, "run", lambda job, seconds: job())
    images = views()
    for image in images:
        hospital.feed([image])
    roi = Box(300, 250, 64, 64)
    hospital.sign(category="c", edits=Edits(rois={images[0].SOPInstanceUID: (roi,)}))
    assert len(reads) == 4 + 1


@pytest.mark.parametrize("expired", [False, True])
def test_a_prefetch_after_a_change_of_model_changes_nothing(hospital, pacs, expired):
    first = hospital.feed(views())
    if expired:
        hospital.expire()
    use_density_model(hospital, DensityOptions(classifier="lda"))
    implicit = [encoded(image, uid.ImplicitVRLittleEndian) for image in views()]
    for sent in (implicit[:1], implicit):
        study = hospital.feed(sent)
        assert (study.state, study.failed_images) == ("assessed", 0)
        assert study.density_model == first.density_model
        assert study.density_score == first.density_score
    assert len(pacs.received) == 1
    hospital.update(Study, reassess=True, due_at=now())
    hospital.work()
    assert hospital.rows(Study)[0].density_model.endswith("-lda") and len(pacs.received) == 1


def test_a_late_image_beside_another_models_expired_ones_asks_for_the_whole(hospital, pacs):
    images = views()
    score = hospital.feed(images[:3]).density_score
    hospital.expire()
    use_density_model(hospital, DensityOptions(classifier="lda"))
    study = hospital.feed(images[3:])
    assert (study.reason_code, study.density_score) == ("images-expired", score)
    assert hospital.feed(images).state == "assessed"
    assert hospital.rows(Study)[0].density_model.endswith("-lda")


@pytest.mark.parametrize("backup_has_study", [False, True])
def test_after_a_restore_the_nodes_own_verified_report_is_honoured(
    hospital, pacs, ris, backup_has_study
):
    if backup_has_study:
        hospital.feed(views())
    with restored_afterwards(hospital):
        hospital.feed(views())
        hospital.sign(category="c")
        hospital.work()
    study = hospital.feed([*views(), *pacs.received])
    assert (study.reader_category, study.reviewed) == ("c", True)
    assert [status for _, status, _ in ris.history()].count("P") == 1
    assert ris.held() == {("A", "density"): Held("c", signed=True)}
    assert len(documents(pacs.received)) == 2


def test_a_verified_report_that_comes_after_its_images_puts_things_right(hospital, pacs, ris):
    image = scan(0, None)
    with restored_afterwards(hospital):
        hospital.feed([image])
        edits = Edits(outlines={image.SOPInstanceUID: (OUTLINE,)})
        hospital.sign("lesion", bi_rads={"L": "4B"}, edits=edits)
        hospital.work()
    signed, ris.strict = pacs.received[-1], False
    hospital.feed([image])
    assert hospital.feed([signed]).reader_left == "4B"
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1, signed=True)}
    assert drawn(pacs.received[-1]) == [OUTLINE] and ris.held()["A", "lesion"].signed


@pytest.mark.parametrize("paused", ["before-its-check", "after-its-check"])
def test_a_paused_node_cannot_leave_the_ris_with_its_old_message(
    hospital, ris, monkeypatch, paused
):
    hospital.send(views())
    hospital.analyse()
    ris.strict = paused == "before-its-check"
    check = courier.Courier._check_still_due

    def other_node_takes_over():
        monkeypatch.undo()
        hospital.deliver()
        hospital.sign(category="c")
        hospital.deliver()

    def pausing(self, delivery_id):
        if paused == "before-its-check":
            other_node_takes_over()
        check(self, delivery_id)
        if paused == "after-its-check":
            other_node_takes_over()

    monkeypatch.setattr(courier.Courier, "_check_still_due", pausing)
    courier.Courier(hospital.settings, hospital.database, hospital.spool).deliver("ris")
    assert ris.held() == {("A", "density"): Held("c", signed=True)}
    assert len(ris.messages) == (2 if paused == "before-its-check" else 4)


def test_a_signed_summary_shows_the_frame_that_its_outline_lies_on(site, monkeypatch):
    loop = scan(frames=9)
    site.feed([loop])
    with site.database.write() as session:
        # As if an earlier model had chosen another frame than this one does.
        result = session.get(Result, 1)
        (image,) = result.assessment.images
        number = image.frame_number % 9 + 1
        earlier = result.assessment.replace(images=(image.replace(frame_number=number),))
        result.assessment_json = earlier.model_dump_json()
    given = []
    monkeypatch.setattr(site.engine.pool, "run", lambda job, seconds: job())
    monkeypatch.setattr(jobs, "draft_reports", lambda *job: given.append(job[2]) or [])
    site.sign("lesion", bi_rads={"L": "5"})
    shown = review.pictures(site.engine, 1, 1, [loop.SOPInstanceUID])
    for previews in (given[0], shown):
        assert np.array_equal(previews[loop.SOPInstanceUID].pixels, loop.pixel_array[number - 1])


def test_a_decision_on_what_has_since_changed_is_refused_with_the_cause(hospital):
    hospital.feed([scan(0, None)])
    hospital.feed([scan(1, None)])
    hospital.sign("lesion", result=1, bi_rads={"L": "1"})
    hospital.feed([scan(2)])
    with pytest.raises(ReviewError, match="Images were added"):
        hospital.sign("lesion", result=1, bi_rads={"L": "2"})
    with pytest.raises(ReviewError, match="each breast"):
        hospital.sign("lesion", bi_rads={"R": "2"})
    shown = hospital.rows(Result)[-1].id
    hospital.send(refiled([scan(0, None), scan(1, None), scan(2)], "B"))
    with pytest.raises(ReviewError, match="correction"):
        hospital.sign("lesion", result=shown, bi_rads={"L": "2"})
    hospital.work()
    with pytest.raises(ReviewError, match="another patient"):
        hospital.sign("lesion", result=shown, bi_rads={"L": "2"})


def test_a_withdrawal_tells_each_destination_and_a_resend_undoes_it(make_site, pacs, ris):
    archive = {"name": "pacs", "address": pacs.address, "rejection_notes": True}
    site = make_site(destinations=[archive, ris.destination(max_age_days=36500)])
    site.feed(views())
    first = list(pacs.received)
    site.expire()
    done = senonode("withdraw", "ACCA", "--reason", "Deleted in the PACS", "--config", site.config)
    assert done.returncode == 0 and site.exported(category="d") == []
    site.work()
    assert on_pacs(pacs.received) == ris.held() == {}
    assert site.rows(Study)[0].state == "withdrawn"
    withdrawal = documents(pacs.received)[-1]
    assert predecessor(withdrawal) == documents(first)[0].SOPInstanceUID
    assert any("Deleted in the PACS" in each.get("TextValue", "") for each in content(withdrawal))
    assert named(withdrawal, "129715009") == []
    (note,) = [r for r in pacs.received if r.SOPClassUID == uid.KeyObjectSelectionDocumentStorage]
    assert (note.ConceptNameCodeSequence[0].CodeValue, evidence(note)) == ("113037", uids(first))
    assert "withdrew" in [event.action for event in site.rows(AuditEvent)]
    assert site.feed(pacs.received).state == "withdrawn"
    site.feed(views())
    assert on_pacs(pacs.received) == ris.held() == {("A", "density"): Held("d")}
