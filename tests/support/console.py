"""Using the console, with and without a real browser."""

import html
import json
import math
import os
import re
import socket
import threading
from contextlib import contextmanager
from statistics import fmean

import sqlalchemy as sa
import uvicorn
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from senonode import phantoms
from senonode.cli import build_app
from senonode.records.audit import AuditEvent
from senonode.records.results import latest_results
from senonode.records.tables import Result, Study
from tests.support.needs import program

PASSWORD = "correct horse battery"
SMALL = {"rows": 574, "columns": 478}


class Browser:
    """Keeps cookies, and fills in the forms' hidden token as a browser does."""

    def __init__(self, client):
        self.client, self.get = client, client.get

    def token(self):
        page = self.get("/account", follow_redirects=True)
        return re.search(r'name="csrf" value="(\w+)"', page.text)[1]

    def post(self, path, **fields):
        return self.client.post(path, data={"csrf": self.token()} | fields)

    def log_in(self, name, password=PASSWORD, path="/login"):
        return self.post(path, name=name, password=password)

    def read(self, path):
        """The words on a page."""
        return words_of(self.get(path, follow_redirects=True))

    def after(self, answer):
        """The words on the page that an answer leads to."""
        assert answer.status_code == 303, words_of(answer)
        return self.read(answer.headers["location"])

    def listed(self, **filters):
        """The numbers of the studies on a worklist page."""
        page = self.get("/", params=filters)
        assert page.status_code == 200
        return [int(each) for each in re.findall(r'class="opens" href="/studies/(\d+)', page.text)]


def words_of(answer):
    bare = re.sub(r"</?(bdi|b|a|code)\b[^>]*>", "", answer.text)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", bare)).split())


def logged_in(app, name):
    browser = Browser(TestClient(app, follow_redirects=False))
    assert browser.log_in(name).status_code == 303
    return browser


def command(*arguments, typed=""):
    """Run a command in this process. Its errors are raised."""
    mask = os.umask(0o022)
    try:
        return CliRunner().invoke(
            build_app(), list(map(str, arguments)), input=typed, catch_exceptions=False
        )
    finally:
        os.umask(mask)


def mammograms(seed, views=(("L", "CC"), ("R", "CC")), **attributes):
    return phantoms.mammography_study(seed, views=views, **SMALL, **attributes)


def both_topics(seed):
    """One study with a mammogram and an ultrasound image."""
    (mammogram,) = mammograms(seed, [("L", "CC")])
    same = {key: mammogram[key].value for key in ("StudyInstanceUID", "AccessionNumber")}
    return [mammogram, phantoms.ultrasound_image(seed, lesion="irregular", **same)]


def standing(site, topic, study=1):
    """The id and the statement of the result that stands."""
    with site.database.read() as session:
        result = latest_results(session.get_one(Study, study))[topic]
        return result.id, result.statement


def make_doubtful(site):
    """Store the lesions as doubtful outlines, which no phantom gives under every model."""
    with site.database.write() as session:
        for result in session.scalars(sa.select(Result)):
            assessment = json.loads(result.assessment_json)
            for image in assessment["images"]:
                image["scan"] |= {"doubtful": image["scan"]["lesions"], "lesions": []}
            result.assessment_json = json.dumps(assessment)


def ring(x, y, radius):
    turns = [2 * math.pi * step / 12 for step in range(12)]
    return [(x + radius * math.cos(turn), y + radius * math.sin(turn)) for turn in turns]


def centre(outline):
    return tuple(fmean(axis) for axis in zip(*outline, strict=True))


@contextmanager
def serving(app):
    """The address of the console on a loopback port."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def audit_trail(database):
    events = sa.select(AuditEvent.actor, AuditEvent.action, AuditEvent.study_id, AuditEvent.detail)
    with database.read() as session:
        return [tuple(row) for row in session.execute(events.order_by(AuditEvent.id))]


def chromium(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    arguments = [*quiet, "--disable-gpu", "--disable-quic", "--no-first-run"]
    return playwright.chromium.launch(executable_path=program("chromium"), args=arguments)
