"""Going through a site's images, with an account of those that cannot be used."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from senometry.errors import TrainingDataError, UnusableImageError
from senometry.training.cohort import fingerprint
from senometry.training.report import Table
from senometry.training.samples import Progress, Sample, no_progress

Returned = TypeVar("Returned")

_ROWS_SHOWN = 8
_THREADS = min(os.cpu_count() or 1, 4)


@dataclass
class Omissions:
    """What was left out: for each cause, the table's row of every omission, or ``""``."""

    rows: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    damaged: bool = False
    """Whether a file could not be read at all."""

    def add(self, cause: str, row: object = "") -> None:
        """Note one omission, with its row of the table if it has one."""
        self.rows[cause[0].upper() + cause[1:].rstrip(".")].append(str(row))

    def tables(self) -> list[Table]:
        """One table, or none if nothing was left out."""
        lines = []
        for cause, rows in sorted(self.rows.items(), key=lambda item: -len(item[1])):
            named = [str(row) for row in sorted({int(row) for row in rows if row})]
            shown = named if len(named) <= _ROWS_SHOWN else [*named[:_ROWS_SHOWN], "..."]
            lines.append((cause, f"{len(rows):,}", ", ".join(shown)))
        return [Table("Left out", ("Cause", "Count", "Rows of the table"), lines)] if lines else []

    def summary(self) -> str:
        """The causes and their counts, to follow a sentence; empty if nothing was left out."""
        causes = "".join(f"\n  {cause} ({len(rows):,})" for cause, rows in self.rows.items())
        return f" Left out:{causes}" if causes else ""

    def nothing_left(self) -> TrainingDataError:
        """The error to raise when everything was left out."""
        return TrainingDataError(f"Nothing is left to work on.{self.summary()}")


@dataclass(frozen=True, eq=False)
class Surveyed:
    """A sample whose image can be loaded."""

    sample: Sample[Any]
    fingerprint: str
    spacing_mm: tuple[float, float] | None


@dataclass(frozen=True)
class Run:
    """What a whole command shares."""

    progress: Progress = no_progress
    omissions: Omissions = field(default_factory=Omissions)

    def each(
        self, stage: str, samples: Sequence[Sample[Any]], work: Callable[[Sample[Any]], Returned]
    ) -> list[Returned]:
        """``work`` on every sample, in order. Unusable ones are noted and left out."""

        def attempt(sample: Sample[Any]) -> Returned | UnusableImageError:
            try:
                return work(sample)
            except UnusableImageError as error:
                # A traceback would keep the image in memory.
                return UnusableImageError(str(error))

        results = []
        self.progress(stage, 0, len(samples))
        threads = ThreadPoolExecutor(_THREADS)
        try:
            for done, result in enumerate(threads.map(attempt, samples)):
                if isinstance(result, UnusableImageError):
                    self.omissions.add(f"{stage}: {result}", samples[done].extra.get("row", ""))
                else:
                    results.append(result)
                self.progress(stage, done + 1, len(samples))
        finally:
            threads.shutdown(cancel_futures=True)
        return results

    def survey(self, samples: Sequence[Sample[Any]]) -> list[Surveyed]:
        """Load every image once, so that a bad one shows before the long work begins."""
        found = self.each("Checking images", samples, _survey)
        if not found:
            raise self.omissions.nothing_left()
        return found


def _survey(sample: Sample[Any]) -> Surveyed:
    image = sample.load()
    if sample.mask and sample.mask().shape != image.pixels.shape:
        row = sample.extra.get("row", "?")
        raise TrainingDataError(f"Row {row} of the table: the mask is not the size of the image.")
    return Surveyed(sample, fingerprint(image.pixels), image.spacing_mm)
