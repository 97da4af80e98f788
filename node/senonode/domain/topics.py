"""The one table of topics. Code that differs by topic matches on them all, with no default."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from senonode.domain.kinds import ReportKind

Topic = Literal["density", "lesion"]
"""What a set of reports is about. A study with mammograms and ultrasound has both."""

Modality = Literal["MG", "US"]


@dataclass(frozen=True, kw_only=True)
class TopicFacts:
    """What is fixed about a topic."""

    title: str
    modality: Modality
    report_kinds: tuple[ReportKind, ...]
    marks: str
    """What a reader draws on its images, in the plural."""


TOPICS: Mapping[Topic, TopicFacts] = {
    "density": TopicFacts(
        title="Breast density",
        modality="MG",
        report_kinds=("sr", "sr3d", "cad", "summary"),
        marks="ROIs",
    ),
    "lesion": TopicFacts(
        title="Breast ultrasound",
        modality="US",
        report_kinds=("sr", "sr3d", "summary"),
        marks="outlines",
    ),
}
