"""Generated stand-ins for patients' images, for the demonstration, tests and benchmarks.

They show that the node works, and nothing about its accuracy: no model is fitted or judged on
them. The same arguments give the same datasets, UIDs included.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from senometry.results import Laterality, View
from senonode.eligibility.testobjects import PHANTOM_GENERATOR

FOUR_VIEWS: tuple[tuple[Laterality, View], ...] = (
    ("R", "CC"),
    ("L", "CC"),
    ("R", "MLO"),
    ("L", "MLO"),
)
_DETECTOR_HEIGHT_MM = 230
_SCAN_DEPTH_MM = 35
_VIEW_CODES = {"CC": ("399162004", "cranio-caudal"), "MLO": ("399368009", "medio-lateral oblique")}
_ORIENTATIONS = {"RCC": "P\\L", "LCC": "A\\R", "RMLO": "P\\FL", "LMLO": "A\\FR"}

Field = NDArray[np.float32]


def mammography_study(
    seed: int = 0,
    *,
    rows: int = 1147,
    columns: int = 957,
    dense: float = 0.45,
    views: Sequence[tuple[Laterality, View]] = FOUR_VIEWS,
    **attributes: Any,
) -> list[Dataset]:
    """For Presentation mammograms of one phantom study, 12 bits deep.

    ``dense`` is the share of the gland, from 0 to 1, that is not fat. ``attributes`` are set on
    each image by DICOM keyword. Each ``seed`` is another patient and study.
    """
    spacing = _DETECTOR_HEIGHT_MM / rows
    images = []
    for index, (side, view) in enumerate(views):
        picture = _breast(np.random.default_rng([seed, index]), rows, columns, view, dense)
        image = mammogram_dataset(
            picture if side == "L" else picture[:, ::-1],
            side,
            view,
            (spacing, spacing),
            seed,
            index,
        )
        _set(image, attributes)
        images.append(_with_file_meta(image))
    return images


def ultrasound_image(
    seed: int = 0,
    *,
    rows: int = 480,
    columns: int = 640,
    lesion: str | None = "oval",
    frames: int = 1,
    index: int = 0,
    **attributes: Any,
) -> Dataset:
    """A linear-array B-mode phantom with an ``oval`` or ``irregular`` lesion, or with none.

    Images of one ``seed`` and different ``index`` belong to one study. More than one frame makes
    a cine loop. ``attributes`` are set by DICOM keyword.
    """
    top, left = rows // 10, columns // 8
    height, width = rows - top - rows // 16, columns - 2 * left
    screen = np.zeros((frames, rows, columns), np.uint8)
    scan = _scan(np.random.default_rng([seed, index]), height, width + 8, lesion)
    for number, frame in enumerate(screen):
        sway = round(4 + 4 * np.sin(number / 5))
        frame[top : top + height, left : left + width] = scan[:, sway : sway + width]
        cv2.putText(frame, "PHANTOM", (8, top // 2), cv2.FONT_HERSHEY_SIMPLEX, rows / 1000, (220,))
    image = ultrasound_dataset(screen if frames > 1 else screen[0], seed, index)
    image.SequenceOfUltrasoundRegions = [
        tissue_region(left, top, width, height, _SCAN_DEPTH_MM / height)
    ]
    _set(image, attributes)
    return _with_file_meta(image)


def mammogram_dataset(
    pixels: NDArray[np.uint16],
    side: Laterality,
    view: View,
    spacing_mm: tuple[float, float],
    seed: int = 0,
    index: int = 0,
) -> Dataset:
    """Wrap 12-bit ``pixels`` as image ``index`` of the phantom study ``seed``."""
    image = _image(uid.DigitalMammographyXRayImageStorageForPresentation, "MG", seed, index)
    image.set_pixel_data(pixels, "MONOCHROME2", 12, generate_instance_uid=False)
    view_code = _code(*_VIEW_CODES[view])
    view_code.ViewModifierCodeSequence = []
    _set(
        image,
        {
            "ImageType": ["DERIVED", "PRIMARY", ""],
            "PresentationIntentType": "FOR PRESENTATION",
            "AnatomicRegionSequence": [_code("76752008", "Breast")],
            "ImageLaterality": side,
            "ViewPosition": view,
            "ViewCodeSequence": [view_code],
            "PatientOrientation": _ORIENTATIONS[side + view],
            "ImagerPixelSpacing": [f"{part:.6g}" for part in spacing_mm],
            "PositionerType": "MAMMOGRAPHIC",
            "DetectorType": "",
            "OrganExposed": "BREAST",
            "BreastImplantPresent": "NO",
            "AcquisitionContextSequence": [],
            "BurnedInAnnotation": "NO",
            "PixelIntensityRelationship": "LOG",
            "PixelIntensityRelationshipSign": -1,
            "RescaleIntercept": "0",
            "RescaleSlope": "1",
            "RescaleType": "US",
            "WindowCenter": "2048",
            "WindowWidth": "4096",
            "PresentationLUTShape": "IDENTITY",
        },
    )
    return _with_file_meta(image)


def ultrasound_dataset(pixels: NDArray[np.uint8], seed: int = 0, index: int = 0) -> Dataset:
    """Wrap grey or RGB ``pixels``, frames first if any, as image ``index`` of study ``seed``."""
    colour = pixels.shape[-1] == 3
    loop = pixels.ndim == (4 if colour else 3)
    sop_class = uid.UltrasoundMultiFrameImageStorage if loop else uid.UltrasoundImageStorage
    image = _image(sop_class, "US", seed, index)
    image.set_pixel_data(pixels, "RGB" if colour else "MONOCHROME2", 8, generate_instance_uid=False)
    image.ImageType = ["DERIVED", "PRIMARY", "BREAST", "0001"]
    image.Laterality = "L"
    image.PatientOrientation = ""
    image.TransducerType = "LINEAR"
    if loop:
        image.FrameTime = "40"
        image.FrameIncrementPointer = 0x00181063
    return _with_file_meta(image)


def tissue_region(left: int, top: int, width: int, height: int, spacing_mm: float) -> Dataset:
    """An item of Sequence of Ultrasound Regions for a calibrated 2D pane."""
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionFlags = 0
    region.RegionLocationMinX0, region.RegionLocationMaxX1 = left, left + width - 1
    region.RegionLocationMinY0, region.RegionLocationMaxY1 = top, top + height - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = spacing_mm / 10
    return region


def _image(sop_class: uid.UID, modality: str, seed: int, index: int) -> Dataset:
    def stable_uid(*parts: object) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[repr(("senonode phantom", modality, seed, *parts))])

    image = Dataset()
    _set(
        image,
        {
            "SpecificCharacterSet": "ISO_IR 192",
            "SOPClassUID": sop_class,
            "SOPInstanceUID": stable_uid("image", index),
            "StudyInstanceUID": stable_uid("study"),
            "SeriesInstanceUID": stable_uid("series"),
            "PatientName": f"PHANTOM^Number {seed}",
            "PatientID": f"PHANTOM-{seed}",
            "PatientBirthDate": "19700101",
            "PatientSex": "F",
            "AccessionNumber": f"PH{modality}{seed}"[:16],
            "StudyID": "1",
            "StudyDate": "20260105",
            "StudyTime": "090000",
            "StudyDescription": "Generated phantom, not a patient",
            "ReferringPhysicianName": "",
            "Modality": modality,
            "BodyPartExamined": "BREAST",
            "Manufacturer": "Synthetic",
            "ManufacturerModelName": PHANTOM_GENERATOR,
            "SeriesNumber": 1,
            "InstanceNumber": index + 1,
            "LossyImageCompression": "00",
        },
    )
    return image


def _set(image: Dataset, attributes: Mapping[str, Any]) -> None:
    for keyword, value in attributes.items():
        setattr(image, keyword, value)


def _with_file_meta(image: Dataset) -> Dataset:
    image.preamble = bytes(128)
    image.file_meta = FileMetaDataset()
    image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return image


def _code(value: str, meaning: str) -> Dataset:
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, "SCT", meaning
    return item


def _noise(rng: np.random.Generator, shape: tuple[int, int], tall: float, wide: float) -> Field:
    """Smooth noise of about unit spread, with blobs ``tall`` by ``wide`` pixels."""
    coarse = (int(shape[0] / tall) + 2, int(shape[1] / wide) + 2)
    values = rng.standard_normal(coarse, np.float32)
    return np.asarray(cv2.resize(values, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _step(field: NDArray[Any], width: float) -> Field:
    """A soft step from 0 to 1 where ``field`` crosses zero."""
    return np.asarray(0.5 + 0.5 * np.tanh(field / width), np.float32)


def _breast(
    rng: np.random.Generator, rows: int, columns: int, view: View, dense: float
) -> NDArray[np.uint16]:
    """A left breast. It is drawn at 0.4 mm and enlarged, so that any size is quick."""
    shape = (576, max(round(576 * columns / rows), 2))
    y, x = (axis.astype(np.float32) / 576 for axis in np.ogrid[: shape[0], : shape[1]])
    reach = min(0.5, 0.75 * columns / rows) * rng.uniform(0.9, 1.05)
    middle = 0.5 if view == "CC" else 0.42 + 0.2 * x / reach
    inside = 1 - np.hypot(x / reach, (y - middle) / (0.4 if view == "CC" else 0.47))
    thickness = np.clip(inside / 0.14, 0, 1) ** 0.5

    clouds = sum(_noise(rng, shape, size, size * 1.5) * size**0.5 for size in (3, 6, 12, 28, 60))
    gland = 1 - np.hypot((x / reach - 0.48) / 0.48, (y - middle) / 0.31)
    glandular = _step(gland + clouds / 45 - 0.95 * (1 - dense) ** 1.3 + 0.05, 0.22)
    strands = sum(np.exp(-((_noise(rng, shape, s, 2.5 * s) / 0.2) ** 2)) for s in (7, 12, 20))
    tissue = 0.25 + 0.035 * strands + 0.003 * clouds + glandular * (0.36 + 0.005 * clouds)
    if view == "MLO":
        muscle = _step(1 - x / (0.42 * reach) - y / 0.55, 0.04)
        tissue += muscle * (0.66 - 0.5 * x - tissue) * 0.85
    picture = (tissue * thickness + 0.1 * np.exp(-((inside / 0.012) ** 2))) * (inside > 0)

    full = cv2.resize(picture.astype(np.float32) * 4095, (columns, rows))
    grain = np.resize(rng.normal(1, 0.025, 65521).astype(np.float32), full.shape)
    return np.asarray(np.clip(full * grain, 0, 4095), np.uint16)


def _scan(
    rng: np.random.Generator, rows: int, columns: int, lesion: str | None
) -> NDArray[np.uint8]:
    """Skin, fat, gland and muscle, as echo strengths under speckle."""
    shape = (400, max(round(400 * columns / rows), 2))
    y, x = (axis.astype(np.float32) / 400 for axis in np.ogrid[: shape[0], : shape[1]])
    depth = y + 0.02 * _noise(rng, shape, 90, 110) * np.clip(y * 5, 0, 1)
    layers = np.interp(
        depth,
        (0, 0.04, 0.07, 0.2, 0.26, 0.58, 0.66, 0.72, 0.75, 0.8, 1),
        (0.7, 0.62, 0.36, 0.36, 0.58, 0.52, 0.3, 0.3, 0.5, 0.25, 0.12),
    )
    echo = layers * (1 + 0.14 * _noise(rng, shape, 7, 45) + 0.08 * _noise(rng, shape, 22, 60))
    echo += 0.2 * layers * np.exp(-((_noise(rng, shape, 30, 150) / 0.12) ** 2))
    if lesion:
        across = x - shape[1] / 800 * rng.uniform(0.9, 1.1)
        down = y - rng.uniform(0.38, 0.42)
        half_width, half_height, rough, behind = {
            "oval": (0.23, 0.12, 0.015, 0.25),
            "irregular": (0.16, 0.17, 0.17, -0.5),
        }[lesion]
        edge = 1 - np.hypot(across / half_width, down / half_height)
        edge = edge + rough * (_noise(rng, shape, 26, 26) + 0.5 * _noise(rng, shape, 10, 10))
        echo *= 1 + behind * _step(down, 0.05) * _step(0.8 * half_width - abs(across), 0.03)
        echo += _step(edge, 0.04 + rough / 2) * (0.13 - echo)
    speckle = np.hypot(_noise(rng, shape, 2, 5), _noise(rng, shape, 2, 5))
    picture = cv2.GaussianBlur((echo * (0.74 + 0.24 * speckle)).astype(np.float32), (0, 0), 0.7)
    return np.asarray(np.clip(cv2.resize(picture, (columns, rows)) * 255, 0, 255), np.uint8)
