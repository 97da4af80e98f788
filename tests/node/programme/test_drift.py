import random
from datetime import date, timedelta

import pytest
import sqlalchemy as sa
from scipy.stats import hypergeom

from benchmarks.history import MAMMOGRAPHS, SHIFTED, fill
from senonode.programme.drift import REACH, DriftSeries, drifts, find_shift, fisher
from senonode.records.tables import Study

USUAL, DENSER = (10, 40, 40, 10), (4, 24, 48, 24)


def draw(seed, weights, count):
    return random.Random(seed).choices("abcd", weights, k=count)


def flags(database):
    with database.read() as session:
        return {series for series, drift in drifts(session).items() if drift.shift}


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


def test_the_shifted_scanner_is_flagged(history):
    assert flags(history) == {DriftSeries(SHIFTED, "ROOM1", "conventional")}


def test_a_new_calibration_starts_a_new_baseline(history):
    change(history, Study.id > 2400, density_calibration="ours")
    assert flags(history) == set()


def test_reviews_and_dates_in_the_future_do_not_move_the_flag(history):
    change(history, Study.id > 2000, reader_category="a")
    change(history, Study.id < 100, study_date=date(2999, 1, 1))
    assert flags(history) == {DriftSeries(SHIFTED, "ROOM1", "conventional")}


def test_a_scanner_out_of_use_stops_alarming(history):
    change(history, Study.scanner == SHIFTED, study_date=date.today() - timedelta(days=200))
    with history.read() as session:
        assert [series.scanner for series, drift in drifts(session).items() if drift.idle] == [
            SHIFTED
        ]
    assert flags(history) == set()


def test_two_units_of_one_model_are_tested_apart(history):
    for name in MAMMOGRAPHS:
        change(history, Study.scanner == name, scanner="One model", unit=name)
    assert flags(history) == {DriftSeries("One model", SHIFTED, "conventional")}


def test_a_move_to_synthetic_views_starts_a_series_of_its_own(history):
    change(history, Study.scanner == SHIFTED, Study.id > 2400, mammogram_kind="synthetic")
    assert flags(history) == set()
    with history.read() as session:
        assert drifts(session)[DriftSeries(SHIFTED, "ROOM1", "synthetic")].studies > 150
