"""The sentences that the SRs, the summary, the HL7 message and the console share."""

from collections import Counter
from typing import assert_never

from senometry.results import (
    CATEGORIES,
    Category,
    DensityResult,
    Laterality,
    Lesion,
    Marking,
    band_of,
)
from senonode import __version__
from senonode.domain.assessment import Breast, ImageOutcome
from senonode.domain.product import SOFTWARE
from senonode.domain.reasons import SKIPS, Reason
from senonode.domain.review import BiRads
from senonode.domain.statement import CAUSES, Statement
from senonode.domain.topics import TOPICS
from senonode.reports import findings
from senonode.reports.findings import BreastResult

NOTICE = "Decision support from software that no regulator has cleared. Not a diagnosis."
POPULATION = (
    "The probability holds for lesions referred for work-up (about one in three is a cancer), "
    "not for screening. Its BI-RADS band is a range of likelihood, not a physician's assessment."
)
# No wording here may let the absence of an outline pass for a finding.
NO_LESION = "This does not rule out a lesion: the images still need reading."
NO_RESULT = "This study could not be analysed. There is no result."
WITHDRAWN = "The earlier result for this study is withdrawn. Do not use it."
SIDES: dict[Laterality, str] = {"R": "Right", "L": "Left"}
BREAST_NAMES: dict[Breast, str] = {
    "R": "Right breast",
    "L": "Left breast",
    "unknown": "Side not recorded",
}
MARKINGS: dict[Marking | None, str] = {
    "outline": "outlined by a reader",
    "click": "pointed out by a reader",
    "calipers": "marked by calipers",
    None: "found by the software",
}
ASSESSMENTS: dict[BiRads, str] = {
    "0": "incomplete",
    "1": "negative",
    "2": "benign",
    "3": "probably benign",
    "4": "suspicious",
    "4A": "low suspicion",
    "4B": "moderate suspicion",
    "4C": "high suspicion",
    "5": "highly suggestive of malignancy",
}
"""The names of a reader's categories. The software's bands are never given these."""
CATEGORY_NAMES: dict[Category, str] = {
    "a": "almost entirely fatty",
    "b": "scattered fibroglandular",
    "c": "heterogeneously dense",
    "d": "extremely dense",
}
CATEGORY_SENTENCES: dict[Category, str] = {
    "a": "The breasts are almost entirely fatty.",
    "b": "There are scattered areas of fibroglandular density.",
    "c": "The breasts are heterogeneously dense, which may obscure small masses.",
    "d": "The breasts are extremely dense, which lowers the sensitivity of mammography.",
}
"""As 21 CFR 900.12(c)(1)(vi) prescribes them."""
DENSE: tuple[Category, ...] = ("c", "d")


def share(probability: float) -> str:
    """Whole percent, never rounded to a certainty."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def chance(probability: float) -> str:
    """A probability of cancer. It has a decimal where a whole percent would be in another band."""
    if band_of(round(probability, 2)) != band_of(probability):
        return f"{findings.percent(probability)}%"
    return share(probability)


def count(number: int, noun: str) -> str:
    """Such as "1 image" or "2 images"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def likelihood(lesion: Lesion) -> str:
    """A lesion's probability and band, as a phrase."""
    probability = chance(lesion.probability)
    return f"probability of cancer {probability}, which corresponds to BI-RADS {lesion.band}"


def by_side(result: DensityResult) -> str:
    """Such as "right b, left c"."""
    sides = findings.by_side(result)
    return ", ".join(f"{SIDES[side].lower()} {each.category}" for side, each in sides.items())


def image_labels(statement: Statement) -> dict[str, str]:
    """By SOP Instance UID, such as "R CC" or "Image 7, left breast, frame 12"."""
    numbers = findings.image_numbers(statement)
    return {i.uid: _label(i, numbers[i.uid]) for i in statement.reading.on(statement.topic)}


def conclusion(statement: Statement) -> str:
    """The result, or that there is none. A reader's decision comes before any news."""
    if statement.withdrawal:
        return f"{WITHDRAWN} {why_withdrawn(statement.withdrawal)}"
    if findings.decision(statement):
        return " ".join([decision(statement), *news(statement)])
    if statement.category:
        return _category(statement.category)
    if not findings.analysed(statement):
        return NO_RESULT
    results = findings.breasts(statement)
    sentences = [f"{BREAST_NAMES[each.breast]}: {_software_result(each)}." for each in results]
    if any(each.images and not each.lesion for each in results):
        sentences.append(NO_LESION)
    return " ".join(sentences)


def why_withdrawn(why: Reason) -> str:
    """The reason for a withdrawal, which may be the reason why an image was set aside."""
    if why.code in SKIPS and why.code not in ("withdrawn", "no-images"):
        return f"An image that it rested on no longer counts. {why.message}"
    return why.message


