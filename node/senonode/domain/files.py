"""A study's files, as they go into an assessment and as they come out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.frozen import Frozen
from senonode.domain.reasons import Reason
from senonode.domain.subject import Subject

PREVIEW_PIXELS = 768


class Copy(Frozen):
    """What one copy of an instance turned out to be. It is kept, and outlives the file."""

    study_instance_uid: str
    subject: Subject
    outcome: ImageOutcome
    """Read by itself, before the rest of the study had a say."""
    described: str = ""
    """What its header makes it eligible for, and its size."""
    rests_on: str = ""
    """A digest of what else went into the reading, such as a reader's outlines."""
    rejects: dict[str, Reason] = {}
    """For a rejection note, the instances that it rejects."""
    corrected_by: int = 0
    """The arrival that last moved the instance to another person, if any did."""


@dataclass(frozen=True)
class StudyFile:
    """One DICOM file of a study."""

    path: Path | None
    """``None`` once the file is deleted, when ``kept`` stands in for it."""
    name: str
    """What outcomes call the file."""
    breast_declared: bool = False
    """It came by a route that the site dedicates to breast work."""
    fault: Reason | None = None
    """Set once the file has crashed or hung a decoder: it is reported as failed, not decoded."""
    arrival: int = 0
    """Higher for a file that came later. Files from a folder have no order of arrival."""
    kept: Copy | None = None
    """What an earlier assessment made of it, so that it need not be read again."""
    set_aside: Reason | None = None
    """Why it no longer counts, until the instance is sent again."""


@dataclass(frozen=True, eq=False)
class Preview:
    """The whole analysed frame as displayed, grey, and no larger than was asked for."""

    pixels: NDArray[np.uint8]
    frame_number: int | None = None


@dataclass(frozen=True)
class Standing:
    """The copy that stands for an instance. Files are named by their ``arrival``."""

    newest: int
    file_of: int
    """The best copy that still has a file."""
    copy: Copy
    """The best copy's reading under the newest copy's identity."""
    outcome: ImageOutcome
    """What became of the instance in the study as a whole."""

    @property
    def copy_to_keep(self) -> Copy:
        """That an outline was applied is known only from the study, and must outlive the file."""
        return (
            self.copy.replace(outcome=self.outcome) if self.outcome.status == "used" else self.copy
        )


@dataclass(frozen=True)
class AssessedStudy:
    """An assessment, with what was learnt on the way. The mappings are by SOP Instance UID."""

    assessment: Assessment
    previews: Mapping[str, Preview] = field(default_factory=dict)
    """Of the images that were decoded for it."""
    standing: Mapping[str, Standing] = field(default_factory=dict)
    alarmed_by: int | None = None
    """Under an alarm, the arrival after which a whole resend of one patient's images clears it."""
