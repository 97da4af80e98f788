"""Nothing leaves the machine but for a configured destination, whichever library would send it.

Each program runs in a network that has only loopback, under strace, with an empty home and none of
the variables by which libraries notice CI and keep quiet.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from senonode import phantoms
from senonode.config import Peer
from senonode.demo.pacs import SmallPacs, send_files
from tests.support.needs import program
from tests.support.node import mammograms, save, wait_for, write_config
from tests.support.orthanc import listening, private_network

PYTHON_API = """
from senometry.density import DensityModel
from senometry.images import Mammogram, Sonogram
from senometry.lesion import LesionModel
from senonode import phantoms

pixels = phantoms.mammography_study(views=[("R", "CC")])[0].pixel_array * 16
DensityModel.load().read(Mammogram(pixels=pixels, spacing_mm=(0.2, 0.2), laterality="R", view="CC"))
LesionModel.load().read(Sonogram(pixels=phantoms.ultrasound_image().pixel_array))
"""
CHILD_THAT_CALLS = """
import os, socket
if os.fork():
    os.wait()
else:
    socket.create_connection({address})
    os.mkdir(os.path.expanduser("~/id"))
"""


class Watch:
    """Runs Python, and tells what it and its children tried to reach or left in the home."""

    def __init__(self, folder):
        self.trace, self.home = folder / "trace", folder / "home"
        self.home.mkdir()

    def start(self, *arguments):
        calls = "trace=connect,sendto,sendmsg,sendmmsg"
        strace = [program("strace"), "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", self.trace]
        environment = {"HOME": self.home, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        return subprocess.Popen([*strace, sys.executable, *arguments], env=environment)

    def run(self, *arguments):
        assert self.start(*arguments).wait(300) == 0

    def reached(self):
        # Port 0 is no destination: the C library sorts the machine's own addresses that way.
        pattern = r'sin6?_port=htons\(([1-9]\d*)\)[^"]*"([^"]+)"'
        return {(host, int(port)) for port, host in re.findall(pattern, self.trace.read_text())}

    def left_at_home(self):
        return list(self.home.rglob("*"))


@pytest.fixture
def watch(tmp_path):
    with private_network():
        yield Watch(tmp_path)


@pytest.fixture
def files(tmp_path):
    return save([*mammograms(), phantoms.ultrasound_image(2)], tmp_path / "images")


def test_the_watch_sees_what_a_child_process_does(watch):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        address = mock.getsockname()
        watch.run("-c", CHILD_THAT_CALLS.format(address=address))
    assert (watch.reached(), watch.left_at_home()) == ({address}, [Path(watch.home, "id")])


def test_the_python_api_reaches_nothing(watch):
    watch.run("-c", PYTHON_API)
    assert (watch.reached(), watch.left_at_home()) == (set(), [])


def test_analyze_reaches_nothing(watch, files, tmp_path):
    watch.run("-m", "senonode", "analyze", *files, "--out", tmp_path / "reports")
    assert len(list((tmp_path / "reports").iterdir())) == 5
    assert (watch.reached(), watch.left_at_home()) == (set(), [])


def test_a_node_reaches_only_its_pacs(watch, files, tmp_path):
    with SmallPacs() as pacs:
        config = write_config(tmp_path, pacs=pacs.address, port=11112, http_port=8080)
        with watch.start("-m", "senonode", "serve", "--config", config) as tracer:
            try:
                wait_for(lambda: listening(11112), 300)
                assert set(send_files(Peer("SENONODE", "127.0.0.1", 11112), files)) == {0}
                wait_for(lambda: len(pacs.received) == 5)
                with requests.Session() as http:
                    http.trust_env = False
                    for page in ("login", "metrics"):
                        assert http.get(f"http://127.0.0.1:8080/{page}", timeout=60).ok
            finally:
                node = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text()
                os.kill(int(node), signal.SIGTERM)
    assert (watch.reached(), watch.left_at_home()) == ({("127.0.0.1", pacs.port)}, [])
