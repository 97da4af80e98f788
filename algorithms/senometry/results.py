"""What the models return: frozen, and made of plain values so that they store as JSON.

Coordinates are in the pixels of the image that was given. ``(0, 0)`` is the top left corner of
the top left pixel, as in a DICOM SCOORD, and points are ``(column, row)``.
"""

from dataclasses import dataclass
from typing import Literal

Laterality = Literal["L", "R"]
View = Literal["CC", "MLO"]
Category = Literal["a", "b", "c", "d"]
Impression = Literal["benign", "malignant"]
"""The paper's two-class verdict. It is for research: reports give the ``Band``."""
Band = Literal["3", "4A", "4B", "4C", "5"]
"""The BI-RADS assessment category whose range of likelihood a probability falls in."""
Marking = Literal["outline", "click", "calipers"]
"""How a person pointed a lesion out."""
Point = tuple[float, float]
Outline = tuple[Point, ...]
"""A polygon's corners; the last is joined to the first and does not repeat it."""
Probabilities = tuple[float, float, float, float]

CATEGORIES: tuple[Category, ...] = ("a", "b", "c", "d")
BANDS: tuple[Band, ...] = ("3", "4A", "4B", "4C", "5")


def band_of(probability: float) -> Band:
    """The band of a probability from 0 to 1, taken at the tenth of a percent that reports give."""
    percent = round(100 * probability, 1)
    if percent <= 2:
        return "3"
    if percent <= 10:
        return "4A"
    if percent <= 50:
        return "4B"
    return "4C" if percent < 95 else "5"


@dataclass(frozen=True)
class Box:
    """An upright rectangle."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Which model, and which site calibration if any, made a result."""

    model: str
    calibration: str | None = None


@dataclass(frozen=True, kw_only=True)
class Density:
    """A BI-RADS category, the probabilities of a to d, and a score from 1 (a) to 4 (d)."""

    category: Category
    probabilities: Probabilities
    score: float


@dataclass(frozen=True, kw_only=True)
class ViewReading:
    """What one mammogram shows. A small breast has fewer than four ``rois``."""

    laterality: Laterality
    view: View
    rois: tuple[Box, ...]
    breast: Box
    density: Density
    raw_score: float
    """The model's output before cut points, from which a calibration is fitted."""
    features: tuple[float, ...] = ()
    """A few numbers from the model's last layer, from which a site's correction is fitted."""
    chest_wall: Literal["left", "right"] | None = None
    """The edge of the picture, as it was given, at which the chest wall lies."""


@dataclass(frozen=True, kw_only=True)
class DensityResult:
    """The one density of a study, with each breast's as detail."""

    density: Density
    left: Density | None
    right: Density | None
    raw_score: float
    borderline: Literal["b/c", "c/d"] | None
    sides_disagree: bool
    provenance: Provenance


@dataclass(frozen=True, kw_only=True)
class LesionSize:
    """An outline's longest diameter, its width across that, its depth and its area."""

    long_axis_mm: float
    short_axis_mm: float
    depth_mm: float
    """From the top of the scan area to the lesion's nearest edge."""
    area_mm2: float


@dataclass(frozen=True, kw_only=True)
class Lesion:
    """One outlined lesion. ``size`` needs a known scale; a descriptor may be withheld."""

    outline: Outline
    drawn_by_reader: bool
    probability: float
    """Of malignancy, from 0 to 1, among lesions referred for work-up."""
    band: Band = "3"
    """Always that of ``probability``, whatever is given."""
    impression: Impression | None = None
    """The paper's verdict, which ``LesionModel`` gives and a study's assessment leaves out."""
    raw_score: float
    """The model's output before calibration."""
    size: LesionSize | None = None
    shape: Literal["oval", "round", "irregular"] | None = None
    orientation: Literal["parallel", "not parallel"] | None = None
    margin: Literal["circumscribed", "not circumscribed"] | None = None
    marked_by: Marking | None = None
    """``None`` for a lesion that the software found by itself."""
    confidence: float | None = None
    """That an unmarked outline is a lesion at all, from 0 to 1."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "band", band_of(self.probability))
        if self.drawn_by_reader:
            object.__setattr__(self, "marked_by", "outline")


@dataclass(frozen=True, kw_only=True)
class ScanReading:
    """What one ultrasound image or loop shows, the most suspicious lesion first.

    No ``lesions`` means that none was outlined, which is not a finding of normal tissue.
    """

    lesions: tuple[Lesion, ...]
    scan_areas: tuple[Box, ...]
    frame: int
    """Index, among the frames given, of the one that the outlines lie on."""
    provenance: Provenance
    doubtful: tuple[Lesion, ...] = ()
    """Unmarked outlines that are too uncertain to report. A reader may care to look at them."""
    calipers: tuple[Point, ...] = ()
    """The centre of each caliper that was located, whatever it measures."""
    fingerprint: str = ""
    """Nearly the same for two copies of one frozen frame, with and without calipers."""
    frames_read: int = 1
    """How many frames of a loop were searched, each a chance of a false outline."""
