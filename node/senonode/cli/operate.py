"""``senonode check``, ``status`` and ``retry``."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir, Pacs, operator
from senonode.errors import SenonodeError, SetupError

StudyNumber = Annotated[
    int | None, typer.Option(metavar="N", help="Only this study, by the number that status shows.")
]


def check(pacs: Pacs = None, config: ConfigFile = None) -> None:
    """Validate the settings and models, and echo each destination."""
    from senometry.errors import ModelError
    from senonode.config import load_settings
    from senonode.delivery.kinds import transport_to
    from senonode.dicom.tls import server_context
    from senonode.engine.jobs import warm_up

    settings = load_settings(config, pacs=pacs)
    settings.check_serving()
    for tls in filter(None, (settings.tls, settings.http_tls)):
        server_context(tls)
    print("ok      settings")
    failed = False
    try:
        for used in warm_up(settings.analysis):
            calibration = f", calibration {used.calibration}" if used.calibration else ""
            print(f"ok      model {used.model}{calibration}")
    except ModelError as error:
        failed = True
        print(f"FAILED  models: {error}")
    if settings.database_url:
        from senonode.records.database import Database

        with Database.open(settings):
            print("ok      database")
    for name, destination in settings.routes.items():
        try:
            transport_to(settings, destination).echo()
            print(f"ok      destination {name}")
        except SenonodeError as error:
            failed = True
            print(f"FAILED  destination {name}: {error}")
    raise typer.Exit(int(failed))


def status(
    data_dir: DataDir = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    limit: Annotated[int, typer.Option(min=0, help="The most problems of each kind.")] = 20,
    config: ConfigFile = None,
) -> None:
    """Show the queues, and the skips and failures with their reasons."""
    from senonode.config import load_settings
    from senonode.records.database import Database
    from senonode.records.status import status

    settings = load_settings(config, data_dir=data_dir)
    heartbeat = timedelta(seconds=settings.failover_seconds)
    with Database.open(settings) as database, database.read() as session:
        found = status(session, list(settings.routes), heartbeat, limit)
    if as_json:
        print(found.model_dump_json())
        return
    print(f"Running:  {found.running or 'no'} node or worker process(es)")
    for title, counts in (("Studies", found.studies), ("Images", found.images)):
        print(
            f"{title + ':':9}", ", ".join(f"{n} {state}" for state, n in counts.items()) or "none"
        )
    _table(
        ("Destination", "Delivered", "Pending", "Failed", "Waiting since"),
        (
            (
                queue.destination,
                queue.delivered,
                queue.pending,
                queue.failed,
                f"{queue.oldest_pending_at.astimezone():%F %R}" if queue.oldest_pending_at else "",
            )
            for queue in found.destinations
        ),
    )
    _table(("Skipped", "Code", "Reason"), ((s.images, s.code, s.reason) for s in found.skips))
    _table(
        ("Study", "Problem", "Reason"), ((p.study or "", p.what, p.reason) for p in found.problems)
    )


def retry(data_dir: DataDir = None, study: StudyNumber = None, config: ConfigFile = None) -> None:
    """Take up failed analyses and undelivered reports again."""
    from senonode.config import load_settings
    from senonode.records import outbox, studies
    from senonode.records.audit import AuditEvent
    from senonode.records.database import Database
    from senonode.records.tables import Delivery, Study

    with Database.open(load_settings(config, data_dir=data_dir)) as db, db.write() as session:
        if study is not None and session.get(Study, study) is None:
            raise SetupError(f"There is no study {study}.")
        analyses = studies.retry(session, *([Study.id == study] if study else []))
        deliveries = outbox.retry(session, *([Delivery.study_id == study] if study else []))
        detail = f"{analyses} studies and {deliveries} deliveries"
        session.add(AuditEvent(actor=operator(), action="retried", study_id=study, detail=detail))
    print(f"Queued {detail}.")


def _table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(title, overflow="fold") for title in titles), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text("".join(filter(str.isprintable, str(cell)))) for cell in row))
    if table.row_count:
        console = Console()
        # Piped output keeps each row on one line, so that it can be searched.
        console.width = console.width if console.is_terminal else 400
        console.print(table)
