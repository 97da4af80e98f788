import pytest
from pydicom import uid

from senonode.dicom.header import read_header
from senonode.domain.options import Limits
from senonode.eligibility import mammography, ultrasound
from senonode.eligibility.objects import Eligible
from senonode.phantoms import tissue_region
from tests.support.assessing import code, header_of, item, mammogram, sonogram, verdict
from tests.support.dicom import changed
from tests.support.needs import real_data

LEFT_CC, RIGHT_MLO = Eligible("density", "L", "CC"), Eligible("density", "R", "MLO")
BARE = {"ImageLaterality": None, "ViewPosition": None, "ViewCodeSequence": None}
HOSPITAL = {"ManufacturerModelName": "Senographe", "StudyDescription": "", "PatientName": "A^B"}
SYNTHETIC = Eligible("density", "L", "CC", synthetic=True)
TOMO = {"SOPClassUID": uid.BreastTomosynthesisImageStorage}
NO_PART = {"BodyPartExamined": None, "AnatomicRegionSequence": None}
PLATE = {
    "SOPClassUID": uid.ComputedRadiographyImageStorage,
    "Modality": "CR",
    "PresentationIntentType": None,
}
CAPTURE = {
    "SOPClassUID": uid.SecondaryCaptureImageStorage,
    "ConversionType": "WSD",
    "PresentationIntentType": None,
}


def each(expected, **values):
    """A case for each of the values that ``|`` parts."""
    return [(expected, {key: value}) for key in values for value in values[key].split("|")]


def modified(*modifiers):
    return {"ViewCodeSequence": [code("399162004", ViewModifierCodeSequence=list(modifiers))]}


def typed(*values):
    return {"ImageType": ["DERIVED", "PRIMARY", *values]}


