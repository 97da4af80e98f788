"""Streams C-STORE data sets from pynetdicom's socket to the spool.

pynetdicom can write them to temporary files itself, but then a full disk kills the association
instead of giving a status, no size limit applies, and each fragment is copied five times. So it
negotiates and handles commands, and this module takes the data sets. It reaches into its
internals, which is why its minor version is pinned.
"""

import queue
import re
import select
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.pdu import A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import P_DATA

from senonode.dicom.associations import MAXIMUM_PDU_BYTES, close_surely
from senonode.intake.greeting import title
from senonode.intake.incoming import Incoming

_UNSTREAMED_BYTES = 4 * MAXIMUM_PDU_BYTES
_PDU_HEADER = struct.Struct(">BxL")
_PDV_HEADER = struct.Struct(">LBB")
_HEADERS = _PDU_HEADER.size + _PDV_HEADER.size
_P_DATA_TF = 4
_COMMAND, _LAST = 1, 2
_SLOWEST_BYTES_A_SECOND = 8000
_REST_SECONDS = 0.5
_UID = re.compile(r"(?=.{1,64}$)(0|[1-9]\d*)(\.(0|[1-9]\d*))*", re.ASCII)


@dataclass(frozen=True)
class StoreRequest:
    """What a C-STORE command said, as it was sent."""

    sop_class_uid: UID
    sop_instance_uid: str
    move_originator: str
    syntax: UID


def hand_over(assoc: Association, request: A_ASSOCIATE_RQ) -> None:
    """Give a new association the request that was read from its connection already."""
    assoc.dul._recv_pdu.put(request)
    assoc.dul.event_queue.put("Evt6")


