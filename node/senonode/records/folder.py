"""The data folder: keeping it private, and knowing whether a node runs on it."""

import fcntl
import itertools
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from senonode.config import Settings
from senonode.errors import SetupError


def make_private(folder: Path) -> None:
    """Create a folder that only this user can enter. Raises SetupError."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a folder such as /tmp or /srv would lock others out. Our files are private anyway.
        if all(each.name in ("spool", "lost+found") for each in folder.iterdir() if each.is_dir()):
            folder.chmod(0o700)
    except OSError as error:
        raise SetupError(f"Cannot use the data folder {folder}: {error.strerror}.") from None


def check_writable(folder: Path) -> None:
    """Raise SetupError unless this user can write in a folder, or create it. It changes nothing."""
    place = folder.absolute()
    try:
        place = next(each for each in (place, *place.parents) if each.exists())
        with tempfile.TemporaryFile(dir=place) as file:
            file.write(b"\0")
    except OSError as error:
        raise SetupError(f"Cannot write to {place}: {error.strerror}.") from None


@contextmanager
def claim(settings: Settings) -> Iterator[str]:
    """Lock the data folder for a node, and give the executor id that is kept in the lock file.

    The id outlives a restart, so that the node finds its interrupted work again. On PostgreSQL
    several processes may share a folder, each with a lock file of its own.
    """
    make_private(settings.data_dir)
    for slot in itertools.count(1) if settings.database_url else [1]:
        with _open_lock(settings.data_dir, slot) as file:
            if _lock(file):
                file.seek(0)
                if not (executor_id := file.read().strip()):
                    executor_id = uuid.uuid4().hex
                    print(executor_id, file=file, flush=True)
                yield executor_id
                return
    raise SetupError(
        f"Another node is running on the data folder {settings.data_dir}. "
        "To share the work among several processes, use PostgreSQL (database_url)."
    )


@contextmanager
def without_node(folder: Path, objection: str) -> Iterator[None]:
    """Keep nodes off a folder for the block. Raises SetupError with ``objection`` if one runs."""
    # Creating the file here could leave it to root, and so lock the node's user out.
    if not (folder / "node-1.lock").exists():
        yield
        return
    with _open_lock(folder, 1) as file:
        if not _lock(file):
            raise SetupError(objection)
        yield


def _open_lock(folder: Path, slot: int) -> TextIO:
    try:
        return (folder / f"node-{slot}.lock").open("a+")
    except OSError as error:
        raise SetupError(f"Cannot use the data folder {folder}: {error.strerror}.") from None


def _lock(file: TextIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
