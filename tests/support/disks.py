"""A small disk of a test's own, which can be made full."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.support.needs import program


@contextmanager
def small_disk(folder, megabytes):
    """Mount a disk of its own on a folder."""
    folder.mkdir(exist_ok=True)
    mount = [program("mount"), "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs (root)")
    try:
        yield folder
    finally:
        subprocess.run([program("umount"), "--lazy", folder], check=True)


@contextmanager
def full(disk):
    """Leave no room on a ``small_disk`` for the length of the block."""
    assert disk.is_mount() and shutil.disk_usage(disk).total < 8 << 30
    used_kb = shutil.disk_usage(disk).used >> 10
    whole_kb = shutil.disk_usage(disk).total >> 10

    def resize(kilobytes):
        command = [program("mount"), "-o", f"remount,size={kilobytes}k", disk]
        return subprocess.run(command, capture_output=True).returncode == 0

    # It cannot shrink below what is in use, which may grow meanwhile.
    while not resize(min(used_kb + 64, whole_kb)):
        used_kb = (shutil.disk_usage(disk).used >> 10) + 1024
    try:
        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))
        yield
    finally:
        assert resize(whole_kb)
        (disk / "filler").unlink(missing_ok=True)
