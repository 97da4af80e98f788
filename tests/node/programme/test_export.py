import csv
import io
import json
import os
import stat
from datetime import date
from pathlib import Path

import pytest

from benchmarks.history import fill
from senonode.domain.dates import first_day, last_day
from senonode.errors import SetupError
from senonode.programme.export import Record, export
from senonode.records import audit
from senonode.records.base import now
from senonode.records.selection import Selection
from tests.support.node import senonode

on_both = pytest.mark.parametrize("settings", ["sqlite", "postgresql"], indirect=True)


def text_of(database, form="csv", **filters):
    return "".join(export(database, Selection.parse(filters), form, actor="test"))


def rows_of(database, **filters):
    return list(csv.DictReader(io.StringIO(text_of(database, **filters))))


def numbers(database, **filters):
    return [int(row["study"]) for row in rows_of(database, **filters)]


def test_the_readers_decision_leads_with_the_softwares_beside_it(database, add_study):
    add_study(category="b", reader_category="c", mammogram_kind="synthetic", density_model="m")
    add_study(state="withdrawn", reason_code="rejected", reason="The PACS rejected it.")
    add_study(state="erased")
    reviewed, withdrawn = rows_of(database)
    expected = {"category": "c", "dense": "true", "machine_category": "b", "reader_category": "c"}
    assert (expected | {"mammogram_kind": "synthetic", "model": "m"}).items() <= reviewed.items()
    assert (withdrawn["category"], withdrawn["dense"]) == ("", "")
    assert withdrawn["reason"] == "The PACS rejected it."


def test_each_breast_has_its_probability_and_band_and_no_verdict(database, add_study):
    sides = {"left_probability": 0.96, "right_probability": 0.08}
    add_study(probability=0.96, band="5", reader_bi_rads="4C", reader_left="4C", **sides)
    record = json.loads(text_of(database, "jsonl"))
    bands = [record[f"{side}band"] for side in ("", "left_", "right_", "unknown_side_")]
    assert bands == ["5", "5", "4A", None]
    assert (record["reader_left"], record["reader_right"]) == ("4C", None)
    assert [name for name in record if "impression" in name] == ["reader_impression"]


@on_both
def test_a_list_for_invitations_holds_only_women_of_the_right_age(database, add_study):
    def woman(born, **values):
        return add_study(**{"category": "d", "sex": "F", "birth_date": born} | values)

    just_fifty, still_seventy = woman(date(1976, 1, 5)), woman(date(1955, 1, 6))
    woman(date(1976, 1, 6))
    woman(date(1955, 1, 5))
    woman(date(2004, 6, 1), sex="M")
    woman(date(1966, 6, 1), sex="M")
    woman(date(1972, 2, 29), study_date=date(2022, 2, 28))
    woman(None)
    woman(date(2066, 1, 1))
    unstated = woman(date(1966, 6, 1), sex="")
    ages = [row["age"] for row in rows_of(database)]
    assert ages == ["50", "70", "49", "71", "21", "59", "49", "", "", "59"]
    eusobi = {"category": "d", "min_age": 50, "max_age": 70}
    assert numbers(database, **eusobi, sex="female") == [just_fifty, still_seventy]
    assert numbers(database, **eusobi, sex="f,unknown") == [just_fifty, still_seventy, unstated]


