import socket
import threading
from datetime import timedelta

import pytest
from pydicom import dcmread, uid

from senonode import phantoms
from senonode.demo.pacs import SmallPacs
from senonode.engine.corrections import withdraw
from senonode.errors import SetupError
from senonode.records import destinations, outbox
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.tables import Delivery, Study
from tests.support.hospital import DENSE, FATTY, on_pacs, views
from tests.support.needs import program
from tests.support.node import mammograms, senonode
from tests.support.orthanc import orthanc, server


def classes(pacs):
    return sorted((report.SOPClassUID for report in pacs.received), key=str)


def states(site):
    return [delivery.state for delivery in site.rows(Delivery)]


def test_rules_choose_destinations_and_objects(make_site, pacs):
    with SmallPacs() as other:
        wanted = {"objects": ["sr"], "sr_class": "comprehensive-3d"}
        site = make_site(
            destinations=[
                {"name": "a", "address": pacs.address, "modalities": ["mg"], "objects": ["cad"]},
                {"name": "b", "address": other.address, "senders": ["VAN"], **wanted},
            ]
        )
        site.send(mammograms(1))
        site.send([phantoms.ultrasound_image(2)], title="VAN")
        site.send([phantoms.ultrasound_image(3)])
        site.work()
        assert classes(pacs) == [uid.MammographyCADSRStorage]
        assert classes(other) == [uid.Comprehensive3DSRStorage]
    assert [study.reason_code for study in site.rows(Study)] == [None, None, "no-destination"]
    assert [e.actor for e in site.rows(AuditEvent) if e.action == "received"] == ["a", "b"]


def test_a_pacs_that_refuses_one_class_gets_the_others(site, pacs):
    pacs.stop()
    pacs.entity.supported_contexts = []
    for sop_class in (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage):
        pacs.entity.add_supported_context(sop_class, uid.ImplicitVRLittleEndian)
    pacs.start()
    site.send(mammograms())
    site.work()
    assert len(pacs.received) == 2
    (refused,) = [each for each in site.rows(Delivery) if each.state != "delivered"]
    assert "does not accept Mammography CAD SR" in refused.error


@pytest.mark.parametrize("mood", ["down", "refusing", "aborting"])
def test_a_report_is_sent_again_under_the_same_uid(site, pacs, mood):
    pacs.set_mood(mood)
    site.send([phantoms.ultrasound_image()])
    site.work()
    assert all(each.state == "pending" and each.error for each in site.rows(Delivery))
    pacs.set_mood("well")
    site.update(Delivery, due_at=now())
    site.work()
    assert states(site) == ["delivered"] * 2
    assert len({report.SOPInstanceUID for report in pacs.received}) == 2


def test_refusals_back_off_then_fail_and_retry_takes_them_up(site, pacs):
    pacs.set_mood("refusing")
    site.send([phantoms.ultrasound_image()])
    site.work()
    site.update(Delivery, attempts=30, due_at=now())
    site.work()
    assert timedelta(minutes=59) < site.rows(Delivery)[0].due_at - now() <= timedelta(hours=1)
    with site.database.write() as session:
        outbox.give_up(session, timedelta(days=7))
    assert states(site) == ["pending"] * 2
    with site.database.write() as session:
        outbox.give_up(session, timedelta(0))
    assert "status 0xA700" in senonode("status", "--config", site.config).stdout
    pacs.set_mood("well")
    assert "2 deliveries" in senonode("retry", "--config", site.config).stdout
    site.work()
    assert states(site) == ["delivered"] * 2


def test_an_older_report_never_arrives_after_a_newer_one(make_site, pacs):
    site = make_site(destinations=[{"name": "a", "address": pacs.address, "objects": ["sr"]}])
    pacs.set_mood("refusing")
    site.send(views(dense=FATTY)[:1])
    site.work()
    site.update(Delivery, due_at=now() + timedelta(hours=1))
    pacs.set_mood("well")
    site.send(views(dense=DENSE))
    site.work()
    with site.database.write() as session:
        outbox.retry(session)
    site.work()
    assert states(site) == ["superseded", "delivered"] and len(pacs.received) == 1


def test_a_peer_that_trickles_is_cut_off(make_site):
    def trickle(listening):
        connection, _ = listening.accept()
        with connection:
            connection.sendall(bytes([2, 0, 0, 1, 0, 0]))
            while not ended.wait(0.1) and connection.send(b"\0", socket.MSG_NOSIGNAL):
                pass

    ended = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listening:
        address = f"SLOW@127.0.0.1:{listening.getsockname()[1]}"
        site = make_site(destinations=[{"name": "a", "address": address, "timeout_seconds": 1}])
        threading.Thread(target=lambda: _quietly(trickle, listening), daemon=True).start()
        site.send([phantoms.ultrasound_image()])
        site.work()
        ended.set()
    assert "did not answer" in site.rows(Delivery)[0].error


