"""Stored values to what a reader sees.

The whole grey chain of PS3.3 C.11 is worked out once for each possible stored value, and the
picture then passes through that one table.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.pixels.processing import apply_color_lut

from senonode.dicom.attributes import integer, items, number, numbers, term, value
from senonode.dicom.header import Header
from senonode.dicom.syntaxes import NATIVE
from senonode.errors import UnreadableError

Values = NDArray[np.float64]


def as_displayed(header: Header, stored: NDArray[Any]) -> NDArray[np.uint8]:
    """A frame from ``read_frames`` as grey (rows, columns) or RGB (rows, columns, 3).

    White is 255. Padding is black. Raises UnreadableError.
    """
    kind = term(header.dataset, "PhotometricInterpretation")
    samples = stored.shape[2]
    if samples == 1 and kind in ("MONOCHROME1", "MONOCHROME2"):
        return np.asarray(cv2.LUT(stored[..., 0], _grey_table(header, stored)), np.uint8)
    if samples == 1 and kind == "PALETTE COLOR":
        return _palette(header, np.arange(1 << 8 * stored.itemsize)).take(stored[..., 0], axis=0)
    if samples == 3 and (kind == "RGB" or kind.startswith("YBR_")):
        return _true_colour(header, stored, kind)
    raise UnreadableError("Its photometric interpretation is missing or not supported.")


def _grey_table(header: Header, stored: NDArray[Any]) -> NDArray[np.uint8]:
    dataset = header.dataset
    bits = integer(dataset, "BitsStored")
    if not 1 <= bits <= integer(dataset, "BitsAllocated"):
        raise UnreadableError("Bits Stored is missing or does not fit Bits Allocated.")
    signed = integer(dataset, "PixelRepresentation") == 1
    lowest = -(1 << bits - 1) if signed else 0
    levels = np.arange(lowest, lowest + (1 << bits), dtype=np.float64)
    # Which level each possible word holds. Spare high bits may carry an overlay.
    spare_low_bits = integer(dataset, "HighBit") + 1 - bits
    words = np.arange(1 << 8 * stored.itemsize)
    if 0 < spare_low_bits <= 8 * stored.itemsize - bits and header.transfer_syntax in NATIVE:
        words >>= spare_low_bits
    level_of_word = (words - lowest) & (1 << bits) - 1

    padding = np.zeros(len(levels), bool)
    if (pad := number(dataset, "PixelPaddingValue")) is not None:
        limit = number(dataset, "PixelPaddingRangeLimit")
        low, high = sorted(_signed(v, signed) for v in (pad, pad if limit is None else limit))
        padding = (levels >= low) & (levels <= high)

    with np.errstate(all="ignore"):
        values = _modality_values(header, levels, signed)
        shown = _windowed(header, values, signed or values.min() < 0)
        if shown is None:
            present = np.zeros(len(levels), bool)
            counts = cv2.calcHist([stored[..., 0]], [0], None, [len(words)], [0, len(words)])
            present[level_of_word[np.flatnonzero(counts)]] = True
            shown = _unwindowed(values, present & ~padding, bits)
    if not np.isfinite(shown).all():
        raise UnreadableError("Its rescale or window values cannot be applied.")
    inverse = term(dataset, "PresentationLUTShape") == "INVERSE"
    if inverse or term(dataset, "PhotometricInterpretation") == "MONOCHROME1":
        shown = 1 - shown
    table = np.rint(np.where(padding, 0, shown.clip(0, 1)) * 255).astype(np.uint8)
    return np.asarray(table[level_of_word])


def _signed(word: float, signed: bool) -> float:
    """A value whose VR is US or SS, whichever the writer chose."""
    return (word + 32768) % 65536 - 32768 if signed else word % 65536


def _modality_values(header: Header, levels: Values, signed: bool) -> Values:
    for item in items(header.dataset, "ModalityLUTSequence"):
        if table := _table(header, item, "LUTDescriptor", "LUTData", signed):
            return _look_up(levels, *table)
    slope = number(header.dataset, "RescaleSlope") or 1
    return levels * slope + (number(header.dataset, "RescaleIntercept") or 0)


def _windowed(header: Header, values: Values, signed: bool) -> Values | None:
    """From 0 to 1 by the first VOI LUT or else the first window, which are the default ones."""
    dataset = header.dataset
    for item in items(dataset, "VOILUTSequence"):
        if table := _table(header, item, "LUTDescriptor", "LUTData", signed):
            return _look_up(values, *table) / _full_scale(table[1])
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = term(dataset, "VOILUTFunction")
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    return (values - (centre - 0.5)) / (width - 1) + 0.5 if width > 1 else None


def _unwindowed(values: Values, present: NDArray[np.bool_], bits: int) -> Values:
    """With no window, 8 bits are shown as they are, and more are stretched, as viewers do."""
    seen = values[present] if bits > 8 and present.any() else values
    return np.asarray((values - seen.min()) / (np.ptp(seen) or 1))


def _table(
    header: Header, holder: Dataset, descriptor: str, data: str, signed: bool
) -> tuple[float, NDArray[Any]] | None:
    """A lookup table's first input and its entries, or ``None`` if it is empty or damaged."""
    described, found = numbers(holder, descriptor), value(holder, data)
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
    return (_signed(described[1], signed), entries[:count]) if len(entries) >= count else None


def _look_up(values: NDArray[Any], first: float, entries: NDArray[Any]) -> Values:
    places = np.nan_to_num(np.rint(values - first)).clip(0, len(entries) - 1).astype(np.intp)
    return np.asarray(entries[places], np.float64)


def _full_scale(entries: NDArray[Any]) -> int:
    """White, judged from the entries: the depth in a descriptor is too often wrong."""
    return (1 << max(int(entries.max()).bit_length(), 8)) - 1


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
        tables = [_table(header, dataset, f"{n}Descriptor", f"{n}Data", False) for n in names]
        if not all(tables):
            raise damaged
        colours = np.column_stack([_look_up(levels, *table) for table in tables if table])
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
    return np.asarray(cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB), np.uint8)
