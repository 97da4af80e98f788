"""What all tables share. Any change to a table needs a migration in ``migrations/versions``."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import DateTime, Dialect, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase


def now() -> datetime:
    """The present, in UTC."""
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """A time, stored as UTC without a zone because SQLite keeps none."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class ShortText(TypeDecorator[str]):
    """Text that may come from a header: PostgreSQL takes no NUL and indexes no long value."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value[:600].replace("\0", "").encode(errors="replace").decode()


class Base(DeclarativeBase):
    """The base of every table."""

    metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: Moment,
        str: ShortText,
        Literal: ShortText,
    }
