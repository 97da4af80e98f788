"""The worklist's pages and counts."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.records.selection import DAY, VIEWS, Condition, ListName, Selection, exactly
from senonode.records.tables import Image, Study

MOST_COUNTED = 100_000
"""Counting stops just past this many, so that a list opens as quickly in any archive."""
MOST_IN_VIEW = 10_000
"""The same for the counts of all the views, which every page shows."""

_STRAY = (Image.study_id.is_(None), Image.status == "failed")


def following(session: Session, selection: Selection, after: int | None, limit: int) -> list[Study]:
    """The studies that come after one in the worklist. A deep page costs what the first does.

    The newest come first, but a search puts the studies with exactly that id ahead of the rest.
    The study ``after`` need not match any longer.
    """
    found: list[int] = []
    for stretch in _stretches(session, selection, after):
        # Only the ids are searched for, which the index gives without the rows.
        ids = sa.select(Study.id).where(*stretch).order_by(DAY.desc(), Study.id.desc())
        found += session.scalars(ids.limit(limit - len(found)))
    by_id = {each.id: each for each in session.scalars(sa.select(Study).where(Study.id.in_(found)))}
    return [by_id[number] for number in found]


def count(session: Session, selection: Selection, after: int | None = None) -> int:
    """How many studies ``following`` can give, up to ``MOST_COUNTED + 1``.

    Counting on from the end of a first page spares a search a second pass over that page's part.
    """
    counts = (
        _counted(selection.view, MOST_COUNTED, *stretch)
        for stretch in _stretches(session, selection, after)
    )
    return min(sum(session.execute(sa.select(*counts)).one()), MOST_COUNTED + 1)


def view_counts(session: Session) -> dict[ListName, int]:
    """How many studies each view has, up to ``MOST_IN_VIEW + 1``."""
    counts = (_counted(view, MOST_IN_VIEW, chosen) for view, chosen in VIEWS.items())
    return dict(zip(VIEWS, session.execute(sa.select(*counts)).one(), strict=True))


def left_out_as_unknown(session: Session, selection: Selection) -> int:
    """How many studies are not chosen only because their images give no age, or no sex."""
    asked = selection.on_age_and_sex()
    if not asked:
        return 0
    others = selection.model_copy(update={"min_age": None, "max_age": None, "sex": []})
    undecided = sa.select(sa.func.count()).where(
        *others.conditions(session), sa.and_(*asked).is_(None)
    )
    return session.execute(undecided).scalar_one()


def strays(session: Session, before: int | None, limit: int) -> list[Image]:
    """The objects that were too damaged to name their study, newest first."""
    query = sa.select(Image).where(*_STRAY).order_by(Image.id.desc()).limit(limit)
    return list(session.scalars(query.where(Image.id < before) if before else query))


def count_strays(session: Session) -> int:
    """How many objects ``strays`` can give."""
    return session.execute(sa.select(sa.func.count()).where(*_STRAY)).scalar_one()


def _any(session: Session, chosen: Condition) -> bool:
    return session.scalar(sa.select(Study.id).where(chosen).limit(1)) is not None


def _stretches(session: Session, selection: Selection, after: int | None) -> list[list[Condition]]:
    """The rest of a list, in parts that are each ordered by date."""
    chosen = selection.conditions(session)
    rest = []
    if after and (day := session.scalar(sa.select(DAY).where(Study.id == after))):
        rest = [day >= DAY, (day > DAY) | (Study.id < after)]
    exact = Study.id.in_(exactly(selection.search))
    if not (selection.search.strip() and _any(session, exact)):
        return [[*chosen, *rest]]
    if after is None or _any(session, exact & (Study.id == after)):
        return [[*chosen, exact, *rest], [*chosen, ~exact]]
    return [[*chosen, ~exact, *rest]]


def _counted(view: ListName, most: int, *chosen: Condition) -> sa.ScalarSelect[int]:
    some = sa.select(Study.id).where(*chosen).limit(most + 1)
    if view != "all":
        # The order keeps SQLite on the view's own index, and off a whole one that covers it.
        some = some.order_by(DAY)
    return sa.select(sa.func.count()).select_from(some.subquery()).scalar_subquery()
