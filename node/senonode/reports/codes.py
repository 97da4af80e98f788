"""The coded concepts in the reports (PS3.16).

They are spelt out because pydicom's dictionary is slow to load and some of its meanings hold
zero-width spaces. A test compares the two.
"""

from typing import NamedTuple

from senometry.results import CATEGORIES, Category, Impression, Laterality, View
from senonode.reports.wording import SIDES

PRIVATE = "99SENONODE"


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


# Document structure
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
ONCOLOGY_REPORT = Code("126001", "DCM", "Oncology Measurement Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en", "RFC5646", "English")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PERSON = Code("121006", "DCM", "Person")
PERSON_NAME = Code("121008", "DCM", "Person Observer Name")
PROCEDURE_REPORTED = Code("121058", "DCM", "Procedure reported")
IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
PROCEDURES = {
    "density": Code("71651007", "SCT", "Mammography"),
    "lesion": Code("47079000", "SCT", "Ultrasonography of breast"),
}
IMAGE_LIBRARY = Code("111028", "DCM", "Image Library")
IMAGE_LIBRARY_GROUP = Code("126200", "DCM", "Image Library Group")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
TRACKING_IDENTIFIER = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
IMAGE_REGION = Code("111030", "DCM", "Image Region")
SOURCE_OF_MEASUREMENT = Code("121112", "DCM", "Source of Measurement")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
ALGORITHM_PARAMETERS = Code("111002", "DCM", "Algorithm Parameters")
IMPRESSION_DESCRIPTION = Code("111033", "DCM", "Impression Description")
COMMENT = Code("121106", "DCM", "Comment")
STUDY_INSTANCE_UID = Code("110180", "DCM", "Study Instance UID")
REPLACED_REPORT = Code("121360", "DCM", "Replaced report")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")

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
DENSITY_SCORE = Code("SCORE", PRIVATE, "Density score")
SIDE_COMPOSITIONS = {
    side: Code(f"DENSITY-{side}", PRIVATE, f"{name} breast composition")
    for side, name in SIDES.items()
}
SIDE_SCORES = {
    side: Code(f"SCORE-{side}", PRIVATE, f"{name} breast density score")
    for side, name in SIDES.items()
}
CATEGORY_PROBABILITIES = {
    category: Code(f"P-{category.upper()}", PRIVATE, f"Probability of density {category}")
    for category in CATEGORIES
}
DENSE = Code("DENSE", PRIVATE, "Dense breasts (c or d)")
YES = Code("373066001", "SCT", "Yes")
NO = Code("373067005", "SCT", "No")
DENSITY_FLAG = Code("FLAG", PRIVATE, "Density flag")
BORDERLINES = {
    "b/c": Code("BORDERLINE-BC", PRIVATE, "Borderline between b and c"),
    "c/d": Code("BORDERLINE-CD", PRIVATE, "Borderline between c and d"),
}
SIDES_DISAGREE = Code("SIDES-DISAGREE", PRIVATE, "The breasts differ in density")

# Lesions
LESION = Code("52988006", "SCT", "Lesion")
PROBABILITY_OF_CANCER = Code("111047", "DCM", "Probability of cancer")
IMPRESSION = Code("111023", "DCM", "Differential Diagnosis/Impression")
IMPRESSIONS: dict[Impression, Code] = {
    "benign": Code("30807003", "SCT", "Benign"),
    "malignant": Code("21594007", "SCT", "Malignant"),
}
SOFTWARE_IMPRESSION = Code("SW-IMPRESSION", PRIVATE, "Impression of the software")
OUTLINE_IMPRESSION = Code("SW-OUTLINE", PRIVATE, "Impression of the software on this outline")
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


# Viewers such as OHIF label a region with its numbers and show no coded value. These two concepts
# carry the result in their meaning, so that it shows.


def category_caption(category: Category, *, by_reader: bool) -> Code:
    """The model's probability of the study's category."""
    if by_reader:
        meaning = f"Reader's BI-RADS density {category}; software's probability"
    else:
        meaning = f"BI-RADS density {category}; probability"
    return Code(f"{'READER' if by_reader else 'RESULT'}-{category.upper()}", PRIVATE, meaning)


def impression_caption(impression: Impression, *, by_reader: bool) -> Code:
    """The model's probability of cancer."""
    if by_reader:
        meaning = f"Reader's impression {impression}; software's probability of cancer"
    else:
        meaning = f"Impression {impression}; probability of cancer"
    return Code(f"{'READER' if by_reader else 'RESULT'}-{impression.upper()}", PRIVATE, meaning)
