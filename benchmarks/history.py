"""A made-up history of studies, for timing the worklist, the quality page and the export.

``python -m benchmarks.history DIR STUDIES`` fills a data folder. The rows have no images, and
their results no readings: only what lists, counts and exports touch.
"""

import math
import random
import sys
from bisect import bisect
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senometry.results import CATEGORIES, band_of
from senonode.config import Settings
from senonode.domain.assessment import Assessment
from senonode.domain.reasons import reason
from senonode.domain.subject import Subject
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.tables import Delivery, Result, Study

MAMMOGRAPHS = ("Phantom MG North", "Phantom MG South", "Phantom MG Van")
SHIFTED = MAMMOGRAPHS[-1]
"""This one reads denser among the last 600 studies of the history."""
_SPAN = timedelta(days=730)
_CUTS = (1.5, 2.5, 3.5)
_MOST_DRAWN = 10_000
"""A longer history repeats each of these under other patients, which the database does quicker."""
_NO_READING = Assessment(study_instance_uid="", subject=Subject(), images=()).model_dump_json()


def fill(database: Database, studies: int) -> None:
    """Add two years of studies that end now, the same but for their dates on every run.

    Past 10,000, ``studies`` is rounded up to a multiple of that.
    """
    chance, end = random.Random(0), now()
    drawn, repeats = min(studies, _MOST_DRAWN), math.ceil(studies / _MOST_DRAWN)
    with database.write() as session:
        if database.is_sqlite:
            session.execute(sa.text("PRAGMA cache_size = -500000"))
        first = (session.scalar(sa.select(sa.func.max(Study.id))) or 0) + 1
        rows = []
        for index in range(drawn):
            study = _study(chance, end - _SPAN * (1 - index / drawn))
            study |= _outcome(chance, study["scanner"], late=drawn - index <= 600)
            rows.append(study | {"number": first + index * repeats})
        _add_studies(session, rows, repeats)
        _add_results(session, first)
        if database.is_sqlite:
            session.execute(sa.text("PRAGMA cache_size = -2000"))
        else:
            session.execute(sa.text("SELECT setval('studies_id_seq', max(id)) FROM studies"))
    if not database.is_sqlite:
        # As the server does by itself in the course of time.
        with database.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(
                "VACUUM ANALYZE"
            )


def repeat_first_study(database: Database, studies: int) -> None:
    """Copy the only study of some SQLite records, with its result and deliveries, up to so many."""
    number = _counting(studies - 1) + 2
    name = "2.25.1.0." + sa.cast(number, sa.Text)
    changes: dict[Any, dict[str, Any]] = {
        Study: {"id": number, "uid": name, "patient_id": name},
        Result: {"id": number, "study_id": number, "digest": name},
        Delivery: {"id": sa.null(), "study_id": number, "result_id": number},
    }
    with database.write() as session:
        for table, changed in changes.items():
            values = dict(table.__table__.columns.items()) | changed
            rows = sa.select(*values.values()).join_from(table, number.left.table, sa.true())
            session.execute(sa.insert(table).from_select(list(values), rows))


def _counting(count: int) -> sa.ColumnElement[int]:
    """A column of the numbers from 0 to ``count - 1``."""
    series = sa.select(sa.literal_column("0", sa.Integer).label("n")).cte(
        recursive=True, nesting=True
    )
    series = series.union_all(sa.select(series.c.n + 1).where(series.c.n + 1 < count))
    return sa.select(series.c.n).subquery().c.n


def _add_studies(session: Session, rows: list[dict[str, Any]], repeats: int) -> None:
    repeat = _counting(repeats)
    number = sa.bindparam("number", type_=sa.Integer) + repeat
    patient = sa.cast(sa.cast(number, sa.BigInteger) * 7919 % 700_001 + 1000, sa.Text)
    accession = sa.cast(number + 10_000_000, sa.Text)
    names = sorted({name for row in rows for name in row} - {"number"})
    values = {name: sa.bindparam(f"_{name}", type_=Study.__table__.c[name].type) for name in names}
    values |= {
        "id": number,
        "uid": "2.25.1.0." + sa.cast(number, sa.Text),
        "patient_id": "PHANTOM-" + patient,
        "patient_name": "PHANTOM^Number " + patient,
        "accession_number": "PH" + accession,
        "search_text": "phantom" + patient + " ph" + accession + " phantom number" + patient,
        "unit": "ROOM" + sa.cast(repeat % 4 + 1, sa.Text),
    }
    session.connection().execute(
        sa.insert(Study).from_select(list(values), sa.select(*values.values())),
        [{f"_{name}": row.get(name) for name in names} | {"number": row["number"]} for row in rows],
    )


