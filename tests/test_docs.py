"""The manual's links lead somewhere, its commands exist, and its command reference is current."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from senonode.cli import build_app
from tools.commands import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_and_picture_is_linked_from_another():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert set((ROOT / "docs").rglob("*.*")) - linked == set()


@each_page
def test_every_command_and_option_in_an_example_exists(page):
    scripts = [text for language, text in FENCED.findall(page.read_text()) if language == "sh"]
    lines = "\n".join(scripts).replace("\\\n", " ")
    for arguments in re.findall(r"^(?:sudo -u \w+ )?senonode ([^|>&;\n]*)", lines, re.MULTILINE):
        command, words = typer.main.get_command(build_app()), shlex.split(arguments, comments=True)
        while hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, arguments


def test_the_command_reference_is_current():
    assert (ROOT / "docs/reference/commands.md").read_text() == reference(), "run make docs"
