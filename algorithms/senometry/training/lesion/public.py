"""The public ultrasound sets behind the shipped model, each a folder with a ``labels.csv``."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from senometry.images import Sonogram
from senometry.training.cohort import Cohort, fingerprint
from senometry.training.labels import read_samples
from senometry.training.samples import Sample

FIRST_SET, UCLM, BREAST = OUTLINED_SETS = ("bus-bra", "bus-uclm", "breast-lesions-usg")
STILLS, CINE, MUSCLE = "shenzhen-stills", "shenzhen-cine", "muscle"
HOSPITALS = {UCLM: (UCLM,), BREAST: (BREAST,), "shenzhen": (STILLS, CINE)}
"""The sets of each hospital that is left out in turn."""
_SCANNERS = ("", "GE Logiq 5", "GE Logiq 7", "Siemens S2000", "Toshiba Aplio 300", "U-Systems")
"""The empty name stands for those that the sets do not record."""
_CINE_FRAMES = Path(__file__).with_name("cine_frames.csv")
"""Whether a mass is in view, where the set does not say. Model-labelled from thumbnails."""

Samples = list[Sample[Sonogram]]


@dataclass(frozen=True, kw_only=True)
class PublicSets:
    """All the samples, without those in colour Doppler."""

    outlined: Samples
    """With their readers' masks. The caliper network learns from these alone."""
    stills: Samples
    sweeps: Samples
    """Every frame of the cine set, with its patient's label."""
    muscle: Samples
    """Not breast, and so without a lesion. Nothing is fitted on it."""

    @classmethod
    def read(cls, data: Path) -> Self:
        """Read the sets' tables in ``data``."""
        outlined = [
            sample
            for name in OUTLINED_SETS
            for sample in read_samples(data / name / "labels.csv", "lesion")
            if sample.extra.get("doppler") != "1"
        ]
        return cls(
            outlined=outlined,
            stills=read_samples(data / STILLS / "labels.csv", "lesion"),
            sweeps=_unlabelled(data / CINE),
            muscle=_unlabelled(data / MUSCLE),
        )

    @property
    def cohort(self) -> Cohort:
        """The record of every image that the shipped model's patients have in these sets."""
        samples = self.outlined + self.stills + self.sweeps
        images = [fingerprint(sample.load().pixels) for sample in samples]
        return Cohort(salt="").including((), images, _SCANNERS)

    @property
    def frames(self) -> Samples:
        """The frames of ``sweeps`` that plainly show a mass, or plainly none and are so normal."""
        in_view = {
            (row["clip"], frame): row["mass_in_view"]
            for row in _rows(_CINE_FRAMES)
            for frame in row["frames"].split()
        }
        frames = []
        for sample in self.sweeps:
            cells = sample.extra
            shown = cells["mass_in_view"] or in_view.get((cells["clip"], cells["frame"]))
            if shown:
                frames.append(sample if shown == "yes" else replace(sample, label="normal"))
        return frames

    def labelled(self, sources: Sequence[str]) -> Samples:
        """The images of those sets that are judged one by one.

        A sweep shows one lesion hundreds of times, so only its normal frames are among them.
        """
        normal = [sample for sample in self.frames if sample.label == "normal"]
        return [each for each in self.outlined + self.stills + normal if each.source in sources]


def _unlabelled(folder: Path) -> Samples:
    """The samples of a table that labels no image: they take the patient's label, or normal."""
    return [
        Sample(
            name=row["file"],
            patient=row.get("patient_id", row["file"]),
            study=row.get("clip", row["file"]),
            source=folder.name,
            fold=int(row["fold"]) if "fold" in row else None,
            label=row.get("patient_label", "normal"),
            load=partial(_grey_picture, folder / row["file"]),
            extra=row,
        )
        for row in _rows(folder / "labels.csv")
    ]


def _grey_picture(path: Path) -> Sonogram:
    return Sonogram(pixels=np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.uint8))


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
