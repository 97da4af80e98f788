"""Split a file into its elements, within limits, and leave their values for ``attributes``.

pydicom's own reader holds every nested private value in memory (a Vivid's raw cine runs to
hundreds of megabytes), inflates without bound, recurses without bound and takes a short file for
a whole one. This pass checks the structure first, keeps only standard attributes, and stops at
the pixels.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from pydicom import Dataset, config, uid
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from senonode.dicom.charsets import codecs_of
from senonode.dicom.stream import CUT_SHORT, MEGABYTE, InflatedStream, Stream
from senonode.domain.options import Limits
from senonode.errors import LimitError, UnreadableError

UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_PIXEL_DATA, _CHARACTER_SET = 0x7FE00010, BaseTag(0x00080005)
_TRANSFER_SYNTAX = 0x0010
_META_TWINS = {0x0002: BaseTag(0x00080016), 0x0003: BaseTag(0x00080018)}
"""The file meta repeats the SOP Class and Instance UIDs, which some data sets then leave out."""
_LARGEST_VALUE = 4 * MEGABYTE
"""Longer values (documents, waveforms) are passed over: none bears on a result."""
_LARGEST_HEADER_MB = 32
_ITEM_LIMITS = Limits(nesting=200)
"""For a sequence that has already been walked within the site's own limits."""

_VRS = {vr.value.encode(): vr.value for vr in STANDARD_VR}
_LONG_VRS = frozenset(vr.value for vr in EXPLICIT_VR_LENGTH_32)
_SEQUENCES = frozenset(tag for tag, entry in DicomDictionary.items() if entry[0] == "SQ")
_DAMAGED = "The file's DICOM structure is damaged."

Elements = dict[BaseTag, DataElement | RawDataElement]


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


@dataclass(frozen=True, eq=False)
class Structure:
    """A file up to its pixels."""

    transfer_syntax: uid.UID
    dataset: Dataset
    """The standard attributes, with their values not yet decoded."""
    size: int
    """About how many bytes of memory they take."""
    pixels: PixelLocation | None


def read_structure(file: BinaryIO, limits: Limits) -> Structure:
    """Walk a file from its start to its pixels. Raises UnreadableError or LimitError."""
    syntax, identifiers = _read_file_meta(file)
    start = file.tell()
    little = syntax != uid.ExplicitVRBigEndian
    walker = _Walker(open_stream(file, syntax, limits), limits, little)
    elements, pixels = walker.top_level(start)
    for tag, element in identifiers.items():
        if tag not in elements or not (elements[tag].value or b"").strip(b"\0 "):
            elements[tag] = element
    dataset = _dataset(elements, codecs_of(b""))
    return Structure(syntax, dataset, walker.kept_bytes, pixels)


def read_items(sequence: RawDataElement, codecs: list[str]) -> list[Dataset]:
    """A sequence's items, whose text is in ``codecs``. Raises UnreadableError."""
    stream = Stream(io.BytesIO(sequence.value or b""))
    walker = _Walker(stream, _ITEM_LIMITS, sequence.is_little_endian)
    found = walker.items(sequence.is_implicit_VR, unknown=sequence.VR == "UN")
    return [_dataset(elements, codecs) for elements in found]


def _dataset(elements: Elements, inherited: list[str]) -> Dataset:
    dataset = Dataset(elements)
    declared = elements.get(_CHARACTER_SET)
    codecs = codecs_of(declared.value or b"") if declared else inherited
    dataset.set_original_encoding(None, None, codecs)
    return dataset


def open_stream(file: BinaryIO, syntax: str, limits: Limits) -> Stream:
    """The data set that starts at the file's current position."""
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        return InflatedStream(file, limits.inflated_mb)
    return Stream(file)