MAMMOGRAMS = [
    (LEFT_CC, {}),
    *[
        (RIGHT_MLO, BARE | {"Laterality": "R", "ViewCodeSequence": [code(value, scheme)]})
        for value, scheme in (("R-10226", "SNM3"), ("R-10226", "SRT"), ("399368009", "SCT"))
    ],
    (RIGHT_MLO, BARE | {"ViewPosition": "mlo", "AnatomicRegionSequence": [code("T-04020", "SRT")]}),
    (RIGHT_MLO, BARE | {"ViewPosition": "RMLO"}),
    (RIGHT_MLO, BARE | {"SeriesDescription": "R MLO"}),
    (LEFT_CC, {"SeriesDescription": "R MLO"}),
    (LEFT_CC, {"SeriesDescription": "L CC Tomo combo", "PartialView": "YES"}),
    (LEFT_CC, {"EstimatedRadiographicMagnificationFactor": "1.073"}),
    (LEFT_CC, {"BreastImplantPresent": "YES"} | modified(code("R-102D5", "SNM3"))),
    (LEFT_CC, {"BreastImplantPresent": "YES", "ViewPosition": "CCID"}),
    (LEFT_CC, modified(code("442581004"), item())),
    (LEFT_CC, {"SOPClassUID": uid.SecondaryCaptureImageStorage}),
    (LEFT_CC, {"SOPClassUID": uid.ComputedRadiographyImageStorage}),
    (LEFT_CC, HOSPITAL | {"StudyDescription": "Screening with tomosynthesis, ACR density"}),
    ("for-processing", {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}),
    ("for-processing", {"PresentationIntentType": "FOR PROCESSING"}),
    ("spot-compression", modified(code("399055006"))),
    ("spot-compression", {"ViewModifierCodeSequence": [code("R-102D7", "SRT")]}),
    ("spot-compression", {"PaddleDescription": "7.5CM SPOT"}),
    ("magnification", modified(code("R-102D6", "SNM3"), code("R-102D7", "SNM3"))),
    ("magnification", {"EstimatedRadiographicMagnificationFactor": "1.8"}),
    ("specimen", {"ViewCodeSequence": [code("G-8310", "SRT")], "ViewPosition": ""}),
    ("specimen", {"ViewPosition": "SPECIMEN"}),
    ("quality-control", {"QualityControlImage": "YES"}),
    ("quality-control", HOSPITAL | {"PatientName": "QC^Weekly"}),
    ("quality-control", HOSPITAL | {"ProtocolName": "ACR Phantom Conv"}),
    ("contrast", typed("POST_CONTRAST", "SUBTRACTION")),
    ("contrast", typed("", "", "LOW_ENERGY")),
    ("contrast", {"ContrastBolusAgent": "Iohexol"}),
    ("tomosynthesis", {"SOPClassUID": uid.BreastTomosynthesisImageStorage}),
    ("tomosynthesis", typed("TOMO_PROJ")),
    (SYNTHETIC, typed("TOMOSYNTHESIS", "GENERATED_2D")),
    (SYNTHETIC, typed("TOMOSYNTHESIS", "GENERATED_2D") | TOMO | {"VolumetricProperties": "VOLUME"}),
    *each(SYNTHETIC, SeriesDescription="L CC C-View|L CC Intelligent 2D|S-View|ROUTINE3D_PROC_LCC"),
    *each(SYNTHETIC, SeriesDescription="V-Preview LCC|INSIGHT 2D L-CC|Tomo synthesized 2D"),
    ("tomosynthesis", typed("TOMOSYNTHESIS", "GENERATED_2D") | TOMO | {"NumberOfFrames": 2}),
    ("tomosynthesis", CAPTURE | {"SeriesDescription": "L CC C-View"}),
    ("spot-compression", typed("", "GENERATED_2D") | {"PaddleDescription": "SPOT"}),
    ("biopsy", typed("TOMO_SCOUT", "GENERATED_2D")),
    ("tomosynthesis", typed("TOMOSYNTHESIS", "NONE") | TOMO),
    ("tomosynthesis", {"VolumetricProperties": "VOLUME"}),
    ("tomosynthesis", {"VolumeBasedCalculationTechnique": "TOMOSYNTHESIS"}),
    ("tomosynthesis", {"SliceThickness": 1, "SliceLocation": 0}),
    *each(
        "tomosynthesis",
        SeriesDescription="L CC Tomosynthesis Reconstruction|ROUTINE3D_VOL_LCC|LCC DBT|L CC Tomo"
        "|3D SLABS|L CC Tomosynthesis Projection",
        AcquisitionDeviceProcessingDescription="TOMO L MAMMOGRAPHY,CC",
        DerivationDescription="Slice 12 of 48",
    ),
    (LEFT_CC, {"ImageType": ["ORIGINAL", "PRIMARY"], "SeriesDescription": "L CC Tomo"}),
    (LEFT_CC, typed("TOMO_2D") | {"AcquisitionDeviceProcessingDescription": "TOMO L MAMMO,CC"}),
    *each(
        "spot-compression",
        PaddleDescription="7.5CM SPT|FRAMELESS SPOT|10CM CONTACT|9x9|SPT75",
        SeriesDescription="LSCC|Zielaufnahme links|CC focalizada|Coned view|Cliché localisé",
        ProtocolName="L CC Spot",
        ViewPosition="SPOT CC",
        ImageComments="spot compression",
    ),
    *each(
        "magnification",
        PaddleDescription="15CM MAG|MAG18",
        SeriesDescription="LMCC|Vergrößerung|Agrandissement face G|Ingrandimento sx",
        AcquisitionDeviceProcessingDescription="L MAMMOGRAPHY,CC MAG",
    ),
    ("magnification", {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 440}),
    *each(
        "biopsy",
        ProtocolName="STEREO|L CC Pre-fire|Vakuumbiopsie",
        SeriesDescription="STX scout|Wire loc|Galactography",
        PaddleDescription="10CM OPEN LOC|5X5 STD BIOPSY",
        PerformedProcedureStepDescription="Stereo, left",
        StudyDescription="BIOPSIA ESTEREOTAXICA|Breast biopsy left",
    ),
    *each(
        "contrast",
        SeriesDescription="L CC CEM|TiCEM|LCC DES|L CC I-View|CC low energy|Angiomammographie",
        ProtocolName="CESM|L CC CE2D|Mammo with contrast",
    ),
    ("contrast", {"KVP": 49, "FilterMaterial": "COPPER"}),
    *each(
        LEFT_CC,
        PaddleDescription="24X29|18X24 FAST|SMALL BREAST|10x23|19x23 cm sliding",
        ProtocolName="ROUTINE|L CC ComboHD|L CC Tomo + C-View|3D_ROUTINE+2D_ROUTINE",
        AcquisitionDeviceProcessingDescription="PREMIUM_VIEW|eContrast 3|PROC_1",
        SeriesDescription="Mammographie des deux seins|Image|MAMMOSCREENING 1E LEZING"
        "|Mammographie des Screenings",
        StudyDescription="Diagnostic with spot and mag views|Screening, earlier biopsy|Post biopsy",
        ImageComments="Scar from a biopsy in 2009, marked",
    ),
    # A Senographe repeats the order as the description of each series.
    *[
        (LEFT_CC, {"StudyDescription": order, "SeriesDescription": order})
        for order in ("MAMMO SCREENING W TOMO", "Mammography with 3D")
    ],
    *[
        (RIGHT_MLO, BARE | attributes)
        for _, attributes in each(
            None,
            AcquisitionDeviceProcessingDescription="R MAMMOGRAPHY,MLO|Mamma MLO rechts",
            SeriesDescription="Right medio-lateral oblique|MAMA DERECHA OML|R-MLO 2D|MLO_R",
            ProtocolName="R MLO Combo",
        )
    ],
    (RIGHT_MLO, BARE | {"ViewPosition": "AP", "SeriesDescription": "RMLO"}),
    (LEFT_CC, {"ViewCodeSequence": [code("17", "99X", "cranio-caudal")], "ViewPosition": None}),
    ("unknown-view", BARE | {"SeriesDescription": "L CC + MLO"}),
    ("unknown-side", BARE | {"SeriesDescription": "CC", "ProtocolName": "Left arm up"}),
    ("other-view", BARE | {"SeriesDescription": "L XCCL"}),
    ("other-view", BARE | {"ProtocolName": "Left cranio-caudal exaggerated laterally"}),
    (LEFT_CC, PLATE),
    (LEFT_CC, PLATE | {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation}),
    (LEFT_CC, PLATE | NO_PART | {"AcquisitionDeviceProcessingDescription": "L MAMMOGRAPHY,CC"}),
    ("other-object", PLATE | NO_PART | {"BodyPartExamined": "CHEST", "ViewPosition": "PA"}),
    ("other-object", PLATE | NO_PART | {"StudyDescription": "Chest for breast cancer"}),
    ("for-processing", PLATE | {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}),
    (LEFT_CC, CAPTURE),
    (LEFT_CC, CAPTURE | {"Modality": "OT"}),
    (LEFT_CC, CAPTURE | {"BitsStored": 8, "ConversionType": "DF"}),
    ("other-object", CAPTURE | {"Modality": "MR"}),
    ("screen-capture", CAPTURE | {"BitsStored": 8}),
    ("screen-capture", CAPTURE | {"SeriesDescription": "CAD results"}),
    ("screen-capture", CAPTURE | {"PhotometricInterpretation": "RGB"}),
    ("biopsy", typed("STEREO_SCOUT")),
    ("implant", {"BreastImplantPresent": "YES"}),
    ("other-view", {"ViewCodeSequence": [code("399192008")]}),
    ("other-view", {"ViewCodeSequence": None, "ViewPosition": "ML"}),
    ("other-view", modified(code("399161006"))),
    ("unknown-view", {"ViewCodeSequence": None, "ViewPosition": ""}),
    ("unknown-view", {"ViewPosition": "MLO"}),
    ("unknown-side", {"ImageLaterality": None}),
    ("unknown-side", {"ImageLaterality": "B"}),
    ("unknown-side", {"Laterality": "R"}),
    ("unknown-spacing", {"ImagerPixelSpacing": None}),
    ("unknown-spacing", {"ImagerPixelSpacing": [1, 1]}),
    ("other-object", {"SOPClassUID": uid.CTImageStorage}),
    ("other-object", {"SOPClassUID": uid.MammographyCADSRStorage}),
    ("own-output", {"Manufacturer": "senonode"}),
]


