"""One compressed frame to its samples. A frame that is cut short is an error, never a picture."""

import io
import math
import struct
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from pydicom import uid

from senonode.dicom.jpeg import END_OF_IMAGE, FRAME_CUT_SHORT, WRONG_SIZE, decode_jpeg
from senonode.errors import UnreadableError

_CODESTREAM = b"\xff\x4f\xff\x51"
_START_OF_TILE = 0xFF90
FRAME_STARTS = (b"\xff\xd8\xff", _CODESTREAM, b"\x00\x00\x00\x0cjP")
"""How JPEG, JPEG 2000 and (against the standard, but met with) JP2 frames begin."""


@dataclass(frozen=True)
class Reduction:
    """A lower resolution that will do: unsigned grey of ``bits``, halved ``times``."""

    times: int
    bits: int


def decode(
    data: bytes,
    syntax: str,
    shape: tuple[int, int, int],
    bytes_each: int,
    reduction: Reduction | None = None,
) -> NDArray[Any]:
    """Samples of ``shape`` (rows, columns, samples), or UnreadableError.

    They are fewer if the frame holds the ``reduction`` just as ``senometry.halving`` would make it.
    The size that the frame itself declares is checked before any memory is set aside for it.
    """
    try:
        if syntax == uid.RLELossless:
            return _decode_rle(data, shape, bytes_each)
        data = _without_padding(data)
        if data.startswith(FRAME_STARTS[0]):
            pixels = decode_jpeg(data, shape)
        else:
            data = data[data.index(_CODESTREAM) :]
            _check_jpeg_2000(data, shape)
            if reduction and (reduced := _decode_reduced(data, reduction)) is not None:
                return reduced[..., None]
            # OpenJPEG also for HTJ2K: OpenJPH is faster, but returns half a frame as a picture.
            pixels = np.asarray(imagecodecs.jpeg2k_decode(data))
    except (RuntimeError, ValueError, IndexError, ZeroDivisionError, struct.error):
        raise UnreadableError(FRAME_CUT_SHORT) from None
    if pixels.shape == (shape[2], *shape[:2]) and pixels.shape != shape:
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.size != math.prod(shape) or pixels.itemsize > 2:
        raise UnreadableError(WRONG_SIZE)
    return pixels.reshape(shape)


def _without_padding(data: bytes) -> bytes:
    """Up to the end marker, which coded data cannot contain. Writers pad after it with anything."""
    return data[: data.rindex(END_OF_IMAGE) + 2]


def _check_jpeg_2000(data: bytes, shape: tuple[int, int, int]) -> None:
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


def _decode_reduced(data: bytes, reduction: Reduction) -> NDArray[Any] | None:
    """By Pillow, whose OpenJPEG can stop early; ``None`` if the whole frame has to be decoded."""
    columns, rows, left, top, tile_width, tile_height, _, _, samples, depth = struct.unpack_from(
        ">8LHB", data, 8
    )
    # Each tile is filtered by itself, so several give another picture along their edges.
    one_tile = left == top == 0 and tile_width >= columns and tile_height >= rows
    bits = depth + 1
    if not (one_tile and samples == 1 and reduction.bits <= bits <= 16):
        return None
    step = 1 << reduction.times
    try:
        with Jpeg2KImageFile(io.BytesIO(data)) as image:
            image.reduce = reduction.times
            # Pillow rounds the reduced size to the nearest, where JPEG 2000 rounds it up.
            image._size = math.ceil(columns / step) * step, math.ceil(rows / step) * step
            image.load()
            pixels = np.asarray(image)
    except (OSError, SyntaxError):
        return None
    pixels = pixels >> 8 * pixels.itemsize - bits
    white = (1 << reduction.bits) - 1
    # The filter overshoots a little. More than that comes of bits beyond those that count.
    if int(pixels.max()) > 1.5 * white:
        return None
    return np.asarray(pixels.clip(0, white))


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
