from dataclasses import replace

import numpy as np
import pytest

from senometry.images import Sonogram
from senometry.training.labels import read_samples
from senometry.training.lesion_method import LesionMethod
from senometry.training.report import render
from senometry.training.samples import Sample, Score
from senometry.training.survey import Run
from senonode.phantoms import ultrasound_image
from tests.support.needs import real_data


@pytest.fixture(scope="module")
def samples():
    return read_samples(real_data("ultrasound/bus-bra/labels.csv"), "lesion")


def figures_of(section):
    rows = [row for table in section.tables for row in table.rows]
    return {row[0]: row[-1].split()[0] for row in rows}


def phantom(name, lesion, label, patient=None):
    image = Sonogram(pixels=ultrasound_image(lesion=lesion).pixel_array)
    patient = patient or name
    names = {"name": name, "patient": patient, "study": patient, "source": "phantoms"}
    return Sample(**names, fold=1, label=label, load=lambda: image)


def test_a_missed_lesion_is_an_error_in_every_figure():
    method = LesionMethod()
    found = [phantom("a", "oval", "benign"), phantom("b", "irregular", "malignant")]
    missed = [phantom(label, None, label) for label in ("benign", "malignant", "normal")]
    figures = figures_of(method.accuracy(method.load(None, "default", None), found + missed, Run()))
    assert (figures["Sensitivity"], figures["Specificity"]) == ("0.500", "0.500")
    assert (figures["AUC"], figures["AUC among reported lesions"]) == ("0.250", "1.000")
    assert figures["Normal cases with a reported lesion"] == "0.000"
    assert figures["Cancers without calipers reported"] == "0.500"


def test_one_false_lesion_spoils_a_whole_normal_examination():
    method = LesionMethod()
    images = [
        phantom(f"{patient}{n}", "oval" if (patient, n) == ("p", 3) else None, "normal", patient)
        for patient in "pq"
        for n in range(10)
    ]
    images += [phantom("r1", None, "normal", "r"), phantom("r2", "irregular", "malignant", "r")]
    figures = figures_of(method.accuracy(method.load(None, "default", None), images, Run()))
    assert figures["Normal images with a reported lesion"] == f"{1 / 21:.3f}"
    assert figures["Normal examinations"] == figures["Sets of 10 normal images"] == "0.500"
    assert figures["Malignant examinations"] == "1.000"


def test_stored_scores_give_the_share_of_cancers_in_each_band():
    method = LesionMethod()
    model = method.load(None, "default", None)
    cases = [(-9, "benign")] * 3 + [(-9, "malignant"), (9, "malignant"), (np.nan, "malignant")]
    scores = [
        Score(patient=str(number), raw_score=raw, label=label)
        for number, (raw, label) in enumerate(cases)
    ]
    figures = figures_of(method.stored_accuracy(model, scores))
    assert (figures["3"], figures["4B"], figures["5"]) == ("0.250", "undefined", "1.000")
    assert figures["Malignant lesions reported"] == "0.667"


@pytest.mark.filterwarnings("ignore:The low-rank part is empty")
def test_the_papers_tables_and_figure(samples):
    run = Run()
    few = [replace(sample, fold=number % 2) for number, sample in enumerate(samples[:800:16])]
    (section,) = LesionMethod().paper(run.survey(few), run)
    robust, classical, _ = section.tables
    assert [row[:2] for row in robust.rows] == [row[:2] for row in classical.rows[:-1]]
    assert float(robust.rows[-1][-1].split()[0]) > 0.6
    assert render("Lesions", [section]).count("<img") == 3
