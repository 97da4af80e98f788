"""The coded concepts in the reports (PS3.16).

They are spelt out because pydicom's dictionary is slow to load and some of its meanings hold
zero-width spaces. A test compares the two.
"""

from typing import NamedTuple

from senometry.results import CATEGORIES, Band, Category, Impression, Laterality, Marking, View
from senonode.domain.assessment import Breast
from senonode.domain.review import BiRads
from senonode.domain.statement import Cause
from senonode.domain.topics import Topic
from senonode.reports.wording import BREAST_NAMES, MARKINGS, SIDES

PRIVATE = "99SENONODE"


class Code(NamedTuple):
    """A coded concept."""

    value: str
    scheme: str
    meaning: str
    version: str | None = None


def _by_breast(stem: str, meaning: str) -> dict[Breast, Code]:
    return {
        breast: Code(f"{stem}-{breast[0].upper()}", PRIVATE, f"{name}: {meaning}")
        for breast, name in BREAST_NAMES.items()
    }


# Document structure
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
ONCOLOGY_REPORT = Code("126001", "DCM", "Oncology Measurement Report")
REJECTED_FOR_SAFETY = Code("113037", "DCM", "Rejected for Patient Safety Reasons")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en", "RFC5646", "English")
DEVICE = Code("121007", "DCM", "Device")
PERSON = Code("121006", "DCM", "Person")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
IMAGE_LIBRARY = Code("111028", "DCM", "Image Library")
IMAGE_LIBRARY_GROUP = Code("126200", "DCM", "Image Library Group")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
IMAGE_REGION = Code("111030", "DCM", "Image Region")
SOURCE = Code("260753009", "SCT", "Source")
SOURCE_OF_MEASUREMENT = Code("121112", "DCM", "Source of Measurement")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
ALGORITHM_PARAMETERS = Code("111002", "DCM", "Algorithm Parameters")
IMPRESSION_DESCRIPTION = Code("111033", "DCM", "Impression Description")
COMMENT = Code("121106", "DCM", "Comment")
STUDY_INSTANCE_UID = Code("110180", "DCM", "Study Instance UID")
REPLACED_REPORT = Code("121360", "DCM", "Replaced report")
SERVICES: dict[Topic, Code] = {
    "density": Code("SN-DENSITY", PRIVATE, "Breast density, decision support"),
    "lesion": Code("SN-ULTRASOUND", PRIVATE, "Breast ultrasound, decision support"),
}
"""What an HL7 message is about. The examination's own code would make it pass for its report."""
REVISION_CAUSE = Code("CAUSE", PRIVATE, "Cause of the revision")
CAUSES: dict[Cause, Code] = {
    "patient": Code("CAUSE-PATIENT", PRIVATE, "Patient or order corrected"),
    "images": Code("CAUSE-IMAGES", PRIVATE, "Images added, corrected or rejected"),
    "signature": Code("CAUSE-SIGNATURE", PRIVATE, "Signed by a reader"),
    "reassessment": Code("CAUSE-REASSESSED", PRIVATE, "Assessed again"),
    "withdrawal": Code("CAUSE-WITHDRAWN", PRIVATE, "Withdrawn"),
    "reinstatement": Code("CAUSE-REINSTATED", PRIVATE, "Reinstated after a withdrawal"),
}
RESULT_STATUS = Code("STATUS", PRIVATE, "Status of the result")
WITHDRAWN = Code("WITHDRAWN", PRIVATE, "Withdrawn")
NEEDS_REVIEW = Code("NEEDS-REVIEW", PRIVATE, "Signed, with later images that need review")
MARKED_SOURCE = Code("MARKED-SOURCE", PRIVATE, "Source, with a reader's marks")

