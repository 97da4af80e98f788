"""The shipped routing script in a real Orthanc."""

import pytest

from senonode import phantoms
from tests.support.faults import MoodyPacs
from tests.support.hospital import rejection_note
from tests.support.node import wait_for
from tests.support.orthanc import ROUTE, orthanc


class PickyNode(MoodyPacs):
    """Plays the node. It will never take one instance."""

    unwanted = None

    def store(self, event):
        if event.request.AffectedSOPInstanceUID == self.unwanted:
            return 0xC000
        return super().store(event)

    def has(self):
        return list(dict.fromkeys(each.SOPInstanceUID for each in self.received))


def uids(datasets):
    return [each.SOPInstanceUID for each in datasets]


@pytest.fixture
def node(network):
    with PickyNode() as node:
        yield node


@pytest.fixture
def router(node, tmp_path):
    script = tmp_path / "route.lua"
    script.write_text(ROUTE.read_text().replace("PAUSE_SECONDS = 3", "PAUSE_SECONDS = 1"))
    return lambda **more: orthanc(
        tmp_path / "orthanc",
        **{"LuaScripts": [str(script)], "OverwriteInstances": True} | more,
        DicomModalities={"senonode": ["SENONODE", "127.0.0.1", node.port]},
    )


def failed_jobs(pacs):
    return [job for job in pacs.get("/jobs?expand").json() if job["State"] == "Failure"]


def test_nothing_is_lost_while_the_node_is_down_and_orthanc_is_killed(node, router):
    earlier, *images = (phantoms.ultrasound_image(number) for number in range(5))
    images.append(rejection_note(images[:1]))
    with router(LuaScripts=[]) as pacs:
        pacs.store([earlier])
    node.set_mood("down")
    with router() as pacs:
        pacs.store(images[:2])
        wait_for(lambda: failed_jobs(pacs))
    with router() as pacs:
        pacs.store(images[2:])
        wait_for(lambda: failed_jobs(pacs))
        node.set_mood("well")
        wait_for(lambda: len(node.has()) == len(images))
        assert node.has() == uids(images)

        images[1].PatientName = "CORRECTED^NAME"
        pacs.store(images[1:2])
        wait_for(lambda: node.received[-1].PatientName == "CORRECTED^NAME")


def test_a_full_node_gets_everything_later_and_a_refused_object_jams_nothing(node, router):
    images = [phantoms.ultrasound_image(number) for number in range(3)]
    node.set_mood("refusing")
    with router() as pacs:
        pacs.store(images)
        wait_for(lambda: len(failed_jobs(pacs)) > 4)
        node.unwanted = images[1].SOPInstanceUID
        node.set_mood("well")
        wait_for(lambda: len(node.has()) == 2)
    assert node.has() == uids(images[::2])
