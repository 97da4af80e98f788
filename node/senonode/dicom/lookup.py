"""Lookup tables (PS3.3 C.11), for grey levels and palettes alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid

from senonode.dicom.attributes import numbers, value
from senonode.dicom.header import Header


@dataclass(frozen=True, eq=False)
class LookupTable:
    """The entries for the inputs from ``first`` on."""

    first: float
    entries: NDArray[Any]

    def __call__(self, inputs: NDArray[Any]) -> NDArray[np.float64]:
        """Each input's entry. Inputs beyond either end get the entry at that end."""
        places = np.nan_to_num(np.rint(inputs - self.first)).clip(0, len(self.entries) - 1)
        return np.asarray(self.entries[places.astype(np.intp)], np.float64)

    @property
    def white(self) -> int:
        """Full scale, judged from the entries: the depth in a descriptor is too often wrong."""
        return (1 << max(int(self.entries.max()).bit_length(), 8)) - 1


def read_table(header: Header, holder: Dataset, name: str, *, signed: bool) -> LookupTable | None:
    """The table in ``name``'s Descriptor and Data, or ``None`` if it is empty or damaged."""
    described, found = numbers(holder, f"{name}Descriptor"), value(holder, f"{name}Data")
    if len(described) != 3 or not found:
        return None
    count = int(described[0]) % 65536 or 65536
    if isinstance(found, bytes):
        big = header.transfer_syntax == uid.ExplicitVRBigEndian
        entries = np.frombuffer(found, ">u2" if big else "<u2", len(found) // 2)
    elif isinstance(found, list) and isinstance(found[0], int):
        entries = np.array(found)
    else:
        return None
    entries = entries.astype("<u2")
    if described[2] == 8 and len(entries) < count:
        entries = entries.view(np.uint8)
    if len(entries) < count:
        return None
    return LookupTable(pixel_value(described[1], signed=signed), entries[:count])


def pixel_value(word: float, *, signed: bool) -> float:
    """A value whose VR is US or SS, whichever the writer chose."""
    return (word + 32768) % 65536 - 32768 if signed else word % 65536
