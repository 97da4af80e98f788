"""The quality page. Its figures are those of the export with the same dates and scanners."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from sqlalchemy.orm import Session

from senometry.advice import Advice, calibration_advice
from senometry.agreement import weighted_kappa
from senometry.results import BANDS, CATEGORIES, Impression
from senonode.console.access import Node
from senonode.console.fields import filters_of
from senonode.console.pages import render
from senonode.domain.review import BiRads
from senonode.programme import drift
from senonode.records import figures
from senonode.records.figures import Tally, Turnaround
from senonode.records.selection import Selection, units
from senonode.records.tables import Study

router = APIRouter()

_WAITS = {5: "5 s", 15: "15 s", 60: "1 min", 300: "5 min", 900: "15 min", 3600: "1 h", 86400: "1 d"}
_LEAST_FOR_KAPPA = 20
_SIGNED_AS = (*get_args(BiRads), *get_args(Impression))

Pairs = Counter[tuple[str, str]]
"""How often each answer of a reader met each answer of the software."""


@dataclass(frozen=True)
class KappaInterval:
    """Quadratic kappa with its 95% interval."""

    value: float
    low: float
    high: float


@router.get("/quality")
def quality_page(
    request: Request,
    node: Node,
    months: Literal["12", "24", "60"] = "12",
    whose: Literal["reported", "software"] = "reported",
) -> Response:
    """The mix, skips, turnaround and agreement of a period, and present drift and deliveries."""
    filters = {
        key: value for key, value in filters_of(request).items() if key in ("scanner", "unit")
    }
    with node.database.read() as session:
        period = figures.period(session, int(months))
        filters |= {"from": period[0], "to": period[-1]}
        selection = Selection.parse(filters)
        tallies = figures.tallies(session, selection)
        turnaround = figures.turnaround(session, selection)
        pairs = figures.agreement(session, selection)
        values = {
            "reasons": figures.reasons(session, selection),
            "stuck": figures.stuck_deliveries(session),
            "drifts": drift.drifts(session),
            "units": units(session),
            "advice": _advice(session, selection),
        }
    by_month = {month: tallies.by_month[month] for month in period}
    signed_as = {reader for reader, _ in pairs["lesion"]}
    return render(
        request,
        "quality.html",
        months=months,
        whose=whose,
        filters=filters,
        total=tallies.total,
        undated=tallies.undated,
        by_month=by_month,
        by_unit=sorted(tallies.by_unit.items(), key=lambda item: (-item[1].studies, item[0])),
        trouble_top=_axis_top(max(map(_trouble_share, by_month.values()))),
        turnaround=turnaround and _turnaround(turnaround),
        pairs=pairs,
        kappa=_kappa(pairs["density"]),
        lesion_rows=[each for each in _SIGNED_AS if each in signed_as],
        lesion_columns=("none", *BANDS),
        least_for_test=drift.WINDOWS[0] + drift.LEAST_BASELINE,
        least_for_kappa=_LEAST_FOR_KAPPA,
        **values,
    )


def _advice(session: Session, selection: Selection) -> Advice | None:
    """From the decisions on the newest study's model and calibration alone."""
    made_by = sa.select(Study.density_model, Study.density_calibration)
    newest = session.execute(
        made_by.where(Study.density_model.is_not(None)).order_by(Study.id.desc()).limit(1)
    ).first()
    if newest is None:
        return None
    alike = (
        Study.density_model == newest.density_model,
        Study.density_calibration.is_not_distinct_from(newest.density_calibration),
    )
    return calibration_advice(_matrix(figures.agreement(session, selection, *alike)["density"]))


def _matrix(pairs: Pairs) -> Sequence[Sequence[int]]:
    return [[pairs[reader, software] for software in CATEGORIES] for reader in CATEGORIES]


def _kappa(pairs: Pairs) -> KappaInterval | None:
    if pairs.total() < _LEAST_FOR_KAPPA:
        return None
    kappa = weighted_kappa(_matrix(pairs))
    # Without a single disagreement the formula's error is zero, which is no interval.
    if not kappa.error > 1e-6:
        return None
    margin = 1.96 * kappa.error
    return KappaInterval(kappa.value, max(-1, kappa.value - margin), min(1, kappa.value + margin))


def _trouble_share(tally: Tally) -> float:
    troubled = tally.states["skipped"] + tally.states["failed"]
    return troubled / max(tally.studies, 1)


def _axis_top(highest: float) -> float:
    return next((top for top in (0.04, 0.08, 0.2, 0.4) if highest <= top), 1)


def _turnaround(turnaround: Turnaround) -> dict[str, object]:
    bins, quicker = {}, 0
    for seconds, label in _WAITS.items():
        bins[f"≤ {label}"] = turnaround.within(seconds) - quicker
        quicker = turnaround.within(seconds)
    bins["longer"] = turnaround.studies - quicker
    return {
        "studies": turnaround.studies,
        "median": _duration(turnaround.quantile(0.5)),
        "slow": _duration(turnaround.quantile(0.95)),
        "bins": bins,
    }


def _duration(seconds: int) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds} s"