@pytest.mark.parametrize(("expected", "attributes"), MAMMOGRAMS)
def test_mammograms(expected, attributes, tmp_path):
    assert verdict(header_of(mammogram(**attributes), tmp_path)) == expected


def test_calibrated_spacing_comes_before_the_detectors():
    assert mammography.spacing_mm(mammogram(PixelSpacing=[0.09, 0.08])) == (0.09, 0.08)
    assert mammography.spacing_mm(mammogram(PixelSpacing=[0, 0])) == (0.1, 0.1)


def test_real_headers():
    found = {p.stem: verdict(read_header(p, Limits())) for p in real_data("dicom").iterdir()}
    assert found.pop("mg_ge_senographe_essential") == RIGHT_MLO
    assert found.pop("mg_ge_senograph_ds_presentation_header") == "biopsy"
    assert found.pop("mg_ge_senograph_ds_processing_header") == "for-processing"
    assert found.pop("sr_ge_pristina_dose") == "other-object"
    assert set(found.values()) == {"other-body-part", "no-breast-evidence"}


SILENT = sonogram(BodyPartExamined=None, StudyDescription=None, ImageType=None)
SCAN = Eligible("lesion", "L")
BREASTS = """US BREAST LEFT|Breast/Axilla|US_BREAST_BILAT|BreastGen|Mammasonographie|Sono Mamma bds.
|Brustultraschall|Échographie mammaire|ECHO SEINS|Ecografía mamaria|ECO MAMAS|Ecografia mammella dx
|Ultrassonografia das mamas|Echo borst|Ultraljud bröst|USG piersi|Meme USG|УЗИ молочных желез
|Υπερηχογράφημα μαστών|乳腺超声|乳房超音波|유방 초음파|Mammary gland
|Breast cancer screening US|US breast, known breast cancer
|体检中心 乳腺|อัลตราซาวด์เต้านม|سونار الثدي
|US breast upper outer quarter|Sieu am tuyen vu|Siêu âm vú|SIEU AM 2 VU|US BRST LTD|Gynecomastia US
|Ecografia seno destro|ECOGRAFIA DEL SENO|Eco senos|Echographie du sein gauche|Sono Brust rechts
|Sağ meme|Ultrasonografi memeler|Ecografie san drept|UZ prsů|Ultrazvuk dojki|Rintojen ultraääni
|GYN Mammasonographie|Breast lump in pregnancy|Breast US, response to Herceptin|双乳彩超|Mamma2
|Breast lump near the sternum|Ultraljud av ett bröst|Breast, vascular mass|אולטרסאונד שד"""
OTHERS = """Internal mammary artery|Mammary artery mapping|LIMA graft|Arteria mammaria interna
|Artère mammaire|Echocardiogram, breast cancer|TTE pre breast chemo|LVEF on Herceptin, breast ca
|Carotid duplex|Seno carotideo|Senos paranasales|Thyroid|US breast and thyroid|Sono Mamma + Abdomen
|Brustkorb|Herzecho|US axilla|心脏超声|Эхокардиография
|ECOGRAFIA SENO PILONIDALE|Eco seno mascellare dx|Seni paranasali|Eco del seno coronarico
|Echo on Herceptin for breast|Ecografía 4D embarazo|Sieu am tuyen giap
|Mammary vessel mapping|Ecocardiograma|Infant hip|Transcranial Doppler|ETT cancer du sein"""
UNCLEAR = """Ultrasound|Small parts|Gamma|Chest|Echo|Breastbone|Einstein protocol|Memento
|Echo for breast cancer|Echo bei Mamma-Ca|Bilan cancer du sein
|Echographie le même jour|ECHO MEME JOUR|US même côté|Echo au sein du service|Deja vu|Seno|Brust
|Ecografia seno dermico|Kann akut sein|US San Raffaele|Dich vu sieu am|US, breastfeeding
|Breast clinic referral|Ricardi protocol|Quarterly follow-up|US MEME JOUR|Cliche vu le 3|US San Pio
|US MEME EPAULE|Le medecin l'a vu"""


