import csv
import io
import re
from collections import Counter
from datetime import date

import sqlalchemy as sa
from sklearn.metrics import cohen_kappa_score

from benchmarks.history import SHIFTED, fill
from senonode.records.tables import Delivery, Study


def test_the_page_agrees_with_the_export_that_it_links_to(reader, database, add_study):
    fill(database, 400)
    add_study(category="d", study_date=None)
    link = re.search(r'href="(/export.csv[^"]*)"', reader.get("/quality").text)[1]
    text = reader.get(link.replace("&amp;", "&")).text.removeprefix("\ufeff")
    rows, words = list(csv.DictReader(io.StringIO(text))), reader.read("/quality")

    def dense(column):
        graded = [row[column] for row in rows if row[column]]
        return f"Dense (c or d) {100 * sum(each in 'cd' for each in graded) / len(graded):.1f}%"

    assert f"Studies {len(rows)} {dense('category')}" in words
    assert dense("machine_category") in reader.read("/quality?whose=software")
    assert "in no period: 1." in words
    for code, studies in Counter(r["reason_code"] for r in rows if r["state"] == "skipped").items():
        assert f" {studies} Skipped {code} " in words
    waits = sorted(int(row["turnaround_seconds"]) for row in rows if row["turnaround_seconds"])
    assert f"Half within {waits[(len(waits) - 1) // 2]} s" in words


def test_every_reason_is_given_in_all_of_its_wordings(reader, add_study):
    for number in range(9):
        add_study(state="skipped", reason_code=f"code-{number // 2}", reason=f"Sentence {number}.")
    words = reader.read("/quality")
    assert all(f"Sentence {number}." in words for number in range(9))


def test_a_shifted_scanner_and_stuck_deliveries_are_named(reader, database):
    fill(database, 3000)
    with database.write() as session:
        failed = {"state": "failed", "error": "Out of resources."}
        session.execute(sa.update(Delivery).where(Delivery.id == 1).values(failed))
    words = reader.read("/quality")
    assert re.findall(r"The mix on (.*?)(?: · .*?)? has shifted", words) == [SHIFTED]
    assert re.search(r"stuck now .* Failed 1 [\d: -]+ Out of resources", words)


def test_two_units_of_one_model_have_a_row_each(reader, add_study):
    for unit in ("Room 1", "Room 1", "Room 2"):
        add_study(category="b", unit=unit)
    words = reader.read("/quality")
    assert "Phantom One · Room 1 2 " in words and "Phantom One · Room 2 1 " in words
    assert "Studies 1 Dense" in reader.read("/quality?unit=Room 2")


def test_the_pages_kappa_agrees_with_scikit_learn(reader, database):
    fill(database, 1000)
    pairs = sa.select(Study.reader_category, Study.category).where(Study.reader_category != "")
    with database.write() as session:
        session.execute(sa.update(Study).values(study_date=date.today()))
        kappa = cohen_kappa_score(*zip(*session.execute(pairs), strict=True), weights="quadratic")
    assert f"Quadratic kappa {kappa:.2f} " in reader.read("/quality")


def test_readers_who_call_denser_are_advised_to_calibrate_until_they_have(reader, add_study):
    for software, signed in ["ab", "bc", "cd", "bb", "bc"] * 30:
        add_study(category=software, reader_category=signed, reviewed=True)
    words = reader.read("/quality")
    assert "Reader a b c d a 0 0 0 0 b 30 30 0 0 c 0 60 0 0 d 0 0 30 0" in words
    assert "likely to help" in words and "senonode calibrate density" in words
    add_study(category="b", density_calibration="ours")
    assert "too early to say" in reader.read("/quality")


def test_the_page_copes_with_no_studies_and_with_absurd_dates(reader, add_study):
    assert "No reviews" in reader.read("/quality")
    add_study(category="a", study_date=date(1, 1, 1))
    assert reader.get("/quality?months=60&scanner=none").status_code == 200
