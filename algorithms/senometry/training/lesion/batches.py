"""Batches of training views: whole scans and close-ups, with and without a lesion."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from senometry.lesion.views import Pixels, pooling_weights
from senometry.training.lesion import augment, collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.cases import Case

_CATEGORIES = {"2": 2.0, "3": 3.0, "4a": 3.6, "4": 4.0, "4b": 4.0, "4c": 4.5, "5": 5.0}
# Whether a view is a close-up, and whether it holds a lesion.
_KINDS = [(False, True), (True, True), (False, False)] * 2 + [(True, True), (True, False)]
_KINDS += [(False, True), (True, True)] * 3 + [(False, False), (True, False)]


@dataclass(frozen=True, kw_only=True)
class _Example:
    scene: Scene
    source: str
    malignant: bool
    birads: float
    """The reader's category, a second and finer teacher of what looks suspicious; 0 for none."""
    complete: bool
    """Whether every lesion in the scan is in its mask."""

    @classmethod
    def of(cls, case: Case) -> "_Example":
        cells = case.sample.extra
        return cls(
            scene=Scene(case.pixels, np.asarray(case.mask)),
            source=case.sample.source,
            malignant=case.sample.label == "malignant",
            birads=_CATEGORIES.get(cells.get("birads", "").lower(), 0),
            complete=case.complete,
        )


class Batches:
    """Draws ``size`` views, ``side`` pixels square, of the ``cases`` that have a mask."""

    def __init__(self, cases: Sequence[Case], *, size: int, side: int, patches: int) -> None:
        self._size, self._side, self._patches = size, side, patches
        examples = [_Example.of(case) for case in cases if case.mask is not None]
        self._lesions = [example for example in examples if example.scene.mask.any()]
        self._normals = [example.scene for example in examples if not example.scene.mask.any()]
        strips = (collage.beside_lesion(each.scene) for each in self._lesions if each.complete)
        self._strips = [strip for strip in strips if strip is not None]
        sizes = Counter(example.source for example in self._lesions)
        # A small data set is another scanner, which is worth more than its share of images.
        weights = np.array([sizes[example.source] ** -0.35 for example in self._lesions])
        self._shares = weights / weights.sum()

    def __call__(self, rng: Generator) -> Sequence[NDArray[Any]]:
        """Three arrays with a row for each view.

        The first has three layers: the view, the same with calipers and text, and the lesions from
        0 to 255. The second has ``pooling_weights``; the third, malignancy and BI-RADS category.
        """
        views, labels = [], []
        for kind in np.arange(self._size) + rng.integers(len(_KINDS)):
            close, lesion = _KINDS[kind % len(_KINDS)]
            example = self._lesions[rng.choice(len(self._lesions), p=self._shares)]
            scene = self._positive(example, close, rng) if lesion else self._negative(example, rng)
            if close or (scene.mask.any() and not example.complete):
                view = augment.close_view(scene, augment.focus(scene, rng), rng)
            else:
                view = augment.whole_view(scene, rng)
            layers = view.pixels, augment.with_marks(view, rng), view.mask * np.uint8(255)
            views.append(augment.posed(layers, self._side, rng))
            labels.append((example.malignant, example.birads))
        weights = [pooling_weights(view[2], self._patches)[None] for view in views]
        return np.array(views), np.array(weights), np.array(labels, np.float32)

    def _positive(self, example: _Example, close: bool, rng: Generator) -> Scene:
        scene, share = example.scene, 0.12 if close else 0.35
        if example.complete and self._normals and rng.random() < share:
            return collage.graft(self._normal(rng), scene, rng)
        if self._strips and rng.random() < share:
            return self._panorama(scene, rng)
        return scene

    def _negative(self, example: _Example, rng: Generator) -> Scene:
        """A scan without a lesion, unless the cases have no normal tissue at all."""
        beside = collage.without_lesion(example.scene, rng) if example.complete else None
        if self._normals and (rng.random() < 0.45 or not self._strips):
            scene = self._normal(rng)
        elif beside is not None and rng.random() > 0.6:
            scene = beside
        elif self._strips:
            strip = self._strip(rng)
            scene = self._panorama(Scene(strip, np.zeros_like(strip)), rng)
        else:
            return example.scene
        if self._normals and rng.random() < 0.2:
            return collage.sham_graft(self._normal(rng), example.scene, scene, rng)
        return scene

    def _panorama(self, scene: Scene, rng: Generator) -> Scene:
        height, width = scene.mask.shape
        wanted = max(1.1 * width, height * rng.uniform(0.6, 1.6))
        return collage.panorama(scene, partial(self._strip, rng), wanted, rng)

    def _normal(self, rng: Generator) -> Scene:
        return self._normals[rng.integers(len(self._normals))]

    def _strip(self, rng: Generator) -> Pixels:
        return self._strips[rng.integers(len(self._strips))]
