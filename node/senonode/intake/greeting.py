"""Reading an association request whole, and mending the faults that real senders have.

pynetdicom aborts at a title padded with NULs, a blank one, or an odd version name, and gives a
sender a slot before its request is complete. So the request is read here first (PS3.8 9.3.2).
"""

import socket
import struct
import time
from collections.abc import Iterator

from pynetdicom.pdu import A_ASSOCIATE_RQ

from senonode.config import BLANK_TITLE
from senonode.errors import SenonodeError

_PDU_HEADER = struct.Struct(">BxL")
_ITEM_HEADER = struct.Struct(">BxH")
_CALLED, _CALLING, _ITEMS = slice(4, 20), slice(20, 36), slice(68, None)
_LONGEST_REQUEST = 1 << 19
_USER_INFORMATION, _MAXIMUM_LENGTH, _ROLE_SELECTION = 0x50, 0x51, 0x54


class GreetingError(SenonodeError):
    """What came is not a whole association request."""


def read_request(connection: socket.socket, ends_at: float, own_title: str) -> A_ASSOCIATE_RQ:
    """Read until the monotonic time ``ends_at``. A blank called title stands for our own."""
    kind, length = _PDU_HEADER.unpack(_read(connection, _PDU_HEADER.size, ends_at))
    if kind != 1 or length > _LONGEST_REQUEST:
        raise GreetingError("It does not speak plain DICOM.")
    body = _read(connection, length, ends_at)
    request = A_ASSOCIATE_RQ()
    try:
        body[_CALLED] = (title(body[_CALLED]) or own_title).ljust(16).encode()
        body[_CALLING] = (title(body[_CALLING]) or BLANK_TITLE).ljust(16).encode()
        body[_ITEMS] = b"".join(_mended(body[_ITEMS]))
        request.decode(_PDU_HEADER.pack(kind, len(body)) + body)
        request.to_primitive()
    except Exception:
        raise GreetingError("Its association request is damaged.") from None
    return request


def title(field: bytes | bytearray) -> str:
    """An AE title without its padding, with "?" for each character that a title cannot have."""
    text = field.lstrip(b"\0").partition(b"\0")[0].strip().decode("latin-1")
    return "".join(each if " " <= each <= "~" and each != "\\" else "?" for each in text)


def _mended(items: bytearray) -> Iterator[bytes]:
    """The items, with only the user information that the node acts on."""
    kept = {_MAXIMUM_LENGTH: _item(_MAXIMUM_LENGTH, bytes(4)), _ROLE_SELECTION: b""}
    for kind, value in _split(items):
        if kind != _USER_INFORMATION:
            yield _item(kind, value)
            continue
        for part, content in _split(value):
            if part == _MAXIMUM_LENGTH:
                kept[part] = _item(part, content)
            elif part == _ROLE_SELECTION:
                kept[part] += _item(part, content)
    yield _item(_USER_INFORMATION, b"".join(kept.values()))


def _split(items: bytearray) -> Iterator[tuple[int, bytearray]]:
    end = 0
    while end < len(items):
        kind, length = _ITEM_HEADER.unpack_from(items, end)
        start = end + _ITEM_HEADER.size
        end = start + length
        yield kind, items[start:end]


def _item(kind: int, value: bytes | bytearray) -> bytes:
    return _ITEM_HEADER.pack(kind, len(value)) + value


def _read(connection: socket.socket, count: int, ends_at: float) -> bytearray:
    received = bytearray()
    try:
        while len(received) < count:
            if (left := ends_at - time.monotonic()) <= 0:
                raise TimeoutError
            connection.settimeout(left)
            if not (part := connection.recv(count - len(received))):
                raise ConnectionResetError
            received += part
    except OSError:
        raise GreetingError("It did not finish its association request.") from None
    return received