def _quietly(function, *arguments):
    try:
        function(*arguments)
    except OSError:
        return


def test_c_store_and_stow_against_orthanc(network, make_site, tmp_path):
    login = {"AuthenticationEnabled": True, "RegisteredUsers": {"node": "secret"}}
    with orthanc(tmp_path / "orthanc", **login) as pacs:
        pacs.http.auth = ("node", "secret")
        stow = {"kind": "stow", "url": f"{pacs.url}/dicom-web/", "username": "node"}
        site = make_site(
            destinations=[
                {"name": "a", "address": pacs.address, "objects": ["cad"]},
                {"name": "b", "objects": ["sr", "summary"], "password": "secret", **stow},
                {"name": "c", "objects": ["sr"], "password": "wrong", **stow},
            ]
        )
        site.send(mammograms())
        site.work()
        assert len(pacs.reports()) == 3
        checked = senonode("check", "--config", site.config)
    assert states(site) == [*["delivered"] * 3, "pending"]
    assert checked.returncode == 1
    assert "ok      destination a\nok      destination b\nFAILED  destination c" in checked.stdout
    assert "HTTP 401" in checked.stdout


def test_tls_out_against_dcmtk(network, make_site, tmp_path, certificates):
    ca, received = certificates / "ca.crt", tmp_path / "received"
    received.mkdir()
    own = {"certificate": certificates / "node.crt", "key": certificates / "node.key"}
    attempts = {
        "untrusted": ("127.0.0.1", own | {"ca": certificates / "stranger.crt"}),
        "misnamed": ("localhost", own | {"ca": ca}),
        "anonymous": ("127.0.0.1", {"ca": ca}),
        "good": ("127.0.0.1", own | {"ca": ca}),
    }
    site = make_site(
        destinations=[
            {"name": name, "address": f"SCP@{host}:2762", "tls": tls, "objects": ["sr"]}
            for name, (host, tls) in attempts.items()
        ]
    )
    identity = ["+tls", certificates / "peer.key", certificates / "peer.crt", "+cf", ca]
    with server([program("storescp"), *identity, "-od", received, 2762], 2762):
        site.send([phantoms.ultrasound_image()])
        site.work()
    assert states(site) == [*["pending"] * 3, "delivered"]
    assert [dcmread(path).Manufacturer for path in received.iterdir()] == ["senonode"]


def test_a_rejected_message_is_sent_again_and_no_later_one_overtakes_it(hospital, ris):
    ris.rejecting = True
    hospital.feed(views())
    (refused,) = [each for each in hospital.rows(Delivery) if each.kind == "hl7"]
    assert "(AR)" in refused.error and not refused.offered
    ris.rejecting = False
    hospital.update(Delivery, due_at=now())
    hospital.work()
    for category in "cb":
        hospital.sign(category=category)
        hospital.work()
    assert [status for _, status, _ in ris.history()] == ["P", "F", "C"]


def test_a_renamed_destination_is_named_as_the_cause_and_gets_its_history(make_site, pacs):
    def site_with(name):
        return make_site(destinations=[{"name": name, "address": pacs.address, "objects": ["sr"]}])

    old = site_with("old")
    old.feed(views("A"))
    pacs.set_mood("down")
    old.feed(views("B", seed=2, StudyInstanceUID="2.25.2"))
    pacs.set_mood("well")
    new = site_with("new")
    withdraw(new.database, 1, "Deleted in the PACS", actor="test")
    new.work()
    shown = senonode("status", "--config", new.config).stdout
    assert "no destination named old" in shown and "takes no connection" not in shown
    plain = senonode("retry", "--config", new.config)
    assert plain.returncode == 1 and "Queued 0 studies and 0 deliveries" in plain.stdout
    renamed = senonode("retry", "--destination", "old", "--to", "new", "--config", new.config)
    assert renamed.returncode == 0
    new.work()
    assert set(on_pacs(pacs.received)) == {("B", "density")}


def test_only_a_destination_that_is_gone_can_be_renamed_or_dropped(make_site, pacs, ris):
    pacs.set_mood("down")
    site = make_site(pacs=pacs.address)
    site.feed([phantoms.ultrasound_image()])
    later = make_site(destinations=[ris.destination()]).settings
    with site.database.write() as session:
        with pytest.raises(SetupError, match="still a destination"):
            destinations.drop(session, site.settings, "pacs")
        for old, new, cause in [
            ("pacs", "ris", "HL7"),
            ("pacs", "x", "named x"),
            ("y", "ris", "y"),
        ]:
            with pytest.raises(SetupError, match=cause):
                destinations.rename(session, later, old, new)
        assert destinations.drop(session, later, "pacs") == 2
    assert states(site) == ["superseded"] * 2
