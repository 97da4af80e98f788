"""Real images wrapped as DICOM, and any dataset in any transfer syntax."""

import copy
import csv
import struct
import warnings
from contextlib import contextmanager
from itertools import accumulate

import cv2
import imagecodecs
import numpy as np
from pydicom import DataElement, config, dcmwrite, uid
from pydicom.datadict import dictionary_VR
from pydicom.encaps import encapsulate

from senonode import phantoms
from senonode.dicom.syntaxes import LOSSY, NATIVE, TRANSFER_SYNTAXES
from tests.support.needs import real_data

LOSSLESS = tuple(syntax for syntax in TRANSFER_SYNTAXES if syntax not in LOSSY)


def labels(data_set):
    """The rows of a real data set's table, with ``file`` and ``mask`` as paths."""
    folder = real_data(data_set)
    with (folder / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [row | {k: folder / row[k] for k in ("file", "mask") if row.get(k)} for row in rows]


def real_mammography_study(patient="nyu_sample", seed=1000, **attributes):
    """Full-size mammograms at 12 bits: four views of ``nyu_sample``, or two of P3 or P40."""
    rows = [row for row in labels("mammography/full-size") if row["patient_id"] == patient]
    images = []
    for index, row in enumerate(rows):
        grey = cv2.imread(str(row["file"]), cv2.IMREAD_GRAYSCALE).astype(np.uint16)
        spacing = float(row["row_spacing_mm"]), float(row["column_spacing_mm"])
        pixels = grey << 4 | grey >> 4
        images.append(
            phantoms.mammogram_dataset(pixels, row["laterality"], row["view"], spacing, seed, index)
        )
    return [changed(image, **attributes) for image in images]


def real_lesion_image(case="case008", seed=1000, index=0, **attributes):
    """A calibrated image of ``breast-lesions-usg``. The default shows a carcinoma."""
    row = _case(case)
    pixels = cv2.imread(str(row["file"]), cv2.IMREAD_GRAYSCALE)
    image = phantoms.ultrasound_dataset(pixels, seed, index)
    region = phantoms.tissue_region(0, 0, *pixels.shape[::-1], float(row["pixel_spacing_mm"]))
    return changed(image, **{"SequenceOfUltrasoundRegions": [region]} | attributes)


def real_lesion_mask(case="case008"):
    return cv2.imread(str(_case(case)["mask"]), cv2.IMREAD_GRAYSCALE) > 0


def _case(name):
    return next(r for r in labels("ultrasound/breast-lesions-usg") if r["file"].stem == name)


@contextmanager
def faults_allowed():
    """While a test makes a faulty file, or reads one back with pydicom."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


def changed(dataset, **attributes):
    """A copy with attributes set by keyword, or removed where the value is ``None``.

    Values may break the standard's rules, as real ones do.
    """
    with faults_allowed():
        dataset = copy.deepcopy(dataset)
    for keyword, value in attributes.items():
        dataset.pop(keyword, None)
        if value is not None:
            vr = dictionary_VR(keyword)
            dataset.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
    return dataset


def save(dataset, path):
    """Write a DICOM file in the dataset's own transfer syntax, and return its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with faults_allowed():
        dcmwrite(path, dataset, enforce_file_format=True)
    return path


def save_all(datasets, folder):
    return [save(dataset, folder / f"{n}.dcm") for n, dataset in enumerate(datasets)]


def encoded(dataset, syntax, *, fragments=1, offset_table=True):
    """A copy of an uncompressed dataset in another transfer syntax, under the same UIDs.

    JPEG baseline keeps only 8 bits, so deeper pixels and their window are scaled down.
    """
    dataset = changed(dataset)
    shape = (-1, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    dtype = f"<u{dataset.BitsAllocated // 8}"
    count = int(dataset.get("NumberOfFrames", 1)) * np.prod(shape[1:])
    frames = np.frombuffer(dataset.PixelData, dtype, count).reshape(shape)
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.ExplicitVRBigEndian and dataset.BitsAllocated == 16:
        dataset.PixelData = frames.byteswap().tobytes()
    if syntax in NATIVE:
        return dataset

    if syntax == uid.JPEGBaseline8Bit and dataset.BitsStored > 8:
        frames = (frames >> dataset.BitsStored - 8).astype(np.uint8)
        dataset.update({"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7})
        dataset.update({"WindowCenter": 128, "WindowWidth": 256})
    if dataset.SamplesPerPixel == 3 and syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        dataset.PhotometricInterpretation = "YBR_FULL_422"
    coded = [encode_frame(frame, syntax, dataset.BitsStored) for frame in frames]
    return with_frames(dataset, coded, fragments=fragments, offset_table=offset_table)


def with_frames(dataset, coded, *, fragments=1, offset_table=True):
    """A copy whose pixel data is these compressed frames."""
    dataset = changed(dataset, PixelData=encapsulate(coded, fragments, offset_table))
    dataset["PixelData"].VR = "OB"
    dataset["PixelData"].is_undefined_length = True
    return dataset


def encode_frame(frame, syntax, bits):
    """Compress samples of shape (rows, columns, samples)."""
    if syntax == uid.RLELossless:
        return _run_length(frame)
    colour = frame.shape[2] == 3
    frame = np.ascontiguousarray(frame if colour else frame[..., 0])
    match syntax:
        case uid.JPEGLosslessSV1 | uid.JPEGLossless:
            space = "RGB" if colour else None
            predictor = 1 if syntax == uid.JPEGLosslessSV1 else 6
            options = {"colorspace": space, "outcolorspace": space, "bitspersample": bits}
            return imagecodecs.jpeg8_encode(frame, lossless=True, predictor=predictor, **options)
        case uid.JPEGBaseline8Bit | uid.JPEGExtended12Bit:
            return imagecodecs.jpeg8_encode(frame, 95, subsampling="422" if colour else None)
        case uid.JPEGLSLossless | uid.JPEGLSNearLossless:
            coded = imagecodecs.jpegls_encode(frame, 1 if syntax in LOSSY else 0)
            # DICOM has no place for the SPIFF header that the encoder puts first.
            return b"\xff\xd8" + coded[coded.index(b"\xff\xf7") :]
        case uid.JPEG2000Lossless | uid.JPEG2000:
            options = {"level": 60} if syntax in LOSSY else {"reversible": True}
            return imagecodecs.jpeg2k_encode(
                frame, codecformat="j2k", bitspersample=bits, mct=False, **options
            )
        case _:
            return imagecodecs.htj2k_encode(frame, reversible=True, rgb=False, planar=False)


def _run_length(frame):
    planes = frame.astype(frame.dtype.newbyteorder(">")).view(np.uint8).transpose(2, 0, 1)
    segments = [imagecodecs.packbits_encode(np.ascontiguousarray(p), axis=-1) for p in planes]
    segments = [segment + b"\0" * (len(segment) % 2) for segment in segments]
    starts = list(accumulate(map(len, segments[:-1]), initial=64))
    return struct.pack("<16L", len(starts), *starts, *[0] * (15 - len(starts))) + b"".join(segments)
