"""Delivery by DICOMweb STOW-RS.

Patient data goes to the configured address only: no proxy is used and no redirect is followed.
"""

import base64
import http.client
import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from senonode.config import ClientTLS, StowDestination
from senonode.delivery.connections import Line
from senonode.delivery.protocol import Parcel, RefusedError, UnconfirmedError
from senonode.dicom.associations import UnreachableError

_LONGEST_ANSWER = 1 << 20
_TURNS_ALL_AWAY = (401, 403, 404, 405, 407, 408, 429, 501, 503)
"""With the redirects, the answers that are about the address or the server, not the object."""
_NO_SEARCH = (405, 501)
_STORED, _FAILED = "00081199", "00081198"
_REFERENCED_UID, _FAILURE_REASON, _INSTANCE_UID = "00081155", "00081197", "00080018"
_ALREADY_THERE = (0x0111, 45070)
"""Failure reasons: the standard's duplicate instance, and Azure's."""

_Attributes = dict[str, list["str | int | _Attributes"]]


@dataclass(frozen=True)
class StowTransport:
    """Posts DICOM objects one by one."""

    destination: StowDestination

    @contextmanager
    def connect(self, parcels: Sequence[Parcel]) -> Iterator[Callable[[Parcel], None]]:
        """Open the first request's connection."""
        with self._line() as line:
            yield partial(self._send, line)

    def echo(self) -> None:
        """Search for a study that does not exist."""
        try:
            status, _ = self._request(self._line(), "studies?StudyInstanceUID=2.25.0")
        except UnconfirmedError as error:
            raise UnreachableError(str(error)) from None
        if status >= HTTPStatus.MULTIPLE_CHOICES and status not in _NO_SEARCH:
            raise UnreachableError(f"{self.destination.url.host} answers HTTP {status}.")

    def _send(self, line: Line, parcel: Parcel) -> None:
        assert parcel.report is not None
        uid = parcel.report.sop_instance_uid
        status, answers = self._request(line, "studies", parcel)
        if status in _TURNS_ALL_AWAY or status // 100 == 3:
            raise UnreachableError(f"{self.destination.url.host} answers HTTP {status}.")
        failures = [item for item in _items(answers, _FAILED) if _is_about(item, uid, or_none=True)]
        reasons = [reason for item in failures for reason in item.get(_FAILURE_REASON, [])]
        if any(str(reason) in map(str, _ALREADY_THERE) for reason in reasons):
            return
        if not failures and any(_is_about(item, uid) for item in _items(answers, _STORED)):
            return
        # A conflict may be with this very object, and a success may be a proxy's login page.
        if (status // 100 == 2 or status == HTTPStatus.CONFLICT) and self._holds(line, uid):
            return
        if failures or status // 100 == 4:
            because = "".join(f", reason {reason}" for reason in reasons if isinstance(reason, int))
            raise RefusedError(f"The destination refused the report (HTTP {status}{because}).")
        raise UnconfirmedError(f"The answer (HTTP {status}) does not list the report as stored.")

    def _holds(self, line: Line, uid: str) -> bool:
        with suppress(UnreachableError, UnconfirmedError):
            status, found = self._request(line, f"instances?SOPInstanceUID={uid}")
            return status == HTTPStatus.OK and any(uid in i.get(_INSTANCE_UID, []) for i in found)
        return False

    def _line(self) -> Line:
        to = self.destination
        tls = (to.tls or ClientTLS()) if to.url.scheme == "https" else None
        return Line(str(to.url.host).strip("[]"), to.url.port or 0, tls, to.timeout_seconds)

    def _request(
        self, line: Line, resource: str, parcel: Parcel | None = None
    ) -> tuple[int, list[_Attributes]]:
        """Post a parcel, or get a resource. Returns the status and the data sets in the answer."""
        url = self.destination.url
        headers, body = self._headers(), None
        if parcel:
            boundary = uuid.uuid4().hex
            kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
            headers["Content-Type"] = kind
            head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
            body = head + parcel.read() + f"\r\n--{boundary}--\r\n".encode()
        path = f"{(url.path or '').rstrip('/')}/{resource}"
        with line.exchange() as connection:
            client = http.client.HTTPConnection(str(url.host))
            client.sock = connection
            if parcel:
                parcel.last_check()
            # A server may answer and hang up before it has read all of a request that it refuses.
            with suppress(ConnectionError):
                client.request("POST" if parcel else "GET", path, body, headers)
            try:
                with closing(http.client.HTTPResponse(connection)) as answer:
                    answer.begin()
                    return answer.status, _parse(answer.read(_LONGEST_ANSWER))
            except http.client.HTTPException:
                raise ConnectionResetError from None

    def _headers(self) -> dict[str, str]:
        to = self.destination
        standard_port = 443 if to.url.scheme == "https" else 80
        headers = {
            "Host": f"{to.url.host}:{to.url.port}".removesuffix(f":{standard_port}"),
            "Accept": "application/dicom+json",
            "Connection": "close",
        }
        username = to.username or unquote(to.url.username or "")
        if to.token:
            headers["Authorization"] = f"Bearer {to.token.get_secret_value().strip()}"
        elif username:
            password = to.password.get_secret_value() or unquote(to.url.password or "")
            login = base64.b64encode(f"{username}:{password}".encode()).decode()
            headers["Authorization"] = f"Basic {login}"
        return headers


def _parse(body: bytes) -> list[_Attributes]:
    """The data sets in a JSON or XML answer. The content type is often wrong, so it is ignored."""
    try:
        if body.lstrip().startswith(b"<"):
            return [_from_xml(ElementTree.fromstring(body))]
        found = json.loads(body)
        return [_from_json(each) for each in (found if isinstance(found, list) else [found])]
    except (ValueError, ElementTree.ParseError, AttributeError, TypeError, RecursionError):
        return []


def _from_json(dataset: dict[str, Any]) -> _Attributes:
    return {
        tag: [
            _from_json(value) if element.get("vr") == "SQ" else value
            for value in element.get("Value") or []
        ]
        for tag, element in dataset.items()
    }


def _from_xml(dataset: ElementTree.Element) -> _Attributes:
    return {
        attribute.get("tag", ""): [
            _from_xml(part) if part.tag.endswith("Item") else (part.text or "").strip()
            for part in attribute
        ]
        for attribute in dataset
    }


def _items(answers: Sequence[_Attributes], tag: str) -> list[_Attributes]:
    return [item for each in answers for item in each.get(tag, []) if isinstance(item, dict)]


def _is_about(item: _Attributes, uid: str, *, or_none: bool = False) -> bool:
    named = [str(value).strip("\0 ") for value in item.get(_REFERENCED_UID, [])]
    return uid in named or (or_none and not named)
