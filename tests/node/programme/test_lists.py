from datetime import date

import pytest
import sqlalchemy as sa

from benchmarks.history import fill
from senonode.programme import lists
from senonode.records.base import now
from senonode.records.selection import VIEWS, Selection, Unit, units
from senonode.records.tables import Image

on_both = pytest.mark.parametrize("settings", ["sqlite", "postgresql"], indirect=True)


def listed(database, after=None, limit=50, **filters):
    with database.read() as session:
        return [s.id for s in lists.following(session, Selection.parse(filters), after, limit)]


@on_both
def test_views_and_their_counts(database, add_study):
    signed = {"reviewed": True, "signable": True}
    unsigned = add_study(category="b", signable=True)
    dense = add_study(category="c", borderline="b/c")
    raised = add_study(category="b", reader_category="d", review_outdated=True, signable=True)
    lowered = add_study(category="d", reader_category="b", **signed)
    waiting = add_study(category="a", state="waiting", signable=True)
    skipped = add_study(state="skipped")
    failed, partly = add_study(state="failed"), add_study(category="a", failed_images=1)
    withdrawn = add_study(state="withdrawn")
    withheld = add_study(category="a", withheld="ris: Only signed results are sent.")
    undelivered = add_study([{"state": "failed"}], category="a")
    overtaken = add_study([{"state": "superseded"}, {"state": "delivered"}], category="a")
    add_study(state="erased", scanner="")
    expected = {
        "all": list(range(overtaken, 0, -1)),
        "review": [raised, unsigned],
        "dense": [raised, dense],
        "borderline": [dense],
        "suspicious": [],
        "changed": [raised],
        "skipped": [skipped],
        "failed": [partly, failed],
        "withdrawn": [withdrawn],
        "withheld": [withheld],
        "undelivered": [undelivered],
    }
    assert {lowered, waiting} < set(expected["all"])
    assert {view: listed(database, view=view) for view in VIEWS} == expected
    with database.read() as session:
        assert lists.view_counts(session) == {view: len(ids) for view, ids in expected.items()}
        assert lists.count(session, Selection(view="failed", category=["a"])) == 1
        assert units(session) == [Unit("Phantom One", "")]


@on_both
def test_a_reader_decides_what_is_suspicious_but_hides_no_news(database, add_study):
    add_study()
    add_study(band="3")
    add_study(band="5", reader_bi_rads="2")
    add_study(band="4C", reader_impression="benign")
    suspicious = [
        add_study(band="4A"),
        add_study(reader_bi_rads="0"),
        add_study(band="3", reader_bi_rads="4"),
        add_study(band="3", reader_impression="malignant"),
        add_study(band="5", reader_bi_rads="1", review_outdated=True),
    ]
    assert listed(database, view="suspicious") == suspicious[::-1]


@on_both
def test_search_finds_what_people_type(database, add_study):
    add_study(name="MILLER^ANNA", accession_number="XA99")
    typed = {
        "MÜLLER^ANNA": ["muller", "Mueller", "Mu\u0308ller", "anna MÜLLER", "Müller, Anna", "üll"],
        "PENA^INES": ["Peña", "PEÑA^Inés"],
        "Mun\u0303oz^Eva": ["muñoz", "munoz"],
        "O'BRIEN^MAY": ["O\u2019Brien", "o\u02bcbrien", "obrien", "O Brien"],
        "Weiß^Ida": ["WEISS", "weiß", "WEIẞ"],
        "SCHROEDER^UTE": ["Schröder"],
        "Łęcka^Søs": ["lecka sos"],
        "IŞIK^İPEK": ["\u0131ş\u0131k ipek", "isik"],
        "VAN DER BERG-LEE^JO": ["van der berg", "vanderberg", "berg-lee"],
        "ИВАНОВА^АЛЁНА": ["иванова алена"],
        "Yamada^Hanako=山田^花子": ["山田", "\uff59amada"],
    }
    wanted = {add_study(name=name): searches for name, searches in typed.items()}
    wanted[add_study(patient_id="756.12.34.56.78")] = ["756.12.34.56.78", "756123456", "34.56"]
    wanted[add_study(uid="1.2.3.4.5", accession_number="X_9%")] = [" 1.2.3.4.5 ", "x_9%"]
    for number, searches in wanted.items():
        for search in searches:
            assert listed(database, search=search) == [number], search
    assert listed(database, search="%") == listed(database, search="'\0") == []


@on_both
def test_an_exact_id_comes_first_on_every_page(database, add_study):
    exact = [add_study(patient_id="X42", study_date=date(year, 1, 1)) for year in (2001, 2002)]
    others = [add_study(patient_id=f"X42{digit}") for digit in range(3)]
    by_accession = add_study(accession_number="x42", study_date=date(2000, 1, 1))
    for limit in (1, 2, 3, 4):
        seen = listed(database, limit=limit, search="x42")
        while more := listed(database, seen[-1], limit, search="x42"):
            seen += more
        assert seen == [*exact[::-1], by_accession, *others[::-1]]
    with database.read() as session:
        left = [lists.count(session, Selection(search="x42"), after) for after in (None, *seen)]
    assert left == [6, 5, 4, 3, 2, 1, 0]


@on_both
def test_pages_give_every_study_once_newest_first(database, add_study):
    fill(database, 110)
    undated, old = add_study(study_date=None), add_study(study_date=date(2001, 1, 1))
    seen = listed(database)
    while more := listed(database, seen[-1]):
        seen += more
    assert seen == [undated, *range(110, 0, -1), old]


def test_counting_stops_past_the_limit(database, monkeypatch):
    fill(database, 30)
    monkeypatch.setattr(lists, "MOST_COUNTED", 10)
    with database.read() as session:
        assert lists.count(session, Selection()) == 11


def test_each_view_is_paged_searched_and_counted_on_an_index(database, add_study):
    after, statements = add_study(), []
    sa.event.listen(database.engine, "before_cursor_execute", lambda *a: statements.append(a[2:4]))
    with database.read() as session:
        for view in set(VIEWS) - {"undelivered"}:
            for search in ("", "nobody"):
                selection = Selection(view=view, search=search)
                lists.following(session, selection, after, 50)
                page = statements[-2]
                lists.count(session, selection)
                for statement, values in (page, statements[-1]):
                    explain = f"EXPLAIN QUERY PLAN {statement}"
                    plan = str(session.connection().exec_driver_sql(explain, values).all())
                    whole = view == "all" and "COVERING INDEX" in plan
                    assert whole or f"INDEX ix_studies_{view}" in plan, plan
                    assert "TEMP" not in plan, plan


def test_all_files_without_a_study_can_be_paged_through(database):
    with database.write() as session:
        usual = {"sop_class_uid": "", "sop_instance_uid": "", "sender": "", "received_at": now()}
        session.add_all(Image(**usual, status="failed") for _ in range(12))
    with database.read() as session:
        assert lists.count_strays(session) == 12
        assert [image.id for image in lists.strays(session, 3, 10)] == [2, 1]
