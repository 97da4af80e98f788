"""Labels beside the results in the node's records, to evaluate and calibrate without images."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, assert_never

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senometry.density import DensityModel
from senometry.errors import TrainingDataError
from senometry.lesion import LesionModel
from senometry.results import Provenance
from senometry.training.labels import Labels
from senometry.training.samples import Score
from senometry.training.site import STALE
from senometry.training.survey import Omissions, Run
from senometry.training.tables import Row
from senonode.batch.matching import Identified, IdentifierIndex, check_unambiguous
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.topics import Topic
from senonode.records.database import Database
from senonode.records.tables import Image, Result, Study

_STUDIES_A_QUERY = 500


@dataclass(frozen=True)
class _Columns:
    """Where ``Study`` keeps a topic."""

    model: Any
    """Empty unless a reading stands."""
    decision: Any
    caution: str
    none_signed: str


_COLUMNS: dict[Topic, _Columns] = {
    "density": _Columns(
        Study.density_model,
        Study.reader_category,
        caution="Readers saw the software's category before they signed, and may have chosen "
        "which studies to review.",
        none_signed="No reader has signed a density in these records. Give a labels table.",
    ),
    "lesion": _Columns(
        Study.lesion_model,
        Study.reader_impression,
        caution="These labels are readers' impressions, benign or malignant, and not pathology.",
        none_signed="A signed BI-RADS assessment does not say whether a lesion is cancer, so it is "
        "no label. Give a table of accession numbers, sides and pathology.",
    ),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class _Stored(Identified):
    """A study that has a reading, or one of its images."""

    study_id: int
    scanner: str
    decision: str | None
    outdated: bool


@dataclass(frozen=True, eq=False)
class _Label:
    """A label, and the row that says which of its study's images it is about."""

    stored: _Stored
    label: str
    row: Row | None = None

    def covers(self, image: ImageOutcome) -> bool:
        row = self.row
        if row is None:
            return True
        if row["sop_instance_uid"]:
            return row["sop_instance_uid"] == image.uid
        if image.view and row["view"] not in ("", image.view.view):
            return False
        return row["laterality"] in ("", image.laterality)


