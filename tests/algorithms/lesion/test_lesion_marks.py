"""Marked, found and doubtful lesions: calipers, clicks, twins and the bar for an examination."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from senometry.agreement import dice
from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion import LesionCalibration, LesionModel
from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.loops import representative
from senometry.lesion.measurements import crossed_measurements
from senometry.lesion.outlines import fill
from senometry.lesion.views import Window
from senonode.phantoms import ultrasound_image
from tests.support.markup import with_calipers

ON_NOTHING = ((200, 200), (300, 204), (252, 170), (248, 236))


@pytest.fixture(scope="module")
def model():
    return LesionModel.load()


def phantom(lesion="oval", index=0):
    return Sonogram(pixels=ultrasound_image(lesion=lesion, index=index).pixel_array)


def marked(image, points, colour=(255, 255, 255), symbol=cv2.MARKER_CROSS, size=11):
    shown = with_calipers(image.pixels, points, colour, symbol, size)
    return Sonogram(pixels=cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY), colour=shown)


def mask_of(lesion):
    return fill(lesion.outline, (480, 640))


@pytest.fixture(scope="module")
def oval(model):
    return model.read(phantom())


@pytest.fixture(scope="module")
def ends(oval):
    left, top, width, height = cv2.boundingRect(mask_of(oval.lesions[0]).astype(np.uint8))
    x, y = left + width // 2, top + height // 2
    return (left, y), (left + width, y), (x, top), (x, top + height)


@pytest.mark.parametrize(
    ("colour", "symbol", "size"),
    [
        ((255, 255, 255), cv2.MARKER_CROSS, 11),
        ((255, 255, 0), cv2.MARKER_TILTED_CROSS, 9),
        ((0, 255, 255), cv2.MARKER_STAR, 15),
        ((255, 0, 0), cv2.MARKER_CROSS, 21),
        ((60, 90, 255), cv2.MARKER_DIAMOND, 13),
    ],
)
def test_calipers_mark_the_lesion_and_are_no_evidence(model, oval, ends, colour, symbol, size):
    reading = model.read(marked(phantom(), ends, colour, symbol, size))
    (lesion,) = reading.lesions
    assert (lesion.marked_by, lesion.confidence) == ("calipers", None)
    gaps = np.linalg.norm(np.array(reading.calipers)[:, None] - ends, axis=2)
    assert gaps.shape == (4, 4)
    assert gaps.min(axis=0).max() < 2.5
    assert dice(mask_of(lesion), mask_of(oval.lesions[0])) > 0.93
    assert lesion.probability == pytest.approx(oval.lesions[0].probability, abs=0.02)


def test_calipers_in_an_overlay_count_like_burnt_in_ones(model, ends):
    overlay = with_calipers(np.zeros((480, 640), np.uint8), ends).any(axis=2)
    (lesion,) = model.read(replace(phantom(), overlay=overlay)).lesions
    assert lesion.marked_by == "calipers"


def test_crossed_calipers_are_assessed_and_bound_the_outline_where_nothing_shows(model):
    (lesion,) = model.read(marked(phantom(None), ON_NOTHING)).lesions
    box = cv2.boundingRect(mask_of(lesion).astype(np.uint8))
    assert box == pytest.approx((200, 170, 100, 66), abs=15)


def test_one_distance_across_a_mass_marks_it(model, ends):
    (lesion,) = model.read(marked(phantom(), ends[:2])).lesions
    assert lesion.marked_by == "calipers"


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(((320, 56), (320, 300)), id="depth"),
        pytest.param(((320, 56), (320, 72)), id="skin"),
        pytest.param(ON_NOTHING[:2], id="width"),
        pytest.param(((200, 60), (200, 250), (400, 60), (400, 250)), id="two depths"),
    ],
)
def test_a_distance_alone_is_no_lesion(model, points):
    reading = model.read(marked(phantom(None), points, (255, 255, 0)))
    assert len(reading.calipers) == len(points)
    assert reading.lesions == ()


def test_a_lesions_depth_does_not_mark_it(model, ends):
    (lesion,) = model.read(marked(phantom(), ((ends[2][0], 56), ends[2]))).lesions
    assert lesion.marked_by is None


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(((545, 120), (545, 220), (545, 320)), id="ruler"),
        pytest.param(((200, 440), (360, 440)), id="line of results"),
    ],
)
def test_the_scanners_own_symbols_are_not_calipers(model, points):
    assert model.read(marked(phantom(None), points)).calipers == ()


def test_a_symbol_inside_a_word_is_not_a_caliper(model):
    pixels = phantom(None).pixels.copy()
    for row in (300, 380):
        cv2.putText(pixels, "MAMMA+MAMMA", (200, row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    assert model.read(Sonogram(pixels=pixels)).calipers == ()


@pytest.mark.parametrize(("fourth", "located"), [(ON_NOTHING[3], 4), ((420, 380), 3)])
def test_a_faint_peak_counts_only_where_it_completes_two_crossed_distances(fourth, located):
    logits = np.full((1, 1, 240, 320), -8, np.float32)
    for (x, y), height in zip((*ON_NOTHING[:3], fourth), (2, 2, 2, -2), strict=True):
        logits[0, 0, y // 2, x // 2] = height
    image = marked(phantom(None), ON_NOTHING[:3])
    assert len(CaliperFinder(lambda _: [logits]).find(image, Window(0, 0, 640, 480))) == located


def test_a_lesion_at_the_very_edge_of_the_scan_keeps_its_fourth_caliper(model):
    reading = model.read(marked(phantom(None), np.add(ON_NOTHING, (256, 0)).tolist()))
    assert len(reading.calipers) == 4


def test_calipers_are_grouped_by_lesion_and_a_depth_is_left_over():
    cross = np.array(ON_NOTHING, float)
    depth = np.array([(251.0, 2.0), (251.0, 165.0)])
    points = np.random.default_rng(0).permutation(
        np.vstack([cross, np.add(cross, (160, 9)), depth])
    )
    measurements, rest = crossed_measurements(points)
    assert sorted(each.ends[..., 0].mean() for each in measurements) == pytest.approx(
        [250, 410], 1e-2
    )
    assert sorted(rest[:, 1])[0] == 2


def test_a_click_outlines_the_lesion_once(model, oval):
    (lesion,) = model.read(phantom(), clicks=[(300, 200), (330, 215)]).lesions
    assert (lesion.marked_by, lesion.drawn_by_reader) == ("click", False)
    assert dice(mask_of(lesion), mask_of(oval.lesions[0])) > 0.95


@pytest.mark.parametrize("point", [(300, 200), (82, 50), (558, 440)])
def test_a_click_is_assessed_where_nothing_shows(model, point):
    (lesion,) = model.read(phantom(None), [], clicks=[point]).lesions
    assert cv2.pointPolygonTest(np.float32(lesion.outline), point, True) > -1


@pytest.mark.parametrize("point", [(5, 5), (np.nan, 100), (9000, 100)])
def test_a_click_off_the_scan_is_refused(model, point):
    with pytest.raises(UnusableImageError, match="click lies outside"):
        model.read(phantom(), clicks=[point])


def test_a_measured_lesion_is_scored_on_its_clean_twin_only(model, oval, ends):
    measured, stranger = model.read(marked(phantom(), ends)), model.read(phantom(index=1))
    assert measured.lesions[0].raw_score != oval.lesions[0].raw_score
    assert model.combine([measured, stranger])[0] == measured
    joined = model.combine([stranger, measured, oval])
    (lesion,) = joined[1].lesions
    assert (lesion.marked_by, lesion.outline) == ("calipers", measured.lesions[0].outline)
    assert lesion.probability == oval.lesions[0].probability
    assert model.combine(joined) == joined
    logos = ((90.0, 60.0), (550.0, 440.0))
    both = [replace(each, calipers=each.calipers + logos) for each in (measured, oval)]
    assert model.combine(both)[0].lesions == (lesion,)


def with_confidence(reading, confidence, **changes):
    lesion = replace(reading.lesions[0], confidence=confidence, **changes)
    return replace(reading, lesions=(lesion,))


def test_the_bar_rises_with_the_examination_and_falls_again(model, oval):
    unsure = with_confidence(oval, model.bar.confidence(3))
    clicked = with_confidence(oval, None, marked_by="click")
    normal = replace(oval, lesions=())
    assert model.combine([unsure, normal])[0] == unsure
    demoted, kept, sure, *_ = model.combine([unsure, clicked, oval, *[normal] * 17])
    assert (demoted.lesions, demoted.doubtful) == ((), unsure.lesions)
    assert (kept, sure) == (clicked, oval)
    assert model.combine([demoted]) == [unsure]
    assert model.combine([unsure, replace(normal, frames_read=16)])[0] == demoted


def test_a_loops_verdict_stands_when_it_joins_an_examination(model, oval):
    normal, sure = replace(oval, lesions=()), oval.lesions[0].confidence
    lone = representative(model.combine([normal, oval, normal, normal]))
    assert model.combine([replace(lone, frames_read=4)])[0].lesions == ()
    barely = with_confidence(oval, model.bar.confidence(3), raw_score=1)
    frames = [with_confidence(oval, sure, raw_score=2), barely, oval]
    chosen = replace(representative(model.combine(frames)), frames_read=3)
    (lesion,) = model.combine([chosen, *[normal] * 17])[0].lesions
    assert lesion.raw_score == 1


def test_the_measured_frame_stands_for_a_loop(model, ends):
    frames = [phantom(None), phantom(), phantom(), marked(phantom(), ends)]
    reading = model.read_loop(frames)
    assert (reading.frame, reading.lesions[0].marked_by) == (3, "calipers")


def test_a_stored_reading_takes_a_new_calibration_but_not_a_new_model(model, oval, tmp_path):
    LesionCalibration(model=model.provenance.model, slope=1, intercept=3, threshold=0.1).save(
        tmp_path / "site.json"
    )
    site = LesionModel.load(calibration=tmp_path / "site.json")
    assert site.rescore(oval) == site.read(phantom()) != oval
    assert LesionModel.load(classifier="svm").rescore(oval) is None
