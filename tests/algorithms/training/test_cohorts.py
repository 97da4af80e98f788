import cv2
import numpy as np
import pytest

from senometry.errors import ModelError
from senometry.training.cohort import Cohort, fingerprint, model_record
from senometry.training.labels import read_samples
from tests.support.needs import real_data


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("density", "mammography/cbis-ddsm"),
        ("density", "mammography/cdd-cesm"),
        ("lesion", "ultrasound/bus-bra"),
        ("lesion", "ultrasound/bus-uclm"),
        ("lesion", "ultrasound/breast-lesions-usg"),
    ],
)
def test_a_shipped_model_knows_its_images_even_in_disguise(task, name):
    images = [s.load().pixels for s in read_samples(real_data(f"{name}/labels.csv"), task)[::60]]
    copies = [np.pad(cv2.resize(image, None, fx=1.5, fy=1.2)[:, ::-1], 30) for image in images]
    names = [str(number) for number in range(len(images))]
    cohort = Cohort.load(model_record(None, task))
    assert cohort.members(names, [fingerprint(image) for image in images]) == set(names)
    assert len(cohort.members(names, [fingerprint(copy) for copy in copies])) >= 0.9 * len(names)


def test_one_known_image_marks_its_patient_and_strangers_stay_new():
    samples = read_samples(real_data("mammography/full-size/labels.csv"), "density")
    images = [fingerprint(sample.load().pixels) for sample in samples]
    cohort = Cohort.load(model_record(None, "density"))
    assert cohort.members([sample.patient for sample in samples], images) == {"P3"}


def test_a_record_knows_ids_without_holding_them(tmp_path):
    Cohort().including(["MRN-Secret", "00815"], [], ["GE Logiq 7"]).save(tmp_path / "cohort.json")
    assert "secret" not in (tmp_path / "cohort.json").read_text().lower()
    cohort = Cohort.load(tmp_path / "cohort.json")
    assert cohort.members(["mrn-secret", "815", "816"]) == {"mrn-secret", "815"}
    scanners = ["GE Healthcare LOGIQ7", "Philips iU22", ""]
    assert [cohort.knows_scanner(name) for name in scanners] == [True, False, None]
    assert cohort.including([], [], [""]).knows_scanner("Philips iU22") is None


def test_an_unknown_format_is_an_error(tmp_path):
    (tmp_path / "cohort.json").write_text('{"format": 2}')
    with pytest.raises(ModelError, match="format"):
        Cohort.load(tmp_path / "cohort.json")
