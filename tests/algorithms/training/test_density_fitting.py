"""Fitting without the network, calibration, and the imitations of vendors' processing."""

import numpy as np
import pytest

from senometry.agreement import calibration_error, kappa
from senometry.density import DensityModel, TextureScale
from senometry.density.rules import expected_grade
from senometry.errors import ModelError, TrainingDataError, UnusableImageError
from senometry.results import CATEGORIES
from senometry.training.density import calibrate, train
from senometry.training.density.components import fit_digest
from senometry.training.density.cutpoints import fit_cut_points
from senometry.training.density.examples import prepare
from senometry.training.density.fitting import Fitter, balancing_weights
from senometry.training.density.screening import fit_screen
from senometry.training.density.vendors import UNSEEN, imitate
from senometry.training.labels import read_samples
from senometry.training.samples import Sample, no_progress
from tests.support.mammograms import half_ellipse, phantom, picture, tissue
from tests.support.needs import real_data


def sample(number, label, mammogram, source="site"):
    name = str(number)
    return Sample(
        name=name,
        patient=name,
        study=name,
        source=source,
        fold=None,
        label=label,
        load=lambda: mammogram,
    )


def readers(count, cuts, seed=0):
    """Raw scores, and the grades of noisy readers whose boundaries lie at ``cuts``."""
    random = np.random.default_rng(seed)
    scores = random.normal(2.5, 0.65, count)
    return scores, np.searchsorted(cuts, scores + random.logistic(0, 0.15, count))


def test_cut_points_call_each_category_as_often_as_readers_and_stay_calibrated():
    fitted = fit_cut_points(*readers(5000, [1.4, 2.2, 3.3]))
    scores, grades = readers(5000, [1.4, 2.2, 3.3], seed=1)
    probabilities = fitted.probabilities(scores)
    called = expected_grade(probabilities)
    assert np.bincount(called) / 5000 == pytest.approx(np.bincount(grades) / 5000, abs=0.02)
    assert calibration_error(grades, probabilities) < 0.04


def test_the_rarest_categories_are_called_as_often_as_read_however_vague_the_scores():
    random = np.random.default_rng(0)
    scores = random.normal(2.5, 0.45, 5000)
    grades = np.searchsorted([1.8, 2.5, 3.2], scores + random.logistic(0, 0.22, 5000))
    called = expected_grade(fit_cut_points(scores, grades).probabilities(scores))
    assert np.bincount(called) == pytest.approx(np.bincount(grades), rel=0.03)


def test_a_category_that_a_site_never_saw_keeps_its_distance():
    scores = np.linspace(2, 3.4, 100)
    fitted = fit_cut_points(scores, np.where(scores > 2.8, 2, 1), prior=(1.6, 2.5, 3.2))
    assert fitted.boundaries == pytest.approx((1.9, 2.8, 3.5), abs=0.02)


def test_a_calibration_from_a_hundred_studies_mends_a_shift_and_loads(tmp_path):
    model = DensityModel.load()
    local = np.subtract(model.cut_points.cuts, 0.6)
    scores, grades = readers(100, local)
    calibrate(model, scores, [CATEGORIES[grade] for grade in grades]).save(tmp_path / "site.json")
    calibrated = DensityModel.load(calibration=tmp_path / "site.json")

    scores, grades = readers(2000, local, seed=1)
    before, after = (
        kappa(grades, expected_grade(m.cut_points.probabilities(scores)))
        for m in (model, calibrated)
    )
    assert after > before + 0.1
    old, new = (m.combine([m.read(phantom())]) for m in (model, calibrated))
    assert new.raw_score == old.raw_score
    assert new.density.score > old.density.score
    assert new.provenance.calibration
    with pytest.raises(ModelError, match="calibrate again"):
        DensityModel.load(classifier="lda", calibration=tmp_path / "site.json")


@pytest.mark.parametrize(
    ("scores", "labels"), [([1, 2], "bb"), ([1, 2], "be"), ([1, np.nan], "bc"), ([1], "bc")]
)
def test_calibration_refuses_what_cannot_be_fitted(scores, labels):
    with pytest.raises(TrainingDataError):
        calibrate(DensityModel.load(), scores, list(labels))


