"""Find the DICOM files under some paths and group them by study."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.domain.text import printable
from senonode.errors import UnreadableError

Complaint = Callable[[str, str], None]
"""Takes the name of a file or folder that cannot be read, and the cause."""


def display_name(path: Path) -> str:
    """A path as text that is safe to print, whatever bytes it holds."""
    return printable(str(path), "\ufffd")


class Catalogue:
    """An index of files by study. It spills to a temporary file, so memory stays flat."""

    def __init__(self, paths: Iterable[Path], complain: Complaint) -> None:
        self._complain = complain
        self._index = sqlite3.connect("")
        self._index.execute("CREATE TABLE file (real BLOB UNIQUE, path BLOB, named, study)")
        self._index.execute("CREATE TABLE folder (real BLOB UNIQUE)")
        for path in paths:
            for file in self._walk(path) if path.is_dir() else [path]:
                self._index.execute(
                    "INSERT OR IGNORE INTO file VALUES (?, ?, ?, NULL)",
                    (bytes(file.resolve()), bytes(file), file is path),
                )

    def close(self) -> None:
        """Delete the index."""
        self._index.close()

    def count_files(self) -> int:
        """How many files were found, DICOM or not."""
        return int(self._index.execute("SELECT count(*) FROM file").fetchone()[0])

    def count_studies(self) -> int:
        """How many studies ``read_headers`` met."""
        return int(self._index.execute("SELECT count(DISTINCT study) FROM file").fetchone()[0])

    def read_headers(self, limits: Limits, advance: Callable[[], None] = lambda: None) -> None:
        """Learn each file's study. Plain companions, such as a viewer on a CD, are passed over."""
        # Imported here so that workers, which the caller starts first, load at the same time.
        from senonode.dicom.header import read_header
        from senonode.dicom.structure import NotDicomError

        for row in range(1, self.count_files() + 1):
            query = "SELECT path, named FROM file WHERE rowid = ?"
            stored, named = self._index.execute(query, (row,)).fetchone()
            path = Path(os.fsdecode(stored))
            try:
                study = read_header(path, limits).study_instance_uid
            except UnreadableError as error:
                if named or not isinstance(error, NotDicomError) or _named_like_dicom(path):
                    self._complain(display_name(path), str(error))
            else:
                self._index.execute("UPDATE file SET study = ? WHERE rowid = ?", (study, row))
            advance()

    def studies(self, *, breast_declared: bool) -> Iterator[list[StudyFile]]:
        """The files of each study, in the order in which the studies were first met."""
        rows = self._index.execute(
            "SELECT min(rowid) OVER (PARTITION BY study) AS first, path FROM file "
            "WHERE study IS NOT NULL ORDER BY first"
        )
        for _, group in groupby(rows, lambda row: row[0]):
            paths = [Path(os.fsdecode(stored)) for _, stored in group]
            yield [StudyFile(path, display_name(path), breast_declared) for path in paths]

    def _walk(self, root: Path) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            name = display_name(Path(error.filename))
            self._complain(name, f"The folder cannot be read: {error.strerror}.")

        for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
            real = bytes(Path(folder).resolve())
            if not self._index.execute("INSERT OR IGNORE INTO folder VALUES (?)", (real,)).rowcount:
                folders.clear()
                continue
            folders.sort()
            for name in sorted(names):
                path = Path(folder, name)
                if path.is_file():
                    if name.upper() != "DICOMDIR":
                        yield path
                elif not path.exists():
                    self._complain(display_name(path), "It is a link to nothing.")


def _named_like_dicom(path: Path) -> bool:
    """``.dcm`` and its kin, or a bare name such as ``IM0001`` or a UID."""
    if path.name.startswith("."):
        return False
    ending = path.suffix[1:].lower()
    numbered = ending.isdigit() or (not ending and any(map(str.isdigit, path.name)))
    return numbered or ending in ("dcm", "dicom", "dic", "ima")
