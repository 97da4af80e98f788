"""Senders that bend the network protocol, played byte by byte."""

import json
import socket
import struct
import threading
from contextlib import ExitStack, suppress
from io import BytesIO

import pytest
from pydicom import uid
from pynetdicom.dsutils import decode, encode

from senonode import phantoms
from senonode.intake import listener, receiver
from senonode.records.status import status
from senonode.records.tables import Delivery, Image
from tests.support.dicom import changed, faults_allowed
from tests.support.node import mammograms, senonode, wait_for

ACCEPTED, REJECTED = 2, 3
ULTRASOUND = uid.UltrasoundImageStorage.encode()
LISTED = [{"ae_title": "PACS", "address": "127.0.0.1"}]


def item(kind, value):
    return struct.pack(">BxH", kind, len(value)) + value


def pdu(kind, body):
    return struct.pack(">BxL", kind, len(body)) + body


def request(calling=b"PACS", called=b"SENONODE", pad=b" ", user=None, sop_class=ULTRASOUND):
    syntaxes = item(0x30, sop_class) + item(0x40, uid.ExplicitVRLittleEndian.encode())
    user = item(0x51, struct.pack(">L", 16384)) + item(0x52, b"2.25.7") if user is None else user
    items = item(0x10, b"1.2.840.10008.3.1.1.1") + item(0x20, b"\1\0\0\0" + syntaxes)
    titles = called.ljust(16, pad) + calling.ljust(16, pad)
    return pdu(1, b"\0\1\0\0" + titles + bytes(32) + items + item(0x50, user))


def fragment(flags, data):
    return pdu(4, struct.pack(">LBB", len(data) + 2, 1, flags) + data)


def command(instance, **changes):
    fields = {
        0x0002: ULTRASOUND,
        0x0100: b"\1\0",
        0x0110: b"\7\0",
        0x0700: b"\0\0",
        0x0800: b"\0\0",
        0x1000: instance,
    } | {int(tag[1:], 16): value for tag, value in changes.items()}
    even = {tag: v + bytes(len(v) % 2) for tag, v in sorted(fields.items()) if v is not None}
    return fragment(3, b"".join(struct.pack("<HHL", 0, t, len(v)) + v for t, v in even.items()))


class Sender:
    def __init__(self, site, greeting):
        self.socket = socket.create_connection(site.address[1:], timeout=60)
        self.socket.sendall(greeting)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def answer(self):
        kind, length = struct.unpack(">BxL", self.socket.recv(6, socket.MSG_WAITALL))
        with self.socket.makefile("rb", buffering=0) as stream:
            return kind, stream.read(length)

    def store(self, image, instance=None, **changes):
        with faults_allowed():
            data = encode(image, False, True)
        instance = image.SOPInstanceUID.encode() if instance is None else instance
        self.socket.sendall(command(instance, **changes) + fragment(2, data))
        response = decode(BytesIO(self.answer()[1][6:]), True, True)
        assert response.MessageIDBeingRespondedTo == 7
        return response


def refusals(site, count=1):
    def recorded():
        with site.database.read() as session:
            found = status(session, site.settings, 20).refusals
        return sum(each.times for each in found) >= count and found

    return wait_for(recorded)


@pytest.mark.parametrize(
    "greeting",
    [
        request(pad=b"\0"),
        request(b"PACS\0\xff\x01junk", b"  SENONODE\0x"),
        request(called=b""),
        request(called=b"", pad=b"\0"),
        request(user=b""),
        request(user=item(0x52, b"1." * 40) + item(0x55, b"A VERSION NAME PAST 16\0")),
    ],
    ids=["nul", "junk", "blank-called", "nul-called", "no-user-items", "odd-implementation"],
)
def test_a_listed_sender_is_taken_however_it_pads(make_site, greeting):
    site = make_site(senders=LISTED)
    image = phantoms.ultrasound_image()
    with Sender(site, greeting) as sender:
        assert sender.answer()[0] == ACCEPTED
        response = sender.store(image)
    assert (response.Status, response.AffectedSOPInstanceUID) == (0, image.SOPInstanceUID)
    assert [(each.sender, each.called) for each in site.rows(Image)] == [("PACS", "SENONODE")]


@pytest.mark.parametrize(
    ("senders", "calling", "answer"),
    [
        ([], b"", ACCEPTED),
        ([], b"R\xd6NTGEN", ACCEPTED),
        ([{"ae_title": "", "address": "127.0.0.1"}], b"\0", ACCEPTED),
        (LISTED, b"", REJECTED),
        (LISTED, b"PACS2\0", REJECTED),
    ],
)
def test_an_odd_title_gets_round_no_allow_list(make_site, senders, calling, answer):
    site = make_site(senders=senders)
    with Sender(site, request(calling)) as sender:
        assert sender.answer()[0] == answer
    if answer == REJECTED:
        assert "not in senders" in refusals(site)[0].cause


def test_a_title_that_a_rule_names_is_answered_to(make_site, pacs):
    rule = {"name": "a", "address": pacs.address, "called_ae_titles": ["TRIAL"]}
    site = make_site(destinations=[rule])
    assert site.send(mammograms()[:1], called="TRIAL") == [0]


