"""The ORU message and its sender, against hl7apy, which the product does not use."""

import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import hl7
import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.mllp import AbstractHandler, MLLPServer
from hl7apy.parser import parse_message
from hypothesis import given, settings
from hypothesis import strategies as st

from senonode.delivery import mllp
from senonode.reports.hl7 import build_oru
from tests.support.needs import program
from tests.support.report_cases import SUBJECT, review, screening, variants

VARIANTS = variants()


def oru(variant="density", status="P", **subject):
    assessed, options = VARIANTS[variant]
    assessment = assessed.assessment.model_copy(
        update={"subject": SUBJECT.model_copy(update=subject)}
    )
    return build_oru(
        assessment,
        assessment.topics[0],
        control_id="17-abc",
        status=status,
        review=options.get("review"),
        receiving_application="RIS",
    )


def fields(message, segment):
    return [line.split("|") for line in message.split("\r") if line.startswith(f"{segment}|")]


def observed(message):
    return {obx[3].split("^")[0]: obx[5].split("^")[0] for obx in fields(message, "OBX")}


def unescape(text):
    """HL7 v2.5, section 2.7."""
    plain = {"F": "|", "S": "^", "R": "~", "E": "\\", "T": "&"}
    return re.sub(r"\\(\w+)\\", lambda m: plain.get(m[1]) or bytes.fromhex(m[1][1:]).decode(), text)


def acknowledgement(code, control_id="17-abc", text=""):
    return (
        f"MSH|^~\\&|RIS||SENONODE||20260304||ACK^R01^ACK|1|P|2.5\rMSA|{code}|{control_id}|{text}\r"
    )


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


@pytest.mark.parametrize(
    "name", ["density-flagged-partial-revised", "density-failed", "lesion-none", "lesion-reviewed"]
)
def test_message_is_valid_hl7_2_5(name):
    message = parse_message(oru(name), validation_level=VALIDATION_LEVEL.STRICT)
    assert message.validate()
    assert message.name == "ORU_R01"


def test_density_message_holds_accession_category_and_probabilities():
    message = oru(issuer="NORTH")
    (patient,), (request,) = fields(message, "PID"), fields(message, "OBR")
    assert [patient[n] for n in (3, 5, 7, 8)] == ["ID-4711^^^NORTH", "Quill^Mara", "19650403", "F"]
    assert [request[n] for n in (3, 7, 18)] == ["ACC-0815", "20260302", "ACC-0815"]
    values = observed(message)
    assert values["129715009"] == "129718006"
    assert values["DENSE"] == "373066001"
    assert [values[f"P-{c}"] for c in "ABCD"] == ["0.4", "21.1", "70.2", "8.3"]
    assert "no regulator has cleared" in message
    assert "density-default-1a2b3c" in message


def test_lesion_message_holds_the_most_suspicious_lesion():
    values = observed(oru("lesion-forty"))
    assert (values["111023"], values["111047"], values["272741003"]) == (
        "21594007",
        "78",
        "24028007",
    )


@pytest.mark.parametrize("status", "PFC")
def test_status_is_on_the_request_and_every_observation(status):
    message = oru(status=status)
    assert {fields(message, "OBR")[0][25], *(obx[11] for obx in fields(message, "OBX"))} == {status}


def test_readers_category_decides_dense_and_the_softwares_stands_apart():
    message = build_oru(
        screening().assessment, "density", control_id="1", status="F", review=review(category="b")
    )
    values = observed(message)
    assert (values["129715009"], values["DENSE"]) == ("129717001", "373067005")
    assert values["SW-DENSITY"] == "129718006"
    assert fields(message, "OBR")[0][32] == "&Reed&Ada"


@pytest.mark.parametrize("name", ["density-failed", "lesion-failed", "lesion-none"])
def test_no_result_is_never_sent_as_one(name):
    message = oru(name)
    assert not {"129715009", "DENSE", "111023", "111047"} & set(observed(message))
    assert not re.search("benign|normal|negative", message, re.IGNORECASE)