class StreamingProvider(DIMSEServiceProvider):
    """An association's message layer. The C-STORE handler collects each object with ``take``.

    A message has ``idle_seconds`` and a second for each 8 kB, so a sender that drips is cut off.
    """

    def __init__(
        self,
        assoc: Association,
        begin: Callable[[UID, str, UID], Incoming],
        broke_off: Callable[[str], None],
        idle_seconds: float,
    ) -> None:
        super().__init__(assoc)
        self._begin, self._broke_off, self._idle_seconds = begin, broke_off, idle_seconds
        self._current: tuple[StoreRequest, Incoming] | None = None
        self._arrived: deque[tuple[StoreRequest, Incoming]] = deque()
        self._unstreamed = 0
        self._buffer = memoryview(b"")
        self._ahead = b""
        self._ends_at: float | None = None
        self._answered = threading.Event()
        assert assoc.dul.socket is not None
        self._transport = assoc.dul.socket
        self._transport.recv = self._receive_pdu  # type: ignore[method-assign]
        close_surely(self._transport)
        assoc.dimse = self

    def take(self) -> tuple[StoreRequest, Incoming] | None:
        """The next object that has come whole."""
        return self._arrived.popleft() if self._arrived else None

    def sender_has_left(self) -> bool:
        """Whether the other end has closed the connection, though not all may have been read."""
        poller = select.poll()
        try:
            poller.register(self._socket, select.POLLRDHUP)
        except (OSError, ValueError):
            return True
        return bool(poller.poll(0))

    def discard(self) -> None:
        """Delete what a broken association left unanswered."""
        while taken := self.take():
            taken[1].discard()

    # pynetdicom's two threads each poll a thousand times a second, and so take the interpreter
    # from the threads that have work. One rests while a data set streams, and one until the answer.
    def get_msg(self, block: bool = False) -> Any:
        """The next whole message."""
        if block or self._current is None:
            return super().get_msg(block)
        try:
            return self.msg_queue.get(timeout=_REST_SECONDS)
        except queue.Empty:
            return None, None

    def send_msg(self, primitive: Any, context_id: int) -> None:
        """Queue a message for sending."""
        super().send_msg(primitive, context_id)
        self._answered.set()

    def receive_primitive(self, primitive: P_DATA) -> None:
        """Take one PDU's fragments, and after a C-STORE command the whole of its data set."""
        self._answered.clear()
        try:
            for context_id, value in primitive.presentation_data_value_list:
                self._receive_fragment(context_id, value[0], memoryview(value)[1:])
            while self._current:
                self._stream_pdu()
        except (OSError, ValueError, LookupError, AttributeError, struct.error) as error:
            if self._current:
                self._current[1].discard()
            self._current = self.message = None
            self._broke_off(_cause(error))
            # Our place in the stream is lost, so nothing more can be read, not even an abort.
            self.dul._idle_timer.restart()
            self._transport.close()
            return
        if self._arrived or not self.msg_queue.empty():
            self._answered.wait(_REST_SECONDS if self.assoc.is_acceptor else 0)

    def _receive_fragment(self, context_id: int, flags: int, fragment: memoryview) -> None:
        if self._current:
            if flags & _COMMAND:
                raise ValueError("a command inside a data set")
            self._current[1].write(fragment)
            if not flags & _LAST:
                return
            self._arrived.append(self._current)
            self._current, fragment = None, fragment[:0]
        self._unstreamed += len(fragment)
        if self._unstreamed > _UNSTREAMED_BYTES or self.msg_queue.qsize() > 16:
            raise ValueError("more is held in memory than any command needs")
        single = P_DATA()
        single.presentation_data_value_list.append((context_id, bytes([flags]) + fragment))
        super().receive_primitive(single)
        if self.message is None:
            self._unstreamed, self._ends_at = 0, None
        elif isinstance(self.message, C_STORE_RQ):
            context = self.assoc._accepted_cx[context_id]
            assert context.abstract_syntax is not None
            request = StoreRequest(
                context.abstract_syntax,
                _raw(self.message.command_set, "AffectedSOPInstanceUID"),
                _raw(self.message.command_set, "MoveOriginatorApplicationEntityTitle"),
                context.transfer_syntax[0],
            )
            self.message.command_set = _mended(self.message.command_set, request)
            uid = self.message.command_set.AffectedSOPInstanceUID
            self._current = request, self._begin(request.sop_class_uid, uid, request.syntax)

    def _stream_pdu(self) -> None:
        if not self._buffer:
            self._buffer = memoryview(bytearray(MAXIMUM_PDU_BYTES + _HEADERS))
        kind, remaining = _PDU_HEADER.unpack(self._read(_PDU_HEADER.size))
        if kind != _P_DATA_TF:
            raise ConnectionAbortedError
        while remaining > 0:
            length, context_id, flags = _PDV_HEADER.unpack(self._read(_PDV_HEADER.size))
            remaining -= length + 4
            length -= 2
            if remaining < 0 or length < 0:
                raise ValueError("a fragment that does not fit its PDU")
            # Some senders ignore the negotiated maximum.
            while length > MAXIMUM_PDU_BYTES:
                self._receive_fragment(context_id, flags & ~_LAST, self._read(MAXIMUM_PDU_BYTES))
                length -= MAXIMUM_PDU_BYTES
            # Another PDU of this data set must follow, so its headers can come in the same read.
            ahead = _HEADERS if self._current and not (remaining or flags & _LAST) else 0
            self._receive_fragment(context_id, flags, self._read(length, ahead))
        self.dul._idle_timer.restart()

    def _read(self, count: int, ahead: int = 0) -> memoryview:
        have = len(self._ahead)
        self._buffer[:have] = self._ahead
        if have < count:
            have += self._fill(self._buffer[have : count + ahead], count - have)
        self._ahead = bytes(self._buffer[count:have])
        return self._buffer[:count]

    def _receive_pdu(self, nr_bytes: int) -> bytearray:
        """pynetdicom's reads: in one piece, and not up to the 4 GB that a PDU may claim."""
        try:
            if nr_bytes > 16 * MAXIMUM_PDU_BYTES:
                self._broke_off(_cause(ValueError()))
                raise ConnectionAbortedError
            data = bytearray(nr_bytes)
            self._fill(memoryview(data), nr_bytes)
        except TimeoutError as error:
            self._broke_off(_cause(error))
            raise
        if not self.assoc.is_established:
            self._ends_at = None
        # A sender that leaves Nagle's algorithm on would otherwise wait 40 ms for each command.
        with suppress(OSError, AttributeError):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return data

    @property
    def _socket(self) -> socket.socket:
        if self._transport.socket is None:
            raise ConnectionAbortedError
        return self._transport.socket

    def _fill(self, view: memoryview, at_least: int) -> int:
        done = 0
        while done < at_least:
            count = self._socket.recv_into(view[done:])
            if not count:
                raise ConnectionResetError
            done += count
            moment = time.monotonic()
            self._ends_at = self._ends_at or moment + self._idle_seconds
            self._ends_at += count / _SLOWEST_BYTES_A_SECOND
            if moment > self._ends_at:
                raise TimeoutError
            # Time saved on a quick start is not to be spent dripping.
            self._ends_at = min(self._ends_at, moment + self._idle_seconds)
        return done


def _raw(command: Dataset, keyword: str) -> str:
    """A value, without the checks that pydicom makes when it converts one."""
    element = command.get_item(keyword)
    value = element.value if element is not None else None
    return title(value[:128]) if isinstance(value, bytes) else str(value or "")


def _mended(command: Dataset, request: StoreRequest) -> Dataset:
    """A command that pynetdicom will answer. It is silent at a long UID or a missing priority."""
    mended = Dataset()
    mended.CommandField, mended.CommandDataSetType = 1, 0
    mended.MessageID, mended.Priority = command.get("MessageID") or 0, 0
    mended.AffectedSOPClassUID = request.sop_class_uid
    proper = _UID.fullmatch(request.sop_instance_uid)
    mended.AffectedSOPInstanceUID = request.sop_instance_uid if proper else "0"
    return mended


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "A message stalled, or came too slowly (limit idle_seconds)."
    if isinstance(error, OSError):
        return "The sender broke off in the middle of an object."
    return "A message breaks the rules of DICOM's network protocol."
