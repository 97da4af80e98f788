import os
import subprocess
import sys
from pathlib import Path

import yaml

from senonode.config import load_settings
from tests.support.needs import program

DEPLOY = Path(__file__).parents[1] / "deploy"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "senonode.service"
    text = (DEPLOY / unit.name).read_text()
    unit.write_text(text.replace("/opt/senonode/bin/senonode", sys.executable))
    assert unit.name not in run(program("systemd-analyze"), "verify", unit).stderr
    run(program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)


def test_the_compose_file_is_valid_and_its_settings_start_a_node(monkeypatch):
    passwords = {"POSTGRES_PASSWORD": "a", "ORTHANC_PASSWORD": "b"}
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config"]
    services = yaml.safe_load(run(*command, env=os.environ | passwords).stdout)["services"]
    for variable, value in services["senonode"]["environment"].items():
        monkeypatch.setenv(variable, value)
    settings = load_settings()
    settings.check_serving()
    orthanc = services["orthanc"]["networks"]["default"]["ipv4_address"]
    assert str(settings.senders[0].address) == f"{orthanc}/32"


def test_the_alert_rules_are_valid():
    assert (
        "8 rules found" in run(program("promtool"), "check", "rules", DEPLOY / "alerts.yaml").stdout
    )
