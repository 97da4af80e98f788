from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from senonode.console import account, api, quality, review, study, worklist
from senonode.records import accounts
from senonode.records.accounts import AccountError, Attempt, Login, ThrottledError, User
from senonode.records.base import now
from tests.support.console import PASSWORD, Browser, audit_trail
from tests.support.node import senonode

ROUTERS = (worklist.router, study.router, review.router, quality.router, account.router)
ROUTES = [
    (method, route.path.replace("{study_id}", "1"))
    for router in (*ROUTERS, api.reference)
    for route in router.routes
    for method in route.methods
]


def test_every_page_needs_a_login(stranger, add_study):
    add_study(patient_name="SECRET^Name")
    assert len(ROUTES) > 10
    for method, path in ROUTES:
        answer = stranger.get(path) if method == "GET" else stranger.post(path)
        assert answer.status_code == (303 if method == "GET" else 401), path
        assert "SECRET" not in answer.text


def test_every_change_needs_the_forms_token(reader, stranger, add_study):
    add_study()
    for path in ["/login", *(path for method, path in ROUTES if method == "POST")]:
        assert reader.client.post(path).status_code == 403, path
        assert reader.post(path, csrf="0" * 64).status_code == 403, path
    reader.client.headers["Sec-Fetch-Site"] = "same-site"
    assert reader.post("/logout").status_code == 403
    assert reader.get("/").status_code == 200


def test_login_leads_to_the_page_asked_for_but_never_off_the_site(stranger):
    login = stranger.get("/quality?months=24").headers["location"]
    assert stranger.log_in(" Ann ", path=login).headers["location"] == "/quality?months=24"
    for place in ("//elsewhere.invalid", "/%5Celsewhere.invalid", "https://elsewhere.invalid"):
        assert stranger.log_in("ann", path=f"/login?next={place}").headers["location"] == "/"


def test_login_gives_a_new_secret_and_logout_ends_it(stranger, database):
    stranger.get("/login")
    before = stranger.client.cookies["senonode"]
    assert "HttpOnly" in stranger.log_in("ann").headers["set-cookie"]
    secret = stranger.client.cookies["senonode"]
    assert secret != before and accounts.user_of(database, secret)
    stranger.post("/logout")
    assert accounts.user_of(database, secret) is None


def test_over_tls_the_cookie_and_the_browser_stay_on_tls(app):
    client = TestClient(app, base_url="https://testserver", follow_redirects=False)
    answer = Browser(client).log_in("ann")
    assert answer.headers["set-cookie"].startswith("__Host-senonode=")
    assert "Secure" in answer.headers["set-cookie"]
    assert "max-age" in answer.headers["strict-transport-security"]


@pytest.mark.parametrize(("column", "age"), [("seen_at", 0.51), ("created_at", 12.1)])
def test_sessions_end(reader, database, column, age):
    with database.write() as session:
        session.execute(sa.update(Login).values({column: now() - timedelta(hours=age)}))
    assert reader.get("/").status_code == 303


def test_a_removed_user_is_out_at_once_and_a_namesake_gets_no_session(reader, database):
    accounts.remove_user(database, "ann", actor="test")
    assert reader.get("/").status_code == 303
    assert "senonode user add" in reader.get("/login").text
    accounts.add_user(database, "ann", PASSWORD, "Another Ann")
    assert reader.get("/").status_code == 303


def test_guessing_is_throttled_without_locking_out_other_addresses(stranger, database):
    assert [stranger.log_in("ann", "wrong").status_code for _ in range(6)] == [400] * 5 + [429]
    assert stranger.log_in("ann").status_code == 429
    assert accounts.authenticate(database, "ann", PASSWORD, "another address").name == "ann"
    with database.write() as session:
        session.execute(sa.update(Attempt).values(at=now() - accounts.THROTTLE_TIME))
    assert stranger.log_in("ann").status_code == 303


def test_guesses_at_once_do_not_pass_the_limit(app, database):
    def guess(_):
        with pytest.raises(AccountError) as refusal:
            accounts.authenticate(database, "ann", "wrong", "here")
        return refusal.type

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(guess, range(16))).count(ThrottledError) == 11


def test_no_secret_is_stored(reader, stranger, database, settings):
    stranger.log_in("typed-my-password-here", "wrong")
    token = accounts.add_token(database, "t", timedelta(days=1), actor="test")
    stored = b"".join(path.read_bytes() for path in settings.data_dir.glob("records.sqlite*"))
    assert b"$argon2id$" in stored
    for secret in (PASSWORD, token, reader.client.cookies["senonode"], "typed-my-password-here"):
        assert secret.encode() not in stored


