import subprocess

import numpy as np
import pytest

from senonode import phantoms
from senonode.assess import assess
from senonode.domain.options import AnalysisOptions
from tests.support.assessing import study_files
from tests.support.dicom import save
from tests.support.needs import program


def test_a_seed_fixes_everything_and_another_is_another_patient():
    first, again, other = (phantoms.mammography_study(s, rows=60, columns=50) for s in (1, 1, 2))
    assert first == again
    assert len({image.SOPInstanceUID for image in first + other}) == 8
    assert first[0].PatientID != other[0].PatientID
    assert first[0].StudyInstanceUID != other[0].StudyInstanceUID
    assert first[0].PatientName.family_name == "PHANTOM"


def test_they_are_valid_dicom(tmp_path):
    mammogram = phantoms.mammography_study(rows=600, columns=500, views=[("L", "MLO")])[0]
    for image in (mammogram, phantoms.ultrasound_image(), phantoms.ultrasound_image(frames=3)):
        path = save(image, tmp_path / "a.dcm")
        run = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True)
        assert "Error" not in run.stderr


def test_the_density_model_takes_them_and_ranks_them(tmp_path):
    scores = []
    for dense in (0.05, 0.7):
        files = study_files(phantoms.mammography_study(dense=dense), tmp_path)
        assessment = assess(files, AnalysisOptions()).assessment
        assert [len(image.view.rois) for image in assessment.images] == [4] * 4
        scores.append(assessment.density.density.score)
    assert scores[0] < scores[1]


@pytest.mark.parametrize("lesion", ["oval", "irregular"])
def test_the_lesion_model_outlines_the_lesion(lesion, tmp_path):
    files = study_files([phantoms.ultrasound_image(lesion=lesion)], tmp_path)
    found = assess(files, AnalysisOptions()).assessment.leading_image.scan.lesions[0]
    assert np.mean(found.outline, axis=0) == pytest.approx((320, 210), abs=40)
    assert 10 < found.size.long_axis_mm < 22
