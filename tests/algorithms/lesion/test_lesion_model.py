import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from senometry.agreement import dice
from senometry.errors import ModelError, UnusableImageError
from senometry.images import Sonogram
from senometry.lesion import LesionCalibration, LesionModel, sample_frames
from senometry.lesion.outlines import fill
from senometry.modelfiles import SHIPPED
from senonode.phantoms import ultrasound_image

BOX = ((250.0, 150.0), (390.0, 150.0), (390.0, 260.0), (250.0, 260.0))


@pytest.fixture(scope="module")
def model():
    return LesionModel.load()


def phantom(lesion="oval", spacing_mm=(0.1, 0.1)):
    return Sonogram(pixels=ultrasound_image(lesion=lesion).pixel_array, spacing_mm=spacing_mm)


def dark_core(image):
    dark = (cv2.blur(image.pixels, (7, 7)) < 75).astype(np.uint8)
    labels = cv2.connectedComponents(dark)[1]
    return labels == labels[205, 320]


def test_the_outline_and_sizes_lie_on_the_lesion(model):
    image = phantom()
    (lesion,) = model.read(image).lesions
    truth = dark_core(image)
    _, top, width, height = cv2.boundingRect(truth.astype(np.uint8))
    assert dice(fill(lesion.outline, truth.shape), truth) > 0.9
    assert lesion.size.long_axis_mm == pytest.approx(width / 10, abs=1)
    assert lesion.size.short_axis_mm == pytest.approx(height / 10, abs=1)
    assert lesion.size.depth_mm == pytest.approx((top - 48) / 10, abs=0.6)
    assert not lesion.drawn_by_reader


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_an_irregular_shadowing_mass_is_more_suspicious_than_an_oval(classifier):
    model = LesionModel.load(classifier=classifier)
    oval, irregular = (model.read(phantom(kind)).lesions[0] for kind in ("oval", "irregular"))
    assert oval.probability < 0.25 < irregular.probability
    assert (oval.orientation, irregular.orientation) == ("parallel", "not parallel")
    assert (oval.shape, irregular.shape) == ("oval", "irregular")
    assert (oval.margin, irregular.margin) == ("circumscribed", "not circumscribed")
    assert irregular.impression == "malignant"


def test_a_scan_without_a_lesion_gets_no_outline(model):
    reading = model.read(phantom(None))
    assert reading.lesions == ()
    assert len(reading.scan_areas) == 1


def test_no_scale_gives_no_size_and_the_same_probability(model):
    (lesion,) = model.read(phantom(spacing_mm=None)).lesions
    assert lesion.size is None
    assert lesion.probability == model.read(phantom()).lesions[0].probability


def test_pixels_that_are_not_square_give_the_same_lesion(model):
    image = phantom()
    tall = Sonogram(pixels=image.pixels.repeat(2, axis=0), spacing_mm=(0.05, 0.1))
    expected, lesion = model.read(image).lesions[0], model.read(tall).lesions[0]
    assert lesion.size.area_mm2 == pytest.approx(expected.size.area_mm2, rel=0.05)
    assert lesion.orientation == "parallel"
    (unscaled,) = model.read(Sonogram(pixels=tall.pixels, pixel_aspect=0.5)).lesions
    assert (unscaled.outline, unscaled.size) == (lesion.outline, None)


@pytest.mark.parametrize("spacing", [(0, 0.1), (np.nan, 0.1), (0.001, 0.1)])
def test_an_impossible_scale_is_refused(model, spacing):
    with pytest.raises(UnusableImageError, match="not plausible"):
        model.read(phantom(spacing_mm=spacing))


def test_two_lesions_in_one_scan_are_ranked(model):
    oval, irregular = (phantom(kind).pixels[48:450] for kind in ("oval", "irregular"))
    share = np.clip((np.arange(620) - 290) / 40, 0, 1)
    left = np.pad(oval[:, 150:490], ((0, 0), (0, 280)))
    right = np.pad(irregular[:, 150:490], ((0, 0), (280, 0)))
    pixels = (left * (1 - share) + right * share).astype(np.uint8)
    reading = model.read(Sonogram(pixels=pixels))
    assert len(reading.scan_areas) == 1
    centres = [np.mean(lesion.outline, axis=0)[0] for lesion in reading.lesions]
    assert centres == pytest.approx([450, 170], abs=30)


