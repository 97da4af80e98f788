"""Short ways to make highdicom's content items from our codes."""

import uuid
from collections.abc import Iterable
from functools import cache

from highdicom import sr
from pydicom import Dataset

from senonode.domain.assessment import Reference
from senonode.domain.text import printable
from senonode.reports import codes
from senonode.reports.codes import Code

CONTAINS = "CONTAINS"
MODIFIER = "HAS CONCEPT MOD"
ACQUISITION = "HAS ACQ CONTEXT"
PROPERTY = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"


@cache
def concept(of: Code) -> sr.CodedConcept:
    """A code as highdicom has it. All reports share it, so it must not be changed."""
    return sr.CodedConcept(*of)


def container(relation: str, name: Code, *children: sr.ContentItem) -> sr.ContentItem:
    """A CONTAINER."""
    return _with(sr.ContainerContentItem(concept(name), False, None, relation), children)


def code(relation: str, name: Code, value: Code, *children: sr.ContentItem) -> sr.ContentItem:
    """A CODE item."""
    return _with(sr.CodeContentItem(concept(name), concept(value), relation), children)


def text(relation: str, name: Code, value: str) -> sr.ContentItem:
    """A TEXT item, without control characters."""
    return sr.TextContentItem(concept(name), printable(value), relation)


def number(relation: str, name: Code, value: float, unit: Code) -> sr.ContentItem:
    """A NUM item."""
    return sr.NumContentItem(concept(name), float(value), concept(unit), None, relation)


def image(
    to: Reference, *children: sr.ContentItem, name: Code | None, frame: int | None = None
) -> sr.ContentItem:
    """An entry of an image library."""
    item = sr.ImageContentItem(
        concept(name or codes.SOURCE),
        to.sop_class_uid,
        to.sop_instance_uid,
        referenced_frame_numbers=frame,
        relationship_type=CONTAINS,
    )
    if name is None:
        del item.ConceptNameCodeSequence
    return _with(item, children)


def set_children(item: Dataset, children: Iterable[Dataset]) -> None:
    """Give an item its children. highdicom's own sequence refuses links and unnamed items."""
    item.add_new("ContentSequence", "SQ", list(children))


def stable_uid(*identity: object) -> str:
    """The same UID for the same identity (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(identity)).int}"


def _with(item: sr.ContentItem, children: tuple[sr.ContentItem, ...]) -> sr.ContentItem:
    if children:
        set_children(item, children)
    return item