@on_both
def test_the_delivery_state_comes_with_its_reason_and_time(database, add_study):
    moment = now().replace(microsecond=0)
    arrived = {"state": "delivered", "delivered_at": moment}
    refused = {"destination": "ris", "state": "failed", "error": "Unknown patient."}
    add_study([refused | {"state": "superseded"}, arrived])
    add_study([arrived, refused, {"destination": "vna"}])
    add_study([{"error": "Out of resources."}, {"kind": "cad"}])
    add_study([arrived], withheld="ris: The study is older than max_age_days.")
    add_study(state="skipped")
    names = ("delivery_state", "delivery_reason", "delivered_at")
    assert [tuple(map(row.get, names)) for row in rows_of(database)] == [
        ("delivered", "", moment.isoformat()),
        ("failed", "ris: Unknown patient. vna: It is in the queue.", moment.isoformat()),
        ("pending", "pacs: Out of resources.", ""),
        ("withheld", "ris: The study is older than max_age_days.", moment.isoformat()),
        ("", "", ""),
    ]


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1+1", "'-1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t=1", "' =1"),
        ("A\r\n=1", "A  =1"),
        ("A;=1", "A;'=1"),
        ('A;"=1', "A;'\"=1"),
        ("\uff1d1", "'\uff1d1"),
        ('O\'Neil-Smith, "Jo"', 'O\'Neil-Smith, "Jo"'),
        ("007", "007"),
    ],
)
def test_no_cell_is_a_formula(database, add_study, stored, written):
    columns = ("patient_id", "issuer", "patient_name", "accession_number", "scanner")
    add_study(name=stored, **{column: stored for column in columns if column != "patient_name"})
    (row,) = rows_of(database)
    assert {row[column] for column in columns} == {written}
    assert json.loads(text_of(database, "jsonl"))["patient_id"] == stored


@on_both
def test_filters(database, add_study):
    january = add_study(category="d", study_date=date(2026, 1, 31), scanner="Acme Mammo")
    february = add_study(category="c", study_date=date(2026, 2, 1), scanner="Acme Mammo 2")
    undated = add_study(
        category="d", reader_category="b", study_date=None, unit="R2", reviewed=True
    )
    assert numbers(database) == [january, february, undated]
    assert numbers(database, to="2026-01") == [january]
    assert numbers(database, **{"from": "1 Feb 2026"}) == [february]
    assert numbers(database, category=["D"]) == [january]
    assert numbers(database, category="c, d") == [january, february]
    assert numbers(database, scanner="acme") == [january, february]
    assert numbers(database, scanner="ACME MAMMO") == [january]
    assert numbers(database, unit="r2") == [undated]
    assert numbers(database, scanner="acme", unit="R2") == []
    assert numbers(database, reviewed=True) == [undated]
    assert numbers(database, reviewed=False) == [january, february]


def test_a_list_of_women_takes_each_ones_newest_density(database, add_study):
    old, new = date(2022, 1, 1), date(2025, 1, 1)
    add_study(patient_id="less-dense-now", category="c", study_date=new)
    add_study(patient_id="less-dense-now", category="d", study_date=old)
    add_study(patient_id="still", category="d", study_date=old)
    still = add_study(patient_id="still", category="d", study_date=new)
    add_study(patient_id="still", band="3")
    add_study(patient_id="still", issuer="ELSEWHERE", category="a")
    nameless = [add_study(patient_id="", category="d") for _ in range(2)]
    assert numbers(database, category="d", latest=True) == [still, *nameless]


@on_both
@pytest.mark.parametrize(
    "other",
    [
        {"study_time": "0800"},
        {"study_time": "143000.25"},
        {"study_date": None, "study_time": "2300"},
        {"study_date": date(2026, 1, 4), "study_time": "2300"},
    ],
    ids=["earlier-that-day", "same-time", "undated", "day-before"],
)
def test_arrival_never_drops_a_woman_from_the_list(database, add_study, other):
    extremely_dense = {"category": "d", "study_time": "1430"}
    first = add_study(patient_id="1", **extremely_dense)
    add_study(patient_id="1", category="c", **other)
    add_study(patient_id="2", category="c", **other)
    last = add_study(patient_id="2", **extremely_dense)
    assert numbers(database, latest=True) == [first, last]


