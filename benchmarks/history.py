"""A made-up history of studies, for timing the worklist, the quality page and the export.

``python -m benchmarks.history DIR STUDIES`` fills a data folder. The rows have no images, and
their results no readings: only what lists, counts and exports touch.
"""

import random
import sys
from bisect import bisect
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from senometry.results import CATEGORIES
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
_BATCH = 5000
_NO_READING = Assessment(study_instance_uid="", subject=Subject(), images=()).model_dump_json()
_BLANK = dict.fromkeys(Study.__table__.columns.keys()) | {
    "issuer": "",
    "backfilled": False,
    "silent": False,
    "generation": 1,
    "attempts": 0,
    "skipped_images": 0,
    "failed_images": 0,
    "review_outdated": False,
}


def fill(database: Database, studies: int) -> None:
    """Add two years of studies that end now, the same but for their dates on every run."""
    chance, end = random.Random(0), now()
    with database.write() as session:
        first_study, first_result = (
            (session.scalar(sa.select(sa.func.max(table.id))) or 0) + 1 for table in (Study, Result)
        )
        for start in range(0, studies, _BATCH):
            rows: dict[Any, list[dict[str, Any]]] = defaultdict(list)
            for index in range(start, min(start + _BATCH, studies)):
                progress = index / studies
                study = _study(chance, first_study + index, end - _SPAN * (1 - progress), studies)
                study |= _outcome(chance, study["scanner"], late=studies - index <= 600)
                rows[Study].append(study)
                if study["state"] == "assessed":
                    result, deliveries = _sent(chance, study, first_result + index)
                    rows[Result].append(result)
                    rows[Delivery] += deliveries
            for table, values in rows.items():
                session.connection().execute(sa.insert(table), values)
        if not database.is_sqlite:
            for name in ("studies", "results"):
                session.execute(sa.text(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}"))
            session.execute(sa.text("ANALYZE"))


def _study(chance: random.Random, number: int, at: datetime, studies: int) -> dict[str, Any]:
    patient = chance.randrange(studies) + 1000
    return _BLANK | {
        "id": number,
        "uid": f"2.25.1.0.{number}",
        "patient_id": f"PHANTOM-{patient}",
        "patient_name": f"PHANTOM^Number {patient}",
        "accession_number": f"PH{number:07}",
        "study_date": at.date(),
        "scanner": "Phantom US" if chance.random() < 0.1 else chance.choice(MAMMOGRAPHS),
        "received_at": at,
        "last_received_at": at,
        "assessed_at": at,
    }


def _outcome(chance: random.Random, scanner: str, *, late: bool) -> dict[str, Any]:
    luck, reviewed = chance.random(), chance.random() < 0.04
    if luck < 0.03:
        failed = luck < 0.004
        code = chance.choice(("implant", "tomosynthesis", "spot-compression"))
        why = reason("unreadable" if failed else code)
        state = "failed" if failed else "skipped"
        return {"state": state, "reason_code": why.code, "reason": why.message}
    if scanner not in MAMMOGRAPHS:
        probability = chance.betavariate(0.6, 1.2)
        read = probability + chance.gauss(0, 0.2)
        return {
            "state": "assessed",
            "probability": probability,
            "impression": "malignant" if probability > 0.5 else "benign",
            "lesion_model": "made-up",
            "lesion_raw_score": 8 * probability - 4,
            "reader_impression": ("malignant" if read > 0.5 else "benign") if reviewed else None,
        }
    score = chance.gauss(3.3 if late and scanner == SHIFTED else 2.45, 0.75)
    near = [name for name, cut in (("b/c", 2.5), ("c/d", 3.5)) if abs(score - cut) < 0.08]
    read = score + chance.gauss(0, 0.3)
    return {
        "state": "assessed",
        "category": CATEGORIES[bisect(_CUTS, score)],
        "density_score": min(4, max(1, score)),
        "borderline": near[0] if near else None,
        "density_model": "made-up",
        "density_raw_score": score,
        "reader_category": CATEGORIES[bisect(_CUTS, read)] if reviewed else None,
    }


def _sent(
    chance: random.Random, study: dict[str, Any], result_id: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    at, lost = study["received_at"], chance.random() < 0.001
    common = {"study_id": study["id"], "topic": "density" if study["category"] else "lesion"}
    result = {"id": result_id, "digest": "", "created_at": at, "announced": True}
    delivery = common | {
        "result_id": result_id,
        "destination": "pacs",
        "state": "failed" if lost else "delivered",
        "queued_at": at,
        "due_at": at,
        "delivered_at": None if lost else at + timedelta(seconds=chance.lognormvariate(2.3, 1.1)),
        "error": "The destination was never reached." if lost else None,
    }
    deliveries = [delivery | {"kind": kind} for kind in ("sr", "cad", "summary")]
    return common | result | {"assessment_json": _NO_READING}, deliveries


if __name__ == "__main__":
    with Database.open(Settings(data_dir=Path(sys.argv[1])), create=True) as records:
        fill(records, int(sys.argv[2]))
