"""The sentences that the SRs, the summary image and the HL7 message share."""

from collections import Counter

from senometry.results import CATEGORIES, Category, Laterality
from senonode import __version__
from senonode.reports.findings import AnalysedImage, Findings, Reading

SOFTWARE = "senonode"
NOTICE = "Decision support from software that no regulator has cleared. Not a diagnosis."
POPULATION = (
    "The probability holds for lesions referred for work-up (about one in three is a cancer), "
    "not for screening. The software's impression favours sensitivity."
)
# No wording here may let the absence of an outline pass for a finding.
NO_LESION = "This does not rule out a lesion: the images still need reading."
TITLES = {"density": "Breast density", "lesion": "Breast ultrasound"}
SIDES: dict[Laterality, str] = {"R": "Right", "L": "Left"}
CATEGORY_NAMES: dict[Category, str] = {
    "a": "almost entirely fatty",
    "b": "scattered fibroglandular",
    "c": "heterogeneously dense",
    "d": "extremely dense",
}
BI_RADS: dict[Category, str] = {
    "a": "The breasts are almost entirely fatty.",
    "b": "There are scattered areas of fibroglandular density.",
    "c": "The breasts are heterogeneously dense, which may obscure small masses.",
    "d": "The breasts are extremely dense, which lowers the sensitivity of mammography.",
}


def chance(probability: float) -> str:
    """Whole percent, never rounded to a certainty."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def image_label(image: AnalysedImage) -> str:
    """Such as "R CC" or "Left breast, frame 12"."""
    if image.view:
        return f"{image.laterality} {image.view}"
    side = f"{SIDES[image.laterality]} breast" if image.laterality else "Side not recorded"
    return f"{side}, frame {image.frame_number}" if image.frame_number else side


def conclusion(findings: Findings) -> str:
    """The result, or that there is none."""
    lesion = findings.reading.lesion
    if findings.withdrawal:
        return f"This result is withdrawn. {findings.withdrawal}"
    if findings.category:
        result = f"BI-RADS density {findings.category}. {BI_RADS[findings.category]}"
    elif findings.impression and findings.review:
        result = f"Impression: {findings.impression}."
    elif lesion:
        result = (
            f"Impression: {lesion.impression}. Probability of cancer {chance(lesion.probability)}."
        )
    elif findings.topic == "lesion" and findings.reading.analysed:
        return f"No lesion outlined. {NO_LESION}"
    else:
        return "This study could not be analysed. There is no result."
    return f"Reader's decision: {result}" if findings.review else result


def machine_readings(findings: Findings) -> list[str]:
    """What the software read, to stand beside a reader's decision. Nothing without a review."""
    if not findings.review:
        return []
    lines = [f"Software's reading: {_briefly(findings.unedited or findings.reading)}."]
    if findings.unedited:
        edits = "ROIs" if findings.topic == "density" else "outlines"
        lines.append(f"With the reader's {edits}: {_briefly(findings.reading)}.")
    return lines


def details(findings: Findings) -> list[str]:
    """The model's figures, for outputs that have no coded place for them."""
    density = findings.reading.density
    if not density:
        return []
    pairs = zip(CATEGORIES, density.probabilities, strict=True)
    sides = ", ".join(f"{SIDES[b.laterality].lower()} {b.category}" for b in density.breasts)
    return [
        f"Software's probabilities: {', '.join(f'{c} {chance(p)}' for c, p in pairs)}.",
        f"Software's score: {density.score:.2f} (1 is a, 4 is d). By breast: {sides}.",
    ]


def cautions(findings: Findings) -> list[str]:
    """What a reader must know before relying on the result, the gravest first."""
    reading, lines = findings.reading, []
    total = len(reading.analysed) + len(reading.refused)
    for reason, number in Counter(image.reason for image in reading.refused).items():
        lines.append(f"{number} of {count(total, 'image')} not analysed: {reason.rstrip('.')}.")
    if density := reading.density:
        if density.sides_disagree:
            lines.append("The breasts differ in density; the denser one decides.")
        if density.borderline:
            lines.append(f"Borderline between {density.borderline.replace('/', ' and ')}.")
        if len(density.breasts) == 1:
            side = SIDES[density.breasts[0].laterality].lower()
            lines.append(f"Only the {side} breast was analysed.")
        small = dict.fromkeys(image_label(i) for i in reading.analysed if len(i.rois) < 4)
        if small:
            lines.append(f"Fewer than four ROIs on {', '.join(small)}.")
    return lines


def remarks(findings: Findings) -> list[str]:
    """How to understand an ultrasound result."""
    reading = findings.reading
    if not reading.lesion:
        return []
    lines = []
    if len(reading.analysed) > 1:
        outlined = sum(bool(image.lesions) for image in reading.analysed)
        lines.append(
            f"Outlines on {outlined} of {len(reading.analysed)} images; the most suspicious leads."
            + " Several images may show the same lesion." * (outlined > 1)
        )
    elif len(reading.analysed[0].lesions) > 1:
        lines.append("The image has several outlines; the most suspicious leads.")
    if reading.lesion.drawn_by_reader:
        lines.append("The leading outline was drawn by a reader.")
    return [*lines, POPULATION]


def model_and_calibration(findings: Findings) -> tuple[str, str]:
    provenance = findings.reading.provenance
    if provenance is None:
        return "Model: none gave a result", "Calibration: none"
    return f"Model: {provenance.model}", f"Calibration: {provenance.calibration or 'as shipped'}"


def made_by(findings: Findings) -> str:
    return ". ".join((f"{SOFTWARE} {__version__}", *model_and_calibration(findings))) + "."


def narrative(findings: Findings) -> list[str]:
    """All that there is to say after the conclusion, one statement an item."""
    return [
        *machine_readings(findings),
        *cautions(findings),
        *details(findings),
        *remarks(findings),
        NOTICE,
        made_by(findings),
    ]


def _briefly(reading: Reading) -> str:
    if reading.density:
        return f"BI-RADS density {reading.density.category}"
    if lesion := reading.lesion:
        return f"{lesion.impression}, probability of cancer {chance(lesion.probability)}"
    return "no lesion outlined" if reading.analysed else "could not be analysed"
