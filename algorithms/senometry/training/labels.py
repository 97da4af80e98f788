"""What a labels table says: which images or studies, whose, and the reader's label for each."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, assert_never, cast, overload

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.errors import TrainingDataError
from senometry.images import Mammogram, Sonogram
from senometry.modelfiles import Task, predecessors
from senometry.results import Laterality, View
from senometry.training.dates import RowDates, read_dates
from senometry.training.samples import Sample, Score
from senometry.training.tables import Row, Spellings, read_table, squeeze

IDENTIFIERS = ("patient_id", "accession_number", "study_instance_uid", "sop_instance_uid")
"""The columns by which a row can be matched to DICOM headers."""

_COLUMNS: Spellings = {
    "file": ("file name", "file path", "path", "image", "image file", "image path", "folder"),
    "mask": ("mask file", "mask path", "mask file name"),
    "patient_id": ("patient", "patient number", "patient no", "pat id", "pid", "mrn", "subject id"),
    "accession_number": ("accession", "accession no", "acc no"),
    "study_instance_uid": ("study uid",),
    "sop_instance_uid": ("sop uid", "instance uid"),
    "study": ("study id", "exam", "exam id"),
    "study_date": (),
    "laterality": ("side", "breast side", "image laterality"),
    "view": ("view position", "projection"),
    "fold": (),
    "review_outdated": (),
    "mammogram_kind": (),
    "scanner": ("device",),
    "pixel_spacing_mm": ("pixel spacing", "spacing", "spacing mm", "pixel size", "pixel size mm"),
    "row_spacing_mm": ("row spacing",),
    "column_spacing_mm": ("column spacing", "col spacing", "col spacing mm"),
}


@dataclass(frozen=True)
class _Vocabulary:
    label: str
    """The usual column of labels."""
    headings: tuple[str, ...]
    topic: str
    """A pattern for the word that makes any other heading one of labels."""
    vague: str
    """A column that may hold labels, or something else."""
    vague_headings: tuple[str, ...]
    values: Mapping[str, str]
    hint: str
    reader: str
    """With ``model`` and ``score``: the columns of the node's export."""
    model: str
    score: str


def _meanings(**words: str) -> dict[str, str]:
    """Each of the comma-separated spellings of a value, and the value itself, to that value."""
    return {word: key for key, text in words.items() for word in (key.lower(), *text.split(", "))}


_VOCABULARY: Mapping[Task, _Vocabulary] = {
    # A bare "BI-RADS" is not among the headings: assessment categories are also numbered 1 to 4.
    "density": _Vocabulary(
        label="density",
        headings=(
            *("breast density", "density category", "bi-rads density", "density bi-rads"),
            *("acr", "acr density", "breast composition", "composition", "tissue density"),
        ),
        topic=r"densit|densidad|composition|dichte|\bacr (type|grade|class)",
        vague="category",
        vague_headings=("label",),
        values=_meanings(
            a="1, i, fat, fatty",
            b="2, ii, scattered",
            c="3, iii, heterogeneous, heterogeneously dense",
            d="4, iv, extreme, extremely dense",
        ),
        hint="one category: a, b, c or d, or 1 (a) to 4 (d)",
        reader="reader_category",
        model="model",
        score="raw_score",
    ),
    "lesion": _Vocabulary(
        label="label",
        headings=("pathology", "diagnosis", "class", "classification", "outcome"),
        topic=r"patholog|histolog|biopsy result|final diagnosis",
        vague="impression",
        vague_headings=(),
        values=_meanings(benign="b", malignant="m, malign, cancer", normal="n, no lesion"),
        hint="benign, malignant or normal (0 and 1 could mean either, and a BI-RADS assessment "
        "is not pathology)",
        reader="reader_impression",
        model="lesion_model",
        score="lesion_raw_score",
    ),
}
# What reports put around the telling word, as in BI-RADS's and the node's own sentences.
_FILLER = re.compile(
    r",? which (may obscure|lowers) .*|\b(acr|bi ?rads|type|category|density|densities|the|there"
    r"|are|is|breasts?|tissue|areas of|fibro ?glandular|almost entirely|predominantly)\b"
)
# A heading with one of these words holds a measurement, a machine's opinion or an older one.
_NOT_A_LABEL = re.compile(
    r"%|\b(percent\w*|pct|score|volum\w*|area|model|probability|raw|ai|machine|software|predicted"
    r"|prior|previous|date|number|no|id|comments?|notes?|pathologist|kind|state"
    r"|calibration)\b"
)
_STUDY_DATE = re.compile(
    r"(study|exam|examination|mammo\w*|screening|scan|imaging|acquisition|ultrasound) ?"
    r"(date|year)( ?time)?\b.*|(date|year) of (the )?(study|exam\w*|mammo\w*|screening|scan)"
)
_SIDES = _meanings(L="left, lt", R="right, rt")
_VIEWS = _meanings(
    CC="craniocaudal, cranio caudal", MLO="mediolateral oblique, medio lateral oblique"
)


