"""Who may see the records: users with their sessions, and API tokens.

Only hashes are stored, so a copy of the database opens neither the console nor the API.
"""

import hashlib
import re
import secrets
import threading
import unicodedata
from datetime import datetime, timedelta
from functools import cache
from typing import Literal

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy.orm import Mapped, Session, mapped_column

from senonode.domain.product import SOFTWARE
from senonode.errors import SenonodeError
from senonode.records.audit import AuditEvent
from senonode.records.base import Base, now
from senonode.records.database import Database

Role = Literal["viewer", "reader", "administrator"]
"""All may look, download and retry. ``User`` says what else each may do."""

SHORTEST_PASSWORD = 12
IDLE_TIME = timedelta(minutes=30)
LONGEST_SESSION = timedelta(hours=12)
THROTTLE_TIME = timedelta(minutes=15)
# The tight limit is on the pair, so that a stranger's guesses do not lock a reader out.
_MOST_FOR_PAIR, _MOST_FOR_ADDRESS, _MOST_FOR_NAME = 5, 50, 100

_OWN_ACTORS = (SOFTWARE, "retention")

_hasher = PasswordHasher()
# Each hash takes 64 MB, which a burst of attempts must not multiply.
_hashing = threading.Lock()


class AccountError(SenonodeError):
    """A user or token cannot be made, found or let in."""


class ThrottledError(AccountError):
    """There were too many wrong passwords lately."""


class User(Base):
    """Somebody who may log in to the console."""

    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    full_name: Mapped[str]
    """As it stands in the reports that the user signs."""
    password_hash: Mapped[str]
    role: Mapped[Role]
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def may_review(self) -> bool:
        """Whether the user may change marks and sign."""
        return self.role == "reader"

    @property
    def may_withdraw(self) -> bool:
        """Whether the user may take a study's results back."""
        return self.role in ("reader", "administrator")

    @property
    def may_erase(self) -> bool:
        """Whether the user may delete a patient's data."""
        return self.role == "administrator"


class Login(Base):
    """A browser's session."""

    __tablename__ = "logins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_name: Mapped[str] = mapped_column(sa.ForeignKey("users.name", ondelete="CASCADE"))
    created_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def ends_at(self) -> datetime:
        """When it ends if it is left idle."""
        return min(self.seen_at + IDLE_TIME, self.ends_at_latest)

    @property
    def ends_at_latest(self) -> datetime:
        """When it ends however much it is used."""
        return self.created_at + LONGEST_SESSION


class Attempt(Base):
    """A recent try at a password that has not turned out right."""

    __tablename__ = "login_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    name_digest: Mapped[str]
    address: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)


class Token(Base):
    """What lets a program read the API."""

    __tablename__ = "api_tokens"

    name: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime]


def add_user(
    database: Database,
    name: str,
    password: str,
    full_name: str,
    *,
    role: Role = "reader",
    actor: str = SOFTWARE,
) -> None:
    """Raises AccountError if the name is taken, or any of the three texts will not do."""
    name, full_name = _checked_name(name), checked_full_name(full_name)
    hashed = _hash(name, password)
    with database.write() as session:
        if session.get(User, name):
            raise AccountError(f"There is already a user {name}.")
        once_removed = sa.exists().where(
            AuditEvent.action == "removed-user", AuditEvent.detail == name
        )
        if name in _OWN_ACTORS or session.scalar(sa.select(once_removed)):
            raise AccountError(
                f"The audit trail already knows somebody as {name}. Choose another name."
            )
        user = User(name=name, full_name=full_name, password_hash=hashed, role=role)
        session.add(user)
        session.add(AuditEvent(actor=actor, action="added-user", detail=_described(user)))


def change_user(
    database: Database, name: str, *, full_name: str | None, role: Role | None, actor: str
) -> User:
    """Give a user another full name or role, from their next request on. Raises AccountError."""
    with database.write() as session:
        user = find_user(session, name)
        if full_name is not None:
            user.full_name = checked_full_name(full_name)
        user.role = role or user.role
        session.add(AuditEvent(actor=actor, action="changed-user", detail=_described(user)))
    return user


def checked_full_name(full_name: str) -> str:
    """A name that a signed report can carry. Raises AccountError."""
    full_name = " ".join(full_name.split())
    if not any(map(str.isalnum, full_name)):
        raise AccountError("A full name needs at least one letter. Write it as Family^Given.")
    fits = re.fullmatch(r"[^\\=]{1,64}", full_name) and full_name.count("^") <= 4
    if not (fits and full_name.isprintable()):
        raise AccountError(
            "A full name goes into DICOM: up to 64 characters and four ^, without \\ or =."
        )
    return full_name


def unlock(database: Database, name_or_address: str | None, *, actor: str) -> int:
    """Forget the recent wrong passwords for a name, from an address, or all. Returns how many."""
    forget = sa.delete(Attempt).where(Attempt.at >= now() - THROTTLE_TIME).returning(Attempt.id)
    given = _folded(name_or_address or "")
    if name_or_address is not None:
        forget = forget.where((Attempt.name_digest == _digest(given)) | (Attempt.address == given))
    with database.write() as session:
        session.add(AuditEvent(actor=actor, action="unlocked", detail=given or "all"))
        return len(session.scalars(forget).all())


def set_password(database: Database, name: str, password: str, *, actor: str) -> None:
    """Also ends the user's sessions and lifts a throttle on the name. Raises AccountError."""
    hashed = _hash(name, password)
    with database.write() as session:
        user = find_user(session, name)
        user.password_hash = hashed
        session.execute(sa.delete(Login).where(Login.user_name == user.name))
        session.execute(sa.delete(Attempt).where(Attempt.name_digest == _digest(user.name)))
        session.add(AuditEvent(actor=actor, action="set-password", detail=user.name))


