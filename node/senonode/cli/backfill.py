"""``senonode backfill``."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from senonode.cli import fetching
from senonode.cli.common import ConfigFile, DataDir
from senonode.errors import SetupError


class ModalityChoice(StrEnum):
    """The modalities that can be fetched."""

    MG = "MG"
    US = "US"


def backfill(
    start: Annotated[str, typer.Option("--from", metavar="DATE", help="The first study date.")],
    end: Annotated[str, typer.Option("--to", metavar="DATE", help="The last study date.")],
    archive: fetching.ArchiveName = None,
    method: fetching.RetrievalMethod = "move",
    modality: Annotated[
        list[ModalityChoice] | None,
        typer.Option(case_sensitive=False, help="May be repeated.", show_default="MG"),
    ] = None,
    per_hour: fetching.PerHour = 600,
    send_reports: Annotated[
        bool, typer.Option("--send-reports", help="Send reports for these old studies.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the studies.")] = False,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Fetch past studies from the PACS for a running node to assess. Run it again to resume."""
    from rich.console import Console
    from rich.progress import track

    from senonode.config import load_settings
    from senonode.domain.dates import first_day, last_day
    from senonode.domain.text import printable
    from senonode.domain.topics import TOPICS
    from senonode.programme.archive import Archive, RetrieveError
    from senonode.programme.backfill import Fetcher
    from senonode.records.database import Database
    from senonode.records.spool import Spool

    try:
        first, last = first_day(start), last_day(end)
    except ValueError as error:
        raise SetupError(str(error)) from None
    if first > last:
        raise SetupError("--from is after --to.")
    fetching.prepare_process()
    settings = load_settings(config, data_dir=data_dir)
    source = Archive.named(settings, archive)
    asked = modality or [ModalityChoice.MG]
    modalities = [topic.modality for topic in TOPICS.values() if topic.modality in asked]
    errors = Console(stderr=True)
    with Database.open(settings) as database:
        spool = Spool.open(settings)
        fetcher = Fetcher(settings, database, spool, source, method, per_hour)
        with errors.status("Searching"):
            survey = fetcher.survey(first, last, modalities, "all" if send_reports else "none")
        for day in survey.incomplete_days:
            print(f"The PACS would not list all studies of {day}.", file=sys.stderr)
        print(f"{survey.found} studies found, {len(survey.wanted)} to fetch.", flush=True)
        if survey.barred:
            print(f"{survey.barred} left out, as withdrawn or erased here.", flush=True)
        if dry_run:
            raise typer.Exit(1 if survey.incomplete_days else 0)

        fetcher.remember(survey.whole)
        fetched = failed = 0
        try:
            for wanted in track(
                survey.wanted, "Fetching", console=errors, disable=not errors.is_terminal
            ):
                try:
                    fetcher.fetch(wanted)
                    fetched += 1
                except RetrieveError as error:
                    failed += 1
                    print(f"Study {printable(wanted.listing.uid)}: {error}", file=sys.stderr)
        finally:
            print(f"{fetched} fetched, {failed} failed.")
    raise typer.Exit(1 if failed or survey.incomplete_days else 0)
