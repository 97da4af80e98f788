"""A result's life, as one pure decision: from the study as it stands and what was sent, to what
must now be recorded, sent or taken back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from senonode.domain import patients
from senonode.domain.assessment import Assessment
from senonode.domain.history import History, Told
from senonode.domain.reasons import Reason, reason
from senonode.domain.statement import Cause, PriorDensity, Statement
from senonode.domain.topics import Topic
from senonode.engine import changes, signatures
from senonode.engine.routing import Route, SendingRule


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """Why the decision is being taken, and what else it needs to know."""

    today: date
    signature: Statement | None = None
    """What a reader has just signed."""
    reassess: bool = False
    """Apply the present model even to unchanged images. By itself, that sends nothing."""
    release: bool = False
    """Send the result to the destinations that lack it, although it is no news."""
    silent: bool = False
    """The study was fetched from the archive without sending reports."""
    prior: PriorDensity | None = None


@dataclass(frozen=True)
class Step:
    """A statement to record, and the destinations to send it to."""

    statement: Statement
    to: tuple[str, ...] = ()
    signed: bool = False


@dataclass(frozen=True)
class Decision:
    """What to do. The last step, if there is any, is what now stands."""

    steps: Sequence[Step] = ()
    cancel: frozenset[str] = frozenset()
    """The destinations for which a result is queued that must no longer go."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """By destination, the ``SendingRule`` that keeps the result from it."""


def decide(
    topic: Topic,
    assessment: Assessment,
    history: History,
    routes: Sequence[Route],
    occasion: Occasion,
) -> Decision:
    """Decide on one topic, given the present reading of the whole study."""
    latest = _last_word(history)
    current = _statement(topic, assessment, history, occasion)
    if current is None:
        return Decision()
    cause = _cause(latest, current, occasion)
    if latest:
        current = current.replace(
            revision=latest.revision + 1 if cause else latest.revision, cause=cause or latest.cause
        )
    is_news = latest is None or cause is not None
    if is_news and occasion.reassess:
        is_news = latest is not None and _is_correction(latest, current, assessment)
    if is_news or occasion.release or occasion.signature:
        decision = _tell(current, history, routes, occasion)
    else:
        decision = Decision([Step(current)], withheld=_not_told(current, history, routes))

    if occasion.signature:
        return replace(decision, steps=_with_signature(decision.steps, occasion.signature))
    idle = not decision.cancel and not any(step.to for step in decision.steps)
    if idle and current == history.latest and decision.withheld == history.withheld:
        return Decision()
    return decision


def _last_word(history: History) -> Statement | None:
    """The latest statement. In records of schema 2 it lacks the decision that stood beside it."""
    latest = history.latest
    if latest is None or latest.review or latest.withdrawal:
        return latest
    carried = signatures.with_decision(latest.topic, latest.assessment, history.signed)
    return latest.replace(review=carried.review, news=carried.news)


def _statement(
    topic: Topic, assessment: Assessment, history: History, occasion: Occasion
) -> Statement | None:
    """What is true of a topic now. ``None`` if nothing is, and nothing was said."""
    latest = history.latest
    if topic not in assessment.topics:
        return latest and _withdrawn(latest, _why_gone(latest, assessment))
    stale = any(map(changes.is_stale, assessment.on(topic)))
    earlier = latest.assessment if latest and not latest.withdrawal else None
    # A reading stays while its images do, whatever the model has become. So it does when images
    # were only added and the others cannot be read again, since a part would be poorer.
    if stale:
        stays = earlier and changes.all_still_there(topic, earlier, assessment)
    else:
        stays = earlier and changes.same_images(topic, earlier, assessment)
        stays = stays and not occasion.reassess
    if earlier and stays:
        assessment = earlier.replace(subject=assessment.subject)
    elif stale:
        return latest and _withdrawn(latest, reason("images-expired"))
    signed = [*history.signed, occasion.signature] if occasion.signature else history.signed
    return signatures.with_decision(topic, assessment, signed).replace(prior=occasion.prior)


def _why_gone(latest: Statement, assessment: Assessment) -> Reason:
    """Why none of the images that a result rested on counts any more."""
    if assessment.alarm:
        return assessment.alarm
    rested_on = {image.uid for image in latest.assessment.on(latest.topic)}
    reasons = (i.reason for i in assessment.images if i.uid in rested_on and i.reason)
    return next(reasons, reason("no-images"))


def _withdrawn(statement: Statement, why: Reason) -> Statement:
    if statement.withdrawal:
        return statement
    return statement.replace(withdrawal=why, cause="withdrawal", review=None, news=(), prior=None)


def _cause(latest: Statement | None, current: Statement, occasion: Occasion) -> Cause | None:
    """Why a clinician would act on the present statement otherwise than on the one before."""
    if latest is None or changes.same_news(latest, current):
        return None
    if current.withdrawal:
        return "withdrawal"
    if occasion.signature:
        return "signature"
    if not changes.same_patient(latest, current):
        return "patient"
    if latest.withdrawal:
        return "reinstatement"
    corrected = changes.corrected(current.topic, latest.assessment, current.assessment)
    return "reassessment" if occasion.reassess and not corrected else "images"


def _is_correction(latest: Statement, current: Statement, assessment: Assessment) -> bool:
    """Whether the study itself has changed, and not only the software that reads it."""
    moved = not changes.same_patient(latest, current)
    return moved or changes.corrected(latest.topic, latest.assessment, assessment)


def _tell(
    current: Statement, history: History, routes: Sequence[Route], occasion: Occasion
) -> Decision:
    """Bring each destination into line with the present statement."""
    sends: list[tuple[Statement, str]] = []
    withheld: dict[str, str] = {}
    # What is queued for a destination that the settings no longer name is out of date too.
    cancel = set(history.told) - {route.name for route in routes}
    for route in routes:
        told = history.told.get(route.name)
        if told is None and not route.takes:
            continue
        rule = None if current.withdrawal else _rule(route, current, history, occasion)
        if rule:
            withheld[route.name] = rule
        wanted = _wanted(current, rule)
        told = told or Told()
        if wanted and told.queued and changes.same_news(told.queued, wanted):
            continue
        if told.queued:
            cancel.add(route.name)
        if told.has and (why := _untrue(told.has, current, wanted)):
            withdrawal = _withdrawn(told.has, why).replace(revision=current.revision)
            sends.append((current if _is_that(withdrawal, current) else withdrawal, route.name))
        elif wanted and told.has and told.whole and changes.same_news(told.has, wanted):
            continue
        if wanted:
            sends.append((wanted, route.name))

    # Withdrawals go first, so that none can void the result that follows it.
    statements: list[Statement] = []
    for statement, _ in sorted(sends, key=lambda send: send[0].withdrawal is None):
        if statement != current and statement not in statements:
            statements.append(statement)
    steps = [
        Step(statement, tuple(name for sent, name in sends if sent == statement))
        for statement in (*statements, current)
    ]
    return Decision(steps, frozenset(cancel), withheld)


def _not_told(current: Statement, history: History, routes: Sequence[Route]) -> dict[str, str]:
    """Why destinations lack a statement that is not being sent to any."""
    if history.latest is None:
        return {route.name: "reassessed" for route in routes if route.takes}
    rules = {
        name: rule
        for name, rule in history.withheld.items()
        if rule != "reassessed" or name not in history.told
    }
    for name, told in history.told.items():
        last = told.queued or told.has
        if last and not changes.same_news(last, current):
            rules.setdefault(name, "reassessed")
    return rules


def _rule(
    route: Route, current: Statement, history: History, occasion: Occasion
) -> SendingRule | None:
    asked = occasion.release or occasion.signature is not None
    # Going live does not release what a silent trial assessed.
    if route.send == "none" or (history.withheld.get(route.name) == "silent" and not asked):
        return "silent"
    # A signature always goes out, and so does a correction of what has gone.
    if route.name not in history.told and not (current.review and current.review.decides):
        if occasion.silent:
            return "backfill"
        if route.too_old(current.subject.study_date, occasion.today):
            return "too-old"
    return route.awaits_signature(current)


def _wanted(current: Statement, rule: SendingRule | None) -> Statement | None:
    """The result that a destination should hold."""
    if rule in ("unsigned", "held"):
        return signatures.as_signed(current)
    return None if rule or current.withdrawal else current


def _untrue(has: Statement, current: Statement, wanted: Statement | None) -> Reason | None:
    """Why what a destination holds must be taken back, and not merely be followed by a revision."""
    if current.withdrawal:
        return current.withdrawal
    if patients.refiled(has.subject, current.subject):
        return reason("refiled")
    lapsed = has.verified and not current.verified
    if wanted is None and (lapsed or not changes.same_result(has, current)):
        return reason("outdated")
    return None


def _is_that(withdrawal: Statement, current: Statement) -> bool:
    """Whether the present statement is itself the withdrawal that a destination needs."""
    return bool(current.withdrawal) and not patients.refiled(withdrawal.subject, current.subject)


def _with_signature(steps: Sequence[Step], signature: Statement) -> list[Step]:
    """Keep what she signed as she signed it, which is usually just what now stands."""
    *before, last = steps
    seen_all = changes.same_images(signature.topic, signature.assessment, last.statement.assessment)
    if last.statement.verified and seen_all:
        return [*before, replace(last, signed=True)]
    return [Step(signature, signed=True), *steps]