# Units
PERCENT = Code("%", "UCUM", "Percent")
MILLIMETRE = Code("mm", "UCUM", "millimeter")
SQUARE_MILLIMETRE = Code("mm2", "UCUM", "square millimeter")
MICROMETRE = Code("um", "UCUM", "micrometer")
ONE_TO_FOUR = Code("{1:4}", "UCUM", "range: 1:4")

# Where
FINDING = Code("121071", "DCM", "Finding")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
BREAST = Code("76752008", "SCT", "Breast")
LATERALITY = Code("272741003", "SCT", "Laterality")
LATERALITIES: dict[Laterality, Code] = {
    "L": Code("7771000", "SCT", "Left"),
    "R": Code("24028007", "SCT", "Right"),
}

# Density
BREAST_COMPOSITION = Code("129715009", "SCT", "Breast composition")
COMPOSITIONS: dict[Category, Code] = {
    "a": Code("129716005", "SCT", "Almost entirely fat"),
    "b": Code("129717001", "SCT", "Scattered fibroglandular densities"),
    "c": Code("129718006", "SCT", "Heterogeneously dense"),
    "d": Code("129719003", "SCT", "Extremely dense"),
}
# Detail goes under private concepts, so that a system that maps a standard one finds one value.
SOFTWARE_COMPOSITION = Code("SW-DENSITY", PRIVATE, "Breast composition read by the software")
EDITED_COMPOSITION = Code(
    "SW-DENSITY-EDIT", PRIVATE, "Breast composition read by the software on the reader's ROIs"
)
DENSITY_SCORE = Code("SCORE", PRIVATE, "Software's density score")
SIDE_COMPOSITIONS = {
    side: Code(f"DENSITY-{side}", PRIVATE, f"{name} breast composition read by the software")
    for side, name in SIDES.items()
}
SIDE_SCORES = {
    side: Code(f"SCORE-{side}", PRIVATE, f"Software's {name.lower()} breast density score")
    for side, name in SIDES.items()
}
CATEGORY_PROBABILITIES = {
    category: Code(
        f"P-{category.upper()}", PRIVATE, f"Software's probability of density {category}"
    )
    for category in CATEGORIES
}
DENSE = Code("DENSE", PRIVATE, "Dense breasts (c or d)")
YES = Code("373066001", "SCT", "Yes")
NO = Code("373067005", "SCT", "No")
DENSITY_FLAG = Code("FLAG", PRIVATE, "Software's density flag")
BORDERLINES = {
    "b/c": Code("BORDERLINE-BC", PRIVATE, "Borderline between not dense and dense"),
    "c/d": Code("BORDERLINE-CD", PRIVATE, "Borderline between c and d"),
}
SIDES_DISAGREE = Code("SIDES-DISAGREE", PRIVATE, "The breasts differ in density")
PRIOR_COMPOSITION = Code("PRIOR-DENSITY", PRIVATE, "Previous breast composition")
PRIOR_CHANGE = Code("PRIOR-CHANGE", PRIVATE, "Changed by two categories or more")
KIND_OF_VIEWS = Code("VIEWS", PRIVATE, "Kind of views read")
CONVENTIONAL_VIEWS = Code("VIEWS-2D", PRIVATE, "Conventional 2D")
SYNTHETIC_VIEWS = Code("VIEWS-SYNTHETIC", PRIVATE, "Synthetic 2D")
MIXED_VIEWS = Code("VIEWS-MIXED", PRIVATE, "Conventional and synthetic 2D")
LAY_SUMMARY = Code("LAY-SUMMARY", PRIVATE, "Breast density notice for the lay summary (MQSA)")

