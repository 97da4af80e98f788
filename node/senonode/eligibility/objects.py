"""Decide from the header alone whether an object is worth decoding."""

from dataclasses import dataclass

from pydicom import uid

from senometry.results import Laterality, View
from senonode.dicom.header import Header
from senonode.domain.reasons import Reason, reason
from senonode.domain.topics import Topic
from senonode.eligibility import mammography, techniques, ultrasound
from senonode.eligibility.anatomy import stated_sides
from senonode.eligibility.rejections import rejected_by
from senonode.eligibility.testobjects import is_quality_control

OUTLINE_CLASSES = (
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.ColorSoftcopyPresentationStateStorage,
    uid.PseudoColorSoftcopyPresentationStateStorage,
    uid.SegmentationStorage,
    uid.UID("1.2.840.10008.5.1.4.1.1.66.7"),  # Label Map Segmentation
)
"""The classes in which a reader's outline may come."""


@dataclass(frozen=True)
class Eligible:
    """What an object is worth reading for."""

    topic: Topic | None
    """``None`` for a rejection note, or an object that may hold a reader's outline."""
    laterality: Laterality | None = None
    view: View | None = None
    synthetic: bool = False
    """A 2D mammogram generated from tomosynthesis. It counts if its breast has no other view."""


def eligibility_of(header: Header, *, breast_declared: bool) -> Eligible | Reason:
    """What an object is eligible for, or why it is skipped.

    ``breast_declared`` stands in for a header that names no body part. It never overrules one
    that names another.
    """
    if header.own:
        return reason("own-output")
    if header.reference.sop_class_uid in OUTLINE_CLASSES or rejected_by(header):
        return Eligible(None)
    is_ultrasound = ultrasound.is_ultrasound(header)
    if not is_ultrasound and not mammography.is_mammogram(header):
        return reason("other-object")
    if is_quality_control(header.dataset):
        return reason("quality-control")
    if not is_ultrasound:
        found = mammography.side_and_view(header)
        if isinstance(found, Reason):
            return found
        return Eligible("density", *found, synthetic=techniques.is_synthetic(header))
    if refusal := ultrasound.reason_to_skip(header, breast_declared=breast_declared):
        return refusal
    sides = stated_sides(header.dataset)
    return Eligible("lesion", sides.pop() if len(sides) == 1 else None)
