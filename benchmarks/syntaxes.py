"""The node on real images as archives send them: compressed, many at once, or one by one."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
from pydicom import Dataset, uid

from benchmarks.rig import Rig, copies, rig, send
from benchmarks.timing import RUNS, compare, seconds, show
from senonode.demo.pacs import send_files
from tests.support.dicom import encoded, labels, real_lesion_image, real_mammography_study
from tests.support.orthanc import server

STUDIES = 8
STORE_PORT = 4400
# With storescu's option for each. It does not know HTJ2K, which pynetdicom sends instead.
SYNTAXES = {
    "uncompressed": (uid.ExplicitVRLittleEndian, []),
    "JPEG lossless": (uid.JPEGLosslessSV1, ["-xs"]),
    "JPEG-LS": (uid.JPEGLSLossless, ["-xt"]),
    "JPEG 2000": (uid.JPEG2000Lossless, ["-xv"]),
    "HTJ2K": (uid.HTJ2KLossless, None),
}


def by_syntax(folder: Path) -> None:
    """First byte sent to last report stored, against only storing the uncompressed study."""
    study = real_mammography_study()
    storescp = [sys.executable, "-m", "pynetdicom", "storescp", "-od", folder / "out", STORE_PORT]
    with rig(folder) as node, server(storescp, STORE_PORT):
        plain = copies(study, STUDIES, folder / "plain")
        for name, (syntax, options) in SYNTAXES.items():
            coded, ours, theirs = [encoded(image, syntax) for image in study], [], []
            for _ in range(RUNS + 1):
                ours.append(_job(node, copies(coded, STUDIES, folder / "in"), options) / STUDIES)
                theirs.append(seconds(lambda: send("ANY", STORE_PORT, plain)) / STUDIES)
            compare(f"four views, {name}", ours[1:], "storescp", theirs[1:], "2 times as long")


def examination(folder: Path) -> None:
    """Twenty real ultrasound images on one association, less the quiet period."""
    images, quiet = _scans(20), 0.5
    with rig(folder, quiet_seconds=quiet) as node:
        times = [node.job(copies(images, 1, folder / "in"), 2) - quiet for _ in range(RUNS + 1)]
    show("20 ultrasound images", times[1:])


def one_by_one(folder: Path) -> None:
    """The node's CPU time when each image arrives after the one before has been assessed."""
    with rig(folder, quiet_seconds=0) as node:
        node.job(copies(_scans(1), 1, folder / "in"), 2)
        for count in (5, 10, 20):
            paths = copies(_scans(count), 1, folder / "in")
            before = _cpu_seconds(node)
            for path in paths:
                node.send([path])
                node.node.settle()
            spent = _cpu_seconds(node) - before
            show(
                f"{count} images", f"{spent:.2f} CPU s, {1000 * spent / count:.0f} ms each", "flat"
            )
        assert not node.node.events("image.failed")


def _job(node: Rig, paths: Sequence[Path], options: Sequence[str] | None) -> float:
    if options is not None:
        return node.job(paths, 3 * STUDIES, options)
    start = time.perf_counter()
    assert set(send_files(node.node.address, paths)) == {0}
    node.wait(3 * STUDIES)
    elapsed = time.perf_counter() - start
    node.node.settle()
    assert not node.node.events("image.failed")
    return elapsed


def _scans(count: int) -> list[Dataset]:
    rows = labels("ultrasound/breast-lesions-usg")[:count]
    return [real_lesion_image(row["file"].stem, index=index) for index, row in enumerate(rows)]


def _cpu_seconds(node: Rig) -> float:
    main = psutil.Process(node.node.process.pid)
    times = [process.cpu_times() for process in (main, *main.children(recursive=True))]
    return sum(each.user + each.system for each in times)
