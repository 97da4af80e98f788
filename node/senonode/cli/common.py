"""Options and helpers that several commands share."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The TOML settings file (or SENONODE_CONFIG)."),
]
DataDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The node's data folder.", show_default="senonode-data"),
]
Pacs = Annotated[str | None, typer.Option(metavar="AE@HOST:PORT", help="Where reports go.")]


def operator() -> str:
    """Who runs this command, for the audit trail."""
    return f"shell:{getpass.getuser()}"
