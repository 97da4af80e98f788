"""Match the rows of a labels table to a site's DICOM files, read exactly as the node reads them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from senometry.errors import UnusableImageError
from senometry.images import Mammogram, Sonogram
from senometry.lesion.outlines import fill
from senometry.lesion.scanarea import find_scan_areas
from senometry.modelfiles import Task
from senometry.results import Box, Outline
from senometry.training.labels import (
    IDENTIFIERS,
    Labels,
    consistent,
    named_path,
    plain_samples,
    sample_of,
)
from senometry.training.samples import Sample
from senometry.training.survey import Run
from senometry.training.tables import Row
from senonode.assess import pictures
from senonode.assess.colour import has_overlay
from senonode.assess.reader_outlines import ReaderOutlines
from senonode.assess.sorting import sort_study
from senonode.batch.catalogue import Catalogue
from senonode.dicom.header import read_header
from senonode.domain import patients
from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.domain.reasons import Reason, reason
from senonode.domain.review import Edits
from senonode.eligibility.objects import Eligible
from senonode.errors import UnreadableError

_PLAIN = re.compile(r"\.(png|jpe?g|tiff?|bmp|pgm)$", re.IGNORECASE)
_TOPICS = {"MG": "density", "US": "lesion"}


@dataclass(frozen=True, eq=False)
class _Image:
    """What matching needs of an object. Headers are read again, so that memory stays small."""

    paths: Sequence[Path]
    """Its copies, the best first."""
    identifiers: dict[str, str]
    scanner: str
    shape: tuple[int, int]
    verdict: Eligible | Reason
    frame: int
    outlines: Sequence[Outline]


def site_samples(labels: Labels, folder: Path, limits: Limits, run: Run) -> list[Sample[Any]]:
    """A sample for each plain image that the table names, or each DICOM image that a row matches.

    What the node would skip is noted in ``run.omissions``. ``TrainingDataError`` for a row that
    is ambiguous or contradicts the headers, and when no row matches.
    """
    if any(_PLAIN.search(row["file"]) for row in labels.rows):
        return plain_samples(labels, folder)
    roots = [named_path(row, "file", folder) if row["file"] else folder for row in labels.rows]
    index = _Index(_images(list(dict.fromkeys(roots)), labels.task, limits, run))
    samples = []
    for row, root in zip(labels.rows, roots, strict=True):
        images = index.matches(row, root if row["file"] else None)
        usable = [image for image in images if _fits(image.verdict, row)]
        _check_unambiguous(row, usable)
        samples += [_sample(row, folder, image, limits, run) for image in usable]
        for image in images:
            if isinstance(image.verdict, Reason):
                run.omissions.add(image.verdict.message, row.number)
        if not usable:
            run.omissions.add(f"The row matches no usable image for {labels.task}", row.number)
    if not samples:
        raise run.omissions.nothing_left()
    return consistent(samples)


def _images(roots: Sequence[Path], task: Task, limits: Limits, run: Run) -> Iterator[_Image]:
    def complain(name: str, cause: str) -> None:
        run.omissions.add(cause)
        run.omissions.damaged = True

    def stage(name: str, total: int) -> Callable[[], None]:
        done = count(1)
        return lambda: run.progress(name, next(done), total)

    with closing(Catalogue(roots, complain)) as catalogue:
        catalogue.read_headers(limits, stage("Reading headers", catalogue.count_files()))
        advance = stage("Sorting studies", catalogue.count_studies())
        # A row in a table of breast lesions says what an ultrasound header may not.
        for files in catalogue.studies(breast_declared=True):
            yield from _study_images(files, task, limits)
            advance()


def _study_images(files: Sequence[StudyFile], task: Task, limits: Limits) -> Iterator[_Image]:
    objects = [copies for copies in sort_study(files, limits).objects if not copies[0].header.own]
    mixed = patients.mixed(entry.header.subject for copies in objects for entry in copies)
    tracings = ReaderOutlines([copies[0] for copies in objects], Edits(), limits)
    for copies in objects:
        header, verdict = copies[0].header, copies[0].verdict
        topic = verdict.topic if isinstance(verdict, Eligible) else _TOPICS.get(header.modality)
        if topic != task:
            continue
        drawn = tracings.on(header)
        if mixed:
            verdict = reason("mixed-patients")
        elif isinstance(verdict, Eligible) and header.frames > 1 and not drawn:
            verdict = reason("other-object", "It is a cine loop with no reader's outline.")
        frame = min(drawn, default=0)
        yield _Image(
            paths=[entry.header.path for entry in copies],
            identifiers={
                "patient_id": header.subject.patient_id,
                "accession_number": header.subject.accession_number,
                "study_instance_uid": header.study_instance_uid,
                "sop_instance_uid": header.reference.sop_instance_uid,
            },
            scanner=header.scanner,
            shape=(header.rows, header.columns),
            verdict=verdict,
            frame=frame,
            outlines=drawn.get(frame, ()),
        )


def _key(identifier: str) -> str:
    """A spreadsheet drops a number's leading zeros, and people type in either case."""
    return identifier.lstrip("0") if identifier.isdigit() else identifier.casefold()


