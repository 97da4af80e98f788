"""What sites made with earlier releases still loads. Never edit ``stored``."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from senometry.density import DensityModel
from senometry.earlier import OWN_CALIBRATIONS
from senometry.errors import ModelError, TrainingDataError, UnusableImageError
from senometry.images import Sonogram
from senometry.lesion import LesionModel
from senometry.lesion.outlines import fill
from senometry.modelfiles import SHIPPED, ModelFolder, write_calibration, write_manifest
from senometry.results import Provenance
from senometry.training.density.screening import negative
from senometry.training.labels import read_labels, read_scores
from senonode.phantoms import ultrasound_image
from tests.support.mammograms import phantom, real_mammograms

STORED = Path(__file__).parent / "stored"
OLD_DENSITY, OLD_LESION = "density-831a7d5c859b", "lesion-656b40c57dbb"


def mass():
    return Sonogram(pixels=ultrasound_image(lesion="irregular").pixel_array)


def copy_classifiers(folder):
    """The shipped lesion classifiers, without the verifier that earlier ones lacked."""
    arrays = ModelFolder.open(None, "lesion").arrays("classifiers.npz")
    np.savez(folder / "classifiers.npz", **{k: v for k, v in arrays.items() if "verifier" not in k})


def test_a_model_whose_network_takes_smaller_pictures_still_outlines(tmp_path):
    # Those of 0.1.0 took 168 pixels. This stand-in takes whatever is dark for a lesion.
    shutil.copy(STORED / "dark-patches-168.onnx", tmp_path / "network.onnx")
    copy_classifiers(tmp_path)
    settings = ModelFolder.open(STORED / "lesion-0.1.0", "lesion").settings
    write_manifest(tmp_path, "lesion", settings, ["network.onnx", "classifiers.npz"])
    image = Sonogram(pixels=ultrasound_image(lesion="oval").pixel_array)
    lesions = LesionModel.load(tmp_path).read(image).lesions
    assert any(fill(lesion.outline, image.pixels.shape)[205, 320] for lesion in lesions)


def test_a_model_whose_rules_read_the_networks_embedding_keeps_them(tmp_path):
    # Those of 0.3.0 did. This stand-in's one feature is 2 everywhere.
    shutil.copy(STORED / "dark-patches-with-features.onnx", tmp_path / "network.onnx")
    copy_classifiers(tmp_path)
    settings = ModelFolder.open(STORED / "lesion-0.3.0", "lesion").settings

    def read(weight):
        rules = {"verifier_weights": np.append(np.zeros(17), 2), "correction_weights": [weight]}
        np.savez(tmp_path / "embedding-rules.npz", verifier_bias=-1, correction_bias=0, **rules)
        files = ["network.onnx", "classifiers.npz", "embedding-rules.npz"]
        write_manifest(tmp_path, "lesion", settings, files)
        return LesionModel.load(tmp_path).read(mass()).lesions[0]

    assert read(0).confidence == pytest.approx(1 / (1 + np.exp(-3)))
    assert read(0.5).raw_score == pytest.approx(read(0).raw_score + 1, abs=1e-5)


@pytest.mark.parametrize("name", OWN_CALIBRATIONS)
def test_the_record_of_an_old_model_agrees_with_its_manifest(name):
    task, digest, classifier = [*name.split("-", 2), "default"][:3]
    folders = [ModelFolder.open(path, task) for path in STORED.glob(f"{task}-?.?.?")]
    (old,) = (folder for folder in folders if folder.name == f"{task}-{digest}")
    own = OWN_CALIBRATIONS[name]
    if task == "lesion":
        assert own == pytest.approx(old.settings["calibrations"][classifier], abs=1e-6)
    elif not own:
        assert ModelFolder.open(None, task).settings["texture"] == old.settings["texture"]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_site_that_read_denser_than_the_old_model_reads_denser_than_the_new(release):
    own, site = (
        DensityModel.load(calibration=path)
        for path in (None, STORED / f"density-default-{release}.json")
    )
    # Release 0.2.0 read these two as b and c by itself, and as c and d under its file.
    views = [phantom(dense=0), phantom(dense=0.3)]
    assert [own.read(view).density.category for view in views] == ["b", "c"]
    assert [site.read(view).density.category for view in views] == ["c", "d"]
    assert site.provenance.calibration.endswith("-carried-over")


def test_views_stored_by_an_earlier_model_are_rescored_only_if_their_scores_still_hold():
    default, lda = DensityModel.load(), DensityModel.load(classifier="lda")
    assert not default.can_rescore(Provenance(model=OLD_DENSITY))
    assert not default.can_rescore(lda.provenance)
    assert lda.can_rescore(Provenance(model=f"{OLD_DENSITY}-lda"))
    assert not lda.can_rescore(replace(lda.provenance, calibration="site-1"))


def test_a_sites_own_model_with_a_network_of_the_earlier_kind_keeps_its_scores(tmp_path):
    # Its second output was a distance, and its folder has no screen.
    shutil.copy(STORED / "constant-score.onnx", tmp_path / "network.onnx")
    shutil.copy(SHIPPED / "density" / "classifiers.npz", tmp_path)
    settings = ModelFolder.open(STORED / "density-0.2.0", "density").settings
    files = ["classifiers.npz", "network.onnx"]
    write_manifest(tmp_path, "density", {**settings, "texture_weight": 0}, files)
    model = DensityModel.load(tmp_path)
    view = model.read(phantom())
    assert (view.raw_score, view.density.category, view.features) == (2.0, "b", ())
    with pytest.raises(UnusableImageError, match="negative"):
        model.read(negative(real_mammograms("full-size", every=8)[0][0], painted=0))


def test_a_calibration_of_an_unchanged_classifier_applies_as_it_is():
    site = DensityModel.load(classifier="lda", calibration=STORED / "density-lda-0.1.0.json")
    assert site.read(phantom()).density.score == pytest.approx(3.99806, abs=1e-4)
    assert "carried" not in site.provenance.calibration


@pytest.mark.parametrize("stored", ["default-0.1.0", "svm-0.1.0", "default-0.3.0"])
def test_a_stored_lesion_calibration_never_excuses_what_the_new_model_suspects(stored):
    classifier = stored.split("-")[0]
    own = LesionModel.load(classifier=classifier).calibration
    path = STORED / f"lesion-{stored}.json"
    site = LesionModel.load(classifier=classifier, calibration=path)
    called = [score for score in np.linspace(-6, 3, 400) if own.impression(score) == "malignant"]
    assert {site.calibration.impression(score) for score in called} == {"malignant"}
    assert site.read(mass()).provenance.calibration.endswith("-carried-over")


@pytest.mark.parametrize(("then", "now"), [(1 / 9, 1 / 3), (1, 1), (4, 2)])
def test_a_site_with_other_odds_of_cancer_keeps_part_of_the_difference(tmp_path, then, now):
    parameters = dict(OWN_CALIBRATIONS[OLD_LESION])
    parameters["intercept"] += np.log(then)
    write_calibration(tmp_path / "site.json", "lesion", model=OLD_LESION, parameters=parameters)
    own, site = (
        LesionModel.load(calibration=path).read(mass()).lesions[0].probability
        for path in (None, tmp_path / "site.json")
    )
    assert site / (1 - site) == pytest.approx(now * own / (1 - own), rel=0.01)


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
    with pytest.raises(TrainingDataError, match=r"earlier release.* reassess"):
        scores(OLD_DENSITY, loaded=new)
