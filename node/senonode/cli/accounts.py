"""``senonode user`` and ``senonode token``."""

import os
import sys
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from senonode.cli.common import ConfigFile, DataDir, operator

if TYPE_CHECKING:
    from senonode.records.database import Database

user = typer.Typer(no_args_is_help=True, help="Manage who may log in to the console.")
token = typer.Typer(no_args_is_help=True, help="Manage the tokens of the read-only API.")


class RoleChoice(StrEnum):
    """The roles, as the command line offers them."""

    viewer = "viewer"
    reader = "reader"
    administrator = "administrator"


_ROLES = "A viewer looks. A reader also signs and withdraws. An administrator withdraws and erases."

UserName = Annotated[str, typer.Argument(metavar="NAME", help="The name to log in with.")]
TokenName = Annotated[str, typer.Argument(metavar="NAME", help="Its name in the audit trail.")]


@user.command("add")
def add_user(
    name: UserName,
    full_name: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The name in signed reports.", show_default="NAME"),
    ] = None,
    role: Annotated[RoleChoice | None, typer.Option(help=_ROLES, show_default="reader")] = None,
    viewer: Annotated[bool, typer.Option("--viewer", help="Short for --role viewer.")] = False,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from senonode.records.accounts import add_user

    if viewer and role not in (None, RoleChoice.viewer):
        raise typer.BadParameter("Give either --viewer or --role.")
    role = role or (RoleChoice.viewer if viewer else RoleChoice.reader)
    with _open(config, data_dir, create=True) as database:
        password = _new_password()
        add_user(database, name, password, full_name or name, role=role.value, actor=operator())
    print(f"Added {role} {name}.")


@user.command("change")
def change_user(
    name: UserName,
    full_name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The name in reports signed from now on.")
    ] = None,
    role: Annotated[RoleChoice | None, typer.Option(help=_ROLES)] = None,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Change a user's full name or role."""
    from senonode.records.accounts import change_user

    if full_name is None and role is None:
        raise typer.BadParameter("Give --full-name, --role or both.")
    with _open(config, data_dir) as database:
        changed = change_user(
            database, name, full_name=full_name, role=role.value if role else None, actor=operator()
        )
    print(f"{changed.name} is now {changed.role} {changed.full_name}.")


@user.command("unlock")
def unlock(
    locked: Annotated[
        str | None,
        typer.Argument(metavar="[NAME|ADDRESS]", help="Whom to let in.", show_default="everybody"),
    ] = None,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Lift a lock-out after wrong passwords."""
    from senonode.records.accounts import unlock

    with _open(config, data_dir) as database:
        forgotten = unlock(database, locked, actor=operator())
    print(f"Recent wrong passwords forgotten: {forgotten}.")


@user.command("password")
def set_password(name: UserName, data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """Set a new password, end the user's sessions, and lift a lock-out."""
    from senonode.records.accounts import find_user, set_password

    with _open(config, data_dir) as database:
        with database.read() as session:
            find_user(session, name)
        set_password(database, name, _new_password(), actor=operator())
    print(f"Set the password of {name}.")


@user.command("remove")
def remove_user(name: UserName, data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """Remove a user at once. Their decisions stay, and the name is not given out again."""
    from senonode.records.accounts import remove_user

    with _open(config, data_dir) as database:
        remove_user(database, name, actor=operator())
    print(f"Removed {name}.")


@user.command("list")
def list_users(data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """List the users."""
    import sqlalchemy as sa

    from senonode.records.accounts import User

    with _open(config, data_dir) as database, database.read() as session:
        for each in session.scalars(sa.select(User).order_by(User.name)):
            print(f"{each.name:20} {each.role:13}  {each.full_name}")


@token.command("add")
def add_token(
    name: TokenName,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How long it is valid.")] = 365,
    data_dir: DataDir = None,
    config: ConfigFile = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from senonode.records.accounts import add_token

    with _open(config, data_dir) as database:
        print(add_token(database, name, timedelta(days=days), actor=operator()))


@token.command("remove")
def remove_token(name: TokenName, data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """Revoke a token at once."""
    from senonode.records.accounts import remove_token

    with _open(config, data_dir) as database:
        remove_token(database, name, actor=operator())
    print(f"Removed {name}.")


@token.command("list")
def list_tokens(data_dir: DataDir = None, config: ConfigFile = None) -> None:
    """List the tokens' names and last days."""
    import sqlalchemy as sa

    from senonode.records.accounts import Token

    with _open(config, data_dir) as database, database.read() as session:
        for each in session.scalars(sa.select(Token).order_by(Token.name)):
            print(f"{each.name:20} until {each.expires_at.astimezone():%F}")


def _open(config: Path | None, data_dir: Path | None, *, create: bool = False) -> "Database":
    from senonode.config import load_settings
    from senonode.records.database import Database

    os.umask(0o077)
    settings = load_settings(config, data_dir=data_dir)
    # A user may be added before the node's first start, but not to a folder that nobody named.
    fresh = (
        create and "data_dir" in settings.model_fields_set and not any(settings.data_dir.glob("*"))
    )
    if fresh:
        print(f"Starting new records in {settings.data_dir.absolute()}.", file=sys.stderr)
    return Database.open(settings, create=fresh)


def _new_password() -> str:
    """Never from a flag, which other users and the shell's history would see."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace").rstrip("\r\n")
