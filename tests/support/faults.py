"""The fault trial: real processes, random kill -9s, and a PACS that misbehaves by turns."""

import os
import random
import signal
import socket
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from senonode import phantoms
from senonode.config import Peer
from senonode.demo.pacs import SmallPacs, send_files
from senonode.dicom.associations import UnreachableError
from tests.support.node import Node, mammograms, save

MOODS = ("down", "slow", "refusing", "aborting", "well")


class MoodyPacs(SmallPacs):
    mood = "well"

    def set_mood(self, mood):
        if self.mood == "down" and mood != "down":
            self.start()
        if self.mood != "down" and mood == "down":
            self.stop()
        self.mood = mood

    def store(self, event):
        if self.mood == "refusing":
            return 0xA700
        if self.mood == "slow":
            time.sleep(random.uniform(0, 3))
        # Storing without answering is what makes a sender repeat itself.
        status = super().store(event)
        if self.mood == "aborting":
            event.assoc.abort()
        return status


@dataclass
class Tally:
    studies: int
    kills: int
    reports: int
    lost: int
    duplicated: int
    misfiled: int


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def children(pid):
    """The worker processes of a node that the caller started."""
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in listing.read_text().split():
                if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                    found.append(int(child))
    return found


def run_trial(folder, studies, kills, seed=0):
    chance = random.Random(seed)
    sent = {}
    for number in range(studies):
        images = (
            [phantoms.ultrasound_image(number, PatientID=f"P{number}")]
            if number % 4 == 3
            else mammograms(number, PatientID=f"P{number}")
        )
        uids = {image.SOPInstanceUID for image in images}
        sent[images[0].StudyInstanceUID] = (f"P{number}", uids, save(images, folder / str(number)))
    address = Peer("SENONODE", "127.0.0.1", free_port())
    # Studies are let out in step with the kills, so that every kill finds work in progress.
    allowance = threading.Semaphore(0)
    ended = threading.Event()

    def send(paths):
        allowance.acquire()
        while paths and not ended.is_set():
            with suppress(UnreachableError, RuntimeError):
                for status in send_files(address, list(paths)):
                    if status != 0:
                        break
                    paths = paths[1:]
            time.sleep(0.1)

    with MoodyPacs() as pacs, ThreadPoolExecutor(4) as senders:
        destination = {"name": "pacs", "address": pacs.address, "timeout_seconds": 2}
        settings = {"port": address.port, "workers": 2, "destinations": [destination]}
        node = Node(folder, quiet_seconds=2, **settings)
        try:
            sending = [senders.submit(send, paths) for _, _, paths in sent.values()]
            for kill in range(kills):
                node.__enter__()
                pacs.set_mood(MOODS[kill % len(MOODS)])
                allowance.release(-(-studies // kills))
                time.sleep(chance.uniform(0.1, 2))
                workers = children(node.process.pid)
                if kill % 3 == 2 and workers:
                    os.kill(chance.choice(workers), signal.SIGKILL)
                else:
                    node.process.kill()
                    node.process.wait()
                    node = Node(folder, quiet_seconds=2, **settings)
            node.__enter__()
            pacs.set_mood("well")
            for each in sending:
                each.result(600)
            node.settle(900)
        finally:
            ended.set()
            allowance.release(studies)
            node.stop()
        return tally(sent, pacs.received, kills)


def evidence(report):
    return {
        instance.ReferencedSOPInstanceUID
        for study in report.CurrentRequestedProcedureEvidenceSequence
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }


def tally(sent, received, kills):
    """Judged from what the PACS holds, not from the node's own records."""
    held = defaultdict(lambda: defaultdict(list))
    misfiled = 0
    for report in {report.SOPInstanceUID: report for report in received}.values():
        patient, uids, _ = sent.get(report.StudyInstanceUID, (None, set(), None))
        structured = report.Modality == "SR"
        misfiled += report.PatientID != patient or (structured and not evidence(report) <= uids)
        held[report.StudyInstanceUID][report.SOPClassUID].append(report)
    lost = duplicated = 0
    for study, (_, uids, _) in sent.items():
        kinds = held[study]
        documents = [reports for reports in kinds.values() if reports[0].Modality == "SR"]
        whole = all(evidence(reports[-1]) == uids for reports in documents)
        analysed = all("129715009" in str(r[-1]) or "111047" in str(r[-1]) for r in documents)
        lost += len(kinds) != (3 if len(uids) == 4 else 2) or not whole or not analysed
        # A revision covers more images than its predecessor. Anything else is a duplicate.
        revisions = max((len({frozenset(evidence(r)) for r in rs}) for rs in documents), default=0)
        duplicated += sum(max(0, len(reports) - revisions) for reports in kinds.values())
    reports = sum(len(each) for kinds in held.values() for each in kinds.values())
    return Tally(len(sent), kills, reports, lost, duplicated, misfiled)
