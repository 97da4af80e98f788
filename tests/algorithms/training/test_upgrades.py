"""What sites made with release 0.1.0 still loads. Never edit the files in ``stored``."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from senometry.density import CutPoints, DensityModel
from senometry.earlier import OWN_CALIBRATIONS
from senometry.errors import ModelError, TrainingDataError
from senometry.images import Sonogram
from senometry.lesion import LesionCalibration, LesionModel
from senometry.lesion.outlines import fill
from senometry.modelfiles import SHIPPED, ModelFolder, write_calibration, write_manifest
from senometry.training.labels import read_labels, read_scores
from senonode.phantoms import ultrasound_image
from tests.support.mammograms import phantom

STORED = Path(__file__).parent / "stored"
OLD_DENSITY, OLD_LESION = "density-831a7d5c859b", "lesion-656b40c57dbb"


def mass():
    return Sonogram(pixels=ultrasound_image(lesion="irregular").pixel_array)


def test_a_model_whose_network_takes_smaller_pictures_still_outlines(tmp_path):
    # Those of 0.1.0 took 168 pixels. This stand-in takes whatever is dark for a lesion.
    shutil.copy(STORED / "dark-patches-168.onnx", tmp_path / "network.onnx")
    shutil.copy(SHIPPED / "lesion" / "classifiers.npz", tmp_path)
    settings = ModelFolder.open(STORED / "lesion-0.1.0", "lesion").settings
    write_manifest(tmp_path, "lesion", settings, ["network.onnx", "classifiers.npz"])
    image = Sonogram(pixels=ultrasound_image(lesion="oval").pixel_array)
    lesions = LesionModel.load(tmp_path).read(image).lesions
    assert any(fill(lesion.outline, image.pixels.shape)[205, 320] for lesion in lesions)


@pytest.mark.parametrize("name", OWN_CALIBRATIONS)
def test_the_record_of_an_old_model_agrees_with_its_manifest(name):
    task, digest, classifier = [*name.split("-", 2), "default"][:3]
    folders = [ModelFolder.open(path, task) for path in STORED.glob(f"{task}-?.?.?")]
    (old,) = (folder for folder in folders if folder.name == f"{task}-{digest}")
    own = OWN_CALIBRATIONS[name]
    if task == "lesion":
        assert own == pytest.approx(old.settings["calibrations"][classifier], abs=1e-6)
    elif own:
        assert CutPoints.parse(own) == CutPoints.parse(old.settings["cut_points"])
    else:
        new = ModelFolder.open(None, task)
        assert new.digests["classifiers.npz"] == old.digests["classifiers.npz"]
        assert new.settings["texture"] == old.settings["texture"]


def test_a_site_that_read_denser_than_the_old_model_reads_denser_than_the_new():
    own = DensityModel.load().cut_points
    site = DensityModel.load(calibration=STORED / "density-default-0.1.0.json")
    # The file's cut points lie this far below those of the model that it was fitted for.
    assert np.subtract(own.cuts, site.cut_points.cuts) == pytest.approx(
        (0.28, 0.36, 0.36), abs=0.05
    )
    assert site.provenance.model != OLD_DENSITY
    assert site.provenance.calibration.endswith("-carried-over")


def test_a_calibration_of_an_unchanged_classifier_applies_as_it_is():
    site = DensityModel.load(classifier="lda", calibration=STORED / "density-lda-0.1.0.json")
    assert site.read(phantom()).density.score == pytest.approx(3.99806, abs=1e-4)
    assert "carried" not in site.provenance.calibration


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_a_lesion_calibration_moves_the_new_models_log_odds_half_as_far(classifier):
    path = STORED / f"lesion-{classifier}-0.1.0.json"
    stored = json.loads(path.read_text())
    old_site = LesionCalibration.from_parameters("", stored["parameters"])
    old_own = LesionCalibration.from_parameters("", OWN_CALIBRATIONS[stored["model"]])
    own = LesionModel.load(classifier=classifier).calibration
    site = LesionModel.load(classifier=classifier, calibration=path)
    for logit in (-3, 0, 2):
        before, now = ((logit - each.intercept) / each.slope for each in (old_own, own))
        moved = special.logit([old_site.probability(before), site.calibration.probability(now)])
        assert moved[1] - logit == pytest.approx((moved[0] - logit) / 2)
    scores = np.linspace(-6, 3, 400)
    called = [score for score in scores if own.impression(score) == "malignant"]
    assert {site.calibration.impression(score) for score in called} == {"malignant"}
    assert site.read(mass()).provenance.calibration.endswith("-carried-over")


def test_a_calibration_that_changed_nothing_still_changes_nothing(tmp_path):
    for task, name in (("density", OLD_DENSITY), ("lesion", OLD_LESION)):
        write_calibration(tmp_path / task, task, model=name, parameters=OWN_CALIBRATIONS[name])
    own, site = (DensityModel.load(calibration=path) for path in (None, tmp_path / "density"))
    assert site.cut_points.probabilities(2.2) == pytest.approx(own.cut_points.probabilities(2.2))
    own, site = (LesionModel.load(calibration=path) for path in (None, tmp_path / "lesion"))
    assert site.calibration.probability(-1) == pytest.approx(own.calibration.probability(-1))


def test_an_old_calibration_is_not_carried_to_another_classifier_or_a_sites_model(tmp_path):
    stored = STORED / "density-default-0.1.0.json"
    with pytest.raises(ModelError, match="calibrate again"):
        DensityModel.load(classifier="lda", calibration=stored)
    shutil.copytree(SHIPPED / "density", tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["settings"]["texture_weight"] = 0.9
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match="calibrate again"):
        DensityModel.load(tmp_path, calibration=stored)


def test_an_export_that_spans_the_upgrade_gives_the_scores_that_still_hold(tmp_path):
    def scores(*models, loaded):
        rows = [f"p{n},{model},{n},b" for n, model in enumerate(models)]
        table = tmp_path / "export.csv"
        table.write_text("\n".join(["patient_id,model,raw_score,reader_category", *rows]))
        return [score.raw_score for score in read_scores(read_labels(table, "density"), loaded)]

    new = ModelFolder.open(None, "density").name
    assert scores(OLD_DENSITY, new, loaded=new) == [1]
    assert scores(f"{OLD_DENSITY}-lda", f"{new}-lda", loaded=f"{new}-lda") == [0, 1]
    with pytest.raises(TrainingDataError, match="earlier release"):
        scores(OLD_DENSITY, loaded=new)
