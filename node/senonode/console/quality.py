"""The quality page."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from senometry.agreement import weighted_kappa
from senometry.results import CATEGORIES
from senonode.console.access import Node
from senonode.console.pages import render
from senonode.programme import drift
from senonode.records import figures
from senonode.records.selection import DAY, scanners
from senonode.records.tables import Study

router = APIRouter()

_WAITS = {5: "5 s", 15: "15 s", 60: "1 min", 300: "5 min", 900: "15 min", 3600: "1 h", 86400: "1 d"}
_LEAST_FOR_KAPPA = 20


@router.get("/quality")
def quality_page(
    request: Request, node: Node, months: Literal["12", "24", "60"] = "12", scanner: str = ""
) -> Response:
    with node.database.read() as session:
        # Counted back from the newest study, so that a backfilled archive shows too.
        newest = session.scalar(sa.select(sa.func.max(DAY)).where(date.today() >= DAY))
        period = _months_until(newest or date.today(), int(months))
        chosen = [DAY.between(date.fromisoformat(f"{period[0]}-01"), date.today())]
        if scanner:
            chosen.append(Study.scanner.in_(scanners(session, like=scanner)))
        tallies = figures.tallies(session, *chosen)
        waits = figures.turnarounds(session, *chosen)
        pairs = figures.agreement(session, *chosen)
        values = {
            "reasons": figures.reasons(session, *chosen),
            "drifts": drift.drifts(session),
            "scanners": scanners(session),
        }
    by_month = {month: tallies.by_month[month] for month in period}
    worst = max((t.skipped + t.failed) / max(t.studies, 1) for t in by_month.values())
    return render(
        request,
        "quality.html",
        months=months,
        scanner=scanner,
        total=tallies.total,
        by_month=by_month,
        by_scanner=sorted(tallies.by_scanner.items(), key=lambda item: -item[1].studies),
        trouble_top=next((top for top in (0.04, 0.08, 0.2, 0.4) if worst <= top), 1),
        turnaround=_turnaround(waits),
        pairs=pairs,
        density=_agreement(pairs, CATEGORIES),
        lesion=_agreement(pairs, ("benign", "malignant")),
        least_for_test=drift.WINDOWS[0] + drift.LEAST_BASELINE,
        least_for_kappa=_LEAST_FOR_KAPPA,
        **values,
    )


def _months_until(last: date, count: int) -> list[str]:
    end = max(last.year * 12 + last.month, 12 + count)
    return [f"{index // 12:04}-{index % 12 + 1:02}" for index in range(end - count, end)]


def _turnaround(waits: Sequence[float]) -> dict[str, object] | None:
    if not waits:
        return None
    bins = Counter(bisect_left(list(_WAITS), seconds) for seconds in waits)
    labels = [*(f"≤ {label}" for label in _WAITS.values()), "longer"]
    return {
        "studies": len(waits),
        "median": _duration(waits[len(waits) // 2]),
        "slow": _duration(waits[math.ceil(0.95 * len(waits)) - 1]),
        "bins": {label: bins[index] for index, label in enumerate(labels)},
    }


def _duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


def _agreement(pairs: Counter[tuple[str, str]], classes: Sequence[str]) -> dict[str, object]:
    studies = sum(count for (reader, _), count in pairs.items() if reader in classes)
    counts = [[pairs[reader, machine] for machine in classes] for reader in classes]
    interval = None
    if sum(map(sum, counts)) >= _LEAST_FOR_KAPPA:
        kappa = weighted_kappa(counts)
        # Without a single disagreement the formula's error is zero, which is no interval.
        if kappa.error > 1e-6:
            margin = 1.96 * kappa.error
            interval = kappa.value, max(-1, kappa.value - margin), min(1, kappa.value + margin)
    same = sum(pairs[each, each] for each in classes)
    return {"studies": studies, "same": same, "kappa": interval}
