"""The command line. Commands import what they need when they run, so that help is instant.

``main`` is the entry point. Each other module holds a command or a few related ones, or what they
share: ``common``, ``filters``, ``fetching``, ``printer`` and ``session``.
"""

import sys
from typing import Annotated

import typer

from senometry.errors import SenometryError
from senonode import __version__
from senonode.errors import SenonodeError, SetupError


def main() -> None:
    """Run a command, and turn the errors that are raised on purpose into an exit status."""
    try:
        build_app()()
    except (SenonodeError, SenometryError) as error:
        print(f"senonode: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SetupError) else 1)


def build_app() -> typer.Typer:
    """All the commands."""
    from senonode.cli import (
        accounts,
        analyze,
        audit,
        backfill,
        check,
        corrections,
        demo,
        export,
        learn,
        operate,
        reassess,
        serve,
    )

    # Typer's own tracebacks and rich help would show local variables and double the start-up time.
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_about)
    for command in (
        demo.demo,
        serve.serve,
        analyze.analyze,
        serve.worker,
        check.check,
        operate.status,
        operate.retry,
        corrections.withdraw,
        corrections.erase,
        operate.backup,
        operate.restore,
        operate.move_records,
        audit.audit,
        backfill.backfill,
        reassess.reassess,
        export.export,
        learn.train,
        learn.evaluate,
        learn.calibrate,
    ):
        app.command()(command)
    app.add_typer(accounts.user, name="user")
    app.add_typer(accounts.token, name="token")
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"senonode {__version__}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A DICOM node for breast density and breast ultrasound. Not a cleared medical device."""
