"""``calibrate`` and ``evaluate`` on the node's records, with no images."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from senometry.density import DensityModel
from senometry.errors import TrainingDataError
from senometry.images import Sonogram
from senometry.lesion import LesionModel
from senometry.results import Box, Provenance, ViewReading
from senometry.training.density_method import DensityMethod
from senometry.training.labels import read_labels
from senometry.training.site import Choice, calibrate
from senometry.training.survey import Run
from senonode import phantoms
from senonode.batch.stored import StoredResults
from senonode.config import Settings
from senonode.domain.assessment import Assessment, ImageOutcome, Reference
from senonode.domain.reasons import reason
from senonode.domain.review import Review
from senonode.domain.statement import Statement
from senonode.domain.subject import Subject
from senonode.programme.export import Record
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.results import listed_values, result_values
from senonode.records.tables import Image, Result, Study
from tests.support.node import senonode

MODEL = DensityModel.load()
FEATURES = MODEL.digest.axes.shape[1]
ZEROS = (0.0,) * FEATURES
NAME = MODEL.provenance.model


def image(number, name, **reading):
    uids = {"sop_class_uid": "1.2", "series_instance_uid": "1.3"}
    reference = Reference(sop_instance_uid=f"1.{number}.{sum(name.encode())}", **uids)
    return ImageOutcome(
        name=name, reference=reference, status="analysed", laterality=name[0], **reading
    )


def statement(number, topic, images, density=None, patient=None, year=2026, **decision):
    subject = Subject(
        patient_id=patient or f"p{number}",
        accession_number=f"A{number}",
        study_date=date(year, 3, 4),
    )
    assessment = Assessment(
        study_instance_uid=f"1.{number}", subject=subject, images=images, density=density
    )
    review = Review(reader="r", organization="o", reviewed_at=now(), **decision)
    return Statement(topic=topic, assessment=assessment, review=review if decision else None)


def mammograms(number, left, right=None, features=None, synthetic=False, model=None, **rest):
    """A study of four views, given each breast's raw score."""
    raw_scores = {"L": left, "R": left if right is None else right}
    views = [
        ViewReading(
            laterality=side,
            view=kind,
            rois=(),
            breast=Box(0, 0, 1, 1),
            density=MODEL.density(raw_score),
            raw_score=raw_score,
            features=features or ZEROS,
        )
        for side, raw_score in raw_scores.items()
        for kind in ("CC", "MLO")
    ]
    result = replace(MODEL.combine(views), provenance=Provenance(model=model or NAME))
    images = [
        image(number, v.laterality + v.view, topic="density", view=v, synthetic=synthetic)
        for v in views
    ]
    return statement(number, "density", images, result, **rest)


def store(folder, *histories):
    """Records of one study for each statement, or for each list of successive ones."""
    database = Database.open(Settings(data_dir=folder), create=True)
    with database, database.write() as session:
        for history in histories:
            *_, last = history = history if isinstance(history, list) else [history]
            times = {"received_at": now(), "last_received_at": now()}
            study = Study(
                uid=last.assessment.study_instance_uid,
                scanner="Acme",
                state="assessed",
                results=[Result(**result_values(each)) for each in history],
                **listed_values({last.topic: last}),
                **times,
            )
            study.identify(last.subject)
            study.images = [
                Image(
                    sop_class_uid="1.2",
                    sop_instance_uid=each.uid,
                    sender="PACS",
                    received_at=now(),
                    status="analysed",
                )
                for each in last.assessment.images
            ]
            session.add(study)


def scores(folder, table=None, topic="density", model=MODEL):
    labels, run = None, Run()
    if table:
        (folder / "labels.csv").write_text(table)
        labels = read_labels(folder / "labels.csv", topic)
    with Database.open(Settings(data_dir=folder)) as database:
        found = StoredResults(database=database, topic=topic, labels=labels).scores(model, run)
    return [(s.patient, round(s.raw_score, 6), s.label) for s in found], run.omissions


