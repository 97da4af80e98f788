"""The density model: mammograms in, a BI-RADS category out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senometry.arrays import Floats
from senometry.density.averaging import combine
from senometry.density.breast import Breast
from senometry.density.digest import Digest, digest_inputs
from senometry.density.ordinal import GRADES, Correction, CutPoints, density_of
from senometry.density.rules import RULES, Rule
from senometry.density.screen import Screen
from senometry.density.texture import TextureScale, measure
from senometry.density.whole import Whole, breast_crop, read_whole
from senometry.errors import ModelError, UnusableImageError
from senometry.images import Mammogram
from senometry.modelfiles import ModelFolder, Network, predecessors, read_calibration
from senometry.results import CATEGORIES, Box, Density, DensityResult, Provenance, ViewReading

RULES_FILE = "classifiers.npz"
SCREEN_FILE = "screen.npz"
"""Holds the ``Screen`` and the ``Digest``, which belong to the folder's networks."""


def over_categories(rule: Rule, vectors: Floats) -> Floats:
    """The mean of a rule's vectors over a to d; a category that it never met gets zero."""
    mean = np.zeros(len(CATEGORIES))
    mean[[CATEGORIES.index(name) for name in rule.classes]] = vectors.mean(axis=0)
    return mean


def texture_score(rule: Rule, features: Floats) -> float:
    """The grade from 1 to 4 that a view's ROIs lead one to expect, or NaN if it has none."""
    if not len(features):
        return np.nan
    # Probabilities, unlike LDA's votes, change smoothly with the picture.
    return float(over_categories(rule, rule.probabilities(features)) @ GRADES)


def fuse(whole: ArrayLike, texture: ArrayLike, texture_weight: float) -> Floats:
    """The weighted mean of the network's and the texture's scores, or the one that is not NaN."""
    mean = np.add(np.multiply(whole, 1 - texture_weight), np.multiply(texture, texture_weight))
    return np.where(np.isnan(mean), np.fmax(whole, texture), mean)