def test_a_model_fitted_on_real_images_reads_other_patients(tmp_path):
    samples = read_samples(real_data("mammography/cbis-ddsm/labels.csv"), "density")
    train([s for s in samples if s.fold != 1][::4], tmp_path, network=False)
    model, tested = DensityModel.load(tmp_path), [s for s in samples if s.fold == 1][::4]
    called = [CATEGORIES.index(model.read(s.load()).density.category) for s in tested]
    assert model.scale == TextureScale(0.4, 2)
    assert kappa([CATEGORIES.index(s.label) for s in tested], called) > 0.4


def test_fine_images_with_two_categories_are_fitted_at_the_papers_scale(tmp_path):
    views = [phantom(dense=0.1 + 0.8 * (n % 2), seed=n, rows=2300) for n in range(6)]
    samples = [sample(n, "bd"[n % 2], view) for n, view in enumerate(views)]
    blank = sample(9, "a", picture(np.zeros((99, 99), np.uint8), 0.1))
    train([*samples, blank], tmp_path, network=False)
    model = DensityModel.load(tmp_path, classifier="lda")
    assert model.scale == TextureScale(0.1, 8)
    assert [model.read(view).density.category for view in views[:2]] == ["b", "d"]


def test_too_few_patients_are_refused(tmp_path):
    with pytest.raises(TrainingDataError, match="too few patients"):
        train([sample(0, "b", phantom()), sample(1, "c", phantom())], tmp_path, network=False)
    assert not any(tmp_path.iterdir())


@pytest.fixture(scope="module")
def two_sources():
    labels = {"film": "bbbbbbcc", "digital": "bccc"}
    rows = [(label, source) for source in labels for label in labels[source]]
    samples = [sample(n, label, phantom(seed=n), source) for n, (label, source) in enumerate(rows)]
    return prepare(samples, TextureScale(0.4, 2), fused=True, progress=no_progress)


def test_balancing_leaves_the_source_no_clue_to_the_category(two_sources):
    weights, grades = balancing_weights(two_sources), np.array([e.grade for e in two_sources])
    film, digital = slice(8), slice(8, None)
    assert np.average(grades[film], weights=weights[film]) == pytest.approx(
        np.average(grades[digital], weights=weights[digital])
    )


def test_fusion_trusts_the_score_that_follows_the_labels(two_sources, tmp_path):
    fitter = Fitter(two_sources, TextureScale(0.4, 2), tmp_path)
    good = np.array([example.grade + 1.0 for example in two_sources])
    noise = np.random.default_rng(0).uniform(1, 4, 12)
    assert fitter.fusion(np.column_stack([good, noise]))[0] == 0
    assert fitter.fusion(np.column_stack([noise, good]))[0] == 1


def test_the_screen_learns_what_it_is_shown_and_refuses_the_rest_as_strange():
    random, axes = np.random.default_rng(0), np.eye(8)
    places = {"mammogram": 0 * axes[0], "negative": 7 * axes[0], "other": 7 * axes[1]}
    shown = np.repeat(list(places), 300)
    screen = fit_screen(random.normal(size=(900, 8)) + [places[name] for name in shown], shown)
    screen.check(places["mammogram"], 0.7, lambda: places["negative"])
    for features, cause in (
        (0.7 * places["negative"], "negative"),
        (0.7 * places["other"], "tissue$"),
        (-12 * axes[0], "tissue$"),
    ):
        with pytest.raises(UnusableImageError, match=cause):
            screen.check(features, 0.7, lambda: places["mammogram"])


def test_the_digest_keeps_what_varies_within_a_source_and_not_what_tells_sources_apart():
    random = np.random.default_rng(0)
    inputs, sources = random.normal(size=(600, 136)), np.repeat(["film", "digital"], 300)
    inputs[:, :30] += 3 * (cause := random.normal(size=(600, 1)))
    inputs[300:, 30:100] += 6
    inputs[0, 100:] = np.nan
    first = [view[0] for view in map(fit_digest(inputs, sources), inputs)]
    assert abs(np.corrcoef(first, cause[:, 0])[0, 1]) > 0.95


def test_imitated_and_unseen_processing_change_the_picture_but_keep_the_tissue():
    inside = half_ellipse()
    plain = tissue(inside) / np.float32(255)
    imitated = [imitate(plain, inside, np.random.default_rng(seed)) for seed in range(10)]
    for shown in [*imitated, *(process(plain, 0.4) for process in UNSEEN.values())]:
        assert shown.dtype == np.float32
        assert 0 <= shown.min() < shown.max() <= 1
        assert np.abs(shown - plain)[inside].mean() > 0.01
        assert np.corrcoef(shown[inside], plain[inside])[0, 1] > 0.5
