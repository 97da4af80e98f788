"""``senonode audit``."""

import json

from senonode.cli.common import ConfigFile, DataDir
from senonode.cli.operate import StudyNumber


def audit(data_dir: DataDir = None, study: StudyNumber = None, config: ConfigFile = None) -> None:
    """Print who sent, saw, changed and received what, as JSON Lines, oldest first."""
    import sqlalchemy as sa

    from senonode.config import load_settings
    from senonode.records.audit import AuditEvent as Event
    from senonode.records.database import Database
    from senonode.records.tables import Study

    query = (
        sa.select(Event.at, Event.actor, Event.action, Event.study_id.label("study"))
        .add_columns(Study.uid.label("study_instance_uid"), Event.detail)
        .outerjoin(Study)
        .where(*([Event.study_id == study] if study else []))
        .order_by(Event.id)
        .execution_options(yield_per=1000)
    )
    with Database.open(load_settings(config, data_dir=data_dir)) as db, db.read() as session:
        for row in session.execute(query):
            print(json.dumps(row._asdict() | {"at": row.at.isoformat()}))
