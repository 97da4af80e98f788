import json
import os
import pty
import subprocess
import sys
from contextlib import closing

import pydicom
import pytest

from senonode import phantoms
from senonode.assess import assess
from senonode.batch.catalogue import Catalogue
from senonode.dicom.header import read_header
from senonode.domain.assessment import Assessment
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions, Limits
from tests.support.assessing import mammogram
from tests.support.dicom import changed, encoded, save, save_all
from tests.support.node import senonode

VIEWS = phantoms.mammography_study(rows=576, columns=480)
SCAN = phantoms.ultrasound_image(1)
UNLABELLED = changed(phantoms.ultrasound_image(2), BodyPartExamined=None, ImageType=None)


def test_folders_give_one_object_a_study_and_the_same_reports_again(tmp_path):
    paths = save_all(VIEWS[:2], tmp_path / "a") + save_all(VIEWS[2:], tmp_path / "b" / "deep")
    save_all([changed(SCAN, StudyInstanceUID="../../escape"), UNLABELLED], tmp_path / "c")
    (tmp_path / "README.txt").write_text("A viewer is on this disc.")
    out = tmp_path / "reports"
    run = senonode("analyze", tmp_path, "--json", "--out", out)
    assert (run.returncode, run.stderr) == (0, "")
    density, lesion, unlabelled = map(json.loads, run.stdout.splitlines())
    direct = assess([StudyFile(path, str(path)) for path in paths], AnalysisOptions())
    assert Assessment.model_validate(density) == direct.assessment
    assert unlabelled["images"][0]["reason"]["code"] == "no-breast-evidence"
    assert [len(study["reports"]) for study in (density, lesion, unlabelled)] == [3, 2, 0]
    written = sorted(density["reports"] + lesion["reports"])
    assert sorted(map(str, out.iterdir())) == written
    assert pydicom.dcmread(density["reports"][0]).StudyInstanceUID == VIEWS[0].StudyInstanceUID

    # The reports now lie among the input, which also makes this a run on several workers.
    again = senonode("analyze", tmp_path, "--json", "--out", out, "--workers", 2)
    assert json.loads(again.stdout.splitlines()[0])["density"] == density["density"]
    assert sorted(map(str, out.iterdir())) == written


def test_the_table_shows_results_and_bad_files_give_status_1(tmp_path):
    paths = save_all([*VIEWS, UNLABELLED], tmp_path)
    paths[0].write_bytes(paths[0].read_bytes()[:-500])
    (tmp_path / "[bold]\x1b[2J.dcm").write_text("not DICOM")
    run = senonode("analyze", tmp_path, "--breast", "--out", tmp_path / "out", "--kind", "sr3d")
    assert run.returncode == 1
    assert run.stderr.splitlines() == [
        f"senonode: {tmp_path}/[bold]\ufffd[2J.dcm: It is not a DICOM file.",
        f"senonode: {paths[0]}: The file ends too early: it was cut short in transfer or storage.",
    ]
    for expected in ("BI-RADS density", "corresponds to BI-RADS", "4 analysed, 1 failed", "L MLO"):
        assert expected in run.stdout
    assert "PHANTOM" not in run.stdout and "malignant" not in run.stdout
    assert len(list(tmp_path.glob("out/*"))) == len(list(tmp_path.glob("out/*-sr3d.dcm"))) == 2


def test_faulty_identities_reach_the_reports_unchanged_and_nothing_is_quoted(tmp_path):
    long_uid = "1.2.840." + "0123456789" * 6
    faults = {"PatientName": "Zebedee" * 12, "PatientID": "Zebedee" * 12, "StudyID": "Zebedee" * 3}
    for number, image in enumerate((VIEWS[0], SCAN)):
        uids = {"SOPInstanceUID": f"{long_uid}.{number}", "SeriesInstanceUID": "1.2.Zebedee"}
        save(changed(image, StudyInstanceUID=long_uid, **uids | faults), tmp_path / f"{number}.dcm")
    strict = os.environ | {"PYTHONWARNINGS": "error"}
    run = senonode("analyze", tmp_path, "--out", tmp_path / "out", env=strict)
    assert (run.returncode, run.stderr) == (0, "")
    reports = [read_header(path, Limits()) for path in tmp_path.glob("out/*")]
    assert [report.study_instance_uid for report in reports] == [long_uid] * 5
    assert all(pydicom.uid.UID(report.reference.sop_instance_uid).is_valid for report in reports)
    assert sum(f"{long_uid}.0".encode() in report.path.read_bytes() for report in reports) >= 2