@dataclass(frozen=True, kw_only=True, eq=False)
class DensityModel:
    """Reads single views and combines them into a study's result. Make one with ``load``."""

    provenance: Provenance
    scale: TextureScale
    rule: Rule
    cut_points: CutPoints | None
    """``None`` for one of the paper's classifiers as published."""
    fused: bool = False
    """Whether this is the default model and not one of the paper's classifiers."""
    networks: Sequence[Network] = ()
    texture_weight: float = 1.0
    screen: Screen
    screen_networks: Sequence[Network]
    """A model with no screen of its own borrows the shipped one, and the networks that it reads."""
    digest: Digest | None = None
    """``None`` if views get no ``features``, so that a site can refit only the cut points."""
    correction: Correction | None = None

    @classmethod
    def load(
        cls,
        folder: Path | None = None,
        *,
        classifier: str = "default",
        calibration: Path | None = None,
    ) -> "DensityModel":
        """Load the model in ``folder``, or the shipped one.

        ``classifier`` is ``default``, or one of the paper's: ``lda``, ``mahalanobis`` or
        ``naive-bayes``. ``calibration`` is a file of a site's own for that same model and
        classifier, or for an earlier shipped one. Raises ``ModelError`` when a file is missing,
        damaged or does not fit.
        """
        fused = classifier == "default"
        if not fused and classifier not in RULES:
            raise ModelError(f"the density classifier must be one of default, {', '.join(RULES)}")
        files = ModelFolder.open(folder, "density")
        name = files.name if fused else f"{files.name}-{classifier}"
        kind = RULES["lda" if fused else classifier]
        rule = kind.from_arrays(files.arrays(RULES_FILE), f"{classifier}.")
        screening = files if files.has(SCREEN_FILE) else ModelFolder.open(None, "density")
        arrays, screen_networks = screening.arrays(SCREEN_FILE), _networks(screening)
        networks: Sequence[Network] = ()
        cut_points = digest = None
        if fused and screening is files:
            networks, digest = screen_networks, Digest.from_arrays(arrays, "digest.")
        elif fused:
            networks = _networks(files)
        try:
            scale = TextureScale(**files.settings["texture"])
            texture_weight = float(files.settings["texture_weight"]) if networks else 1.0
            if fused:
                cut_points = CutPoints.parse(files.settings["cut_points"])
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"the settings of the model in {files.path} are damaged") from error
        model = cls(
            provenance=Provenance(model=name),
            scale=scale,
            rule=rule,
            cut_points=cut_points,
            fused=fused,
            networks=networks,
            texture_weight=texture_weight,
            screen=Screen.from_arrays(arrays, "screen."),
            screen_networks=screen_networks,
            digest=digest,
        )
        return model if calibration is None else model._calibrated(calibration)

    def _calibrated(self, path: Path) -> "DensityModel":
        stored = read_calibration(path, "density", model=self.provenance.model)
        cut_points, correction = CutPoints.parse(stored.parameters), None
        if self.cut_points and stored.departs_from:
            # A correction reads its own model's features, so only the cut points carry over.
            cut_points = cut_points.carried(CutPoints.parse(stored.departs_from), self.cut_points)
        elif "correction" in stored.parameters:
            count = self.digest.axes.shape[1] if self.digest else 0
            correction = Correction.parse(stored.parameters["correction"], count)
        provenance = replace(self.provenance, calibration=stored.name)
        return replace(self, provenance=provenance, cut_points=cut_points, correction=correction)

    def read(self, mammogram: Mammogram, rois: Sequence[Box] | None = None) -> ViewReading:
        """Read one view, placing the ROIs unless squares of 25.6 mm are given. Thread-safe.

        Raises ``UnusableImageError`` for a picture that is not a usable mammogram, for a given
        ROI that does not fit, and when there is no ROI and no network to read the breast without.
        """
        measured = measure(mammogram, self.scale, rois)
        breast = measured.breast
        whole = self._screened(breast)
        if not measured.rois and not self.networks:
            raise UnusableImageError("the breast has no room for a region of interest")
        if self.networks and self.networks is not self.screen_networks:
            whole = read_whole(self.networks, breast_crop(breast, self.networks[0].shape))
        if self.fused:
            texture = texture_score(self.rule, measured.features)
            score = whole.score if self.networks else np.nan
            raw_score = float(fuse(score, texture, self.texture_weight))
        else:
            votes = over_categories(self.rule, self.rule.votes(measured.features))
            raw_score = float(votes @ GRADES)
        features: tuple[float, ...] = ()
        if self.digest:
            features = self.digest(digest_inputs(whole.features, measured.features))
        return ViewReading(
            laterality=mammogram.laterality,
            view=mammogram.view,
            rois=measured.rois,
            breast=breast.box,
            density=self.density(raw_score, features) or density_of(votes),
            raw_score=raw_score,
            features=features,
            chest_wall=breast.chest_wall,
        )

    def density(self, raw_score: float, features: Sequence[float] = ()) -> Density | None:
        """What this model and its calibration make of a raw score; ``None`` without cut points."""
        if self.cut_points is None:
            return None
        shift = self.correction(features) if self.correction else 0.0
        return self.cut_points.density(raw_score + shift)

    def can_rescore(self, provenance: Provenance) -> bool:
        """Whether views stored under ``provenance`` hold all that ``rescore`` needs.

        They do if they have this model's raw scores, under any calibration or none.
        """
        if self.cut_points is None and provenance.calibration:
            # The paper's votes are not kept once cut points have replaced them.
            return False
        return (
            provenance.model == self.provenance.model or self._earlier.get(provenance.model) == {}
        )

    def rescore(self, view: ViewReading) -> ViewReading:
        """A stored view as ``read`` would give it now. Ask ``can_rescore`` first."""
        return replace(view, density=self.density(view.raw_score, view.features) or view.density)

    def carried_score(self, raw_score: float, made_by: str) -> float | None:
        """An earlier shipped model's raw score on this one's scale; ``None`` for any other model.

        It is an estimate: good enough to place a site's boundaries, and not to report. Ask a
        model that has no calibration.
        """
        earlier = self._earlier.get(made_by)
        if not (earlier and self.cut_points):
            return None
        return self.cut_points.score_like(raw_score, CutPoints.parse(earlier))

    def combine(self, views: Sequence[ViewReading]) -> DensityResult:
        """One result from one or more views of a study, whatever their order.

        The breasts count equally, then the view types within a breast. Where the breasts clearly
        differ, the denser one decides.
        """
        return combine(views, self.cut_points, self.provenance, self.correction)

    def _screened(self, breast: Breast) -> Whole:
        picture, tissue = breast_crop(breast)
        whole = read_whole(self.screen_networks, (picture, tissue))
        self.screen.check(
            whole.features,
            float(breast.mask.mean()),
            inverse=lambda: read_whole(self.screen_networks, (1 - picture, tissue)).features,
        )
        return whole

    @cached_property
    def _earlier(self) -> Mapping[str, Mapping[str, Any]]:
        return predecessors(self.provenance.model, "density")


def _networks(files: ModelFolder) -> Sequence[Network]:
    return [files.network(file) for file in sorted(files.digests) if file.endswith(".onnx")]