def test_a_readers_outline_wins_as_polygon_or_mask(model):
    image = phantom()
    (drawn,) = model.read(image, [(*BOX, BOX[0])]).lesions
    (painted,) = model.read(image, [fill(BOX, image.pixels.shape)]).lesions
    assert drawn.outline == BOX
    assert drawn.drawn_by_reader
    assert painted.probability == drawn.probability
    assert painted.size.area_mm2 == pytest.approx(14 * 11)


def test_a_readers_outline_is_assessed_where_the_network_sees_nothing(model):
    assert len(model.read(phantom(None), [BOX]).lesions) == 1


def test_a_reader_can_withdraw_every_outline(model):
    assert model.read(phantom(), []).lesions == ()


@pytest.mark.parametrize(
    ("outline", "cause"),
    [
        (BOX[:2], "three or more"),
        (((200, 200), (250, 250), (np.nan, 300)), "three or more"),
        (((200, 200), (250, 250), (300, 300)), "too little"),
        (((200, 200), (9000, 250), (300, 300)), "outside the image"),
        (((5, 100), (60, 100), (60, 160)), "outside the scan"),
        (np.zeros((480, 640), bool), "empty"),
        (np.ones((100, 100), bool), "size of the image"),
    ],
)
def test_a_readers_unusable_outline_is_refused(model, outline, cause):
    with pytest.raises(UnusableImageError, match=cause):
        model.read(phantom(), [outline])


@pytest.mark.parametrize("count", [1, 2, 16, 17, 10_000])
def test_sampled_frames_are_distinct_and_span_the_loop(count):
    frames = sample_frames(count)
    assert len(set(frames)) == min(count, 16)
    assert 0 <= frames[0] <= count / 16
    assert count * 15 / 16 - 1 <= frames[-1] < count


def test_one_odd_frame_does_not_decide_a_loop(model):
    oval, irregular, normal = phantom(), phantom("irregular"), phantom(None)
    blank = Sonogram(pixels=np.zeros_like(oval.pixels))
    reading = model.read_loop([blank, irregular, oval, normal])
    assert reading.frame == 2
    assert reading.lesions == model.read(oval).lesions
    assert model.read_loop([normal, irregular, normal]).lesions == ()
    assert model.read_loop([oval, oval, irregular, irregular]).frame in (2, 3)
    with pytest.raises(UnusableImageError, match="blank"):
        model.read_loop([blank, oval, blank])


def test_threads_get_the_same_reading(model):
    image = phantom("irregular")
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(model.read, [image] * 3)) == {model.read(image)}


def test_a_calibration_applies_to_its_own_model_only(model, tmp_path):
    path = tmp_path / "site.json"
    LesionCalibration(model=model.provenance.model, slope=1e-9, intercept=0, threshold=0.4).save(
        path
    )
    reading = LesionModel.load(calibration=path).read(phantom())
    assert reading.lesions[0].probability == pytest.approx(0.5)
    assert reading.lesions[0].impression == "malignant"
    assert reading.provenance.calibration.startswith("site-")
    with pytest.raises(ModelError, match="calibrate again"):
        LesionModel.load(classifier="svm", calibration=path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2"),
        ({"task": "density"}, "not a lesion calibration"),
        ({"parameters": {"slope": 1}}, "needs a slope"),
        ({"parameters": {"slope": -1, "intercept": 0, "threshold": 0.1}}, "positive slope"),
    ],
)
def test_a_bad_calibration_is_refused(model, tmp_path, change, cause):
    path = tmp_path / "site.json"
    model.calibration.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        LesionModel.load(calibration=path)


def test_a_missing_or_damaged_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="cannot read"):
        LesionModel.load(tmp_path)
    shutil.copy(SHIPPED / "lesion" / "manifest.json", tmp_path)
    (tmp_path / "classifiers.npz").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="damaged"):
        LesionModel.load(tmp_path)


def test_serving_imports_no_training_library():
    code = "import sys, senometry.lesion as m; m.LesionModel.load(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "torch", "matplotlib"} & set(loaded)
