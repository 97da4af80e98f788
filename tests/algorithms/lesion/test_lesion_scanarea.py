import cv2
import numpy as np
import pydicom
import pytest
from pydicom.pixels import apply_color_lut, pixel_array

from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.erasing import erase_marks
from senometry.lesion.scanarea import find_scan_areas
from senometry.results import Box
from senonode.phantoms import ultrasound_image
from tests.support.needs import real_data


def tissue(width, height, seed=0):
    scan = ultrasound_image(seed).pixel_array[48:450, 80:560]
    return cv2.resize(scan, (width, height), interpolation=cv2.INTER_AREA)


def screen(*panes, background=0):
    """An 800 by 600 screen with a banner, lettering and a grey bar."""
    pixels = np.full((600, 800), background, np.uint8)
    pixels[:50] = 70
    pixels[120:380, 770:790] = np.linspace(255, 0, 260)[:, None]
    for line in range(12):
        cv2.putText(pixels, "GAIN 54", (4, 30 + 22 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    for left, top, pane in panes:
        pixels[top : top + pane.shape[0], left : left + pane.shape[1]] = pane
    return pixels


def areas(pixels, *regions):
    return np.array(find_scan_areas(Sonogram(pixels=pixels, regions=regions)))


@pytest.mark.parametrize("background", [0, 16, 40])
@pytest.mark.parametrize("quality", [100, 75])
def test_the_scan_is_found_among_the_furniture(background, quality):
    pixels = screen((150, 70, tissue(500, 420)), background=background)
    pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
    assert areas(pixels) == pytest.approx(np.array([(150, 70, 500, 420)]), abs=12)


def test_a_cropped_scan_is_kept_whole():
    assert areas(tissue(400, 300)).tolist() == [[0, 0, 400, 300]]


@pytest.mark.parametrize("gap", [0, 3, 30])
@pytest.mark.parametrize("declared", [False, True])
def test_both_panes_of_a_dual_screen_are_found(gap, declared):
    expected = [(100, 70, 300, 380), (400 + gap, 70, 300, 380)]
    pixels = screen((100, 70, tissue(300, 380)), (400 + gap, 70, tissue(300, 380, seed=1)))
    regions = [Box(*pane) for pane in expected if declared]
    assert areas(pixels, *regions) == pytest.approx(np.array(expected), abs=8)


def test_odd_regions_give_the_one_scan():
    pixels = screen((150, 70, tissue(500, 420)))
    regions = Box(120, 60, 2000, 2000), Box(250, 150, 200, 200), Box(900, 0, 80, 80)
    assert areas(pixels, *regions) == pytest.approx(np.array([(150, 70, 500, 420)]), abs=8)


def fan(radius, half_angle):
    rows, columns = np.indices((460, 640), np.float32)
    across, down = columns - 320, rows + radius * np.cos(half_angle, dtype=np.float32)
    beam = (np.arctan2(across, down) / half_angle + 1) * 200
    return cv2.remap(tissue(400, 400), beam, np.hypot(across, down) - radius, cv2.INTER_LINEAR)


def test_a_trapezoid_is_a_linear_scan():
    rows, columns = np.indices((420, 640), np.float32)
    beam = 200 + (columns - 320) / (1 + rows / 750)
    pane = cv2.remap(tissue(400, 420), beam, rows, cv2.INTER_LINEAR)
    ((_, top, width, _),) = areas(screen((100, 70, pane)))
    assert top == pytest.approx(70, abs=5)
    assert width > 520


def m_mode(movement):
    rows, columns = np.indices((400, 600), np.float32)
    depth = rows + movement * np.sin(columns / 22) * np.sin(rows * np.pi / 400)
    trace = cv2.remap(tissue(400, 400), np.full_like(rows, 60), depth, cv2.INTER_LINEAR)
    return cv2.add(trace, noise((400, 600), 8, blur=0.6))


def spectrum():
    rows, columns = np.indices((400, 600))
    envelope = 40 + 280 * np.exp(-(columns % 130) / 35)
    return noise((400, 600), 255, blur=1) * ((rows > 350 - envelope) & (rows < 350))


def noise(shape, top, blur=0.1):
    values = cv2.GaussianBlur(np.random.default_rng(0).random(shape), (0, 0), blur)
    return cv2.normalize(values, None, 0, top, cv2.NORM_MINMAX, cv2.CV_8U)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        pytest.param(lambda: screen((100, 70, fan(0, 0.7))), "sector", id="sector"),
        pytest.param(lambda: screen((100, 70, fan(180, 0.55))), "convex", id="convex"),
        pytest.param(lambda: screen((100, 70, fan(500, 0.33))), "convex", id="gently convex"),
        pytest.param(lambda: screen((100, 70, m_mode(0))), "M-mode", id="still M-mode"),
        pytest.param(lambda: screen((100, 70, m_mode(25))), "M-mode", id="moving M-mode"),
        pytest.param(lambda: screen((100, 70, spectrum())), "Doppler", id="spectrum"),
        pytest.param(screen, "blank", id="empty screen"),
        pytest.param(lambda: np.full((300, 300), 128, np.uint8), "blank", id="grey"),
        pytest.param(lambda: noise((480, 640), 255), "noise", id="noise"),
        pytest.param(lambda: noise((480, 640), 255, blur=2), "noise", id="speckle"),
        pytest.param(lambda: tissue(60, 40), "smaller", id="thumbnail"),
        pytest.param(lambda: tissue(300, 300).astype(np.uint16), "8-bit", id="16 bits"),
    ],
)
def test_other_pictures_are_refused(make, cause):
    with pytest.raises(UnusableImageError, match=cause):
        areas(make())


def real_screen(name):
    dataset = pydicom.dcmread(real_data(f"dicom/{name}.dcm"))
    pixels = pixel_array(dataset, index=0)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = cv2.normalize(
            apply_color_lut(pixels, dataset), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
        )
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize(
    "name",
    [
        "us_acme_palette_rle_cine",
        "us_aloka_palette16_dual",
        "us_philips_cx50_palette_rle_2frame",
        "us_philips_iu22_jpegls",
        "us_sonosite_jpeg422_cine",
    ],
)
def test_real_sector_and_convex_screens_are_refused_on_their_pixels(name):
    with pytest.raises(UnusableImageError, match="linear-array"):
        areas(real_screen(name))


def test_a_real_linear_screen_matches_its_declared_region():
    found = areas(real_screen("us_acuson_sequoia_ybrfull_rle"))
    assert found == pytest.approx(np.array([(84, 48, 400, 368)]), abs=8)


def test_calipers_are_erased_and_tissue_is_not():
    clean = tissue(400, 300)
    marked = clean.copy()
    cv2.drawMarker(marked, (200, 120), 255, cv2.MARKER_CROSS, 13, 1)
    assert np.array_equal(erase_marks(clean), clean)
    assert cv2.absdiff(erase_marks(marked), clean).max() < 25


@pytest.mark.parametrize("margin", [(56, 40), (33, 71), (200, 301)])
def test_a_black_surround_leaves_exactly_the_scan(margin):
    scan = ultrasound_image().pixel_array[48:401, 180:454]
    screen = np.pad(scan, [(side, side) for side in margin])
    assert find_scan_areas(Sonogram(pixels=screen)) == [(margin[1], margin[0], 274, 353)]