def _read_file_meta(file: BinaryIO) -> tuple[uid.UID, Elements]:
    lead = file.read(132)
    if lead[128:] != b"DICM":
        # Old archives hold bare data sets, which start with an early element of group 2 or 8.
        if len(lead) < 132 or lead[:2] not in (b"\x02\x00", b"\x08\x00") or lead[3]:
            raise NotDicomError("It is not a DICOM file.")
        file.seek(0)
    syntax = ""
    identifiers: Elements = {}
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
        value = file.read(min(length, 256))
        if element == _TRANSFER_SYNTAX:
            syntax = value.rstrip(b"\0 ").decode("latin-1")
        elif tag := _META_TWINS.get(element):
            identifiers[tag] = RawDataElement(tag, "UI", len(value), value, 0, False, True)
        file.seek(start + (12 + long_length if _VRS.get(vr) in _LONG_VRS else 8 + length))
    else:
        raise UnreadableError(_DAMAGED)
    file.seek(start)
    bare = uid.ExplicitVRLittleEndian if vr in _VRS else uid.ImplicitVRLittleEndian
    return uid.UID(syntax or bare, validation_mode=config.IGNORE), identifiers


class _Walker:
    def __init__(self, stream: Stream, limits: Limits, little: bool) -> None:
        self._stream = stream
        self._limits = limits
        self._little = little
        order = "<" if little else ">"
        self._explicit = struct.Struct(order + "HH2sH").unpack
        self._long = struct.Struct(order + "L").unpack
        self._elements_left = limits.attributes
        self.kept_bytes = 0
        self._copy: bytearray | None = None
        """The bytes so far of the outermost sequence being walked, if it is to be kept."""

    def top_level(self, start: int) -> tuple[Elements, PixelLocation | None]:
        elements: Elements = {}
        stream = self._stream
        implicit: bool | None = None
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
            self._keep(elements, tag, vr, length, implicit)
        return elements, None

    def items(self, implicit: bool, *, unknown: bool) -> Iterator[Elements]:
        """The elements of each item, when the stream is the value of a sequence."""
        stream = self._stream
        while len(head := stream.read_up_to(8)) == 8:
            tag, _, length = self._element(head, True)
            if tag != ITEM:
                return
            elements: Elements = {}
            for element in self._item_elements(length, implicit, unknown=unknown):
                self._keep(elements, *element)
            yield elements

    def _keep(
        self, elements: Elements, tag: int, vr: str | None, length: int, implicit: bool
    ) -> None:
        value = self._value(tag, vr, length, implicit)
        if value is None:
            return
        self.kept_bytes += len(value) + 256
        if self.kept_bytes > _LARGEST_HEADER_MB * MEGABYTE:
            raise LimitError(f"The header holds more than {_LARGEST_HEADER_MB} MB.")
        key = BaseTag(tag)
        elements[key] = RawDataElement(key, vr, len(value), value, 0, implicit, self._little)

    def _value(self, tag: int, vr: str | None, length: int, implicit: bool) -> bytes | None:
        """An element's bytes, or ``None`` if it is not kept."""
        group, element = divmod(tag, 0x10000)
        wanted = group >= 8 and group % 2 == 0 and element != 0 and tag != _PIXEL_DATA
        if length == UNDEFINED or (wanted and tag in _SEQUENCES):
            self._copy = bytearray() if wanted else None
            self._items(vr, length, implicit, 1)
            copy, self._copy = self._copy, None
            if copy is not None and length == UNDEFINED:
                del copy[-8:]
            return None if copy is None else bytes(copy)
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
        for tag, vr, size, is_implicit in self._item_elements(length, implicit, unknown=unknown):
            if size == UNDEFINED or vr == "SQ" or tag in _SEQUENCES:
                self._items("OB" if tag == _PIXEL_DATA else vr, size, is_implicit, depth + 1)
            else:
                self._pass(size)

    def _item_elements(
        self, length: int, implicit: bool, *, unknown: bool
    ) -> Iterator[tuple[int, str | None, int, bool]]:
        """Each element's tag, VR and length, and whether it is implicit. The caller reads on."""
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
            yield tag, vr, size, implicit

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
