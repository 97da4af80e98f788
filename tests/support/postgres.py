"""A real PostgreSQL server on loopback."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.faults import free_port


@contextmanager
def postgresql_server():
    """Yields the URL of an empty database, and a context manager during which it is down."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("needs PostgreSQL")
    programs, port = found[-1].parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None

    def run(*command):
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        control = (programs / "pg_ctl", "-D", "data", "-l", "log", "-w")
        run(programs / "initdb", "-D", "data", "-U", "node", "-A", "trust", "-E", "UTF8", "-N")
        start = (*control, "-o", f"-p {port} -h 127.0.0.1 -k {folder}", "start")

        @contextmanager
        def outage():
            run(*control, "-m", "immediate", "stop")
            try:
                yield
            finally:
                run(*start)

        run(*start)
        try:
            yield f"postgresql://node@127.0.0.1:{port}/postgres", outage
        finally:
            run(*control, "-m", "immediate", "stop")


@contextmanager
def postgresql():
    with postgresql_server() as (url, _):
        yield url
