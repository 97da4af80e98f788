"""A labels table that names plain images, read into samples."""

import csv
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast, overload

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.errors import TrainingDataError
from senometry.images import Mammogram, Sonogram
from senometry.results import Laterality, View
from senometry.training.samples import Sample, Task


@overload
def read_samples(table: Path, task: Literal["density"]) -> list[Sample[Mammogram]]: ...
@overload
def read_samples(table: Path, task: Literal["lesion"]) -> list[Sample[Sonogram]]: ...
def read_samples(table: Path, task: Task) -> list[Sample[Any]]:
    """Read the labelled rows of ``table``; ``source`` is the name of its folder."""
    with table.open(newline="", encoding="utf-8-sig") as text:
        rows = list(csv.DictReader(text))
    label, load = ("density", _mammogram) if task == "density" else ("label", _sonogram)
    return [
        Sample(
            name=row["file"],
            patient=row["patient_id"],
            study=row["patient_id"],
            source=table.resolve().parent.name,
            fold=int(row["fold"]) if row.get("fold") else None,
            label=row[label],
            load=partial(load, table.parent / row["file"], row),
            mask=partial(_mask, table.parent / row["mask"]) if row.get("mask") else None,
            extra=row,
        )
        for row in rows
        if row[label]
    ]


def _pixels(path: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> NDArray[Any]:
    pixels = cv2.imread(str(path), flags)
    if pixels is None:
        raise TrainingDataError("An image named in the table cannot be read.")
    return pixels


def _mammogram(path: Path, row: dict[str, str]) -> Mammogram:
    return Mammogram(
        pixels=_pixels(path, cv2.IMREAD_ANYDEPTH),
        spacing_mm=(float(row["row_spacing_mm"]), float(row["column_spacing_mm"])),
        laterality=cast(Laterality, row["laterality"]),
        view=cast(View, row["view"]),
    )


def _sonogram(path: Path, row: dict[str, str]) -> Sonogram:
    spacing = row.get("pixel_spacing_mm")
    return Sonogram(pixels=_pixels(path), spacing_mm=(float(spacing),) * 2 if spacing else None)


def _mask(path: Path) -> NDArray[np.bool_]:
    return _pixels(path) > 0
