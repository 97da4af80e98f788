"""The ultrasound model: a frame or a loop in, outlined and assessed lesions out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.errors import ModelError, UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.descriptors import Describer, orientation
from senometry.lesion.features import outline_features
from senometry.lesion.finder import Candidate, Finder
from senometry.lesion.loops import representative
from senometry.lesion.outlines import (
    MOST_READER_OUTLINES,
    measure,
    middle,
    overlap,
    reader_polygons,
)
from senometry.lesion.scan import Scan
from senometry.lesion.scanarea import find_scan_areas
from senometry.lesion.scoring import (
    LesionCalibration,
    Linear,
    PaperClassifier,
    Scorer,
    logistic,
    stored_rule,
)
from senometry.lesion.tiers import PLAIN_BAR, Bar, confidence_logit, verifier_cues
from senometry.lesion.twins import fingerprint, scored_on_twins
from senometry.modelfiles import ModelFolder, read_calibration
from senometry.results import Box, Lesion, Marking, Outline, Point, Provenance, ScanReading

CLASSIFIERS = ("default", "svm")
NETWORK_FILE, ARRAYS_FILE, CALIPERS_FILE = "network.onnx", "classifiers.npz", "calipers.onnx"
EMBEDDING_FILE = "embedding-rules.npz"
"""A verifier and a correction that read the network's embedding, in models stored by 0.3.0."""
_LEAST_DOUBTFUL = 0.05
_SAME_OUTLINE_DICE = 0.95


