"""Fit a density model and write its folder."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from senometry.density import TextureScale, measure
from senometry.density.classifiers import CLASSIFIERS
from senometry.density.model import RULES_FILE, texture_score
from senometry.images import Mammogram
from senometry.modelfiles import write_manifest
from senometry.training.density.cutpoints import fit_cut_points, grades_of
from senometry.training.samples import Progress, Sample, no_progress


def train(
    samples: Sequence[Sample[Mammogram]],
    out: Path,
    *,
    network: bool,
    progress: Progress = no_progress,
) -> None:
    """Fit the paper's classifiers to ``samples`` and write a model to the folder ``out``."""
    scale = TextureScale.for_spacing(float(np.median([max(s.load().spacing_mm) for s in samples])))
    views = [(measure(s.load(), scale).features, s.label) for s in samples]
    views = [view for view in views if len(view[0])]
    features = np.vstack([rois for rois, _ in views])
    labels = [label for rois, label in views for _ in rois]
    rules = {name: kind().fit(features, labels).rule_ for name, kind in CLASSIFIERS.items()}
    out.mkdir(parents=True, exist_ok=True)
    arrays = {k: v for name, rule in rules.items() for k, v in rule.to_arrays(f"{name}.").items()}
    np.savez_compressed(out / RULES_FILE, allow_pickle=False, **arrays)
    scores = [texture_score(rules["lda"], rois) for rois, _ in views]
    cut_points = fit_cut_points(scores, grades_of([label for _, label in views]))
    settings = {"texture": asdict(scale), "cut_points": asdict(cut_points)}
    write_manifest(out, "density", settings, [RULES_FILE])
