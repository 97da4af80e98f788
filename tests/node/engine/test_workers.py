import ctypes
import os
import sys
import time
from functools import partial

import pytest

from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions, Limits
from senonode.domain.review import Edits
from senonode.engine import jobs
from senonode.engine.workers import WorkerLostError, WorkerPool, WorkerTimeoutError
from senonode.errors import SenonodeError
from tests.support.node import mammograms, save


def test_a_worker_that_dies_or_hangs_is_replaced(pool):
    first = pool.run(os.getpid, 60)
    with pytest.raises(WorkerLostError):
        pool.run(partial(ctypes.string_at, 0), 60)
    with pytest.raises(WorkerTimeoutError):
        pool.run(partial(time.sleep, 600), 0.1)
    assert pool.run(os.getpid, 60) != first


def test_a_librarys_message_does_not_leave_the_worker(pool):
    with pytest.raises(SenonodeError, match="ValueError") as error:
        pool.run(partial(int, "Doe^Jane"), 60)
    assert "Doe" not in str(error.value)


# No known file crashes or hangs a decoder, so these workers get one that does.
SABOTAGE = """
import ctypes, time
from senonode.assess import pictures

def read(header, *rest, real=pictures.read_mammogram):
    if header.path.name == "0.dcm":
        ctypes.string_at(0)
    if header.path.name == "1.dcm":
        time.sleep(600)
    return real(header, *rest)

pictures.read_mammogram = read
"""


def test_an_image_that_crashes_or_hangs_costs_only_itself(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    files = [StudyFile(path, path.name) for path in save(mammograms(), tmp_path / "study")]
    options = AnalysisOptions(limits=Limits(analysis_seconds=8))
    with WorkerPool(1, options) as pool:
        assessment = pool.run_study(
            partial(jobs.assess_study, options, Edits(), None), files
        ).assessment
    codes = {image.name: image.reason and image.reason.code for image in assessment.images}
    assert codes == {"0.dcm": "crash", "1.dcm": "timeout", "2.dcm": None, "3.dcm": None}
    assert assessment.density
