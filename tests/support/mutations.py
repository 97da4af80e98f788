"""Seeded damage to DICOM files: to their bytes, and to the values of their attributes."""

import io
import os
import struct

from pydicom import dcmread, dcmwrite
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag

from tests.support.dicom import faults_allowed

ROUNDS = int(os.environ.get("MUTATION_ROUNDS", "40"))
"""Mutants of each specimen. Raise it for a longer search."""

_TEXTS = (
    b"|0 |-1|1e308 |-1e308|nan |inf |1e-320|65535 |4294967296|0\\0 |1\\2\\3 |\\\\|,5|YES |B |MLO "
    b"|../../x |^^=^|\x1b$B\xff|\0\0|00000000|99991231|PALETTE COLOR |YBR_FULL_422|SIGMOID |CIRCLE"
)
_VALUES = [
    *_TEXTS.split(b"|"),
    b"A" * 2000,
    *(struct.pack("<H", number) for number in (1, 3, 8, 16, 17, 32768, 65535)),
    *(struct.pack("<d", number) for number in (float("nan"), 1e300, -1.0)),
    struct.pack("<8f", *[3e38, -3e38] * 4),
    struct.pack("<3H", 0, 65535, 8),
]
_VRS = ["US", "SS", "UL", "FD", "FL", "DS", "IS", "CS", "LO", "PN", "UI", "DA", "OB", "UN", "SQ"]
_OFTEN_ABSENT = """NumberOfFrames PixelPaddingValue PixelPaddingRangeLimit VOILUTFunction
PixelSpacing VOILUTSequence ModalityLUTSequence PlanarConfiguration RescaleSlope WindowWidth
ReferencedFrameNumber SegmentedRedPaletteColorLookupTableData MaximumFractionalValue
ReferencedContentItemIdentifier"""


def file_bytes(dataset):
    buffer = io.BytesIO()
    with faults_allowed():
        dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def mutated(data, rng):
    """A damaged copy of an explicit VR little endian file. ``rng`` is a ``random.Random``."""
    damage = _with_odd_values if rng.random() < 0.6 else _with_odd_bytes
    with faults_allowed():
        return damage(data, rng)


def _with_odd_bytes(data, rng):
    damaged = bytearray(data)
    header_end = min(data.rfind(b"\xe0\x7f\x10\x00") % len(data) + 200, len(data))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(128, header_end)
        match rng.randrange(8):
            case 0:
                del damaged[at:]
            case 1:
                del damaged[at : at + rng.randint(1, 40)]
            case 2:
                damaged[at : at + 4] = b"\xff" * 4
            case _:
                damaged[at : at + 1] = rng.randbytes(1)
    return bytes(damaged)


def _with_odd_values(data, rng):
    dataset = dcmread(io.BytesIO(data))
    nested = [item for e in dataset.iterall() if e.VR == "SQ" for item in e.value]
    for _ in range(rng.randint(1, 3)):
        holder = rng.choice(nested) if nested and rng.random() < 0.4 else dataset
        tags = sorted(holder.keys()) if rng.random() < 0.85 else []
        tag = rng.choice(tags or [Tag(keyword) for keyword in _OFTEN_ABSENT.split()])
        old = holder.pop(tag, None)
        vr = old.VR if old is not None and rng.random() < 0.6 else rng.choice(_VRS)
        if rng.random() < 0.85:
            value = rng.choice(_VALUES)
            holder[tag] = RawDataElement(tag, vr, len(value), value, 0, False, True)
    return data[: 144 + int.from_bytes(data[140:144], "little")] + _encoded(dataset)


def _encoded(dataset):
    """Explicit VR little endian, with raw values as they are: pydicom would reject many."""
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    for _, element in sorted(dataset.items()):
        if element.VR == "SQ" and not element.is_raw:
            parts = [_encoded(item) for item in element.value]
            value = b"".join(struct.pack("<HHL", 0xFFFE, 0xE000, len(p)) + p for p in parts)
            element = RawDataElement(element.tag, "SQ", len(value), value, 0, False, True)
        write_data_element(buffer, element)
    return buffer.getvalue()
