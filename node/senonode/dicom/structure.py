"""Split a file into its elements, within limits, and leave their values for pydicom to decode.

pydicom's own reader holds every nested private value in memory (a Vivid's raw cine runs to
hundreds of megabytes), inflates without bound, recurses without bound and takes a short file for
a whole one. This pass checks the structure first, keeps only standard attributes, and stops at
the pixels.
"""

import struct
from dataclasses import dataclass
from typing import BinaryIO

from pydicom import Dataset, uid
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.tag import BaseTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from senonode.dicom.stream import CUT_SHORT, MEGABYTE, InflatedStream, Stream
from senonode.domain.options import Limits
from senonode.errors import LimitError, UnreadableError

UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_PIXEL_DATA = 0x7FE00010
_LARGEST_VALUE = 4 * MEGABYTE
"""Longer values (documents, waveforms, overlays) are passed over: none bears on a result."""
_LARGEST_HEADER_MB = 32

_VRS = {vr.value.encode(): vr.value for vr in STANDARD_VR}
_LONG_VRS = frozenset(vr.value for vr in EXPLICIT_VR_LENGTH_32)
_SEQUENCES = frozenset(tag for tag, entry in DicomDictionary.items() if entry[0] == "SQ")
_DAMAGED = "The file's DICOM structure is damaged."


class NotDicomError(UnreadableError):
    """A file does not begin as a DICOM file does."""


@dataclass(frozen=True)
class PixelLocation:
    """Where the value of Pixel Data lies. ``length`` is ``UNDEFINED`` when it is encapsulated."""

    dataset_start: int
    offset: int
    length: int
    words: bool
    """Its VR is OW, so that big endian swaps even 8-bit pixels in pairs."""


def read_structure(file: BinaryIO, limits: Limits) -> tuple[Dataset, PixelLocation | None]:
    """The standard attributes before the pixels, with ``file_meta``, and the pixels' place.

    Raises UnreadableError or LimitError.
    """
    meta = _read_file_meta(file)
    start = file.tell()
    syntax = meta.TransferSyntaxUID
    little = syntax != uid.ExplicitVRBigEndian
    walker = _Walker(open_stream(file, syntax, limits), limits, little)
    elements, pixels = walker.top_level(start)
    dataset = Dataset(elements)
    dataset.file_meta = meta
    dataset.set_original_encoding(syntax == uid.ImplicitVRLittleEndian, little, None)
    return dataset, pixels


def open_stream(file: BinaryIO, syntax: str, limits: Limits) -> Stream:
    """The data set that starts at the file's current position."""
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        return InflatedStream(file, limits.inflated_mb)
    return Stream(file)


def _read_file_meta(file: BinaryIO) -> FileMetaDataset:
    lead = file.read(132)
    if lead[128:] != b"DICM":
        # Old archives hold bare data sets, which start with an early element of group 2 or 8.
        if len(lead) < 132 or lead[:2] not in (b"\x02\x00", b"\x08\x00") or lead[3]:
            raise NotDicomError("It is not a DICOM file.")
        file.seek(0)
    syntax = ""
    for _ in range(64):
        start = file.tell()
        head = file.read(12)
        if len(head) < 12:
            raise UnreadableError(CUT_SHORT)
        group, element, vr, length, long_length = struct.unpack("<HH2sHL", head)
        if group != 2:
            break
        if vr not in _VRS:
            length = int.from_bytes(head[4:8], "little")
        file.seek(start + 8)
        if element == 0x0010:
            syntax = file.read(min(length, 64)).rstrip(b"\0 ").decode("latin-1")
        file.seek(start + (12 + long_length if _VRS.get(vr) in _LONG_VRS else 8 + length))
    else:
        raise UnreadableError(_DAMAGED)
    file.seek(start)
    meta = FileMetaDataset()
    bare = uid.ExplicitVRLittleEndian if vr in _VRS else uid.ImplicitVRLittleEndian
    meta[0x00020010] = DataElement(
        0x00020010, "UI", uid.UID(syntax or bare), already_converted=True
    )
    return meta


