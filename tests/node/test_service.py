"""Whole nodes, in processes of their own."""

import http.client
import json
import re
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import requests

from senonode import phantoms
from senonode.demo.pacs import send_files
from tests.support.dicom import changed
from tests.support.disks import full, small_disk
from tests.support.faults import children
from tests.support.hospital import views
from tests.support.node import Node, get, mammograms, save, senonode, wait_for
from tests.support.trial import Case, judge, run_trial

SECRETS = {"PatientName": "Zyxwvutsrq", "PatientID": "QQ7654321", "AccessionNumber": "XX1234567"}


def test_a_node_at_work(tmp_path, pacs):
    """One node, since each takes seconds to start."""
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        address = f"STALLED@127.0.0.1:{stalled.getsockname()[1]}"
        destinations = [{"name": "stalled", "address": address, "timeout_seconds": 600}]
        with Node(tmp_path, pacs=pacs.address, destinations=destinations, http_port=0) as node:
            images = [*mammograms(**SECRETS), phantoms.ultrasound_image(2, **SECRETS)]
            images[0].PixelData = images[0].PixelData[:1000]
            node.send(images)
            # A stalled destination holds up no other.
            wait_for(lambda: len(node.events("delivery.done")) == 5)
            (failure,) = node.events("image.failed")
            assert failure["file"] == images[0].SOPInstanceUID and failure["cause"]

            assert get(f"{node.url}/healthz").ok and get(f"{node.url}/readyz").ok
            metrics = get(f"{node.url}/metrics").text
            assert 'senonode_deliveries{destination="stalled",state="pending"} 5.0' in metrics
            assert 'senonode_objects_total{outcome="stored"} 5.0' in metrics
            rules = (Path(__file__).parents[2] / "deploy" / "alerts.yaml").read_text()
            for name in set(re.findall(r"senonode_\w+", rules)):
                assert f"# HELP {name} " in metrics
            status = node.run("status", "--json").stdout
            assert json.loads(status)["images"] == {"analysed": 4, "failed": 1}

            second = node.run("serve")
            assert second.returncode == 2 and "Another node is running" in second.stderr
            trail = node.run("audit").stdout
            assert {json.loads(line)["action"] for line in trail.splitlines()} == {
                "sent",
                "received",
            }
            workers = children(node.process.pid)
            node.process.kill()
    wait_for(lambda: not any(running(worker) for worker in workers))

    data = tmp_path / "data"
    paths = [data, *data.rglob("*")]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    jobs = b"".join(path.read_bytes() for path in data.glob("jobs.sqlite*")).decode("latin-1")
    assert "deliver-stalled" in jobs
    public = "".join([*node.lines, metrics, status, trail, jobs, *map(str, paths)])
    assert [secret for secret in SECRETS.values() if secret in public] == []
    assert all(json.loads(line)["event"] for line in node.lines)


def running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def test_sigterm_lets_a_sender_finish_and_reports_the_study(tmp_path, pacs):
    with Node(tmp_path, pacs=pacs.address, quiet_seconds=600) as node:
        sending = send_files(node.address, save(mammograms(), tmp_path / "in"))
        assert next(sending) == 0
        node.process.send_signal(signal.SIGTERM)
        wait_for(lambda: node.events("node.draining"))
        assert list(sending) == [0] * 3
        assert node.process.wait(60) == 0
    assert len(pacs.received) == 3


def test_work_that_was_open_under_another_release_finishes(tmp_path, pacs):
    pacs.set_mood("down")
    with Node(tmp_path, pacs=pacs.address) as node:
        node.send([phantoms.ultrasound_image()])
        wait_for(lambda: node.events("step.error"))
        node.process.kill()
    with closing(sqlite3.connect(tmp_path / "data" / "jobs.sqlite")) as jobs, jobs:
        older = "UPDATE workflow_status SET application_version = '1' WHERE name = 'deliver'"
        assert jobs.execute(older).rowcount == 1
    pacs.set_mood("well")
    with Node(tmp_path, pacs=pacs.address) as node:
        node.settle()
    assert len(pacs.received) == 2


