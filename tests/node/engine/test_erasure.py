"""Erasing one patient leaves nothing of her, and loses nothing of anybody else."""

import subprocess

import pytest

from senonode.engine import corrections
from senonode.engine.corrections import CorrectionError
from senonode.records.audit import AuditEvent
from tests.support.hospital import (
    listed,
    views,
    woman,
)
from tests.support.node import senonode


def everything_stored(site):
    files = [path for path in site.settings.data_dir.rglob("*") if path.is_file()]
    # Closing a database's file in this process would drop the locks of its connections.
    return subprocess.check_output(["cat", *files])


def test_erasure_leaves_nothing_of_her_and_everything_of_others(hospital, pacs):
    gone = woman("A") | {"PatientID": "ID-7734", "PatientName": "Zylinska^Agata"}
    hospital.feed(views(**gone))
    hospital.sign(category="c")
    # A second study was filed under her by mistake, and has moved to its true patient.
    hospital.feed(views(seed=2, StudyInstanceUID="2.25.2", **gone))
    hospital.feed(views("B", seed=2, StudyInstanceUID="2.25.2"))
    assert b"Zylinska" in everything_stored(hospital)
    assert senonode("erase", "ID-7734", "--config", hospital.config, input="n\n").returncode == 1
    assert senonode("erase", "ID-7734", "--yes", "--config", hospital.config).returncode == 0
    stored = everything_stored(hospital)
    assert b"Zylinska" not in stored and b"zylinska" not in stored and b"ID-7734" not in stored
    assert listed(hospital) == [("B", "d")]
    assert [e.study_id for e in hospital.rows(AuditEvent) if e.action == "erased"] == [1, 2]
    assert hospital.sign(study=2, category="b")


def test_erasure_waits_for_a_withdrawal_that_it_would_lose(hospital, pacs):
    hospital.feed(views())
    pacs.set_mood("down")
    hospital.feed(views("B"))
    with pytest.raises(CorrectionError, match="has not reached"):
        corrections.erase(hospital.database, hospital.spool, "A", None, "test")
    pacs.set_mood("well")
    hospital.work()
    assert corrections.erase(hospital.database, hospital.spool, "A", None, "test") == 1


def test_erasure_does_not_guess_between_issuers(hospital):
    hospital.feed(views(IssuerOfPatientID="NORTH")[:1])
    hospital.feed(views(seed=2, StudyInstanceUID="2.25.2", IssuerOfPatientID="SOUTH")[:1])
    with pytest.raises(CorrectionError, match="'NORTH', 'SOUTH'"):
        corrections.erase(hospital.database, hospital.spool, "A", None, "test")
    corrections.erase(hospital.database, hospital.spool, "A", "NORTH", "test")
    assert [row["issuer"] for row in hospital.exported()] == ["SOUTH"]


def test_erasure_does_not_take_another_patients_images_with_it(hospital):
    hospital.feed([views()[0], views("B", seed=2)[0]])
    with pytest.raises(CorrectionError, match="another patient's images"):
        corrections.erase(hospital.database, hospital.spool, "A", None, "test")
    corrections.erase(hospital.database, hospital.spool, "B", None, "test")
    hospital.work()
    assert listed(hospital) == [("A", "d")]
