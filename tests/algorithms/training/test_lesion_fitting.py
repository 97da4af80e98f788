from dataclasses import replace

import numpy as np
import pytest

from senometry.agreement import auc, dice
from senometry.errors import TrainingDataError
from senometry.images import Sonogram
from senometry.lesion import LesionModel
from senometry.lesion.outlines import fill
from senometry.training.labels import read_samples
from senometry.training.lesion import calibrate, train
from senometry.training.samples import no_progress
from tests.support.needs import real_data


@pytest.fixture(scope="module")
def model():
    return LesionModel.load()


@pytest.fixture(scope="module")
def samples():
    return read_samples(real_data("ultrasound/bus-bra/labels.csv"), "lesion")


def test_calibration_recovers_a_known_curve_and_keeps_its_sensitivity(model):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1.5, 4000)
    malignant = rng.random(4000) < 1 / (1 + np.exp(-(2 * scores - 1)))
    labels = [*np.where(malignant, "malignant", "benign"), "normal", "malignant"]
    fitted = calibrate(model, [*scores, 50, -np.inf], labels)
    assert (fitted.slope, fitted.intercept) == pytest.approx((2, -1), abs=0.15)
    called = [fitted.impression(score) == "malignant" for score in scores[malignant]]
    assert 0.96 <= np.mean(called) <= 0.985


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["benign"] * 18 + ["malignant"] * 2, "at least 5"), (["malignant", "benign"], "do not rise")],
)
def test_calibration_refuses_unusable_labels(model, labels, cause):
    with pytest.raises(TrainingDataError, match=cause):
        calibrate(model, np.arange(20), np.repeat(labels, 20 // len(labels)))


def test_serving_reads_real_scans_as_training_prepared_them(model, samples):
    # The shipped model was fitted on these patients: this guards the pipeline, not the accuracy.
    held = [sample for sample in samples if sample.fold == 1][::5]
    scores, overlaps, reported = [], [], []
    for sample in held:
        reading, truth = model.read(sample.load()), sample.mask()
        lesions = reading.lesions or reading.doubtful
        reported.append(bool(reading.lesions))
        scores.append(lesions[0].raw_score if lesions else -np.inf)
        overlaps.append(dice(fill(lesions[0].outline, truth.shape), truth) if lesions else 0)
    assert auc([sample.label == "malignant" for sample in held], scores) > 0.95
    assert np.mean(overlaps) > 0.87
    assert np.mean(reported) > 0.93


def test_a_site_fits_the_papers_classifier_without_torch(samples, tmp_path):
    fitting = [sample for sample in samples if sample.fold == 2][::4]
    fitting[::2] = [replace(sample, mask=None) for sample in fitting[::2]]
    train(fitting, tmp_path, network=False, progress=no_progress)
    model = LesionModel.load(tmp_path)
    held = [sample for sample in samples if sample.fold == 1][::9]
    lesions = [model.read(sample.load(), [sample.mask()]).lesions[0] for sample in held]
    scores = [lesion.raw_score for lesion in lesions]
    # These labels have no descriptors, so the model has none to give.
    assert {(lesion.shape, lesion.margin) for lesion in lesions} == {(None, None)}
    assert auc([sample.label == "malignant" for sample in held], scores) > 0.7


def test_training_names_what_is_wrong_with_its_images(samples, tmp_path):
    benign = [sample for sample in samples if sample.label == "benign"]
    with pytest.raises(TrainingDataError, match="5 malignant"):
        train(benign, tmp_path, network=False, progress=no_progress)
    blank = Sonogram(pixels=np.zeros((200, 200), np.uint8))
    empty = [replace(sample, load=lambda: blank) for sample in samples[:60]]
    with pytest.raises(TrainingDataError, match="blank"):
        train(empty, tmp_path, network=False, progress=no_progress)
