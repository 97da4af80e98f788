import csv
import io
import json
import os
import stat
from datetime import date, timedelta

import pytest
from fastapi.testclient import TestClient

from benchmarks.history import fill
from senometry.density import DensityModel
from senonode.console import worklist
from senonode.domain.dates import first_day, last_day
from senonode.errors import SetupError
from senonode.programme.export import export
from senonode.records import accounts
from senonode.records.selection import Selection
from tests.support.console import audit_trail
from tests.support.node import senonode


def text_of(database, form="csv", **filters):
    return "".join(export(database, Selection.parse(filters), form, actor="test"))


def rows_of(database, **filters):
    return list(csv.DictReader(io.StringIO(text_of(database, **filters))))


def numbers(database, **filters):
    return [int(row["study"]) for row in rows_of(database, **filters)]


@pytest.fixture
def caller(stranger, database):
    token = accounts.add_token(database, "registry", timedelta(days=1), actor="test")
    stranger.client.headers["Authorization"] = f"Bearer {token}"
    return stranger


def test_the_readers_decision_leads_with_the_machines_beside_it(database, add_study):
    add_study(category="b", reader_category="c", impression="benign", reader_impression="malignant")
    add_study(state="skipped", reason_code="implant")
    reviewed, skipped = rows_of(database)
    expected = {"category": "c", "dense": "true", "machine_category": "b", "reader_category": "c"}
    expected |= {"impression": "malignant", "machine_impression": "benign"}
    assert expected.items() | {("raw_score", "-0.25"), ("model", "m")} <= reviewed.items()
    assert (skipped["category"], skipped["dense"], skipped["reason_code"]) == ("", "", "implant")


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
    add_study(**dict.fromkeys(columns, stored))
    (row,) = rows_of(database)
    assert {row[column] for column in columns} == {written}
    assert json.loads(text_of(database, "jsonl"))["patient_id"] == stored


def test_filters(database, add_study):
    january = add_study(category="d", study_date=date(2026, 1, 31), scanner="Acme Mammo")
    february = add_study(category="c", study_date=date(2026, 2, 1), scanner="Acme Mammo 2")
    undated = add_study(category="d", reader_category="b", study_date=None, scanner="Other")
    assert numbers(database) == [january, february, undated]
    assert numbers(database, to="2026-01") == [january]
    assert numbers(database, **{"from": "1 Feb 2026"}) == [february]
    assert numbers(database, category=["D"]) == [january]
    assert numbers(database, category="c, d") == [january, february]
    assert numbers(database, scanner="acme") == [january, february]
    assert numbers(database, scanner="ACME MAMMO") == [january]
    assert numbers(database, reviewed=True) == [undated]
    assert numbers(database, reviewed=False) == [january, february]


def test_a_list_of_women_takes_each_ones_newest_density(database, add_study):
    old, new = date(2022, 1, 1), date(2025, 1, 1)
    add_study(patient_id="less-dense-now", category="c", study_date=new)
    add_study(patient_id="less-dense-now", category="d", study_date=old)
    add_study(patient_id="still", category="d", study_date=old)
    still = add_study(patient_id="still", category="d", study_date=new)
    add_study(patient_id="still", impression="benign")
    add_study(patient_id="still", issuer="ELSEWHERE", category="a")
    nameless = [add_study(patient_id="", category="d") for _ in range(2)]
    assert numbers(database, category="d", latest=True) == [still, *nameless]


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
    ],
)
def test_a_bad_filter_names_its_cause(filters, words):
    with pytest.raises(SetupError, match=words):
        Selection.parse(filters)


def test_an_export_comes_in_pieces(database):
    fill(database, 2500)
    pieces = list(export(database, Selection(), "jsonl", actor="test"))
    assert [piece.count("\n") for piece in pieces] == [1000, 1000, 500]