@pytest.mark.parametrize("instance", ["1." * 33 + "9", "1.02.abc"], ids=["long", "letters"])
def test_an_object_with_a_faulty_uid_is_answered_and_reported(site, pacs, instance):
    image = changed(phantoms.ultrasound_image(), SOPInstanceUID=instance)
    with Sender(site, request()) as sender:
        sender.answer()
        response = sender.store(image)
    assert response.Status == 0 and "AffectedSOPInstanceUID" not in response
    site.work()
    assert site.rows(Image)[0].sop_instance_uid == instance
    assert [each.state for each in site.rows(Delivery)] == ["delivered"] * 2


@pytest.mark.parametrize(
    "changes",
    [{"x1000": b""}, {"x1000": None}, {"x0700": None}, {"x0002": b"1.2"}, {"x1030": b"A\0\0\1"}],
    ids=["empty-uid", "no-uid", "no-priority", "other-class", "odd-originator"],
)
def test_a_faulty_command_is_answered(site, changes):
    with Sender(site, request()) as sender:
        sender.answer()
        assert sender.store(phantoms.ultrasound_image(), **changes).Status == 0
    assert site.rows(Image)[0].status == "waiting"


def test_every_kind_of_refusal_shows_in_the_log_and_in_status(make_site, caplog):
    site = make_site(senders=LISTED, reserve_mb=2**40)
    for greeting in (request(called=b"OTHER"), request(called=b"OTHER"), b"GET / HTTP/1.1\r\n"):
        with Sender(site, greeting) as sender, suppress(ConnectionError):
            sender.socket.recv(1)
    with Sender(site, request(sop_class=b"1.2.840.10008.1.20.1")) as sender:
        sender.answer()
    with Sender(site, pdu(1, bytes(90) + b"\x20\0\0\2")) as sender:
        sender.socket.recv(1)
    with Sender(site, request()) as sender:
        sender.answer()
        assert sender.store(phantoms.ultrasound_image()).Status == 0xA700
        sender.socket.sendall(command(b"2.25.9") + fragment(0, b"half"))
    refusals(site, 7)
    shown = json.loads(senonode("status", "--json", "--config", site.config).stdout)["refusals"]
    logged = [record.fields["cause"] for record in caplog.records if record.name == "senonode"]
    assert sorted(logged) == sorted(c for each in shown for c in [each["cause"]] * each["times"])
    for words in ("called OTHER", "plain DICOM", "Commitment", "damaged", "is free", "broke off"):
        assert any(words in cause for cause in logged), words


def test_an_object_whose_sender_gave_up_cannot_undo_a_later_correction(site, monkeypatch):
    held_up, resume, read_header = threading.Event(), threading.Event(), receiver.read_header

    def slowly(*arguments):
        if not held_up.is_set():
            held_up.set()
            resume.wait()
        return read_header(*arguments)

    monkeypatch.setattr(receiver, "read_header", slowly)
    wrong = phantoms.ultrasound_image(PatientID="WRONG")
    with Sender(site, request()) as sender:
        sender.answer()
        sender.socket.sendall(command(b"2.25.9") + fragment(2, encode(wrong, False, True)))
        assert held_up.wait(60)
    assert site.send([changed(wrong, PatientID="RIGHT")]) == [0]
    resume.set()
    assert "did not wait" in refusals(site)[0].cause
    assert [image.patient_id for image in site.rows(Image)] == ["RIGHT"]
    assert len(site.files()) == 1


def test_unfinished_requests_lock_no_sender_out(make_site, monkeypatch):
    monkeypatch.setattr(listener, "_MOST_UNGREETED", 4)
    site = make_site(limits={"associations": 2})
    with ExitStack() as stalled:
        for _ in range(8):
            stalled.enter_context(Sender(site, request()[:40]))
        refusals(site, 4)
        assert site.send(mammograms()[:1]) == [0]


@pytest.mark.parametrize(
    ("start", "drop"),
    [
        (pdu(1, bytes(60000))[:6], b"\0"),
        (request() + command(b"2.25.9") + fragment(0, bytes(1 << 21))[:-9000], b"\0"),
        (request() + command(b"2.25.9"), fragment(0, b"\0\0")),
        (request(), fragment(1, b"\0\0")),
    ],
    ids=["request", "in-a-pdu", "whole-pdus", "command"],
)
def test_a_sender_that_drips_is_cut_off(make_site, start, drop):
    site = make_site(limits={"idle_seconds": 1})
    greeted = start.startswith(request())
    with Sender(site, request() if greeted else start) as sender:
        if greeted:
            sender.answer()
            sender.socket.sendall(start.removeprefix(request()))

        def is_cut():
            try:
                sender.socket.send(drop)
            except ConnectionError:
                return True
            return False

        wait_for(is_cut, 30)
    (refusal,) = refusals(site)
    assert "too slowly" in refusal.cause or "did not finish" in refusal.cause
    assert site.files() == []
