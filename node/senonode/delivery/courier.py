"""Takes a destination's due deliveries out of the records and writes back what came of each."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from senonode.config import Destination, Settings
from senonode.delivery.kinds import transport_to
from senonode.delivery.protocol import Parcel, RefusedError
from senonode.dicom.associations import UnreachableError
from senonode.logs import describe, log
from senonode.records import outbox, results, studies
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Delivery


class _NotDueError(Exception):
    """The parcel in hand has been cancelled, or another process may have taken it over."""


@dataclass
class _Round:
    """What came of a batch, by the deliveries' numbers."""

    offered_at: float | None = None
    delivered: list[int] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    left: set[int] = field(default_factory=set)
    """Those that went out and were not plainly refused."""


@dataclass(frozen=True)
class Courier:
    """Delivers for a node, to any kind of destination."""

    settings: Settings
    database: Database
    spool: Spool

    def deliver(self, name: str) -> None:
        """Send all that is due to one destination. Raises UnreachableError if it is down."""
        destination = self.settings.routes.get(name)
        while destination:
            with self.database.read() as session:
                batch = outbox.due(session, name)
                parcels = {each.id: self._parcel(each) for each in batch}
            if not batch:
                return
            done = _Round()
            try:
                self._send(destination, batch, parcels, done)
            except UnreachableError as outage:
                waiting = [key for key in parcels if key not in (*done.delivered, *done.errors)]
                with self.database.write() as session:
                    outbox.record_outage(session, waiting, str(outage))
                raise
            finally:
                self._record(batch, done)

    def _send(
        self,
        destination: Destination,
        batch: Sequence[Delivery],
        parcels: dict[int, Parcel],
        done: _Round,
    ) -> None:
        # A name may have been given to another kind of destination while deliveries waited.
        for each in batch:
            if destination.takes_objects != bool(each.report):
                done.errors[each.id] = "The destination is now of another kind."
        fitting = {key: parcel for key, parcel in parcels.items() if key not in done.errors}
        if not fitting:
            return
        with transport_to(self.settings, destination).connect(list(fitting.values())) as send:
            with self.database.write() as session:
                studies.lock_all(session, {each.study_id for each in batch})
                outbox.offer(session, list(fitting))
            done.offered_at = time.monotonic()
            for key, parcel in fitting.items():
                try:
                    send(replace(parcel, last_check=partial(self._check_still_due, key)))
                except _NotDueError:
                    continue
                except UnreachableError:
                    raise
                except RefusedError as refusal:
                    done.errors[key] = str(refusal)
                except Exception as surprise:
                    # It is laid on the parcel in hand, and the rest get a new connection.
                    done.left.add(key)
                    done.errors[key] = describe(surprise)
                    return
                else:
                    done.left.add(key)
                    done.delivered.append(key)

    def _check_still_due(self, delivery_id: int) -> None:
        asked = time.monotonic()
        try:
            with self.database.read() as session:
                due = outbox.may_go(session, delivery_id)
        except SQLAlchemyError as error:
            raise UnreachableError(f"The records cannot be read: {describe(error)}") from None
        if not due or self._may_be_replaced(asked):
            raise _NotDueError

    def _may_be_replaced(self, since: float) -> bool:
        """Whether so long has passed that this process may have been paused and its work taken."""
        return time.monotonic() - since > self.settings.failover_seconds / 2

    def _record(self, batch: Sequence[Delivery], done: _Round) -> None:
        if not (done.offered_at or done.errors):
            return
        with self.database.write() as session:
            studies.lock_all(session, {each.study_id for each in batch})
            if done.offered_at and not self._may_be_replaced(done.offered_at):
                unsent = [each.id for each in batch if not each.offered]
                outbox.take_back_offer(session, set(unsent) - done.left)
            for key in done.left:
                outbox.mend_order(session, key)
            for key in done.delivered:
                outbox.record_success(session, key)
            for key, error in done.errors.items():
                outbox.record_refusal(session, key, error)
        for each in batch:
            about = {"study": each.study_id, "destination": each.destination, "kind": each.kind}
            if each.id in done.errors:
                log("delivery.refused", logging.WARNING, **about, cause=done.errors[each.id])
            elif each.id in done.delivered:
                log("delivery.done", logging.INFO, **about)

    def _parcel(self, delivery: Delivery) -> Parcel:
        if report := delivery.report:
            file = self.spool.path(report.file or "deleted")
            return Parcel(id=str(delivery.id), report=report.reference, file=file)
        result, name = delivery.result, delivery.destination
        before = [r for r in results.results_on(result.study, result.topic) if r.id < result.id]
        return Parcel(
            id=f"{delivery.id}-{result.digest}"[:20],
            statement=result.statement,
            earlier=[
                each.statement
                for each in results.since_withdrawal(before, name)
                if any(part.offered for part in each.deliveries_to(name))
            ],
        )
