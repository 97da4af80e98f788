"""Match the rows of a labels table to a site's DICOM files, read exactly as the node reads them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.misc import is_dicom

from senometry.errors import TrainingDataError, UnusableImageError
from senometry.images import Mammogram, Sonogram
from senometry.lesion.outlines import fill
from senometry.lesion.scanarea import find_scan_areas
from senometry.modelfiles import Task
from senometry.results import Box, Outline
from senometry.training.labels import (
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
from senonode.assess.mammograms import gives_way
from senonode.assess.reader_outlines import ReaderOutlines
from senonode.assess.sorting import sort_study
from senonode.batch.catalogue import Catalogue
from senonode.batch.matching import Identified, IdentifierIndex, check_unambiguous
from senonode.dicom.header import read_header
from senonode.domain import patients
from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.domain.reasons import Reason, reason
from senonode.domain.review import Edits
from senonode.domain.topics import TOPICS
from senonode.eligibility.objects import Eligible
from senonode.errors import UnreadableError

_PLAIN = re.compile(r"\.(png|jpe?g|tiff?|bmp|pgm)$", re.IGNORECASE)


class NoImagesError(TrainingDataError):
    """No row of the table names any image in the folder."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Image(Identified):
    """What matching needs of an object. Headers are read again, so that memory stays small."""

    scanner: str
    shape: tuple[int, int]
    verdict: Eligible | Reason
    frame: int
    outlines: Sequence[Outline]


def site_samples(
    labels: Labels, folder: Path, limits: Limits, run: Run, without: Path | None = None
) -> list[Sample[Any]]:
    """A sample for each plain image that the table names, or each DICOM image that a row matches.

    What the node would skip is noted in ``run.omissions``. ``TrainingDataError`` for a row that
    is ambiguous or contradicts the headers, and when no row matches. The folder ``without``
    is not searched.
    """
    if any(_PLAIN.search(row["file"]) for row in labels.rows):
        return plain_samples(labels, folder)
    paths = [named_path(row, "file", folder) if row["file"] else None for row in labels.rows]
    roots = list(dict.fromkeys(path for path in paths if path))
    if None in paths:
        roots += _around(folder, without)
    index = IdentifierIndex(_images(roots, labels.task, limits, run), run.omissions)
    samples, any_named = [], False
    for row, path in zip(labels.rows, paths, strict=True):
        images = index.matches(row, labels.dates[row.number], path)
        if images is None:
            continue
        any_named = any_named or bool(images)
        usable = [image for image in images if _fits(image.verdict, row)]
        check_unambiguous(row, usable)
        if row["mask"] and len(usable) > 1:
            raise row.error("it has one mask but matches several images; name the image under file")
        samples += [_sample(row, folder, image, limits, run) for image in usable]
        for image in images:
            if isinstance(image.verdict, Reason):
                run.omissions.add(image.verdict.message, row.number)
        if not usable:
            run.omissions.add(f"The row matches no usable image for {labels.task}", row.number)
    if not samples:
        error = run.omissions.nothing_left()
        raise error if any_named else NoImagesError(str(error))
    return consistent(samples)


def _around(folder: Path, without: Path | None) -> list[Path]:
    """Folders and DICOM files that make up ``folder``, but for the folder ``without``."""
    if without is None or not without.exists():
        return [folder]
    here, avoided = folder.resolve(), without.resolve()
    if here == avoided:
        return []
    if here not in avoided.parents:
        return [folder]
    parts = []
    for child in sorted(folder.iterdir()):
        if child.is_dir():
            parts += _around(child, without)
        elif child.is_file() and os.access(child, os.R_OK) and is_dicom(child):
            parts.append(child)
    return parts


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
    verdicts = [copies[0].verdict for copies in objects]
    views = [verdict for verdict in verdicts if isinstance(verdict, Eligible) and verdict.view]
    for copies in objects:
        header, verdict = copies[0].header, copies[0].verdict
        if isinstance(verdict, Eligible):
            on_topic = verdict.topic == task
        else:
            on_topic = header.modality == TOPICS[task].modality
        if not on_topic:
            continue
        drawn = tracings.on(header)
        if mixed:
            verdict = reason("mixed-patients")
        elif isinstance(verdict, Eligible) and gives_way(verdict, views):
            verdict = reason("generated-2d")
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
            study_date=header.subject.study_date,
            scanner=header.scanner,
            shape=(header.rows, header.columns),
            verdict=verdict,
            frame=frame,
            outlines=drawn.get(frame, ()),
        )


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


def _sample(row: Row, folder: Path, image: _Image, limits: Limits, run: Run) -> Sample[Any]:
    cells = {**row.cells, "scanner": image.scanner}
    if isinstance(image.verdict, Eligible) and image.verdict.view:
        cells["mammogram_kind"] = "synthetic" if image.verdict.synthetic else "conventional"
    return sample_of(
        replace(row, cells=cells),
        folder,
        name=image.identifiers["sop_instance_uid"],
        patient=image.patient,
        study=image.study,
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