def _add_results(session: Session, first: int) -> None:
    """One result and one delivery for each assessed study. One in a thousand is given up."""
    topic = sa.case((Study.category.is_not(None), "density"), else_="lesion")
    session.execute(
        sa.insert(Result).from_select(
            ["study_id", "topic", "digest", "created_at", "assessment_json"],
            sa.select(Study.id, topic, sa.literal(""), Study.received_at, sa.literal(_NO_READING))
            .where(Study.id >= first, Study.reason_code.is_(None))
            .order_by(Study.id),
        )
    )
    lost = Study.turnaround_seconds.is_(None)
    values = {
        "study_id": Study.id,
        "result_id": Result.id,
        "topic": Result.topic,
        "destination": sa.literal("pacs"),
        "kind": sa.literal("sr"),
        "state": sa.case((lost, "failed"), else_="delivered"),
        "queued_at": Study.received_at,
        "due_at": Result.created_at,
        "delivered_at": sa.case((~lost, Study.assessed_at)),
        "error": sa.case((lost, "The destination was never reached.")),
    }
    sent = sa.select(*values.values()).join_from(Study, Result).where(Study.id >= first)
    session.execute(sa.insert(Delivery).from_select(list(values), sent.order_by(Study.id)))


def _study(chance: random.Random, at: datetime) -> dict[str, Any]:
    return {
        "issuer": "",
        "birth_date": at.date() - timedelta(days=chance.randrange(40 * 365, 80 * 365)),
        "sex": "F",
        "study_date": at.date(),
        "scanner": "Phantom US" if chance.random() < 0.1 else chance.choice(MAMMOGRAPHS),
        "received_at": at,
        "last_received_at": at,
        "assessed_at": at,
        "reviewed": False,
    }


def _outcome(chance: random.Random, scanner: str, *, late: bool) -> dict[str, Any]:
    luck, reviewed = chance.random(), chance.random() < 0.04
    if luck < 0.03:
        failed = luck < 0.004
        code = chance.choice(("implant", "tomosynthesis", "spot-compression"))
        why = reason("unreadable" if failed else code)
        state = "failed" if failed else "skipped"
        return {"state": state, "reason_code": why.code, "reason": why.message}
    seconds = math.ceil(chance.lognormvariate(2.3, 1.1))
    assessed = {
        "state": "assessed",
        "reviewed": reviewed,
        "turnaround_seconds": None if luck > 0.999 else seconds,
    }
    if scanner not in MAMMOGRAPHS:
        probability = chance.betavariate(0.3, 1.2)
        read = band_of(probability + chance.gauss(0, 0.1)) if reviewed else None
        return assessed | {
            "probability": probability,
            "left_probability": probability,
            "band": band_of(probability),
            "lesion_model": "made-up",
            "lesion_raw_score": 8 * probability - 4,
            "reader_bi_rads": read,
            "reader_left": read,
        }
    score = chance.gauss(3.3 if late and scanner == SHIFTED else 2.45, 0.75)
    near = [name for name, cut in (("b/c", 2.5), ("c/d", 3.5)) if abs(score - cut) < 0.2]
    seen = score + chance.gauss(0, 0.3)
    return assessed | {
        "category": CATEGORIES[bisect(_CUTS, score)],
        "density_score": min(4, max(1, score)),
        "borderline": near[0] if near else None,
        "density_model": "made-up",
        "density_raw_score": score,
        "mammogram_kind": "conventional",
        "reader_category": CATEGORIES[bisect(_CUTS, seen)] if reviewed else None,
    }


if __name__ == "__main__":
    with Database.open(Settings(data_dir=Path(sys.argv[1])), create=True) as records:
        fill(records, int(sys.argv[2]))
