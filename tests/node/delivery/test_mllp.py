"""The MLLP transport, against hl7apy's server and against listeners that misbehave."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
from hl7apy.mllp import AbstractHandler, MLLPServer

from senonode.config import HL7Destination
from senonode.delivery.mllp import MllpTransport
from senonode.delivery.protocol import Parcel, RefusedError, UnconfirmedError
from senonode.dicom.associations import UnreachableError
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.reasons import reason
from senonode.domain.statement import Statement
from senonode.domain.subject import Subject

IMAGE = ImageOutcome(
    name="1", reference=None, status="failed", reason=reason("crash"), topic="density"
)
STUDY = Assessment(study_instance_uid="2.25.1", subject=Subject(patient_id="A"), images=(IMAGE,))
STATEMENT = Statement(topic="density", assessment=STUDY)


def send(port, count=1, last_check=lambda: None, **settings):
    destination = HL7Destination(name="ris", kind="hl7", host="127.0.0.1", port=port, **settings)
    parcels = [Parcel(id="17-abc", statement=STATEMENT, last_check=last_check)] * count
    with MllpTransport(destination).connect(parcels) as deliver:
        for parcel in parcels:
            deliver(parcel)


def acknowledgement(code, control_id="17-abc", text=""):
    fields = "|".join(["MSA", code, control_id, text]).rstrip("|")
    return f"MSH|^~\\&|RIS||SENONODE||20260304||ACK^R01^ACK|1|P|2.5\r{fields}\r"


@contextmanager
def listener(answer, tls=None):
    received = []

    class Handler(AbstractHandler):
        def reply(self):
            received.append(self.incoming_message)
            return f"\x0b{answer}\x1c\r"

    with MLLPServer("127.0.0.1", 0, {"ORU^R01^ORU_R01": (Handler,)}) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.server_address[1], received
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def peer(behave):
    """A listener that reads one message and then misbehaves."""

    def serve():
        connection, _ = server.accept()
        with connection:
            received = b""
            while not received.endswith(b"\x1c\r"):
                received += connection.recv(65536)
            behave(connection, done)

    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield server.getsockname()[1]
        finally:
            done.set()
            thread.join(10)


@pytest.mark.parametrize("code", ["AA", "CA"])
def test_each_message_of_a_batch_arrives_with_the_sites_names(code):
    with listener(acknowledgement(code)) as (port, received):
        send(port, 2, application="RIS", facility="NORTH", sending_facility="BREAST")
    assert [message.split("|")[2:6] for message in received] == [
        ["SENONODE", "BREAST", "RIS", "NORTH"]
    ] * 2


@pytest.mark.parametrize(
    ("answer", "error", "cause"),
    [
        *(
            (acknowledgement(code, text="No order for Quill"), RefusedError, code)
            for code in ("AE", "AR", "CE", "CR")
        ),
        (acknowledgement("AR", ""), RefusedError, "rejected"),
        (acknowledgement("AR", "", "Quill").replace("|", "#"), RefusedError, "rejected"),
        (acknowledgement("AA", ""), UnconfirmedError, "names no message"),
        (acknowledgement("AA", "18-abc"), UnconfirmedError, "another message"),
        (acknowledgement("Quill"), UnconfirmedError, "unknown code"),
        (acknowledgement("AA").split("\r")[0], UnconfirmedError, "not an HL7 acknowledgement"),
        ("Quill was here", UnconfirmedError, "not an HL7 acknowledgement"),
        ("", UnconfirmedError, "not an HL7 acknowledgement"),
        (acknowledgement("AA", text="x" * 200_000), UnconfirmedError, "not an HL7"),
    ],
    ids=lambda value: value[-20:].strip() if isinstance(value, str) else "",
)
def test_only_a_rejection_counts_as_not_received_and_none_quotes_a_patient(answer, error, cause):
    with listener(answer) as (port, _), pytest.raises(error, match=cause) as raised:
        send(port)
    assert "Quill" not in str(raised.value)


def test_an_acknowledgement_may_come_in_pieces_in_latin_1_with_line_feeds():
    def piecemeal(connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answer = acknowledgement("AR", text="reçu").replace("\r", "\r\n")
        for byte in f"\x0b{answer}\x1c".encode("latin-1"):
            connection.send(bytes([byte]))

    with peer(piecemeal) as port, pytest.raises(RefusedError):
        send(port)


def test_a_receiver_that_hangs_up_may_have_the_message():
    with peer(lambda *_: None) as port, pytest.raises(UnconfirmedError, match="hung up"):
        send(port)


def test_the_deadline_holds_against_a_receiver_that_trickles():
    def trickle(connection, done):
        with suppress(OSError):
            while not done.wait(0.05):
                connection.send(b"\x0b")

    with peer(trickle) as port, pytest.raises(UnconfirmedError, match=r"within 0\.5 s"):
        send(port, timeout_seconds=0.5)


def test_a_closed_port_is_an_outage():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(UnreachableError, match="refused"):
            send(reserved.getsockname()[1])


def test_the_last_check_comes_once_connected_and_before_the_first_byte():
    def overtaken():
        connections.append(server.accept()[0])
        raise InterruptedByTestError

    class InterruptedByTestError(Exception):
        pass

    connections = []
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(InterruptedByTestError):
        send(server.getsockname()[1], last_check=overtaken)
    with connections[0] as connection:
        assert connection.recv(1) == b""


def test_tls_checks_both_certificates(certificates):
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.crt")
    server.load_cert_chain(certificates / "peer.crt", certificates / "peer.key")
    server.verify_mode = ssl.CERT_REQUIRED
    own = {"certificate": certificates / "node.crt", "key": certificates / "node.key"}
    with listener(acknowledgement("AA"), server) as (port, received):
        with pytest.raises(UnreachableError, match="does not check out"):
            send(port, tls=own)
        assert not received
        send(port, tls=own | {"ca": certificates / "ca.crt"})
    assert len(received) == 1
