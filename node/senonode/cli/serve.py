"""``senonode serve`` and ``senonode worker``."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir, Pacs
from senonode.errors import SetupError

if TYPE_CHECKING:
    from senonode.config import Settings

HttpPort = Annotated[
    int | None, typer.Option(metavar="N", help="Serve the console, health checks and metrics.")
]
Send = Annotated[
    str | None,
    typer.Option(metavar="all|signed|none", help="Which results are sent.", show_default="all"),
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="How many analysis processes.")]


def serve(
    pacs: Pacs = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="The DICOM port.", show_default="11112")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Where to listen.", show_default="loopback"),
    ] = None,
    data_dir: DataDir = None,
    quiet_seconds: Annotated[
        float | None,
        typer.Option(metavar="N", help="Wait for more images of a study.", show_default="30"),
    ] = None,
    send: Send = None,
    http_port: HttpPort = None,
    workers: Workers = None,
    config: ConfigFile = None,
) -> None:
    """Take images by C-STORE and send reports back."""
    from senonode.config import load_settings

    settings = load_settings(
        config,
        pacs=pacs,
        port=port,
        host=host,
        data_dir=data_dir,
        quiet_seconds=quiet_seconds,
        send=send,
        http_port=http_port,
        workers=workers,
    )
    _run(settings, listen=True)


def worker(
    pacs: Pacs = None,
    data_dir: DataDir = None,
    send: Send = None,
    http_port: Annotated[
        int | None, typer.Option(metavar="N", help="Serve health checks and metrics.")
    ] = None,
    workers: Workers = None,
    config: ConfigFile = None,
) -> None:
    """Analyse and deliver for the nodes that share a PostgreSQL database."""
    from senonode.config import load_settings

    settings = load_settings(config, pacs=pacs, data_dir=data_dir, send=send, workers=workers)
    if not settings.database_url:
        raise SetupError("A worker needs database_url. On SQLite, serve has workers of its own.")
    # The file's port is the node's, which may run on the same machine.
    _run(settings.model_copy(update={"http_port": http_port}), listen=False)


def _run(settings: "Settings", *, listen: bool) -> None:
    from senonode.logs import configure_logging

    settings.check_serving()
    configure_logging()
    from sqlalchemy.exc import DBAPIError

    from senonode.service import run

    try:
        run(settings, listen=listen)
    except DBAPIError as error:
        raise SetupError(f"Cannot use the database: {error.orig}") from None
    # Threads that wait out a delivery's backoff would hold up a normal exit. Their work is stored.
    os._exit(0)
