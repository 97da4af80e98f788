"""``senonode export``."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from senonode.cli import filters
from senonode.cli.common import ConfigFile, DataDir, operator
from senonode.errors import SetupError


def export(
    context: typer.Context,
    data_dir: DataDir = None,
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

    selection = filters.selection_of(context)
    with Database.open(load_settings(config, data_dir=data_dir)) as database:
        filters.explain_gaps(database, selection)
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
