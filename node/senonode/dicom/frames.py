"""Read chosen frames of an object as stored values, without touching the others."""

import math
import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from senonode.dicom import codecs
from senonode.dicom.attributes import integer, term
from senonode.dicom.header import Header, opened
from senonode.dicom.stream import MEGABYTE, Stream
from senonode.dicom.structure import ITEM, SEQUENCE_END, UNDEFINED, PixelLocation, open_stream
from senonode.dicom.syntaxes import NATIVE, TRANSFER_SYNTAXES
from senonode.domain.options import Limits
from senonode.errors import UnreadableError

Fragment = tuple[int, int]
"""An offset in the file, and a length."""

_MISMATCH = "The pixel data is not of the size that the header states."
_MOST_STRAY = 0.05
"""Of a frame. More bytes after the last pixel may be picture, unless they are plain filler."""


def read_frames(
    header: Header,
    indices: Iterable[int],
    limits: Limits,
    reduction: codecs.Reduction | None = None,
) -> Iterator[NDArray[Any]]:
    """The frames at ``indices`` (ascending, from 0), each of shape (rows, columns, samples).

    Values are as stored, in unsigned integers of 8 or 16 bits; sign and colour are left to the
    caller. A frame is smaller if its encoding holds the ``reduction``. Raises UnreadableError, also
    when only the part of the file after the frames is missing.
    """
    location, syntax = header.pixels, header.transfer_syntax
    bits = integer(header.dataset, "BitsAllocated")
    shape = header.rows, header.columns, integer(header.dataset, "SamplesPerPixel", 1)
    if location is None or not location.length:
        raise UnreadableError("The object has no pixel data.")
    if min(shape) < 1 or (bits, shape[2]) not in ((1, 1), (8, 1), (16, 1), (8, 3), (16, 3)):
        raise UnreadableError("The header's size or depth of pixels is missing or not supported.")
    if syntax not in TRANSFER_SYNTAXES:
        raise UnreadableError("Its transfer syntax is not one that senonode decodes.")
    if location.length == UNDEFINED and syntax in NATIVE:
        raise UnreadableError("The pixel data is compressed, but the transfer syntax says not.")

    with opened(header.path) as file:
        file.seek(location.dataset_start)
        stream = open_stream(file, syntax, limits)
        stream.skip(location.offset)
        if location.length != UNDEFINED:
            yield from _native_frames(header, location, stream, indices, shape, bits)
            return
        frames = _fragments_by_frame(header, file, stream, limits)
        bytes_each = max(bits // 8, 1)
        for index in indices:
            # No codec doubles a frame, so this bounds what is read into memory.
            size = sum(length for _, length in frames[index])
            if size > 2 * bytes_each * shape[0] * shape[1] * shape[2] + MEGABYTE:
                raise UnreadableError(_MISMATCH)
            data = b"".join(_read(file, fragment) for fragment in frames[index])
            pixels = codecs.decode(data, syntax, shape, bytes_each, reduction)
            yield pixels.astype(f"u{max(bytes_each, pixels.itemsize)}", copy=False)


def _native_frames(
    header: Header,
    location: PixelLocation,
    stream: Stream,
    indices: Iterable[int],
    shape: tuple[int, int, int],
    bits: int,
) -> Iterator[NDArray[Any]]:
    rows, columns, samples = shape
    # Archives that decompress JPEG often keep this label on what is now full-size data.
    halved = (
        term(header.dataset, "PhotometricInterpretation").endswith("422")
        and (samples, bits, columns % 2) == (3, 8, 0)
        and location.length < header.frames * rows * columns * 3
    )
    frame_bits = rows * columns * (2 if halved else samples) * bits
    spare_bits = 8 * location.length - header.frames * frame_bits
    if spare_bits < 0:
        raise UnreadableError(_MISMATCH)
    spare_columns = spare_bits * columns // (header.frames * frame_bits)
    planar = integer(header.dataset, "PlanarConfiguration") == 1
    stream.expect(location.length)

    swapped = header.transfer_syntax == uid.ExplicitVRBigEndian and (bits == 16 or location.words)
    unit = 2 if swapped else 1
    start, data = stream.position, b""
    for index in indices:
        # Frames of single bits, or of an odd number of swapped bytes, share units with the next.
        first = index * frame_bits // (8 * unit) * unit
        last = math.ceil((index + 1) * frame_bits / (8 * unit)) * unit
        shared = max(stream.position - start - first, 0)
        stream.skip(start + first + shared - stream.position)
        data = data[len(data) - shared :] + stream.read(last - first - shared)
        values: NDArray[Any] = np.frombuffer(data, np.uint8)
        if swapped:
            values = values.view(np.uint16).byteswap().view(np.uint8)
        if bits == 1:
            values = np.unpackbits(values, bitorder="little")
        elif bits == 16:
            values = values.view("<u2")
        values = values[(index * frame_bits - 8 * first) // bits :][: frame_bits // bits]
        step = 1 if planar else frame_bits // (rows * columns * bits)
        if spare_columns and _is_sheared(values, step, columns, spare_columns):
            raise UnreadableError(_MISMATCH)

        if halved:
            yield values.reshape(rows, -1, 4)[..., [0, 2, 3, 1, 2, 3]].reshape(shape)
        elif planar:
            yield np.moveaxis(values.reshape(samples, rows, columns), 0, -1)
        else:
            yield values.reshape(shape)
    # Only inflating to the end shows that a deflated loop is whole.
    end = start + location.length
    if spare_bits > max(_MOST_STRAY * frame_bits, 32):
        # The first byte may only make the length even.
        stream.skip(max(end - spare_bits // 8 + 1 - stream.position, 0))
        while stream.position < end:
            filler = stream.read(min(end - stream.position, MEGABYTE))
            if filler[2:] != filler[:-2]:
                raise UnreadableError(_MISMATCH)
    stream.skip(end - stream.position)


def _is_sheared(values: NDArray[Any], step: int, columns: int, spare_columns: int) -> bool:
    """Whether spare bytes come of a wider picture, whose rows then follow each other better."""

    def roughness(width: int) -> float:
        below = values[width * step :: 5].astype(np.int32)
        return float(np.abs(below - values[::5][: len(below)]).mean()) if len(below) else np.inf

    return min(roughness(columns + 1), roughness(columns + spare_columns)) < roughness(columns)


def _fragments_by_frame(
    header: Header, file: BinaryIO, stream: Stream, limits: Limits
) -> list[list[Fragment]]:
    """Walk the items of encapsulated pixel data (PS3.5 A.4) to their end.

    The offset table is not used: it is often empty, and sometimes wrong.
    """
    fragments: list[Fragment] = []
    starts = []
    for number in range(limits.attributes):
        group, element, length = struct.unpack("<HHL", stream.read(8))
        if group << 16 | element != ITEM:
            break
        offset = file.tell()
        lead = stream.read(min(length, 8))
        stream.skip(length - len(lead))
        if number and length:
            if lead.startswith(codecs.FRAME_STARTS):
                starts.append(len(fragments))
            fragments.append((offset, length))
    if group << 16 | element != SEQUENCE_END:
        raise UnreadableError("The compressed pixel data is damaged.")
    if len(fragments) == header.frames and len(starts) in (0, header.frames):
        return [[fragment] for fragment in fragments]
    if header.frames == 1 and len(starts) <= 1:
        return [fragments]
    if len(starts) != header.frames:
        raise UnreadableError("The pixel data does not hold as many frames as the header states.")
    return [fragments[a:b] for a, b in pairwise([*starts, len(fragments)])]


def _read(file: BinaryIO, fragment: Fragment) -> bytes:
    file.seek(fragment[0])
    return file.read(fragment[1])
