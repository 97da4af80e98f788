"""The fault trial: studies and corrections go through real nodes while one thing after another
fails. It is judged by what the PACS and the RIS hold at the end, not by the node's records."""

import os
import queue
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice, pairwise

from pydicom.uid import generate_uid

from senonode import phantoms
from senonode.assess import assess
from senonode.config import Peer
from senonode.demo.pacs import send_files
from senonode.dicom.associations import UnreachableError
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions
from tests.support import hospital
from tests.support.disks import full, small_disk
from tests.support.faults import MoodyPacs, children, free_port
from tests.support.node import Node, save
from tests.support.postgres import postgresql_server

FAILOVER_SECONDS = 3
SHARES = {
    "node killed": 1,
    "node paused": 2,
    "worker killed": 1,
    "database down": 2,
    "database frozen": 1,
    "database full": 2,
    "spool full": 3,
    "PACS down": 2,
    "PACS refusing": 2,
    "PACS aborting": 2,
    "PACS slow": 1,
    "RIS rejecting": 1,
}
"""How many of every twenty faults are of each kind."""
CORRECTIONS = ("patient", "image", "study")
"""Sent under the wrong patient; with a stranger's view, later rejected; or rejected whole."""


@dataclass
class Case:
    """One study: what is sent, what is sent later to correct it, and what should stand."""

    patient: str
    category: str | None
    first: list
    later: list = field(default_factory=list)


@dataclass
class Tally:
    studies: int
    corrections: int
    faults: Counter
    refused: int
    """Sends that were turned away or cut off, and so repeated."""
    lost: list
    """The patients whose right result is missing from the PACS or the RIS."""
    doubled: list
    """Those for whom the same news came twice, under different identifiers."""
    misfiled: list
    """Those who are left with a result that is not theirs, or that was rejected."""


def make_cases(folder, count, corrected_share):
    """Studies of one small mammogram, fatty and dense by turns."""
    views = [
        phantoms.mammography_study(1, rows=400, columns=333, dense=dense)[0]
        for dense in (hospital.FATTY, hospital.DENSE)
    ]
    categories = [
        assess([StudyFile(path, "")], AnalysisOptions()).assessment.density.density.category
        for path in save(views, folder / "views")
    ]
    assert categories[0] != categories[1]

    def written(number, view, patient, instance):
        view.StudyInstanceUID, view.SeriesInstanceUID = f"2.25.{number}", f"2.25.{number}.1"
        view.SOPInstanceUID = view.file_meta.MediaStorageSOPInstanceUID = instance
        view.update(hospital.woman(patient))
        return save([view], folder / str(number))

    def rejection(number, view):
        return save([hospital.rejection_note([view])], folder / str(number))

    corrections, cases = cycle(CORRECTIONS), []
    for number in range(1, count + 1):
        own, other, instance = views[number % 2], views[1 - number % 2], generate_uid()
        case = Case(
            f"P{number}", categories[number % 2], written(number, own, f"P{number}", instance)
        )
        corrected = int(number * corrected_share) > int((number - 1) * corrected_share)
        match next(corrections) if corrected else None:
            case "patient":
                case.first, case.later = written(number, own, f"W{number}", instance), case.first
            case "image":
                right = case.first
                case.first = written(number, other, case.patient, generate_uid())
                case.later = [*rejection(number, other), *right]
            case "study":
                case.category, case.later = None, rejection(number, own)
        cases.append(case)
    return cases


class Cluster:
    """Two nodes on PostgreSQL, or one on SQLite, with a PACS and a RIS."""

    def __init__(self, folder, stack, megabytes, *, sqlite):
        self.folder, self.chance = folder, random.Random(0)
        self.pacs = stack.enter_context(MoodyPacs())
        self.ris = stack.enter_context(hospital.RisListener())
        self.spool_disk = stack.enter_context(small_disk(folder / "spool", megabytes))
        archive = {"name": "pacs", "address": self.pacs.address, "objects": ["sr"]}
        self.settings = {
            "spool_dir": self.spool_disk / "spool",
            "destinations": [
                archive | {"timeout_seconds": 2},
                self.ris.destination(max_age_days=36500),
            ],
            "quiet_seconds": 0,
            "reserve_mb": 0,
            "failover_seconds": FAILOVER_SECONDS,
            "database_timeout_seconds": 1,
        }
        if sqlite:
            self.database_disk = stack.enter_context(small_disk(folder / "data", megabytes))
            self.settings |= {"data_dir": self.database_disk / "data", "workers": 2}
            self.server = None
        else:
            self.server = stack.enter_context(postgresql_server())
            self.database_disk = stack.enter_context(
                small_disk(self.server.folder / "t", megabytes)
            )
            self.settings["database_url"] = self.server.new_database("trial", self.database_disk)
        self.addresses = [Peer("SENONODE", "127.0.0.1", free_port()) for _ in range(2 - sqlite)]
        self.nodes = [self._start(place) for place in range(len(self.addresses))]
        stack.callback(lambda: [(node.process.kill(), node.process.wait()) for node in self.nodes])
        for node in self.nodes:
            node.__enter__()

    def fault(self, kind):
        """A context manager for the time that a fault lasts, and how long that is."""
        place = self.chance.randrange(len(self.nodes))
        moment = self.chance.uniform(0.3, 1.2)
        faults = {
            "node killed": (partial(self._killed, place), moment),
            "node paused": (partial(self._paused, place), FAILOVER_SECONDS + moment),
            "worker killed": (partial(self._worker_killed, place), moment),
            "database down": (lambda: self.server.down(), moment),
            "database frozen": (lambda: self.server.frozen(), 2 + moment),
            "database full": (partial(full, self.database_disk), moment),
            "spool full": (partial(full, self.spool_disk), moment),
            "RIS rejecting": (self._ris_rejecting, moment),
        }
        begin, seconds = faults.get(kind, (partial(self._pacs, kind.split()[1]), moment))
        return begin(), seconds

    def restart_the_dead(self):
        """As systemd does. A node that starts in the middle of an outage says so and exits."""
        for place, node in enumerate(self.nodes):
            if node.process.poll() is not None:
                assert not node.ready or node.process.returncode == -signal.SIGKILL, node.lines[-9:]
                self.nodes[place] = self._start(place)

    def _start(self, place):
        return Node(self.folder / f"node-{place}", port=self.addresses[place].port, **self.settings)

    @contextmanager
    def _killed(self, place):
        self.nodes[place].process.kill()
        self.nodes[place].process.wait()
        yield

    @contextmanager
    def _paused(self, place):
        process = self.nodes[place].process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    @contextmanager
    def _worker_killed(self, place):
        for worker in children(self.nodes[place].process.pid)[:1]:
            os.kill(worker, signal.SIGKILL)
        yield

    @contextmanager
    def _pacs(self, mood):
        self.pacs.set_mood(mood)
        yield
        self.pacs.set_mood("well")

    @contextmanager
    def _ris_rejecting(self):
        self.ris.rejecting = True
        yield
        self.ris.rejecting = False


