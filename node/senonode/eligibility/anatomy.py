"""What a header says about the side and the body part."""

from typing import Literal

from pydicom import Dataset

from senometry.results import Laterality
from senonode.dicom.attributes import items, term, text, texts
from senonode.eligibility import vocabulary
from senonode.eligibility.codes import concept

_SIDES: dict[str, Laterality] = {
    **dict.fromkeys(("L", "LEFT", "left", "left-breast"), "L"),
    **dict.fromkeys(("R", "RIGHT", "right", "right-breast"), "R"),
}


def stated_sides(dataset: Dataset) -> set[Laterality]:
    """Every side that the attributes and codes of a header name."""
    stated = [term(dataset, key) for key in ("ImageLaterality", "Laterality", "FrameLaterality")]
    for path in (
        ("AnatomicRegionSequence",),
        ("AnatomicRegionSequence", "AnatomicRegionModifierSequence"),
        ("PrimaryAnatomicStructureSequence",),
        ("PrimaryAnatomicStructureSequence", "PrimaryAnatomicStructureModifierSequence"),
    ):
        stated += map(concept, items(dataset, *path))
    return {"L", "R"} if "B" in stated else {_SIDES[side] for side in stated if side in _SIDES}


def own_series_description(dataset: Dataset) -> str:
    """Nothing if it only repeats the order, which names all that is done in the study."""
    described = text(dataset, "SeriesDescription")
    return "" if described == text(dataset, "StudyDescription") else described


def body_part(dataset: Dataset) -> Literal["breast", "other"] | None:
    """What an ultrasound header says the image shows, or ``None`` if it does not say.

    Another organ anywhere outweighs the breast, with one exception: in a study that is described
    as covering both, an image that is itself labelled as breast counts as one. The patient's
    history and the reason for the study are never read, since a heart is often scanned because
    of a breast cancer.
    """
    parts = [text(dataset, "BodyPartExamined"), *_coded(dataset, "AnatomicRegionSequence")]
    named = {vocabulary.named_part(part) for part in parts}
    series = vocabulary.mentions(text(dataset, "SeriesDescription"))
    image = series.union(
        vocabulary.mentions("".join(texts(dataset, "ImageType")[2:3])),
        *(vocabulary.mentions(text(dataset, k)) for k in ("ProtocolName", "ProcessingFunction")),
        filter(None, named),
    )
    if "other" in image:
        return "other"

    study = set().union(*map(vocabulary.mentions, _study_descriptions(dataset)))
    if "other" in study:
        return "breast" if "breast" in image and "breast" in study else "other"
    # A breast examination takes in the axilla, but a lymph node is not what the model knows.
    if "axilla" in series and "breast" not in series:
        return "other"
    if "breast" in image or ("breast" in study and "axilla" not in image):
        return "breast"
    return "other" if "axilla" in image | study else None


def _study_descriptions(dataset: Dataset) -> list[str]:
    found = []
    for holder in (dataset, *items(dataset, "RequestAttributesSequence")):
        for keyword in (
            "StudyDescription",
            "RequestedProcedureDescription",
            "ScheduledProcedureStepDescription",
            "PerformedProcedureStepDescription",
        ):
            found.append(text(holder, keyword))
        for keyword in (
            "ProcedureCodeSequence",
            "RequestedProcedureCodeSequence",
            "ScheduledProtocolCodeSequence",
            "PerformedProtocolCodeSequence",
        ):
            found += _coded(holder, keyword)
    return found


def _coded(dataset: Dataset, keyword: str) -> list[str]:
    """Each code of a sequence in words."""
    return [
        "breast"
        if "breast" in concept(item)
        else text(item, "CodeMeaning") or text(item, "CodeValue")
        for item in items(dataset, keyword)
    ]
