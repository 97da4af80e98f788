"""The clock that a study's reports and messages go by: its scanner's, or else the node's."""

from datetime import UTC, datetime, time, tzinfo

from senonode.domain.subject import Subject


def study_start(subject: Subject) -> datetime | None:
    """When the study began, to the second, if its date is plausible. No time means midnight."""
    day = subject.study_date
    if day is None or not 1900 < day.year < 3000:
        return None
    clock = time.fromisoformat(subject.study_time[:6].ljust(6, "0"))
    return datetime.combine(day, clock, _stated_zone(subject)).astimezone(_stated_zone(subject))


def local(moment: datetime, subject: Subject) -> datetime:
    """A moment as that clock shows it."""
    return moment.astimezone(_stated_zone(subject))


def now_at_study_offset(subject: Subject) -> datetime:
    """The present, at the offset from UTC that the study's own time has.

    A DICOM object states one offset for all its times, and summer time may have changed since.
    """
    start = study_start(subject)
    return datetime.now(UTC).astimezone(start.tzinfo if start else _stated_zone(subject))


def _stated_zone(subject: Subject) -> tzinfo | None:
    return datetime.strptime(subject.utc_offset, "%z").tzinfo if subject.utc_offset else None
