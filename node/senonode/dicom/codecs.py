"""One compressed frame to its samples. A frame that is cut short is an error, never a picture."""

import math
import struct
from collections import Counter
from itertools import pairwise
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from senonode.dicom.jpeg import END_OF_IMAGE, FRAME_CUT_SHORT, WRONG_SIZE, decode_jpeg
from senonode.errors import UnreadableError

_CODESTREAM = b"\xff\x4f\xff\x51"
_START_OF_TILE = 0xFF90
FRAME_STARTS = (b"\xff\xd8\xff", _CODESTREAM, b"\x00\x00\x00\x0cjP")
"""How JPEG, JPEG 2000 and (against the standard, but met with) JP2 frames begin."""


def decode(data: bytes, syntax: str, shape: tuple[int, int, int], bytes_each: int) -> NDArray[Any]:
    """Samples of ``shape`` (rows, columns, samples), or UnreadableError.

    The size that the frame itself declares is checked before any memory is set aside for it.
    """
    try:
        if syntax == uid.RLELossless:
            return _decode_rle(data, shape, bytes_each)
        data = _without_padding(data)
        if data.startswith(FRAME_STARTS[0]):
            pixels = decode_jpeg(data, shape)
        else:
            pixels = _decode_jpeg_2000(data[data.index(_CODESTREAM) :], shape)
    except (RuntimeError, ValueError, IndexError, ZeroDivisionError, struct.error):
        raise UnreadableError(FRAME_CUT_SHORT) from None
    if pixels.shape == (shape[2], *shape[:2]) and pixels.shape != shape:
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.size != math.prod(shape) or pixels.itemsize > 2:
        raise UnreadableError(WRONG_SIZE)
    return pixels.reshape(shape)


def _without_padding(data: bytes) -> bytes:
    """Up to the end marker, which coded data cannot contain. Writers pad after it with anything."""
    end = data.rindex(END_OF_IMAGE) + 2
    if len(data[end:].strip(b"\x00\xff")) > 8:
        raise UnreadableError(FRAME_CUT_SHORT)
    return data[:end]


def _decode_jpeg_2000(data: bytes, shape: tuple[int, int, int]) -> NDArray[Any]:
    """By OpenJPEG, also for HTJ2K: OpenJPH is faster, but returns half a frame as a picture."""
    right, bottom, left, top, tile_width, tile_height, tile_left, tile_top, samples = (
        struct.unpack_from(">8LH", data, 8)
    )
    tiles = math.ceil((right - tile_left) / tile_width) * math.ceil(
        (bottom - tile_top) / tile_height
    )
    if (bottom - top, right - left, samples) != shape:
        raise UnreadableError(WRONG_SIZE)

    # OpenJPEG notices a tile that is cut short, but not one that is missing.
    at, parts, promised = 2, Counter[int](), Counter[int]()
    while at < len(data) - 2:
        marker, length = struct.unpack_from(">HH", data, at)
        if marker >> 8 != 0xFF or length < 2:
            raise UnreadableError(FRAME_CUT_SHORT)
        if marker == _START_OF_TILE:
            tile, size, count = struct.unpack_from(">HLxB", data, at + 4)
            parts[tile] += 1
            promised[tile] = max(promised[tile], count)
            at += size or len(data) - 2 - at
        else:
            at += 2 + length
    if at != len(data) - 2 or len(parts) != tiles or promised - parts:
        raise UnreadableError(FRAME_CUT_SHORT)
    return np.asarray(imagecodecs.jpeg2k_decode(data))


def _decode_rle(data: bytes, shape: tuple[int, int, int], bytes_each: int) -> NDArray[Any]:
    """PS3.5 annex G: a PackBits segment for each byte of each sample, the high byte first."""
    rows, columns, samples = shape
    count, *starts = struct.unpack_from("<16L", data)
    if count != samples * bytes_each:
        raise UnreadableError(WRONG_SIZE)
    # A file that was laid out and never filled ends in more zeros than one literal run can hold.
    if data.endswith(bytes(132)):
        raise UnreadableError(FRAME_CUT_SHORT)
    planes: list[NDArray[Any]] = []
    for start, end in pairwise([*starts[:count], len(data)]):
        # A writer's padding byte may decode to a stray sample, for which there has to be room.
        plane = imagecodecs.packbits_decode(data[start:end], out=rows * columns + 2)
        if len(plane) < rows * columns:
            raise UnreadableError(FRAME_CUT_SHORT)
        planes.append(np.frombuffer(plane, np.uint8, rows * columns).reshape(rows, columns))
    if bytes_each == 2:
        planes = [planes[i].astype(np.uint16) << 8 | planes[i + 1] for i in range(0, count, 2)]
    return np.dstack(planes)
