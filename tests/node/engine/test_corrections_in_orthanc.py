"""A patient correction, a rejection and a withdrawal, through a real Orthanc and its routing."""

from pathlib import Path

from pydicom import uid

from tests.support.hospital import FATTY, Held, on_pacs, rejection_note, views, woman
from tests.support.node import Node, wait_for
from tests.support.orthanc import orthanc

ROUTE = Path(__file__).parents[3] / "deploy" / "orthanc-route.lua"


def move_to(archive, name):
    """Correct the patient in Orthanc, reports included, and keep every UID."""
    (patient,) = archive.get("/patients").json()
    request = {
        "Replace": {key: value for key, value in woman(name).items() if key.startswith("Patient")},
        "Keep": ["StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"],
        "Force": True,
    }
    answer = archive.http.post(f"{archive.url}/patients/{patient}/modify", json=request)
    assert answer.ok, answer.text
    archive.http.delete(f"{archive.url}/patients/{patient}").raise_for_status()


def test_orthanc_ends_up_with_what_is_true(network, tmp_path):
    hers, strangers = views(dense=FATTY), views(seed=2)
    destination = {
        "name": "pacs",
        "address": "ORTHANC@127.0.0.1:4242",
        "objects": ["sr"],
        "rejection_notes": True,
    }
    with (
        orthanc(tmp_path / "orthanc", LuaScripts=[str(ROUTE)], OverwriteInstances=True) as archive,
        Node(tmp_path, destinations=[destination], port=11112, quiet_seconds=2) as node,
    ):

        def newest():
            """As a reader tells it: the report with the highest series number."""
            return on_pacs(sorted(archive.reports(), key=lambda report: report.SeriesNumber))

        archive.store([*strangers, hers[3]])
        wait_for(lambda: newest().get(("A", "density")) in (Held("c"), Held("d")))

        archive.store([rejection_note(strangers), *hers[:3]])
        wait_for(lambda: newest() == {("A", "density"): Held("b")})
        node.settle()

        move_to(archive, "B")
        wait_for(lambda: any(each.PatientID == "A" for each in archive.reports()))
        wait_for(lambda: node.study(hers[0]).patient_id == "B")
        node.settle()
        assert newest() == {("B", "density"): Held("b")}

        assert node.run("withdraw", "2.25.1", "--reason", "Deleted").returncode == 0
        wait_for(lambda: newest() == {})
        node.settle()
        notes = [
            report.PatientID
            for report in archive.reports()
            if report.SOPClassUID == uid.KeyObjectSelectionDocumentStorage
        ]
        assert set(notes) == {"A", "B"}
        # The reports and notes that Orthanc routed back have changed nothing.
        assert node.study(hers[0]).state == "withdrawn"
