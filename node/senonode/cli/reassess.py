"""``senonode reassess``."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli import fetching, filters
from senonode.cli.common import ConfigFile, DataDir, operator
from senonode.errors import SetupError

if TYPE_CHECKING:
    from senonode.programme.reassessment import Summary

_MOST_NAMED = 20


def reassess(
    context: typer.Context,
    start: filters.Start = None,
    end: filters.End = None,
    category: filters.Categories = None,
    min_age: filters.MinAge = None,
    max_age: filters.MaxAge = None,
    sex: filters.Sexes = None,
    scanner: filters.Scanner = None,
    unit: filters.UnitName = None,
    patient_id: filters.PatientId = None,
    accession_number: filters.AccessionNumber = None,
    view: filters.ViewName = None,
    reviewed: filters.Reviewed = None,
    latest: filters.Latest = False,
    send: Annotated[
        bool, typer.Option("--send", help="Send the results to the destinations that lack them.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the changes.")] = False,
    archive: fetching.ArchiveName = None,
    method: fetching.RetrievalMethod = "move",
    per_hour: fetching.PerHour = 600,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Apply the present model and calibration to stored studies. Run it again to resume.

    Readers' decisions are kept, and nothing is sent without --send.
    """
    from rich.console import Console
    from rich.progress import Progress

    from senonode.config import load_settings
    from senonode.programme.archive import Archive
    from senonode.programme.backfill import Fetcher
    from senonode.programme.handover import Handover
    from senonode.programme.reassessment import Reassessment
    from senonode.records.audit import record_access
    from senonode.records.database import Database
    from senonode.records.spool import Spool

    selection = filters.selection_of(context)
    fetching.prepare_process()
    # Rescoring makes small objects so fast that collecting at the usual rate takes a third of it.
    gc.set_threshold(100_000)
    settings = load_settings(config, data_dir=data_dir)
    source = Archive.named(settings, archive) if archive else None
    with suppress(SetupError):
        source = source or Archive.named(settings, None)
    errors = Console(stderr=True)
    with Database.open(settings) as database:
        filters.explain_gaps(database, selection)
        run = Reassessment(settings, database, send=send, dry_run=dry_run)
        if not (config or os.environ.get("SENONODE_CONFIG")) and run.would_drop_a_calibration():
            raise SetupError(
                "Stored results were made with a calibration, which this would take off them. "
                "Name the node's settings with --config."
            )
        chosen = run.choose(selection)
        if not dry_run:
            action = "reassessed-and-sent" if send else "reassessed"
            record_access(database, operator(), action, chosen, detail=selection.describe())
        fetcher = None
        if source:
            fetcher = Fetcher(settings, database, Spool.open(settings), source, method, per_hour)
        try:
            with Progress(console=errors, disable=not errors.is_terminal) as bar:
                advance = partial(bar.advance, bar.add_task("Reassessing", total=len(chosen)))
                run.rescore(chosen, advance)
                Handover(run, fetcher, advance).finish()
        finally:
            print(*_in_words(run.summary, dry_run=dry_run), sep="\n")
    failures = list(run.summary.failures.items())
    for number, why in failures[:_MOST_NAMED]:
        print(f"Study {number}: {why}", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)


def _in_words(summary: "Summary", *, dry_run: bool) -> Iterator[str]:
    from senonode.domain.topics import TOPICS

    sources = summary.sources
    yield (
        f"{'To reassess' if dry_run else 'Reassessed'}: {sources.total()} "
        f"({sources['scores']} from stored scores, {sources['spool']} from the spool, "
        f"{sources['archive']} from the archive). Up to date: {summary.up_to_date}."
    )
    yield f"Changes in the software's category or band: {summary.changes.total()}."
    for (topic, before, after), count in sorted(summary.changes.items()):
        yield f"  {TOPICS[topic].title}, {before} to {after}: {count}"
    yield f"{'To send' if dry_run else 'Queued for sending'}: {summary.sent}."
    if dry_run and (unread := sources["spool"] + sources["archive"]):
        yield f"Not in these counts, until their images are read again: {unread}."
    if summary.busy:
        yield f"Left for another run, as the node was working on them: {summary.busy}."
    if summary.failures:
        yield f"Failed: {len(summary.failures)}."
