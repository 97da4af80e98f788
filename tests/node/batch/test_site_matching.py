import cv2
import numpy as np
import pytest

from senometry.density import DensityModel
from senometry.errors import TrainingDataError
from senometry.training.labels import read_labels
from senometry.training.survey import Run
from senonode import phantoms
from senonode.assess import assess
from senonode.batch.sitedata import site_samples
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions, Limits
from tests.support.markup import blob, presentation_state
from tests.support.node import save

SMALL = {"rows": 400, "columns": 334, "views": [("L", "CC"), ("R", "MLO")]}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Patient 0071 has one study and X9 has two. U1 has ultrasound of both breasts."""
    folder = tmp_path_factory.mktemp("archive")
    for seed, patient in enumerate(["0071", "X9", "X9"]):
        ids = {"PatientID": patient, "AccessionNumber": f"A{seed}", "StudyInstanceUID": f"1.{seed}"}
        ids["StudyDate"] = f"20{20 + 3 * seed}0304"
        save(phantoms.mammography_study(seed, **SMALL, **ids), folder / f"study{seed}")
    scans = [
        phantoms.ultrasound_image(5, index=index, PatientID="U1", Laterality=side, frames=frames)
        for index, (side, frames) in enumerate([("L", 1), ("R", 1), ("R", 3)])
    ]
    save(scans, folder / "scans")
    return folder


@pytest.fixture
def match(archive, tmp_path):
    def matched(text, task="density"):
        (tmp_path / "labels.csv").write_text(text)
        run = Run()
        return site_samples(read_labels(tmp_path / "labels.csv", task), archive, Limits(), run), run

    return matched


@pytest.mark.parametrize(
    "text",
    [
        "Patient ID,density\n71,c",
        "accession,density\na0,c",
        "StudyInstanceUID,density\n1.0,c",
        "folder,density\nstudy0,c",
        "file,density\nstudy0/0.dcm,c\nstudy0\\1.dcm,c",
        "patient,accession,side,density\n0071,A0,left,c\n0071,A0,right,c",
    ],
)
def test_each_way_to_name_a_study(match, text):
    samples, run = match(text)
    assert [(s.patient, s.study, s.label) for s in samples] == [("0071", "1.0", "c")] * 2
    assert [(s.load().laterality, s.load().view) for s in samples] == SMALL["views"]
    assert not run.omissions.rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,density\n71,b\nX9,c", "Row 3 .* several studies"),
        ("patient,accession,density\nX9,A0,c", "Row 2 .* patient_id is not the one"),
        ("accession,density\nA0,c\nA0,d", "Rows 2 and 3 .* different labels"),
        ("patient,density\n71,b\n,c", "Row 3 .* needs a file"),
        ("patient,density\nU1,c", "matches no usable image"),
    ],
)
def test_an_ambiguous_match_is_refused(match, text, message):
    with pytest.raises(TrainingDataError, match=message) as error:
        match(text)
    assert "X9" not in str(error.value)


def test_a_date_chooses_among_a_patients_studies_and_keeps_an_old_label_from_a_new_study(match):
    samples, run = match(
        "patient,Study date,density\nX9,2026-03-04,b\nX9,4 Mar 2023,c\n71,2019-03-04,d"
    )
    assert {(s.study, s.label) for s in samples} == {("1.2", "b"), ("1.1", "c")}
    assert run.omissions.rows == {"The row's date is not that of any study that it names": ["4"]}

    samples, _ = match("patient,Report date,density\nX9,2023-03-09,c\n71,2026-03-09,d")
    assert {(s.study, s.label) for s in samples} == {("1.1", "c")}


def test_rows_without_images_are_listed(match):
    samples, run = match("accession,density\nA1,b\nA7,c\nA2,d")
    assert [s.label for s in samples] == ["b", "b", "d", "d"]
    assert list(run.omissions.rows.values()) == [["3"]]


def test_training_sees_what_the_node_sees(match, archive):
    samples, _ = match("accession,density\nA0,c")
    model = DensityModel.load()
    files = [StudyFile(path, path.name) for path in (archive / "study0").iterdir()]
    served = assess(files, AnalysisOptions()).assessment.density
    assert model.combine([model.read(sample.load()) for sample in samples]) == served


def test_a_synthetic_view_is_used_only_for_a_breast_with_no_conventional_one(tmp_path):
    left, right = phantoms.mammography_study(**SMALL)
    generated = phantoms.mammography_study(
        **SMALL, ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]
    )
    generated[0].SOPInstanceUID = generated[0].file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    save([left, *generated], tmp_path)
    (tmp_path / "labels.csv").write_text(f"patient,density\n{right.PatientID},c")
    labels = read_labels(tmp_path / "labels.csv", "density")
    samples = site_samples(labels, tmp_path, Limits(), Run())
    kinds = sorted((s.load().laterality, s.extra["mammogram_kind"]) for s in samples)
    assert kinds == [("L", "conventional"), ("R", "synthetic")]


def test_ultrasound_is_labelled_by_side_and_a_bare_loop_is_left_out(match):
    samples, run = match("patient,side,pathology\nU1,L,benign\nU1,R,malignant", "lesion")
    assert [sample.label for sample in samples] == ["benign", "malignant"]
    assert ["cine loop" in cause for cause in run.omissions.rows] == [True]


def test_a_mask_must_name_one_image_and_fit_it(match, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.ones((8, 8), np.uint8))
    with pytest.raises(TrainingDataError, match=r"Row 2 .* several images"):
        match(f"patient,mask,label\nU1,{tmp_path}/mask.png,benign", "lesion")
    samples, run = match(f"file,mask,label\nscans/0.dcm,{tmp_path}/mask.png,benign", "lesion")
    with pytest.raises(TrainingDataError, match=r"Row 2 .* not the size"):
        run.survey(samples)


def test_a_readers_outline_in_the_folder_becomes_the_mask(tmp_path):
    image = phantoms.ultrasound_image()
    save([image, presentation_state(image, blob(x=320, y=210, radius=60))], tmp_path)
    (tmp_path / "labels.csv").write_text(f"patient,label\n{image.PatientID},benign")
    labels = read_labels(tmp_path / "labels.csv", "lesion")
    (sample,) = site_samples(labels, tmp_path, Limits(), Run())
    assert np.argwhere(sample.mask()).mean(axis=0) == pytest.approx((210, 320), abs=1)
    assert sample.mask().sum() == pytest.approx(np.pi * 60**2, rel=0.02)
