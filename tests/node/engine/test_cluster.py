"""Several processes on one PostgreSQL database."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from senonode.config import load_settings
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.tables import Executor, Study
from tests.support.disks import full, small_disk
from tests.support.faults import children, evidence
from tests.support.hospital import Held, views
from tests.support.node import Node, get, mammograms, wait_for
from tests.support.postgres import postgresql_server


def test_processes_share_the_work_and_take_over_from_the_dead(tmp_path, pacs):
    with postgresql_server() as server, ExitStack() as stack:
        shared = {
            "database_url": server.url,
            "spool_dir": tmp_path / "spool",
            "pacs": pacs.address,
            "quiet_seconds": 600,
            "failover_seconds": 6,
        }
        # They start together, so they also race to create the schema.
        nodes = [
            Node(tmp_path / name, command, **shared)
            for name, command in (("a", "serve"), ("b", "serve"), ("c", "worker"))
        ]
        for node in nodes:
            stack.callback(node.stop)
        first, second, doomed = (node.__enter__() for node in nodes)

        # With every worker process held, each of the three takes its share and cannot finish.
        held = [worker for node in nodes for worker in children(node.process.pid)]
        for worker in held:
            os.kill(worker, signal.SIGSTOP)
        studies = [mammograms(number, PatientID="A\0B") for number in range(6)]
        halves = [[image for images in studies for image in images[n::2]] for n in (0, 1)]
        taken = sa.text(
            "SELECT count(*) FROM dbos.workflow_status "
            "WHERE name = 'assess' AND status = 'PENDING' AND executor_id = :executor"
        )
        try:
            with ThreadPoolExecutor(2) as senders, first.records() as session:
                for statuses in senders.map(Node.send, (first, second), halves):
                    assert set(statuses) == {0}
                wait_for(lambda: session.scalar(taken, {"executor": doomed.ready["executor"]}))
            doomed.process.kill()
        finally:
            for worker in held:
                os.kill(worker, signal.SIGCONT)

        first.settle()
        assert wait_for(lambda: first.events("executor.lost") + second.events("executor.lost"))
        with first.records() as session:
            assert session.scalars(sa.select(Study.state)).all() == ["assessed"] * len(studies)
        assert f"{len(studies)} assessed" in second.run("status").stdout
        assert len(second.run("export").stdout.splitlines()) == len(studies) + 1
    reports = {report.SOPInstanceUID: report for report in pacs.received}.values()
    assert len(reports) == 3 * len(studies)
    assert all(len(evidence(report)) == 4 for report in reports if report.Modality == "SR")


def test_a_database_that_is_down_frozen_or_full_is_told_and_outlasted(tmp_path, pacs):
    def obstacles():
        found = get(f"{node.url}/readyz").json()["obstacles"]
        assert not found or "senonode_ready 0" in get(f"{node.url}/metrics").text
        return found

    with postgresql_server() as server, small_disk(server.folder / "disk", 60) as disk:
        url = server.new_database("records", disk)
        settings = {"database_url": url, "database_timeout_seconds": 2, "quiet_seconds": 600}
        with Node(tmp_path, pacs=pacs.address, http_port=0, **settings) as node:
            for outage in (server.down, server.frozen):
                with outage():
                    assert node.send(mammograms()[:2]) == [0xA700] * 2
                    assert obstacles() == ["database unavailable"]
                assert list((tmp_path / "data" / "spool").glob("*/*")) == []
                wait_for(lambda: get(f"{node.url}/readyz").ok)
            with full(disk):
                assert obstacles() == ["database full"]
            assert node.send(mammograms()) == [0] * 4
            node.settle()
            (refusal,) = json.loads(node.run("status", "--json").stdout)["refusals"]
    assert (refusal["times"], len(pacs.received)) == (4, 3) and "database" in refusal["cause"]


def test_a_process_that_stops_inside_a_transaction_holds_the_others_up_only_briefly(tmp_path):
    with postgresql_server() as server:
        settings = load_settings(data_dir=tmp_path, database_url=server.url, failover_seconds=1)
        take = sa.update(Executor).values(seen_at=now()).returning(Executor.id)
        with Database.open_for_node(settings, "a") as stopped, Database.open(settings) as other:
            with stopped.statements() as heartbeat, other.write() as session:
                heartbeat.execute(sa.insert(Executor).values(id="a", seen_at=now()))
                heartbeat.execute(take)
                session.execute(sa.text("SET LOCAL lock_timeout = 1"))
                assert session.scalar(take) == "a"
            with pytest.raises(sa.exc.DBAPIError), stopped.write() as held:
                held.execute(take)
                with other.write() as session:
                    session.execute(sa.text("SET LOCAL lock_timeout = '60s'"))
                    assert session.scalar(take) == "a"


def test_a_node_paused_past_failover_sends_nothing_preliminary_after_the_final(
    tmp_path, make_site, ris
):
    with postgresql_server() as server:
        shared = {
            "database_url": server.url,
            "spool_dir": tmp_path / "spool",
            "destinations": [ris.destination(max_age_days=36500)],
        }
        other = make_site(**shared)
        other.send([*views("A"), *views("B", seed=2, StudyInstanceUID="2.25.2")])
        other.analyse()

        class PausingAtTheFirst(list):
            def append(self, message):
                if not self:
                    node.process.send_signal(signal.SIGSTOP)
                super().append(message)

        # It is stopped with both messages in hand, and the first unacknowledged.
        ris.messages = PausingAtTheFirst()
        node = Node(tmp_path / "paused", "worker", **shared)
        with ExitStack() as stack:
            stack.callback(node.stop)
            try:
                wait_for(lambda: ris.messages)
                other.deliver()
                for study in (1, 2):
                    other.sign(study=study, category="c")
                other.deliver()
                before = len(ris.messages)
            finally:
                node.process.send_signal(signal.SIGCONT)
            wait_for(lambda: node.events("delivery.done"))
            node.settle()
    assert ris.held() == {(name, "density"): Held("c", True) for name in "AB"}
    assert {status for _, status, _ in ris.history()[before:]} <= {"F", "C"}