# Lesions
LESION = Code("52988006", "SCT", "Lesion")
PROBABILITY_OF_CANCER = Code("111047", "DCM", "Probability of cancer")
_CID_6027: dict[BiRads, tuple[str, str, str | None]] = {
    "0": ("397138000", "SCT", None),
    "1": ("397140005", "SCT", None),
    "2": ("397141009", "SCT", None),
    "3": ("397143007", "SCT", None),
    "4": ("397144001", "SCT", None),
    "4A": ("MA.II.A.5.4A", "BI", "4.0"),
    "4B": ("MA.II.A.5.4B", "BI", "4.0"),
    "4C": ("MA.II.A.5.4C", "BI", "4.0"),
    "5": ("397145000", "SCT", None),
}
BI_RADS: dict[BiRads, Code] = {
    category: Code(value, scheme, f"BI-RADS {category}", version)
    for category, (value, scheme, version) in _CID_6027.items()
}
"""The standard's own meanings give a verdict and advice, and those of 4B and 4C are outdated."""
# The standard concepts for an assessment are a reader's alone.
ASSESSMENT_CATEGORY = Code("111005", "DCM", "Assessment Category")
BREAST_CATEGORIES = _by_breast("BIRADS", "reader's BI-RADS category")
IMPRESSION = Code("111023", "DCM", "Differential Diagnosis/Impression")
IMPRESSIONS: dict[Impression, Code] = {
    "benign": Code("30807003", "SCT", "Benign"),
    "malignant": Code("21594007", "SCT", "Malignant"),
}
"""Only for decisions that were signed under 0.2.0."""
BAND = Code("BAND", PRIVATE, "Software's probability corresponds to")
BREAST_BANDS = _by_breast("BAND", "software's reading corresponds to")
BREAST_PROBABILITIES = _by_breast("P-CANCER", "software's probability of cancer")
BREAST_MARKINGS = _by_breast("MARKING", "how the lesion was chosen")
MARKING = Code("MARKING", PRIVATE, "How the lesion was chosen")
MARKED_BY: dict[Marking | None, Code] = {
    marking: Code(f"BY-{(marking or 'software').upper()}", PRIVATE, words.capitalize())
    for marking, words in MARKINGS.items()
}
LONG_AXIS = Code("103339001", "SCT", "Long axis")
SHORT_AXIS = Code("103340004", "SCT", "Short axis")
DEPTH = Code("131197000", "SCT", "Depth")
AREA = Code("42798000", "SCT", "Area")
SHAPE = Code("107644003", "SCT", "Shape")
ORIENTATION = Code("111354", "DCM", "Orientation")
MARGINS = Code("111037", "DCM", "Margins")
DESCRIPTORS = {
    "oval": Code("84360004", "SCT", "Ovoid shape (Oval)"),
    "round": Code("42700002", "SCT", "Round shape"),
    "irregular": Code("49608001", "SCT", "Irregular"),
    "parallel": Code("111355", "DCM", "Parallel"),
    "not parallel": Code("111356", "DCM", "Not parallel"),
    "circumscribed": Code("129738007", "SCT", "Circumscribed lesion"),
    # CID 6006 names only the kinds of margin that are not circumscribed, which are not told apart.
    "not circumscribed": Code("NOT-CIRCUMSCR", PRIVATE, "Not circumscribed"),
}
OUTLINED_BY = Code("OUTLINED-BY", PRIVATE, "Outlined by")
NO_LESION_OUTLINED = Code("NO-OUTLINE", PRIVATE, "No lesion outlined")
NOT_ANALYSED = Code("NOT-ANALYSED", PRIVATE, "Could not be analysed")

# Outcome
SUMMARY_OF_ANALYSES = Code("111065", "DCM", "Summary of Analyses")
SUCCEEDED = Code("111222", "DCM", "Succeeded")
PARTIALLY_SUCCEEDED = Code("111223", "DCM", "Partially Succeeded")
FAILED = Code("111224", "DCM", "Failed")
NOT_ATTEMPTED = Code("111225", "DCM", "Not Attempted")

