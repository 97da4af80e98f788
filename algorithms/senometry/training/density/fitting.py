"""Fit a density model and write its folder.

The texture's weight and the cut points are fitted on scores that each patient got from models
that never saw that patient, since a model is more sure of its own training images than of new ones.
"""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.density import CutPoints, TextureScale
from senometry.density.classifiers import CLASSIFIERS
from senometry.density.model import RULES_FILE, SCREEN_FILE, fuse, texture_score
from senometry.density.ordinal import GRADES
from senometry.density.rules import Rule
from senometry.density.whole import Crop, read_whole
from senometry.errors import TrainingDataError
from senometry.images import Mammogram
from senometry.modelfiles import Network, write_manifest
from senometry.results import CATEGORIES
from senometry.training.density.cutpoints import fit_cut_points
from senometry.training.density.examples import Example, by_study, prepare, texture_scale
from senometry.training.folds import Rows, patient_folds, splits
from senometry.training.samples import Progress, Sample, no_progress

_TEXTURE_WEIGHTS = np.linspace(0, 1, 21)
_MOST_BALANCING = 3.0


def train(
    samples: Sequence[Sample[Mammogram]],
    out: Path,
    *,
    network: bool,
    progress: Progress = no_progress,
) -> None:
    """Fit a model to ``samples`` and write it to the folder ``out``.

    The paper's three classifiers are always fitted, at the finest scale that the images allow.
    With ``network``, which needs torch and fetches pretrained weights, the default classifier
    fuses texture with a whole-breast network; without, it is LDA with fitted cut points.

    Raises ``TrainingDataError`` when too few patients or categories are usable.
    """
    scale = texture_scale(samples)
    examples = prepare(samples, scale, fused=network, progress=progress)
    with tempfile.TemporaryDirectory() as folder:
        fitter = Fitter(examples, scale, Path(folder) if network else None, progress)
        weight, cut_points = fitter.fusion(fitter.held_out_scores())
        everything = np.ones(len(examples), bool)
        write_model(
            out,
            scale=scale,
            rules={name: fitter.rule(everything, name) for name in ("default", *CLASSIFIERS)},
            networks={"network.onnx": fitter.network(everything, "all")} if network else {},
            texture_weight=weight,
            cut_points=cut_points,
        )


def write_model(
    out: Path,
    *,
    scale: TextureScale,
    rules: Mapping[str, Rule],
    networks: Mapping[str, bytes],
    texture_weight: float,
    cut_points: CutPoints,
    screen_arrays: Mapping[str, Any] | None = None,
) -> None:
    """Write a model's folder. ``rules`` are by classifier, and ``networks`` by file name.

    Without ``screen_arrays``, the model will borrow the shipped model's screen.
    """
    out.mkdir(parents=True, exist_ok=True)
    rule_arrays: dict[str, Any] = {}
    for name, rule in rules.items():
        rule_arrays |= rule.to_arrays(f"{name}.")
    np.savez_compressed(out / RULES_FILE, **rule_arrays)
    for file, content in networks.items():
        (out / file).write_bytes(content)
    files = [RULES_FILE, *networks]
    if screen_arrays:
        np.savez_compressed(out / SCREEN_FILE, **screen_arrays)
        files.append(SCREEN_FILE)
    settings = {
        "texture": asdict(scale),
        "texture_weight": texture_weight,
        "cut_points": asdict(cut_points),
    }
    write_manifest(out, "density", settings, files)