class Senders:
    """Like a PACS's queue, they repeat each file, to any node, until it is acknowledged."""

    def __init__(self, addresses, stack):
        self.addresses, self.refused = addresses, 0
        self.waiting, self.corrections = queue.Queue(), queue.SimpleQueue()
        self.ended = threading.Event()
        threads = [threading.Thread(target=self._work, daemon=True) for _ in range(4)]
        for thread in threads:
            thread.start()
        stack.callback(self.ended.set)

    def release_corrections(self):
        while not self.corrections.empty():
            self.waiting.put((self.corrections.get(), []))

    def _work(self):
        while not self.ended.is_set():
            with suppress(queue.Empty):
                paths, later = self.waiting.get(timeout=0.5)
                self._send(paths)
                if later:
                    self.corrections.put(later)
                self.waiting.task_done()

    def _send(self, paths):
        while paths and not self.ended.is_set():
            with suppress(UnreachableError, RuntimeError):
                for status in send_files(random.choice(self.addresses), list(paths)):
                    if status != 0:
                        break
                    paths = paths[1:]
            if paths:
                self.refused += 1
                self.ended.wait(0.2)


def run_trial(folder, studies, faults, *, corrected_share=0.1, sqlite=False, seed=0):
    """Returns a Tally. Twelve faults or more include every kind."""
    cases = make_cases(folder / "sent", studies, corrected_share)
    chance = random.Random(seed)
    kinds = [k for k in SHARES if not (sqlite and k in ("database down", "database frozen"))]
    weighted = kinds + [kind for kind in kinds for _ in range(SHARES[kind] - 1)]
    plan = list(islice(cycle(weighted), faults))
    chance.shuffle(plan)
    batch, unsent = -(-studies // faults), iter(cases)
    with ExitStack() as stack:
        cluster = Cluster(folder, stack, 100 + studies // 2, sqlite=sqlite)
        cluster.chance = chance
        senders = Senders(cluster.addresses, stack)

        def wait_until(condition, seconds):
            deadline = time.monotonic() + seconds
            while not condition() and time.monotonic() < deadline:
                cluster.restart_the_dead()
                time.sleep(0.05)

        def release(count):
            for case in islice(unsent, count):
                senders.waiting.put((case.first, case.later))

        # Studies are let out in step with the faults, so that each fault meets work in progress.
        for number, kind in enumerate(plan):
            due = min(studies, (number - 3) * batch)
            wait_until(lambda due=due: len(cluster.ris.messages) >= due, 20)
            senders.release_corrections()
            release(batch // 2)
            time.sleep(chance.uniform(0, 0.3))
            fault, seconds = cluster.fault(kind)
            with fault:
                release(batch - batch // 2)
                time.sleep(seconds)
            cluster.restart_the_dead()
        for _ in range(2):
            wait_until(lambda: not senders.waiting.unfinished_tasks, 600)
            senders.release_corrections()
        wait_until(lambda: all(node.ready for node in cluster.nodes), 120)
        cluster.nodes[0].settle(300)
        judged = judge(cases, cluster.pacs.received, cluster.ris)
    corrected = sum(bool(case.later) for case in cases)
    return Tally(studies, corrected, Counter(plan), senders.refused, *judged)


def judge(cases, reports, ris):
    """The lost, the doubled and the misfiled, by patient id."""
    on_pacs, at_ris = defaultdict(list), defaultdict(list)
    # Objects stand side by side in a PACS, and a later revision has a higher series number.
    for report in sorted(hospital.documents(reports), key=lambda each: each.SeriesNumber):
        held = hospital.on_pacs([report]).get((report.PatientID, "density"))
        on_pacs[report.PatientID].append((report.SOPInstanceUID, held and held.result))
    # A message overwrites the one before, even if it is only a repeat.
    for message, (patient, status, category) in zip(ris.messages, ris.history(), strict=True):
        at_ris[patient].append((message.split("|")[9], None if status == "X" else category))
    right = {case.patient: case.category for case in cases if case.category}
    lost, doubled, misfiled = set(), set(), set()
    for told in (on_pacs, at_ris):
        standing = {patient: news[-1][1] for patient, news in told.items() if news[-1][1]}
        lost |= {patient for patient in right if patient not in standing}
        misfiled |= {patient for patient in standing if standing[patient] != right.get(patient)}
        for patient, news in told.items():
            if any(a == b for a, b in pairwise(dict(news).values())):
                doubled.add(patient)
    return sorted(lost), sorted(doubled), sorted(misfiled)
