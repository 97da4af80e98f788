"""The API and the download, which serve the export's records."""

import json
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from benchmarks.history import fill
from senonode.console import worklist
from senonode.programme.export import export
from senonode.records import accounts
from senonode.records.selection import Selection
from tests.support.console import audit_trail


def text_of(database, form="csv", **filters):
    return "".join(export(database, Selection.parse(filters), form, actor="test"))


@pytest.fixture
def caller(stranger, database):
    token = accounts.add_token(database, "registry", timedelta(days=1), actor="test")
    stranger.client.headers["Authorization"] = f"Bearer {token}"
    return stranger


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
