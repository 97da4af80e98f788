"""Real data and outside programs. Call these inside a test or fixture: they skip when absent."""

import os
import shutil
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def real_data(relative):
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"needs the real data set {relative} (set TEST_DATA)")
    return path


def program(name):
    # pynetdicom installs scripts named like DCMTK's, so the system's folders come first.
    path = shutil.which(name, path=os.pathsep.join(["/usr/bin", "/usr/sbin", os.environ["PATH"]]))
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path