@dataclass(frozen=True, kw_only=True)
class StoredResults:
    """The node's results on a topic, with a table's ``labels`` or else the signed reviews."""

    database: Database
    topic: Topic
    labels: Labels | None
    raw_scores_suffice: bool = False
    """For a calibration, which does not need the categories that the model would give now."""

    @property
    def description(self) -> str:
        """Where the labels come from."""
        return "the table, joined to stored results" if self.labels else "readers' signed reviews"

    @property
    def caution(self) -> str:
        """What to bear in mind about the labels."""
        return "" if self.labels else _COLUMNS[self.topic].caution

    def scores(self, model: Any, run: Run) -> list[Score]:
        """The scores that hold for ``model``. ``TrainingDataError`` if there are none."""
        by_study: dict[int, list[_Label]] = defaultdict(list)
        scores = []
        with self.database.read() as session:
            for label in self._labelled(session, run.omissions):
                by_study[label.stored.study_id].append(label)
            for done, (study, assessment) in enumerate(self._read(session, list(by_study)), 1):
                scores += self._scores(model, assessment, by_study[study], run.omissions)
                run.progress("Reading stored results", done, len(by_study))
        if not scores:
            raise run.omissions.nothing_left()
        return scores

    def _labelled(self, session: Session, omissions: Omissions) -> Iterator[_Label]:
        if self.labels is None:
            signed = list(self._candidates(session))
            if not signed:
                raise TrainingDataError(_COLUMNS[self.topic].none_signed)
            for stored in signed:
                if stored.outdated:
                    omissions.add("The study has changed since it was signed, and wants review")
                elif stored.decision:
                    yield _Label(stored, stored.decision)
            return
        index = IdentifierIndex(self._candidates(session), omissions)
        for row in self.labels.rows:
            found = index.matches(row, self.labels.dates[row.number])
            if found == []:
                omissions.add(f"The row matches no stored result for {self.topic}", row.number)
            check_unambiguous(row, found or ())
            for stored in {each.study_id: each for each in found or ()}.values():
                yield _Label(stored, row["label"], row)

    def _candidates(self, session: Session) -> Iterator[_Stored]:
        columns = _COLUMNS[self.topic]
        by_image = self.labels and any(row["sop_instance_uid"] for row in self.labels.rows)
        query = sa.select(
            *(Study.id, Study.uid, Study.patient_id, Study.accession_number, Study.study_date),
            *(Study.scanner, Study.review_outdated, columns.decision.label("decision")),
            (Image.sop_instance_uid if by_image else sa.literal("")).label("image"),
        ).where(columns.model.is_not(None))
        if by_image:
            query = query.join(Image, Image.study_id == Study.id)
        if self.labels is None:
            query = query.where(columns.decision.is_not(None))
        for found in session.execute(query):
            yield _Stored(
                identifiers={
                    "patient_id": found.patient_id,
                    "accession_number": found.accession_number,
                    "study_instance_uid": found.uid,
                    "sop_instance_uid": found.image,
                },
                study_date=found.study_date,
                study_id=found.id,
                scanner=found.scanner,
                decision=found.decision,
                outdated=found.review_outdated,
            )

    def _read(self, session: Session, studies: Sequence[int]) -> Iterator[tuple[int, Assessment]]:
        """The software's newest reading of each study."""
        for start in range(0, len(studies), _STUDIES_A_QUERY):
            newest = (
                sa.select(sa.func.max(Result.id))
                .where(Result.topic == self.topic)
                .where(Result.study_id.in_(studies[start : start + _STUDIES_A_QUERY]))
                .group_by(Result.study_id)
            )
            query = sa.select(Result.study_id, Result.assessment_json).where(Result.id.in_(newest))
            for study, text in session.execute(query):
                yield study, Assessment.model_validate_json(text)

    def _scores(
        self, model: Any, assessment: Assessment, labels: Sequence[_Label], omissions: Omissions
    ) -> list[Score]:
        read = [image for image in assessment.on(self.topic) if image.view or image.scan]
        covered = _covered(read, labels, omissions)
        if not covered:
            return []
        match self.topic:
            case "density":
                assert assessment.density
                scores = self._density_scores(model, assessment.density.provenance, covered)
            case "lesion":
                scores = _lesion_scores(model, covered)
            case _:
                assert_never(self.topic)
        if scores is None:
            omissions.add(STALE, labels[0].row.number if labels[0].row else "")
        return scores or []

    def _density_scores(
        self, model: DensityModel, made_by: Provenance, covered: "_Covered"
    ) -> list[Score] | None:
        """The study's one score, or ``None`` if its stored scores are of no use to ``model``."""
        if self.raw_scores_suffice:
            made_by = Provenance(model=made_by.model)
        score = _density_score(model, covered) if model.can_rescore(made_by) else None
        if score is None and self.raw_scores_suffice:
            stale = _density_score(model, covered)
            carried = model.carried_score(stale.raw_score, made_by.model)
            if carried is not None:
                score = replace(stale, raw_score=carried, views=(), carried=True)
        return [score] if score else None


_Covered = dict[_Label, list[ImageOutcome]]


def _covered(
    images: Sequence[ImageOutcome], labels: Sequence[_Label], omissions: Omissions
) -> _Covered:
    """Each label's images, less repeats. ``TrainingDataError`` if two labels contradict."""
    covered: _Covered = {}
    first: dict[str, _Label] = {}
    for label in labels:
        own = [image for image in images if label.covers(image)]
        if not own:
            cause = "No image of that side or view was read"
            omissions.add(cause, label.row.number if label.row else "")
        for image in own:
            earlier = first.setdefault(image.uid, label)
            if earlier.row and label.row and earlier.label != label.label:
                rows = f"Rows {earlier.row.number} and {label.row.number}"
                raise TrainingDataError(f"{rows} of the table give one image different labels.")
            if earlier is label:
                covered.setdefault(label, []).append(image)
    return covered


def _density_score(model: DensityModel, covered: _Covered) -> Score:
    """One study's score. Where its breasts' labels differ, the denser is the study's."""
    images = [image for own in covered.values() for image in own]
    views = tuple(model.rescore(image.view) for image in images if image.view)
    densest = max(covered, key=lambda each: each.label)
    kinds = {"synthetic" if image.synthetic else "conventional" for image in images}
    return Score(
        patient=densest.stored.patient,
        raw_score=model.combine(views).raw_score,
        label=densest.label,
        scanner=densest.stored.scanner,
        kind=kinds.pop() if len(kinds) == 1 else "both",
        views=views,
    )


def _lesion_scores(model: LesionModel, covered: _Covered) -> list[Score] | None:
    """For each label, its most suspicious reported lesion. ``None`` if another model read them."""
    scores = []
    for label, images in covered.items():
        if any(image.scan and model.rescore(image.scan) is None for image in images):
            return None
        raw_scores = [lesion.raw_score for image in images for lesion in image.lesions]
        scores.append(
            Score(
                patient=label.stored.patient,
                raw_score=max(raw_scores, default=math.nan),
                label=label.label,
                scanner=label.stored.scanner,
            )
        )
    return scores