@dataclass
class Fitter:
    """Fits the parts of a model to chosen rows of ``examples``.

    Networks are kept in the folder ``work`` and reused from there; without one, none is trained.
    """

    examples: Sequence[Example]
    scale: TextureScale
    work: Path | None
    progress: Progress = no_progress
    folds: NDArray[np.intp] = field(init=False)

    def __post_init__(self) -> None:
        samples = [example.sample for example in self.examples]
        patients = [f"{sample.source}/{sample.patient}" for sample in samples]
        self.folds = patient_folds(patients, self._grades, [sample.fold for sample in samples])

    def held_out_scores(self) -> Floats:
        """Each example's network and texture score, shape (n, 2), from the other folds' fit."""
        scores = np.empty((len(self.examples), 2))
        for fit, test in splits(self.folds):
            scores[test] = self.scores(fit, test, f"without-fold-{self.folds[test][0]}")
        return scores

    def scores(self, fit: Rows, test: Rows, name: str) -> Floats:
        """The two scores of the rows ``test`` from a fit to ``fit``; NaN for a missing one."""
        rule, tested = self.rule(fit), self.chosen(test)
        texture = [texture_score(rule, example.features) for example in tested]
        whole = [np.nan] * len(tested)
        if self.work is not None:
            networks = [Network(self.network(fit, name))]
            whole = [read_whole(networks, self._crops[row]).score for row in np.flatnonzero(test)]
        return np.column_stack([whole, texture])

    def fusion(self, scores: Floats) -> tuple[float, CutPoints]:
        """The texture's weight, and cut points, that suit every example's held-out ``scores``."""

        def fused(weight: float) -> tuple[Floats, NDArray[np.intp]]:
            return by_study(self.examples, fuse(scores[:, 0], scores[:, 1], weight))

        weight = 1.0
        if self.work is not None:
            weight = max(_TEXTURE_WEIGHTS.tolist(), key=lambda w: np.corrcoef(*fused(w))[0, 1])
        return round(weight, 2), fit_cut_points(*fused(weight))

    def rule(self, rows: Rows, name: str = "default") -> Rule:
        """One of the paper's classifiers; ``default`` is LDA that also saw reprocessed ROIs."""
        examples = self.chosen(rows)
        blocks = [(example.features, example.grade) for example in examples]
        if name == "default":
            blocks += [(e.reprocessed, e.grade) for e in examples if e.reprocessed is not None]
        labels = [CATEGORIES[grade] for features, grade in blocks for _ in features]
        if len(set(labels)) < 2:
            raise TrainingDataError(
                "too few patients: two density categories must remain when any fold is left out"
            )
        classifier = CLASSIFIERS["lda" if name == "default" else name]()
        return classifier.fit(np.vstack([features for features, _ in blocks]), labels).rule_

    def network(self, rows: Rows, name: str) -> bytes:
        """The ONNX network fitted to ``rows``, which ``name`` stands for."""
        assert self.work is not None
        path = self.work / f"{name}.onnx"
        if not path.exists():
            from senometry.training.density.network import export_network, fit_network
            from senometry.training.density.teacher import soften

            weights = balancing_weights(self.chosen(rows))
            targets = soften(self._embeddings[rows], GRADES[self._grades[rows]], weights)
            crops = [self._crops[index] for index in np.flatnonzero(rows)]
            export_network(fit_network(crops, targets, weights, self.progress), path)
        return path.read_bytes()

    def chosen(self, rows: Rows) -> list[Example]:
        """The examples of ``rows``."""
        return [self.examples[index] for index in np.flatnonzero(rows).tolist()]

    @cached_property
    def _grades(self) -> NDArray[np.intp]:
        return np.array([example.grade for example in self.examples])

    @cached_property
    def _crops(self) -> list[Crop]:
        return [example.crop for example in self.examples if example.crop]

    @cached_property
    def _embeddings(self) -> Floats:
        from senometry.training.density.teacher import embed

        return embed(self._crops, self.progress)


def balancing_weights(examples: Sequence[Example]) -> Floats:
    """Weights under which every source has the same mix of categories.

    Otherwise a network learns to tell film from digital and to guess the category from that.
    A small source also counts for more: each counts as the square root of its size.
    """
    sources = np.unique([example.sample.source for example in examples], return_inverse=True)[1]
    grades = np.array([example.grade for example in examples])
    counts = np.zeros((sources.max() + 1, len(CATEGORIES)))
    np.add.at(counts, (sources, grades), 1)
    sizes = counts.sum(axis=1, keepdims=True)
    mixes = counts / sizes
    common = np.average(mixes, axis=0, weights=np.sqrt(sizes[:, 0]))
    weights = np.minimum(common[grades] / mixes[sources, grades], _MOST_BALANCING)
    weights /= np.sqrt(sizes[sources, 0])
    return np.asarray(weights / weights.mean())