class _Walker:
    def __init__(self, stream: Stream, limits: Limits, little: bool) -> None:
        self._stream = stream
        self._limits = limits
        self._little = little
        order = "<" if little else ">"
        self._explicit = struct.Struct(order + "HH2sH").unpack
        self._long = struct.Struct(order + "L").unpack
        self._elements_left = limits.attributes
        self._copy: bytearray | None = None
        """The bytes so far of the top-level sequence being walked, if it is to be kept."""

    def top_level(
        self, start: int
    ) -> tuple[dict[BaseTag, DataElement | RawDataElement], PixelLocation | None]:
        elements: dict[BaseTag, DataElement | RawDataElement] = {}
        stream = self._stream
        implicit: bool | None = None
        room = _LARGEST_HEADER_MB * MEGABYTE
        while head := stream.read_up_to(8):
            if len(head) < 8:
                raise UnreadableError(CUT_SHORT)
            if implicit is None:
                # The bytes are trusted over the label: some writers mislabel their files.
                implicit = head[4:6] not in _VRS
            tag, vr, length = self._element(head, implicit)
            if tag == _PIXEL_DATA:
                if isinstance(stream, InflatedStream) and length != UNDEFINED:
                    stream.expect(length)
                return elements, PixelLocation(start, stream.position, length, vr == "OW")
            if tag >> 16 == 0xFFFE:
                # Some archives strip a sequence's own element and leave its items behind.
                stream.skip(length)
                continue
            value = self._value(tag, vr, length, implicit)
            if value is None:
                continue
            room -= len(value) + 256
            if room < 0:
                raise LimitError(f"The header holds more than {_LARGEST_HEADER_MB} MB.")
            key = BaseTag(tag)
            elements[key] = RawDataElement(key, vr, len(value), value, 0, implicit, self._little)
        return elements, None

    def _value(self, tag: int, vr: str | None, length: int, implicit: bool) -> bytes | None:
        """A top-level element's bytes, or ``None`` if it is not kept."""
        wanted = not tag & 0x10000 and tag & 0xFFFF and tag >= 0x00080000
        if length == UNDEFINED or (wanted and tag in _SEQUENCES):
            self._copy = bytearray() if wanted else None
            self._items(vr, length, implicit, 1)
            copy, self._copy = self._copy, None
            return None if copy is None else bytes(copy[:-8] if length == UNDEFINED else copy)
        if wanted and length <= _LARGEST_VALUE:
            return self._stream.read(length)
        self._stream.skip(length)
        return None

    def _element(self, head: bytes, implicit: bool) -> tuple[int, str | None, int]:
        self._elements_left -= 1
        if self._elements_left < 0:
            raise LimitError(
                f"The header has more than {self._limits.attributes:,} attributes "
                "(limit attributes)."
            )
        group, element, code, length = self._explicit(head)
        vr = None if implicit or group == 0xFFFE else _VRS.get(code)
        if vr is None:
            (length,) = self._long(head[4:])
        elif vr in _LONG_VRS:
            (length,) = self._long(self._take(4))
        return group << 16 | element, vr, length

    def _items(self, vr: str | None, length: int, implicit: bool, depth: int) -> None:
        if depth > self._limits.nesting:
            raise LimitError(
                f"Sequences are nested more than {self._limits.nesting} deep (limit nesting)."
            )
        end = None if length == UNDEFINED else self._stream.position + length
        while self._before(end):
            tag, _, size = self._element(self._take(8), True)
            if tag == SEQUENCE_END and end in (None, self._stream.position):
                return
            if tag != ITEM:
                raise UnreadableError(_DAMAGED)
            # Fragments of an icon hold no elements, and an unwanted item need not be looked into.
            if size != UNDEFINED and (self._copy is None or vr in ("OB", "OW")):
                self._pass(size)
            else:
                self._item(size, implicit, depth, unknown=vr == "UN")

    def _item(self, length: int, implicit: bool, depth: int, *, unknown: bool) -> None:
        end = None if length == UNDEFINED else self._stream.position + length
        while self._before(end):
            head = self._take(8)
            if unknown:
                # PS3.5 6.2.2 has implicit VR inside UN, which not every writer heeds.
                implicit, unknown = implicit or head[4:6] not in _VRS, False
            tag, vr, size = self._element(head, implicit)
            if tag == ITEM_END and end in (None, self._stream.position):
                return
            if tag >> 16 == 0xFFFE:
                raise UnreadableError(_DAMAGED)
            if size == UNDEFINED or vr == "SQ" or tag in _SEQUENCES:
                self._items("OB" if tag == _PIXEL_DATA else vr, size, implicit, depth + 1)
            else:
                self._pass(size)

    def _before(self, end: int | None) -> bool:
        if end is not None and self._stream.position > end:
            raise UnreadableError(_DAMAGED)
        return end != self._stream.position

    def _take(self, count: int) -> bytes:
        data = self._stream.read(count)
        if self._copy is not None:
            self._copy += data
        return data

    def _pass(self, count: int) -> None:
        if self._copy is not None and len(self._copy) + count > _LARGEST_VALUE:
            self._copy = None
        if self._copy is None:
            self._stream.skip(count)
        else:
            self._take(count)
