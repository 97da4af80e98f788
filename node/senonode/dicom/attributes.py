"""Attribute values as plain types. What is absent, empty or malformed reads as empty."""

import math
import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from pydicom import Dataset, Sequence
from pydicom.multival import MultiValue


def value(dataset: Dataset, keyword: str) -> Any:
    """The value as pydicom gives it, or ``None``."""
    try:
        return dataset.get(keyword)
    except Exception:  # Values are decoded on first use, and bad bytes raise all manner of errors.
        return None


def _values(dataset: Dataset, keyword: str) -> list[Any]:
    found = value(dataset, keyword)
    if found is None or isinstance(found, bytes | Sequence):
        return []
    return list(found) if isinstance(found, MultiValue | list) else [found]


def texts(dataset: Dataset, keyword: str) -> list[str]:
    return [str(part).replace("\0", "").strip() for part in _values(dataset, keyword)]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(texts(dataset, keyword))


def term(dataset: Dataset, keyword: str) -> str:
    """A code string, in capitals whatever the writer did."""
    return text(dataset, keyword).upper()


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """All the values, or none if any is not a finite number."""
    try:
        found = [float(str(part).replace(",", ".")) for part in _values(dataset, keyword)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)


def integer(dataset: Dataset, keyword: str, default: int = 0) -> int:
    found = number(dataset, keyword)
    return default if found is None else int(found)


def day(dataset: Dataset, keyword: str) -> date | None:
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
        yield from items(item, *path[1:]) if path[1:] else (item,)