@dataclass(frozen=True)
class Labels:
    """A table's labelled rows, in which ``label``, ``laterality`` and ``view`` are standard."""

    task: Task
    rows: tuple[Row, ...]
    unlabelled: tuple[int, ...]
    """The numbers of the rows that are left out because they have no label."""
    dates: Mapping[int, RowDates]
    """By the number of the row."""

    @property
    def scored(self) -> bool:
        """Whether this is the node's export, which holds the model's raw scores."""
        return _VOCABULARY[self.task].score in self.rows[0].cells


def read_labels(table: Path, task: Task) -> Labels:
    """Read and check a labels table. ``TrainingDataError`` names the row and the cause."""
    words = _VOCABULARY[task]
    export = dict.fromkeys((words.reader, words.model, words.score), ())
    rows = read_table(
        table,
        {**_COLUMNS, words.label: words.headings, words.vague: words.vague_headings, **export},
        needed=[(words.label, words.vague, words.reader), ("file", *IDENTIFIERS)],
        guess=partial(_guess, words),
    )
    if not rows:
        raise TrainingDataError("The table has no rows below its header.")
    column = _label_column(rows, words)
    labelled = [_standard(row, column, task) for row in rows if row[column]]
    if not labelled:
        raise TrainingDataError(f"No row of the table has a value under {column}.")
    unlabelled = tuple(row.number for row in rows if not row[column])
    return Labels(task, tuple(labelled), unlabelled, read_dates(labelled))


def _guess(words: _Vocabulary, heading: str) -> str | None:
    if _STUDY_DATE.fullmatch(heading):
        return "study_date"
    if re.search(words.topic, heading) and not _NOT_A_LABEL.search(heading):
        return words.label
    return None


def _label_column(rows: Sequence[Row], words: _Vocabulary) -> str:
    """The column that most surely holds people's labels."""
    headings = rows[0].cells
    if words.label in headings:
        return words.label
    # In an export, any other category is the model's own, and must never be taken for a label.
    if words.reader in headings or words.score in headings:
        if not any(row[words.reader] for row in rows):
            raise TrainingDataError(
                f"No row of the export has a value under {words.reader}. Add a column named "
                f"{words.label}, with {words.hint}."
            )
        return words.reader
    for row in rows:
        if words.vague == "category" and re.search(r"\d|\b(i+|iv|vi?)\b", row["category"].lower()):
            raise row.error(
                "the column headed category or label holds numbers, as BI-RADS assessments do. "
                "If they are densities, head it density"
            )
    return words.vague


def _standard(row: Row, column: str, task: Task) -> Row:
    words = _VOCABULARY[task]
    cells = {**row.cells, "label": _choice(row, column, words.values, words.hint)}
    if row["laterality"]:
        both = squeeze(row["laterality"]) in ("b", "both", "bilateral")
        cells["laterality"] = "" if both else _choice(row, "laterality", _SIDES, "L or R")
    if row["view"] and task == "density":
        cells["view"] = _choice(row, "view", _VIEWS, "CC or MLO")
    for name in IDENTIFIERS:
        if re.fullmatch(r"\d[.,]\d+e\+\d+", row[name], re.IGNORECASE):
            raise row.error(f"a spreadsheet has rounded {name}; save that column as text")
    return Row(row.number, cells)


