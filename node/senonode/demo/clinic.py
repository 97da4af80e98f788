"""The phantom studies of the demo, and a made-up reader's decisions on some of them."""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import sqlalchemy as sa
from pydicom import Dataset

from senometry.results import CATEGORIES
from senonode import phantoms
from senonode.domain.review import Review
from senonode.engine import review
from senonode.engine.parts import Engine
from senonode.records.base import now
from senonode.records.results import latest_results
from senonode.records.tables import Study
from senonode.reports import findings

_MAMMOGRAMS = 48
_SIGNED = 32
_NAMES = ("Ada", "Béatrice", "Chloe", "Dalia", "Elif", "Freya", "Gita", "Hana", "Inés", "Jana")
_FAMILIES = ("PHANTOM", "EXAMPLE", "SAMPLE", "MODEL", "SPECIMEN")
_UNITS = ("Room 1", "Room 2", "Van")
_SCANS = (
    (("L", "oval"),),
    (("R", "irregular"), ("R", None), ("L", "oval")),
    (("L", None), ("R", None)),
    (("L", "irregular"),),
    (("R", "oval"), ("L", None)),
    (("R", "irregular"), ("L", None)),
)


def first_studies() -> list[Dataset]:
    """One screening mammogram and one ultrasound image."""
    return [*phantoms.mammography_study(1), phantoms.ultrasound_image(2)]


def year_of_studies() -> Iterator[Dataset]:
    """A small clinic's year: three units, varied densities, priors, skips, and ultrasound."""
    chance = random.Random(0)
    today = date.today()
    for number in range(_MAMMOGRAMS):
        # The last few women come back, so that their studies have a prior.
        woman = number % (_MAMMOGRAMS - 3)
        age = timedelta(days=7 * (_MAMMOGRAMS - 1 - number))
        yield from phantoms.mammography_study(
            100 + number,
            rows=574,
            columns=478,
            dense=random.Random(woman).random() ** 2,
            views=phantoms.FOUR_VIEWS if number >= _SIGNED else phantoms.FOUR_VIEWS[:2],
            **_patient(woman),
            StudyDate=today - age,
            StationName=chance.choice(_UNITS),
            BreastImplantPresent="YES" if number in (15, 40) else "NO",
        )
    for number, scans in enumerate(_SCANS):
        for index, (side, lesion) in enumerate(scans):
            yield phantoms.ultrasound_image(
                200 + number,
                lesion=lesion,
                index=index,
                **_patient(_MAMMOGRAMS - 4 - number),
                StudyDate=today - timedelta(days=4 + 9 * number),
                StationName="Ultrasound room",
                Laterality=side,
            )


def sign_the_oldest(engine: Engine, actor: str, reader: str) -> None:
    """Sign the first studies of each kind, not always as read, to fill the quality page."""
    blank = Review(reader=reader, organization=engine.settings.organization, reviewed_at=now())
    oldest = sa.select(Study).where(Study.signable).order_by(Study.study_date)
    mammograms = oldest.where(Study.category.is_not(None)).limit(_SIGNED)
    scans = oldest.where(Study.category.is_(None)).limit(2)
    with engine.database.read() as session:
        for number, study in enumerate(session.scalars(mammograms).all()):
            assert study.category is not None
            place = CATEGORIES.index(study.category)
            if number % 5 == 4:
                place = place - 1 if place > 0 else place + 1
            result = latest_results(study)["density"]
            decision = blank.replace(category=CATEGORIES[place])
            review.sign(engine, study.id, result.id, decision, actor=actor)
        for study in session.scalars(scans).all():
            result = latest_results(study)["lesion"]
            breasts = findings.breasts(result.statement)
            bi_rads = {each.breast: each.lesion.band if each.lesion else "1" for each in breasts}
            review.sign(engine, study.id, result.id, blank.replace(bi_rads=bi_rads), actor=actor)


def _patient(woman: int) -> dict[str, Any]:
    family, given = divmod(woman, len(_NAMES))
    return {
        "PatientName": f"{_FAMILIES[family]}^{_NAMES[given]}",
        "PatientID": f"PHANTOM-{100 + woman}",
        "PatientBirthDate": date(1955 + woman % 20, 1 + woman % 12, 1 + woman % 28),
    }