def decision(statement: Statement) -> str:
    """What the reader decided. The statement must hold a decision."""
    review = findings.decision(statement)
    assert review
    if review.category:
        return f"Reader's decision: {_category(review.category)}"
    if review.impression:
        return f"Reader's decision: impression {review.impression}."
    each = [
        f"{name.lower()} BI-RADS {category} ({ASSESSMENTS[category]})"
        for breast, name in BREAST_NAMES.items()
        if (category := review.bi_rads.get(breast))
    ]
    return f"Reader's decision: {'; '.join(each)}."


def news(statement: Statement) -> list[str]:
    """What the software makes of the images that a reader's decision does not cover."""
    if not (statement.news and findings.decision(statement)):
        return []
    lead = "Preliminary, not yet reviewed:"
    match statement.topic:
        case "density":
            views = count(len(statement.news), "later view")
            return [f"{lead} with {views}, the software reads {_briefly(statement)}."]
        case "lesion":
            awaited = [each for each in findings.breasts(statement) if each.new]
            lines = [
                f"{lead} {BREAST_NAMES[each.breast].lower()}, {_on_images(each.new)}."
                for each in awaited
            ]
            return lines if all(each.new[0].lesions for each in awaited) else [*lines, NO_LESION]
        case _:
            assert_never(statement.topic)


def software_readings(statement: Statement) -> list[str]:
    """What the software read, to stand beside a reader's decision or marks."""
    marked = findings.marked_images(statement)
    if statement.withdrawal or not (findings.decision(statement) or marked):
        return []
    lines = [f"Software's reading: {_briefly(findings.without_marks(statement))}."]
    if marked:
        lines.append(f"With the reader's {TOPICS[statement.topic].marks}: {_briefly(statement)}.")
    return lines


def prior(statement: Statement) -> list[str]:
    """The woman's previous category, where the records have one."""
    before = findings.prior(statement)
    if before is None:
        return []
    return [f"Previous density: {before.category} on {before.study_date.isoformat()}."]


def change(statement: Statement) -> list[str]:
    """The caution for a density that is far from the woman's previous one."""
    if not findings.far_from_prior(statement):
        return []
    return ["The density differs by two categories or more from her previous one."]


def cautions(statement: Statement) -> list[str]:
    """What a reader must know before relying on the result, the gravest first."""
    analysed, refused, lines = findings.analysed(statement), findings.refused(statement), []
    if analysed and statement.news and not findings.decision(statement):
        lines.append("The images changed after a reader signed, so that decision no longer holds.")
    total = count(len(analysed) + len(refused), "image")
    reasons = Counter(i.reason.message if i.reason else "The cause is not known" for i in refused)
    lines += [f"{n} of {total} not analysed: {why.rstrip('.')}." for why, n in reasons.items()]
    return [*lines, *change(statement), *_density_cautions(statement)]


def details(statement: Statement) -> list[str]:
    """The software's figures for density, for outputs that have no coded place for them."""
    result = findings.density(statement)
    if not result:
        return []
    pairs = zip(CATEGORIES, result.density.probabilities, strict=True)
    return [
        f"Software's probabilities: {', '.join(f'{c} {share(p)}' for c, p in pairs)}.",
        f"Software's score: {result.density.score:.2f} (1 is a, 4 is d). "
        f"By breast: {by_side(result)}.",
    ]


def remarks(statement: Statement) -> list[str]:
    """How to understand the result."""
    analysed = findings.analysed(statement)
    match statement.topic:
        case "density":
            return _kind_of_views(analysed)
        case "lesion":
            if not findings.leading_image(statement):
                return []
            return [*_several_outlines(statement), POPULATION]
        case _:
            assert_never(statement.topic)


def lay_summary(category: Category) -> str:
    """The notice for the woman, word for word as 21 CFR 900.12(c)(2)(iii) and (iv) have it."""
    hers = "Your breast tissue is not dense."
    if category in DENSE:
        hers = (
            "Your breast tissue is dense. In some people with dense tissue, other imaging tests in "
            "addition to a mammogram may help find cancers."
        )
    return (
        "Breast tissue can be either dense or not dense. Dense tissue makes it harder to find "
        "breast cancer on a mammogram and also raises the risk of developing breast cancer. "
        f"{hers} Talk to your healthcare provider about breast density, risks for breast cancer, "
        "and your individual situation."
    )


def revision(statement: Statement) -> list[str]:
    """Which revision this is and why, unless it is the first or the conclusion tells."""
    if statement.revision == 1 or statement.withdrawal:
        return []
    cause = CAUSES[statement.cause] if statement.cause else ""
    return [f"Revision {statement.revision}, which replaces all earlier ones. {cause}".strip()]


