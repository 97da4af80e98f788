"""Forward-only reading of a file's data set, so that what is passed over costs no memory."""

import os
import zlib
from typing import BinaryIO

from senonode.errors import LimitError, UnreadableError

MEGABYTE = 1 << 20
CUT_SHORT = "The file ends too early: it was cut short in transfer or storage."


class Stream:
    """The bytes of an open file from its current position on. ``position`` counts from there."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        start = file.tell()
        self._size = file.seek(0, os.SEEK_END) - start
        file.seek(start)
        self.position = 0

    def read(self, count: int) -> bytes:
        """Exactly ``count`` bytes, or UnreadableError."""
        self.expect(count)
        data = self.read_up_to(count)
        if len(data) < count:
            raise UnreadableError(CUT_SHORT)
        return data

    def read_up_to(self, count: int) -> bytes:
        """``count`` bytes, or fewer at the end of the data."""
        data = self._file.read(count)
        self.position += len(data)
        return data

    def skip(self, count: int) -> None:
        """Pass over exactly ``count`` bytes, or raise UnreadableError."""
        self.expect(count)
        self._file.seek(count, os.SEEK_CUR)
        self.position += count

    def expect(self, count: int) -> None:
        """Refuse a length that cannot be met, before any memory is set aside for it."""
        if self.position + count > self._size:
            raise UnreadableError(CUT_SHORT)


class InflatedStream(Stream):
    """A deflated data set (PS3.5 A.5), inflated only as far as it is read."""

    def __init__(self, file: BinaryIO, limit_mb: int) -> None:
        super().__init__(file)
        self._limit_mb = limit_mb
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._ahead = memoryview(b"")

    def read_up_to(self, count: int) -> bytes:
        """``count`` bytes, or fewer at the end of the data."""
        parts = []
        while count and (self._ahead or self._inflate()):
            parts.append(self._ahead[:count])
            self._ahead = self._ahead[count:]
            count -= len(parts[-1])
        data = b"".join(parts)
        self.position += len(data)
        return data

    def skip(self, count: int) -> None:
        """Inflate and drop ``count`` bytes, a megabyte at a time."""
        self.expect(count)
        for done in range(0, count, MEGABYTE):
            self.read(min(MEGABYTE, count - done))

    def expect(self, count: int) -> None:
        """Refuse a length past the limit. The true end is known only when it is reached."""
        if self.position + count > self._limit_mb * MEGABYTE:
            raise LimitError(
                f"The object inflates to more than {self._limit_mb} MB (limit inflated_mb)."
            )

    def _inflate(self) -> bool:
        while not self._ahead and not self._inflater.eof:
            deflated = self._inflater.unconsumed_tail or self._file.read(1 << 16)
            try:
                self._ahead = memoryview(self._inflater.decompress(deflated, 1 << 17))
            except zlib.error:
                raise UnreadableError("The deflated data set is damaged.") from None
            if not deflated and not self._ahead:
                break
        return bool(self._ahead)
