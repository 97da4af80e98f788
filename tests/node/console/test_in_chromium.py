"""The main flows, in a real browser, against a real node and PACS."""

import re

import httpx2
import numpy as np
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect, sync_playwright

from benchmarks.history import SHIFTED, fill
from senonode import phantoms
from senonode.demo.pacs import SmallPacs
from senonode.records.accounts import add_user
from senonode.records.database import Database
from senonode.records.tables import Delivery, Image, Result
from tests.support.console import PASSWORD, Browser, chromium
from tests.support.node import Node, wait_for

SMALL = {"rows": 574, "columns": 478}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def pacs():
    with SmallPacs() as running:
        yield running


@pytest.fixture(scope="module")
def node(tmp_path_factory, pacs):
    folder = tmp_path_factory.mktemp("node")
    with Node(folder, pacs=pacs.address, http_port=0, organization="Phantom Clinic") as running:
        with Database.open(running.settings) as database:
            add_user(database, "ann", PASSWORD, "Reader^Ann")
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def page(browser, node):
    """Logged in. No script may fail, break the content policy, or ask another host for anything."""
    faults = []
    with browser.new_context(
        base_url=node.url, viewport={"width": 1500, "height": 1000}
    ) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(node.url) or faults.append(r.url))
        page.goto("/")
        page.get_by_label("User name").fill("ann")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        expect(page.get_by_role("heading", name="Worklist")).to_be_visible()
        yield page
    assert faults == []


def open_study(page, node, images):
    node.send(images)
    node.settle()
    page.goto("/")
    page.get_by_label("Search").fill(images[0].AccessionNumber)
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody a").click()
    expect(page.locator("figure.loaded").first).to_be_visible()


