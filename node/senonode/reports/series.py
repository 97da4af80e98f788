"""The number and description by which a viewer lists a report's series.

A PACS keeps superseded reports, so these must tell a reader which one is current.
"""

from senonode.domain.kinds import ObjectKind
from senonode.domain.statement import Statement
from senonode.domain.topics import TOPICS, Topic
from senonode.reports import findings

_KINDS: dict[ObjectKind, tuple[int, str]] = {
    "summary": (1, "summary"),
    "sr": (2, "report"),
    "sr3d": (3, "report 3D SR"),
    "cad": (4, "CAD report"),
    "rejection": (5, "rejection note"),
}
_TOPIC_OFFSETS: dict[Topic, int] = {"density": 0, "lesion": 10}
_EACH_REVISION = 100


def number(statement: Statement, kind: ObjectKind) -> int:
    """After the images, which GE numbers like 27555, and higher with each revision."""
    taken = [image.acquisition for image in statement.assessment.images if image.acquisition]
    highest = max((each.series_number for each in taken if each.series_number < 10**9), default=0)
    first = max(9000, (highest // 1000 + 1) * 1000)
    offset = _EACH_REVISION * (statement.revision - 1)
    # A result that moves to another order is withdrawn first, under the same revision.
    if statement.withdrawal:
        offset -= _EACH_REVISION // 2
    return first + offset + _TOPIC_OFFSETS[statement.topic] + _KINDS[kind][0]


def description(statement: Statement, kind: ObjectKind) -> str:
    """The revision and the state come first, since viewers cut a description short."""
    state = []
    if statement.withdrawal:
        state.append("WITHDRAWN")
    if statement.revision > 1:
        state.append(f"Rev {statement.revision}")
    if statement.verified:
        state.append("verified")
    elif findings.decision(statement):
        state.append("new images")
    name = f"{TOPICS[statement.topic].title} {_KINDS[kind][1]}"
    if not state:
        return name
    prefix = " ".join(state)
    return f"{prefix[0].upper()}{prefix[1:]}: {name}"
