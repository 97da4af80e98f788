"""Print the command reference, from the commands' own help. ``make docs`` saves it."""

from collections.abc import Iterator
from typing import Any

import typer

from senonode.cli import build_app

INTRODUCTION = """\
# Commands

This page is generated from the commands' own help by `make docs`. A flag overrides a `SENONODE_*`
variable, which overrides the settings file. Every command exits with 0 when it is done, with 1 when
some input or check failed, and with 2 on wrong usage or settings.
"""


def sections(command: Any, parent: Any = None, name: str = "senonode") -> Iterator[str]:
    """The section of each command, those inside a group included."""
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=100)
    if not hasattr(command, "commands"):
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
        return
    for inner_name, inner in command.commands.items():
        yield from sections(inner, context, inner_name)


def reference() -> str:
    """The whole page."""
    return "\n".join([INTRODUCTION, *sections(typer.main.get_command(build_app()))])


if __name__ == "__main__":
    print(reference(), end="")
