import json
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest

from benchmarks.history import fill
from senonode.programme.export import export
from senonode.records import figures
from senonode.records.base import now
from senonode.records.selection import Selection, Unit

pytestmark = pytest.mark.parametrize("settings", ["sqlite", "postgresql"], indirect=True)


def counted(records, *names):
    return Counter(
        values if names[1:] else values[0]
        for record in records
        if all(values := tuple(record[name] for name in names))
    )


@pytest.mark.parametrize("filters", [{}, {"scanner": "mg", "unit": "room1"}], ids=["all", "some"])
def test_the_figures_agree_with_the_export(database, add_study, filters):
    fill(database, 700)
    machine = {"scanner": "Phantom MG Van", "unit": "ROOM1"}
    for day in (None, date(1999, 1, 1), date.today()):
        add_study(category="d", study_date=day, turnaround_seconds=999, **machine)
        add_study(state="withdrawn", reason_code="rejected", reason="Gone.", study_date=day)
        add_study(state="erased", study_date=day)
    with database.read() as session:
        months = figures.period(session, 12)
        selection = Selection.parse({"from": months[0], "to": months[-1], **filters})
        tallies = figures.tallies(session, selection)
        reasons = figures.reasons(session, selection)
        turnaround = figures.turnaround(session, selection)
        agreement = figures.agreement(session, selection)
    lines = "".join(export(database, selection, "jsonl", actor="test")).splitlines()
    records = [json.loads(line) for line in lines]

    assert months[-1] == f"{date.today():%Y-%m}" and len(records) > 250
    assert tallies.total.states == counted(records, "state")
    assert tallies.total.categories == counted(records, "category")
    assert tallies.total.machine_categories == counted(records, "machine_category")
    assert tallies.undated == (1 if filters else 2)
    by_month = Counter(record["study_date"][:7] for record in records)
    assert {month: tally.studies for month, tally in tallies.by_month.items()} == by_month
    by_unit = Counter(Unit(record["scanner"], record["unit"]) for record in records)
    assert {unit: tally.studies for unit, tally in tallies.by_unit.items()} == by_unit
    assert {(r.state, r.code): r.studies for r in reasons} == counted(
        records, "state", "reason_code"
    )
    seconds = list(counted(records, "turnaround_seconds").elements())
    for share in (0.5, 0.95, 1):
        assert turnaround.quantile(share) == np.quantile(seconds, share, method="inverted_cdf")
    assert turnaround.within(15) == sum(each <= 15 for each in seconds)
    assert agreement["density"] == counted(records, "reader_category", "machine_category")


def test_a_reason_keeps_each_of_its_wordings_but_no_operators_words(database, add_study):
    for sentence in ("It is blank.", "It is blank.", "It shows no breast."):
        add_study(state="skipped", reason_code="unsuitable-picture", reason=sentence)
    add_study(state="withdrawn", reason_code="withdrawn", reason="It is not Ms Smith's.")
    with database.read() as session:
        pictures, withdrawn = figures.reasons(session, Selection())
    assert pictures.sentences == {"It is blank.": 2, "It shows no breast.": 1}
    assert "Smith" not in str(withdrawn)


def test_agreement_on_ultrasound_is_by_breast(database, add_study):
    decided = {"reader_bi_rads": "4B", "reader_left": "4B", "reader_right": "1"}
    add_study(left_probability=0.7, probability=0.7, **decided)
    add_study(left_probability=0.7, probability=0.7, review_outdated=True, **decided)
    add_study(reader_impression="benign", probability=0.01)
    with database.read() as session:
        pairs = figures.agreement(session, Selection())["lesion"]
    assert pairs == {("4B", "4C"): 1, ("1", "none"): 1, ("benign", "3"): 1}


def test_stuck_deliveries(database, add_study):
    long_ago = now() - timedelta(hours=1)
    add_study([{}, {"state": "superseded", "error": "Old."}])
    add_study([{"destination": "ris", "queued_at": long_ago}])
    for _ in range(2):
        add_study([{"error": "Full."}, {"error": "Full.", "kind": "cad"}])
    with database.read() as session:
        waiting, refused = figures.stuck_deliveries(session)
    assert (waiting.destination, waiting.studies, waiting.since) == ("ris", 1, long_ago)
    assert (refused.destination, refused.studies, refused.reason) == ("pacs", 2, "Full.")


def test_a_period_copes_with_no_studies_and_with_absurd_dates(database, add_study):
    with database.read() as session:
        assert figures.period(session, 2)[-1] == f"{date.today():%Y-%m}"
        assert figures.turnaround(session, Selection()) is None
    add_study(study_date=date(1, 1, 1))
    add_study(study_date=date(2999, 1, 1))
    with database.read() as session:
        assert figures.period(session, 60)[0] == "0001-01"
