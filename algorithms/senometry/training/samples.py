"""One labelled image, and the folds that keep a patient's images together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from senometry.images import Mammogram, Sonogram
from senometry.results import ViewReading

AnyImage = TypeVar("AnyImage", Mammogram, Sonogram)
Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The ``Progress`` that shows nothing."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample(Generic[AnyImage]):
    """A labelled image whose pixels are read only when asked for."""

    name: str
    """Unique within ``source``. It may hold a patient id, so keep it out of messages and files."""
    patient: str
    study: str
    source: str
    """The data set or site."""
    fold: int | None
    label: str
    """``a`` to ``d``; or ``benign``, ``malignant`` or ``normal``."""
    load: Callable[[], AnyImage]
    mask: Callable[[], NDArray[np.bool_]] | None = None
    """The reader's outline of the lesion, at the image's size."""
    extra: Mapping[str, str] = field(default_factory=dict)
    """The row's cells by column name, with ``row`` (its number) and perhaps ``scanner``."""

    def scored(self, raw_score: float, views: tuple[ViewReading, ...] = ()) -> "Score":
        """This sample's patient and label with the raw score of its study or lesion."""
        return Score(
            patient=self.patient,
            raw_score=raw_score,
            label=self.label,
            scanner=self.extra.get("scanner", ""),
            kind=self.extra.get("mammogram_kind", ""),
            views=views,
        )


@dataclass(frozen=True, kw_only=True)
class Score:
    """A model's raw score for one study or lesion, beside its label."""

    patient: str
    raw_score: float
    """NaN for an ultrasound case in which no lesion was outlined."""
    label: str
    scanner: str = ""
    kind: str = ""
    """Of mammogram, where it is known: ``conventional``, ``synthetic`` or ``both``."""
    views: tuple[ViewReading, ...] = ()
    """The readings behind a density study's raw score, where they are at hand."""
    carried: bool = False
    """The raw score is an earlier model's, moved to this one's scale."""
