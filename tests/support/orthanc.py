"""A real Orthanc, in a network namespace of its own because it listens on every interface."""

import ctypes
import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import pydicom
import pytest
import requests

from tests.support.needs import program
from tests.support.node import wait_for

ROUTE = Path(__file__).parents[2] / "deploy" / "orthanc-route.lua"
_CLONE_NEWNET = 0x40000000
_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


@contextmanager
def private_network():
    """Move this thread, and all that it starts, to a network that has only loopback."""
    ip = program("ip")
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(_CLONE_NEWNET):
            pytest.skip("needs the right to make a network namespace (root)")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(outside.fileno(), _CLONE_NEWNET) == 0


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server(command, port, **options):
    """Run a program until the block ends. Call it inside ``private_network``."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    environment = os.environ | {"TCP_NODELAY": "1"}
    # What it starts inherits its sockets, and so is ended with it, as a service manager would.
    options |= {"env": environment, "process_group": 0}
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            wait_for(lambda: listening(port))
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Orthanc:
    address = "ORTHANC@127.0.0.1:4242"
    url = "http://127.0.0.1:8042"

    def __init__(self):
        self.http = requests.Session()
        self.http.trust_env = False

    def get(self, path):
        response = self.http.get(self.url + path, timeout=60)
        response.raise_for_status()
        return response

    def upload(self, path):
        self.http.post(f"{self.url}/instances", path.read_bytes(), timeout=60).raise_for_status()

    def store(self, datasets):
        for dataset in datasets:
            dataset.save_as(file := BytesIO(), enforce_file_format=True)
            self.http.post(f"{self.url}/instances", file.getvalue(), timeout=60).raise_for_status()

    def delete(self, dataset):
        (found,) = self.http.post(
            f"{self.url}/tools/lookup", dataset.SOPInstanceUID, timeout=60
        ).json()
        self.http.delete(self.url + found["Path"], timeout=60).raise_for_status()

    def locate_node(self, port):
        """Tell Orthanc on which port SENONODE listens."""
        entry = ["SENONODE", "127.0.0.1", port]
        self.http.put(f"{self.url}/modalities/senonode", json=entry, timeout=60).raise_for_status()

    def reports(self):
        """What senonode has made."""
        query = {"Level": "Instance", "Query": {"Manufacturer": "senonode"}}
        ids = self.http.post(f"{self.url}/tools/find", json=query, timeout=60).json()
        return [pydicom.dcmread(BytesIO(self.get(f"/instances/{i}/file").content)) for i in ids]


@contextmanager
def orthanc(folder, **configuration):
    """It knows the node as SENONODE on port 11112. Call it inside ``private_network``."""
    executable = program("Orthanc")
    if not _PLUGIN.exists():
        pytest.skip("needs Orthanc's DICOMweb plugin")
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "Plugins": [str(_PLUGIN)],
        "DicomModalities": {"senonode": ["SENONODE", "127.0.0.1", 11112]},
    }
    (folder / "orthanc.json").write_text(json.dumps(defaults | configuration))
    with (
        (folder / "log").open("a") as log,
        server([executable, folder / "orthanc.json"], 8042, stderr=log),
    ):
        wait_for(lambda: listening(4242))
        yield Orthanc()
