"""The shipped model. Its accuracy is in the model card: it was fitted on most of these images."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.data import get_testdata_file
from skimage import data

from senometry.agreement import kappa
from senometry.density import Correction, DensityCalibration, DensityModel, find_breast
from senometry.errors import ModelError, UnusableImageError
from senometry.modelfiles import SHIPPED
from senometry.results import CATEGORIES
from senometry.training.density.screening import negative, overflowing, passed_off
from senometry.training.labels import read_samples
from tests.support.mammograms import half_ellipse, phantom, picture, real_mammograms, tissue
from tests.support.needs import real_data

NOISE = np.random.default_rng(0).integers(256, size=(600, 450), dtype=np.uint8)


@pytest.fixture(scope="module")
def model():
    return DensityModel.load()


def resampled(mammogram, factor):
    pixels = cv2.resize(mammogram.pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return replace(
        mammogram, pixels=pixels, spacing_mm=tuple(np.divide(mammogram.spacing_mm, factor))
    )


@pytest.mark.parametrize("view", ["CC", "MLO"])
def test_more_gland_reads_denser(model, view):
    scores = [model.read(phantom(view, dense)).raw_score for dense in (0.05, 0.45, 0.9)]
    assert scores == sorted(scores)
    assert scores[-1] - scores[0] > 0.5


@pytest.mark.parametrize(
    ("classifier", "least"),
    [("default", 0.65), ("lda", 0.45), ("mahalanobis", 0.3), ("naive-bayes", 0.3)],
)
def test_each_classifier_still_follows_its_training_labels(classifier, least):
    model = DensityModel.load(classifier=classifier)
    labelled = real_mammograms("cbis-ddsm", every=16)
    called = [CATEGORIES.index(model.read(mammogram).density.category) for mammogram, _ in labelled]
    assert kappa([CATEGORIES.index(label) for _, label in labelled], called) > least


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [
        (lambda m: replace(m, pixels=m.pixels[:, ::-1]), 0.02),
        (lambda m: replace(m, pixels=np.rot90(m.pixels)), 0.02),
        (lambda m: replace(m, pixels=np.pad(m.pixels, 333)), 0.04),
        (lambda m: replace(m, pixels=m.pixels.astype(np.uint16) * 257), 0.02),
        (lambda m: resampled(m, 0.7), 0.06),
        (lambda m: replace(m, pixels=(255 * (m.pixels / 255) ** 0.7).astype(np.uint8)), 0.12),
    ],
    ids=["mirrored", "turned", "padded", "16 bits", "coarser", "brighter"],
)
def test_full_size_views_read_alike_however_they_are_stored(model, change, tolerance):
    views = [mammogram for mammogram, _ in real_mammograms("full-size", every=2)]
    moves = [model.read(change(view)).raw_score - model.read(view).raw_score for view in views]
    assert np.abs(moves).mean() < tolerance


def test_padding_changes_nothing_in_a_picture_that_needs_no_halving(model):
    view = phantom()
    padded = model.read(replace(view, pixels=np.pad(view.pixels, 33)))
    assert padded.raw_score == pytest.approx(model.read(view).raw_score, abs=1e-6)


def test_the_four_views_of_an_unseen_unit_agree(model):
    views = [
        model.read(mammogram) for mammogram, label in real_mammograms("full-size") if not label
    ]
    result = model.combine(views)
    assert np.ptp([view.raw_score for view in views]) < 0.6
    assert not result.sides_disagree
    assert sum(result.density.probabilities) == pytest.approx(1)


def half(scan):
    """The right half of a round scan: an outline that a breast could have."""
    return cv2.resize((scan / scan.max() * 255).astype(np.uint8), (500, 500))[:, 250:]


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros((600, 450), np.uint8), "blank"),
        (np.full((600, 450), 30000, np.uint16), "blank"),
        (NOISE, "noise"),
        (NOISE // 32 + 120, "noise|flat field"),
        (data.camera(), "unlike breast tissue"),
        (half_ellipse().astype(np.uint8) * 128, "flat field"),
        (half_ellipse() * NOISE, "noise"),
        (tissue(np.hypot(*np.ogrid[-300:300, -225:225]) < 200), "not shaped like a breast"),
        (tissue(half_ellipse(20, 40)), "no breast|too small"),
        (cv2.putText(np.zeros_like(NOISE), "R CC", (50, 99), 0, 2, 255, 5), "no breast"),
        (half(data.shepp_logan_phantom()), "flat field|unlike breast tissue"),
        (half_ellipse() * cv2.resize(data.brick(), (450, 600)), "unlike breast tissue"),
        (tissue(half_ellipse()).astype(np.float32), "8-bit or 16-bit"),
        (np.dstack([NOISE] * 3), "8-bit or 16-bit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_mammogram_gets_no_category(model, pixels, cause):
    with pytest.raises(UnusableImageError, match=cause):
        model.read(picture(pixels))


@pytest.fixture(scope="module")
def unseen():
    """Four views from a unit that took no part in fitting, at a quarter of their size."""
    return [resampled(view, 0.25) for view, label in real_mammograms("full-size") if not label]


@pytest.mark.parametrize("classifier", ["default", "lda"])
@pytest.mark.parametrize("painted", [None, 0, 0.05])
def test_a_negative_gets_no_category_even_with_its_air_painted_black(unseen, classifier, painted):
    model = DensityModel.load(classifier=classifier)
    for mammogram in [*unseen, phantom()]:
        with pytest.raises(UnusableImageError):
            model.read(negative(mammogram, painted))


def test_a_breast_that_fills_the_detector_is_read_whichever_way_it_points(model, unseen):
    for mammogram in unseen:
        cut = overflowing(mammogram, height=0.6, depth=0.75)
        assert find_breast(cut, 0.4).mask.mean() > 0.93
        reading, mirrored = model.read(cut), model.read(replace(cut, pixels=cut.pixels[:, ::-1]))
        assert reading.raw_score == pytest.approx(model.read(mammogram).raw_score, abs=0.5)
        assert mirrored.raw_score == pytest.approx(reading.raw_score, abs=0.1)


@pytest.mark.parametrize("grey", [0.05, 0.2])
def test_grey_air_with_a_blacked_out_label_reads_as_black_air_does(model, unseen, grey):
    for mammogram in unseen:
        plain = model.read(mammogram)
        pixels = (255 * grey + (1 - grey) * mammogram.pixels).astype(np.uint8)
        pixels[:100, slice(-120, None) if plain.chest_wall == "left" else slice(120)] = 0
        reading = model.read(replace(mammogram, pixels=pixels))
        assert reading.breast.width == pytest.approx(plain.breast.width, rel=0.03)
        assert reading.raw_score == pytest.approx(plain.raw_score, abs=0.1)


def test_ultrasound_from_an_unseen_hospital_gets_no_category(model):
    for sample in read_samples(real_data("ultrasound/shenzhen-stills/labels.csv"), "lesion")[::15]:
        with pytest.raises(UnusableImageError):
            model.read(passed_off(sample.load().pixels))


def test_a_view_says_where_its_chest_wall_lies_and_keeps_a_few_short_features(model):
    view = phantom()
    turns = (view.pixels, view.pixels[:, ::-1], view.pixels[::-1], view.pixels.T)
    readings = [model.read(replace(view, pixels=pixels)) for pixels in turns]
    assert [reading.chest_wall for reading in readings] == ["left", "right", "left", None]
    assert readings[1].features == pytest.approx(readings[0].features, abs=0.2)
    assert 100 < len(json.dumps(readings[0].features)) < 400


def test_a_stored_view_is_rescored_to_just_what_reading_it_again_would_give(model, tmp_path):
    stored = model.read(phantom())
    weights = np.sign(stored.features) / 50
    correction = Correction(tuple(weights.tolist()), 0.1)
    site = DensityCalibration((1.5, 2.2, 3.4), 5.0, model.provenance.model, correction)
    site.save(tmp_path / "site.json")
    calibrated = DensityModel.load(calibration=tmp_path / "site.json")
    rescored = calibrated.rescore(stored)
    assert rescored == calibrated.read(phantom())
    assert rescored.density.score > site.density(stored.raw_score + 0.1).score
    assert calibrated.combine([rescored]).density == rescored.density
    assert model.rescore(rescored) == stored

    replace(site, correction=Correction((1.0,), 0)).save(tmp_path / "short.json")
    with pytest.raises(ModelError, match="finite weights"):
        DensityModel.load(calibration=tmp_path / "short.json")


@pytest.mark.parametrize("name", ["CT_small.dcm", "examples_overlay.dcm"])
def test_another_body_part_gets_no_category(model, name):
    scan = dcmread(get_testdata_file(name)).pixel_array
    pixels = cv2.normalize(scan, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    with pytest.raises(UnusableImageError):
        model.read(picture(pixels, 220 / max(pixels.shape)))


@pytest.mark.parametrize("spacing_mm", [0, -0.1, np.nan, 0.004, 4])
def test_an_impossible_scale_is_refused(model, spacing_mm):
    with pytest.raises(UnusableImageError):
        model.read(picture(phantom().pixels, spacing_mm))


def test_only_the_network_can_read_a_breast_too_small_for_an_roi(model):
    small = replace(phantom(), spacing_mm=(0.3, 0.1))
    reading = model.read(small)
    assert reading.rois == ()
    assert 1 <= reading.density.score <= 4
    with pytest.raises(UnusableImageError, match="no room"):
        DensityModel.load(classifier="lda").read(small)


def test_threads_share_a_model(model):
    views = [phantom(seed=seed) for seed in range(4)] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.read, views)) == [model.read(view) for view in views]


def test_a_damaged_model_or_unknown_classifier_is_refused(tmp_path):
    with pytest.raises(ModelError, match="must be one of"):
        DensityModel.load(classifier="svm")
    folder = shutil.copytree(SHIPPED / "density", tmp_path / "model")
    (folder / "classifiers.npz").write_bytes(b"")
    with pytest.raises(ModelError, match="damaged"):
        DensityModel.load(folder)


def test_loading_imports_nothing_slow():
    script = (
        "import sys, senometry.density as d; d.DensityModel.load();"
        "print(*{'sklearn', 'scipy', 'matplotlib', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