def _choice(row: Row, column: str, meanings: Mapping[str, str], hint: str) -> str:
    text = unicodedata.normalize("NFKC", row[column]).casefold()
    text = re.sub(r"([.,]0+|\.)$", "", text)
    # "b - scattered" says one thing twice; "b/c" says two things.
    parts = re.split(r"\s[-\N{EN DASH}\N{EM DASH}]\s|[:()=]|(?<=^\w)[.,]\s", text)
    parts = [re.sub(r"(?<=\w)[-_](?=\w)|(?<=acr|ads)(?=\w$)", " ", part) for part in parts]
    phrases = [" ".join(_FILLER.sub(" ", part).split()) for part in parts]
    found = {meanings.get(phrase) for phrase in phrases if phrase}
    if len(found) != 1 or (meaning := found.pop()) is None:
        raise row.error(f"{column} must be {hint}")
    return meaning


def read_scores(
    labels: Labels, model: str, carry: Callable[[float, str], float | None] | None = None
) -> list[Score]:
    """The raw scores in the node's export, which must all come from the named ``model``.

    Rows without a score or with an outdated review are left out. So is a score from an earlier
    release's model, unless ``carry`` converts it, given that model's name. A study listed twice
    counts once.
    """
    words = _VOCABULARY[labels.task]
    scores: dict[object, tuple[Row, Score]] = {}
    earlier = predecessors(model, labels.task)
    outmoded = False
    for row in labels.rows:
        if not row[words.score] or row["review_outdated"].casefold() == "true":
            continue
        made_by = row.required(words.model)
        raw_score: float | None = row.real(words.score)
        if earlier.get(made_by):
            raw_score = carry(row.real(words.score), made_by) if carry else None
        if raw_score is None:
            outmoded = True
            continue
        if made_by not in (model, *earlier):
            raise row.error(
                f"its score is not from the loaded model, {model}. Load the model that made it, "
                "or keep only the rows of this one"
            )
        study = row["study_instance_uid"] or row["accession_number"]
        score = Score(
            patient=row["patient_id"] or study or row.required("patient_id"),
            raw_score=raw_score,
            carried=bool(earlier.get(made_by)),
            label=row["label"],
            scanner=row["scanner"],
            kind=row["mammogram_kind"],
        )
        first, known = scores.setdefault((score.patient, study or row.number), (row, score))
        if known != score:
            raise row.error(f"row {first.number} has the same study with another score or label")
    if outmoded and not scores:
        raise TrainingDataError(
            "Every score in the table is from an earlier release's model. Run senonode reassess, "
            "which gives those studies current scores and keeps the readers' decisions, and "
            "export again."
        )
    return [score for _, score in scores.values()]


@overload
def read_samples(table: Path, task: Literal["density"]) -> list[Sample[Mammogram]]: ...
@overload
def read_samples(table: Path, task: Literal["lesion"]) -> list[Sample[Sonogram]]: ...
def read_samples(table: Path, task: Task) -> list[Sample[Any]]:
    """The labelled plain images (PNG, JPEG, TIFF) that ``table`` names, relative to its folder."""
    return plain_samples(read_labels(table, task), table.parent)


def plain_samples(labels: Labels, folder: Path) -> list[Sample[Any]]:
    """One sample for each image that the rows name in ``folder``, whose name is their source."""
    samples = []
    source = folder.resolve().name
    for row in labels.rows:
        path, spacing = named_path(row, "file", folder), _spacing_mm(row)
        load: Any
        match labels.task:
            case "density":
                if spacing is None:
                    raise row.error("a plain mammogram needs its pixel_spacing_mm")
                side, view = row.required("laterality"), row.required("view")
                load = partial(_mammogram, row, path, spacing, side, view)
            case "lesion":
                load = partial(_sonogram, row, path, spacing)
            case _:
                assert_never(labels.task)
        study = row["study_instance_uid"] or row["accession_number"] or row["study"]
        if not study and (days := labels.dates[row.number].study):
            study = days[0][0].isoformat()
        patient = row.required("patient_id")
        samples.append(
            sample_of(
                row,
                folder,
                name=row["file"].replace("\\", "/").removeprefix("./"),
                patient=patient,
                study=f"{patient}/{study}" if study else patient,
                source=source,
                load=load,
            )
        )
    return consistent(samples)


