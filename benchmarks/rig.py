"""Inputs, a sender, and a node with a PACS to report to."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from pydicom import Dataset
from pydicom.uid import generate_uid

from senonode import phantoms
from tests.support.needs import program
from tests.support.node import Node, save
from tests.support.orthanc import server

PACS_PORT = 4300


def full_size(rows: int = 2294, columns: int = 1914) -> list[Dataset]:
    """A four-view phantom, by default of a Senographe 2000D's size."""
    return phantoms.mammography_study(1, rows=rows, columns=columns)


def copies(study: Sequence[Dataset], count: int, folder: Path) -> list[Path]:
    """Write a study ``count`` times, each under UIDs of its own, to an emptied folder."""
    shutil.rmtree(folder, ignore_errors=True)
    paths = []
    for number in range(count):
        study_uid, series_uid = generate_uid(), generate_uid()
        for image in study:
            image.StudyInstanceUID, image.SeriesInstanceUID = study_uid, series_uid
            image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        paths += save(study, folder / str(number))
    # Or the next fsync would pay for these writes.
    os.sync()
    return paths


def send(title: str, port: int, *batches: Sequence[Path], options: Sequence[str] = ()) -> None:
    """Send with DCMTK, one storescu for each batch, all at once."""
    command = [program("storescu"), "-R", *options, "-aec", title, "127.0.0.1", str(port)]
    senders = [subprocess.Popen([*command, *batch]) for batch in batches]
    assert {sender.wait() for sender in senders} == {0}


def megabytes(pid: int) -> float:
    """The resident memory of a process and its workers, summed, so shared pages count twice."""
    total = 0
    with suppress(psutil.Error):
        main = psutil.Process(pid)
        for process in (main, *main.children(recursive=True)):
            total += process.memory_info().rss
    return total / 2**20


class Rig:
    def __init__(self, node: Node, received: Path) -> None:
        self.node, self.received = node, received

    def send(self, *batches: Sequence[Path], options: Sequence[str] = ()) -> None:
        send("SENONODE", self.node.address.port, *batches, options=options)

    def wait(self, reports: int) -> None:
        """Return when the PACS has stored this many more objects."""
        deadline = time.monotonic() + 900
        while reports > 0:
            assert time.monotonic() < deadline, self.node.lines[-5:]
            for path in list(self.received.iterdir()):
                path.unlink()
                reports -= 1
            time.sleep(0.002 if reports <= 3 else 0.02)

    def job(self, paths: Sequence[Path], reports: int, options: Sequence[str] = ()) -> float:
        """Seconds from the first byte sent to the last report stored."""
        start = time.perf_counter()
        self.send(paths, options=options)
        self.wait(reports)
        elapsed = time.perf_counter() - start
        self.node.settle()
        assert not self.node.events("image.failed") and not self.node.events("study.skipped")
        return elapsed

    def megabytes(self) -> float:
        return megabytes(self.node.process.pid)

    @contextmanager
    def peak_megabytes(self) -> Iterator[list[float]]:
        samples, ended = [self.megabytes()], threading.Event()

        def sample() -> None:
            while not ended.wait(0.02):
                samples.append(self.megabytes())

        threading.Thread(target=sample, daemon=True).start()
        try:
            yield samples
        finally:
            ended.set()


@contextmanager
def rig(folder: Path, **settings: Any) -> Iterator[Rig]:
    """A node with default models and outputs that reports to DCMTK's storescp."""
    received = folder / "received"
    received.mkdir(parents=True)
    defaults = {"pacs": f"PACS@127.0.0.1:{PACS_PORT}", "workers": 2, "quiet_seconds": 600}
    storescp = [program("storescp"), "--max-pdu", 131072, "-od", received, PACS_PORT]
    with server(storescp, PACS_PORT), Node(folder, **defaults | settings) as node:
        yield Rig(node, received)