def remove_user(database: Database, name: str, *, actor: str) -> None:
    """Their sessions end at once. Their decisions and audit events stay under the name."""
    with database.write() as session:
        user = find_user(session, name)
        session.delete(user)
        session.add(AuditEvent(actor=actor, action="removed-user", detail=user.name))


def find_user(session: Session, name: str) -> User:
    """The user of that name, however it is capitalised. Raises AccountError."""
    user = session.get(User, _folded(name))
    if user is None:
        raise AccountError(f"There is no user {name}.")
    return user


def authenticate(database: Database, name: str, password: str, address: str) -> User:
    """The user whose password this is. Raises AccountError, or ThrottledError without looking."""
    same_name, same_address = (
        Attempt.name_digest == _digest(_folded(name)),
        Attempt.address == address,
    )
    with database.write() as session:
        session.execute(sa.delete(Attempt).where(Attempt.at < now() - THROTTLE_TIME))
        for most, which in (
            (_MOST_FOR_PAIR, same_name & same_address),
            (_MOST_FOR_ADDRESS, same_address),
            (_MOST_FOR_NAME, same_name),
        ):
            if session.execute(sa.select(sa.func.count()).where(which)).scalar_one() >= most:
                raise ThrottledError(
                    f"Too many wrong passwords for this name or from this address ({address}). "
                    "Try again in 15 minutes, or ask the administrator to unlock it."
                )
        # Counted before the check, so that tries made at once cannot pass the limit together.
        session.add(Attempt(name_digest=_digest(_folded(name)), address=address))
        user = session.get(User, _folded(name))
    # An unknown name takes as long as a known one.
    right = _verify(user.password_hash if user else _decoy(), password)
    with database.write() as session:
        if user and right:
            session.execute(sa.delete(Attempt).where(same_name, same_address))
            return user
        # An unknown name may be a password typed into the wrong field.
        actor = user.name if user else "(unknown)"
        session.add(AuditEvent(actor=actor, action="login-refused", detail=address))
    raise AccountError("The user name or password is wrong.")


def log_in(database: Database, user: User, address: str) -> str:
    """Start a session, and return its secret."""
    secret = secrets.token_urlsafe(32)
    with database.write() as session:
        session.execute(sa.delete(Login).where(Login.seen_at < now() - IDLE_TIME))
        session.add(Login(digest=_digest(secret), user_name=user.name))
        session.add(AuditEvent(actor=user.name, action="logged-in", detail=address))
    return secret


def log_out(database: Database, secret: str) -> None:
    """End a session, if there is one with this secret."""
    with database.write() as session:
        if login := session.get(Login, _digest(secret)):
            session.delete(login)
            session.add(AuditEvent(actor=login.user_name, action="logged-out"))


def user_of(database: Database, secret: str) -> User | None:
    """The user of a session that is still alive, which this call prolongs."""
    login = living_login(database, secret)
    if login is None:
        return None
    with database.read() as session:
        user = session.get(User, login.user_name)
    if login.seen_at < now() - timedelta(minutes=1):
        with database.write() as session:
            session.execute(
                sa.update(Login).where(Login.digest == login.digest).values(seen_at=now())
            )
    return user


def living_login(database: Database, secret: str) -> Login | None:
    """The session with this secret, unless it has ended. Asking does not prolong it."""
    with database.read() as session:
        login = session.get(Login, _digest(secret))
    return login if login and login.ends_at > now() else None


def add_token(database: Database, name: str, life: timedelta, *, actor: str) -> str:
    """Make an API token, and return its secret, which is not stored. Raises AccountError."""
    name, secret = _checked_name(name), f"seno_{secrets.token_urlsafe(32)}"
    with database.write() as session:
        if session.get(Token, name):
            raise AccountError(f"There is already a token {name}.")
        session.add(Token(name=name, digest=_digest(secret), expires_at=now() + life))
        session.add(AuditEvent(actor=actor, action="added-token", detail=name))
    return secret


def remove_token(database: Database, name: str, *, actor: str) -> None:
    """Revoke a token at once. Raises AccountError."""
    with database.write() as session:
        token = session.get(Token, _folded(name))
        if token is None:
            raise AccountError(f"There is no token {name}.")
        session.delete(token)
        session.add(AuditEvent(actor=actor, action="removed-token", detail=token.name))


def token_name(database: Database, secret: str) -> str | None:
    """The name of the token with this secret, unless it has expired."""
    with database.read() as session:
        return session.scalar(
            sa.select(Token.name).where(Token.digest == _digest(secret), Token.expires_at > now())
        )


def _described(user: User) -> str:
    return f"{user.name}: {user.role}, {user.full_name}"


def _folded(name: str) -> str:
    return name.strip().lower()


def _checked_name(name: str) -> str:
    # Without ":" and "@", no user can pass for a token, a shell or a sender in the audit trail.
    if not re.fullmatch(r"\w[\w.-]{0,63}", _folded(name)):
        raise AccountError("A name has 1 to 64 letters, digits, dots, hyphens or underscores.")
    return _folded(name)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _hash(name: str, password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise AccountError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    if len(set(password)) < 5 or _folded(password) == _folded(name):
        raise AccountError("That password is too easy to guess.")
    with _hashing:
        # Keyboards differ in how they compose accented letters.
        return _hasher.hash(unicodedata.normalize("NFKC", password))


def _verify(hashed: str, password: str) -> bool:
    try:
        with _hashing:
            return _hasher.verify(hashed, unicodedata.normalize("NFKC", password))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _hash("", secrets.token_urlsafe())
