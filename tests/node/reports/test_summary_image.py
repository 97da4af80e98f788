"""The summary picture, checked by its pixels and by the words that were drawn."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from senometry.results import Box
from senonode.domain.assessment import Acquisition
from senonode.domain.files import Preview
from senonode.domain.reasons import Reason
from senonode.domain.review import Edits
from senonode.reports.summary import style
from senonode.reports.summary.canvas import Canvas, text_width
from tests.support.report_cases import (
    density_result,
    failed,
    lesion,
    mammogram,
    previews,
    reports,
    screening,
    signed,
    sonogram,
    study,
    variants,
)

VARIANTS = variants()


@pytest.fixture
def drawn(monkeypatch):
    """Each line of text that is drawn, with the box that it covers."""
    lines = []
    draw = Canvas.text

    def record(self, x, y, text, size, colour, *, bold=False, align="left"):
        width = text_width(text, size, bold)
        left = x - width * {"left": 0, "centre": 0.5, "right": 1}[align]
        lines.append((text, Box(left, y - 0.75 * size, width, 0.9 * size)))
        draw(self, x, y, text, size, colour, bold=bold, align=align)

    monkeypatch.setattr(Canvas, "text", record)
    return lines


def picture(assessed, **options):
    return reports(assessed, ["summary"], **options)["summary"].pixel_array


def words(drawn):
    return " ".join(text for text, _ in drawn)


def assert_legible(drawn):
    boxes = [(text, b.left, b.top, b.left + b.width, b.top + b.height) for text, b in drawn if text]
    for index, (text, left, top, right, bottom) in enumerate(boxes):
        assert 0 <= left < right <= style.WIDTH and 0 <= top < bottom <= style.HEIGHT, text
        for other, *box in boxes[:index]:
            apart = right <= box[0] or bottom <= box[1] or left >= box[2] or top >= box[3]
            assert apart, (text, other)


@pytest.mark.parametrize("name", VARIANTS)
def test_text_is_whole_and_apart_and_never_names_the_patient(drawn, name):
    picture(VARIANTS[name])
    assert_legible(drawn)
    assert "no regulator has cleared" in words(drawn)
    assert ("VERIFIED by" in words(drawn)) == name.endswith("reviewed")
    assert ("UNVERIFIED" in words(drawn)) != name.endswith(("reviewed", "withdrawn"))
    for absent in ("…", "Quill", "Yamada", "ID-4711"):
        assert absent not in words(drawn)


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("density", ["Heterogeneously dense", "70%", "R CC L CC R MLO L MLO"], ["REVISION"]),
        ("density-flagged-partial-revised", ["R CC L CC R MLO L MLO", "4 shown", "REVISION 2"], []),
        (
            "density-reviewed",
            ["Almost entirely fatty", "reading: BI-RADS density c", "a reader"],
            [],
        ),
        ("density-failed", ["No result", "cut short"], ["BI-RADS", "%"]),
        ("density-synthetic-prior", ["R CC · synthetic", "a on 2024-02-27", "two categories"], []),
        ("density-news", ["READER'S DECISION", "not yet reviewed", "Signed 2026-03-04"], []),
        ("density-withdrawn", ["Result withdrawn", "The PACS rejected"], ["BI-RADS", "%", " CC"]),
        (
            "lesion",
            ["to BI-RADS 4C", "87%", "14.2 \u00d7 9.1 mm", "found by the software"],
            ["alig"],
        ),
        ("lesion-bare-loop", ["to BI-RADS 4A", "frame 12", "Side not recorded"], [" mm", "Left"]),
        ("lesion-both", ["Right breast", "95%", "Left breast", "96%", "by calipers"], []),
        ("lesion-three-groups", ["No result", "30%", "does not rule out"], []),
        ("lesion-forty", ["Image 39, right", "78%", "72%", "1 of 40 images not"], []),
        ("lesion-two-outlines", ["87% 2%", "2 outlines"], []),
        ("lesion-none", ["No lesion outlined", "does not rule out"], ["enign", "ormal", "%"]),
        ("lesion-reviewed", ["Reader: BI-RADS 4B", "READER'S MARKS", "87%", "Дарья Müller"], []),
        ("lesion-impression-reviewed", ["Reader, for the study: benign"], []),
        ("lesion-news", ["Reader: BI-RADS 2", "NEW, NOT YET REVIEWED", "98%"], []),
    ],
)
def test_picture_states_the_result(drawn, name, present, absent):
    picture(VARIANTS[name])
    assert [each for each in present if each not in words(drawn)] == []
    assert [each for each in absent if each in words(drawn)] == []


def test_many_long_reasons_are_cut_and_crowd_out_nothing(drawn):
    reasons = [Reason(code="x", message=f"Cause {n} {'very ' * 30}{'x' * 90}") for n in range(9)]
    refused = [failed(sonogram(10 + n), reason) for n, reason in enumerate(reasons)]
    assessed = study([sonogram(1, lesion(drawn_by_reader=True)), sonogram(2, lesion()), *refused])
    edits = Edits(outlines={"2.25.1": (lesion().outline,)})
    picture(signed(assessed, reader="W" * 60, bi_rads={"L": "5"}, edits=edits))
    assert_legible(drawn)
    for statement in ("…", "not analysed", "not for screening", "physician's assessment"):
        assert statement in words(drawn)


def test_outline_lies_on_the_lesion():
    scan = picture(study([sonogram(1, lesion())]))[120:690, 40:800].astype(int)
    outline = np.abs(scan - style.RED).sum(axis=2) < 40
    patch = (scan == 25).all(axis=2)
    x, y, width, height = cv2.boundingRect(outline.astype(np.uint8))
    inner_x, inner_y, inner_width, inner_height = cv2.boundingRect(
        cv2.morphologyEx(patch.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    )
    assert width > 100
    assert abs(x + width / 2 - inner_x - inner_width / 2) <= 1.5
    assert abs(y + height / 2 - inner_y - inner_height / 2) <= 1.5
    assert 0 < width - inner_width <= 12


def as_stored(hung, transposed, mirrored, upside_down):
    stored = hung[::-1] if upside_down else hung
    stored = stored[:, ::-1] if mirrored else stored
    return np.ascontiguousarray(stored.T if transposed else stored)


def summary_of_view(side, view, stored, orientation, chest_wall):
    """The breast is grey, its one ROI white, and both are found in ``stored``."""
    breast, roi = (Box(*cv2.boundingRect((stored >= n).astype(np.uint8))) for n in (100, 255))
    image = mammogram(1, side, view)
    image = image.replace(
        rows=stored.shape[0],
        columns=stored.shape[1],
        view=replace(image.view, rois=(roi,), breast=breast, chest_wall=chest_wall),
        acquisition=Acquisition(orientation=orientation),
    )
    return picture(study([image], density_result()), previews={"2.25.1": Preview(stored)})


@pytest.mark.parametrize(
    ("side", "view", "turns", "orientation", "chest_wall"),
    [
        ("R", "CC", (False, True, False), None, "left"),
        ("R", "CC", (False, True, False), None, None),
        ("R", "CC", (False, True, True), ("A", "R"), "left"),
        ("R", "MLO", (False, True, True), ("A", "HR"), "left"),
        ("R", "MLO", (False, True, False), ("A", "FL"), "left"),
        ("L", "CC", (False, True, True), ("P", "L"), "right"),
        ("L", "MLO", (False, False, True), ("A", "HL"), "left"),
        ("L", "MLO", (False, False, False), ("P", "HL"), "left"),
        ("L", "CC", (True, False, False), None, None),
        ("R", "MLO", (True, False, True), ("HR", "P"), None),
        ("R", "CC", (True, True, False), ("L", "A"), None),
    ],
)
def test_views_hang_alike_however_they_were_stored(side, view, turns, orientation, chest_wall):
    hung = np.zeros((360, 280), np.uint8)
    hung[40:300, :200] = 100
    hung[70:130, 30:90] = 255
    if side == "R":
        hung = np.ascontiguousarray(hung[:, ::-1])
    wall = "right" if side == "R" else "left"
    expected = summary_of_view(side, view, hung, None, wall)
    got = summary_of_view(side, view, as_stored(hung, *turns), orientation, chest_wall)
    # A line's smoothing depends on the corner that it starts from.
    assert (np.abs(got.astype(int) - expected) > 40).any(axis=2).sum() < 20

    views = got[270:660]
    frame = np.argwhere(views[..., 1].astype(int) - views[..., 0] > 60)
    roi, breast = (np.argwhere((views == value).all(axis=2)) for value in (255, 100))
    np.testing.assert_allclose(frame.mean(axis=0), roi.mean(axis=0), atol=1)
    assert (roi[:, 1].mean() > breast[:, 1].mean()) == (side == "R")


@pytest.mark.parametrize(
    ("probability", "red"), [(0.02, False), (0.1, False), (0.5, False), (0.51, True), (0.95, True)]
)
def test_red_is_for_4c_and_5(probability, red):
    pixels = picture(study([sonogram(1, lesion(probability))]))
    assert (pixels == style.RED).all(axis=2).any() == red


def test_reading_that_the_reader_overruled_is_not_red_but_news_is():
    overruled = signed(VARIANTS["lesion"], bi_rads={"L": "2"})
    assert not (picture(overruled) == style.RED).all(axis=2).any()
    assert (picture(VARIANTS["lesion-news"]) == style.RED).all(axis=2).any()


@pytest.mark.parametrize(("frame", "shown"), [(12, True), (3, False)])
def test_outline_is_never_drawn_on_another_frame(drawn, frame, shown):
    statement = VARIANTS["lesion-bare-loop"]
    picture(
        statement, previews={"2.25.1": replace(previews(statement)["2.25.1"], frame_number=frame)}
    )
    assert ("no picture" not in words(drawn)) == shown


def test_banner_outside_the_scan_area_is_left_out():
    assessed = study([sonogram(1)])
    labelled = previews(assessed)
    labelled["2.25.1"].pixels[:60] = 255
    assert (picture(assessed, previews=labelled) == picture(assessed)).all()


def test_missing_preview_costs_only_the_picture(drawn):
    picture(screening(), previews={})
    assert words(drawn).count("no picture") == 4
    assert "Heterogeneously dense" in words(drawn)
