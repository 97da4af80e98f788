"""Drawn and real mammograms, as the density model takes them."""

import csv

import cv2
import numpy as np

from senometry.images import Mammogram
from senonode import phantoms
from tests.support.needs import real_data


def picture(pixels, spacing_mm=0.4, view="CC", laterality="L"):
    return Mammogram(
        pixels=pixels, spacing_mm=(spacing_mm, spacing_mm), laterality=laterality, view=view
    )


def phantom(view="CC", dense=0.45, seed=0, rows=576):
    """A left breast, with its chest wall at the left edge."""
    (image,) = phantoms.mammography_study(
        seed, rows=rows, columns=rows * 5 // 6, dense=dense, views=[("L", view)]
    )
    return picture(image.pixel_array * 16, float(image.ImagerPixelSpacing[0]), view)


def half_ellipse(depth_mm=100, height_mm=180):
    """The mask of a breast on a detector of 240 x 180 mm, with pixels of 0.4 mm."""
    axes = round(depth_mm / 0.4), round(height_mm / 0.8)
    return cv2.ellipse(np.zeros((600, 450), np.uint8), (0, 300), axes, 0, 0, 360, 1, -1) > 0


def tissue(mask, seed=0):
    """Grey clouds inside ``mask``, and black air."""
    noise = np.random.default_rng(seed).normal(size=mask.shape)
    clouds = sum(cv2.GaussianBlur(noise, (0, 0), size) * size for size in (1, 3, 9))
    return ((120 + 25 * clouds).clip(40, 200) * mask).astype(np.uint8)


def real_mammograms(data_set, every=1):
    """(mammogram, label) for every so many rows of a real data set."""
    folder = real_data(f"mammography/{data_set}")
    with (folder / "labels.csv").open() as table:
        rows = list(csv.DictReader(table))[::every]
    return [
        (
            Mammogram(
                pixels=cv2.imread(str(folder / row["file"]), cv2.IMREAD_GRAYSCALE),
                spacing_mm=(float(row["row_spacing_mm"]), float(row["column_spacing_mm"])),
                laterality=row["laterality"],
                view=row["view"],
            ),
            row["density"],
        )
        for row in rows
    ]