def sample_of(row: Row, folder: Path, **fields: Any) -> Sample[Any]:
    """A sample with the row's label, fold, mask and cells, and the other ``fields`` as given."""
    fold = row.real("fold") if "fold" in row.cells else None
    if fold is not None and not fold.is_integer():
        raise row.error("fold must be a whole number")
    if row["mask"]:
        fields["mask"] = partial(_mask, row, named_path(row, "mask", folder))
    return Sample(
        label=row["label"],
        fold=None if fold is None else int(fold),
        extra={**row.cells, "row": str(row.number)},
        **fields,
    )


def consistent(samples: list[Sample[Any]]) -> list[Sample[Any]]:
    """Drop repeats of an image. ``TrainingDataError`` where two rows contradict each other."""
    images: dict[str, Sample[Any]] = {}
    patients: dict[str, Sample[Any]] = {}
    for sample in samples:
        image = images.setdefault(sample.name, sample)
        patient = patients.setdefault(sample.patient.casefold(), sample)
        for other, clash, cause in (
            (image, image.label != sample.label, "give one image different labels"),
            (image, image.patient != sample.patient, "give one image to different patients"),
            (patient, patient.patient != sample.patient, "spell a patient_id in different ways"),
            (patient, patient.fold != sample.fold, "put one patient in different folds"),
        ):
            if clash:
                rows = f"Rows {other.extra['row']} and {sample.extra['row']}"
                raise TrainingDataError(f"{rows} of the table {cause}.")
    return list(images.values())


def named_path(row: Row, column: str, folder: Path) -> Path:
    """The existing file or folder that a cell names, with either kind of slash."""
    path = folder / row.required(column).replace("\\", "/")
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises, with the name, on odd text)
        raise row.error(f"there is nothing at the path under {column}, relative to the images")
    return path


def _spacing_mm(row: Row) -> tuple[float, float] | None:
    columns = ("row_spacing_mm", "column_spacing_mm")
    if not any(row[column] for column in columns):
        if not row["pixel_spacing_mm"]:
            return None
        columns = ("pixel_spacing_mm", "pixel_spacing_mm")
    for column in columns:
        if not 0.005 <= row.real(column, "mm") <= 2:
            raise row.error(f"{column} must be in millimetres, from 0.005 to 2")
    return row.real(columns[0], "mm"), row.real(columns[1], "mm")


def _decode(row: Row, column: str, path: Path, flags: int) -> NDArray[Any]:
    try:
        # Not imread, which prints the file's name when it fails.
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except (OSError, cv2.error):
        pixels = None
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise row.error(f"its {column} is not a readable PNG, JPEG or TIFF image of 8 or 16 bits")
    return pixels


def _grey(row: Row, path: Path) -> NDArray[Any]:
    pixels = _decode(row, "file", path, cv2.IMREAD_ANYDEPTH)
    # Converters store 10, 12 or 14 bits in 16 unscaled, which would read as nearly black.
    return pixels << 16 - max(int(pixels.max()).bit_length(), 8) if pixels.itemsize == 2 else pixels


def _mammogram(
    row: Row, path: Path, spacing_mm: tuple[float, float], laterality: str, view: str
) -> Mammogram:
    return Mammogram(
        pixels=_grey(row, path),
        spacing_mm=spacing_mm,
        laterality=cast(Laterality, laterality),
        view=cast(View, view),
    )


def _sonogram(row: Row, path: Path, spacing_mm: tuple[float, float] | None) -> Sonogram:
    pixels = _grey(row, path)
    pixels = (pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    colour = _decode(row, "file", path, cv2.IMREAD_COLOR_RGB)
    is_grey = (colour == colour[..., :1]).all()
    return Sonogram(pixels=pixels, spacing_mm=spacing_mm, colour=None if is_grey else colour)


def _mask(row: Row, path: Path) -> NDArray[np.bool_]:
    levels = _decode(row, "mask", path, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR).max(axis=2)
    # JPEG leaves a faint halo, while labels numbered 1, 2, 3 must all count.
    return np.asarray(levels > levels.max() // 8)