def test_an_alarm_and_a_limit_from_the_settings_file_give_status_1(tmp_path):
    loop = phantoms.ultrasound_image(3, frames=3)
    save_all([VIEWS[0], changed(VIEWS[1], PatientID="another"), loop], tmp_path)
    (tmp_path / "site.toml").write_text("[limits]\nframes = 2\n")
    run = senonode("analyze", tmp_path, "--config", tmp_path / "site.toml", "--out", tmp_path / "o")
    assert run.returncode == 1
    assert "ALARM" in run.stderr and "limit frames" in run.stderr
    assert not list(tmp_path.glob("o/*"))


def test_an_empty_folder_and_wrong_usage(tmp_path):
    empty = senonode("analyze", tmp_path)
    assert empty.returncode == 1 and "No DICOM file" in empty.stderr
    assert senonode("analyze", tmp_path / "absent").returncode == 2
    assert senonode("analyze", tmp_path, "--kind", "pdf").returncode == 2
    (tmp_path / "file").touch()
    assert senonode("analyze", tmp_path, "--out", tmp_path / "file" / "out").returncode == 2


CRASHING_DECODER = """
import os, signal
from senonode.dicom import codecs
codecs.decode = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_decoder_that_crashes_costs_only_its_image(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(CRASHING_DECODER)
    save_all([VIEWS[0], encoded(VIEWS[1], pydicom.uid.RLELossless)], tmp_path / "in")
    search = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    run = senonode("analyze", tmp_path / "in", "--json", env=os.environ | {"PYTHONPATH": search})
    study = json.loads(run.stdout)
    assert run.returncode == 1 and study["density"]
    assert [image["status"] for image in study["images"]] == ["analysed", "failed"]
    assert study["images"][1]["reason"]["code"] == "crash"


def test_a_long_run_on_a_terminal_shows_progress_beside_clean_json(tmp_path):
    save(SCAN, tmp_path / "a.dcm")
    script = (
        "import senonode.cli.printer as p, senonode.cli as c; p._LONG_RUN_SECONDS = 0; c.main()"
    )
    ours, theirs = pty.openpty()
    printed = subprocess.check_output(
        [sys.executable, "-c", script, "analyze", tmp_path, "--json"],
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.write(theirs, b"\n")
    assert b"Analysing studies" in os.read(ours, 1 << 16)
    assert json.loads(printed)["images"][0]["status"] == "analysed"
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def catalogued():
    def run(*paths):
        complaints = []
        with closing(Catalogue(paths, lambda name, _: complaints.append(name))) as found:
            found.read_headers(Limits(), lambda: None)
            studies = [
                [f.path.name for f in files] for files in found.studies(breast_declared=False)
            ]
        return studies, [name.rpartition("/")[2] for name in complaints]

    return run


def test_each_file_is_taken_once_whatever_links_and_repeats(catalogued, tmp_path):
    path = save(mammogram(), tmp_path / "in" / "IM0")
    (tmp_path / "in" / "round").symlink_to(tmp_path)
    (tmp_path / "in" / "twin").symlink_to(path)
    os.mkfifo(tmp_path / "in" / "pipe.dcm")
    assert catalogued(tmp_path, tmp_path / "in", path) == ([["IM0"]], [])


def test_only_files_that_should_be_dicom_are_complained_of(catalogued, tmp_path):
    for name in ("._a.dcm", "DICOMDIR", "README", "index.html", "a.DCM", "IM0001", "1.2.840.5"):
        (tmp_path / name).write_text("not DICOM")
    (tmp_path / "gone.dcm").symlink_to(tmp_path / "nowhere")
    (tmp_path / "self.dcm").symlink_to(tmp_path / "self.dcm")
    expected = ["1.2.840.5", "IM0001", "a.DCM", "gone.dcm", "self.dcm"]
    assert sorted(catalogued(tmp_path)[1]) == expected
    assert catalogued(tmp_path / "README") == ([], ["README"])


def test_a_name_that_is_not_utf_8_is_read(catalogued, tmp_path):
    name = os.fsdecode(b"M\xfcller.dcm")
    save(mammogram(), tmp_path / name)
    assert catalogued(tmp_path) == ([[name]], [])