def site(count, seed=0):
    """Signed studies from a unit whose score errs with the first feature, which readers ignore."""
    random = np.random.default_rng(seed)
    for number in range(count):
        truth, features = random.normal(2.5, 0.5), random.normal(size=FEATURES).round(3)
        grade = np.searchsorted(MODEL.cut_points.cuts, truth + random.normal(0, 0.1))
        yield mammograms(
            number,
            float(truth + 0.4 * features[0]),
            features=tuple(features.tolist()),
            synthetic=number % 4 == 0,
            category="abcd"[grade],
        )


def test_signed_reviews_alone_give_a_corrected_last_layer_that_helps_new_patients(tmp_path):
    store(tmp_path / "senonode-data", *site(200))
    done = senonode("calibrate", "density", cwd=tmp_path)
    assert "A corrected last layer: agreement" in done.stdout, done.stderr
    assert re.search("Kinds of mammogram +conventional: 150, synthetic: 50", done.stdout)

    calibrated = DensityModel.load(calibration=tmp_path / "density-calibration.json")
    new = list(site(300, seed=1))

    def agreement(model):
        views = ([model.rescore(each.view) for each in s.assessment.images] for s in new)
        called = [model.combine(study).density.category for study in views]
        return np.mean(np.equal(called, [each.review.category for each in new]))

    assert calibrated.can_rescore(MODEL.provenance)
    assert agreement(calibrated) > agreement(MODEL) + 0.15


@pytest.mark.parametrize(("old", "patients"), [(50, 60), (20, 40)])
def test_reviews_from_before_an_upgrade_count_until_most_have_current_scores(
    tmp_path, old, patients
):
    # These readers call every breast a category denser than the model does.
    studies = [
        mammograms(
            n,
            (1.6, 2.2, 2.8)[n % 3] + n / 1000,
            model="density-1c49b6335e30" if n < old else None,
            category="bcd"[n % 3],
        )
        for n in range(60)
    ]
    store(tmp_path, *studies)
    with Database.open(Settings(data_dir=tmp_path)) as database:
        stored = StoredResults(
            database=database, topic="density", labels=None, raw_scores_suffice=True
        )
        _, (said,) = calibrate(DensityMethod(), stored, Choice(), tmp_path / "site.json", run=Run())
    assert ("Patients", str(patients)) in said.tables[0].rows
    assert ("estimate" in said.warning) == (patients == 60)
    assert (
        DensityModel.load(calibration=tmp_path / "site.json").density(2.23, ZEROS).category == "c"
    )
    assert len(scores(tmp_path)[0]) == 60 - old


