"""A stored assessment under the present calibration, from its scores alone."""

from typing import assert_never

from senometry.results import Provenance
from senonode.assess.mammograms import MammogramReader
from senonode.assess.models import density_model, lesion_model
from senonode.assess.reader_outlines import ReaderOutlines
from senonode.assess.reading import TopicReader
from senonode.assess.ultrasound import UltrasoundReader
from senonode.domain.assessment import Assessment
from senonode.domain.options import AnalysisOptions
from senonode.domain.review import Edits
from senonode.domain.topics import Topic


class Rescorer:
    """One topic's present model and calibration. Making one raises ModelError."""

    def __init__(self, topic: Topic, options: AnalysisOptions) -> None:
        self.topic = topic
        self.provenance: Provenance
        self._reader: TopicReader
        edits = Edits()
        match topic:
            case "density":
                self.provenance = density_model(options.density).provenance
                self._reader = MammogramReader(options, edits)
            case "lesion":
                self.provenance = lesion_model(options.lesion).provenance
                outlines = ReaderOutlines([], edits, options.limits)
                self._reader = UltrasoundReader(options, edits, outlines)
            case _:
                assert_never(topic)

    def rescored(self, assessment: Assessment) -> Assessment | None:
        """The topic as it would be read now; ``None`` if that takes the images."""
        images = []
        for image in assessment.images:
            if image.topic == self.topic and image.status == "analysed":
                # Records of schema 2 name the density model only once for the study.
                if image.view and not image.model and assessment.density:
                    image = image.replace(model=assessment.density.provenance.model)
                if (rescored := self._reader.rescored(image)) is None:
                    return None
                image = rescored
            images.append(image)
        return self._reader.combine(assessment.replace(images=tuple(images)))
