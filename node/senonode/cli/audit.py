"""``senonode audit``."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


def audit(
    study: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only this study: its number, UID or accession number."),
    ] = None,
    patient_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Only what concerns this patient.")
    ] = None,
    issuer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the id, if several have given it.")
    ] = None,
    accession_number: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only the studies of this order.")
    ] = None,
    actor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only what this user or token:NAME did.")
    ] = None,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Print who sent, saw, changed and received what, as JSON Lines, oldest first."""
    from senonode.config import load_settings
    from senonode.records.audit import entries
    from senonode.records.database import Database

    if sum(each is not None for each in (study, patient_id, accession_number)) > 1:
        raise typer.BadParameter("Give only one of --study, --patient-id and --accession-number.")
    if issuer is not None and patient_id is None:
        raise typer.BadParameter("--issuer goes with --patient-id.")
    settings = load_settings(config, data_dir=data_dir)
    with Database.open(settings) as database, database.read() as session:
        study_ids = None
        if study is not None:
            study_ids = [_study_named(session, study)]
        elif patient_id is not None:
            study_ids = _studies_of_patient(session, patient_id, issuer)
        elif accession_number is not None:
            study_ids = _studies_of_order(session, accession_number)
        for entry in entries(session, study_ids, actor):
            print(json.dumps(entry))


def _study_named(session: "Session", name: str) -> int:
    """A number always means the node's own, even of a study that has been erased."""
    from senonode.records import studies
    from senonode.records.tables import Study

    name = name.strip()
    numbered = session.get(Study, int(name)) if name.isdecimal() and len(name) < 10 else None
    return (numbered or studies.find(session, name)).id


def _studies_of_patient(session: "Session", patient_id: str, issuer: str | None) -> list[int]:
    from senonode.engine.corrections import studies_of
    from senonode.errors import SetupError

    if found := studies_of(session, patient_id.strip(), issuer):
        return [study.id for study in found]
    raise SetupError("The node holds nothing on that patient id.")


def _studies_of_order(session: "Session", accession_number: str) -> list[int]:
    import sqlalchemy as sa

    from senonode.errors import SetupError
    from senonode.records.tables import Study

    ordered = Study.accession_number == accession_number.strip(), Study.accession_number != ""
    if found := list(session.scalars(sa.select(Study.id).where(*ordered))):
        return found
    raise SetupError("There is no study with that accession number.")
