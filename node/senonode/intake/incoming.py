"""One object on its way from the network to the spool."""

from contextlib import suppress
from typing import BinaryIO

from pydicom.uid import UID
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from senonode.config import Settings
from senonode.errors import LimitError, SenonodeError
from senonode.records.spool import Spool


class NoRoomError(SenonodeError):
    """The spool cannot take the object now. The sender should try again later."""


class Incoming:
    """Takes the bytes of a data set. After a failure it drops the rest, to answer at the end."""

    def __init__(
        self, spool: Spool, settings: Settings, sop_class: UID, sop_instance: str, syntax: UID
    ) -> None:
        self._spool = spool
        self._limit_mb = settings.limits.object_mb
        self._size = 0
        self._failure: SenonodeError | None = None
        self._open: tuple[str, BinaryIO] | None = None
        meta = create_file_meta(
            sop_class_uid=sop_class, sop_instance_uid=UID(sop_instance), transfer_syntax=syntax
        )
        try:
            # The reserve is room for the records and reports of what was already acknowledged.
            if spool.free_mb() < settings.reserve_mb:
                self._fail(NoRoomError(f"Less than {settings.reserve_mb} MB of disk is free."))
            else:
                self._open = spool.create()
        except OSError as error:
            self._fail(_no_room(error))
        self.write(bytes(128) + b"DICM" + encode_file_meta(meta))

    def write(self, fragment: bytes | memoryview) -> None:
        """Add the next bytes."""
        self._size += len(fragment)
        if self._open is None:
            return
        if self._size > self._limit_mb * 2**20:
            self._fail(LimitError(f"The object is larger than {self._limit_mb} MB (object_mb)."))
            return
        try:
            self._open[1].write(fragment)
        except OSError as error:
            self._fail(_no_room(error))

    def finish(self) -> str:
        """Return the file's name once it is on disk. Raises NoRoomError or LimitError."""
        if self._open:
            name, file = self._open
            try:
                self._spool.seal(name, file)
            except OSError as error:
                self._fail(_no_room(error))
            else:
                self._open = None
                return name
        raise self._failure or NoRoomError("The connection closed.")

    def discard(self) -> None:
        """Delete what has come so far."""
        if self._open:
            (name, file), self._open = self._open, None
            with suppress(OSError):
                file.close()
            with suppress(OSError):
                self._spool.delete([name])

    def _fail(self, failure: SenonodeError) -> None:
        self._failure = failure
        self.discard()


def _no_room(error: OSError) -> NoRoomError:
    return NoRoomError(f"The spool cannot be written: {error.strerror}.")
