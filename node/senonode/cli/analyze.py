"""``senonode analyze``: the node's assessment and reports, from files."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from senonode.cli.common import ConfigFile
from senonode.domain.kinds import USUAL_KINDS, ReportKind

_FILES_OF_ONE_STUDY = 8
"""Up to so many files, a second worker would only slow the start."""


_KINDS = get_args(ReportKind)


def _known_kinds(kinds: list[str] | None) -> list[str] | None:
    if set(kinds or ()) - set(_KINDS):
        raise typer.BadParameter(f"Choose from {', '.join(_KINDS)}.")
    return kinds


def analyze(
    paths: Annotated[
        list[Path],
        typer.Argument(exists=True, readable=False, help="DICOM files, or folders to search."),
    ],
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write the reports to this folder.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object a study, in place of tables.")
    ] = False,
    breast: Annotated[
        bool,
        typer.Option("--breast", help="Take ultrasound that names no body part to show a breast."),
    ] = False,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            metavar="|".join(_KINDS),
            callback=_known_kinds,
            help="A kind of report to write; repeatable.",
            show_default=", ".join(USUAL_KINDS),
        ),
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Studies analysed at once.")] = None,
    config: ConfigFile = None,
) -> None:
    """Assess DICOM files as the node would, with no server.

    Exit status: 0 done, skips included; 1 something could not be read or analysed; 2 wrong usage.
    """
    from contextlib import closing

    from senonode.batch.analysis import Batch, Output
    from senonode.batch.catalogue import Catalogue
    from senonode.cli.printer import Printer
    from senonode.config import load_settings
    from senonode.errors import SetupError

    settings = load_settings(config, workers=workers)
    output = None
    if out:
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot make the folder {out}: {error.strerror}.") from None
        wanted = kind or USUAL_KINDS
        output = Output(out, [name for name in _KINDS if name in wanted])

    with Printer(as_json=as_json) as printer, closing(Catalogue(paths, printer.complain)) as found:
        files = found.count_files()
        size = settings.workers if files > _FILES_OF_ONE_STUDY else 1
        with Batch(size, settings.analysis, output) as batch:
            found.read_headers(settings.analysis.limits, printer.stage("Reading headers", files))
            advance = printer.stage("Analysing studies", found.count_studies())
            for result in batch.results(found.studies(breast_declared=breast)):
                printer.show(result)
                advance()
        printer.conclude()
    raise typer.Exit(1 if printer.troubles else 0)
