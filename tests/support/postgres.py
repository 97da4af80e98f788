"""A real PostgreSQL server on loopback, and the ways in which one fails."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from tests.support.faults import free_port


class Server:
    """It has one empty database, at ``url``."""

    def __init__(self, folder):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not found:
            pytest.skip("needs PostgreSQL")
        self.folder, self.programs, self.port = folder, found[-1].parent, free_port()
        self.user = "postgres" if os.geteuid() == 0 else None
        self.url = f"postgresql://node@127.0.0.1:{self.port}/postgres"
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "-U", "node", "-A", "trust", "-E", "UTF8", "-N")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "-l", "log", "-w", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self, name, disk=None):
        """The URL of another empty database. Its tables are on ``disk``, if one is given."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            if disk:
                (disk / name).mkdir(0o700)
                shutil.chown(disk / name, self.user or os.geteuid())
                connection.execute(f"CREATE TABLESPACE {name} LOCATION '{disk / name}'")
            place = name if disk else "pg_default"
            connection.execute(f"CREATE DATABASE {name} TABLESPACE {place}")
        return self.url.removesuffix("postgres") + name

    @contextmanager
    def down(self):
        """It crashes, and recovers when the block ends."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers."""
        main = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(main, signal.SIGSTOP)
        others = list(map(int, Path(f"/proc/{main}/task/{main}/children").read_text().split()))
        try:
            _signal(others, signal.SIGSTOP)
            yield
        finally:
            _signal([*others, main], signal.SIGCONT)

    def _run(self, name, *arguments):
        command = [self.programs / name, "-D", "data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def postgresql_server():
    with TemporaryDirectory() as folder:
        server = Server(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def postgresql():
    with postgresql_server() as server:
        yield server.url
