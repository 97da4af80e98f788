"""Stored values to what a reader sees, in grey or in colour."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.pixels.processing import apply_color_lut

from senonode.dicom import greys
from senonode.dicom.attributes import integer, numbers, term, value
from senonode.dicom.header import Header
from senonode.dicom.lookup import read_table
from senonode.errors import UnreadableError


def as_displayed(header: Header, stored: NDArray[Any]) -> NDArray[np.uint8]:
    """A frame from ``read_frames`` as grey (rows, columns) or RGB (rows, columns, 3).

    White is 255. Padding is black. Raises UnreadableError.
    """
    kind = term(header.dataset, "PhotometricInterpretation")
    samples = stored.shape[2]
    if greys.is_grey(header):
        levels = greys.levels_of(header, stored)
        tones = greys.tones_for(header, levels)
        if any(greys.inversions(header)):
            tones = tones.inverted()
        return tones.show(levels)
    if samples == 1 and kind == "PALETTE COLOR":
        return _palette(header, np.arange(1 << 8 * stored.itemsize)).take(stored[..., 0], axis=0)
    if samples == 3 and (kind == "RGB" or kind.startswith("YBR_")):
        return _true_colour(header, stored, kind)
    raise UnreadableError("Its photometric interpretation is missing or not supported.")


def _palette(header: Header, levels: NDArray[Any]) -> NDArray[np.uint8]:
    dataset = header.dataset
    damaged = UnreadableError("Its colour palette is missing or damaged.")
    if "SegmentedRedPaletteColorLookupTableData" in dataset:
        try:
            colours = apply_color_lut(levels, _segmented_palette(header))[:, :3]
        except Exception:  # pydicom has no one error for a damaged table.
            raise damaged from None
    else:
        names = [f"{colour}PaletteColorLookupTable" for colour in ("Red", "Green", "Blue")]
        tables = [read_table(header, dataset, name, signed=False) for name in names]
        if not all(tables):
            raise damaged
        colours = np.column_stack([table(levels) for table in tables if table])
    return np.asarray(colours // 256 if colours.max() > 255 else colours, np.uint8)


def _segmented_palette(header: Header) -> Dataset:
    """The palette alone, for pydicom to expand, which thus meets no value that it could quote."""
    palette = Dataset()
    palette.file_meta = FileMetaDataset()
    palette.file_meta.TransferSyntaxUID = header.transfer_syntax
    for colour in ("Red", "Green", "Blue"):
        name = f"{colour}PaletteColorLookupTable"
        descriptor = [int(n) % 65536 for n in numbers(header.dataset, f"{name}Descriptor")]
        palette.add_new(f"{name}Descriptor", "US", descriptor)
        data = bytes(value(header.dataset, f"Segmented{name}Data"))
        palette.add_new(f"Segmented{name}Data", "OW", data)
    return palette


def _true_colour(header: Header, stored: NDArray[Any], kind: str) -> NDArray[np.uint8]:
    if stored.itemsize == 2:
        stored = stored >> min(max(integer(header.dataset, "BitsStored") - 8, 0), 8)
    pixels = np.ascontiguousarray(stored, np.uint8)
    # Converters change the samples and keep the label, or the reverse. Ultrasound is nearly grey,
    # so the samples tell: as YBR the last two lie near 128, and as RGB near the first.
    sample = pixels[::8, ::8].astype(np.int16)
    as_ybr = np.abs(sample[..., 1:] - 128).mean()
    as_rgb = np.abs(sample[..., 1:] - sample[..., :1]).mean()
    # The JPEG 2000 decoder has already undone YBR_ICT and YBR_RCT.
    labelled_ybr = kind.startswith(("YBR_FULL", "YBR_PARTIAL"))
    if as_rgb * 4 < as_ybr or not (labelled_ybr or as_ybr * 4 < as_rgb):
        return pixels
    if kind.startswith("YBR_PARTIAL"):
        gain = np.array([255 / 219, 255 / 224, 255 / 224], np.float32)
        full = (pixels - np.array([16, 128, 128], np.float32)) * gain
        pixels = np.rint(full + np.array([0, 128, 128], np.float32)).clip(0, 255).astype(np.uint8)
    # OpenCV has the red difference before the blue.
    swapped = np.empty_like(pixels)
    cv2.mixChannels([pixels], [swapped], [0, 0, 1, 2, 2, 1])
    return np.asarray(cv2.cvtColor(swapped, cv2.COLOR_YCrCb2RGB, swapped), np.uint8)
