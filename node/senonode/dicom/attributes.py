"""Attribute values as plain types. What is absent, empty or malformed reads as empty.

Values are decoded here and not by pydicom, which quotes each one that it finds fault with in a
warning and a log line. Real headers are full of small faults, and values hold names and ids.
"""

import math
import re
import struct
from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import Any

from pydicom import Dataset, Sequence
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import STR_VR

from senonode.dicom.charsets import decode_text
from senonode.dicom.structure import read_items
from senonode.errors import UnreadableError

Key = str | int
"""An attribute's keyword, or its tag."""

_NUMBER_FORMATS = {"US": "H", "SS": "h", "UL": "L", "SL": "l", "FL": "f", "FD": "d"}


def value(dataset: Dataset, key: Key) -> Any:
    """Bytes, a ``Sequence`` or a list of values, or ``None``. ``dataset`` may come from anywhere.

    Of a data set that was built in memory, a single value comes by itself.
    """
    element = dataset.get_item(_tag(key), keep_deferred=True)
    if element is None:
        return None
    if not isinstance(element, RawDataElement):
        return element.value
    try:
        return _decoded(element, dataset)
    except (UnreadableError, struct.error):
        return None


@cache
def _tag(key: Key) -> BaseTag:
    return Tag(key)


def _decoded(element: RawDataElement, dataset: Dataset) -> Any:
    data, vr = element.value or b"", element.VR
    if vr is None or vr == "UN":
        vr = _usual_vr(element.tag)
    declared = dataset.original_character_set or "latin_1"
    codecs = [declared] if isinstance(declared, str) else list(declared)
    if vr == "SQ":
        return Sequence(read_items(element, codecs))
    if vr in STR_VR:
        parts = decode_text(data, codecs[0], person_name=vr == "PN").rstrip("\0 ").split("\\")
        return [part.rstrip("=") for part in parts] if vr == "PN" else parts
    if vr in _NUMBER_FORMATS:
        # What a writer passed on as UN keeps the byte order of implicit VR.
        order = "<" if element.is_little_endian or element.VR == "UN" else ">"
        count = len(data) // struct.calcsize(order + _NUMBER_FORMATS[vr])
        return list(struct.unpack(f"{order}{count}{_NUMBER_FORMATS[vr]}", data))
    return data


def _usual_vr(tag: BaseTag) -> str:
    """Of a choice, words stay bytes and a number is unsigned: the caller knows its sign."""
    try:
        choices = dictionary_VR(tag).split(" or ")
    except KeyError:
        return "UN"
    return "OW" if "OW" in choices else choices[0]


def _values(dataset: Dataset, key: Key) -> list[Any]:
    found = value(dataset, key)
    if found is None or isinstance(found, bytes | Sequence):
        return []
    return list(found) if isinstance(found, list | MultiValue) else [found]


def texts(dataset: Dataset, keyword: Key) -> list[str]:
    """Each value as text, without its padding."""
    return [str(part).replace("\0", "").strip() for part in _values(dataset, keyword)]


def text(dataset: Dataset, keyword: Key) -> str:
    """The whole value as text, with a backslash between its parts."""
    return "\\".join(texts(dataset, keyword))


def term(dataset: Dataset, keyword: Key) -> str:
    """A code string, in capitals whatever the writer did."""
    return text(dataset, keyword).upper()


def numbers(dataset: Dataset, keyword: Key) -> list[float]:
    """All the values, or none if any is not a finite number."""
    try:
        found = [float(str(part).replace(",", ".")) for part in _values(dataset, keyword)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: Key) -> float | None:
    """The first value, if it is a finite number."""
    return next(iter(numbers(dataset, keyword)), None)


def integer(dataset: Dataset, keyword: Key, default: int = 0) -> int:
    """The first value as a whole number, or ``default``."""
    found = number(dataset, keyword)
    return default if found is None else int(found)


def day(dataset: Dataset, keyword: Key) -> date | None:
    """A date, also in the dotted form of older scanners. Placeholders such as 00000000 are none."""
    match = re.fullmatch(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)", text(dataset, keyword))
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None


def items(dataset: Dataset, *path: str) -> Iterator[Dataset]:
    """The items of a sequence, or of each sequence along a path of nested ones."""
    found = value(dataset, path[0])
    for item in found if isinstance(found, Sequence) else ():
        if len(path) > 1:
            yield from items(item, *path[1:])
        else:
            yield item