# Mammography CAD SR
CAD_REPORT = Code("111036", "DCM", "Mammography CAD Report")
IMAGE_LATERALITY = Code("111027", "DCM", "Image Laterality")
BREASTS: dict[Laterality, Code] = {
    "L": Code("80248007", "SCT", "Left breast"),
    "R": Code("73056007", "SCT", "Right breast"),
}
IMAGE_VIEW = Code("111031", "DCM", "Image View")
VIEWS: dict[View, Code] = {
    "CC": Code("399162004", "SCT", "cranio-caudal"),
    "MLO": Code("399368009", "SCT", "medio-lateral oblique"),
}
ORIENTATION_ROW = Code("111044", "DCM", "Patient Orientation Row")
ORIENTATION_COLUMN = Code("111043", "DCM", "Patient Orientation Column")
STUDY_DATE = Code("111060", "DCM", "Study Date")
STUDY_TIME = Code("111061", "DCM", "Study Time")
CONTENT_DATE = Code("111018", "DCM", "Content Date")
CONTENT_TIME = Code("111019", "DCM", "Content Time")
HORIZONTAL_SPACING = Code("111026", "DCM", "Horizontal Pixel Spacing")
VERTICAL_SPACING = Code("111066", "DCM", "Vertical Pixel Spacing")
FINDINGS_SUMMARY = Code("111017", "DCM", "CAD Processing and Findings Summary")
FINDINGS_SUMMARIES = {
    SUCCEEDED: Code("111242", "DCM", "All algorithms succeeded; with findings"),
    PARTIALLY_SUCCEEDED: Code("111244", "DCM", "Not all algorithms succeeded; with findings"),
    FAILED: Code("111245", "DCM", "No algorithms succeeded; without findings"),
}
INDIVIDUAL_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")
RENDERING_INTENT = Code("111056", "DCM", "Rendering Intent")
PRESENTATION_REQUIRED = Code(
    "111150", "DCM", "Presentation Required: Rendering device is expected to present"
)
SINGLE_IMAGE_FINDING = Code("111059", "DCM", "Single Image Finding")
CERTAINTY_OF_FINDING = Code("111012", "DCM", "Certainty of Finding")
SUMMARY_OF_DETECTIONS = Code("111064", "DCM", "Summary of Detections")
SUCCESSFUL_ANALYSES = Code("111062", "DCM", "Successful Analyses")
FAILED_ANALYSES = Code("111024", "DCM", "Failed Analyses")
ANALYSIS_PERFORMED = Code("111004", "DCM", "Analysis Performed")
COMPOSITION_ANALYSIS = Code("133890006", "SCT", "Breast composition analysis")


# Viewers such as OHIF label a region with its numbers and show no coded value. These concepts
# carry the result in their meaning, so that it shows.


def category_caption(category: Category, *, by_reader: bool) -> Code:
    """The software's probability of the study's category."""
    if by_reader:
        meaning = f"Reader's BI-RADS density {category}; software's probability"
        return Code(f"READER-{category.upper()}", PRIVATE, meaning)
    return Code(f"RESULT-{category.upper()}", PRIVATE, f"BI-RADS density {category}; probability")


def band_caption(band: Band, *, found: bool) -> Code:
    """The software's probability of cancer. ``found`` says that nobody marked the lesion."""
    if found:
        meaning = f"Corresponds to BI-RADS {band}; found by software"
        return Code(f"RESULT-FOUND-{band}", PRIVATE, meaning)
    return Code(f"RESULT-{band}", PRIVATE, f"Corresponds to BI-RADS {band}; marked lesion")


def decision_caption(decision: BiRads | Impression) -> Code:
    """The software's probability of cancer, for a lesion that a reader has seen."""
    decided = f"impression {decision}" if decision in IMPRESSIONS else f"BI-RADS {decision}"
    meaning = f"Reader's {decided}; software's probability"
    return Code(f"READER-{decision.upper()}", PRIVATE, meaning)


def every_code() -> set[Code]:
    """All the fixed codes of this module."""
    tables = [each.values() if isinstance(each, dict) else [each] for each in globals().values()]
    return {code for table in tables for code in table if isinstance(code, Code)}