def listed(descriptions):
    return [description.strip() for description in descriptions.split("|")]


@pytest.mark.parametrize(
    ("descriptions", "alone", "declared"),
    [
        (BREASTS, SCAN, SCAN),
        (OTHERS, "other-body-part", "other-body-part"),
        (UNCLEAR, "no-breast-evidence", SCAN),
    ],
    ids=["breast", "other", "unclear"],
)
@pytest.mark.parametrize("keyword", ["StudyDescription", "SeriesDescription"])
def test_descriptions(keyword, descriptions, alone, declared, tmp_path):
    for description in listed(descriptions):
        header = header_of(changed(SILENT, **{keyword: description}), tmp_path)
        assert (verdict(header), verdict(header, True)) == (alone, declared), description


def region(spatial_format=1, data_type=1, **attributes):
    pane = tissue_region(0, 0, 64, 48, 0.1)
    return changed(pane, RegionSpatialFormat=spatial_format, RegionDataType=data_type, **attributes)


def with_regions(*regions):
    return {"SequenceOfUltrasoundRegions": list(regions)}


BREAST = {"BodyPartExamined": "BREAST"}
OTHER_APPLICATIONS = (
    "ABDOMINAL|ENDOCAVITARY|ENDORECTAL|ENDOVAGINAL|EPICARDIAL|FETAL HEART|GYNECOLOGY|INTRACARDIAC"
    "|INTRAVASCULAR|MUSCULOSKELETAL|NEONATAL HEAD|OBSTETRICAL|OPHTHALMIC|PELVIC|RETROPERITONEAL"
    "|SCROTAL|THYROID|TRANSCRANIAL|TRANSESOPHAGEAL|TRANSTHORACIC|VASCULAR"
)
SONOGRAMS = [
    (SCAN, BREAST),
    (SCAN, typed("BREAST", "0001")),
    (SCAN, {"AnatomicRegionSequence": [code("T-04000", "SNM3")]}),
    (SCAN, {"ProcedureCodeSequence": [code("47079000")]}),
    (SCAN, {"RequestAttributesSequence": [item(RequestedProcedureDescription="US breast")]}),
    (SCAN, BREAST | {"SOPClassUID": ultrasound.RETIRED_IMAGE}),
    (SCAN, BREAST | {"SOPClassUID": ultrasound.RETIRED_MULTI_FRAME}),
    (SCAN, BREAST | {"StudyDescription": "US breast and thyroid"}),
    (SCAN, BREAST | {"TransducerData": "M12L", "UltrasoundColorDataPresent": 1}),
    (SCAN, BREAST | with_regions(region(), region(4, 10))),
    (SCAN, {"BodyPartExamined": "CHEST", "StudyDescription": "US breast"}),
    (Eligible("lesion", None), BREAST | {"Laterality": None, "StudyDescription": "Left breast"}),
    ("no-breast-evidence", {"AdditionalPatientHistory": "Breast cancer"}),
    ("no-breast-evidence", {"ReasonForStudy": "Breast cancer"}),
    ("other-body-part", {"BodyPartExamined": "HEART", "StudyDescription": "Breast clinic"}),
    ("other-body-part", {"BodyPartExamined": "ELBOW", "StudyDescription": "Breast clinic"}),
    ("other-body-part", BREAST | {"StudyDescription": "Echocardiogram"}),
    ("other-body-part", BREAST | {"SeriesDescription": "Carotid"}),
    ("other-body-part", BREAST | {"SeriesDescription": "Left axilla"}),
    *[("other-body-part", BREAST | typed(term)) for term in OTHER_APPLICATIONS.split("|")],
    *[(SCAN, BREAST | typed(term)) for term in ("SMALL PARTS", "US BIOPSY", "GEMSSINGLEFRAME")],
    ("other-body-part", BREAST | {"Modality": "IVUS"}),
    *[(SCAN, {"BodyPartExamined": name}) for name in ("SEIN", "SENO", "MEME", "BRUST")],
    *[
        (SCAN, {"SpecificCharacterSet": "ISO_IR 100", "StudyDescription": raw.decode("latin_1")})
        for raw in ("乳腺超声".encode("gbk"), "молочных желез".encode("cp1251"), "乳房".encode())
    ],
    ("colour-flow", BREAST | typed("", "0011")),
    ("colour-flow", BREAST | typed("", "0101")),
    ("colour-flow", BREAST | with_regions(region(), region(1, 2))),
    ("spectral-doppler", BREAST | typed("", "0019")),
    ("spectral-doppler", BREAST | with_regions(region(), region(3, 3))),
    ("m-mode", BREAST | typed("", "0003")),
    ("m-mode", BREAST | with_regions(region(), region(2, 1))),
    (SCAN, dict.fromkeys(("StudyDescription", "SeriesDescription"), "US breast + elastography")),
    ("elastography", BREAST | typed("", "0201")),
    ("elastography", BREAST | {"SeriesDescription": "Shear wave"}),
    ("volume", BREAST | {"SOPClassUID": uid.EnhancedUSVolumeStorage}),
    ("not-linear-array", BREAST | {"TransducerType": "SECTOR_PHASED"}),
    ("not-linear-array", BREAST | {"TransducerType": "CURVED LINEAR"}),
    ("not-linear-array", BREAST | {"TransducerType": None, "TransducerData": "M3S"}),
    (
        "not-linear-array",
        BREAST | {"Rows": 600} | with_regions(tissue_region(0, 0, 64, 600, 0.3)),
    ),
]


