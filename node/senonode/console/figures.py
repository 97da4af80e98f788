"""One image on the study page: its marks, and what a reader's changes to them start from."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from senometry.results import Lesion, Outline, Point
from senonode.domain.assessment import ImageOutcome
from senonode.domain.review import Edits
from senonode.reports.hanging import hanging


@dataclass(frozen=True, kw_only=True)
class Figure:
    """An analysed image."""

    image: ImageOutcome
    """As it is now read, with the reader's marks if it has any."""
    unedited: ImageOutcome
    edits: Edits
    """The reader's marks on this image alone."""
    label: str
    is_news: bool

    @property
    def edited(self) -> bool:
        """Whether the reader's marks have replaced the software's."""
        return bool(self.edits.images)

    @property
    def stamp(self) -> str:
        """Changes with the picture, so that unsigned marks never pass to another."""
        picture = f"{self.image.likeness} {self.image.frame_number}"
        return hashlib.sha256(picture.encode()).hexdigest()[:12]

    @property
    def hung_size(self) -> tuple[int, int]:
        """Its width and height on the screen, in its own pixels."""
        columns, rows = self.image.columns or 1, self.image.rows or 1
        return (rows, columns) if hanging(self.image).transposed else (columns, rows)

    @property
    def transform(self) -> str:
        """What turns it to hang as in the summary. SVG applies the last step first."""
        hung, (width, height) = hanging(self.image), self.hung_size
        steps = (
            (hung.upside_down, f"matrix(1 0 0 -1 0 {height})"),
            (hung.mirrored, f"matrix(-1 0 0 1 {width} 0)"),
            (hung.transposed, "matrix(0 1 1 0 0 0)"),
        )
        return " ".join(step for needed, step in steps if needed)

    @property
    def unedited_marks(self) -> Edits:
        """The outlines that it had to begin with, as edits that would change nothing."""
        uid, lesions = self.image.uid, self.unedited.lesions
        return Edits(
            outlines={uid: tuple(each.outline for each in lesions if each.drawn_by_reader)},
            kept={uid: tuple(each.outline for each in lesions if not each.drawn_by_reader)},
            clicks={uid: ()},
        )

    @property
    def doubtful(self) -> list[Lesion]:
        """The software's doubtful outlines that the reader has not taken up."""
        kept = self.edits.kept.get(self.image.uid, ())
        offered = self.unedited.scan.doubtful if self.unedited.scan else ()
        return [each for each in offered if each.outline not in kept]

    @property
    def keepable(self) -> set[Outline]:
        """The outlines on it that are the software's."""
        lesions = (*self.unedited.lesions, *self.doubtful)
        own = {each.outline for each in lesions if not each.drawn_by_reader}
        return own | set(self.edits.kept.get(self.image.uid, ()))

    @property
    def replaced(self) -> list[Lesion]:
        """The lesions that it had to begin with, and that the reader did not keep."""
        staying = [each.outline for each in self.image.lesions]
        return [each for each in self.unedited.lesions if each.outline not in staying]

    def source_of(self, lesion: Lesion) -> tuple[str, int]:
        """The field of ``Edits``, and the place in it, of the mark that gives a lesion."""
        marks = self.edits if self.edited else self.unedited_marks
        uid = self.image.uid
        kept = marks.kept.get(uid, ())
        if lesion.drawn_by_reader:
            return "outlines", _nearest(lesion.outline, marks.outlines.get(uid, ()))
        if lesion.outline in kept or not marks.clicks.get(uid):
            return "kept", _nearest(lesion.outline, kept)
        return "clicks", _nearest(lesion.outline, [(click,) for click in marks.clicks[uid]])


def _nearest(outline: Outline, others: Sequence[Outline]) -> int:
    distances = [math.dist(_centre(outline), _centre(other)) for other in others]
    return min(range(len(others)), key=distances.__getitem__, default=0)


def _centre(outline: Outline) -> Point:
    return fmean(x for x, _ in outline), fmean(y for _, y in outline)
