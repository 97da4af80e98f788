"""What ``backfill`` and ``reassess`` share, since both fetch from the archive."""

import logging
import os
import signal
from typing import Annotated, Literal

import typer

ArchiveName = Annotated[
    str | None,
    typer.Option(
        "--archive",
        "--pacs",
        metavar="AE@HOST:PORT",
        help="The PACS to ask, or the name of a destination.",
        show_default="the only DICOM destination",
    ),
]
RetrievalMethod = Annotated[
    Literal["move", "get"], typer.Option(help="C-MOVE to the node, or C-GET.")
]
PerHour = Annotated[float, typer.Option(min=1, help="The most studies to fetch in an hour.")]


def prepare_process() -> None:
    """Keep fetched files private, and close the open request when the command is told to end."""
    from senonode.logs import configure_logging

    os.umask(0o077)
    configure_logging(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
