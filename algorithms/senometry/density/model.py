"""The density model: mammograms in, a BI-RADS category out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from senometry.arrays import Floats
from senometry.density.averaging import combine
from senometry.density.ordinal import GRADES, Correction, CutPoints, density_of
from senometry.density.rules import RULES, Rule
from senometry.density.texture import TextureScale, measure
from senometry.density.whole import NETWORK_FILE, network_score
from senometry.errors import ModelError, UnusableImageError
from senometry.images import Mammogram
from senometry.modelfiles import ModelFolder, Network, predecessors, read_calibration
from senometry.results import CATEGORIES, Box, DensityResult, Provenance, ViewReading

RULES_FILE = "classifiers.npz"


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
    network: Network | None = None
    texture_weight: float = 1.0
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
        ``naive-bayes``. ``calibration`` is a file of a site's own cut points for that same model
        and classifier, or for an earlier shipped one. Raises ``ModelError`` when a file is missing,
        damaged or does not fit.
        """
        fused = classifier == "default"
        if not fused and classifier not in RULES:
            raise ModelError(f"the density classifier must be one of default, {', '.join(RULES)}")
        files = ModelFolder.open(folder, "density")
        name = files.name if fused else f"{files.name}-{classifier}"
        kind = RULES["lda" if fused else classifier]
        rule = kind.from_arrays(files.arrays(RULES_FILE), f"{classifier}.")
        cut_points = network = calibration_name = None
        texture_weight = 1.0
        try:
            scale = TextureScale(**files.settings["texture"])
            if fused:
                cut_points = CutPoints.parse(files.settings["cut_points"])
            if fused and files.has(NETWORK_FILE):
                network = files.network(NETWORK_FILE)
                texture_weight = float(files.settings["texture_weight"])
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"the settings of the model in {files.path} are damaged") from error
        if calibration is not None:
            stored = read_calibration(calibration, "density", model=name)
            site = CutPoints.parse(stored.parameters)
            if cut_points and stored.departs_from:
                site = site.carried(CutPoints.parse(stored.departs_from), cut_points)
            calibration_name, cut_points = stored.name, site
        return cls(
            provenance=Provenance(model=name, calibration=calibration_name),
            scale=scale,
            rule=rule,
            cut_points=cut_points,
            fused=fused,
            network=network,
            texture_weight=texture_weight,
        )

    def read(self, mammogram: Mammogram, rois: Sequence[Box] | None = None) -> ViewReading:
        """Read one view, placing the ROIs unless squares of 25.6 mm are given. Thread-safe.

        Raises ``UnusableImageError`` for a picture that is not a usable mammogram, for a given
        ROI that does not fit, and when there is no ROI and no network to read the breast without.
        """
        measured = measure(mammogram, self.scale, rois)
        if not measured.rois and self.network is None:
            raise UnusableImageError("the breast has no room for a region of interest")
        if self.fused:
            whole = np.nan
            if self.network is not None:
                whole = network_score(self.network, measured.breast)
            texture = texture_score(self.rule, measured.features)
            raw_score = float(fuse(whole, texture, self.texture_weight))
        else:
            votes = over_categories(self.rule, self.rule.votes(measured.features))
            raw_score = float(votes @ GRADES)
        return ViewReading(
            laterality=mammogram.laterality,
            view=mammogram.view,
            rois=measured.rois,
            breast=measured.breast.box,
            density=self.cut_points.density(raw_score) if self.cut_points else density_of(votes),
            raw_score=raw_score,
            chest_wall=measured.breast.chest_wall,
        )

    def can_rescore(self, provenance: Provenance) -> bool:
        """Whether views stored under ``provenance`` hold all that ``rescore`` needs.

        They do if they have this model's raw scores, under any calibration or none.
        """
        if self.cut_points is None and provenance.calibration:
            # The paper's votes are not kept once cut points have replaced them.
            return False
        return provenance.model in self._same_scores

    def rescore(self, view: ViewReading) -> ViewReading:
        """A stored view as ``read`` would give it now. Ask ``can_rescore`` first."""
        if self.cut_points is None:
            return view
        shift = self.correction(view.features) if self.correction else 0.0
        return replace(view, density=self.cut_points.density(view.raw_score + shift))

    def combine(self, views: Sequence[ViewReading]) -> DensityResult:
        """One result from one or more views of a study, whatever their order.

        The breasts count equally, then the view types within a breast. Where the breasts clearly
        differ, the denser one decides.
        """
        return combine(views, self.cut_points, self.provenance, self.correction)

    @cached_property
    def _same_scores(self) -> set[str]:
        """The names of the models whose raw scores are this one's."""
        earlier = predecessors(self.provenance.model, "density")
        return {self.provenance.model, *(name for name, own in earlier.items() if not own)}
