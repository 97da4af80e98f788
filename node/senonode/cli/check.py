"""``senonode check``: whether a node would work, and what it would do with a file."""

import os
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir, Pacs
from senonode.errors import SenonodeError, SetupError

if TYPE_CHECKING:
    from senonode.config import Settings
    from senonode.domain.statement import Statement
    from senonode.engine.routing import Route


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", exists=True, help="DICOM files or folders to try."),
    ] = None,
    sender: Annotated[
        str | None,
        typer.Option(
            metavar="AE", help="Who would send the files.", show_default="the first of senders"
        ),
    ] = None,
    called: Annotated[
        str | None,
        typer.Option(metavar="AE", help="The title that it would call.", show_default="ae_title"),
    ] = None,
    pacs: Pacs = None,
    send: Annotated[
        str | None, typer.Option(metavar="all|signed|none", help="As for serve.")
    ] = None,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Try the settings, folders, models and destinations, or say what would become of files.

    It stores nothing and sends no result.
    """
    from senonode.config import load_settings

    settings = load_settings(config, pacs=pacs, send=send, data_dir=data_dir)
    if paths:
        first = settings.senders[0].ae_title if settings.senders else ""
        passed = _try_files(settings, paths, sender or first, called or settings.ae_title)
    else:
        passed = _try_node(settings)
    raise typer.Exit(0 if passed else 1)


def _try_node(settings: "Settings") -> bool:
    from senometry.errors import ModelError
    from senonode.delivery.kinds import transport_to
    from senonode.dicom.tls import server_context
    from senonode.programme.archive import Archive
    from senonode.records.folder import check_writable

    settings.check_serving()
    for tls in filter(None, (settings.tls, settings.http_tls)):
        server_context(tls)
    trials: dict[str, Callable[[], str | None]] = {
        "data folder": partial(check_writable, settings.data_dir),
        "spool": partial(check_writable, settings.spool_folder),
        "records": partial(_try_records, settings),
        "models": partial(_try_models, settings),
    }
    for name, destination in settings.routes.items():
        trials[f"destination {name}"] = transport_to(settings, destination).echo
    if settings.reconcile:
        archive = Archive.named(settings, settings.reconcile.archive)
        trials["archive"] = transport_to(settings, archive.server).echo
    print("ok      settings")
    passed = True
    for name, trial in trials.items():
        try:
            detail = trial()
        except (SenonodeError, ModelError) as error:
            passed = False
            print(f"FAILED  {name}: {error}")
        else:
            print(f"ok      {name}: {detail}" if detail else f"ok      {name}")
    return passed


def _try_records(settings: "Settings") -> str | None:
    from senonode.records import destinations
    from senonode.records.database import SCHEMA_VERSION, Database, records_file

    if not settings.database_url and not os.access(records_file(settings), os.F_OK):
        return "none yet"
    with Database.connect(settings) as database:
        version = database.schema_version()
        if version < SCHEMA_VERSION:
            return "an older release's, which the next start upgrades" if version else "none yet"
        with database.read() as session:
            stranded = destinations.stranded(session, list(settings.routes))
    if stranded:
        raise SetupError(" ".join(map(destinations.way_out, stranded)))
    return None


def _try_models(settings: "Settings") -> str:
    from senonode.engine.jobs import warm_up

    return "; ".join(
        f"{used.model}, calibration {used.calibration}" if used.calibration else used.model
        for used in warm_up(settings.analysis)
    )


def _try_files(settings: "Settings", paths: list[Path], sender: str, called: str) -> bool:
    from contextlib import closing

    from senonode.batch.analysis import Batch
    from senonode.batch.catalogue import Catalogue
    from senonode.dicom.header import read_header
    from senonode.domain.statement import Statement
    from senonode.domain.text import printable
    from senonode.engine.routing import Origin, routes_for

    if settings.senders and sender not in {each.ae_title for each in settings.senders}:
        print(f"The association would be rejected: {sender} is not in senders.")
        return False
    if called not in settings.own_titles:
        print(f"The association would be rejected: the node does not answer to {called}.")
        return False
    failures: list[str] = []

    def fail(name: str, cause: str) -> None:
        failures.append(name)
        print(printable(f"{name}: would fail. {cause}"))

    with closing(Catalogue(paths, fail)) as found, Batch(1, settings.analysis, None) as batch:
        found.read_headers(settings.limits)
        for files in found.studies(breast_declared=called in settings.breast_ae_titles):
            (result,) = batch.results([files])
            if (assessment := result.assessment) is None or assessment.alarm:
                cause = (
                    assessment.alarm.message if assessment and assessment.alarm else result.error
                )
                fail(result.first_file, cause or "")
                continue
            for image in assessment.images:
                why = f"({image.reason.code}) {image.reason.message}" if image.reason else ""
                if image.status == "failed":
                    fail(image.name, why)
                else:
                    purpose = f" for {image.topic}" if image.status == "analysed" else ""
                    line = f"{image.name}: would be {image.status}{purpose}. {why}"
                    print(printable(line).rstrip())
            for topic in assessment.topics:
                names = {image.name for image in assessment.on(topic)}
                used = [file.path for file in files if file.path and file.name in names]
                origins = [
                    Origin(
                        sender=sender, called=called, institution=h.institution, station=h.station
                    )
                    for h in (read_header(path, settings.limits) for path in used)
                ]
                print(f"The {topic} result of its study:")
                statement = Statement(topic=topic, assessment=assessment)
                for line in _fates(settings, routes_for(settings, topic, origins), statement):
                    print(f"  {line}")
    return not failures


def _fates(settings: "Settings", routes: list["Route"], statement: "Statement") -> Iterator[str]:
    """What the engine would decide for each destination, were the study new."""
    from senonode.domain.history import History
    from senonode.engine import life
    from senonode.engine.routing import RULES

    occasion = life.Occasion(today=date.today())
    decision = life.decide(statement.topic, statement.assessment, History(), routes, occasion)
    for route in routes:
        if any(route.name in step.to for step in decision.steps):
            yield f"would go to {route.name}."
        elif rule := decision.withheld.get(route.name):
            yield f"would not go to {route.name}. {RULES[rule]}"
        else:
            yield (
                f"would not go to {route.name}. Its rules on modality, sender, called title, "
                "institution or station leave the study out."
            )
    if not any(route.takes for route in routes):
        outcome = "be recorded only" if settings.send == "none" else "fail: no destination takes it"
        yield f"would {outcome}."
