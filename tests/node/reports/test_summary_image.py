"""The summary picture, checked by its pixels and by the words that were drawn."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from senometry.results import Box
from senonode.domain.files import Preview
from senonode.domain.reasons import Reason
from senonode.reports import summary
from senonode.reports.canvas import Canvas, text_width
from tests.support.report_cases import (
    failed,
    lesion,
    reports,
    review,
    screening,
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
        assert 0 <= left < right <= summary.WIDTH and 0 <= top < bottom <= summary.HEIGHT, text
        for other, *box in boxes[:index]:
            apart = right <= box[0] or bottom <= box[1] or left >= box[2] or top >= box[3]
            assert apart, (text, other)


@pytest.mark.parametrize("name", VARIANTS)
def test_text_is_whole_and_apart_and_never_names_the_patient(drawn, name):
    assessed, options = VARIANTS[name]
    picture(assessed, **options)
    assert_legible(drawn)
    assert "no regulator has cleared" in words(drawn)
    assert ("UNVERIFIED" in words(drawn)) == ("review" not in options)
    for absent in ("…", "Quill", "Yamada", "ID-4711"):
        assert absent not in words(drawn)


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("density", ["Heterogeneously dense", "70%", "R CC L CC R MLO L MLO"], ["REVISED"]),
        ("density-flagged-partial-revised", ["R CC L CC R MLO L MLO", "4 shown", "REVISED"], []),
        (
            "density-reviewed",
            ["Almost entirely fatty", "reading: BI-RADS density c", "a reader"],
            [],
        ),
        ("density-failed", ["No result", "cut short"], ["BI-RADS", "%"]),
        ("lesion", ["Malignant", "87%", "14.2 \u00d7 9.1 mm", "not for screening"], []),
        ("lesion-bare-loop", ["Benign", "frame 12", "Side not recorded"], [" mm", "Left"]),
        ("lesion-forty", ["Most suspicious of 39 images", "78%", "1 of 40 images not"], []),
        ("lesion-two-outlines", ["87% 6%", "several outlines"], []),
        ("lesion-none", ["No lesion outlined", "does not rule out"], ["enign", "ormal", "%"]),
        ("lesion-reviewed", ["Benign", "reading: malignant", "Дарья Müller"], []),
    ],
)
def test_picture_states_the_result(drawn, name, present, absent):
    assessed, options = VARIANTS[name]
    picture(assessed, **options)
    assert [each for each in present if each not in words(drawn)] == []
    assert [each for each in absent if each in words(drawn)] == []


def test_many_long_reasons_are_cut_and_crowd_out_nothing(drawn):
    reasons = [Reason(code="x", message=f"Cause {n} {'very ' * 30}{'x' * 90}") for n in range(9)]
    refused = [failed(sonogram(10 + n), reason) for n, reason in enumerate(reasons)]
    assessed = study([sonogram(1, lesion(drawn_by_reader=True)), sonogram(2, lesion()), *refused])
    decision = review(reader="W" * 60, impression="benign", adjusted=assessed.assessment)
    picture(assessed, review=decision)
    assert_legible(drawn)
    for statement in ("…", "not analysed", "not for screening", "favours sensitivity"):
        assert statement in words(drawn)


def test_outline_lies_on_the_lesion():
    scan = picture(study([sonogram(1, lesion())]))[120:720, 40:800].astype(int)
    outline = np.abs(scan - summary.IMPRESSION_COLOURS["malignant"]).sum(axis=2) < 40
    patch = (scan == 25).all(axis=2)
    x, y, width, height = cv2.boundingRect(outline.astype(np.uint8))
    inner_x, inner_y, inner_width, inner_height = cv2.boundingRect(
        cv2.morphologyEx(patch.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    )
    assert width > 100
    assert abs(x + width / 2 - inner_x - inner_width / 2) <= 1.5
    assert abs(y + height / 2 - inner_y - inner_height / 2) <= 1.5
    assert 0 < width - inner_width <= 12


def test_rois_lie_on_their_tissue():
    assessed = screening([("R", "CC", 1)], left=None)
    (roi,) = assessed.assessment.images[0].view.rois
    pixels = np.zeros((2294, 1914), np.uint8)
    pixels[roi.top : roi.top + 256, roi.left : roi.left + 256] = 255
    assessed.previews["2.25.1"] = Preview(cv2.resize(pixels, (641, 768)))
    views = picture(assessed)[280:640]
    frame = np.argwhere(views[..., 1].astype(int) - views[..., 0] > 60)
    tissue = np.argwhere((views == 255).all(axis=2))
    np.testing.assert_allclose(frame.mean(axis=0), tissue.mean(axis=0), atol=1)


def test_banner_outside_the_scan_area_is_left_out():
    assessed = study([sonogram(1)])
    plain = picture(assessed)
    assessed.previews["2.25.1"].pixels[:60] = 255
    assert (picture(assessed) == plain).all()


def test_missing_preview_costs_only_the_picture(drawn):
    picture(replace(screening(), previews={}))
    assert words(drawn).count("no picture") == 4
    assert "Heterogeneously dense" in words(drawn)