@pytest.mark.parametrize(("expected", "attributes"), SONOGRAMS)
def test_ultrasound(expected, attributes, tmp_path):
    assert verdict(header_of(changed(SILENT, **attributes), tmp_path)) == expected


def test_a_dedicated_route_does_not_admit_an_image_with_an_ecg(tmp_path):
    header = header_of(changed(SILENT, **with_regions(region(), region(4, 10))), tmp_path)
    assert verdict(header, breast_declared=True) == "other-body-part"


NO_UNITS = {"PhysicalUnitsXDirection": 0}
HALVES = tissue_region(32, 0, 32, 48, 0.1), tissue_region(0, 0, 32, 48, 0.1)


@pytest.mark.parametrize(
    ("attributes", "lefts", "spacing"),
    [
        ({}, [], None),
        (with_regions(region(PhysicalDeltaY=0.02), region(4, 10)), [0], (0.2, 0.1)),
        (with_regions(*HALVES), [0, 32], (0.1, 0.1)),
        (with_regions(HALVES[0], tissue_region(0, 0, 32, 48, 0.2)), [0, 32], None),
        (with_regions(region(PhysicalUnitsXDirection=0)), [0], None),
        (with_regions(tissue_region(0, 0, 128, 96, 0.1)), [], None),
        ({"PixelSpacing": [0.08, 0.09]}, [], (0.08, 0.09)),
        ({"PixelSpacing": [1, 1]}, [], None),
        ({"PixelSpacing": [0.2645833, 0.2645833]}, [], None),
        ({"PixelSpacing": [0.3, 0.3]} | with_regions(region()), [0], (0.1, 0.1)),
        ({"PixelSpacing": [0.3, 0.3]} | with_regions(region(1, 1, **NO_UNITS)), [0], (0.3, 0.3)),
        ({"PixelSpacing": [0.3, 0.3]} | with_regions(tissue_region(0, 0, 128, 96, 0.1)), [], None),
        (with_regions(tissue_region(2, 2, 20, 20, 0.2), region()), [0], (0.1, 0.1)),
        (with_regions(region(), tissue_region(60, 40, 20, 20, 0.2)), [0], (0.1, 0.1)),
        (with_regions(region(**NO_UNITS), region()), [0], (0.1, 0.1)),
    ],
)
def test_millimetres_are_given_only_when_one_scale_is_sure(attributes, lefts, spacing, tmp_path):
    header = header_of(sonogram(**attributes), tmp_path)
    assert [pane.box.left for pane in ultrasound.panes(header)] == lefts
    assert ultrasound.spacing_mm(header) == (spacing and pytest.approx(spacing))


@pytest.mark.parametrize(
    ("attributes", "aspect"),
    [
        ({}, 1),
        ({"PixelAspectRatio": [1, 2]}, 0.5),
        ({"PixelAspectRatio": [0, 0]}, 1),
        ({"PixelSpacing": [1.2, 1]}, 1.2),
        ({"PixelAspectRatio": [1, 1]} | with_regions(region(PhysicalDeltaY=0.02)), 2),
    ],
)
def test_the_shape_of_a_pixel(attributes, aspect, tmp_path):
    header = header_of(sonogram(**attributes), tmp_path)
    assert ultrasound.pixel_aspect(header) == pytest.approx(aspect)
