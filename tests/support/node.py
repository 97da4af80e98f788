"""Real nodes in processes of their own, and ways to feed and watch them."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import requests
import sqlalchemy as sa

from senonode import phantoms
from senonode.config import load_settings
from senonode.demo.pacs import send_files
from senonode.demo.process import NodeProcess
from senonode.records.database import Database
from senonode.records.status import has_open_work
from senonode.records.tables import Study
from tests.support import dicom


def wait_for(condition, seconds=90):
    """Return the condition's value once it is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {condition}"
        time.sleep(0.05)
    return value


def senonode(*arguments, **options):
    command = [sys.executable, "-m", "senonode", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def get(url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=60, **options)


def save(datasets, folder):
    folder.mkdir(parents=True, exist_ok=True)
    start = len(list(folder.iterdir()))
    return [dicom.save(each, folder / f"{n}.dcm") for n, each in enumerate(datasets, start)]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value if isinstance(value, int | float) else str(value))


def write_config(folder, **settings):
    """A settings file for a node with one worker, a free port and a short quiet period."""
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {"data_dir": folder / "data", "port": 0, "workers": 1, "quiet_seconds": 0.5}
    path = folder / "senonode.toml"
    path.write_text("".join(f"{k} = {toml(v)}\n" for k, v in (defaults | settings).items()))
    return path


class Node(NodeProcess):
    """``with Node(tmp_path, pacs=pacs.address, http_port=0) as node``; keywords are settings."""

    def __init__(self, folder, command="serve", popen=None, **settings):
        self.folder = folder
        self.config = write_config(folder, **settings)
        self.settings = load_settings(self.config)
        super().__init__([command, "--config", self.config], **(popen or {}))

    @property
    def url(self):
        return f"http://127.0.0.1:{self.ready['http_port']}"

    def send(self, datasets, **options):
        """Send data sets, and return their statuses."""
        return list(send_files(self.address, save(datasets, self.folder / "sent"), **options))

    def run(self, command, *arguments):
        return senonode(command, *arguments, "--config", self.config)

    def events(self, name):
        return [json.loads(line) for line in self.lines if f'"event": "{name}"' in line]

    @contextmanager
    def records(self):
        with Database.open(self.settings) as database, database.read() as session:
            yield session

    def study(self, dataset):
        with self.records() as session:
            study = session.scalar(sa.select(Study).where(Study.uid == dataset.StudyInstanceUID))
            if study:
                _ = study.images, [(r.deliveries, r.reports) for r in study.results]
            return study

    def settle(self, seconds=90):
        """Wait until no study is due and no delivery is pending."""
        with self.records() as session:
            try:
                wait_for(lambda: not has_open_work(session), seconds)
            except AssertionError:
                print(*self.lines[-40:])
                raise


def mammograms(seed=1, **attributes):
    """A small four-view phantom study."""
    return phantoms.mammography_study(seed, rows=574, columns=478, **attributes)
