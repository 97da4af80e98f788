"""Batches of training views: whole scans and close-ups, with and without a lesion."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from senometry.lesion.views import Pixels, pooling_weights
from senometry.training.lesion import augment, collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.cases import Case
from senometry.training.lesion.tissue import Tissue

_CATEGORIES = {"2": 2.0, "3": 3.0, "4a": 3.6, "4": 4.0, "4b": 4.0, "4c": 4.5, "5": 5.0}
# Whether a view is a close-up, and whether it holds a lesion.
_KINDS = [(False, True), (False, False), (True, True)] * 5 + [(True, False)]
_KINDS += [(False, True), (False, False), (True, True)] * 4 + [(False, False), (True, False)] * 2
_MARKED_LESIONS, _MARKED_TISSUE = 0.35, 0.6
"""The shares that get drawn calipers. Many lesions bear the traces of real ones already."""
_LEAST_TARGET, _LARGE_LESION = 0.22, 0.12

Item = TypeVar("Item")


class _Pool(Generic[Item]):
    """Draws items so that each source has its say, however many images its patients have."""

    def __init__(self, entries: Sequence[tuple[Item, Case, float]]) -> None:
        """Each entry is an item, the case that it comes from, and its weight within its source."""
        self._items = [item for item, _, _ in entries]
        totals: dict[str, float] = {}
        for _, case, weight in entries:
            totals[case.sample.source] = totals.get(case.sample.source, 0) + weight
        people = {(case.sample.source, case.sample.patient) for _, case, _ in entries}
        patients = Counter(source for source, _ in people)
        # A small data set is another scanner, which is worth more than its share of patients.
        self._bounds = np.cumsum(
            [
                weight / totals[case.sample.source] * patients[case.sample.source] ** 0.5
                for _, case, weight in entries
            ]
        )

    def __bool__(self) -> bool:
        return bool(self._items)

    def draw(self, rng: Generator) -> Item:
        return self._items[int(self._bounds.searchsorted(rng.uniform(0, self._bounds[-1])))]


class Batches:
    """Draws ``size`` views, ``side`` pixels square, of ``tissue`` and of the masked ``cases``."""

    def __init__(
        self, cases: Sequence[Case], tissue: Sequence[Tissue], *, size: int, side: int, patches: int
    ) -> None:
        self._size, self._side, self._patches = size, side, patches
        lesions = [case for case in cases if case.mask is not None and case.mask.any()]
        self._lesions = _Pool([(case, case, 1) for case in lesions])
        self._normals, self._rests = (
            _Pool([(each, each.case, each.weight) for each in tissue if each.whole == whole])
            for whole in (True, False)
        )
        strips = ((collage.beside_lesion(_scene(case)), case) for case in lesions if case.complete)
        self._strips = _Pool([(strip, case, 1) for strip, case in strips if strip is not None])

    def __call__(self, rng: Generator) -> Sequence[NDArray[Any]]:
        """Three arrays with a row for each view.

        The first has two layers: the view, and its lesions from 0 to 255. The second has
        ``pooling_weights``. The third has malignancy, the reader's BI-RADS category or 0, and the
        trust in the lesions' mask.
        """
        views, labels = [], []
        for kind in np.arange(self._size) + rng.integers(len(_KINDS)):
            close, lesion = _KINDS[kind % len(_KINDS)]
            case = self._lesions.draw(rng)
            view = (self._positive if lesion else self._negative)(case, close, rng)
            shown = bool(view.mask.any())
            marked = rng.random() < (_MARKED_LESIONS if shown else _MARKED_TISSUE)
            pixels = augment.with_marks(view, rng) if marked else view.pixels
            views.append(augment.posed((pixels, view.mask * np.uint8(255)), self._side, rng))
            category = _CATEGORIES.get(case.sample.extra.get("birads", "").lower(), 0)
            labels.append((case.sample.label == "malignant", category, case.trust if shown else 1))
        weights = [pooling_weights(view[1], self._patches)[None] for view in views]
        return np.array(views), np.array(weights), np.array(labels, np.float32)

    def _positive(self, case: Case, close: bool, rng: Generator) -> Scene:
        scene, share = _scene(case), 0.12 if close else 0.35
        if not case.trust:
            return scene
        if not close and scene.mask.mean() > _LARGE_LESION and rng.random() < 0.25:
            # An advanced cancer fills the screen, and leaves no tissue to stand out against.
            return augment.close_view(scene, augment.focus(scene, rng), rng, context=1.15)
        if case.complete and self._normals and rng.random() < share:
            scene = collage.graft(self._host(rng), scene, rng)
        elif self._strips and rng.random() < share:
            scene = self._panorama(scene, rng)
        elif self._strips and case.complete and rng.random() < 0.5:
            scene = collage.sham_healed(scene, self._strips.draw(rng), rng)
        if close or not case.complete:
            return augment.close_view(scene, augment.focus(scene, rng), rng)
        return augment.whole_view(scene, rng)

    def _negative(self, case: Case, close: bool, rng: Generator) -> Scene:
        """A view without a lesion, unless the cases have no normal tissue at all."""
        decoy = None
        if self._normals and (rng.random() < 0.55 or not self._strips):
            tissue = self._normals.draw(rng)
            scene, decoy = Scene.normal(tissue.pixels), tissue.decoy
        elif rng.random() < (0.2 if close else 0.7) and (healed := self._healed(case, rng)):
            scene = healed
        elif self._rests and rng.random() < (0.9 if close else 0.7):
            tissue = self._rests.draw(rng)
            scene, decoy = Scene.normal(tissue.pixels), tissue.decoy
            if not close and self._strips and rng.random() < 0.4:
                scene = self._panorama(scene, rng)
        elif self._strips:
            scene = self._panorama(Scene.normal(self._strips.draw(rng)), rng)
        else:
            return self._positive(case, close, rng)
        if self._normals and rng.random() < 0.15:
            scene, decoy = collage.sham_graft(self._host(rng), _scene(case), scene, rng), None
        if not close:
            return augment.whole_view(scene, rng)
        target = decoy if decoy and rng.random() < 0.7 else augment.focus(scene, rng)
        # A piece must not be enlarged more than a whole scan is, or blur would mean normal.
        least = int(_LEAST_TARGET * max(case.pixels.shape))
        return augment.close_view(scene, augment.grown(target, least), rng)

    def _healed(self, case: Case, rng: Generator) -> Scene | None:
        if not (case.complete and self._strips):
            return None
        return collage.healed(_scene(case), self._strips.draw(rng), rng)

    def _panorama(self, scene: Scene, rng: Generator) -> Scene:
        height, width = scene.mask.shape
        wanted = max(1.1 * width, height * rng.uniform(0.6, 1.6))
        strips: partial[Pixels] = partial(self._strips.draw, rng)
        return collage.panorama(scene, strips, wanted, rng)

    def _host(self, rng: Generator) -> Scene:
        return Scene.normal(self._normals.draw(rng).pixels)


def _scene(case: Case) -> Scene:
    return Scene(case.pixels, np.asarray(case.mask))
