"""``senonode demo``."""

import logging
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer


def demo(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, help="DICOM files or folders.", show_default="phantoms"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save what the PACS receives here.")
    ] = None,
    console: Annotated[
        bool, typer.Option("--console", help="Keep running, with the console open, until Ctrl-C.")
    ] = False,
) -> None:
    """Run a node and a small PACS on loopback, send images, and show the reports."""
    from senonode.demo.run import run
    from senonode.logs import configure_logging

    configure_logging(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    clean = run(paths or [], out=out, console=console)
    if not console:
        program = sys.argv[0] if Path(sys.argv[0]).suffix != ".py" else "senonode"
        command = shlex.join([program, "demo", "--console", *map(str, paths or [])])
        studies = "these studies" if paths else "a year of phantom studies"
        print(f"\nTo open the console on {studies}, run:\n\n  {command}")
    raise typer.Exit(0 if clean else 1)
