"""A PACS that misbehaves on request, and ways to find what a fault is aimed at."""

import random
import socket
import time
from contextlib import suppress
from pathlib import Path

from senonode.demo.pacs import SmallPacs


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


def evidence(report):
    return {
        instance.ReferencedSOPInstanceUID
        for study in report.CurrentRequestedProcedureEvidenceSequence
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }
