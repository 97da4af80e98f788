"""The command line, from a cold start."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.rig import copies, full_size, megabytes
from benchmarks.timing import repeated, show
from senonode import phantoms
from tests.support.node import mammograms


def run(*arguments: object, watch: bool = False) -> tuple[float, float]:
    """Seconds, and with ``watch`` the peak megabytes of the command and its workers."""
    start, peak = time.perf_counter(), 0.0
    command = [Path(sys.executable).with_name("senonode"), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while watch and process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def start_up(folder: Path) -> None:
    show("senonode --help", repeated(lambda: run("--help")), "0.3 s")
    for name, study in (("four views", full_size()), ("ultrasound", [phantoms.ultrasound_image()])):
        copies(study, 1, folder / "in")
        times = repeated(lambda: run("analyze", folder / "in", "--out", folder / "out"))
        show(f"analyze, {name}, with reports", times, "2 s")


def many_files(folder: Path) -> None:
    study = mammograms()
    for count in (50, 500):
        copies(study, count, folder / "in")
        arguments = ("analyze", folder / "in", "--json", "--out", folder / "out")
        runs = [run(*arguments, watch=True) for _ in range(3)]
        show(f"analyze, {count} small studies, each", [time / count for time, _ in runs], "flat")
        show("  peak memory", f"{max(peak for _, peak in runs):.0f} MB", "flat")
