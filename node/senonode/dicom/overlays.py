"""Overlay planes (PS3.3 C.9.2): graphics that a scanner stores beside its pixels."""

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from senonode.dicom.attributes import integer, numbers, term, value
from senonode.dicom.header import Header

_GROUPS = range(0x6000_0000, 0x6020_0000, 0x2_0000)
_ROWS, _COLUMNS, _FRAMES, _TYPE, _ORIGIN, _FIRST_FRAME = 0x10, 0x11, 0x15, 0x40, 0x50, 0x51
_DATA = 0x3000


def read_overlay(header: Header, index: int) -> NDArray[np.bool_] | None:
    """Where any graphics plane marks the frame at ``index`` (from 0), or ``None`` if none does.

    The result has the frame's rows and columns. A plane that is damaged is left out.
    """
    marked = None
    for group in _GROUPS:
        plane = _plane(header, group, index)
        if plane is None:
            continue
        if marked is None:
            marked = np.zeros((header.rows, header.columns), bool)
        origin = numbers(header.dataset, group | _ORIGIN)
        # The origin counts from 1, and is signed whichever VR it came in.
        top, left = (int(n + 32767) % 65536 - 32768 for n in origin) if len(origin) == 2 else (0, 0)
        plane = plane[max(-top, 0) :, max(-left, 0) :]
        window = marked[max(top, 0) :, max(left, 0) :][: plane.shape[0], : plane.shape[1]]
        window |= plane[: window.shape[0], : window.shape[1]]
    return marked if marked is not None and marked.any() else None


def _plane(header: Header, group: int, index: int) -> NDArray[np.bool_] | None:
    dataset = header.dataset
    data = value(dataset, group | _DATA)
    if not isinstance(data, bytes) or term(dataset, group | _TYPE) == "R":
        return None
    rows, columns = integer(dataset, group | _ROWS), integer(dataset, group | _COLUMNS)
    frames, first = integer(dataset, group | _FRAMES), integer(dataset, group | _FIRST_FRAME)
    # A plane that names no frames lies on them all.
    place = index + 1 - max(first, 1) if frames or first else 0
    start, count = place * rows * columns, rows * columns
    if min(rows, columns) < 1 or not 0 <= place < max(frames, 1) or start + count > 8 * len(data):
        return None
    packed = np.frombuffer(data, np.uint8)
    element = dataset.get_item(group | _DATA)
    if header.transfer_syntax == uid.ExplicitVRBigEndian and element.VR == "OW":
        packed = np.frombuffer(data + bytes(len(data) % 2), np.uint16).byteswap().view(np.uint8)
    bits = np.unpackbits(packed[start // 8 :], count=start % 8 + count, bitorder="little")
    return bits[start % 8 :].reshape(rows, columns).view(bool)