def trace(page, figure, points):
    """Press, move and release the mouse over points in the image's own pixels."""
    to_screen = """(svg, points) => points.map(([x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
        return [point.x, point.y];
    })"""
    first, *rest = figure.locator("svg.picture").evaluate(to_screen, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()
    expect(page.locator(".panel")).to_have_attribute("aria-busy", "false")


def sign(page, node, decision):
    page.get_by_role("radio", name=decision, exact=True).check()
    page.get_by_role("button", name="Sign and send").click()
    expect(page.get_by_role("status")).to_contain_text("Your decision is recorded")
    node.settle()


def reports(pacs, image):
    """The TID 1500 reports on an image's study, oldest first."""
    return [
        each
        for each in pacs.received
        if each.StudyInstanceUID == image.StudyInstanceUID
        and each.SOPClassUID.name == "Comprehensive SR Storage"
    ]


def first_reading(node, image):
    with node.records() as session:
        return session.get_one(Result, node.study(image).results[0].id).assessment


def ring(x, y, radius):
    return [(x + radius * np.cos(a), y + radius * np.sin(a)) for a in np.linspace(0, 6.1, 20)]


def test_a_reader_moves_an_roi_and_signs_another_category(page, node, pacs):
    images = phantoms.mammography_study(1, **SMALL)
    open_study(page, node, images)
    machine = first_reading(node, images[0])
    figure = page.locator("figure").first
    uid = figure.get_attribute("data-uid")
    box = next(each.view.rois[-1] for each in machine.images if each.name == uid)
    x, y = box.left + box.width / 2, box.top + box.height / 2
    trace(page, figure, [(x, y), (x, y + 10), (x, y + 20)])
    expect(page.locator(".reading")).to_contain_text("With the reader's ROIs")
    expect(page.locator(".unedited")).to_contain_text(f"score {machine.density.density.score:.2f}")
    shown = page.locator(".reading .score").inner_text()
    assert len(reports(pacs, images[0])) == 1

    other = "a" if machine.density.density.category != "a" else "d"
    sign(page, node, other)
    first, revised = reports(pacs, images[0])
    observer = revised.VerifyingObserverSequence[0]
    assert (first.VerificationFlag, revised.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    assert (observer.VerifyingObserverName, observer.VerifyingOrganization) == (
        "Reader^Ann",
        "Phantom Clinic",
    )
    assert first.SOPInstanceUID in str(revised.PredecessorDocumentsSequence[0])
    study = node.study(images[0])
    assert (study.reader_category, study.category) == (other, machine.density.density.category)
    review = study.results[-1].review
    moved = review.edits.rois[uid][-1]
    assert (moved.left, moved.top) == pytest.approx((box.left, box.top + 20), abs=2)
    assert f"{review.adjusted.density.density.score:.2f}" == shown
    assert review.adjusted.density.raw_score != machine.density.raw_score
    expect(page.locator(".decided")).to_contain_text("Reader, Ann")
    expect(page.locator(".marks.edited")).to_have_count(1)


def test_the_keyboard_moves_an_roi_and_reset_undoes_it(page, node):
    open_study(page, node, phantoms.mammography_study(2, views=[("L", "CC")], **SMALL))
    roi = page.locator(".roi").first
    before = roi.get_attribute("points")
    roi.press("Shift+ArrowDown")
    expect(page.locator(".marks.edited")).to_have_count(1)
    expect(roi).to_be_focused()
    assert roi.get_attribute("points") != before
    page.get_by_role("button", name="Reset").click()
    expect(roi).to_have_attribute("points", before)
    expect(page.locator(".reading")).to_contain_text("Machine's reading")


def test_a_reader_redraws_an_outline_on_a_loop(page, node, pacs):
    image = phantoms.ultrasound_image(3, frames=6)
    open_study(page, node, [image])
    figure = page.locator("figure")
    page.get_by_role("button", name="Redraw").click()
    trace(page, figure, ring(320, 220, 60))
    expect(figure).to_contain_text("a reader's outline")
    page.get_by_role("button", name="Add outline").click()
    trace(page, figure, ring(170, 330, 30))
    expect(page.locator(".outline")).to_have_count(2)

    sign(page, node, "Malignant")
    _, signed = node.study(image).results
    (outcome,) = signed.review.adjusted.images
    assert outcome.frame_number == first_reading(node, image).images[0].frame_number
    centres = sorted(np.mean(lesion.outline, axis=0).tolist() for lesion in outcome.scan.lesions)
    assert np.allclose(centres, [(170, 330), (320, 220)], atol=6)
    assert reports(pacs, image)[-1].VerificationFlag == "VERIFIED"


def test_an_outline_that_cannot_be_measured_is_undone_and_none_is_not_benign(page, node):
    open_study(page, node, [phantoms.ultrasound_image(4)])
    page.get_by_role("button", name="Redraw").click()
    trace(page, page.locator("figure"), [(300, 200), (310, 200), (320, 200), (330, 200)])
    expect(page.get_by_role("alert")).to_contain_text("The change was undone.")
    expect(page.locator(".reading")).to_contain_text("Machine's reading")
    page.get_by_role("button", name="Redraw").click()
    trace(page, page.locator("figure"), ring(320, 220, 60))
    page.get_by_role("button", name="Remove outlines").click()
    expect(page.locator(".reading")).to_contain_text("does not rule out a lesion")
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)


def test_a_later_run_neither_replaces_a_decision_nor_is_signed_unseen(page, node, pacs):
    images = phantoms.mammography_study(5, views=[("L", "CC"), ("R", "CC")], **SMALL)
    open_study(page, node, images[:1])
    sign(page, node, "d")
    node.send(images[1:])
    node.settle()
    page.get_by_role("button", name="Sign and send").click()
    expect(page.get_by_role("alert")).to_contain_text("newer result")
    page.get_by_role("link", name="Back to the study").click()
    expect(page.locator(".decided")).to_contain_text("This decision stands")
    assert len(reports(pacs, images[0])) == 2
    sign(page, node, "c")
    assert not node.study(images[0]).review_outdated


def test_skips_are_explained_and_a_delivery_is_retried(page, node, pacs):
    images = phantoms.mammography_study(6, views=[("L", "CC"), ("R", "CC")], **SMALL)
    images[1].BreastImplantPresent = "YES"
    for image in images:
        image.PatientName = "<script>alert(1)</script>^<b>"
    open_study(page, node, images)
    expect(page.get_by_role("heading", level=1)).to_have_text("<script>alert(1)</script>, <b>")
    expect(page.locator("#images")).to_contain_text("has an implant")
    this = Delivery.study_id == node.study(images[0]).id
    with Database.open(node.settings) as database, database.write() as session:
        failed = {"state": "failed", "delivered_at": None, "error": "The PACS was away."}
        session.execute(sa.update(Delivery).where(this, Delivery.kind == "sr").values(failed))
    page.reload()
    expect(page.locator("#deliveries")).to_contain_text("The PACS was away.")
    page.get_by_role("button", name="Retry").click()
    wait_for(lambda: len(reports(pacs, images[0])) == 2)


def test_bad_edits_and_expired_images_are_refused(node):
    images = phantoms.mammography_study(7, views=[("L", "CC")], **SMALL)
    node.send(images)
    node.settle()
    study, uid = node.study(images[0]), images[0].SOPInstanceUID
    here, result = f"/studies/{study.id}", study.results[0].id
    box = '{"left": %s, "top": 9, "width": 40, "height": 40}'
    with httpx2.Client(base_url=node.url, timeout=60, trust_env=False) as client:
        reader = Browser(client)
        reader.log_in("ann")
        for edits, decision, status in [
            ("{", "a", 400),
            ("{}", "benign", 400),
            (f'{{"rois": {{"1.2.3": [{box % 9}]}}}}', "a", 400),
            (f'{{"rois": {{"{uid}": [{box % 9000}]}}}}', "a", 409),
            (f'{{"rois": {{"{uid}": [{box % "NaN"}]}}}}', "a", 409),
        ]:
            answer = reader.post(f"{here}/review", result=result, edits=edits, decision=decision)
            assert answer.status_code == status, edits
        assert reader.get(f"{here}/picture?uid={uid}").content.startswith(b"\x89PNG")
        with Database.open(node.settings) as database, database.write() as session:
            session.execute(sa.update(Image).where(Image.study_id == study.id).values(file=None))
        assert reader.get(f"{here}/picture?uid={uid}").status_code == 404
        assert "past the retention time" in reader.get(here).text
        assert reader.post(f"{here}/review", result=result, decision="a").status_code == 409
    assert len(node.study(images[0]).results) == 1


def test_the_quality_page_and_the_metric_flag_the_same_scanner(page, node):
    with Database.open(node.settings) as database:
        fill(database, 3000)
    page.get_by_role("link", name="Quality").click()
    expect(page.get_by_role("alert")).to_contain_text(SHIFTED)
    assert page.locator(".plot rect.d").last.bounding_box()["height"] > 5
    metrics = page.request.get("/metrics").text()
    assert re.findall(r'density_mix_shifted\{scanner="(.*)"\} 1', metrics) == [SHIFTED]
    page.get_by_role("link", name="API").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("/login")
    page.go_back()
    expect(page).to_have_url("/login?next=%2Freference")
