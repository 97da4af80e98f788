"""The ultrasound model: a frame or a loop in, outlined and assessed lesions out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.errors import ModelError, UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.descriptors import Describer, orientation
from senometry.lesion.features import outline_features
from senometry.lesion.finder import Finder, Finding
from senometry.lesion.loops import representative
from senometry.lesion.outlines import measure, reader_polygons
from senometry.lesion.scan import Scan
from senometry.lesion.scanarea import find_scan_areas
from senometry.lesion.scoring import Calibration, Linear, PaperClassifier
from senometry.modelfiles import ModelFolder, read_calibration
from senometry.results import Box, Lesion, Outline, Provenance, ScanReading

CLASSIFIERS = ("default", "svm")
NETWORK_FILE, ARRAYS_FILE = "network.onnx", "classifiers.npz"


class LesionModel:
    """Outlines and assesses breast lesions in B-mode ultrasound. Thread-safe.

    It cannot tell a breast from a neck: the caller must know what was scanned.
    """

    def __init__(self, folder: ModelFolder, classifier: str, calibration: Path | None) -> None:
        if classifier not in CLASSIFIERS:
            raise ModelError(f"no lesion classifier {classifier!r}: use {' or '.join(CLASSIFIERS)}")
        settings, arrays = folder.settings, folder.arrays(ARRAYS_FILE)
        name = folder.name if classifier == "default" else f"{folder.name}-{classifier}"
        site, curve = None, Calibration.from_parameters(name, settings["calibrations"][classifier])
        if calibration is not None:
            stored = read_calibration(calibration, "lesion", model=name)
            fitted = Calibration.from_parameters(name, stored.parameters)
            if stored.departs_from:
                fitted = fitted.carried(
                    Calibration.from_parameters(name, stored.departs_from), curve
                )
            site, curve = stored.name, fitted
        self.provenance, self.calibration = Provenance(model=name, calibration=site), curve
        self._least_confidence = settings["least_confidence"]
        self._paper = PaperClassifier.from_arrays(arrays)
        self._fusion = Linear.from_arrays(arrays, "fusion_") if classifier == "default" else None
        self._describer = Describer(
            {term: Linear.from_arrays(arrays, f"{term}_") for term in settings["descriptors"]}
        )
        self._finder = Finder(folder.network(NETWORK_FILE))

    @classmethod
    def load(
        cls,
        folder: Path | None = None,
        *,
        classifier: str = "default",
        calibration: Path | None = None,
    ) -> "LesionModel":
        """Load the model in ``folder``, or the shipped one. Raises ``ModelError``.

        ``classifier`` is ``default`` (the network fused with the paper's method) or ``svm`` (the
        paper's method alone). ``calibration`` is a site's file for that model and classifier,
        or for an earlier shipped one.
        """
        return cls(ModelFolder.open(folder, "lesion"), classifier, calibration)

    def read(
        self, image: Sonogram, outlines: Sequence[Outline | NDArray[np.bool_]] | None = None
    ) -> ScanReading:
        """Assess one frame.

        A reader's ``outlines`` (polygons, or boolean masks of the image's size) replace the
        automatic ones, even with an empty list. Raises ``UnusableImageError`` if the frame is not
        linear-array B-mode, or if an outline is empty or off the scan.
        """
        scans = [Scan.cut(image, area) for area in find_scan_areas(image)]
        if outlines is not None:
            lesions = self._read_drawn(image, scans, reader_polygons(outlines, image.pixels.shape))
        else:
            lesions = [
                self._assess(image, scan, finding, None)
                for scan in scans
                for finding in self._finder.find(scan.pixels, self._least_confidence)
            ]
        return ScanReading(
            lesions=tuple(sorted(lesions, key=lambda lesion: -lesion.raw_score)),
            scan_areas=tuple(Box(*map(float, scan.area)) for scan in scans),
            frame=0,
            provenance=self.provenance,
        )

    def read_loop(self, frames: Sequence[Sonogram]) -> ScanReading:
        """Assess the frames that ``sample_frames`` chose from a loop, and report on one of them.

        Frames that cannot be used, as when the probe lifts, are passed over. Raises
        ``UnusableImageError`` if most cannot.
        """
        readings, faults = [], []
        for index, frame in enumerate(frames):
            try:
                readings.append(replace(self.read(frame), frame=index))
            except UnusableImageError as fault:
                faults.append(fault)
                if len(faults) > len(frames) / 2:
                    raise
        if not readings:
            raise UnusableImageError("the loop has no frames")
        return representative(readings)

    def _read_drawn(
        self, image: Sonogram, scans: list[Scan], polygons: list[Floats]
    ) -> list[Lesion]:
        lesions = []
        for polygon in polygons:
            centre = (polygon.min(axis=0) + polygon.max(axis=0)) / 2
            scan = next((scan for scan in scans if scan.area.holds(*centre)), None)
            if scan is None:
                raise UnusableImageError("the reader's outline lies outside the scan area")
            finding = self._finder.appraise(scan.pixels, scan.from_image(polygon))
            lesions.append(self._assess(image, scan, finding, polygon))
        return lesions

    def _assess(
        self, image: Sonogram, scan: Scan, finding: Finding, drawn: Floats | None
    ) -> Lesion:
        features = outline_features(scan.pixels, finding.polygon)
        score = self._paper(features)
        if self._fusion is not None:
            score = self._fusion(np.append(finding.suspicion, score))
        polygon = _simplified(scan.to_image(finding.polygon)) if drawn is None else drawn
        spacing = image.spacing_mm
        return Lesion(
            outline=tuple((x, y) for x, y in polygon.tolist()),
            drawn_by_reader=drawn is not None,
            probability=self.calibration.probability(float(score)),
            impression=self.calibration.impression(float(score)),
            raw_score=float(score),
            size=None if spacing is None else measure(polygon, spacing, scan.area.top),
            shape=self._describer.shape(features, finding.suspicion),
            orientation=orientation(features),
            margin=self._describer.margin(features, finding.suspicion),
        )


def _simplified(polygon: Floats) -> Floats:
    corners = cv2.approxPolyDP(polygon.astype(np.float32), 0.15, closed=True)
    return np.asarray(corners[:, 0], float).round(2)
