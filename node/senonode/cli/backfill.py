"""``senonode backfill``."""

import logging
import os
import sys
import time
from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir
from senonode.errors import SenonodeError, SetupError

if TYPE_CHECKING:
    from senonode.config import DicomDestination, Settings


class Retrieval(StrEnum):
    move = "move"
    get = "get"


class Modality(StrEnum):
    MG = "MG"
    US = "US"


def backfill(
    start: Annotated[str, typer.Option("--from", metavar="DATE", help="The first study date.")],
    end: Annotated[str, typer.Option("--to", metavar="DATE", help="The last study date.")],
    archive: Annotated[
        str | None,
        typer.Option(
            "--archive",
            "--pacs",
            metavar="AE@HOST:PORT",
            help="The PACS to ask, or the name of a destination.",
            show_default="the only DICOM destination",
        ),
    ] = None,
    method: Annotated[
        Retrieval, typer.Option(help="C-MOVE to the node, or C-GET.")
    ] = Retrieval.move,
    modality: Annotated[
        list[Modality] | None,
        typer.Option(case_sensitive=False, help="May be repeated.", show_default="MG"),
    ] = None,
    per_hour: Annotated[float, typer.Option(min=1, help="The most studies to fetch.")] = 600,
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
    from senonode.intake.receiver import Receiver
    from senonode.logs import configure_logging
    from senonode.programme import ledger
    from senonode.programme.archive import Archive, RetrieveError
    from senonode.programme.search import StudySearch
    from senonode.records import retention
    from senonode.records.database import Database
    from senonode.records.spool import Spool

    try:
        first, last = first_day(start), last_day(end)
    except ValueError as error:
        raise SetupError(str(error)) from None
    if first > last:
        raise SetupError("--from is after --to.")
    os.umask(0o077)
    configure_logging(logging.WARNING)
    settings = load_settings(config, data_dir=data_dir)
    source = Archive(settings.ae_title, _server(settings, archive))
    modalities = [each.value for each in modality or [Modality.MG]]
    errors = Console(stderr=True)
    with Database.open(settings) as database:
        with errors.status("Searching"), source.finder() as find:
            search = StudySearch(find)
            found = dict.fromkeys(
                uid for each in modalities for uid in search.studies(each, first, last)
            )
        for day in sorted(search.incomplete_days):
            print(f"The PACS would not list all studies of {day}.", file=sys.stderr)
        wanted = ledger.still_to_fetch(database, found, silent=not send_reports)
        print(f"{len(found)} studies found, {len(wanted)} to fetch.", flush=True)
        if dry_run:
            raise typer.Exit(int(bool(search.incomplete_days)))

        spool = Spool.open(settings)
        receiver = Receiver(settings, database, spool) if method == "get" else None
        room_mb = settings.reserve_mb + retention.ROOM_FOR_LIVE_WORK_MB
        heartbeat = timedelta(seconds=settings.failover_seconds)
        failures, next_at = 0, 0.0
        for uid in track(wanted, "Fetching", console=errors, disable=not errors.is_terminal):
            time.sleep(max(0, next_at - time.monotonic()))
            while True:
                if not ledger.node_is_running(database, heartbeat):
                    raise SetupError("No node is running on these records. Start senonode serve.")
                if ledger.node_has_room(database):
                    break
                time.sleep(0.2)
            retention.make_room(database, spool, room_mb)
            if spool.free_mb() < room_mb / 5:
                raise SenonodeError("The disk is too full to backfill. Make room, then resume.")
            next_at = time.monotonic() + 3600 / per_hour
            ledger.request(database, uid, silent=not send_reports)
            try:
                source.retrieve(uid, modalities, receiver)
            except RetrieveError as error:
                failures += 1
                print(f"Study {uid!r}: {error}", file=sys.stderr)
            else:
                ledger.finish(database, uid)
    print(f"{len(wanted) - failures} fetched, {failures} failed.")
    raise typer.Exit(int(bool(failures or search.incomplete_days)))


def _server(settings: "Settings", choice: str | None) -> "DicomDestination":
    from senonode.config import DicomDestination, Peer

    known = {name: d for name, d in settings.routes.items() if isinstance(d, DicomDestination)}
    if choice is None:
        if len(known) != 1:
            raise SetupError("Name the PACS to ask with --archive AE@HOST:PORT.")
        return next(iter(known.values()))
    try:
        return known.get(choice) or DicomDestination(name="archive", address=Peer.parse(choice))
    except ValueError as error:
        raise SetupError(f"--archive: {error}") from None
