"""Several processes on one PostgreSQL database."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import sqlalchemy as sa

from senonode.records.tables import Study
from tests.support.faults import children, evidence
from tests.support.node import Node, mammograms, wait_for
from tests.support.postgres import postgresql_server


def test_processes_share_the_work_and_take_over_from_the_dead(tmp_path, pacs):
    with postgresql_server() as (url, outage), ExitStack() as stack:
        shared = {
            "database_url": url,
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

        # The worker takes studies and then never finishes them.
        (frozen,) = children(doomed.process.pid)
        os.kill(frozen, signal.SIGSTOP)
        held = sa.text(
            "SELECT count(*) FROM dbos.workflow_status "
            "WHERE name = 'assess' AND status = 'PENDING' AND executor_id = :executor"
        )
        studies = []
        with ThreadPoolExecutor(2) as senders, first.records() as session:
            while not session.scalar(held, {"executor": doomed.ready["executor"]}):
                assert len(studies) < 200
                batch = [mammograms(len(studies) + n, PatientID="A\0B") for n in range(6)]
                halves = [[image for images in batch for image in images[n::2]] for n in (0, 1)]
                for statuses in senders.map(Node.send, (first, second), halves):
                    assert set(statuses) == {0}
                studies += batch
        doomed.process.kill()
        os.kill(frozen, signal.SIGKILL)

        with outage():
            studies.append(mammograms(len(studies)))
            assert first.send(studies[-1]) == [0xA700] * 4
        assert first.send(studies[-1]) == [0] * 4

        first.settle()
        assert wait_for(lambda: first.events("executor.lost") + second.events("executor.lost"))
        with first.records() as session:
            assert session.scalars(sa.select(Study.state)).all() == ["assessed"] * len(studies)
        assert f"{len(studies)} assessed" in second.run("status").stdout
        assert len(second.run("export").stdout.splitlines()) == len(studies) + 1
    reports = {report.SOPInstanceUID: report for report in pacs.received}.values()
    assert len(reports) == 3 * len(studies)
    assert all(len(evidence(report)) == 4 for report in reports if report.Modality == "SR")
