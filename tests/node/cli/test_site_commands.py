import json
import re
import shutil

import pytest

from senonode import phantoms
from tests.support.needs import real_data
from tests.support.node import save, senonode

DENSE = dict(zip("abcd", (0.05, 0.35, 0.65, 0.95), strict=True))
SCANNER = "<script>alert(1)</script> [/bold]"


def write_labels(path, seeds, names="abcd"):
    path.write_text("MRN;ACR\n" + "".join(f"SECRET{s};{names[s % 4]}\n" for s in seeds))
    return path


def succeeds(*arguments):
    done = senonode(*arguments)
    assert done.returncode == 0, done.stderr
    assert "SECRET" not in done.stdout + done.stderr
    return done.stdout


def fact(name, text):
    return re.search(rf"^ +{name}  +(\S+)", text, re.MULTILINE)[1]


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """48 patients with one view each, and a model that was trained on the first 16."""
    folder = tmp_path_factory.mktemp("hospital")
    for seed in range(48):
        study = phantoms.mammography_study(
            seed,
            rows=600,
            columns=500,
            dense=DENSE["abcd"[seed % 4]],
            views=[("L", "CC")],
            PatientID=f"SECRET{seed}",
            Manufacturer=SCANNER,
        )
        save(study, folder / "dicom")
    labels = write_labels(folder / "labels.csv", range(16))
    succeeds("train", "density", labels, "--out", folder / "model")
    return folder


def test_train_calibrate_analyze_and_evaluate_keep_fitted_patients_out(hospital, tmp_path):
    model = ("--model", hospital / "model")
    # These readers call every breast a category fattier, so a calibration has much to gain.
    labels = write_labels(tmp_path / "read.csv", range(48), "aabc")
    out = tmp_path / "site.json"
    said = succeeds("calibrate", "density", labels, hospital / "dicom", *model, "--out", out)
    assert fact("Patients", said) == "32"

    settings = tmp_path / "senonode.toml"
    settings.write_text(said[said.index("[density]") :])
    study = hospital / "dicom" / "47.dcm"
    result = json.loads(senonode("analyze", study, "--json", "--config", settings).stdout)[
        "density"
    ]
    assert result["provenance"]["calibration"]
    assert result["density"]["category"] == "c"

    evaluate = ("evaluate", "density", labels, hospital / "dicom", "--out", tmp_path / "r.html")
    said = succeeds(*evaluate, "--config", settings, "--no-paper")
    assert "No accuracy is stated" in said
    assert "kappa" not in (tmp_path / "r.html").read_text()

    write_labels(labels, range(8, 32))
    said = succeeds(*evaluate, *model)
    assert fact("Patients new to the model", said) == "16"
    assert float(fact("Quadratic kappa", said)) > 0.7
    page = (tmp_path / "r.html").read_text()
    assert "Table 4, by patient" in page and "Table 4, leave-one-ROI-out" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 4
    assert "&lt;script&gt;" in page and "<script" not in page
    assert "used in fitting" in page and "SECRET" not in page


def test_a_model_without_its_record_and_a_damaged_file(hospital, tmp_path):
    model = shutil.copytree(hospital / "model", tmp_path / "model")
    (model / "cohort.json").unlink()
    shutil.copy(hospital / "dicom" / "20.dcm", tmp_path)
    (tmp_path / "cut.dcm").write_bytes((hospital / "dicom" / "21.dcm").read_bytes()[:-5000])
    labels = write_labels(tmp_path / "labels.csv", [20, 21])
    command = ("evaluate", "density", labels, "--model", model, "--out", tmp_path / "r.html")

    refused = senonode(*command)
    assert refused.returncode == 1 and "--assume-new" in refused.stderr
    assert senonode(*command, "--assume-new").returncode == 1
    page = (tmp_path / "r.html").read_text()
    assert "it was not checked" in page and "Left out" in page and "Not run." in page


def test_a_model_is_never_overwritten(hospital):
    again = senonode("train", "density", hospital / "labels.csv", "--out", hospital / "model")
    assert again.returncode == 2 and "exists already" in again.stderr


def test_a_site_lesion_model_still_knows_what_the_shipped_outliner_saw(tmp_path):
    images = real_data("ultrasound/bus-bra")
    header, *rows = (images / "labels.csv").read_text().splitlines(keepends=True)
    (tmp_path / "fit.csv").write_text(header + "".join(rows[:60:2]))
    (tmp_path / "test.csv").write_text(header + "".join(rows[100:104]))
    succeeds("train", "lesion", tmp_path / "fit.csv", images, "--out", tmp_path / "model")
    options = ("--model", tmp_path / "model", "--out", tmp_path / "r.html")
    said = succeeds("evaluate", "lesion", tmp_path / "test.csv", images, *options)
    assert fact("Patients new to the model", said) == "0"
