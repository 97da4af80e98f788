"""The folder that holds received images and finished reports, under random names.

A file counts only once a record names it, so a name is all that several machines need to share.
"""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from senonode.config import Settings
from senonode.errors import SetupError

_SHELVES = "0123456789abcdef"


@dataclass(frozen=True)
class Spool:
    """Sixteen folders of files, which ``create`` starts and ``seal`` makes durable."""

    folder: Path

    @classmethod
    def open(cls, settings: Settings) -> "Spool":
        """The settings' spool, which is created if need be. Raises SetupError."""
        spool = cls(settings.spool_folder)
        try:
            if not all((spool.folder / shelf).is_dir() for shelf in _SHELVES):
                spool.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                for shelf in _SHELVES:
                    (spool.folder / shelf).mkdir(mode=0o700, exist_ok=True)
                _sync_folder(spool.folder)
                with suppress(PermissionError):
                    _sync_folder(spool.folder.parent)
            spool.check_writable()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                hint = (
                    " Under systemd, add it to ReadWritePaths."
                    if error.errno == errno.EROFS
                    else ""
                )
                cause = f"Cannot write to the spool {spool.folder}: {error.strerror}.{hint}"
                raise SetupError(cause) from None
        return spool

    def check_writable(self) -> None:
        """Raises OSError unless a file can be made."""
        tempfile.TemporaryFile(dir=self.folder / _SHELVES[0]).close()

    def path(self, name: str) -> Path:
        """Where the file of that name is."""
        return self.folder / name[0] / f"{name}.dcm"

    def create(self) -> tuple[str, BinaryIO]:
        """A new file's name, and the file, open for writing."""
        name = secrets.token_hex(16)
        return name, self.path(name).open("xb")

    def seal(self, name: str, file: BinaryIO) -> None:
        """Close the file, and return once it would survive a power cut."""
        with file:
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(self.path(name).parent)

    def delete(self, names: Iterable[str]) -> None:
        """Delete those of the files that are there."""
        for name in names:
            self.path(name).unlink(missing_ok=True)

    def free_mb(self) -> float:
        """The free space on the spool's disk."""
        return shutil.disk_usage(self.folder).free / 2**20

    def names_before(self, timestamp: float) -> Iterator[str]:
        """The files that were last written before a time."""
        for path in self.folder.glob("?/*.dcm"):
            try:
                if path.stat().st_mtime < timestamp:
                    yield path.stem
            except FileNotFoundError:
                continue


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
