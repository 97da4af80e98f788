"""The pages' scripts, in a real browser, on a site that analyses and delivers."""

import re
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.history import fill
from senonode import phantoms
from senonode.engine import review
from senonode.records.accounts import Login
from senonode.records.base import now
from senonode.records.tables import Delivery, Study
from tests.support.console import (
    PASSWORD,
    both_topics,
    centre,
    chromium,
    command,
    make_doubtful,
    mammograms,
    ring,
    standing,
)
from tests.support.faults import free_port
from tests.support.needs import program
from tests.support.node import Node, wait_for

expect.set_options(timeout=30_000)
ELSEWHERE = (170, 330)
"""A place on a phantom's scan, away from its lesion."""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def page(browser, url):
    """Logged in. No script may fail, break the content policy, or ask another host for anything."""
    faults = []
    with browser.new_context(base_url=url, viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
        page.goto("/login?next=/account")
        log_in(page)
        page.wait_for_url("/account")
        yield page
    assert faults == []


def log_in(page):
    page.get_by_label("User name").fill("ann")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")


def ready(page):
    """Wait until every topic can be signed."""
    expect(page.locator("[name=then]").first).to_be_enabled()
    expect(page.locator("[name=then]:disabled")).to_have_count(0)


def open_study(page, site, images):
    site.feed(images)
    page.goto("/studies/1")
    ready(page)


def on_screen(figure, points):
    figure.locator(".picture").scroll_into_view_if_needed()
    convert = """(plane, points) => points.map(([x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(plane.getScreenCTM());
        return [point.x, point.y];
    })"""
    return figure.locator(".plane").evaluate(convert, [list(point) for point in points])


def trace(page, figure, points, release=True):
    """Press, move and release the mouse over points in the image's own pixels."""
    first, *rest = on_screen(figure, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    if release:
        page.mouse.up()


def zoom_in(figure):
    figure.locator(".picture").hover()
    button(figure, "Zoom in").click()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def sign(page, *keys):
    ready(page)
    for key in keys:
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press("Shift+Enter")
    expect(page.locator("#notice")).to_contain_text("Your decision is recorded")


def chosen(page):
    return page.locator("fieldset :checked").evaluate_all("all => all.map(each => each.value)")


def lesions(site):
    (image,) = standing(site, "lesion")[1].reading.on("lesion")
    return image.lesions


def test_two_keys_sign_a_study_and_open_the_next_already_decoded(page, site, pacs, monkeypatch):
    decoded, decode = [], review.pictures
    monkeypatch.setattr(review, "pictures", lambda *a: decoded.append(a[1]) or decode(*a))
    for seed in (1, 2, 3):
        site.feed(mammograms(seed, BreastImplantPresent="YES" if seed == 2 else "NO"))
    page.goto("/?view=review&search=phantom")
    page.get_by_role("link", name="Start reviewing").click()
    ready(page)
    expect(page.get_by_label("Keys")).to_be_in_viewport()
    place = page.get_by_role("link", name="Next study").bounding_box()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Choose a category first.")
    wait_for(lambda: page.title() and decoded == [3, 1])
    for key, onward in (("d", "/studies/1"), ("a", "/")):
        ready(page)
        assert page.get_by_role("link", name="Next study").bounding_box() == place
        for each in (key, "ArrowUp", "Enter"):
            page.keyboard.press(each)
        page.wait_for_url(f"{onward}?view=review&search=phantom")
    expect(page.locator("main")).to_contain_text("Nothing is left to review")
    assert decoded == [3, 1]
    assert [study.reader_category for study in site.rows(Study)] == ["a", None, "d"]
    site.work()
    verified = [each for each in pacs.received if each.get("VerificationFlag") == "VERIFIED"]
    assert verified[0].VerifyingObserverSequence[0].VerifyingObserverName == "Reader^Ann"


def test_a_moved_roi_is_measured_and_never_changes_her_choice(page, site):
    open_study(page, site, mammograms(1))
    own = standing(site, "density")[1].assessment
    figure, category = page.locator("figure").first, own.density.density.category
    uid = figure.get_attribute("data-uid")
    for _ in range(2):
        page.get_by_role("radio", name=category, exact=True).click()
    page.keyboard.press("ArrowDown")
    box = next(each.view.rois[-1] for each in own.images if each.uid == uid)
    x, y = box.left + box.width / 2, box.top + box.height / 2
    trace(page, figure, [(x, y), (x, y + 30), (x, y + 60)])
    expect(page.locator(".reading")).to_contain_text("With the reader's ROIs")
    expect(page.locator(".unedited")).to_contain_text(f"score {own.density.density.score:.2f}")
    shown = page.locator(".reading .score").inner_text()
    assert chosen(page) == [category]
    sign(page)
    signed = standing(site, "density")[1].review
    moved = signed.edits.rois[uid][-1]
    assert (moved.left, moved.top) == pytest.approx((box.left, box.top + 60), abs=2)
    assert (signed.category, f"{signed.adjusted.density.density.score:.2f}") == (category, shown)
    expect(page.locator(".marks.edited")).to_have_count(1)


def test_the_keyboard_moves_an_roi_and_reset_undoes_it(page, site):
    open_study(page, site, mammograms(1, [("L", "CC")]))
    roi = page.locator(".roi").first
    before = roi.get_attribute("points")
    roi.press("Shift+ArrowDown")
    expect(page.locator(".marks.edited")).to_have_count(1)
    expect(roi).to_be_focused()
    assert roi.get_attribute("points") != before
    button(page, "Reset").click()
    expect(roi).to_have_attribute("points", before)


def test_an_added_outline_leaves_the_softwares_its_own(page, site):
    open_study(page, site, [phantoms.ultrasound_image(1, frames=6)])
    (found,), frame = lesions(site), standing(site, "lesion")[1].reading.images[0].frame_number
    button(page, "Add outline").click()
    trace(page, page.locator("figure"), ring(*ELSEWHERE, 30))
    expect(page.locator(".outline")).to_have_count(2)
    sign(page, "4", "b")
    by_reader = {lesion.drawn_by_reader: lesion for lesion in lesions(site)}
    assert (by_reader[False].outline, by_reader[False].marked_by) == (found.outline, None)
    assert centre(by_reader[True].outline) == pytest.approx(ELSEWHERE, abs=4)
    statement = standing(site, "lesion")[1]
    assert (statement.review.bi_rads, statement.reading.images[0].frame_number) == (
        {"L": "4B"},
        frame,
    )


def test_an_outline_added_before_a_redrawn_one_is_measured_loses_neither(page, site, monkeypatch):
    both_traced, try_edits = threading.Event(), review.try_edits
    monkeypatch.setattr(review, "try_edits", lambda *a: both_traced.wait(30) and try_edits(*a))
    open_study(page, site, [phantoms.ultrasound_image(1)])
    page.keyboard.press("2")
    for tool, outline in (("Redraw", ring(320, 220, 60)), ("Add outline", ring(*ELSEWHERE, 30))):
        button(page, tool).click()
        trace(page, page.locator("figure"), outline)
    expect(button(page, "Sign")).to_be_disabled()
    both_traced.set()
    sign(page)
    assert all(lesion.drawn_by_reader for lesion in lesions(site))
    assert sorted(round(centre(lesion.outline)[0], -1) for lesion in lesions(site)) == [170, 320]
    assert standing(site, "lesion")[1].review.bi_rads == {"L": "2"}


def test_no_slip_hidden_trace_or_cancelled_trace_changes_an_outline(page, site):
    open_study(page, site, [phantoms.ultrasound_image(1)])
    figure, trials = page.locator("figure"), []
    page.on("request", lambda request: request.url.endswith("/try") and trials.append(request))
    button(page, "Redraw").click()
    trace(page, figure, ring(320, 220, 3))
    expect(page.get_by_role("alert")).to_contain_text("too small")
    trace(page, figure, ring(320, 220, 60), release=False)
    page.keyboard.press("Escape")
    page.mouse.up()
    expect(page.locator(".tracing, .drawing")).to_have_count(0)
    button(page, "Add outline").click()
    page.get_by_label("Marks").uncheck()
    trace(page, figure, ring(*ELSEWHERE, 30))
    trace(page, figure, [ELSEWHERE])
    button(page, "Add outline").click()
    expect(page.locator(".outline")).to_be_visible()
    assert trials == []
    trace(page, figure, ring(30, 400, 25))
    expect(page.get_by_role("alert")).to_contain_text("outside the scan. The change was undone.")
    expect(page.locator(".reading")).to_contain_text("Software's reading")


def test_a_click_gives_an_outline_to_accept_redraw_or_discard(page, site):
    open_study(page, site, [phantoms.ultrasound_image(1)])
    figure, middle = page.locator("figure"), centre(lesions(site)[0].outline)
    button(page, "Remove").click()
    expect(page.locator(".reading")).to_contain_text("does not rule out a lesion")
    for answer, outlines in (("Discard Esc", 0), ("Redraw", 0), ("Accept Enter", 1)):
        page.keyboard.press("Escape")
        trace(page, figure, [middle])
        expect(page.locator(".proposal")).to_be_visible()
        expect(button(page, "Sign")).to_be_disabled()
        button(page.locator(".proposal"), answer).click()
        ready(page)
        expect(page.locator(".outline")).to_have_count(outlines)
        expect(page.locator(".drawing")).to_have_count(int(answer == "Redraw"))
    sign(page, "3")
    (lesion,) = lesions(site)
    assert lesion.marked_by == "click" and centre(lesion.outline) == pytest.approx(middle, abs=15)


def test_a_doubtful_outline_counts_once_she_includes_it(page, site):
    site.feed([phantoms.ultrasound_image(1)])
    (doubtful,) = lesions(site)
    make_doubtful(site)
    page.goto("/studies/1")
    expect(page.locator(".reading")).to_contain_text("No lesion outlined")
    button(page, "Include").click()
    expect(page.locator(".doubtful")).to_have_count(0)
    sign(page, "3")
    assert [(each.outline, each.drawn_by_reader) for each in lesions(site)] == [
        (doubtful.outline, False)
    ]


def test_signing_one_topic_keeps_the_marks_in_the_other(page, site):
    open_study(page, site, both_topics(1))
    button(page, "Add outline").click()
    trace(page, page.locator("#lesion figure"), ring(*ELSEWHERE, 30))
    expect(page.locator(".outline")).to_have_count(2)
    sign(page, "c")
    expect(page.locator("#lesion .restored")).to_be_in_viewport()
    expect(page.locator(".outline")).to_have_count(2)
    assert not site.rows(Study)[0].reviewed
    sign(page, "5")
    assert site.rows(Study)[0].reviewed and len(lesions(site)) == 2


def test_unsigned_work_outlives_a_late_image_and_the_end_of_a_session(page, site):
    open_study(page, site, [phantoms.ultrasound_image(1, lesion=None)])
    button(page, "Add outline").click()
    trace(page, page.locator("figure"), ring(*ELSEWHERE, 30))
    page.keyboard.press("2")
    ready(page)
    with page.expect_event("dialog", lambda dialog: dialog.dismiss() or True) as asked:
        page.evaluate("setTimeout(() => document.querySelector('[rel=next]').click())")
    assert "not signed" in asked.value.message and page.url.endswith("/studies/1")

    site.update(Login, seen_at=now() - timedelta(hours=1))
    page.keyboard.press("Enter")
    log_in(page)
    expect(page.locator(".outline.hers")).to_have_count(1)
    assert chosen(page) == ["2"] and page.locator("#notice").count() == 0

    site.feed([phantoms.ultrasound_image(1, index=1, lesion="irregular")])
    ready(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("1 image came.")
    button(page, "Show the study as it stands").click()
    expect(page.locator("figure")).to_have_count(2)
    expect(page.locator(".outline.hers")).to_have_count(1)
    assert chosen(page) == []


def test_nothing_is_signed_until_its_pictures_have_loaded(page, site):
    site.feed(mammograms(1, [("L", "CC")]))
    page.route("**/picture?*", lambda route: route.abort(), times=1)
    page.goto("/studies/1")
    expect(page.locator(".obstacle")).to_contain_text("could not be loaded")
    expect(button(page, "Sign")).to_be_disabled()
    page.keyboard.press("d")
    page.keyboard.press("Enter")
    button(page, "Try again").click()
    ready(page)
    assert not site.rows(Study)[0].reviewed


def test_a_picture_zooms_to_a_sharper_one_and_pans(page, site):
    open_study(page, site, phantoms.mammography_study(1, views=[("L", "CC")]))
    picture = page.locator(".picture")
    with page.expect_response(re.compile("zoomed=true")) as sharper:
        zoom_in(page.locator("figure"))
    assert int.from_bytes(sharper.value.body()[20:24]) == 1147
    before = [float(each) for each in picture.get_attribute("viewBox").split()]
    trace(page, page.locator("figure"), [(700, 500), (650, 450), (600, 400)])
    after = [float(each) for each in picture.get_attribute("viewBox").split()]
    assert before[2] == pytest.approx(957 / 1.5)
    assert after == pytest.approx([before[0] + 100, before[1] + 100, *before[2:]], abs=3)


def test_a_session_warns_before_it_ends_and_then_leaves_nothing_on_the_screen(page, site):
    page.clock.install()
    open_study(page, site, mammograms(1))
    site.update(Login, seen_at=now() - timedelta(minutes=29))
    page.clock.fast_forward("00:20")
    button(page, "Stay logged in").click()
    expect(page.get_by_role("alertdialog")).to_be_hidden()
    page.route("**/session", lambda route: route.abort())
    page.route("**/login?*", lambda route: route.fulfill(status=204))
    page.clock.fast_forward("31:00")
    page.wait_for_function("() => !document.body.textContent")


def test_log_out_in_another_tab_clears_this_one(page, site):
    open_study(page, site, mammograms(1))
    other = page.context.new_page()
    other.goto("/")
    button(other, "Log out").click()
    expect(page.get_by_label("Password")).to_be_visible(timeout=10_000)


def test_download_takes_filters_that_are_only_typed(page, site):
    for seed in (1, 2):
        site.feed(mammograms(seed, [("L", "CC")]))
    page.goto("/")
    page.get_by_label("Search").fill("PHANTOM-2")
    with page.expect_download() as download:
        button(page, "Download as CSV").click()
    assert re.findall(r"PHANTOM-\d", download.value.path().read_text()) == ["PHANTOM-2"]


@pytest.fixture
def behind_nginx(tmp_path, pacs, certificates):
    """A real node, and the address of an nginx in front of it that is set up as the guide says."""
    guide = (Path(__file__).parents[3] / "docs/how-to/review.md").read_text()
    (server,) = re.findall(r"```nginx\n(.*?)```", guide, re.DOTALL)
    with Node(tmp_path, pacs=pacs.address, http_port=0, http_proxies=["127.0.0.1"]) as node:
        port = free_port()
        for written, here in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "http://127.0.0.1:8080": node.url,
            "/etc/nginx/senonode": f"{certificates}/node",
            "/var/log/nginx": str(tmp_path),
        }.items():
            assert written in server
            server = server.replace(written, here)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)
        own = f"daemon off; master_process off; pid {tmp_path}/nginx.pid; events {{}}"
        (tmp_path / "nginx.conf").write_text(f"{own} http {{ {scratch} {server} }}")
        started = [program("nginx"), "-c", tmp_path / "nginx.conf", "-e", tmp_path / "start.log"]
        with subprocess.Popen(started) as nginx:
            try:
                wait_for(lambda: (tmp_path / "nginx.pid").exists() or nginx.poll())
                yield node, f"https://127.0.0.1:{port}"
            finally:
                nginx.terminate()


def test_a_review_behind_nginx(browser, behind_nginx, pacs, tmp_path):
    node, url = behind_nginx
    command("user", "add", "ann", "--config", node.config, typed=PASSWORD)
    node.send([phantoms.ultrasound_image(1, PatientName="SECRET^Sue")])
    node.settle()
    forged = {"X-Forwarded-For": "192.0.2.1"}
    with browser.new_context(
        base_url=url, ignore_https_errors=True, extra_http_headers=forged
    ) as context:
        page = context.new_page()
        page.goto("/?search=secret")
        log_in(page)
        page.get_by_role("link", name="SECRET, Sue").click()
        ready(page)
        button(page, "Redraw").click()
        trace(page, page.locator("figure"), ring(320, 220, 60))
        sign(page, "3")
        assert page.url == f"{url}/studies/1?search=secret"
        assert [(c["name"], c["secure"]) for c in context.cookies()] == [("__Host-senonode", True)]
        assert "SECRET" in page.request.get("/export.csv").text()
        assert page.request.get("/metrics").status == 404
        button(page, "Log out").click()
        page.wait_for_url("/login")
    wait_for(lambda: any(each.get("VerificationFlag") == "VERIFIED" for each in pacs.received))
    assert (
        '"detail": "127.0.0.1"'
        in command("audit", "--actor", "ann", "--config", node.config).stdout
    )
    logged = "".join(path.read_text() for path in tmp_path.glob("senonode*.log"))
    assert "/studies/1" in logged and "secret" not in logged.lower()


@pytest.mark.parametrize("turn", [np.fliplr, np.transpose])
def test_a_mammogram_stored_turned_is_hung_and_edited_rightly(page, site, turn):
    (image,) = mammograms(1, [("L", "CC")], PatientOrientation="")
    pixels = np.ascontiguousarray(turn(image.pixel_array))
    image.set_pixel_data(pixels, "MONOCHROME2", 12, generate_instance_uid=False)
    open_study(page, site, [image])
    picture, roi = page.locator(".picture image").bounding_box(), page.locator(".roi").first
    before = roi.bounding_box()
    assert picture["height"] > picture["width"] > 2 * (before["x"] - picture["x"])
    roi.press("Shift+ArrowRight")
    expect(page.locator(".marks.edited")).to_have_count(1)
    after = roi.bounding_box()
    assert after["x"] > before["x"] + 10 and after["y"] == pytest.approx(before["y"], abs=3)


def test_no_page_needs_sideways_scrolling(page, site):
    name = "WOLFESCHLEGELSTEINHAUSENBERGERDORFF^Maria de los Angeles Guadalupe"
    site.feed(both_topics(1))
    fill(site.database, 300)
    long = {"patient_name": name, "patient_id": "9" * 64, "accession_number": "A" * 16}
    site.update(Study, **long, scanner="A maker with a long name and a longer model", unit="U" * 16)
    site.update(Delivery, state="failed", error="The PACS refused it: " + "x" * 80)
    overflowing = """() => [...document.querySelectorAll("html, .card, aside, .tabs")]
        .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.className)"""
    for path in (
        "/?view=undelivered&unit=U",
        "/studies/1",
        "/studies/1/withdraw",
        "/quality",
        "/reference",
    ):
        page.goto(path)
        for width in (768, 1024, 1100, 1920):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(overflowing) == [], (path, width)
