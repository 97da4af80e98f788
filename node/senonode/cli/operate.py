"""``senonode status``, ``retry``, ``backup``, ``restore`` and ``move-records``."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir, operator
from senonode.errors import SetupError

if TYPE_CHECKING:
    from senonode.records.status import Status

BackupFile = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]


def status(
    data_dir: DataDir = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    limit: Annotated[int, typer.Option(min=0, help="The most problems of each kind.")] = 20,
    config: ConfigFile = None,
) -> None:
    """Show the queues, and what was skipped, withheld, refused or failed, with the reasons."""
    from senonode.config import load_settings
    from senonode.records.database import Database
    from senonode.records.status import status

    settings = load_settings(config, data_dir=data_dir)
    with Database.open(settings) as database, database.read() as session:
        found = status(session, settings, limit)
    if as_json:
        print(found.model_dump_json())
    else:
        _show(found)


def retry(
    data_dir: DataDir = None,
    study: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=2**31 - 1, help="Only this study, by its number."),
    ] = None,
    destination: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the deliveries to this destination.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="NEW", help="The name that --destination now has in the settings."),
    ] = None,
    drop: Annotated[
        bool, typer.Option("--drop", help="Cancel what is owed to --destination, which is gone.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Take up failed analyses and undelivered reports again."""
    from senonode.config import load_settings
    from senonode.records import destinations, outbox, studies
    from senonode.records.audit import AuditEvent
    from senonode.records.database import Database
    from senonode.records.tables import Delivery, Study

    if (to or drop) and (not destination or study is not None or (to and drop)):
        raise SetupError("Give either --to or --drop, with --destination and without --study.")
    settings = load_settings(config, data_dir=data_dir)
    with Database.open(settings) as database, database.write() as session:
        if study is not None and session.get(Study, study) is None:
            raise SetupError(f"There is no study {study}.")
        known = destinations.known_names(session, settings)
        if destination and drop:
            dropped = destinations.drop(session, settings, destination)
            detail = f"Dropped {dropped} deliveries to {destination}."
        else:
            detail = ""
            if destination and to:
                destinations.rename(session, settings, destination, to)
                destination, detail = to, f"Renamed {destination} to {to}. "
            if destination and destination not in known:
                raise SetupError(destinations.way_out(destination))
            bound_for = Delivery.destination.in_([destination] if destination else known)
            about = [Delivery.study_id == study] if study else []
            deliveries = outbox.retry(session, bound_for, *about)
            wanted = [Study.id == study] if study else []
            analyses = 0 if destination else studies.retry(session, *wanted)
            detail += f"Queued {analyses} studies and {deliveries} deliveries."
        session.add(AuditEvent(actor=operator(), action="retried", study_id=study, detail=detail))
        stranded = {} if destination else destinations.stranded(session, known)
    print(detail)
    for name, number in stranded.items():
        print(f"{number} deliveries to {name} cannot go. {destinations.way_out(name)}")
    raise typer.Exit(1 if stranded else 0)


def backup(file: BackupFile, data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """Copy the records to one private file. The node may be running."""
    from senonode.config import load_settings
    from senonode.records.backup import back_up

    back_up(load_settings(config, data_dir=data_dir), file)
    print(f"Backed up the records to {file.absolute()}. It names patients, so it is private.")


def restore(
    file: BackupFile,
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete the records that are there now.")
    ] = False,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Make a backup the node's records. No node may be running."""
    from senonode.config import load_settings
    from senonode.records.backup import restore

    halted = restore(load_settings(config, data_dir=data_dir), file, operator(), replace=replace)
    print(f"Restored the records from {file}.")
    if halted:
        print(f"{halted} studies and deliveries were open, and wait for you: see senonode status.")


def move_records(data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """Move the records from SQLite to the PostgreSQL database that database_url names."""
    from senonode.config import load_settings
    from senonode.records.backup import move_to_postgresql

    retired = move_to_postgresql(load_settings(config, data_dir=data_dir))
    print(f"Moved the records to PostgreSQL. Delete {retired} once the node runs well.")


def _show(found: "Status") -> None:
    print(f"Running:  {found.running or 'no'} node or worker process(es)")
    for title, counts in (("Studies", found.studies), ("Images", found.images)):
        listed = ", ".join(f"{number} {state}" for state, number in counts.items())
        print(f"{title + ':':9}", listed or "none")
    if found.review_outdated:
        print(f"Review:   {found.review_outdated} signed studies want review again")
    _table(
        ("Destination", "Delivered", "Pending", "Failed", "Waiting since"),
        (
            (
                queue.destination if queue.known else f"{queue.destination} (not in the settings)",
                queue.delivered,
                queue.pending,
                queue.failed,
                _minute(queue.oldest_pending_at),
            )
            for queue in found.destinations
        ),
    )
    _table(("Withheld", "Reason"), ((each.studies, each.reason) for each in found.withheld))
    _table(("Skipped", "Code", "Reason"), ((s.images, s.code, s.reason) for s in found.skips))
    _table(
        ("Refused", "What", "Sender", "Last", "Reason"),
        (
            (r.times, r.refused, f"{r.sender}@{r.address}".lstrip("@"), _minute(r.last_at), r.cause)
            for r in found.refusals
        ),
    )
    _table(
        ("Study", "Problem", "Reason"), ((p.study or "", p.what, p.reason) for p in found.problems)
    )


def _minute(moment: datetime | None) -> str:
    return f"{moment.astimezone():%F %R}" if moment else ""


def _table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from senonode.domain.text import printable

    table = Table(*(Column(title, overflow="fold") for title in titles), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    if table.row_count:
        console = Console()
        if not console.is_terminal:
            # Piped output keeps each row on one line, so that it can be searched.
            console.width = 400
        console.print(table)