def test_a_damaged_workflow_database_is_rebuilt_at_the_start_and_at_work(tmp_path, pacs):
    jobs = tmp_path / "data" / "jobs.sqlite"
    jobs.parent.mkdir()
    jobs.write_bytes(b"SQLite format 3\0" + bytes(range(256)) * 99)
    with Node(tmp_path, pacs=pacs.address) as node:
        assert len(node.events("workflows.rebuilt")) == 1
        # The dispatcher meets the first loss, and only DBOS's own threads meet the second.
        for seed, table in enumerate(("workflow_status", "operation_outputs")):
            with closing(sqlite3.connect(jobs)) as connection:
                connection.execute(f"DROP TABLE {table}")
            node.send([phantoms.ultrasound_image(seed)])
            node.settle(200)
        assert len(node.events("workflows.rebuilt")) == 3
    assert len(pacs.received) == 4


def test_a_full_disk_refuses_and_the_node_recovers(tmp_path, pacs):
    settings = {"pacs": pacs.address, "reserve_mb": 0, "quiet_seconds": 2, "http_port": 0}
    with (
        small_disk(tmp_path / "disk", 40) as disk,
        Node(tmp_path, data_dir=disk / "data", **settings) as node,
    ):
        assert node.send([phantoms.ultrasound_image(1)]) == [0]
        with full(disk):
            assert node.send(mammograms(2)) == [0xA700] * 4
            assert "disk full" in get(f"{node.url}/readyz").json()["obstacles"]
            wait_for(lambda: any('.error"' in line for line in node.lines))
        assert node.send(mammograms(2)) == [0] * 4
        node.settle()
        assert len({report.SOPInstanceUID for report in pacs.received}) == 5
        assert "No space left" in node.run("status").stdout


def test_nothing_is_lost_doubled_or_misfiled_through_one_fault_of_each_kind(tmp_path):
    tally = run_trial(tmp_path, studies=36, faults=12, corrected_share=0.5)
    assert (tally.lost, tally.doubled, tally.misfiled) == ([], [], [])
    assert (len(tally.faults), tally.corrections) == (12, 18) and tally.refused


def test_the_trials_judge_sees_each_kind_of_harm(hospital, pacs, ris):
    hospital.feed(views("A"))
    right = [Case("A", "d", [])]
    assert judge(right, pacs.received, ris) == ([], [], [])
    assert judge([Case("B", "d", [])], pacs.received, ris) == (["B"], [], ["A"])
    assert judge(right, [], ris) == (["A"], [], [])
    twin = changed(pacs.received[0], SOPInstanceUID="2.25.2")
    assert judge(right, [*pacs.received, twin], ris) == ([], ["A"], [])


def test_the_console_over_tls(tmp_path, pacs, certificates):
    tls = {"certificate": certificates / "node.crt", "key": certificates / "node.key"}
    with Node(tmp_path, pacs=pacs.address, http_port=0, http_tls=tls) as node:
        assert get(node.url.replace("http:", "https:"), verify=certificates / "ca.crt").ok
        with pytest.raises(requests.ConnectionError):
            get(node.url)


def test_behind_a_proxy_others_get_only_the_probes(tmp_path, pacs):
    with Node(tmp_path, pacs=pacs.address, http_port=0, http_proxies=["127.0.0.9"]) as node:
        assert get(node.url, headers={"X-Forwarded-For": "127.0.0.9"}).status_code == 403
        assert get(f"{node.url}/healthz").ok
        address = ("127.0.0.1", node.ready["http_port"])
        proxy = http.client.HTTPConnection(*address, source_address=("127.0.0.9", 0))
        proxy.request("GET", "/login")
        assert proxy.getresponse().status == 200
        proxy.close()


def test_the_demo_shows_both_results(tmp_path):
    shown = senonode("demo", "--out", tmp_path, cwd=tmp_path)
    assert shown.returncode == 0, shown.stderr
    for words in ("phantom", "Breast composition", "Probability of cancer", "demo --console"):
        assert words in shown.stdout
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["serve"], "nowhere to go"),
        (["serve", "--pacs", "A@127.0.0.1:1", "--host", "0.0.0.0"], "[[senders]]"),
        (["worker", "--pacs", "A@127.0.0.1:1"], "needs database_url"),
        (["status"], "no records"),
    ],
)
def test_wrong_usage_is_explained_and_creates_nothing(tmp_path, arguments, words):
    ended = senonode(*arguments, cwd=tmp_path)
    assert ended.returncode == 2 and words in ended.stderr
    assert list(tmp_path.iterdir()) == []
