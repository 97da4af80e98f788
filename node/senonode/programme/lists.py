"""The worklist's pages and counts."""

from collections.abc import Sequence
from itertools import starmap

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.records.selection import DAY, VIEWS, Condition, ListName, Selection, exactly
from senonode.records.tables import Image, Study

MOST_COUNTED = 100_000
"""Counting stops just past this many, so that a list opens as quickly in any archive."""

_STRAY = (Image.study_id.is_(None), Image.status == "failed")


def following(session: Session, selection: Selection, after: int | None, limit: int) -> list[Study]:
    """The studies that come after one in the worklist. A deep page costs what the first does.

    The newest come first, but a search puts the studies with exactly that id ahead of the rest.
    The study ``after`` need not match any longer.
    """
    chosen = selection.conditions(session)
    exact = Study.id.in_(exactly(selection.search))
    if not (selection.search.strip() and _any(session, exact)):
        return _newest(session, chosen, after, limit)
    found: list[Study] = []
    if after is None or _any(session, exact & (Study.id == after)):
        found, after = _newest(session, [*chosen, exact], after, limit), None
    return found + _newest(session, [*chosen, ~exact], after, limit - len(found))


def count(session: Session, selection: Selection) -> int:
    """How many studies match, up to ``MOST_COUNTED + 1``."""
    counted = _counted(selection.view, *selection.conditions(session))
    return session.execute(sa.select(counted)).scalar_one()


def view_counts(session: Session) -> dict[ListName, int]:
    """How many studies each view has, up to ``MOST_COUNTED + 1``."""
    counts = session.execute(sa.select(*starmap(_counted, VIEWS.items()))).one()
    return dict(zip(VIEWS, counts, strict=True))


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


def _newest(
    session: Session, chosen: Sequence[Condition], after: int | None, limit: int
) -> list[Study]:
    ids = sa.select(Study.id).where(*chosen)
    if after and (day := session.scalar(sa.select(DAY).where(Study.id == after))):
        ids = ids.where(day >= DAY, (day > DAY) | (Study.id < after))
    # Only the ids are searched for, which the index gives without the rows.
    order = (DAY.desc(), Study.id.desc())
    found = session.scalars(ids.order_by(*order).limit(limit)).all()
    return list(session.scalars(sa.select(Study).where(Study.id.in_(found)).order_by(*order)))


def _counted(view: ListName, *chosen: Condition) -> sa.ScalarSelect[int]:
    some = sa.select(Study.id).where(*chosen).limit(MOST_COUNTED + 1)
    if view != "all":
        # The order keeps SQLite on the view's own index, and off a whole one that covers it.
        some = some.order_by(DAY)
    return sa.select(sa.func.count()).select_from(some.subquery()).scalar_subquery()