def test_changing_a_password_ends_the_other_sessions(reader, stranger):
    stranger.log_in("ann")
    new = "cafe\u0301 au lait, please"
    assert reader.post("/account", current="wrong", new=new, again=new).status_code == 400
    assert "differ" in reader.post("/account", current=PASSWORD, new=new, again="x").text
    assert "at least 12" in reader.post("/account", current=PASSWORD, new="x", again="x").text
    assert reader.post("/account", current=PASSWORD, new=new, again=new).status_code == 303
    assert (reader.get("/").status_code, stranger.get("/").status_code) == (200, 303)
    assert stranger.log_in("ann").status_code == 400
    assert stranger.log_in("ann", "caf\u00e9 au lait, please").status_code == 303


def test_a_viewer_cannot_sign(stranger, database, add_study):
    accounts.add_user(database, "vic", PASSWORD, "Vic Viewer", role="viewer")
    stranger.log_in("vic")
    answer = stranger.post(f"/studies/{add_study()}/review", result=1, decision="d")
    assert answer.status_code == 403
    assert "not review" in answer.text


def test_access_is_audited_without_naming_the_patient(reader, stranger, database, add_study):
    number = add_study(patient_name="SECRET^Name")
    stranger.log_in("ann", "wrong")
    reader.listed(search="secret", view="all")
    reader.get(f"/studies/{number}")
    reader.get("/export.csv?category=d")
    assert audit_trail(database)[1:] == [
        ("ann", "logged-in", None, "testclient"),
        ("ann", "login-refused", None, "testclient"),
        ("ann", "listed", None, f"search: studies {number}"),
        ("ann", "viewed", number, ""),
        ("ann", "exported", None, "category=['d']"),
    ]


def test_every_answer_has_the_protective_headers(reader, monkeypatch, caplog):
    def fail(*_):
        raise ValueError("SECRET^Name")

    monkeypatch.setattr(quality.figures, "tallies", fail)
    expected = {"/": 200, "/nothing": 404, "/studies/7": 404, "/api/v1/studies": 401}
    expected |= {f"/studies/{10**30}": 400, "/docs": 404, "/quality": 500}
    for path, status in expected.items():
        answer = reader.get(path)
        assert answer.status_code == status, path
        assert answer.headers["content-security-policy"].startswith("default-src 'none'")
        assert answer.headers["cache-control"] == "no-store"
        assert "SECRET" not in answer.text
    logged = [record.fields for record in caplog.records if record.msg == "console.error"]
    assert len(logged) == 1 and "SECRET" not in str(logged)


def test_a_huge_form_is_refused(stranger):
    assert stranger.log_in("ann", "x" * 2**21).status_code == 413


def test_the_commands_manage_users_and_tokens(settings, request):
    def run(*arguments, typed=""):
        return senonode(*arguments, "--data-dir", settings.data_dir, input=typed)

    assert "at least 12" in run("user", "add", "bea", typed="short\n").stderr
    added = run("user", "add", "Bea", "--full-name", "Øst^Bea", typed=f"{PASSWORD}\r\n")
    assert added.returncode == 0, added.stderr
    database = request.getfixturevalue("database")
    assert accounts.authenticate(database, "bea", PASSWORD, "here").full_name == "Øst^Bea"
    assert run("user", "list").stdout.split() == ["bea", "reader", "Øst^Bea"]
    token = run("token", "add", "registry").stdout.strip()
    assert accounts.token_name(database, token) == "registry"
    assert run("token", "remove", "registry").returncode == 0
    assert accounts.token_name(database, token) is None


@pytest.mark.parametrize(
    ("name", "password", "full_name", "words"),
    [
        ("ANN", PASSWORD, "Ann", "already"),
        ("token:x", PASSWORD, "X", "A name"),
        ("bea", "a" * 20, "Bea", "easy"),
        ("bea", PASSWORD, "Bea\\Two", "full name"),
    ],
)
def test_a_bad_user_is_refused(app, database, name, password, full_name, words):
    with pytest.raises(AccountError, match=words):
        accounts.add_user(database, name, password, full_name)
    with database.read() as session:
        assert session.scalars(sa.select(User.name)).all() == ["ann"]
