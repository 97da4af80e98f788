"""The node through C-STORE."""

import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import psutil
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from benchmarks.rig import Rig, copies, full_size, rig, send
from benchmarks.timing import RUNS, compare, repeated, seconds, show
from senonode import phantoms
from tests.support.dicom import real_lesion_image, real_mammography_study
from tests.support.needs import DATA
from tests.support.orthanc import orthanc, server

BATCH = 8


def whole_job(folder: Path) -> None:
    """First byte sent to last report stored, beside a server that only stores."""
    study, ours, theirs = full_size(), [], []
    storescp = [sys.executable, "-m", "pynetdicom", "storescp", "-od", folder / "stored", 4400]
    with rig(folder) as node, server(storescp, 4400):
        for _ in range(RUNS + 1):
            paths = copies(study, BATCH, folder / "in")
            ours.append(node.job(paths, 3 * BATCH) / BATCH)
            theirs.append(seconds(lambda paths=paths: send("ANY", 4400, paths)) / BATCH)
    compare("a study", ours[1:], "pynetdicom storescp", theirs[1:], "2 times as long")


def intake(folder: Path) -> None:
    """Three views a study, so that the node only stores, as Orthanc does."""
    study = full_size()[:3]
    with (
        rig(folder) as node,
        orthanc(folder / "orthanc", MaximumPduLength=131072, DicomThreadsCount=8),
    ):
        (peer,) = [each for each in psutil.Process().children() if each.name() == "Orthanc"]
        receivers = {
            "SENONODE": (node.node.address.port, psutil.Process(node.node.process.pid)),
            "ORTHANC": (4242, peer),
        }
        for senders in (1, 8):
            wall, cpu, disk = defaultdict(list), defaultdict(list), []
            for _ in range(RUNS):
                paths = copies(study, 16, folder / "in")
                size = len(paths) // senders
                batches = [paths[at : at + size] for at in range(0, len(paths), size)]
                for title, (port, process) in receivers.items():
                    before = sum(process.cpu_times()[:2])
                    wall[title].append(seconds(partial(send, title, port, *batches)) / len(paths))
                    cpu[title].append((sum(process.cpu_times()[:2]) - before) / len(paths))
                disk.append(seconds(partial(_copy_durably, batches, folder)) / len(paths))
            show(f"the disk alone, {senders} copying", disk)
            for what, times in (("an image", wall), ("CPU time an image", cpu)):
                ours, theirs = times["SENONODE"], times["ORTHANC"]
                target = "2 times as fast" if times is wall else ""
                compare(f"{what}, {senders} sending", ours, "Orthanc", theirs, target)


def latency(folder: Path) -> None:
    """Last image received to last report stored."""
    study = full_size()
    with rig(folder / "a") as node:
        mammograms = _after_last_image(node, study, 3)
    with rig(folder / "b", quiet_seconds=0) as node:
        ultrasound = _after_last_image(node, [phantoms.ultrasound_image()], 2)
    paths = copies(study, 1, folder / "in")

    def read_and_window() -> None:
        for dataset in map(dcmread, paths):
            apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)

    peer = repeated(read_and_window)
    compare("four views", mammograms, "pydicom reads and windows", peer, "4 times as long")
    compare("an ultrasound image", ultrasound, "four views", mammograms, "3 times as fast")


def inputs(folder: Path) -> None:
    """First byte sent to last report stored, for one study on an idle node."""
    study = full_size()
    cases = {
        "four views, 1914 x 2294": study,
        "four views, 3328 x 4096": full_size(4096, 3328),
        "a loop of 300 frames": [phantoms.ultrasound_image(frames=300)],
    }
    if DATA.exists():
        cases["four real views"] = real_mammography_study()
        cases["a real ultrasound image"] = [real_lesion_image()]
    quiet = 0.25
    with rig(folder, quiet_seconds=quiet) as node:
        for name, images in cases.items():
            reports, waited = (2, quiet) if images[0].Modality == "US" else (3, 0)
            times = [
                node.job(copies(images, 1, folder / "in"), reports) - waited
                for _ in range(RUNS + 1)
            ]
            show(name, times[1:])


def _copy_durably(batches: list[list[Path]], folder: Path) -> None:
    """The least that any receiver must do: write each file and sync it."""

    def copy(batch: list[Path]) -> None:
        for path in batch:
            with NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(path.read_bytes())
                file.flush()
                os.fsync(file.fileno())

    with ThreadPoolExecutor(len(batches)) as threads:
        list(threads.map(copy, batches))


def _after_last_image(node: Rig, study: list[Dataset], reports: int) -> list[float]:
    times = []
    for _ in range(2 * RUNS + 1):
        paths = copies(study, 1, node.node.folder / "in")
        time.sleep(0.5)
        node.send(paths)
        node.wait(reports)
        stored = time.time()
        # The log line is written just before the acknowledgement.
        last = node.node.events("image.received")[-1]["time"]
        times.append(stored - datetime.fromisoformat(last).timestamp())
    return times[1:]
