"""What the study page shows on one topic, from stored results or from a reader's trial."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, get_args

from senometry.results import Density
from senonode.domain.assessment import Assessment
from senonode.domain.review import Edits, Review
from senonode.domain.topics import Topic
from senonode.records.results import latest_results
from senonode.records.tables import Study
from senonode.reports.findings import AnalysedImage, Findings, Reading


@dataclass(frozen=True)
class Figure:
    """One analysed image, with the machine's own marks if the reader's differ."""

    uid: str
    image: AnalysedImage
    replaced: AnalysedImage | None
    density: Density | None


@dataclass(frozen=True)
class Panel:
    topic: Topic
    result_id: int
    machine: Assessment
    edits: Edits
    adjusted: Assessment | None
    decision: Review | None
    """The newest reader's decision, which stands whatever the machine has said since."""
    outdated: bool

    @classmethod
    def all_of(cls, study: Study) -> list[Self]:
        panels = []
        for topic in get_args(Topic):
            history = latest_results(study)
            if latest := history.latest:
                decided = [result for result in history.results if result.review_json]
                decision = decided[-1].review if decided else None
                current = decision if latest.review_json else None
                panels.append(
                    cls(
                        topic,
                        latest.id,
                        latest.assessment,
                        edits=current.edits if current else Edits(),
                        adjusted=current.adjusted if current else None,
                        decision=decision,
                        outdated=decision is not current,
                    )
                )
        return panels

    def tried(self, edits: Edits, adjusted: Assessment | None) -> Self:
        return replace(self, edits=edits, adjusted=adjusted)

    @cached_property
    def findings(self) -> Findings:
        """The model's reading, on the reader's ROIs or outlines if there are any."""
        return Findings.of(self.adjusted or self.machine, self.topic)

    @cached_property
    def unedited(self) -> Reading:
        return Findings.of(self.machine, self.topic).reading

    @property
    def decided(self) -> str | None:
        return (self.decision.category or self.decision.impression) if self.decision else None

    @property
    def suggestion(self) -> str | None:
        return self.findings.category or self.findings.impression

    @cached_property
    def figures(self) -> list[Figure]:
        """In the machine's order, so that no image moves while the reader works on it."""
        shown = {image.reference: image for image in self.findings.reading.analysed}
        outcomes = (self.adjusted or self.machine).images
        densities = {each.reference: each.view.density for each in outcomes if each.view}
        figures = []
        for own in self.unedited.analysed:
            uid = own.reference.sop_instance_uid
            edited = uid in self.edits.rois or uid in self.edits.outlines
            image, density = shown.get(own.reference, own), densities.get(own.reference)
            figures.append(Figure(uid, image, own if edited else None, density))
        return figures
