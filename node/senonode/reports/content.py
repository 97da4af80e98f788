"""SR content items, each made by highdicom, encoded once, and remembered.

Most of a report repeats from region to region and from study to study. Building and writing it
afresh as one tree of datasets, as highdicom's template and document classes do, costs more than
the analysis. An ``Item`` holds its finished bytes instead, which pydicom writes as they are and
parses only for a caller that looks inside.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import ItemTag, Tag

from senometry.results import Outline
from senonode import __version__
from senonode.domain.assessment import Reference
from senonode.reports import codes, wording
from senonode.reports.codes import Code
from senonode.reports.findings import Findings

CONTAINS = "CONTAINS"
MODIFIER = "HAS CONCEPT MOD"
CONTEXT = "HAS OBS CONTEXT"
ACQUISITION = "HAS ACQ CONTEXT"
PROPERTY = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"
SELECTED_FROM = "SELECTED FROM"

_remembered = lru_cache(maxsize=256)


class Item(NamedTuple):
    """A content item and its descendants, as a sequence item in explicit VR and UTF-8."""

    encoded: bytes
    is_ascii: bool


class Tree(NamedTuple):
    """A document's content: its root container's concept, template and children."""

    title: Code
    template: str
    children: Sequence[Item]


@_remembered
def container(relation: str, name: Code, *children: Item, template: str | None = None) -> Item:
    item = sr.ContainerContentItem(concept(name), False, template, relation)
    return _encode(item, children)


@_remembered
def code(relation: str, name: Code, value: Code, *children: Item) -> Item:
    return _encode(sr.CodeContentItem(concept(name), concept(value), relation), children)


@_remembered
def text(relation: str, name: Code, value: str) -> Item:
    printable = "".join(c if c.isprintable() else " " for c in value)
    return _encode(sr.TextContentItem(concept(name), printable, relation), (), value.isascii())


@_remembered
def number(relation: str, name: Code, value: float, unit: Code, *children: Item) -> Item:
    item = sr.NumContentItem(concept(name), float(value), concept(unit), None, relation)
    return _encode(item, children)


@_remembered
def uid(relation: str, name: Code, value: str) -> Item:
    return _encode(sr.UIDRefContentItem(concept(name), value, relation))


@_remembered
def date(relation: str, name: Code, value: str) -> Item:
    return _encode(sr.DateContentItem(concept(name), value, relation))


@_remembered
def time(relation: str, name: Code, value: str) -> Item:
    return _encode(sr.TimeContentItem(concept(name), value, relation))


def person(relation: str, name: Code, value: str) -> Item:
    # highdicom quotes a name that has no caret in a warning, so it is given another.
    item = sr.PnameContentItem(concept(name), "^", relation)
    item["PersonName"].value = value
    return _encode(item, (), value.isascii())


@_remembered
def image(
    relation: str, name: Code | None, to: Reference, *children: Item, frame: int | None = None
) -> Item:
    item = sr.ImageContentItem(
        concept(name or codes.SOURCE_IMAGE),
        to.sop_class_uid,
        to.sop_instance_uid,
        referenced_frame_numbers=frame,
        relationship_type=relation,
    )
    if name is None:
        del item.ConceptNameCodeSequence
    return _encode(item, children)


def polygon(relation: str, name: Code, outline: Outline, source: Item) -> Item:
    """A closed POLYLINE on the image that ``source`` names."""
    points = np.array([*outline, outline[0]])
    item = sr.ScoordContentItem(concept(name), "POLYLINE", points, relationship_type=relation)
    return _encode(item, [source])


@_remembered
def link(relation: str, *position: int) -> Item:
    """A relationship by reference to the item at ``position``, counted from 1 at each level."""
    item = Dataset()
    item.RelationshipType = relation
    item.ReferencedContentItemIdentifier = list(position)
    return _encode(item)


def language() -> Item:
    """TID 1204."""
    return code(MODIFIER, codes.LANGUAGE, codes.ENGLISH)


def algorithm(relation: str, findings: Findings) -> list[Item]:
    """TID 4019, with the model and calibration as parameters."""
    parameters = wording.model_and_calibration(findings)
    return [
        text(relation, codes.ALGORITHM_NAME, f"{wording.SOFTWARE} {findings.topic}"),
        text(relation, codes.ALGORITHM_VERSION, __version__),
        *(text(relation, codes.ALGORITHM_PARAMETERS, value) for value in parameters),
    ]


@_remembered
def concept(of: Code) -> sr.CodedConcept:
    return sr.CodedConcept(*of)


def content_sequence(children: Sequence[Item]) -> RawDataElement:
    value = b"".join(child.encoded for child in children)
    return RawDataElement(Tag("ContentSequence"), "SQ", len(value), value, 0, False, True)


def _encode(item: Dataset, children: Sequence[Item] = (), is_ascii: bool = True) -> Item:
    elements = [*item.values(), content_sequence(children)] if children else item.values()
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    for element in sorted(elements, key=lambda element: int(element.tag)):
        write_data_element(buffer, element, "ISO_IR 192")
    header = struct.pack("<HHL", ItemTag.group, ItemTag.element, buffer.tell())
    return Item(header + buffer.getvalue(), is_ascii and all(child.is_ascii for child in children))
