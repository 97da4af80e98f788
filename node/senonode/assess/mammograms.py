"""A study's mammograms through the density model."""

from dataclasses import dataclass

from senometry.errors import UnusableImageError
from senometry.results import Provenance
from senonode.assess import outlines, pictures
from senonode.assess.models import density_model, in_words
from senonode.assess.sorting import Entry
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.files import Preview
from senonode.domain.options import AnalysisOptions
from senonode.domain.reasons import reason
from senonode.domain.review import Edits
from senonode.eligibility.objects import Eligible
from senonode.errors import OutlineError


@dataclass(frozen=True)
class MammogramReader:
    """The ``TopicReader`` for density."""

    options: AnalysisOptions
    edits: Edits

    def rests_on(self, entry: Entry) -> object:
        """The model, and the reader's ROIs."""
        return density_model(self.options.density).provenance.model, self.edits.rois.get(entry.uid)

    def read(self, entry: Entry) -> tuple[ImageOutcome, Preview | None]:
        """One view's density, on the reader's ROIs if it has any."""
        eligible, header = entry.verdict, entry.header
        assert isinstance(eligible, Eligible) and eligible.laterality and eligible.view
        rois = self.edits.rois.get(entry.uid) or None
        outlines.check_boxes(rois or (), header)
        image = pictures.read_mammogram(
            header, eligible.laterality, eligible.view, self.options.limits
        )
        try:
            view = density_model(self.options.density).read(image, rois)
        except UnusableImageError as error:
            if rois:
                raise OutlineError(in_words(error)) from None
            return entry.outcome("skipped", reason("unsuitable-picture", in_words(error))), None
        model = density_model(self.options.density).provenance.model
        return entry.outcome("analysed", view=view, model=model), pictures.preview(image.pixels)

    def rescored(self, outcome: ImageOutcome) -> ImageOutcome | None:
        """The view under the present calibration."""
        model = density_model(self.options.density)
        if outcome.view is None or not model.can_rescore(Provenance(model=outcome.model)):
            return None
        return outcome.replace(view=model.rescore(outcome.view))

    def combine(self, assessment: Assessment) -> Assessment:
        """The study's one density."""
        views = [image.view for image in assessment.on("density") if image.view]
        if not views:
            return assessment
        return assessment.replace(density=density_model(self.options.density).combine(views))
