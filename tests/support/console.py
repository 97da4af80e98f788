"""Using the console, with and without a real browser."""

import re

import sqlalchemy as sa

from senonode.records.audit import AuditEvent
from tests.support.needs import program

PASSWORD = "correct horse battery"


class Browser:
    """Keeps cookies, and fills in the forms' hidden token as a browser does."""

    def __init__(self, client):
        self.client, self.get = client, client.get

    def post(self, path, **fields):
        token = re.search(r'name="csrf" value="(\w+)"', self.get("/login").text)[1]
        return self.client.post(path, data={"csrf": token} | fields)

    def log_in(self, name, password=PASSWORD, path="/login"):
        return self.post(path, name=name, password=password)

    def listed(self, **filters):
        """The numbers of the studies on a worklist page."""
        page = self.get("/", params=filters)
        assert page.status_code == 200
        return [int(each) for each in re.findall(r'href="/studies/(\d+)', page.text)]


def audit_trail(database):
    events = sa.select(AuditEvent.actor, AuditEvent.action, AuditEvent.study_id, AuditEvent.detail)
    with database.read() as session:
        return [tuple(row) for row in session.execute(events.order_by(AuditEvent.id))]


def chromium(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    arguments = [*quiet, "--disable-gpu", "--disable-quic", "--no-first-run"]
    return playwright.chromium.launch(executable_path=program("chromium"), args=arguments)
