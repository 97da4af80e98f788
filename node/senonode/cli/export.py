"""``senonode export``."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from senonode.cli.common import ConfigFile, DataDir, operator
from senonode.errors import SetupError


def export(
    data_dir: DataDir = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="DATE", help="The first study date, month or year."),
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="DATE", help="The last study date, month or year.")
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option(metavar="LETTERS", help="Density, such as d or c,d.")
    ] = None,
    scanner: Annotated[
        str | None, typer.Option(metavar="NAME", help="A scanner's name, or a part of it.")
    ] = None,
    reviewed: Annotated[
        bool | None,
        typer.Option("--reviewed/--unreviewed", help="With or without a reader's decision."),
    ] = None,
    latest: Annotated[
        bool, typer.Option("--latest", help="Only each patient's newest study with a density.")
    ] = False,
    form: Annotated[
        Literal["csv", "jsonl"],
        typer.Option("--format", case_sensitive=False, help="CSV or JSON Lines."),
    ] = "csv",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a file that only you can read, ready for Excel."),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Write one row a study, with its patient and results, to standard output."""
    from senonode.config import load_settings
    from senonode.programme.export import BYTE_ORDER_MARK, export
    from senonode.records.database import Database
    from senonode.records.selection import Selection, scanners

    selection = Selection.parse(
        {
            "from": start,
            "to": end,
            "category": category,
            "scanner": scanner,
            "reviewed": reviewed,
            "latest": latest,
        }
    )
    with Database.open(load_settings(config, data_dir=data_dir)) as database:
        with database.read() as session:
            if scanner and not scanners(session, like=scanner):
                known = ", ".join(map(repr, scanners(session))) or "none"
                print(f"senonode: no scanner is like {scanner!r}. Known: {known}.", file=sys.stderr)
        pieces = (piece.encode() for piece in export(database, selection, form, actor=operator()))
        if out is None:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
            return
        try:
            with open(out, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(BYTE_ORDER_MARK.encode() if form == "csv" else b"")
                file.writelines(pieces)
        except OSError as error:
            raise SetupError(f"Cannot write {out}: {error.strerror}.") from None
