"""What ``train``, ``evaluate`` and ``calibrate`` share: input, progress bars and printing."""

import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NoReturn, Self

import typer
from pydantic import ValidationError
from rich import box, progress
from rich.console import Console
from rich.table import Table

from senometry.modelfiles import Task
from senometry.training.density_method import DensityMethod
from senometry.training.labels import read_labels
from senometry.training.lesion_method import LesionMethod
from senometry.training.report import Section
from senometry.training.samples import Sample
from senometry.training.site import Choice
from senometry.training.survey import Run
from senonode.batch.sitedata import site_samples
from senonode.config import load_settings
from senonode.errors import SetupError
from senonode.logs import configure_logging

_SENOMETRY = logging.getLogger("senometry")


class Session:
    """One command's table and settings. As a context manager, it shows the progress bars."""

    def __init__(self, task: Task, table: Path, images: Path | None, config: Path | None) -> None:
        # Libraries quote header values in their warnings, so only senometry's own are shown.
        configure_logging()
        self._analysis = load_settings(config).analysis
        self._folder = images or table.parent
        self.method = DensityMethod() if task == "density" else LesionMethod()
        self.labels = read_labels(table, task)
        self.run = Run(self._advance)
        for number in self.labels.unlabelled:
            self.run.omissions.add("The row has no label", number)
        self._notes = BufferingHandler(capacity=sys.maxsize)
        self._stages: dict[str, progress.TaskID] = {}
        self._bars = progress.Progress(
            *progress.Progress.get_default_columns(),
            progress.MofNCompleteColumn(),
            console=Console(stderr=True),
            disable=not sys.stderr.isatty(),
        )

    def __enter__(self) -> Self:
        _SENOMETRY.setLevel(logging.WARNING)
        _SENOMETRY.addHandler(self._notes)
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        _SENOMETRY.removeHandler(self._notes)
        if not self._bars.disable:
            self._bars.stop()

    def samples(self) -> list[Sample[Any]]:
        return site_samples(self.labels, self._folder, self._analysis.limits, self.run)

    def choice(
        self, assume_new: bool, model: Path | None, classifier: str | None, calibration: Path | None
    ) -> Choice:
        """The node's model under the flags. Its calibration does not fit another model."""
        options = getattr(self._analysis, self.method.task)
        try:
            chosen = type(options)(
                model=model or options.model,
                classifier=classifier or options.classifier,
                calibration=calibration or (None if model or classifier else options.calibration),
            )
        except ValidationError as error:
            raise SetupError(f"--classifier: {error.errors()[0]['msg']}.") from None
        return Choice(**dict(chosen), assume_new=assume_new)

    def conclude(
        self,
        sections: Sequence[Section],
        closing: str = "",
        settings: Mapping[str, Path | str | None] | None = None,
    ) -> NoReturn:
        """Print the result, and the ``settings`` that make the node use it, and exit."""
        # Text from a table or a header is never markup, and piped lines are never wrapped.
        width = None if sys.stdout.isatty() else 10_000
        console = Console(markup=False, emoji=False, highlight=False, width=width)
        for section in sections:
            console.print(section.title, style="bold")
            if section.warning:
                console.print(section.warning, style="yellow")
            for paragraph in section.paragraphs:
                console.print(paragraph)
            for table in section.tables:
                grid = Table(*table.headings, box=box.SIMPLE_HEAD, show_header=bool(table.headings))
                for row in table.rows:
                    grid.add_row(*("".join(filter(str.isprintable, cell)) for cell in row))
                console.print(f"\n{table.caption}", grid)
        for note, times in Counter(record.getMessage() for record in self._notes.buffer).items():
            console.print(note + f" ({times} times)" * (times > 1), style="yellow")
        if closing:
            console.print(closing, soft_wrap=True)
        if settings:
            console.print(f"To use it, put this in the node's settings:\n\n[{self.method.task}]")
            for key, value in settings.items():
                if value:
                    text = str(value.resolve() if isinstance(value, Path) else value)
                    console.print(f"{key} = {json.dumps(text, ensure_ascii=False)}", soft_wrap=True)
        raise typer.Exit(1 if self.run.omissions.damaged else 0)

    def _advance(self, stage: str, done: int, total: int) -> None:
        if stage not in self._stages:
            self._stages[stage] = self._bars.add_task(stage)
            if self._bars.disable:
                print(f"{stage}...", file=sys.stderr)
        self._bars.update(self._stages[stage], completed=done, total=total)


def check_writable(path: Path) -> None:
    """Make the folder for ``path`` now, so that long work does not end in a failed write."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot make the folder {path.parent}: {error.strerror}.") from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise SetupError(f"There is no permission to write {path}.")


def check_new(path: Path) -> None:
    """Past reports name a model or calibration and a node may be using it, so none is replaced."""
    if path.exists():
        raise SetupError(f"{path} exists already. Give another --out.")
    check_writable(path)
