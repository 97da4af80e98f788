"""A study's mammograms through the density model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from senometry.errors import UnusableImageError
from senometry.images import Mammogram
from senometry.results import Box, Provenance, ViewReading
from senonode.assess import outlines, pictures
from senonode.assess.models import density_model, in_words
from senonode.assess.sorting import Entry
from senonode.dicom.header import Header
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.files import Preview
from senonode.domain.options import AnalysisOptions
from senonode.domain.reasons import reason
from senonode.domain.review import Edits
from senonode.eligibility.objects import Eligible
from senonode.errors import OutlineError

if TYPE_CHECKING:
    from senometry.density import DensityModel


@dataclass(frozen=True)
class MammogramReader:
    """The ``TopicReader`` for density."""

    options: AnalysisOptions
    edits: Edits

    def rests_on(self, entry: Entry) -> object:
        """The model, and the reader's ROIs."""
        model = density_model(self.options.density)
        # A paper's classifier cannot get its votes back from a view that was read with cut points.
        return model.provenance.model, model.cut_points is None, self.edits.rois.get(entry.uid)

    def read(self, entry: Entry) -> tuple[ImageOutcome, Preview | None]:
        """One view's density, on the reader's ROIs if it has any."""
        eligible, header = entry.verdict, entry.header
        assert isinstance(eligible, Eligible) and eligible.laterality and eligible.view
        rois = self.edits.rois.get(entry.uid) or None
        outlines.check_boxes(rois or (), header)
        model, limits = density_model(self.options.density), self.options.limits
        try:
            image = pictures.read_mammogram(
                header, eligible.laterality, eligible.view, limits, model.scale.spacing_mm
            )
            view = _read_in_source_pixels(model, image, header, rois)
        except UnusableImageError as error:
            if rois:
                raise OutlineError(in_words(error)) from None
            return entry.outcome("skipped", reason("unsuitable-picture", in_words(error))), None
        outcome = entry.outcome("analysed", view=view, model=model.provenance.model)
        return outcome, pictures.preview(image.pixels)

    def rescored(self, outcome: ImageOutcome) -> ImageOutcome | None:
        """The view under the present calibration."""
        model = density_model(self.options.density)
        if outcome.view is None or not model.can_rescore(Provenance(model=outcome.model)):
            return None
        return outcome.replace(view=model.rescore(outcome.view))

    def combine(self, assessment: Assessment) -> Assessment:
        """The study's one density. A synthetic view counts if its breast has no conventional."""
        read = [image for image in assessment.on("density") if image.view]
        images = [
            image.set_aside(reason("generated-2d"))
            if image.topic and gives_way(image, read)
            else image
            for image in assessment.images
        ]
        views = [image.view for image in images if image.view]
        density = density_model(self.options.density).combine(views) if views else None
        return assessment.replace(images=tuple(images), density=density)


def gives_way(view: Eligible | ImageOutcome, views: Iterable[Eligible | ImageOutcome]) -> bool:
    """Whether ``view`` is synthetic, and ``views`` hold a conventional one of its breast."""
    conventional = {other.laterality for other in views if not other.synthetic}
    return view.synthetic and view.laterality in conventional


def _read_in_source_pixels(
    model: "DensityModel", image: Mammogram, header: Header, rois: Sequence[Box] | None
) -> ViewReading:
    """Read a picture that may have been halved, with every box in the pixels of its source."""
    rows, columns = image.pixels.shape
    down, across = header.rows / rows, header.columns / columns
    # An ROI that straddled pixels would be resampled, and its texture blurred.
    given = rois and [_snapped(_scaled(box, 1 / down, 1 / across), rows, columns) for box in rois]
    view = model.read(image, given)
    return replace(
        view,
        rois=tuple(rois or (_scaled(box, down, across) for box in view.rois)),
        breast=_scaled(view.breast, down, across),
    )


def _scaled(box: Box, down: float, across: float) -> Box:
    """To hundredths of a pixel, rounded down, so that a box that was inside stays inside."""
    parts = box.left * across, box.top * down, box.width * across, box.height * down
    return Box(*(math.floor(100 * part + 1e-6) / 100 for part in parts))


def _snapped(box: Box, rows: int, columns: int) -> Box:
    width, height = round(box.width), round(box.height)
    left, top = min(round(box.left), columns - width), min(round(box.top), rows - height)
    return Box(left, top, width, height)
