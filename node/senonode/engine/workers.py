"""Worker processes, so that an image that crashes or hangs a decoder costs only that image."""

import ctypes
import importlib
import logging
import multiprocessing
import os
import platform
import queue
import signal
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from senometry.errors import SenometryError
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions
from senonode.domain.reasons import reason
from senonode.domain.review import Edits
from senonode.engine import jobs
from senonode.errors import SenonodeError, UnreadableError
from senonode.logs import configure_logging, describe

T = TypeVar("T")

_M_ARENA_MAX = -8


class WorkerLostError(SenonodeError):
    """The worker process died in the middle of a job."""


class WorkerTimeoutError(WorkerLostError):
    """The job ran past its time limit, and its process was ended."""


class WorkerPool:
    """A fixed number of processes. ``run`` blocks until one is free and may be called by threads.

    Jobs are pickled, so they are module-level functions or partials of them.
    """

    def __init__(self, size: int, options: AnalysisOptions) -> None:
        self._options = options
        self._workers = [_Worker() for _ in range(size)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()

    def run(self, job: Callable[[], T], seconds: float) -> T:
        """Run a job in a worker. Raises what the job raises, or WorkerLostError."""
        worker = self._idle.get()
        try:
            return worker.run(job, seconds)
        finally:
            self._idle.put(worker)

    def run_study(self, job: Callable[[Sequence[StudyFile]], T], files: Sequence[StudyFile]) -> T:
        """Run a job on a study. If it ends the worker, mark the files to blame and run it again."""
        seconds = self._options.limits.analysis_seconds
        try:
            return self.run(partial(job, files), seconds * max(1, len(files) / 10))
        except WorkerLostError:
            # A reader's outline is decoded only beside its image, so it is tried with the rest.
            outlines = [file for file in files if self._is_outline(file)]
            tried = [self._try(file) for file in files if file not in outlines]
            tried += [self._try(file, tried) for file in outlines]
            return self.run(partial(job, tried), seconds * len(files))

    def _is_outline(self, file: StudyFile) -> bool:
        from senonode.dicom.header import read_header
        from senonode.eligibility.objects import OUTLINE_CLASSES

        if file.path is None:
            return False
        try:
            header = read_header(file.path, self._options.limits)
        except UnreadableError:
            return False
        return header.reference.sop_class_uid in OUTLINE_CLASSES

    def _try(self, file: StudyFile, beside: Sequence[StudyFile] = ()) -> StudyFile:
        seconds = self._options.limits.analysis_seconds * (1 + len(beside))
        # A worker may also be killed from outside, so one death does not convict a file.
        for _ in range(3):
            try:
                self.run(
                    partial(jobs.assess_study, self._options, Edits(), None, [file, *beside]),
                    seconds,
                )
            except WorkerTimeoutError:
                message = f"Its analysis did not end within {seconds} seconds."
                return replace(file, fault=reason("timeout", message))
            except WorkerLostError:
                continue
            return file
        return replace(file, fault=reason("crash"))


class _Worker:
    def __init__(self) -> None:
        self._closed = False
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_work, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()

    def close(self) -> None:
        self._closed = True
        self._stop()

    def run(self, job: Callable[[], T], seconds: float) -> T:
        if not self._process.is_alive() and not self._closed:
            self._start()
        try:
            self._pipe.send(job)
            # The first answer says that the process has started up, which the limit leaves out.
            self._pipe.recv()
            answer = self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            self._stop()
            raise WorkerLostError("A worker process died during the analysis.") from None
        if answer is None:
            self._stop()
            raise WorkerTimeoutError(f"The analysis did not end within {seconds:.0f} seconds.")
        result: T
        result, error = answer
        if error:
            raise error
        return result


def share_one_heap() -> None:
    """glibc gives each thread a heap, and what one thread has freed is of no use to the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _work(pipe: Connection) -> None:
    # A signal to the whole process group is for the parent, which lets running jobs finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Processes give the parallelism; BLAS threads on top of them only contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    share_one_heap()
    configure_logging(logging.WARNING)
    threading.Thread(target=_follow_parent, daemon=True).start()
    importlib.import_module("senonode.assess")
    try:
        while True:
            job = pipe.recv()
            pipe.send(None)
            pipe.send(_outcome(job))
    except (EOFError, ConnectionError):
        return


def _outcome(job: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        return job(), None
    except (SenonodeError, SenometryError, OSError) as error:
        return None, error
    except Exception as error:
        return None, SenonodeError(f"Internal error: {describe(error)}")


def _follow_parent() -> None:
    """Do not outlive a parent that was killed, even in the middle of a job."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