class _Index:
    def __init__(self, images: Iterator[_Image]) -> None:
        self._by: dict[object, list[_Image]] = defaultdict(list)
        for image in images:
            paths = [path.resolve() for path in image.paths]
            for place in {place for path in paths for place in (path, *path.parents)}:
                self._by[place].append(image)
            for column, value in image.identifiers.items():
                self._by[column, _key(value)].append(image)

    def matches(self, row: Row, path: Path | None) -> list[_Image]:
        """The images that agree with everything that the row says of them."""
        given = [column for column in reversed(IDENTIFIERS) if row[column]]
        if not path and not given:
            raise row.error(f"it needs a file, or one of {', '.join(IDENTIFIERS)}")
        found = self._by.get(path.resolve() if path else (given[0], _key(row[given[0]])), [])
        for column in given:
            exact = [image for image in found if image.identifiers[column] == row[column]]
            alike = [i for i in found if _key(i.identifiers[column]) == _key(row[column])]
            if found and not alike:
                raise row.error(f"its {column} is not the one in the images that it names")
            found = exact or alike
        return found


def _fits(verdict: Eligible | Reason, row: Row) -> bool:
    """Whether the node would analyse the image, and it is of the row's side and view."""
    return (
        isinstance(verdict, Eligible)
        # A single ultrasound image is often named by its file because its header has no side.
        and (
            row["laterality"] in ("", verdict.laterality)
            or (not verdict.laterality and bool(row["file"] or row["sop_instance_uid"]))
        )
        and (not verdict.view or row["view"] in ("", verdict.view))
    )


def _check_unambiguous(row: Row, images: Sequence[_Image]) -> None:
    def several(column: str) -> bool:
        return len({image.identifiers[column] for image in images}) > 1

    if several("patient_id"):
        raise row.error("it matches several patients; add a study_instance_uid")
    # One order may be carried out in two studies, but a patient's studies are years apart.
    if several("study_instance_uid") and not row["accession_number"]:
        raise row.error("it matches several studies; add an accession_number or study_instance_uid")
    if row["mask"] and len(images) > 1:
        raise row.error("it has one mask but matches several images; name the image under file")


def _sample(row: Row, folder: Path, image: _Image, limits: Limits, run: Run) -> Sample[Any]:
    ids = image.identifiers
    return sample_of(
        replace(row, cells={**row.cells, "scanner": image.scanner}),
        folder,
        name=ids["sop_instance_uid"],
        patient=ids["patient_id"] or ids["study_instance_uid"],
        study=ids["study_instance_uid"],
        source="site",
        load=partial(_load, image, limits, run),
        mask=partial(_mask, image) if image.outlines else None,
    )


def _load(image: _Image, limits: Limits, run: Run) -> Mammogram | Sonogram:
    verdict = image.verdict
    assert isinstance(verdict, Eligible)
    try:
        header = read_header(image.paths[0], limits)
        if verdict.laterality and verdict.view:
            return pictures.read_mammogram(header, verdict.laterality, verdict.view, limits)
        frames = pictures.displayed_frames(header, [image.frame], limits)
    except UnreadableError as error:
        run.omissions.damaged = True
        raise UnusableImageError(str(error)) from None
    (sonogram,) = pictures.sonograms(header, frames)
    if has_overlay(frames[0], [Box(*area) for area in find_scan_areas(sonogram)]):
        raise UnusableImageError(reason("colour-flow").message)
    return sonogram


def _mask(image: _Image) -> NDArray[np.bool_]:
    return np.asarray(np.any([fill(outline, image.shape) for outline in image.outlines], axis=0))
