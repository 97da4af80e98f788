import json
import subprocess
from contextlib import ExitStack, suppress
from datetime import timedelta

import pytest
import sqlalchemy as sa

from senonode.config import Peer, load_settings
from senonode.delivery.courier import Courier
from senonode.demo.pacs import send_files
from senonode.dicom.associations import UnreachableError
from senonode.domain.options import AnalysisOptions
from senonode.domain.review import Review
from senonode.engine import analysis, review
from senonode.engine.parts import Engine
from senonode.engine.workers import WorkerPool
from senonode.intake.listener import Listener
from senonode.intake.receiver import Receiver
from senonode.programme.export import export
from senonode.records import retention, studies
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.selection import Selection
from senonode.records.spool import Spool
from senonode.records.tables import Result, Study
from tests.support.faults import MoodyPacs
from tests.support.hospital import RisListener
from tests.support.needs import program
from tests.support.node import save, write_config
from tests.support.orthanc import private_network


class Site:
    """A node's real parts in this process, with ``work`` in the place of the job engine."""

    def __init__(self, folder, pool, **settings):
        self.folder = folder
        self.config = write_config(folder, **({"quiet_seconds": 0} | settings))
        self.settings = load_settings(self.config)
        self.database = Database.open(self.settings, create=True)
        self.spool = Spool.open(self.settings)
        self.listener = Listener(self.settings, Receiver(self.settings, self.database, self.spool))
        self.listener.start()
        self.address = Peer("SENONODE", "127.0.0.1", self.listener.port)
        self.engine = Engine(self.settings, self.database, self.spool, pool, lambda: None)

    def send(self, datasets, called="SENONODE", **options):
        paths = save(datasets, self.folder / "sent")
        return list(send_files(self.address._replace(ae_title=called), paths, **options))

    def due(self):
        with self.database.read() as session:
            return studies.due(session, 100)

    def work(self):
        self.analyse()
        self.deliver()

    def analyse(self):
        for study_id in self.due():
            analysis.analyse(self.engine, study_id)

    def deliver(self):
        for name in self.settings.routes:
            with suppress(UnreachableError):
                Courier(self.settings, self.database, self.spool).deliver(name)

    def feed(self, datasets, **options):
        """Send, let the node work, and return the first study."""
        assert set(self.send(datasets, **options)) == {0}
        self.work()
        return self.rows(Study)[0]

    def sign(self, topic="density", study=1, result=None, **decision):
        """Sign a result, by default the newest on a topic."""
        shown = [r for r in self.rows(Result) if (r.study_id, r.topic) == (study, topic)][-1]
        signed = Review(reader="A^B", organization="C", reviewed_at=now(), **decision)
        return review.sign(self.engine, study, result or shown.id, signed, actor="reader")

    def expire(self):
        retention.delete_expired(self.database, self.spool, timedelta(0))

    def exported(self, **filters):
        pieces = export(self.database, Selection.parse(filters), "jsonl", actor="test")
        return [json.loads(line) for line in "".join(pieces).splitlines()]

    def rows(self, table):
        with self.database.read() as session:
            return session.scalars(sa.select(table).order_by(table.id)).all()

    def update(self, table, **values):
        with self.database.write() as session:
            session.execute(sa.update(table).values(**values))

    def files(self):
        return sorted(self.spool.folder.glob("*/*"))


@pytest.fixture(scope="session")
def pool():
    with WorkerPool(1, AnalysisOptions()) as pool:
        yield pool


@pytest.fixture
def make_site(tmp_path, pool):
    with ExitStack() as stack:

        def make(folder=tmp_path, **settings):
            site = Site(folder, pool, **settings)
            stack.enter_context(site.database)
            stack.callback(site.listener.drain, 0)
            return site

        yield make


@pytest.fixture
def pacs():
    with MoodyPacs() as pacs:
        yield pacs


@pytest.fixture
def ris():
    with RisListener() as ris:
        yield ris


@pytest.fixture
def hospital(make_site, pacs, ris):
    """A site that sends SRs to a PACS and messages to a RIS, whatever the study's age."""
    archive = {"name": "pacs", "address": pacs.address, "objects": ["sr"]}
    return make_site(destinations=[archive, ris.destination(max_age_days=36500)])


@pytest.fixture
def site(make_site, pacs):
    return make_site(pacs=pacs.address)


@pytest.fixture
def network():
    with private_network():
        yield


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """An authority, "node" and "peer" that it signed, and a self-signed "stranger"."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("ca", "node", "peer", "stranger"):
        command = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key"
        command += f" -out {name}.crt -addext subjectAltName=IP:127.0.0.1"
        if name == "ca":
            command += " -addext keyUsage=keyCertSign"
        if name in ("node", "peer"):
            command += " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
        run = [program("openssl"), *command.split()]
        subprocess.run(run, cwd=folder, check=True, capture_output=True)
    return folder
