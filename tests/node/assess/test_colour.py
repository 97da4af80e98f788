import cv2
import numpy as np
import pytest

from senometry.results import Box
from senonode import phantoms
from senonode.assess.colour import has_overlay
from tests.support.dicom import labels

GREY = phantoms.ultrasound_image().pixel_array
SCAN = [Box(80, 48, 480, 402)]
TINTS = {"grey": (1, 1, 1), "sepia": (1, 0.8, 0.5), "blue": (0.65, 0.85, 1), "gold": (1, 0.85, 0.3)}


def screen(tint):
    """A tinted scan with all that scanners draw in colour besides flow."""
    picture = (GREY[..., None] * np.array(TINTS[tint])).astype(np.uint8)
    picture[:40] = 30, 60, 160
    picture[100:300, 600:620] = 255, 0, 0
    cv2.circle(picture, (100, 58), 8, (255, 140, 0), -1)
    cv2.putText(
        picture, "LT 2:00 3CM FN", (120, 400), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 0), 3
    )
    for point in ((230, 200), (410, 210)):
        cv2.drawMarker(picture, point, (0, 255, 255), thickness=3)
    cv2.line(picture, (230, 200), (410, 210), (255, 0, 0))
    return picture


@pytest.mark.parametrize("tint", TINTS)
def test_a_tint_a_banner_and_calipers_are_not_an_overlay(tint):
    assert not has_overlay(screen(tint), SCAN)


@pytest.mark.parametrize("tint", TINTS)
@pytest.mark.parametrize("colour", [(200, 20, 0), (10, 40, 220), (255, 120, 0)])
def test_a_small_vessel_is(tint, colour):
    assert has_overlay(cv2.circle(screen(tint), (300, 150), 5, colour, -1), SCAN)


def test_elastography_is_even_over_the_whole_scan():
    stiffness = cv2.GaussianBlur(GREY, (0, 0), 15)
    wash = cv2.applyColorMap(cv2.equalizeHist(stiffness), cv2.COLORMAP_JET)
    assert has_overlay(cv2.addWeighted(screen("grey"), 0.65, wash, 0.35, 0), SCAN)
    even = np.full_like(wash, (0, 60, 255))
    assert has_overlay(cv2.addWeighted(screen("grey"), 0.6, even, 0.4, 0), SCAN)


def test_real_doppler_is_told_from_real_tints():
    def flagged(row):
        picture = cv2.imread(str(row["file"]), cv2.IMREAD_COLOR_RGB)
        return has_overlay(picture, [Box(0, 0, *picture.shape[1::-1])])

    rows = labels("ultrasound/bus-uclm")
    assert sum(flagged(row) for row in rows if row["doppler"] == "1") >= 31
    plain = [row for row in rows if row["doppler"] == "0"][::8]
    assert sum(map(flagged, plain + labels("ultrasound/breast-lesions-usg")[::4])) <= 1
