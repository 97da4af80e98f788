"""``senonode withdraw`` and ``senonode erase``."""

from typing import Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir, operator


def withdraw(
    study: Annotated[
        str, typer.Argument(help="Its number, Study Instance UID or accession number.")
    ],
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why. It goes into the reports, so name nobody.")
    ],
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Take back a study's results, here and at every destination that got them."""
    from senonode.config import load_settings
    from senonode.engine import corrections
    from senonode.records import studies
    from senonode.records.database import Database

    with Database.open(load_settings(config, data_dir=data_dir)) as database:
        with database.read() as session:
            study_id = studies.find(session, study).id
        corrections.withdraw(database, study_id, reason, actor=operator())
    print(f"Withdrew study {study_id}. The running node tells each destination that got a result.")


def erase(
    patient_id: Annotated[str, typer.Argument(help="Exactly as the images have it.")],
    issuer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the id, if several have given it.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Delete for good one patient's images, results and identity from this node."""
    from senonode.config import load_settings
    from senonode.engine import corrections
    from senonode.records.database import Database
    from senonode.records.spool import Spool

    settings = load_settings(config, data_dir=data_dir)
    with Database.open(settings) as database:
        with database.read() as session:
            found = [str(study.id) for study in corrections.studies_of(session, patient_id, issuer)]
        if found and not yes:
            typer.confirm(f"Erase the patient from study {', '.join(found)} for good?", abort=True)
        corrections.erase(database, Spool.open(settings), patient_id, issuer, operator())
    print(f"Erased the patient from study {', '.join(found)}.")
