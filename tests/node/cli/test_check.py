import subprocess
import sys
from datetime import date

import pytest

from senonode import phantoms
from tests.support.faults import free_port
from tests.support.node import mammograms, save, senonode, write_config


def test_it_names_a_missing_model_and_a_silent_destination_and_creates_nothing(tmp_path):
    config = write_config(tmp_path, pacs=f"A@127.0.0.1:{free_port()}", density={"model": tmp_path})
    checked = senonode("check", "--config", config)
    assert checked.returncode == 1
    assert "FAILED  models" in checked.stdout and "takes no connection" in checked.stdout
    assert list(tmp_path.iterdir()) == [config]


AS_NOBODY = """
import os, pathlib, sys
from senonode.records.folder import check_writable
os.setuid(65534) if os.geteuid() == 0 else None
check_writable(pathlib.Path("/usr/senonode/data"))
"""


def test_a_folder_that_the_user_cannot_make_fails():
    ended = subprocess.run([sys.executable, "-c", AS_NOBODY], capture_output=True, text=True)
    assert "SetupError: Cannot write to /usr: Permission denied." in ended.stderr


@pytest.fixture
def config(tmp_path):
    pacs = {"address": "A@127.0.0.1:1"}
    return write_config(
        tmp_path,
        senders=[{"ae_title": title, "address": "127.0.0.1"} for title in ("PACS", "VAN")],
        destinations=[
            {"name": "archive", **pacs},
            {"name": "van", "senders": ["VAN"], **pacs},
            {"name": "north", "institutions": ["north  clinic"], **pacs},
            {"name": "signed", "send": "signed", **pacs},
            {"name": "ris", "kind": "hl7", "host": "127.0.0.1", "port": 1},
        ],
    )


def test_it_says_what_would_become_of_files_and_where_results_would_go(tmp_path, config):
    old = mammograms(StudyDate="20140102", InstitutionName="North Clinic")[0]
    recent = phantoms.ultrasound_image(2, StudyDate=f"{date.today():%Y%m%d}")
    liver = phantoms.ultrasound_image(3, BodyPartExamined="LIVER")
    paths = save([old, recent, liver], tmp_path / "in")
    checked = senonode("check", *paths, "--config", config)
    assert checked.returncode == 0, checked.stderr
    density, lesion, skipped = checked.stdout.split(str(tmp_path))[1:]
    assert "analysed for density" in density and "would be skipped" in skipped
    for words in (
        "go to archive",
        "not go to van",
        "would go to north",
        "Only signed",
        "older than",
    ):
        assert words in density
    assert "would go to ris" in lesion and "not go to north" in lesion
    assert not (tmp_path / "data").exists()

    (tmp_path / "text.dcm").write_text("no image")
    checked = senonode(
        "check", paths[0], tmp_path / "text.dcm", "--sender", "VAN", "--config", config
    )
    assert checked.returncode == 1
    assert "would go to van" in checked.stdout and "text.dcm: would fail" in checked.stdout


@pytest.mark.parametrize("option", ["--sender", "--called"])
def test_it_says_when_the_association_would_be_rejected(config, option):
    checked = senonode("check", config, option, "OTHER", "--config", config)
    assert checked.returncode == 1 and "would be rejected" in checked.stdout
