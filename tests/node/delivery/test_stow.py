"""The STOW-RS transport, against the answers that servers and proxies give."""

import json
import ssl
import threading
from contextlib import contextmanager, suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from senonode.config import StowDestination
from senonode.delivery.protocol import Parcel, RefusedError, UnconfirmedError
from senonode.delivery.stow import StowTransport
from senonode.dicom.associations import UnreachableError
from senonode.domain.assessment import Reference

UID = "2.25.77"
CONTENT = b"DICM\r\n--\x00\xff"


def listing(tag, uid=UID, reason=None):
    entry = {"00081155": {"vr": "UI", "Value": [uid]}}
    if reason:
        entry["00081197"] = {"vr": "US", "Value": [reason]}
    return json.dumps({tag: {"vr": "SQ", "Value": [entry]}})


STORED = listing("00081199")
STORED_XML = f"""<?xml version="1.0"?>
<NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">
<DicomAttribute tag="00081199" vr="SQ"><Item number="1">
<DicomAttribute tag="00081155" vr="UI"><Value number="1">{UID}</Value></DicomAttribute>
</Item></DicomAttribute></NativeDicomModel>"""


@contextmanager
def server(status, body, *, holds=None, tls=None, drip=False):
    posts, done = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self, self.rfile.read(int(self.headers["Content-Length"]))))
            self.answer(status, body)

        def do_GET(self):
            self.answer(200, json.dumps([{"00080018": {"vr": "UI", "Value": [holds]}}]))

        def answer(self, code, text):
            self.send_response(code)
            self.send_header("Content-Type", "application/dicom+json; charset=utf-8")
            self.send_header("Location", "/elsewhere")
            self.flush_headers()
            with suppress(OSError):
                while drip and not done.wait(0.05):
                    self.wfile.write(b"X")
                self.wfile.write(b"\r\n" + text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        if tls:
            web.socket = tls.wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{web.server_port}/web/", posts
        finally:
            done.set()
            web.shutdown()


@pytest.fixture
def send(tmp_path):
    def send(url, **settings):
        (tmp_path / "report").write_bytes(CONTENT)
        report = Reference(sop_class_uid="1.2", sop_instance_uid=UID, series_instance_uid="1.3")
        parcel = Parcel(id="1", report=report, file=tmp_path / "report")
        destination = StowDestination(name="a", kind="stow", url=url, **settings)
        try:
            with StowTransport(destination).connect([parcel]) as deliver:
                deliver(parcel)
        except (RefusedError, UnconfirmedError, UnreachableError) as error:
            return type(error)
        return "delivered"

    return send


def test_the_request_has_the_port_the_login_and_the_very_file(send):
    with server(200, STORED) as (url, posts):
        assert send(url, username="node", password="geheim") == "delivered"
    ((request, body),) = posts
    assert f"http://{request.headers['Host']}{request.path}" == f"{url}studies"
    assert request.headers["Authorization"] == "Basic bm9kZTpnZWhlaW0="
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    (part,) = message_from_bytes(head + body).get_payload()
    assert part.get_content_type() == "application/dicom"
    assert part.get_payload(decode=True) == CONTENT


@pytest.mark.parametrize(
    ("status", "body", "holds", "outcome"),
    [
        (202, f"[{STORED}]", None, "delivered"),
        (200, STORED_XML, None, "delivered"),
        (409, listing("00081198", reason=0x0111), None, "delivered"),
        (409, "Already stored", UID, "delivered"),
        (200, "", UID, "delivered"),
        (409, listing("00081198", reason=0x0110), None, RefusedError),
        (409, listing("00081198", "2.25.1", reason=0x0111), "2.25.1", RefusedError),
        (200, listing("00081198", reason=0xA700), None, RefusedError),
        *((status, "No", None, RefusedError) for status in (400, 411, 413, 415, 422)),
        (200, listing("00081199", "2.25.1"), None, UnconfirmedError),
        (200, "<html><p>Log in</html>", None, UnconfirmedError),
        (200, '{"00081199": [1]}', None, UnconfirmedError),
        *((status, "", None, UnconfirmedError) for status in (500, 502, 504)),
        *((status, "", None, UnreachableError) for status in (302, 307, 401, 404, 429, 503)),
    ],
)
def test_what_an_answer_means(send, status, body, holds, outcome):
    with server(status, body, holds=holds) as (url, posts):
        assert send(url) == outcome
    assert len(posts) == 1


def test_the_deadline_holds_against_a_server_that_drips(send):
    with server(200, STORED, drip=True) as (url, _):
        assert send(url, timeout_seconds=0.5) == UnconfirmedError


@pytest.mark.parametrize("settings", [{}, {"tls": {}}])
def test_the_systems_authorities_are_trusted(send, certificates, monkeypatch, settings):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificates / "peer.crt", certificates / "peer.key")
    with server(200, STORED, tls=tls) as (url, _):
        assert send(url, **settings) == UnreachableError
        monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.crt"))
        assert send(url, **settings) == "delivered"
