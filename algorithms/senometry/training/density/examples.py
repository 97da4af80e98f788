"""What fitting needs from each labelled mammogram, computed once."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.density import TextureScale, measure, place_rois
from senometry.density.averaging import view_weights
from senometry.density.frame import resize
from senometry.density.texture import features_at
from senometry.density.whole import Crop, breast_crop
from senometry.errors import TrainingDataError, UnusableImageError
from senometry.images import Mammogram
from senometry.results import Laterality, View
from senometry.training.density.cutpoints import grades_of
from senometry.training.density.vendors import imitate
from senometry.training.samples import Progress, Sample

logger = logging.getLogger(__name__)

_SPACING_SAMPLES = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """One usable mammogram. ``reprocessed`` and ``crop`` are made only for the fused model."""

    sample: Sample[Mammogram]
    grade: int
    """0 (a) to 3 (d)."""
    laterality: Laterality
    view: View
    features: Floats
    reprocessed: Floats | None = None
    """The same ROIs' features under an imitation of another vendor's processing."""
    crop: Crop | None = None


def texture_scale(samples: Sequence[Sample[Mammogram]]) -> TextureScale:
    """The finest scale that the typical image supports."""
    spread = samples[:: max(1, len(samples) // _SPACING_SAMPLES)]
    return TextureScale.for_spacing(float(np.median([max(s.load().spacing_mm) for s in spread])))


def prepare(
    samples: Sequence[Sample[Mammogram]], scale: TextureScale, *, fused: bool, progress: Progress
) -> list[Example]:
    """Measure the samples, leaving out those that the model would refuse."""
    examples = []
    for index, grade in enumerate(grades_of([sample.label for sample in samples]).tolist()):
        progress("Measuring the mammograms", index + 1, len(samples))
        mammogram = samples[index].load()
        try:
            measured = measure(mammogram, scale)
        except UnusableImageError as error:
            logger.warning("image %d is left out: %s", index + 1, error)
            continue
        breast, reprocessed, crop = measured.breast, None, None
        if fused:
            picture = np.ascontiguousarray(breast.frame.pixels)
            inside = resize(breast.mask.astype(np.float32), *picture.shape) > 0.5
            random = np.random.default_rng(index)
            # Texture is finer than the network's pixels, so it must bear a softer detector too.
            softer = cv2.GaussianBlur(picture, (5, 5), random.uniform(0.1, 0.8))
            picture = imitate(np.asarray(softer, np.float32), inside, random)
            reprocessed = features_at(picture, place_rois(breast, mammogram.view), scale)
            crop = breast_crop(breast)
        elif not measured.rois:
            continue
        examples.append(
            Example(
                sample=samples[index],
                grade=grade,
                laterality=mammogram.laterality,
                view=mammogram.view,
                features=measured.features,
                reprocessed=reprocessed,
                crop=crop,
            )
        )
    if not examples:
        raise TrainingDataError("none of the images is a usable mammogram")
    return examples


def studies(examples: Sequence[Example]) -> list[list[int]]:
    """The places in ``examples`` of each study's views."""
    places = defaultdict(list)
    for index, example in enumerate(examples):
        places[example.sample.source, example.sample.patient, example.sample.study].append(index)
    return list(places.values())


def by_study(examples: Sequence[Example], scores: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Each study's mean of its views' ``scores``, and its label: that of the denser breast."""
    groups = studies(examples)
    means = [
        view_weights([(examples[i].laterality, examples[i].view) for i in group]) @ scores[group]
        for group in groups
    ]
    return np.array(means), np.array([max(examples[i].grade for i in group) for group in groups])
