"""What sites made with release 0.1.0 still loads. Never edit the files in ``stored``."""

import json
import shutil
import subprocess
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from senometry.density import CutPoints, DensityModel
from senometry.earlier import OWN_CALIBRATIONS
from senometry.errors import ModelError, TrainingDataError
from senometry.images import Sonogram
from senometry.lesion import Calibration, LesionModel
from senometry.modelfiles import SHIPPED, ModelFolder, write_calibration
from senometry.training.labels import read_labels, read_scores
from senonode.phantoms import ultrasound_image
from tests.support.mammograms import phantom

STORED = Path(__file__).parent / "stored"
OLD_DENSITY, OLD_LESION = "density-831a7d5c859b", "lesion-656b40c57dbb"
MODELS = {"density": DensityModel, "lesion": LesionModel}


def mass():
    return Sonogram(pixels=ultrasound_image(lesion="irregular").pixel_array)


@pytest.fixture(scope="module")
def old_models(tmp_path_factory):
    """The folders that 0.1.0 shipped. ``train`` wrote the same format."""
    command = ["git", "archive", "9b26bbc", "algorithms/senometry/models"]
    archive = subprocess.run(command, cwd=STORED.parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / command[-1]


def test_old_models_and_their_calibrations_give_the_results_that_they_gave(old_models):
    density = DensityModel.load(
        old_models / "density", calibration=STORED / "density-default-0.1.0.json"
    )
    assert density.read(phantom()).raw_score == pytest.approx(3.2233, abs=1e-3)
    lesion = LesionModel.load(
        old_models / "lesion", calibration=STORED / "lesion-default-0.1.0.json"
    )
    assert lesion.read(mass()).lesions[0].probability == pytest.approx(0.93, abs=0.02)
    assert "carried" not in density.provenance.calibration + lesion.provenance.calibration


@pytest.mark.parametrize("name", OWN_CALIBRATIONS)
def test_the_record_of_an_old_model_is_true(old_models, name):
    task, _, *classifier = name.split("-", 2)
    old = MODELS[task].load(old_models / task, classifier=(*classifier, "default")[0])
    assert old.provenance.model == name
    if task == "lesion":
        assert OWN_CALIBRATIONS[name] == pytest.approx(old.calibration.parameters, abs=1e-6)
    elif OWN_CALIBRATIONS[name]:
        assert CutPoints.parse(OWN_CALIBRATIONS[name]) == old.cut_points
    else:
        new = DensityModel.load(classifier=classifier[0])
        assert new.read(phantom("MLO")) == old.read(phantom("MLO"))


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
    old_site = Calibration.from_parameters("", stored["parameters"])
    old_own = Calibration.from_parameters("", OWN_CALIBRATIONS[stored["model"]])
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
