"""What ``analyze`` prints: results on standard output, trouble and progress on standard error."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.padding import Padding
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from senonode.batch.analysis import StudyResult
from senonode.batch.catalogue import display_name
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.statement import Statement
from senonode.reports import wording

_LONG_RUN_SECONDS = 2
_STYLES = {"analysed": "green", "used": "green", "skipped": "yellow", "failed": "bold red"}


class Printer:
    """A context manager. ``troubles`` counts what could not be read or analysed."""

    def __init__(self, *, as_json: bool) -> None:
        self.troubles = 0
        self._as_json = as_json
        self._studies = 0
        self._statuses = Counter[str]()
        self._began = time.monotonic()
        # Piped lines are never wrapped, so that they can be searched.
        self._out = Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)
        self._progress = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not sys.stderr.isatty(),
        )
        self._drawn = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_progress()

    def stage(self, description: str, total: int) -> Callable[[], None]:
        """Begin a stage. Call what is returned after each step of it."""
        for finished in self._progress.task_ids:
            self._progress.remove_task(finished)
        task = self._progress.add_task(description, total=total)

        def advance() -> None:
            self._progress.advance(task)
            now = time.monotonic()
            if now - self._began > _LONG_RUN_SECONDS and now - self._drawn > 0.1:
                self._drawn = now
                self._progress.start()
                self._progress.refresh()

        return advance

    def complain(self, name: str, cause: str) -> None:
        """Say on standard error what is wrong with a file or folder."""
        self.troubles += 1
        self._hide_progress()
        print(f"senonode: {name}: {cause}", file=sys.stderr)

    def show(self, result: StudyResult) -> None:
        """Print one study, and complain of what failed in it."""
        self._studies += 1
        self._hide_progress()
        if assessment := result.assessment:
            if self._as_json:
                reports = {"reports": [str(path) for path in result.reports]}
                print(json.dumps(assessment.model_dump(mode="json") | reports), flush=True)
            else:
                self._describe(assessment, result.reports)
            for image in assessment.images:
                self._statuses[image.status] += 1
                if image.status == "failed" and image.reason:
                    self.complain(image.name, image.reason.message)
            if assessment.alarm:
                self.complain(result.first_file, f"ALARM. {assessment.alarm.message}")
        if result.error:
            self.complain(result.first_file, result.error)

    def conclude(self) -> None:
        """Print the totals."""
        self._hide_progress()
        if not self._studies and not self.troubles:
            self.complain("nothing to analyse", "No DICOM file was found.")
        if self._studies and not self._as_json:
            studies = f"{self._studies} {'study' if self._studies == 1 else 'studies'}"
            tally = ", ".join(f"{self._statuses[s]} {s}" for s in _STYLES if self._statuses[s])
            trouble = f" {wording.count(self.troubles, 'error')}." if self.troubles else ""
            self._out.print(Text(f"{studies}. Files: {tally or 'none assessed'}.{trouble}"))
            self._out.print(Text(wording.NOTICE, "dim"))

    def _hide_progress(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
            self._drawn = 0

    def _describe(self, assessment: Assessment, reports: tuple[Path, ...]) -> None:
        date = assessment.subject.study_date
        title = f"Study {assessment.study_instance_uid}" + (f" of {date}" if date else "")
        self._out.print(Text(title, "bold"))
        lines = []
        if assessment.alarm:
            lines.append(Text(f"ALARM. {assessment.alarm.message}", "bold red"))
        elif not assessment.topics:
            lines.append(Text("Nothing to assess."))
        for topic in assessment.topics:
            statement = Statement(topic=topic, assessment=assessment)
            lines.append(Text(wording.conclusion(statement), "bold cyan"))
            for part in (wording.cautions, wording.details, wording.remarks):
                lines += map(Text, part(statement))

        table = Table(box=None, header_style="dim", pad_edge=False)
        table.add_column("File", overflow="fold")
        table.add_column("Image", no_wrap=True)
        table.add_column("Status", no_wrap=True)
        table.add_column("Result")
        for image in assessment.images:
            status = Text(image.status, _STYLES[image.status])
            table.add_row(Text(image.name), _label(image), status, Text(_result(image)))
        written = [Text(f"Wrote {display_name(path)}", "dim") for path in reports]
        blocks: list[Text | Table] = [*lines, table, *written]
        for block in blocks:
            self._out.print(Padding.indent(block, 2))
        self._out.print()


def _label(image: ImageOutcome) -> str:
    view = image.view.view if image.view else None
    frame = f"frame {image.frame_number}" if image.frame_number else None
    kind = "synthetic" if image.synthetic else None
    return " ".join(filter(None, (image.laterality, view, kind, frame)))


def _result(image: ImageOutcome) -> str:
    if image.reason:
        return f"{image.reason.message} ({image.reason.code})"
    if image.view:
        return f"density {image.view.density.category}, score {image.view.density.score:.2f}"
    if image.scan:
        found = [
            f"BI-RADS {lesion.band}, {wording.chance(lesion.probability)}"
            + (f", {lesion.size.long_axis_mm:.0f} mm" if lesion.size else "")
            for lesion in image.scan.lesions
        ]
        return "; ".join(found) or "no lesion outlined"
    return "a reader's outline"