class LesionModel:
    """Outlines and assesses breast lesions in B-mode ultrasound. Thread-safe.

    It cannot tell a breast from a neck: the caller must know what was scanned.
    """

    def __init__(self, folder: ModelFolder, classifier: str, calibration: Path | None) -> None:
        if classifier not in CLASSIFIERS:
            raise ModelError(f"no lesion classifier {classifier!r}: use {' or '.join(CLASSIFIERS)}")
        settings, arrays = folder.settings, folder.arrays(ARRAYS_FILE)
        if folder.has(EMBEDDING_FILE):
            arrays |= folder.arrays(EMBEDDING_FILE)
        name = folder.name if classifier == "default" else f"{folder.name}-{classifier}"
        site = None
        curve = LesionCalibration.from_parameters(name, settings["calibrations"][classifier])
        if calibration is not None:
            stored = read_calibration(calibration, "lesion", model=name)
            fitted = LesionCalibration.from_parameters(name, stored.parameters)
            if stored.departs_from:
                earlier = LesionCalibration.from_parameters(name, stored.departs_from)
                fitted = fitted.carried(earlier, curve)
            site, curve = stored.name, fitted
        self.provenance, self.calibration = Provenance(model=name, calibration=site), curve
        self.bar = Bar(**settings["bar"]) if "bar" in settings else PLAIN_BAR
        rules = ("fusion", "correction") if classifier == "default" else ()
        self._scorer = Scorer(
            PaperClassifier.from_arrays(arrays), *(stored_rule(arrays, name) for name in rules)
        )
        self._verifier = stored_rule(arrays, "verifier")
        self._describer = Describer(
            {term: Linear.from_arrays(arrays, f"{term}_") for term in settings["descriptors"]}
        )
        self._network = folder.network(NETWORK_FILE)
        self._calipers = load_caliper_finder(folder)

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
        self,
        image: Sonogram,
        outlines: Sequence[Outline | NDArray[np.bool_]] | None = None,
        *,
        clicks: Sequence[Point] = (),
        kept: Sequence[Outline] = (),
    ) -> ScanReading:
        """Assess one frame, as if it were the whole examination; ``combine`` joins several.

        A reader's ``outlines`` (polygons, or boolean masks of the image's size) replace the
        measured and found lesions, even with an empty list; only those whose outlines are in
        ``kept`` then stay. Each of the ``clicks`` adds the lesion at that point. Raises
        ``UnusableImageError`` if the frame is not linear-array B-mode, if an outline is empty, or
        if an outline or a click is off the scan.
        """
        if len(clicks) > MOST_READER_OUTLINES:
            raise UnusableImageError(f"the reader clicked more than {MOST_READER_OUTLINES} lesions")
        areas = find_scan_areas(image)
        scans = [Scan.cut(image, area, self._calipers.find(image, area)) for area in areas]
        finders = {scan: Finder(self._network, scan.pixels) for scan in scans}
        lesions = []
        if outlines is not None:
            lesions += self._kept(image, finders, reader_polygons(kept, image.pixels.shape))
            for polygon in reader_polygons(outlines, image.pixels.shape):
                lesions.append(self._appraise(image, finders, polygon, "outline"))
        for point in map(np.array, clicks):
            scan = _scan_at(scans, point, "click")
            if clicked := finders[scan].clicked(scan.from_image(point)):
                lesions.append(self._assess(image, scan, clicked, "click"))
        if outlines is None:
            for scan, finder in finders.items():
                lesions += self._unaided(image, scan, finder)
        reading = ScanReading(
            lesions=tuple(lesions),
            scan_areas=tuple(Box(*map(float, area)) for area in areas),
            frame=0,
            provenance=self.provenance,
            calipers=tuple(point for scan in scans for point in _points(scan.calipers.round(1))),
            fingerprint=fingerprint([scan.pixels for scan in scans]),
        )
        return self.bar.applied(reading, 1)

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
        return replace(representative(self.combine(readings)), frames_read=len(readings))

    def combine(self, readings: Sequence[ScanReading]) -> list[ScanReading]:
        """Return the readings of one examination's images and loops, judged as a whole.

        Unmarked outlines move between ``lesions`` and ``doubtful`` by the bar for that many
        frames, and a measured lesion takes its score from the same frame without calipers. It may
        be called again on its own results. Another model's readings are left as they are.
        """
        frames = sum(reading.frames_read for reading in readings)
        return [
            self.bar.applied(scored_on_twins(reading, readings), frames)
            if reading.provenance.model == self.provenance.model
            else reading
            for reading in readings
        ]

    def rescore(self, reading: ScanReading) -> ScanReading | None:
        """Return ``reading`` under this model's calibration, or None if another model made it."""
        if reading.provenance.model != self.provenance.model:
            return None

        def rescored(lesion: Lesion) -> Lesion:
            return replace(
                lesion,
                probability=self.calibration.probability(lesion.raw_score),
                impression=lesion.impression and self.calibration.impression(lesion.raw_score),
            )

        return replace(
            reading,
            lesions=tuple(map(rescored, reading.lesions)),
            doubtful=tuple(map(rescored, reading.doubtful)),
            provenance=self.provenance,
        )

    def _unaided(self, image: Sonogram, scan: Scan, finder: Finder) -> list[Lesion]:
        """The lesions between calipers, and then every unmarked outline that might be one."""
        measured = finder.measured(scan.from_image(scan.calipers))
        lesions = [self._assess(image, scan, candidate, "calipers") for candidate in measured]
        for candidate in finder.unmarked():
            cues = verifier_cues(candidate, scan.pixels)
            confidence = logistic(confidence_logit(cues, self._verifier))
            if confidence >= min(_LEAST_DOUBTFUL, self.bar.confidence(1)):
                lesion = self._assess(image, scan, candidate, None)
                lesions.append(replace(lesion, confidence=confidence))
        return lesions

    def _kept(
        self, image: Sonogram, finders: Mapping[Scan, Finder], polygons: Sequence[Floats]
    ) -> list[Lesion]:
        """The unaided lesions that have these outlines. Any other outline counts as a click."""
        if not polygons:
            return []
        unaided = [
            lesion
            for scan, finder in finders.items()
            for lesion in self._unaided(image, scan, finder.afresh())
        ]
        lesions = []
        for polygon in polygons:
            same = [each for each in unaided if overlap(each.outline, polygon) > _SAME_OUTLINE_DICE]
            if same:
                scan = _scan_at(finders, middle(polygon), "outline")
                finders[scan].reserve(scan.from_image(polygon))
            lesions.append(same[0] if same else self._appraise(image, finders, polygon, "click"))
        return list(dict.fromkeys(lesions))

    def _appraise(
        self, image: Sonogram, finders: Mapping[Scan, Finder], polygon: Floats, marked_by: Marking
    ) -> Lesion:
        scan = _scan_at(finders, middle(polygon), "outline")
        candidate = finders[scan].drawn(scan.from_image(polygon))
        return self._assess(image, scan, candidate, marked_by, polygon)

    def _assess(
        self,
        image: Sonogram,
        scan: Scan,
        candidate: Candidate,
        marked_by: Marking | None,
        given: Floats | None = None,
    ) -> Lesion:
        features = outline_features(scan.pixels, candidate.polygon)
        score = self._scorer(features, candidate.suspicion, candidate.embedding)
        polygon = _simplified(scan.to_image(candidate.polygon)) if given is None else given
        spacing = image.spacing_mm
        return Lesion(
            outline=_points(polygon),
            drawn_by_reader=marked_by == "outline",
            marked_by=marked_by,
            probability=self.calibration.probability(score),
            impression=self.calibration.impression(score),
            raw_score=score,
            size=None if spacing is None else measure(polygon, spacing, scan.area.top),
            shape=self._describer.shape(features, candidate.suspicion),
            orientation=orientation(features),
            margin=self._describer.margin(features, candidate.suspicion),
        )


def load_caliper_finder(folder: ModelFolder | None = None) -> CaliperFinder:
    """The caliper network of ``folder``, or the shipped one if it has none of its own."""
    if folder is None or not folder.has(CALIPERS_FILE):
        folder = ModelFolder.open(None, "lesion")
    return CaliperFinder(folder.network(CALIPERS_FILE))


def _scan_at(scans: Iterable[Scan], point: Floats, mark: str) -> Scan:
    for scan in scans:
        if scan.area.holds(*point):
            return scan
    raise UnusableImageError(f"the reader's {mark} lies outside the scan area")


def _points(points: Floats) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in points.tolist())


def _simplified(polygon: Floats) -> Floats:
    corners = cv2.approxPolyDP(polygon.astype(np.float32), 0.15, closed=True)
    return np.asarray(corners[:, 0], float).round(2)
