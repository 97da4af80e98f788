"""What a file says about itself, read without its pixels."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset
from pydicom.uid import UID

from senonode.dicom.attributes import integer, items, term, text
from senonode.dicom.identity import subject_of
from senonode.dicom.stream import MEGABYTE
from senonode.dicom.structure import PixelLocation, read_structure
from senonode.dicom.syntaxes import LOSSY
from senonode.domain.assessment import Reference
from senonode.domain.options import Limits
from senonode.domain.product import SOFTWARE
from senonode.domain.subject import Subject
from senonode.errors import LimitError, UnreadableError

# Looser than the standard, since anonymisers and old scanners break its rules on digits and
# on length. A PACS that holds such a UID files a report with the study only under the very same.
_USABLE_UID = re.compile(r"[!-\[\]-~]{1,128}")
_FRAME_MACROS = (
    "PixelMeasuresSequence",
    "FrameAnatomySequence",
    "PixelValueTransformationSequence",
    "FrameVOILUTSequence",
    "XRay3DFrameTypeSequence",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Header:
    """One file's identity, its attributes, and where its pixels lie."""

    path: Path
    reference: Reference
    study_instance_uid: str
    subject: Subject
    modality: str
    scanner: str
    """Maker and model."""
    station: str
    institution: str
    own: bool
    """Made by senonode, and routed back to it."""
    rows: int
    columns: int
    frames: int
    dataset: Dataset
    """The standard attributes that precede the pixels. Read them through ``attributes``.

    Those that a single frame's functional groups hold are here too, as in a classic image.
    """
    size: int
    """About how many bytes of memory ``dataset`` takes."""
    transfer_syntax: UID
    pixels: PixelLocation | None

    @property
    def unit(self) -> str:
        """What tells the scanner from others of its model: its station name, or serial number."""
        return self.station or text(self.dataset, "DeviceSerialNumber")[:64]

    @property
    def lossy(self) -> bool:
        """Whether the pixels have been through lossy compression, now or before."""
        return self.transfer_syntax in LOSSY or term(self.dataset, "LossyImageCompression") == "01"


def read_header(path: Path, limits: Limits) -> Header:
    """Read a file up to its pixels, in time and memory that do not depend on their size.

    Raises LimitError for an object past one of ``limits``, and UnreadableError for a file that
    cannot be opened, is not DICOM, is damaged or lacks the UIDs that identify it.
    """
    with opened(path) as file:
        if os.fstat(file.fileno()).st_size > limits.object_mb * MEGABYTE:
            raise LimitError(f"The object is larger than {limits.object_mb} MB (limit object_mb).")
        structure = read_structure(file, limits)

    dataset = structure.dataset
    rows, columns = integer(dataset, "Rows"), integer(dataset, "Columns")
    frames = max(integer(dataset, "NumberOfFrames"), 1)
    if rows * columns > limits.frame_pixels:
        raise LimitError(
            f"A frame of {columns} x {rows} has more than {limits.frame_pixels:,} pixels "
            "(limit frame_pixels)."
        )
    if frames > limits.frames:
        raise LimitError(f"The object has more than {limits.frames:,} frames (limit frames).")
    if frames == 1:
        dataset = _with_frame_attributes(dataset)

    maker = text(dataset, "Manufacturer")
    return Header(
        path=path,
        reference=Reference(
            sop_class_uid=_uid(dataset, "SOPClassUID"),
            sop_instance_uid=_uid(dataset, "SOPInstanceUID"),
            series_instance_uid=_uid(dataset, "SeriesInstanceUID"),
        ),
        study_instance_uid=_uid(dataset, "StudyInstanceUID"),
        subject=subject_of(dataset),
        modality=term(dataset, "Modality")[:16],
        scanner=f"{maker[:64]} {text(dataset, 'ManufacturerModelName')[:64]}".strip(),
        station=text(dataset, "StationName")[:64],
        institution=text(dataset, "InstitutionName")[:64],
        own=maker.casefold() == SOFTWARE,
        rows=rows,
        columns=columns,
        frames=frames,
        dataset=dataset,
        size=structure.size,
        transfer_syntax=structure.transfer_syntax,
        pixels=structure.pixels,
    )


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file, for reading. The system's errors become UnreadableError, without the path."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UnreadableError(f"The file cannot be read: {error.strerror}.") from None


def _with_frame_attributes(dataset: Dataset) -> Dataset:
    """Scale, side and grey levels from the functional groups (PS3.3 C.7.6.16), over the rest."""
    found = [
        item
        for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
        for group in items(dataset, groups)
        for macro in _FRAME_MACROS
        for item in items(group, macro)
    ]
    if not found:
        return dataset
    merged = Dataset({tag: raw for holder in (dataset, *found) for tag, raw in holder.items()})
    merged.set_original_encoding(None, None, dataset.original_character_set)
    return merged


def _uid(dataset: Dataset, keyword: str) -> str:
    found = text(dataset, keyword)
    if not _USABLE_UID.fullmatch(found):
        raise UnreadableError(f"The header has no usable {keyword}.")
    return found