def model_and_calibration(statement: Statement) -> tuple[str, str]:
    """What made the result."""
    provenance = findings.provenance(statement)
    if provenance is None:
        return "Model: none gave a result", "Calibration: none"
    return f"Model: {provenance.model}", f"Calibration: {provenance.calibration or 'as shipped'}"


def made_by(statement: Statement) -> str:
    """The software's version, model and calibration."""
    return ". ".join((f"{SOFTWARE} {__version__}", *model_and_calibration(statement))) + "."


def narrative(statement: Statement) -> list[str]:
    """All that there is to say after the conclusion, one point an item."""
    return [
        *revision(statement),
        *software_readings(statement),
        *cautions(statement),
        *prior(statement),
        *details(statement),
        *remarks(statement),
        NOTICE,
        made_by(statement),
    ]


def in_full(statement: Statement) -> str:
    """The conclusion and the narrative as one paragraph."""
    return " ".join([conclusion(statement), *narrative(statement)])


def _label(image: ImageOutcome, number: int) -> str:
    if image.view:
        return _view_name(image)
    label = f"Image {number}, {BREAST_NAMES[image.breast].lower()}"
    return f"{label}, frame {image.frame_number}" if image.frame_number else label


def _view_name(image: ImageOutcome) -> str:
    assert image.view
    return f"{image.view.laterality} {image.view.view}"


def _category(category: Category) -> str:
    return f"BI-RADS density {category}. {CATEGORY_SENTENCES[category]}"


def _software_result(result: BreastResult) -> str:
    return _on_images(result.images) if result.images else "could not be analysed"


def _on_images(images: tuple[ImageOutcome, ...]) -> str:
    if not images[0].lesions:
        return "no lesion outlined"
    lesion = images[0].lesions[0]
    return f"lesion {MARKINGS[lesion.marked_by]}, {likelihood(lesion)}"


def _briefly(statement: Statement) -> str:
    if result := findings.density(statement):
        return f"BI-RADS density {result.density.category}"
    each = [
        f"{BREAST_NAMES[result.breast].lower()}, {_software_result(result)}"
        for result in findings.breasts(statement)
    ]
    return "; ".join(each) or "could not be analysed"


def _density_cautions(statement: Statement) -> list[str]:
    result = findings.density(statement)
    if not result:
        return []
    lines, sides = [], findings.by_side(result)
    # Beside a reader's decision, doubts must not read as hers.
    whose = "Software's flag: " if findings.decision(statement) else ""
    if result.borderline == "b/c":
        lines.append(f"{whose}Borderline between not dense (a, b) and dense (c, d).")
    elif result.borderline == "c/d":
        lines.append(f"{whose}Borderline between c and d.")
    if result.sides_disagree and len({each.category for each in sides.values()}) > 1:
        lines.append(f"{whose}The breasts differ: {by_side(result)}.")
    elif result.sides_disagree:
        scores = ", ".join(f"{SIDES[side].lower()} {d.score:.2f}" for side, d in sides.items())
        lines.append(f"{whose}The breasts differ in score: {scores}.")
    if len(sides) == 1:
        lines.append(f"Only the {SIDES[next(iter(sides))].lower()} breast was analysed.")
    small = [_view_name(i) for i in findings.analysed(statement) if i.view and len(i.view.rois) < 4]
    if small:
        lines.append(f"Fewer than four ROIs on {', '.join(dict.fromkeys(small))}.")
    return lines


def _several_outlines(statement: Statement) -> list[str]:
    lines = []
    for each in findings.breasts(statement):
        outlined = [image for image in each.images if image.lesions]
        outlines = sum(len(image.lesions) for image in outlined)
        if outlines > 1:
            lines.append(
                f"{BREAST_NAMES[each.breast]}: {outlines} outlines on "
                f"{count(len(outlined), 'image')}, of which the most suspicious leads."
            )
    if sum(bool(image.lesions) for image in findings.analysed(statement)) > 1 and lines:
        lines.append("Several images may show the same lesion.")
    return lines


def _kind_of_views(views: list[ImageOutcome]) -> list[str]:
    synthetic = [image for image in views if image.synthetic]
    if not synthetic:
        return ["Read on conventional 2D views."] if views else []
    caveat = "The model was fitted on conventional views."
    if len(synthetic) == len(views):
        return [f"Read on synthetic 2D views from tomosynthesis. {caveat}"]
    names = ", ".join(dict.fromkeys(map(_view_name, synthetic)))
    return [f"Read on conventional views, and on synthetic 2D for {names}. {caveat}"]
