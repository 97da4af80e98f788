from dataclasses import replace

import pytest

from senometry.training.labels import read_samples
from senometry.training.lesion_method import LesionMethod
from senometry.training.report import render
from senometry.training.survey import Run
from tests.support.needs import real_data


@pytest.fixture(scope="module")
def samples():
    return read_samples(real_data("ultrasound/bus-bra/labels.csv"), "lesion")


def test_a_missed_lesion_is_an_error_in_every_figure(samples):
    method = LesionMethod()
    model = method.load(None, "default", None)
    normals = read_samples(real_data("ultrasound/bus-uclm/labels.csv"), "lesion")
    blank = next(s for s in normals if s.label == "normal" and not model.read(s.load()).lesions)
    found = [s for s in samples[:24] if model.read(s.load()).lesions]
    benign, malignant = (
        next(s for s in found if s.label == model.read(s.load()).lesions[0].impression == label)
        for label in ("benign", "malignant")
    )
    missed = [
        replace(blank, label=label, name=label, mask=None, extra={})
        for label in ("benign", "malignant", "normal")
    ]
    section = method.accuracy(model, [benign, malignant, *missed], Run())
    figures = {name: float(text.split()[0]) for name, text in section.tables[0].rows}
    assert (figures["Sensitivity"], figures["Specificity"], figures["AUC"]) == (0.5, 0.5, 0.25)
    assert figures["AUC among outlined lesions"] == 1
    assert figures["Normal cases given an outline"] == 0
    assert figures["Dice with the reader's outline"] > 0.7


@pytest.mark.filterwarnings("ignore:The low-rank part is empty")
def test_the_papers_tables_and_figure(samples):
    run = Run()
    few = [replace(sample, fold=number % 2) for number, sample in enumerate(samples[:800:16])]
    (section,) = LesionMethod().paper(run.survey(few), run)
    robust, classical, _ = section.tables
    assert [row[:2] for row in robust.rows] == [row[:2] for row in classical.rows[:-1]]
    assert float(robust.rows[-1][-1].split()[0]) > 0.6
    assert render("Lesions", [section]).count("<img") == 3