@on_both
def test_her_row_says_when_her_newest_study_has_no_result(database, add_study):
    old, new = date(2022, 1, 1), date(2025, 1, 1)
    implant = {"state": "skipped", "reason_code": "implant", "reason": "It has an implant."}
    newer = {
        "skipped": implant,
        "waiting": {"state": "waiting"},
        "ultrasound": {"band": "3"},
        "chest": implant | {"reason_code": "other-object"},
        "earlier": implant | {"study_date": date(2020, 1, 1)},
    }
    for patient, values in newer.items():
        add_study(patient_id=patient, category="d", study_date=old)
        add_study(patient_id=patient, **{"study_date": new} | values)
    said = [row["newer_without_result"] for row in rows_of(database, category="d", latest=True)]
    assert said == [
        "Her newest study, of 2025-01-01, has no density. It has an implant.",
        "Her newest study, of 2025-01-01, has no density. It waits to be assessed.",
        *("", "", ""),
    ]


@pytest.mark.parametrize(
    "typed",
    [
        *("2026-01-31", "20260131", "2026/1/31", "31.01.2026", "1/31/2026", " 31 jan 2026 "),
        *("January 31st, 2026", "31-Jan-2026", "2026\u201301\u201331"),
    ],
)
def test_dates_as_people_type_them(typed):
    assert first_day(typed) == last_day(typed) == date(2026, 1, 31)


def test_a_month_or_year_is_taken_whole():
    assert (first_day("2024-02"), last_day("Feb 2024")) == (date(2024, 2, 1), date(2024, 2, 29))
    assert (first_day("2024"), last_day("2024")) == (date(2024, 1, 1), date(2024, 12, 31))


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({"from": "03/04/2026"}, "could be 4 March or 3 April"),
        ({"to": "2026-02-30"}, "not a date"),
        ({"to": "31/01/26"}, "not a date"),
        ({"from": "2026", "to": "2025"}, "is after"),
        ({"category": "e"}, "a, b, c or d"),
        ({"category": [""]}, "a, b, c or d"),
        ({"from": ""}, "not a date"),
        ({"min_age": 70, "max_age": 50}, "is above"),
        ({"sex": "w"}, "F, M, O or unknown"),
    ],
)
def test_a_bad_filter_names_its_cause(filters, words):
    with pytest.raises(SetupError, match=words):
        Selection.parse(filters)


def test_an_export_comes_in_pieces(database):
    fill(database, 2500)
    pieces = list(export(database, Selection(), "jsonl", actor="test"))
    assert [piece.count("\n") for piece in pieces] == [1000, 1000, 500]


def test_the_audit_knows_whose_records_an_export_held(database, add_study):
    exported, other = add_study(category="d"), add_study(category="a")
    pieces = export(database, Selection(category=["d"]), "jsonl", actor="ann")
    next(pieces)
    with database.read() as session:
        assert [entry["actor"] for entry in audit.entries(session, [exported])] == ["ann"]
        assert list(audit.entries(session, [other])) == []
    pieces.close()


def test_the_reference_names_every_field():
    page = (Path(__file__).parents[3] / "docs" / "reference" / "export.md").read_text("utf-8")
    assert [name for name in Record.model_fields if f"`{name}`" not in page] == []


def test_the_command(settings, add_study, tmp_path):
    add_study(name="山田^花子", category="d")
    command = ("export", "--data-dir", settings.data_dir)
    printed = senonode(*command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert next(csv.DictReader(io.StringIO(printed.stdout)))["patient_name"] == "山田^花子"
    senonode(*command, "--out", file := tmp_path / "list.csv")
    assert file.read_text("utf-8") == "\ufeff" + printed.stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    nothing = senonode(*command, "--format", "jsonl", "--scanner", "hologic")
    assert nothing.stdout == "" and "'Phantom One'" in nothing.stderr
    ageless = senonode(*command, "--format", "jsonl", "--min-age", 50, "--category", "d")
    assert ageless.stdout == "" and "no age or sex: 1" in ageless.stderr
    wrong = senonode(*command, "--from", "soon")
    assert (wrong.returncode, wrong.stdout) == (2, "") and "not a date" in wrong.stderr
