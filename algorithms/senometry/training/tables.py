"""Tables as people save them: CSV with any separator, or a workbook, with titles and gaps.

Messages name the row and the column, never a cell's content, which may identify a patient.
"""

import csv
import io
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from senometry.errors import TrainingDataError

Spellings = Mapping[str, Sequence[str]]
"""For each column, the other headings that may stand for it."""
Guess = Callable[[str], str | None]
"""From the ``words_of`` a heading that has no known spelling, to the column it seems to be."""

MAX_MEGABYTES = 256
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_END = "\N{SYMBOL FOR END OF TEXT}"
_NO_VALUE = ("n/a", "#n/a", "nan", "null", "-")


@dataclass(frozen=True)
class Row:
    """A row's number, as a spreadsheet shows it, and its cells. An absent value is ``""``."""

    number: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: str) -> TrainingDataError:
        """The error to raise for a fault in this row."""
        return TrainingDataError(f"Row {self.number} of the table: {cause}.")

    def required(self, column: str) -> str:
        """A cell's text. ``TrainingDataError`` if it is empty or the table has no such column."""
        if column not in self.cells:
            raise TrainingDataError(f"The table needs a column named {column}.")
        if not self[column]:
            raise self.error(f"{column} is empty")
        return self[column]

    def real(self, column: str, unit: str = "") -> float:
        """A finite number, with a decimal point or comma, and perhaps ``unit`` after it."""
        text = self.required(column).casefold().removesuffix(unit)
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is not a number" + (f" in {unit}" if unit else ""))
        return value


def squeeze(text: str) -> str:
    """Only letters, digits and %, in lower case: ``Patient ID`` and ``patient_id`` are alike."""
    return words_of(text).replace(" ", "")


def words_of(heading: str) -> str:
    """A heading as words in lower case: ``ExamDate`` and ``exam_date`` give ``exam date``."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading))
    return " ".join(re.findall(r"[^\W_]+|%", parted.casefold()))


def read_table(
    path: Path, spellings: Spellings, needed: Sequence[Sequence[str]], guess: Guess
) -> list[Row]:
    """The rows below the header, which is the first row with a column of each ``needed`` group.

    Columns in ``spellings`` take their standard names; so does one that ``guess`` names, if no
    column is spelled so. Others keep their headings. Raises ``TrainingDataError``.
    """
    try:
        if path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise TrainingDataError(f"The table is larger than {MAX_MEGABYTES} MB.")
        workbook = path.suffix.lower() in _WORKBOOKS
        sheets = _sheets(path) if workbook else _readings(path)
        found = [
            (header, sheet)
            for sheet in sheets
            if (header := _find_header(sheet(), spellings, needed, guess)) is not None
        ]
        if not found:
            wanted = ", and one named ".join(" or ".join(group) for group in needed)
            raise TrainingDataError(f"The table has no header row with a column named {wanted}.")
        if workbook and len(found) > 1:
            raise TrainingDataError("Several sheets of the workbook hold labels. Keep only one.")
        header, sheet = max(found, key=lambda pair: len(pair[0].cells))
        return list(_rows(sheet(), header))
    except OSError as error:
        raise TrainingDataError(f"The table cannot be read: {error.strerror}.") from None
    except CalamineError as error:
        raise TrainingDataError(
            f"The table is damaged, has a password, or is no workbook despite its name: {error}."
        ) from None
    except UnicodeError:
        raise TrainingDataError("The table's text is damaged. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise TrainingDataError(f"The table is damaged: {error}.") from None


_Sheet = Callable[[], Iterable[Sequence[object]]]


@dataclass(frozen=True)
class _Header:
    number: int
    cells: Sequence[str]
    names: Sequence[str]


def _sheets(path: Path) -> list[_Sheet]:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        merges = path.suffix.lower() != ".ods"
        sheets = [book.get_sheet_by_name(n, load_merged_cells=merges) for n in book.sheet_names]
    grids = [sheet.to_python(skip_empty_area=False) for sheet in sheets]
    for sheet, grid in zip(sheets, grids, strict=True):
        # A cell merged down over a patient's rows is stored in the first alone.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for line in grid[top + 1 : bottom + 1]:
                line[left : left + 1] = grid[top][left : left + 1]
    return [grid.copy for grid in grids]


def _readings(path: Path) -> list[_Sheet]:
    """The text split by each separator. The header's names show which one is right."""
    # Accents that Excel saved in another encoding matter only in a file name, which is checked.
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="surrogateescape")
    if "\0" in text:
        raise TrainingDataError(
            "The table is not text. If it is a workbook, its name must end in .xlsx, .xls or .ods."
        )
    return [partial(_split, text, separator) for separator in _SEPARATORS]


def _split(text: str, separator: str) -> Iterable[list[str]]:
    lines = io.StringIO(f"{text}\n{_END}", newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for number, cells in enumerate(reader, 1):
        # An open quotation mark swallows the rows that follow it, and with them the end mark.
        if cells and cells[-1].endswith(f"\n{_END}"):
            raise Row(number, {}).error("a quotation mark is not closed")
        if cells != [_END]:
            yield cells


def _text(cell: object) -> str:
    # Up to here a float holds every digit of an id; beyond, the exponent shows that it does not.
    if isinstance(cell, float):
        return f"{cell:.15g}"
    # A leading apostrophe is how spreadsheets are told that a cell is text.
    text = str(cell).strip().removeprefix("'")
    return "" if text.casefold() in _NO_VALUE else text


def _find_header(
    lines: Iterable[Sequence[object]],
    spellings: Spellings,
    needed: Sequence[Sequence[str]],
    guess: Guess,
) -> _Header | None:
    standard = {squeeze(word): name for name, words in spellings.items() for word in words}
    exact = {squeeze(name): name for name in spellings}
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), 1):
        cells = [_text(cell) for cell in line]
        # A column under its standard name settles which of several candidates is meant.
        settled = {exact[key] for cell in cells if (key := squeeze(cell)) in exact}
        known = {key: name for key, name in standard.items() if name not in settled} | exact
        names = [known.get(squeeze(cell), cell) for cell in cells]
        spelled = set(names) & set(spellings)
        for place, name in enumerate(names):
            if name not in spellings and (seeming := guess(words_of(name))):
                names[place] = name if seeming in spelled else seeming
        if all(set(group) & set(names) for group in needed):
            for name in spellings:
                if len(places := [str(i) for i, n in enumerate(names, 1) if n == name]) > 1:
                    raise Row(number, {}).error(
                        f"columns {' and '.join(places)} could each be {name}; rename all but one"
                    )
            return _Header(number, cells, names)
    return None


def _rows(lines: Iterable[Sequence[object]], header: _Header) -> Iterable[Row]:
    for number, line in itertools.islice(enumerate(lines, 1), header.number, None):
        cells = [_text(cell) for cell in line]
        if not any(cells) or cells == header.cells:
            continue
        row = Row(number, dict(itertools.zip_longest(header.names, cells, fillvalue="")))
        if any(cells[len(header.names) :]):
            raise row.error("it has more cells than the header; is a decimal comma unquoted?")
        yield row
