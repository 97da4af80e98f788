import csv
from dataclasses import replace

import numpy as np
import pytest

from senometry.errors import TrainingDataError
from senometry.training import site
from senometry.training.calibration import try_calibration
from senometry.training.cohort import Cohort, calibration_record
from senometry.training.density_method import DensityMethod
from senometry.training.labels import read_labels
from senometry.training.lesion_method import LesionMethod
from senometry.training.samples import Score
from senometry.training.survey import Run
from tests.support.mammograms import phantom

COLUMNS = (
    *("patient_id", "study_instance_uid", "category", "model", "raw_score", "reader_category"),
    *("impression", "lesion_model", "lesion_raw_score", "reader_impression", "review_outdated"),
)


def export(path, rows):
    """A file like the export of release 0.2.0."""
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for number, row in enumerate(rows):
            writer.writerow({"patient_id": f"p{number}", "study_instance_uid": number, **row})
    return path


def density_rows(shift, count=120, classifier="default"):
    """Readers who agree with the model's cut points, on a scanner that adds ``shift``."""
    model, random = DensityMethod().load(None, classifier, None), np.random.default_rng(0)
    cuts = model.cut_points.cuts if model.cut_points else (1.5, 2.5, 3.5)
    scores = random.normal(cuts[1], np.ptp(cuts) / 2.5, count)
    read = np.searchsorted(cuts, scores + random.normal(size=count) * np.ptp(cuts) / 10)
    return [
        {"model": model.provenance.model, "raw_score": score, "reader_category": "abcd"[grade]}
        for score, grade in zip(scores + shift * np.ptp(cuts), read, strict=True)
    ]


def lesion_rows(shift):
    """Lesions that are malignant as often as the model says, but with its log odds shifted."""
    model, random = LesionMethod().load(None, "default", None), np.random.default_rng(0)
    odds, curve = random.normal(-1, 3, 200), model.calibration
    malignant = random.logistic(size=200) < odds
    return [
        {
            "lesion_model": model.provenance.model,
            "lesion_raw_score": (each + shift - curve.intercept) / curve.slope,
            "reader_impression": "malignant" if truth else "benign",
        }
        for each, truth in zip(odds, malignant, strict=True)
    ]


def calibrate(method, rows, folder, classifier="default"):
    labels = read_labels(export(folder / "export.csv", rows), method.task)
    choice = site.Choice(classifier=classifier)
    return site.calibrate(method, labels, choice, folder / "site.json", run=Run())


@pytest.mark.parametrize("classifier", ["default", "lda"])
def test_shifted_density_scores_get_cut_points_that_load(tmp_path, classifier):
    rows = density_rows(0.35, classifier=classifier)
    written, sections = calibrate(DensityMethod(), rows, tmp_path, classifier)
    _, before, after, _ = sections[0].tables[-1].rows[0]
    assert written
    assert float(before.split()[0]) < 0.75 < float(after.split()[0])

    model = DensityMethod().load(None, classifier, tmp_path / "site.json")
    called = [model.cut_points.density(row["raw_score"]).category for row in rows]
    assert np.mean(np.equal(called, [row["reader_category"] for row in rows])) > 0.7
    assert model.provenance.calibration
    record = Cohort.load(calibration_record(tmp_path / "site.json"))
    assert record.members(["p0", "q0"]) == {"p0"}


def test_an_export_from_an_earlier_release_still_gives_density_boundaries(tmp_path):
    rows = [{**row, "model": "density-1c49b6335e30"} for row in density_rows(0.35)]
    written, sections = calibrate(DensityMethod(), rows, tmp_path)
    assert written
    assert "120 scores are an earlier model's" in sections[0].warning

    rows = [{**row, "lesion_model": "lesion-656b40c57dbb"} for row in lesion_rows(-3)]
    with pytest.raises(TrainingDataError, match="senonode reassess"):
        calibrate(LesionMethod(), rows, tmp_path)


def test_shifted_lesion_scores_get_a_calibration_that_loads(tmp_path):
    rows = lesion_rows(-3)
    assert calibrate(LesionMethod(), rows, tmp_path)[0]
    model = LesionMethod().load(None, "default", tmp_path / "site.json")
    stated = np.mean([model.calibration.probability(row["lesion_raw_score"]) for row in rows])
    cancers = np.mean([row["reader_impression"] == "malignant" for row in rows])
    assert stated == pytest.approx(cancers, abs=0.02)


@pytest.mark.parametrize(
    ("method", "rows"), [(DensityMethod, density_rows), (LesionMethod, lesion_rows)]
)
def test_without_a_gain_nothing_is_written(tmp_path, method, rows):
    written, sections = calibrate(method(), rows(0), tmp_path)
    assert not written
    assert "no gain" in sections[-1].paragraphs[0]
    assert [path.name for path in tmp_path.iterdir()] == ["export.csv"]


def test_better_probabilities_do_not_excuse_a_worse_threshold():
    labels = np.array(["malignant"] * 20 + ["benign"] * 20)

    def verdicts(found, false):
        return np.c_[np.zeros(40), np.r_[np.arange(20) < found, np.arange(20) < false]]

    objection = LesionMethod().objection
    assert "sensitivity would fall" in objection(labels, verdicts(19, 10), verdicts(17, 0))
    assert "specificity would fall" in objection(labels, verdicts(19, 5), verdicts(20, 12))
    assert not objection(labels, verdicts(14, 2), verdicts(19, 12))
    assert not objection(labels, verdicts(20, 15), verdicts(19, 5))


def test_outdated_reviews_do_not_count_towards_the_fewest_patients(tmp_path):
    rows = density_rows(0.35, count=30)
    rows[0]["review_outdated"] = "true"
    with pytest.raises(TrainingDataError, match=r"at least 30 patients.* there are 29"):
        calibrate(DensityMethod(), rows, tmp_path)


def test_features_that_say_nothing_seldom_lead_to_a_calibration():
    method, model, trials = DensityMethod(), DensityMethod().load(None, "default", None), []
    view = model.read(phantom())
    for seed in range(6):
        random = np.random.default_rng(seed)
        raw_scores = random.normal(2.5, 0.5, 150)
        noise = random.logistic(0, 1 / model.cut_points.slope, 150)
        grades = np.searchsorted(model.cut_points.cuts, raw_scores + noise)
        scores = [
            Score(
                patient=str(number),
                raw_score=raw_score,
                label="abcd"[grades[number]],
                views=(replace(view, raw_score=raw_score, features=tuple(random.normal(size=40))),),
            )
            for number, raw_score in enumerate(raw_scores)
        ]
        trials.append(try_calibration(method, model, scores))
    assert all(len(trial.verdicts) == 3 for trial in trials)
    assert sum(not trial.refusal for trial in trials) <= 1