def test_the_command(settings, add_study, tmp_path):
    add_study(patient_name="山田^花子", category="d")
    command = ("export", "--data-dir", settings.data_dir)
    printed = senonode(*command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert next(csv.DictReader(io.StringIO(printed.stdout)))["patient_name"] == "山田^花子"
    senonode(*command, "--out", file := tmp_path / "list.csv")
    assert file.read_text("utf-8") == "\ufeff" + printed.stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    nothing = senonode(*command, "--format", "jsonl", "--scanner", "hologic")
    assert nothing.stdout == "" and "'Phantom One'" in nothing.stderr
    wrong = senonode(*command, "--from", "soon")
    assert (wrong.returncode, wrong.stdout) == (2, "") and "not a date" in wrong.stderr


def test_reviewed_studies_feed_calibrate(settings, database, add_study, tmp_path):
    model, table = DensityModel.load().provenance.model, tmp_path / "reviewed.csv"
    for index in range(120):
        # These readers call everything denser than the shipped cut points do.
        reading = {"density_raw_score": index / 40 - 4, "reader_category": "abcd"[index // 30]}
        add_study(category="a", density_model=model, **reading)
    add_study(category="a", density_model=model)
    add_study(impression="benign", reader_impression="benign")
    senonode("export", "--data-dir", settings.data_dir, "--reviewed", "--out", table)
    done = senonode("calibrate", "density", table, "--out", out := tmp_path / "ours.json")
    assert done.returncode == 0, done.stderr
    assert DensityModel.load(calibration=out).provenance.calibration


def test_the_console_downloads_the_same_file(reader, database):
    fill(database, 30)
    downloaded = reader.get("/export.csv?view=dense").content.decode("utf-8-sig")
    assert downloaded == text_of(database, category="c,d")


def test_a_download_that_breaks_off_is_not_ended_as_if_whole(reader, app, monkeypatch):
    def broken(*_, **__):
        yield "header"
        raise OSError

    async def watched(scope, receive, send):
        async def note(message):
            sent.append(message)
            await send(message)

        await app(scope, receive, note)

    sent = []
    monkeypatch.setattr(worklist, "export", broken)
    with pytest.raises(OSError):
        TestClient(watched, cookies=reader.client.cookies).get("/export.csv")
    assert sent[-1]["more_body"]


def test_the_api_pages_through_the_same_records(caller, database):
    fill(database, 60)
    filters, got, after = {"category": "b,c", "from": "2001"}, [], 0
    while after is not None:
        page = caller.get("/api/v1/studies", params=filters | {"limit": 7, "after": after}).json()
        got, after = got + page["studies"], page["next_after"]
    assert len(got) > 20
    assert got == [json.loads(line) for line in text_of(database, "jsonl", **filters).splitlines()]
    one = caller.get(f"/api/v1/studies/{got[0]['study_instance_uid']}").json()
    assert [result["topic"] for result in one.pop("results")] == ["density"]
    assert one == got[0]
    assert audit_trail(database)[-1] == ("token:registry", "viewed", one["study"], "")


def test_the_api_refuses_what_it_does_not_understand(caller):
    assert caller.get("/api/v1/studies/1.2.3").status_code == 404
    assert caller.client.post("/api/v1/studies").status_code == 405
    for query in (
        "categroy=d",
        "from=03/04/2026",
        "limit=1001",
        "from=2026&to=2025",
        "patient_id=",
    ):
        assert caller.get(f"/api/v1/studies?{query}").status_code == 422, query


def test_tokens_and_sessions_do_not_stand_in_for_each_other(caller, reader, database):
    assert caller.get("/").status_code == 303
    assert reader.get("/api/v1/studies").status_code == 401
    expired = accounts.add_token(database, "old", timedelta(0), actor="test")
    for token in (expired, "wrong"):
        headers = {"Authorization": f"Bearer {token}"}
        assert reader.get("/api/v1/studies", headers=headers).status_code == 401


def test_the_description_covers_the_api_alone(stranger, reader):
    paths = stranger.get("/api/openapi.json").json()["paths"]
    assert list(paths) == ["/api/v1/studies", "/api/v1/studies/{study_instance_uid}"]
    assert all(
        list(methods) == ["get"] and methods["get"]["security"] for methods in paths.values()
    )
    assert "machine_category" in reader.get("/reference").text
