"""Which mammograms are analysed, and their side, view and scale."""

from pydicom import Dataset, uid

from senometry.results import Laterality, View
from senonode.dicom.attributes import items, numbers, term, text
from senonode.dicom.header import Header
from senonode.domain.reasons import Reason, reason
from senonode.domain.text import words
from senonode.eligibility.anatomy import body_part, stated_sides
from senonode.eligibility.codes import concept
from senonode.eligibility.labels import label_of
from senonode.eligibility.techniques import PROJECTION_CLASSES, other_technique, view_modifiers
from senonode.eligibility.vocabulary import mentions

CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastTomosynthesisImageStorage,
    *PROJECTION_CLASSES,
)
GENERAL_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
)
"""Classes that hold a mammogram when their header says so."""
_X_RAY_MODALITIES = ("CR", "DX", "DR", "RG", "OT", "SC", "")

_DESCRIPTIONS = ("AcquisitionDeviceProcessingDescription", "SeriesDescription", "ProtocolName")
"""What may name the view and side where their own attributes do not, the most exact first."""
_NO_POSITION = ("", "ap", "pa", "none", "unknown")
"""The CR class has no term for a mammogram's view, so plate readers leave their default."""
_PLAUSIBLE_SPACING_MM = (0.02, 0.8)


def is_mammogram(header: Header) -> bool:
    """Whether the object is an X-ray image of a breast, of whatever view or technique."""
    dataset, sop_class = header.dataset, header.reference.sop_class_uid
    if sop_class not in GENERAL_CLASSES:
        return sop_class in CLASSES
    if header.modality not in _X_RAY_MODALITIES:
        return header.modality == "MG"
    part = body_part(dataset)
    named = part == "breast" or (part is None and "breast" in mentions(_menu(dataset)))
    # A capture of unknown origin may as well show an ultrasound or MR image of the breast.
    return named and (header.modality in ("CR", "DX") or bool(_views(dataset) & {"CC", "MLO"}))


def side_and_view(header: Header) -> tuple[Laterality, View] | Reason:
    """The side and view of a 2D For Presentation CC or MLO image, or why it is not analysed."""
    dataset = header.dataset
    if code := other_technique(header):
        return reason(code)

    views, modifiers = _views(dataset), {*map(concept, view_modifiers(dataset))}
    if "other" in views or modifiers - {"", "implant-displaced", "whole-breast-modifier"}:
        return reason("other-view")
    labels = [label_of(text(dataset, keyword)) for keyword in ("ViewPosition", *_DESCRIPTIONS)]
    displaced = "implant-displaced" in modifiers or any(label.displaced for label in labels)
    if term(dataset, "BreastImplantPresent") == "YES" and not displaced:
        return reason("implant")
    if len(views) != 1:
        return reason("unknown-view")
    sides: set[str] = {*stated_sides(dataset)}
    sides = sides or {side for label in labels for side in label.sides}
    if len(sides) != 1:
        return reason("unknown-side")
    if spacing_mm(dataset) is None:
        return reason("unknown-spacing")
    return "L" if "L" in sides else "R", "CC" if "CC" in views else "MLO"


def spacing_mm(dataset: Dataset) -> tuple[float, float] | None:
    """The distance between rows, then columns: calibrated if given, else at the detector."""
    low, high = _PLAUSIBLE_SPACING_MM
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        found = numbers(dataset, keyword)
        if len(found) in (1, 2) and all(low <= part <= high for part in found):
            return found[0], found[-1]
    return None


def _menu(dataset: Dataset) -> str:
    """The examination that the radiographer chose on a plate reader."""
    return text(dataset, "AcquisitionDeviceProcessingDescription")


def _views(dataset: Dataset) -> set[str]:
    """Every view that the header names: ``CC``, ``MLO`` or ``other``."""
    views: set[str] = set()
    for item in items(dataset, "ViewCodeSequence"):
        coded, meant = concept(item), label_of(text(item, "CodeMeaning")).views
        if coded in ("CC", "MLO"):
            views.add(coded)
        elif coded == "other-view":
            views.add("other")
        elif coded or meant:
            # A site's own code, or none, is known by its meaning.
            views |= meant or {"other"}
    position = text(dataset, "ViewPosition")
    if words(position) not in _NO_POSITION:
        views |= label_of(position).views or {"other"}
    # A series may hold several views, so descriptions speak only when nothing else does.
    for keyword in _DESCRIPTIONS:
        views = views or {*label_of(text(dataset, keyword)).views}
    return views
