"""Signing, corrections and the API, over HTTP, on a site that analyses and delivers."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from senonode import phantoms
from senonode.console.app import create_app
from senonode.engine.parts import Engine
from senonode.records import accounts
from senonode.records.accounts import Login, User
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.tables import Image, Result, Study
from tests.support.console import (
    PASSWORD,
    audit_trail,
    both_topics,
    logged_in,
    make_doubtful,
    mammograms,
    ring,
    standing,
    words_of,
)
from tests.support.dicom import changed


def sign(browser, site, topic, query="", result=None, **fields):
    result = result or standing(site, topic)[0]
    return browser.post(f"/studies/1/review{query}", result=result, **fields)


def from_the_api(console, site, image):
    token = accounts.add_token(site.database, f"t{now():%f}", timedelta(days=1), actor="test")
    headers = {"Authorization": f"Bearer {token}"}
    return logged_in(console, "vic").get(
        f"/api/v1/studies/{image.StudyInstanceUID}", headers=headers
    )


def test_only_a_signature_that_was_stored_is_said_to_be_recorded(site, ann):
    site.feed(mammograms(1))
    assert "recorded" not in ann.read("/studies/1?done=reviewed")
    token = ann.token()
    site.update(Login, seen_at=now() - timedelta(hours=1))
    refused = ann.client.post(
        "/studies/1/review", data={"csrf": token, "result": 1, "decision": "d"}
    )
    assert "nothing was changed" in ann.after(refused)
    assert "recorded" not in ann.after(ann.log_in("ann", path=refused.headers["location"]))
    signed = sign(ann, site, "density", decision="d")
    assert "recorded for study 1: density d. Its reports are on their way." in ann.after(signed)
    assert "recorded" not in ann.after(signed)


def test_an_unchanged_decision_is_not_sent_twice(site, ann, pacs):
    site.feed(mammograms(1))
    sign(ann, site, "density", decision="d")
    site.work()
    sent = len(pacs.received)
    assert "nothing new to send" in ann.after(sign(ann, site, "density", decision="d"))
    site.work()
    assert len(pacs.received) == sent


def test_a_study_stays_in_the_queue_until_both_of_its_topics_are_signed(site, ann):
    site.feed(both_topics(1))
    site.feed(mammograms(2, StudyDate="20250101"))
    first = sign(ann, site, "density", "?view=review", decision="b", then="next")
    assert first.headers["location"] == "/studies/1?view=review"
    assert "Breast ultrasound is still to be signed." in ann.after(first)
    assert ann.listed(view="review") == [1, 2]
    second = sign(ann, site, "lesion", "?view=review", bi_rads_L="5", then="next")
    assert second.headers["location"] == "/studies/2?view=review"
    assert ann.listed(view="review") == [2]


def test_each_breast_is_read_and_signed_apart(site, ann):
    sides = (("R", "irregular"), ("L", None), ("", "oval"))
    site.feed(
        phantoms.ultrasound_image(1, index=index, lesion=lesion, Laterality=side)
        for index, (side, lesion) in enumerate(sides)
    )
    words = ann.read("/studies/1")
    assert re.search(
        r"Right breast Image 1 \S+% probability of cancer, which corresponds to BI-RADS", words
    )
    assert "Left breast No lesion outlined. This does not rule out" in words
    assert "ound by the software" in words
    assert not re.search("benign|malignant", words, re.IGNORECASE)
    assert "for each breast" in words_of(sign(ann, site, "lesion", bi_rads_R="5", bi_rads_L="1"))
    sign(ann, site, "lesion", bi_rads_R="4C", bi_rads_L="1", bi_rads_unknown="0")
    assert standing(site, "lesion")[1].review.bi_rads == {"R": "4C", "L": "1", "unknown": "0"}
    assert "Right breast: BI-RADS 4C Left breast: BI-RADS 1" in ann.read("/studies/1")


def test_what_an_earlier_release_stored_is_shown_as_it_was_signed(settings):
    settings.data_dir.mkdir()
    dump = Path(__file__).parents[1] / "records/stored/records-2-signed.sql"
    with closing(sqlite3.connect(settings.data_dir / "records.sqlite")) as old:
        old.executescript(dump.read_text())
    with Database.open(settings) as database, database.read() as session:
        accounts.add_user(database, "newcomer", PASSWORD, "New")
        browser = logged_in(create_app(Engine(settings, database, None, None, None)), "newcomer")
        studies = session.scalars(sa.select(Study)).all()
        assert any(study.reader_impression for study in studies)
        for study in studies:
            page = browser.get(f"/studies/{study.id}").raise_for_status()
            verdicts = set(re.findall("benign|malignant", page.text, re.IGNORECASE))
            signed = {result.review.impression for result in study.results if result.review}
            assert verdicts == signed - {None}
            assert ("signed by" in page.text) == bool(signed)
            assert "Signed by" in page.text or not study.reviewed


def test_a_doubtful_outline_is_for_the_reader_alone(site, console, ann):
    image = phantoms.ultrasound_image(1)
    site.feed([image])
    make_doubtful(site)
    assert "Doubtful" in ann.read("/studies/1")
    assert "oubtful" not in logged_in(console, "vic").get("/studies/1").text
    (revision,) = from_the_api(console, site, image).json()["results"]
    scan = revision["assessment"]["images"][0]["scan"]
    assert (scan["lesions"], scan["doubtful"]) == ([], [])


def test_a_corrected_name_does_not_stand_in_the_way_of_a_signature(site, ann):
    images = mammograms(1, PatientName="SMITH^Jane")
    site.feed(images)
    shown, _ = standing(site, "density")
    site.feed(changed(image, PatientName="SMYTH^Jane") for image in images)
    words = ann.after(sign(ann, site, "density", result=shown, decision="d"))
    assert "is recorded" in words and "Wants review" not in words
    assert "The name changed from SMITH, Jane to SMYTH, Jane." in words


def test_a_late_lesion_is_not_signed_unseen_and_her_marks_survive_it(site, ann):
    first = phantoms.ultrasound_image(1, lesion=None)
    site.feed([first])
    hers = {"outlines": {first.SOPInstanceUID: [ring(300, 200, 40)]}}
    sign(ann, site, "lesion", bi_rads_L="3", edits=json.dumps(hers))
    shown, _ = standing(site, "lesion")
    site.feed([phantoms.ultrasound_image(1, index=1, lesion="irregular", Laterality="R")])

    what = r"1 image came\. Right breast: the software's reading went from no lesion outlined to"
    refused = sign(ann, site, "lesion", result=shown, bi_rads_L="2")
    assert refused.status_code == 409 and re.search(what, words_of(refused))
    page = ann.get("/studies/1")
    assert re.search(rf"Wants review again\. {what}", words_of(page))
    assert 'class="outline hers"' in page.text
    assert re.findall(r'name="(bi_rads_\w+)" value="(\w+)" checked', page.text) == [
        ("bi_rads_L", "3")
    ]
    assert ann.listed(view="review") == [1]
    sign(ann, site, "lesion", bi_rads_L="3", bi_rads_R="5")
    statement = standing(site, "lesion")[1]
    assert statement.verified and statement.reading.images[0].lesions[0].drawn_by_reader


def test_a_study_that_moved_says_so_and_cannot_be_signed_from_the_old_page(site, ann):
    images = mammograms(1, PatientID="WRONG-1", PatientName="WRONG^Wendy")
    site.feed(images)
    site.send(changed(image, PatientID="RIGHT-1", PatientName="RIGHT^Rita") for image in images)
    assert "Software's reading" not in ann.read("/studies/1")
    site.work()
    words = ann.read("/studies/1")
    assert "This study has moved. It was filed under patient id WRONG-1" in words
    assert "Withdrawal Filed under patient id WRONG-1" in words
    refused = sign(ann, site, "density", result=1, decision="d")
    assert refused.status_code == 409 and "from WRONG-1 to RIGHT-1" in words_of(refused)


def test_the_page_gives_the_prior_category_and_why_a_result_was_not_sent(make_site, pacs):
    site = make_site(pacs=pacs.address, send="signed")
    accounts.add_user(site.database, "ann", PASSWORD, "Ann")
    site.feed(mammograms(1, PatientID="7", StudyDate="20240301"))
    site.sign(category="d")
    site.feed(mammograms(2, PatientID="7"))
    words = logged_in(create_app(site.engine), "ann").read("/studies/2")
    assert "Previous density: d on 2024-03-01" in words
    assert "Not sent. pacs: Only signed results are sent." in words


def test_bad_marks_and_decisions_are_refused(site, ann):
    mammogram, scan = (image.SOPInstanceUID for image in both_topics(1))
    site.feed(both_topics(1))
    box = {"left": 9, "top": 9, "width": 40, "height": 40}
    for topic, edits, status in [
        ("density", {"rois": 7}, 400),
        ("density", {"rois": {"1.2.3": [box]}}, 400),
        ("density", {"rois": {mammogram: [box] * 9}}, 400),
        ("density", {"clicks": {mammogram: [[9, 9]]}}, 400),
        ("density", {"rois": {mammogram: [box | {"left": 9000}]}}, 409),
        ("density", {"rois": {mammogram: [box | {"left": float("nan")}]}}, 409),
        ("lesion", {"kept": {scan: [ring(300, 200, 40)]}}, 400),
        ("lesion", {"clicks": {scan: [[2, 2]]}}, 409),
        ("lesion", {"outlines": {scan: [ring(300, 200, 40)] * 65}}, 409),
    ]:
        decision = {"density": {"decision": "a"}, "lesion": {"bi_rads_L": "2"}}[topic]
        answer = sign(ann, site, topic, edits=json.dumps(edits), **decision)
        assert answer.status_code == status, edits
    assert sign(ann, site, "lesion", decision="benign").status_code == 400
    assert sign(ann, site, "density", bi_rads_L="2").status_code == 409
    site.update(User, full_name="^")
    assert "at least one letter" in words_of(sign(ann, site, "density", decision="a"))
    assert len(site.rows(Result)) == 2


def test_images_that_cannot_be_shown_cannot_be_signed(site, ann):
    images = mammograms(1)
    site.feed(images)
    picture = f"/studies/1/picture?result=1&uid={images[0].SOPInstanceUID}"
    (first,) = (row for row in site.rows(Image) if row.sop_instance_uid == images[0].SOPInstanceUID)
    site.spool.path(first.file).write_bytes(b"damaged")
    assert ann.get(picture).status_code == 404
    assert "cannot be shown" in words_of(sign(ann, site, "density", decision="a"))
    site.update(Image, file=None)
    site.update(Study, signable=False)
    assert "past the retention time" in ann.read("/studies/1")
    assert sign(ann, site, "density", decision="a").status_code == 409
    assert ann.listed(view="review") == [] and len(site.rows(Result)) == 1


def test_a_withdrawal_is_plain_on_the_page_and_in_the_api(site, console, ann, pacs):
    images = mammograms(1)
    site.feed(images)
    sent, patient = len(pacs.received), images[0].PatientID
    assert logged_in(console, "vic").post("/studies/1/withdraw", reason="x").status_code == 403
    assert "Give a reason" in words_of(ann.post("/studies/1/withdraw", patient_id=patient))
    moved = ann.post("/studies/1/withdraw", patient_id="ANOTHER", reason="Deleted")
    assert "Nothing was withdrawn" in words_of(moved)
    done = ann.post("/studies/1/withdraw", patient_id=patient, reason="Deleted in the PACS")
    assert "Software's reading" not in ann.after(done)
    site.work()
    words = ann.read("/studies/1")
    assert "Breast density: withdrawn. The earlier result is void. An operator withdrew" in words
    assert "Sign and next" not in words and "No longer stands" in words
    assert len(pacs.received) > sent and ann.listed(view="withdrawn") == [1]
    assert ("ann", "withdrew", 1, "Deleted in the PACS") in audit_trail(site.database)
    revisions = from_the_api(console, site, images[0]).json()["results"]
    assert [r["withdrawal"] and r["withdrawal"]["code"] for r in revisions] == [None, "withdrawn"]


@pytest.mark.parametrize("name", ["vic", "ann"])
def test_only_an_administrator_may_erase(site, console, name):
    study = site.feed(mammograms(1))
    browser = logged_in(console, name)
    assert "Erase" not in browser.read("/studies/1")
    assert browser.post("/studies/1/erase", patient_id=study.patient_id).status_code == 403


def test_an_erased_patient_is_gone_from_the_console_and_the_api(site, console):
    images = mammograms(1, PatientID="ID-77", PatientName="SECRET^Sue")
    site.feed(images)
    site.feed(mammograms(2))
    ada = logged_in(console, "ada")
    picture = f"/studies/1/picture?result=1&uid={images[0].SOPInstanceUID}"
    assert ada.get(picture).content.startswith(b"\x89PNG")
    assert "Erase SECRET, Sue" in ada.read("/studies/1/erase")
    assert "Nothing was erased" in words_of(ada.post("/studies/1/erase", patient_id="ID-7"))
    erased = ada.post("/studies/1/erase?search=secret", patient_id="ID-77")
    assert erased.headers["location"] == "/" and "erased from 1 study" in ada.after(erased)
    assert ada.listed() == [2]
    assert {ada.get(path).status_code for path in ("/studies/1", picture)} == {404}
    assert from_the_api(console, site, images[0]).status_code == 404
    trail = audit_trail(site.database)
    assert ("ada", "erased", 1, "") in trail and "ID-77" not in str(trail)
