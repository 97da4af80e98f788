"""Decode JPEG and JPEG-LS frames, and catch the damage that libjpeg passes over in silence.

When the coded data ends early, libjpeg fills the rest of the picture and only warns, and the
warning does not reach Python. So it is asked in other ways whether the data lasted.
"""

import math
import re
import struct
import zlib
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from senonode.errors import UnreadableError

END_OF_IMAGE = b"\xff\xd9"
FRAME_CUT_SHORT = "A compressed frame is cut short or damaged."
WRONG_SIZE = "A compressed frame is not of the size that the header states."

_SEQUENTIAL, _LOSSLESS, _JPEG_LS = (0xC0, 0xC1), 0xC3, 0xF7
_RESTART_INTERVAL, _START_OF_SCAN = 0xDD, 0xDA
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_FILLER = bytes(range(0x35, 0xFF, 7)) * 8


@dataclass(frozen=True)
class _Headers:
    process: int
    precision: int
    shape: tuple[int, int, int]
    rows_at: int
    sampling: int
    """Of the first component: horizontal factor in the high four bits, vertical in the low."""
    restart_interval: int
    scan_components: int
    scan_at: int


def decode_jpeg(data: bytes, shape: tuple[int, int, int]) -> NDArray[Any]:
    """The samples as they were coded, with no colour conversion.

    ``data`` ends with its end-of-image marker; ``shape`` is rows, columns and samples.
    """
    headers = _read_headers(data)
    if headers.shape != shape:
        raise UnreadableError(WRONG_SIZE)
    if headers.process == _JPEG_LS:
        return np.asarray(imagecodecs.jpegls_decode(data))
    if not _has_all_scans_and_restarts(data, headers):
        raise UnreadableError(FRAME_CUT_SHORT)
    if headers.process == _LOSSLESS:
        return _decode_lossless(data, headers)
    return _decode_twice(data, headers)


def _decode(data: bytes, headers: _Headers) -> NDArray[Any]:
    space = "RGB" if headers.shape[2] == 3 else None
    return np.asarray(imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space))


def _decode_twice(data: bytes, headers: _Headers) -> NDArray[Any]:
    """Bytes added after whole data are never read, so they can change only a broken picture."""
    longer = data[:-1].rstrip(b"\xff") + _FILLER + END_OF_IMAGE
    with_filler = zlib.crc32(_decode(longer, headers).data)
    pixels = _decode(data, headers)
    if zlib.crc32(pixels.data) != with_filler:
        raise UnreadableError(FRAME_CUT_SHORT)
    return pixels


def _decode_lossless(data: bytes, headers: _Headers) -> NDArray[Any]:
    """Decode once, asking for two rows more than were coded.

    libjpeg gives flat mid-grey from the row after the one in which the data ran out. With whole
    data that is the second extra row: an earlier one means that some is missing, and none that
    there is too much. This spares a mammogram the second decoding.
    """
    rows = headers.shape[0]
    if headers.restart_interval or rows > 65_000:
        return _decode_twice(data, headers)
    at = headers.rows_at
    pixels = _decode(data[:at] + struct.pack(">H", rows + 2) + data[at + 2 :], headers)
    grey = pixels[rows:] == 1 << headers.precision - 1
    if not grey[1].all():
        raise UnreadableError(FRAME_CUT_SHORT)
    if grey[0].reshape(headers.shape[1], -1).all(axis=0).any():
        return _decode_twice(data, headers)
    return pixels[:rows]


def _has_all_scans_and_restarts(data: bytes, headers: _Headers) -> bool:
    """Data cut exactly at a marker leaves the decoder nothing half read, so markers are counted."""
    rows, columns, samples = headers.shape
    if headers.scan_components < samples:
        return data.count(b"\xff\xda", headers.scan_at) * headers.scan_components >= samples - 1
    if not headers.restart_interval:
        return True
    unit = 1 if headers.process == _LOSSLESS else 8
    across, down = divmod(headers.sampling, 16) if samples > 1 else (1, 1)
    units = math.ceil(columns / (unit * across)) * math.ceil(rows / (unit * down))
    restarts = len(_RESTART.findall(data, headers.scan_at))
    return restarts >= (units - 1) // headers.restart_interval


def _read_headers(data: bytes) -> _Headers:
    at, frame_at, restart_interval = 2, 0, 0
    for _ in range(4096):
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF:
            break
        if marker == 0xFF:
            at += 1
            continue
        if marker in (*_SEQUENTIAL, _LOSSLESS, _JPEG_LS):
            frame_at = frame_at or at
        elif marker == _RESTART_INTERVAL:
            (restart_interval,) = struct.unpack_from(">H", data, at + 4)
        elif 0xC2 <= marker <= 0xCF and marker != 0xC4:
            raise UnreadableError("A frame uses a JPEG process that DICOM has retired.")
        elif marker == _START_OF_SCAN and frame_at:
            process, precision, rows, columns, samples, sampling = struct.unpack_from(
                ">xBxxBHHBxB", data, frame_at
            )
            return _Headers(
                process=process,
                precision=precision,
                shape=(rows, columns, samples),
                rows_at=frame_at + 5,
                sampling=sampling,
                restart_interval=restart_interval,
                scan_components=data[at + 4],
                scan_at=at + 2 + length,
            )
        at += 2 + length
    raise UnreadableError(FRAME_CUT_SHORT)
