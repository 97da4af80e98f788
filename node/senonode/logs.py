"""JSON logs, one object a line, that cannot carry a patient's name, id or accession number.

Libraries quote header values and request bodies in their messages and exceptions, so only
senonode's own words are logged. Of anything else, the log has the type and the place.
"""

import json
import logging
import threading
import traceback
from datetime import UTC, datetime
from pathlib import Path

from senometry.errors import SenometryError
from senonode.errors import SenonodeError

_logger = logging.getLogger("senonode")


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    """Log an event under its stable name. No field may hold patient data."""
    _logger.log(level, event, extra={"fields": fields})


def log_error(event: str, error: BaseException, **fields: object) -> None:
    """Log an event with an error's cause."""
    log(event, logging.ERROR, cause=describe(error), **fields)


def describe(error: BaseException) -> str:
    """The cause of an error, in words that are safe to log and store."""
    if isinstance(error, SenonodeError | SenometryError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} ({places})"


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
        }
        if record.name == _logger.name:
            line |= {"event": record.msg, **getattr(record, "fields", {})}
        else:
            line |= {"event": "library", "at": f"{record.name} {record.filename}:{record.lineno}"}
            if record.exc_info and record.exc_info[1]:
                line["cause"] = describe(record.exc_info[1])
        return json.dumps(line, default=str)


def configure_logging(level: int = logging.INFO) -> None:
    """Send senonode's events, and the place of any library's errors, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    handler.addFilter(lambda record: record.name == _logger.name or record.levelno >= logging.ERROR)
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.captureWarnings(True)
    threading.excepthook = lambda hook: log_error("thread.error", hook.exc_value or hook.exc_type())
    _logger.setLevel(level)
    # The node logs what went wrong with an association itself, with the peer and the cause.
    logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)