def test_name_forms_and_titles_go_to_their_hl7_places():
    (patient,) = fields(oru(name="Yamada^Hanako^^Dr^Jr=山田^花子"), "PID")
    assert patient[5] == "Yamada^Hanako^^Jr^Dr^^^A~山田^花子^^^^^^I"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.text(st.sampled_from('|^~\\&\r\n\x0b\x1c"\u2028') | st.characters(codec="utf-8"), min_size=1)
)
def test_any_text_stays_text(text):
    family = text.replace("^", "").replace("=", "")
    message = oru(name=f"{family}^Mara", patient_id=text, accession_number=text)
    assert len(message.splitlines()) == len(oru().splitlines())
    (patient,), (request,) = fields(message, "PID"), fields(message, "OBR")
    assert [unescape(part) for part in patient[5].split("^")] == [family, "Mara"]
    assert unescape(patient[3]) == unescape(request[18]) == text
    assert not set("~&^") & set(patient[3])
    assert (patient[8], request[25]) == ("F", "P")


@pytest.mark.parametrize("code", ["AA", "CA"])
def test_listener_gets_an_awkward_name_as_one_name(code):
    message = oru(name="O|Hara & Søn~\\\r\nOBX|9^花子")
    with listener(acknowledgement(code)) as (port, received):
        mllp.send("127.0.0.1", port, message, 10)
    assert received == [message]
    parsed = parse_message(received[0], find_groups=False)
    assert len(parsed.obx) == len(fields(oru(), "OBX"))
    assert unescape(parsed.pid.pid_5.xpn_1.to_er7()).startswith("O|Hara & Søn~\\")
    # hl7apy knows no hexadecimal escapes, so python-hl7 reads the line break.
    assert hl7.parse(received[0])["PID.F5.R1.C1"] == "O|Hara & Søn~\\\r\nOBX|9"
    assert parsed.pid.pid_5.xpn_2.to_er7() == "花子"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        *(
            (acknowledgement(code, text="No order for Quill^Mara"), code)
            for code in ("AE", "AR", "CE", "CR")
        ),
        (acknowledgement("AA", "18-abc"), "another message"),
        (acknowledgement("Quill"), "unknown code"),
        (acknowledgement("AA").split("\r")[0], "not an HL7 acknowledgement"),
        ("Quill was here", "not an HL7 acknowledgement"),
        ("MSH", "not an HL7 acknowledgement"),
        ("", "not an HL7 acknowledgement"),
        (acknowledgement("AA", text="x" * 200_000), "not an HL7 acknowledgement"),
    ],
    ids=lambda value: value[-20:].strip(),
)
def test_anything_but_acceptance_is_an_error_that_quotes_no_patient(answer, cause):
    with listener(answer) as (port, _), pytest.raises(mllp.AcknowledgementError, match=cause) as e:
        mllp.send("127.0.0.1", port, oru(), 10)
    assert "Quill" not in str(e.value)


def test_acknowledgement_may_come_in_pieces_in_latin_1_with_line_feeds():
    def piecemeal(connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answer = acknowledgement("AA", text="reçu").replace("\r", "\r\n")
        for byte in f"\x0b{answer}\x1c\r".encode("latin-1"):
            connection.send(bytes([byte]))

    with peer(piecemeal) as port:
        assert mllp.send("127.0.0.1", port, oru(), 10) is None


def test_hanging_up_is_an_outage():
    with peer(lambda *_: None) as port, pytest.raises(ConnectionError, match="hung up"):
        mllp.send("127.0.0.1", port, oru(), 10)


def test_deadline_holds_against_a_receiver_that_trickles():
    def trickle(connection, done):
        with suppress(OSError):
            while not done.wait(0.05):
                connection.send(b"\x0b")

    with peer(trickle) as port, pytest.raises(TimeoutError, match=r"within 0\.5 s"):
        mllp.send("127.0.0.1", port, oru(), 0.5)


def test_closed_port_is_an_outage():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionRefusedError):
            mllp.send("127.0.0.1", reserved.getsockname()[1], oru(), 10)


def test_tls_checks_the_receivers_certificate(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=ris -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificate, key)
    with listener(acknowledgement("AA"), server) as (port, received):
        with pytest.raises(ssl.SSLCertVerificationError):
            mllp.send("127.0.0.1", port, oru(), 10, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        assert not received
        mllp.send("127.0.0.1", port, oru(), 10, ssl.create_default_context(cafile=certificate))
    assert len(received) == 1


def test_listener_process_loads_nothing_heavy_for_hl7_or_digests():
    check = (
        "import sys, senonode.reports.hl7, senonode.reports.digest;"
        "print(sorted({'cv2', 'highdicom', 'PIL', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
