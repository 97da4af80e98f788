from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from senonode.console import quality
from senonode.console.app import GUARDED
from senonode.records import accounts
from senonode.records.accounts import AccountError, Attempt, Login, ThrottledError, User
from senonode.records.base import now
from tests.support.console import PASSWORD, Browser, command

ROUTES = [
    (method, route.path.replace("{study_id}", "1"))
    for router in GUARDED
    for route in router.routes
    for method in route.methods
]


def test_every_page_needs_a_login(stranger, add_study):
    add_study(patient_name="SECRET^Name")
    assert len(ROUTES) > 10
    for method, path in ROUTES:
        answer = stranger.get(path) if method == "GET" else stranger.post(path)
        assert answer.headers["location"].startswith("/login"), path
        assert "SECRET" not in answer.text


def test_every_change_needs_the_forms_token(reader, stranger, add_study):
    add_study()
    for path in ["/login", *(path for method, path in ROUTES if method == "POST")]:
        assert reader.client.post(path).status_code == 403, path
        assert "out of date" in reader.after(reader.post(path, csrf="0" * 64)) or path == "/login"
    assert reader.client.post("/logout").status_code == 403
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


def test_a_removed_user_is_out_at_once_and_the_name_is_not_given_out_again(reader, database):
    accounts.remove_user(database, "ann", actor="test")
    assert reader.get("/").status_code == 303
    assert "senonode user add" in reader.get("/login").text
    with pytest.raises(AccountError, match="audit trail already knows"):
        accounts.add_user(database, "Ann", PASSWORD, "Another Ann")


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


def test_a_form_from_before_a_new_login_leads_to_a_fresh_page(reader, add_study):
    number, old = add_study(), reader.token()
    reader.post("/logout")
    reader.log_in("ann")
    stale = reader.post(f"/studies/{number}/retry?view=dense", csrf=old, work="analysis")
    assert stale.headers["location"] == f"/studies/{number}?view=dense"
    assert "out of date" in reader.after(stale)
    assert "out of date" not in reader.after(stale)
    assert reader.post("/logout", csrf=old).headers["location"] == "/login"
    assert reader.get("/").status_code == 303
    assert reader.post("/logout", csrf=old).headers["location"] == "/login"


def test_a_login_form_that_has_lost_its_cookie_is_renewed(stranger):
    old = stranger.token()
    stranger.client.cookies.clear()
    assert "Try again" in stranger.after(stranger.post("/login", csrf=old))
    assert stranger.log_in("ann").headers["location"] == "/"


def test_the_login_form_is_not_shown_to_somebody_who_is_logged_in(reader):
    assert reader.get("/login?next=/quality").headers["location"] == "/quality"


def test_asking_how_long_is_left_does_not_prolong_a_session(reader, database):
    token = reader.token()
    with database.write() as session:
        session.execute(sa.update(Login).values(seen_at=now() - timedelta(minutes=29)))
    assert [reader.get("/session").json()["seconds"] < 60 for _ in range(2)] == [True, True]
    assert reader.client.post("/session", data={"csrf": token}).json()["seconds"] > 1700


@pytest.mark.parametrize("locked", ["testclient", None])
def test_an_address_is_unlocked_without_a_new_password(stranger, database, locked):
    for number in range(50):
        with pytest.raises(AccountError):
            accounts.authenticate(database, f"guess{number}", "wrong", "testclient")
    refusal = stranger.log_in("ann")
    assert refusal.status_code == 429 and "(testclient)" in refusal.text
    assert accounts.unlock(database, "elsewhere", actor="test") == 0
    assert accounts.unlock(database, locked, actor="test") == 50
    assert stranger.log_in("ann").status_code == 303


def test_a_name_is_unlocked_without_a_new_password(stranger, database):
    assert [stranger.log_in("ann", "wrong").status_code for _ in range(6)][-1] == 429
    accounts.unlock(database, "Ann", actor="test")
    assert stranger.log_in("ann").status_code == 303


def test_a_new_role_holds_in_a_session_that_is_open(reader, database, add_study):
    accounts.change_user(database, "ann", full_name=None, role="viewer", actor="test")
    assert reader.post(f"/studies/{add_study()}/review", result=1).status_code == 403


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
        return command(*arguments, "--data-dir", settings.data_dir, typed=typed)

    with pytest.raises(AccountError, match="at least 12"):
        run("user", "add", "bea", typed="short\n")
    added = run("user", "add", "Bea", "--full-name", "Øst^Bea", typed=f"{PASSWORD}\r\n")
    assert "Added reader" in added.stdout
    database = request.getfixturevalue("database")
    assert accounts.authenticate(database, "bea", PASSWORD, "here").full_name == "Øst^Bea"
    run("user", "change", "bea", "--role", "administrator", "--full-name", "West^Bea")
    assert run("user", "list").stdout.split() == ["bea", "administrator", "West^Bea"]
    assert "forgotten: 0" in run("user", "unlock", "bea").stdout
    token = run("token", "add", "registry").stdout.strip()
    assert accounts.token_name(database, token) == "registry"
    assert run("token", "remove", "registry").exit_code == 0
    assert accounts.token_name(database, token) is None


@pytest.mark.parametrize(
    ("name", "password", "full_name", "words"),
    [
        ("ANN", PASSWORD, "Ann", "already"),
        ("token:x", PASSWORD, "X", "A name"),
        ("bea", "a" * 20, "Bea", "easy"),
        ("bea", PASSWORD, "Bea\\Two", "full name"),
        ("bea", PASSWORD, " ^ ", "at least one letter"),
        ("retention", PASSWORD, "Bea", "audit trail"),
    ],
)
def test_a_bad_user_is_refused(app, database, name, password, full_name, words):
    with pytest.raises(AccountError, match=words):
        accounts.add_user(database, name, password, full_name)
    with database.read() as session:
        assert session.scalars(sa.select(User.name)).all() == ["ann"]
