"""Streams C-STORE data sets from pynetdicom's socket to the spool.

pynetdicom can write them to temporary files itself, but then a full disk kills the association
instead of giving a status, no size limit applies, and each fragment is copied five times. So it
negotiates and handles commands, and this class takes the data sets. It reaches into its
internals, which is why its minor version is pinned.
"""

import socket
import struct
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.pdu_primitives import P_DATA

from senonode.dicom.associations import MAXIMUM_PDU_BYTES
from senonode.intake.incoming import Incoming

_UNSTREAMED_BYTES = 4 * MAXIMUM_PDU_BYTES
_PDU_HEADER = struct.Struct(">BxL")
_PDV_HEADER = struct.Struct(">LBB")
_P_DATA_TF = 4
_COMMAND, _LAST = 1, 2


class StreamingProvider(DIMSEServiceProvider):
    """An association's message layer. The C-STORE handler collects each object with ``take``."""

    def __init__(self, assoc: Association, begin: Callable[[UID, UID, UID], Incoming]) -> None:
        super().__init__(assoc)
        self._begin = begin
        self._current: Incoming | None = None
        self._arrived: deque[Incoming] = deque()
        self._unstreamed = 0
        self._buffer = memoryview(b"")
        assert assoc.dul.socket is not None
        self._transport = assoc.dul.socket
        self._transport.recv = self._receive_pdu  # type: ignore[method-assign]
        assoc.dimse = self

    def take(self) -> Incoming | None:
        return self._arrived.popleft() if self._arrived else None

    def discard(self) -> None:
        """Delete what a broken association left unanswered."""
        while incoming := self.take():
            incoming.discard()

    def receive_primitive(self, primitive: P_DATA) -> None:
        try:
            for context_id, value in primitive.presentation_data_value_list:
                self._receive_fragment(context_id, value[0], memoryview(value)[1:])
            while self._current:
                self._stream_pdu()
        except (OSError, ValueError, LookupError, AttributeError, struct.error):
            if self._current:
                self._current.discard()
            self._current = self.message = None
            # Our place in the stream is lost, so nothing more can be read, not even an abort.
            self.dul._idle_timer.restart()
            self._transport.close()

    def _receive_fragment(self, context_id: int, flags: int, fragment: memoryview) -> None:
        if self._current:
            if flags & _COMMAND:
                raise ValueError("a command inside a data set")
            self._current.write(fragment)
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
            self._unstreamed = 0
        elif isinstance(self.message, C_STORE_RQ):
            command = self.message.command_set
            syntax = self.assoc._accepted_cx[context_id].transfer_syntax[0]
            self._current = self._begin(
                command.AffectedSOPClassUID, command.AffectedSOPInstanceUID, syntax
            )

    def _stream_pdu(self) -> None:
        if not self._buffer:
            self._buffer = memoryview(bytearray(MAXIMUM_PDU_BYTES))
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
            while length > len(self._buffer):
                self._receive_fragment(context_id, flags & ~_LAST, self._read(len(self._buffer)))
                length -= len(self._buffer)
            self._receive_fragment(context_id, flags, self._read(length))
        self.dul._idle_timer.restart()

    def _read(self, count: int) -> memoryview:
        return self._fill(self._buffer[:count])

    def _receive_pdu(self, nr_bytes: int) -> bytearray:
        """pynetdicom's reads: in one piece, and not up to the 4 GB that a PDU may claim."""
        if nr_bytes > 16 * MAXIMUM_PDU_BYTES:
            raise ConnectionAbortedError
        data = bytearray(nr_bytes)
        self._fill(memoryview(data))
        # A sender that leaves Nagle's algorithm on would otherwise wait 40 ms for each command.
        with suppress(OSError, AttributeError):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return data

    @property
    def _socket(self) -> socket.socket:
        if self._transport.socket is None:
            raise ConnectionAbortedError
        return self._transport.socket

    def _fill(self, view: memoryview) -> memoryview:
        done = 0
        while done < len(view):
            count = self._socket.recv_into(view[done:])
            if not count:
                raise ConnectionResetError
            done += count
        return view
