import random
from datetime import date, timedelta

import pytest
import sqlalchemy as sa
from scipy.stats import hypergeom
from sklearn.metrics import cohen_kappa_score

from benchmarks.history import MAMMOGRAPHS, SHIFTED, fill
from senonode.programme.drift import REACH, drifts, find_shift, fisher, shifted_scanners
from senonode.records import figures
from senonode.records.base import now
from senonode.records.tables import Delivery, Study

USUAL, DENSER = (10, 40, 40, 10), (4, 24, 48, 24)


def draw(seed, weights, count):
    return random.Random(seed).choices("abcd", weights, k=count)


def flags(database):
    with database.read() as session:
        return {name for name, shifted in shifted_scanners(session).items() if shifted}


def change(database, *chosen, **values):
    with database.write() as session:
        session.execute(sa.update(Study).where(*chosen).values(**values))


@pytest.fixture
def history(database):
    fill(database, 3000)
    return database


@pytest.mark.parametrize("table", [(40, 50, 500, 1000), (0, 150, 300, 3000), (5, 50, 5, 150)])
def test_fishers_test_agrees_with_scipy(table):
    hits, drawn, all_hits, total = table
    law = hypergeom(total, all_hits, drawn)
    assert fisher(*table) == pytest.approx(2 * min(law.cdf(hits), law.sf(hits - 1)), rel=1e-6)


def test_steady_scanners_raise_no_alarm_however_often_they_are_looked_at():
    for seed, weights in enumerate([USUAL, DENSER, (1, 60, 38, 1)]):
        series = draw(seed, weights, 6000)
        assert not any(find_shift(series[now : now + REACH]) for now in range(0, 6000, 20))


def test_shifts_are_found_in_either_direction_and_in_spread():
    for weights in (DENSER, DENSER[::-1], (25, 25, 25, 25)):
        assert find_shift(draw(1, weights, 300) + draw(2, USUAL, 2000)), weights


def test_a_small_shift_or_a_short_history_is_not_flagged():
    assert find_shift(draw(1, (9, 36, 43, 12), 500) + draw(2, USUAL, 2500)) is None
    assert find_shift(["d"] * 50 + ["a"] * 99) is None
    assert find_shift(["d"] * 50 + ["a"] * 100).recent_share == 1


def test_the_shifted_scanner_is_flagged_and_named_on_the_page(history, reader):
    assert flags(history) == {SHIFTED}
    assert f"The mix on <bdi>{SHIFTED}</bdi> has shifted" in reader.get("/quality").text


def test_a_new_calibration_starts_a_new_baseline(history):
    change(history, Study.id > 2400, density_calibration="ours")
    assert flags(history) == set()


def test_reviews_and_dates_in_the_future_do_not_move_the_flag(history):
    change(history, Study.id > 2000, reader_category="a")
    change(history, Study.id < 100, study_date=date(2999, 1, 1))
    assert flags(history) == {SHIFTED}


def test_a_scanner_out_of_use_stops_alarming(history):
    change(history, Study.scanner == SHIFTED, study_date=date.today() - timedelta(days=200))
    with history.read() as session:
        assert [drifts(session)[name].idle for name in MAMMOGRAPHS] == [False, False, True]
    assert flags(history) == set()


def test_the_pages_kappa_agrees_with_scikit_learn(history, reader):
    change(history, study_date=date.today())
    pairs = sa.select(Study.reader_category, Study.category).where(Study.reader_category != "")
    with history.read() as session:
        kappa = cohen_kappa_score(*zip(*session.execute(pairs), strict=True), weights="quadratic")
    assert f"Quadratic kappa <b>{kappa:.2f}</b>" in reader.get("/quality").text


def test_counts(database, add_study):
    add_study(category="a", reader_category="d", study_date=date(2026, 1, 31))
    add_study(category="c", reader_category="c", review_outdated=True, failed_images=1)
    add_study(reader_impression="malignant", scanner="US")
    add_study(state="skipped", reason="Implant.", study_date=date(2026, 2, 1))
    with database.read() as session:
        found = figures.tallies(session)
        assert found.by_month == {
            "2026-01": figures.Tally(3, 0, 1, {"a": 1, "c": 1}),
            "2026-02": figures.Tally(1, 1, 0),
        }
        assert found.by_scanner["US"] == figures.Tally(1)
        assert figures.reasons(session) == [(1, "skipped", "Implant.")]
        assert figures.agreement(session) == {("d", "a"): 1, ("malignant", "no outline"): 1}


def test_turnaround_runs_to_the_first_delivery_of_live_studies(database):
    fill(database, 4)
    start = now()
    change(database, received_at=start)
    change(database, Study.id > 1, backfilled=True)
    with database.write() as session:
        for delivery in session.scalars(sa.select(Delivery)):
            delivery.delivered_at = start + timedelta(seconds=10 * delivery.id)
    with database.read() as session:
        assert figures.turnarounds(session) == [10]


def test_the_page_copes_with_no_studies_and_with_absurd_dates(reader, add_study):
    assert "No reviews" in reader.get("/quality").text
    add_study(category="a", study_date=date(1, 1, 1))
    assert reader.get("/quality?months=60&scanner=none").status_code == 200
