"""Whole nodes, in processes of their own."""

import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from senonode import phantoms
from senonode.demo.pacs import send_files
from tests.support.faults import children, run_trial
from tests.support.needs import program
from tests.support.node import Node, mammograms, save, senonode, wait_for

SECRETS = {"PatientName": "Zyxwvutsrq", "PatientID": "QQ7654321", "AccessionNumber": "XX1234567"}


def get(url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=60, **options)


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


def test_jobs_pending_across_an_upgrade_finish(tmp_path, pacs):
    pacs.set_mood("down")
    with Node(tmp_path, pacs=pacs.address) as node:
        node.send([phantoms.ultrasound_image()])
        wait_for(lambda: node.events("step.error"))
        node.process.kill()
    # Another release: a new version, and other source in the workflows, which DBOS would hash.
    release = tmp_path / "release" / "senonode"
    shutil.copytree(Path(phantoms.__file__).parent, release)
    (release / "__init__.py").write_text('__version__ = "99.0"\n')
    source = (release / "workflow.py").read_text()
    assert "deliver_step(destination)\n" in source
    (release / "workflow.py").write_text(
        source.replace("deliver_step(destination)\n", "deliver_step(str(destination))\n")
    )
    pacs.set_mood("well")
    with Node(tmp_path, pacs=pacs.address, popen={"cwd": release.parent}) as node:
        assert node.ready["version"] == "99.0"
        node.settle()
    assert len(pacs.received) == 2


@contextmanager
def small_disk(folder):
    folder.mkdir()
    mount = [program("mount"), "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs (root)")
    try:
        yield folder
    finally:
        subprocess.run([program("umount"), "--lazy", folder], check=True)


@pytest.mark.parametrize("reserve_mb", [0, 8])
def test_a_full_disk_refuses_and_the_node_recovers(tmp_path, pacs, reserve_mb):
    settings = {"pacs": pacs.address, "reserve_mb": reserve_mb, "quiet_seconds": 2, "http_port": 0}
    with (
        small_disk(tmp_path / "disk") as disk,
        Node(tmp_path, data_dir=disk / "data", **settings) as node,
    ):
        assert node.send([phantoms.ultrasound_image(1)]) == [0]
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(41 << 20))
        assert node.send(mammograms(2)) == [0xA700] * 4
        assert get(f"{node.url}/readyz").status_code == (503 if reserve_mb else 200)
        wait_for(lambda: any('.error"' in line for line in node.lines))
        (disk / "filler").unlink()
        assert node.send(mammograms(2)) == [0] * 4
        node.settle()
        assert len({report.SOPInstanceUID for report in pacs.received}) == 5


def test_nothing_is_lost_through_kills_and_a_bad_pacs(tmp_path):
    tally = run_trial(tmp_path, studies=16, kills=5)
    assert (tally.lost, tally.duplicated, tally.misfiled) == (0, 0, 0)
    assert tally.reports >= 44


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
