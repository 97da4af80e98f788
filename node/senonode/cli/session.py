"""What ``train``, ``evaluate`` and ``calibrate`` share: input, progress bars and printing."""

import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NoReturn, Self

import typer
from pydantic import ValidationError
from rich import box, progress, table
from rich.console import Console

from senometry.errors import TrainingDataError
from senometry.training.density_method import DensityMethod
from senometry.training.labels import Labels, read_labels
from senometry.training.lesion_method import LesionMethod
from senometry.training.method import Method
from senometry.training.report import Section
from senometry.training.samples import Sample
from senometry.training.site import Choice
from senometry.training.survey import Run
from senonode.batch.sitedata import NoImagesError, site_samples
from senonode.batch.stored import StoredResults
from senonode.config import load_settings
from senonode.domain.text import printable
from senonode.domain.topics import Topic
from senonode.errors import SetupError
from senonode.logs import configure_logging
from senonode.records.database import Database

_SENOMETRY = logging.getLogger("senometry")
_METHODS: Mapping[Topic, type[Method]] = {"density": DensityMethod, "lesion": LesionMethod}


class Session:
    """One command's table and settings. As a context manager, it shows the progress bars."""

    def __init__(
        self,
        topic: Topic,
        labels: Path | None,
        images: Path | None,
        config: Path | None,
        data_dir: Path | None = None,
    ) -> None:
        if images and data_dir:
            raise SetupError("Give either IMAGES, or --data-dir for stored results, not both.")
        # Libraries quote header values in their warnings, so only senometry's own are shown.
        configure_logging()
        self._settings = load_settings(config, data_dir=data_dir)
        self._analysis = self._settings.analysis
        self._images, self._asked_for_records = images, data_dir is not None
        self._folder = images or (labels.parent if labels else Path())
        self.method = _METHODS[topic]()
        self.labels = read_labels(labels, topic) if labels else None
        self.run = self._new_run()
        self._open = ExitStack()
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
        self._open.close()
        _SENOMETRY.removeHandler(self._notes)
        if not self._bars.disable:
            self._bars.stop()

    def samples(self, without: Path | None = None) -> list[Sample[Any]]:
        """The images that the table names."""
        assert self.labels
        return site_samples(self.labels, self._folder, self._analysis.limits, self.run, without)

    def evidence(self, *, calibrating: bool) -> list[Sample[Any]] | StoredResults:
        """The images, if any are named or lie beside the table; else the node's stored results."""
        if self.labels is None or self._asked_for_records:
            return self._stored(calibrating)
        if self._images or any(row["file"] for row in self.labels.rows):
            return self.samples()
        try:
            # The node's own spool holds only the last few days' images.
            return self.samples(without=self._settings.data_dir)
        except NoImagesError as no_images:
            self.run = self._new_run()
            try:
                return self._stored(calibrating)
            except SetupError as no_records:
                raise TrainingDataError(f"{no_images}\n{no_records}") from None

    def export(self) -> Labels | None:
        """The table, if it is the node's export and nothing better than its scores was named."""
        named = self._images or self._asked_for_records
        return self.labels if self.labels and self.labels.scored and not named else None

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
            for each in section.tables:
                grid = table.Table(
                    *each.headings, box=box.SIMPLE_HEAD, show_header=bool(each.headings)
                )
                for row in each.rows:
                    grid.add_row(*map(printable, row))
                console.print(f"\n{each.caption}", grid)
        for note, times in Counter(record.getMessage() for record in self._notes.buffer).items():
            console.print(note if times == 1 else f"{note} ({times} times)", style="yellow")
        if closing:
            console.print(closing, soft_wrap=True)
        if settings:
            console.print(f"To use it, put this in the node's settings:\n\n[{self.method.task}]")
            for key, value in settings.items():
                if value:
                    text = str(value.resolve() if isinstance(value, Path) else value)
                    console.print(f"{key} = {json.dumps(text, ensure_ascii=False)}", soft_wrap=True)
        raise typer.Exit(1 if self.run.omissions.damaged else 0)

    def _stored(self, calibrating: bool) -> StoredResults:
        return StoredResults(
            database=self._open.enter_context(Database.open(self._settings)),
            topic=self.method.task,
            labels=self.labels,
            raw_scores_suffice=calibrating,
        )

    def _new_run(self) -> Run:
        run = Run(self._advance)
        for number in self.labels.unlabelled if self.labels else ():
            run.omissions.add("The row has no label", number)
        return run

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