def test_the_export_command_feeds_the_calibrate_command(tmp_path):
    store(tmp_path / "data", *site(60))
    done = senonode("export", "--reviewed", "--data-dir", "data", "--out", "all.csv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    done = senonode("calibrate", "density", "all.csv", cwd=tmp_path)
    assert re.search(r"Patients +60 ", done.stdout), done.stderr
    assert "New boundaries: agreement" in done.stdout


def test_a_table_beside_the_nodes_folder_is_joined_to_its_results(tmp_path):
    studies = [mammograms(n, (1.2, 2.2, 2.8, 3.6)[n % 4]) for n in range(12)]
    store(tmp_path / "senonode-data", *studies)
    rows = "".join(f"A{n};{'abcc'[n % 4]}\n" for n in range(13))
    (tmp_path / "ris.csv").write_text(f"Accession;Tissue density\n{rows}", encoding="utf-16")
    done = senonode("evaluate", "density", "ris.csv", cwd=tmp_path)
    assert re.search(r"Exact agreement +0\.750", done.stdout), done.stderr
    assert re.search("matches no stored result for density +1 +14", done.stdout)
    assert "joined to stored results" in (tmp_path / "density-evaluation.html").read_text()


def test_only_a_decision_that_stands_is_a_label_and_the_newest_reading_is_its_score(tmp_path):
    signed = mammograms(3, 2.0, category="c")
    store(
        tmp_path,
        [mammograms(0, 1.0, model="density-old", category="b"), mammograms(0, 2.0, category="b")],
        mammograms(1, 2.0),
        mammograms(2, 2.0, category="c").replace(news=("1.2.3",)),
        [signed, signed.replace(withdrawal=reason("mixed-patients"))],
        mammograms(4, 2.0, model="density-old", category="d"),
    )
    found, omissions = scores(tmp_path)
    assert found == [("p0", 2.0, "b")]
    assert "wants review (1)" in omissions.summary()
    assert re.search(r"Run senonode reassess.* \(1\)", omissions.summary())


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("accession,density\na0,c", ("p", 2.2, "c")),
        ("accession,side,density\nA0,R,c", ("p", 2.3, "c")),
        ("accession,side,density\nA0,L,b\nA0,R,c\nA0,R,c", ("p", 2.2, "c")),
        ("SOP UID,density\n1.0.210,b", ("p", 2.1, "b")),
        ("MRN,Exam date,density\np,04/03/2024,d\np,04/03/2019,a", ("p", 3.0, "d")),
    ],
)
def test_each_way_to_name_a_stored_result(tmp_path, table, expected):
    store(tmp_path, mammograms(0, 2.1, 2.3, patient="p"), mammograms(1, 3, patient="p", year=2024))
    assert scores(tmp_path, table)[0] == [expected]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("MRN,density\np,b", "Row 2 .* several studies"),
        ("accession,side,density\nA0,,b\nA0,L,c", "Rows 2 and 3 .* different labels"),
        ("MRN,Study date,density\np,2019-03-04,b", "date is not that of any study"),
        (None, "No reader has signed"),
    ],
)
def test_a_doubtful_join_is_refused(tmp_path, table, message):
    store(tmp_path, mammograms(0, 2.1, patient="p"), mammograms(1, 3, patient="p", year=2024))
    with pytest.raises(TrainingDataError, match=message):
        scores(tmp_path, table)


def test_pathology_is_joined_by_breast_and_a_signed_assessment_is_no_label(tmp_path):
    model = LesionModel.load()
    scan = model.read(Sonogram(pixels=phantoms.ultrasound_image(lesion="irregular").pixel_array))
    raw_score = round(scan.lesions[0].raw_score, 6)

    def ultrasound(number, **decision):
        sides = {"L": scan, "R": replace(scan, lesions=())}
        images = [image(number, side, topic="lesion", scan=sides[side]) for side in sides]
        return statement(number, "lesion", images, **decision)

    store(tmp_path, ultrasound(0, bi_rads={"L": "5"}))
    with pytest.raises(TrainingDataError, match="does not say whether a lesion is cancer"):
        scores(tmp_path, None, "lesion", model)
    left, right = scores(tmp_path, "accession,side,pathology\nA0,L,B\nA0,R,M", "lesion", model)[0]
    assert left == ("p0", raw_score, "benign")
    assert np.isnan(right[1])

    store(tmp_path, ultrasound(1, impression="malignant"))
    assert scores(tmp_path, None, "lesion", model)[0] == [("p1", raw_score, "malignant")]


def test_no_column_of_the_export_but_the_readers_passes_for_a_label(tmp_path):
    cells = dict.fromkeys(Record.model_fields, "d") | {"reader_category": "b", "study_date": ""}
    cells["laterality"] = cells["view"] = ""
    (tmp_path / "all.csv").write_text(f"{','.join(cells)}\n{','.join(cells.values())}\n")
    assert [row["label"] for row in read_labels(tmp_path / "all.csv", "density").rows] == ["b"]
    with pytest.raises(TrainingDataError, match="reader_impression"):
        read_labels(tmp_path / "all.csv", "lesion")
