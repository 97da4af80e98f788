import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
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


# For each alert, a series, minute by minute for four hours, that is well and one that is not.
SERIES = {
    "SenonodeDown": ('up{job="senonode"}', "1x238 0 0", "1x230 0x10"),
    "SenonodeNotReady": ("senonode_ready", "1x238 0 0", "1x230 0x10"),
    "SenonodeTurnsSendersAway": (
        'senonode_refusals_total{refused="association"}',
        "0x235 1x5",
        "0x200 1+1x40",
    ),
    "SenonodeRefusesImages": ('senonode_objects_total{outcome="no-room"}', "7x240", "7x235 8x5"),
    "SenonodeDiskLow": ("senonode_spool_free_bytes", "11e9x240", "9e9x240"),
    "SenonodeAnalysisBehind": ("senonode_analysis_wait_seconds", "300x240", "900x240"),
    "SenonodeDeliveryStalled": ("senonode_delivery_wait_seconds", "900x240", "2000x240"),
    "SenonodeDeliveryFailed": ('senonode_deliveries{state="failed"}', "0x240", "1x240"),
    "SenonodeNewFailures": ('senonode_images{status="failed"}', "5x240", "5x220 6x20"),
    "SenonodeReviewOutdated": ("senonode_reviews_outdated", "1x200 0x40", "0x235 1x5"),
    "SenonodeStudiesUnfetched": ("senonode_studies_unfetched", "0x180 1x60", "1x240"),
    "SenonodeDensityMixShifted": ("senonode_density_mix_shifted", "0x230 1x10", "1x240"),
}
ROUTINE = {
    'senonode_objects_total{outcome="stored"}': "0+9x240",
    'senonode_refusals_total{refused="context"}': "0+1x240",
    'senonode_deliveries{state="delivered"}': "0+9x240",
    'senonode_images{status="skipped"}': "0+1x240",
    'up{job="another"}': "0x240",
}


@pytest.mark.parametrize("troubled", [False, True])
def test_each_alert_fires_on_its_trouble_and_on_nothing_else(tmp_path, troubled):
    rules = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == set(SERIES)
    trials = []
    for alert, (name, well, ill) in SERIES.items():
        series = ROUTINE | {name: ill if troubled else well}
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if troubled else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        trials.append(
            {
                "interval": "1m",
                "input_series": [{"series": k, "values": v} for k, v in series.items()],
                "promql_expr_test": [{"expr": query, "eval_time": "4h", "exp_samples": firing}],
            }
        )
    plan = {"rule_files": [str(DEPLOY / "alerts.yaml")], "tests": trials}
    (tmp_path / "trials.yaml").write_text(yaml.safe_dump(plan))
    run(program("promtool"), "test", "rules", tmp_path / "trials.yaml")


def test_the_unit_lets_the_node_write_where_the_example_settings_say():
    unit, example = (DEPLOY / "senonode.service").read_text(), DEPLOY / "senonode.toml"
    (places,) = re.findall(r"(?m)^ReadWritePaths=(.*)", unit)
    (state,) = re.findall(r"(?m)^StateDirectory=(.*)", unit)
    writable = [*(place.lstrip("-") for place in places.split()), f"/var/lib/{state}"]
    folders = re.findall(r'(?m)^#?(?:data|spool)_dir = "(.*)"', example.read_text())
    assert len(folders) == 2
    assert all(any(map(Path(folder).is_relative_to, writable)) for folder in folders)
