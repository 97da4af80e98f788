"""The node's own check that it has every recent study of the archive, whole."""

import logging
import threading
from dataclasses import replace
from datetime import date, timedelta

from senonode.config import Settings
from senonode.logs import describe, log, log_error
from senonode.programme import ledger
from senonode.programme.archive import Archive, RetrieveError
from senonode.programme.backfill import Fetcher, Wanted
from senonode.programme.pacing import StoppedError
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool

_RETRY = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(days=1)


class Reconciler:
    """Fetches what routing lost. Those studies are reported like any that came live."""

    def __init__(self, settings: Settings, database: Database, spool: Spool) -> None:
        """``settings.reconcile`` must be set. Raises SetupError if it names no archive."""
        options = settings.reconcile
        assert options is not None
        self._days = timedelta(days=options.days)
        self._every = timedelta(minutes=options.every_minutes)
        self._modalities = options.modalities
        archive = Archive.named(settings, options.archive)
        self._fetcher = Fetcher(
            settings, database, spool, archive, options.method, options.per_hour
        )

    def run(self, stop: threading.Event) -> None:
        """Reconcile now and at each interval, until ``stop`` is set. Errors are logged."""
        pause = timedelta(0)
        while not stop.wait(pause.total_seconds()):
            try:
                self.reconcile(stop)
                pause = self._every
            except StoppedError:
                return
            except Exception as error:  # The archive and the database may both be back later.
                log_error("reconcile.failed", error)
                pause = min(_RETRY, self._every)

    def reconcile(self, stop: threading.Event) -> None:
        """One round. Raises SenonodeError if the archive cannot be asked."""
        fetcher = replace(self._fetcher, stop=stop)
        # A scanner's clock, or its time zone, may be ahead of the node's.
        first, last = date.today() - self._days, date.today() + timedelta(days=1)
        survey = fetcher.survey(first, last, self._modalities, "new")
        fetcher.remember(survey.whole)
        for day in survey.incomplete_days:
            log("reconcile.day-incomplete", logging.WARNING, day=day.isoformat())
        fetched = failed = 0
        for wanted in filter(self._is_due, survey.wanted):
            try:
                fetcher.fetch(wanted)
                fetched += 1
            except RetrieveError as error:
                failed += 1
                about = {"study_uid": wanted.listing.uid, "cause": describe(error)}
                log("reconcile.study-failed", logging.ERROR, **about)
        log("reconcile.done", found=survey.found, fetched=fetched, failed=failed)

    def _is_due(self, wanted: Wanted) -> bool:
        """A study that keeps failing is asked for half as often each time, down to once a day."""
        with self._fetcher.database.read() as session:
            request = ledger.holding(session, wanted.listing.uid).request
        if request is None or not request.failures or request.failed_at is None:
            return True
        pause = min(self._every * 2 ** min(request.failures - 1, 20), _LONGEST_PAUSE)
        return request.failed_at + pause <= now()
