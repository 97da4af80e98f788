"""The folder that holds received images and finished reports, under random names.

A file counts only once a record names it, so a name is all that several machines need to share.
"""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from senonode.config import Settings

_SHELVES = "0123456789abcdef"


@dataclass(frozen=True)
class Spool:
    folder: Path

    @classmethod
    def open(cls, settings: Settings) -> "Spool":
        folder = (settings.spool_dir or settings.data_dir / "spool").absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for shelf in _SHELVES:
            (folder / shelf).mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder)
        _sync_folder(folder.parent)
        return cls(folder)

    def path(self, name: str) -> Path:
        return self.folder / name[0] / f"{name}.dcm"

    def create(self) -> tuple[str, BinaryIO]:
        name = secrets.token_hex(16)
        return name, self.path(name).open("xb")

    def seal(self, name: str, file: BinaryIO) -> None:
        """Close the file, and return once it would survive a power cut."""
        with file:
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(self.path(name).parent)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self.path(name).unlink(missing_ok=True)

    def free_mb(self) -> float:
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
