"""Every kind and variant of report, before dicom3tools, DCMTK, PixelMed and highdicom."""

import re
import subprocess
from pathlib import Path

import highdicom as hd
import pytest
from pydicom import dcmread
from pydicom.sr.codedict import codes as dictionary

from senonode.reports import codes
from tests.support.needs import program
from tests.support.report_cases import items, reports, variants

VARIANTS = variants()

# PixelMed takes seconds a file. These have, between them, every content item that reports have,
# and a Comprehensive 3D SR holds the same tree as a Comprehensive one.
FOR_PIXELMED = (
    "density-one-view.sr3d",
    "density-failed-reviewed.sr",
    "density-failed.cad",
    "density-failed-reviewed.cad",
    "density-flagged-partial-revised.cad",
    "density-flagged-partial-revised.sr",
    "density-reviewed.sr",
    "density-reviewed.cad",
    "lesion-two-outlines.sr",
    "lesion-bare-loop.sr3d",
    "lesion-none.sr",
    "lesion-none-reviewed.sr",
    "lesion-reviewed.sr",
)
PIXELMED_DEFECTS = (
    # PS3.3 allows only HAS PROPERTIES from a CODE here, and DCMTK refuses CONTAINS.
    r"Error: Template 4007 .*: Incorrect relationship - expected CONTAINS - found HAS PROPERTIES",
    # Its table has a doubled space.
    r'Warning: .* than code meaning in template concept name \("Failed  Analyses"\)',
    # Its 2022 edition of TID 1410 lacks the rows for qualitative evaluations.
    r'Warning: .*"Measurement Group"\)/CODE \([^()]*\): Content Item not in template',
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, (assessed, options) in VARIANTS.items():
        for kind, report in reports(assessed, **options).items():
            report.save_as(folder / f"{name}.{kind}")
    return folder


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.returncode, done.stdout, done.stderr


def dciodvfy_errors(path):
    status, _, output = run(program("dciodvfy"), path)
    return [line for line in output.splitlines() if line.startswith("Error")] or status or None


def dsrdump_errors(path):
    status, _, output = run(program("dsrdump"), path)
    harmless = re.compile(r"W: .*(template constraints not yet|Specific ?Character ?Set)")
    return [line for line in output.splitlines() if not harmless.match(line)] or status or None


@pytest.mark.parametrize("name", VARIANTS)
def test_dciodvfy_and_dsrdump_find_no_error(folder, name):
    paths = list(folder.glob(f"{name}.*"))
    assert len(paths) == (4 if name.startswith("density") else 3)
    for path in paths:
        assert dciodvfy_errors(path) is None, path.name
        if path.suffix != ".summary":
            assert dsrdump_errors(path) is None, path.name


def test_dciodvfy_and_dsrdump_do_find_errors(folder, tmp_path):
    report = dcmread(folder / "lesion.sr")
    del report.VerificationFlag
    report.save_as(tmp_path / "broken")
    assert dciodvfy_errors(tmp_path / "broken")
    assert dsrdump_errors(tmp_path / "broken")


def test_pixelmed_finds_only_its_own_defects(folder, tmp_path):
    program("DicomSRValidator")
    program("javac")
    broken = dcmread(folder / "density-failed.cad")
    del broken.ContentSequence[3]
    broken.save_as(tmp_path / "broken")
    limits = [f"-Djdk.xml.xpath{name}Limit=0" for name in ("ExprOp", "ExprGrp", "TotalOp")]
    status, output, errors = run(
        program("java"),
        *limits,
        *("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/pixelmed.jar"),
        Path(__file__).with_name("ValidateReports.java"),
        tmp_path / "broken",
        *(folder / name for name in FOR_PIXELMED),
    )
    assert status == 0, errors

    _, control, *results = output.split("FILE ")
    assert "Error" in control
    for name, result in zip(FOR_PIXELMED, results, strict=True):
        assert f"Found Root Template TID_{4000 if name.endswith('cad') else 1500}" in result
        assert "IOD validation complete" in result
        complaints = [
            line
            for line in result.splitlines()
            if line.startswith(("Error", "Warning", "Illegal"))
            and not any(re.fullmatch(defect, line) for defect in PIXELMED_DEFECTS)
        ]
        assert complaints == [], name


def test_pixelmed_sees_every_content_item_that_reports_have(folder):
    def paths(parent, above=()):
        for item in parent.get("ContentSequence", []):
            names = [name.CodeValue for name in item.get("ConceptNameCodeSequence", [])]
            # Captions differ only in the result that they spell out.
            names = [re.sub(r"^(RESULT|READER)-.*", r"\1", name) for name in names]
            path = (*above, item.RelationshipType, item.get("ValueType"), *names)
            yield path
            yield from paths(item, path)

    def structure(files):
        read = map(dcmread, files)
        return {p for r in read for p in paths(r, (r.ConceptNameCodeSequence[0].CodeValue,))}

    every = [path for path in folder.iterdir() if path.suffix in (".sr", ".cad")]
    assert structure(every) - structure(folder / name for name in FOR_PIXELMED) == set()


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.filterwarnings("ignore:.*only a single component")
def test_highdicom_reads_the_measurement_reports_back(folder, name):
    assessed, options = VARIANTS[name]
    adjusted = options["review"].adjusted if "review" in options else None
    images = (adjusted or assessed.assessment).images
    regions = sum(
        len(i.view.rois) if i.view else len(i.scan.lesions) for i in images if i.view or i.scan
    )
    plain, spatial = (hd.sr.srread(folder / f"{name}.{kind}") for kind in ("sr", "sr3d"))
    assert isinstance(plain, hd.sr.ComprehensiveSR)
    assert isinstance(spatial, hd.sr.Comprehensive3DSR)
    assert plain.ContentSequence == spatial.ContentSequence
    assert isinstance(plain.content, hd.sr.MeasurementReport)
    assert len(plain.content.get_planar_roi_measurement_groups()) == regions
    assert len(plain.get_evidence()) == len(images)
    assert plain.content.get_observer_contexts()


def test_highdicom_finds_a_lesions_values(folder):
    report = hd.sr.srread(folder / "lesion.sr").content
    (group,) = report.get_planar_roi_measurement_groups(
        finding_type=dictionary.SCT.Lesion,
        finding_site=dictionary.SCT.Breast,
        graphic_type=hd.sr.GraphicTypeValues.POLYLINE,
        referenced_sop_instance_uid="2.25.1",
    )
    (probability,) = group.get_measurements(name=dictionary.DCM.ProbabilityOfCancer)
    assert (probability.value, probability.unit.value) == (87.4, "%")
    assert group.finding_sites[0].laterality == dictionary.SCT.Left
    assert group.roi.value.shape == (49, 2)
    evaluations = {each.name.value: each.value for each in group.get_qualitative_evaluations()}
    assert evaluations["111023"] == dictionary.SCT.Malignant


def test_standard_codes_mean_what_pydicoms_dictionary_says():
    def plain(meaning):
        return re.sub(r"\W", "", meaning).lower()

    known = {}
    for scheme in ("DCM", "SCT"):
        for code in getattr(dictionary, scheme).concepts.values():
            known.setdefault((code.value, scheme), set()).add(plain(code.meaning))
    groups = [v.values() if isinstance(v, dict) else [v] for v in vars(codes).values()]
    used = {code for group in groups for code in group if isinstance(code, codes.Code)}
    standard = [code for code in used if code.scheme in ("DCM", "SCT")]
    assert len(standard) > 80
    # The dictionary lacks this meaning, which the mammography templates use.
    known[codes.SHAPE[:2]] = {"shape"}
    assert [c for c in standard if plain(c.meaning) not in known.get(c[:2], ())] == []


def test_every_referenced_image_is_listed_as_evidence(folder):
    for name in VARIANTS:
        report = dcmread(folder / f"{name}.sr")
        (study,) = report.CurrentRequestedProcedureEvidenceSequence
        listed = {e.value for e in study.iterall() if e.keyword == "ReferencedSOPInstanceUID"}
        images = [item for item in items(report) if item.ValueType == "IMAGE"]
        referenced = {i.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for i in images}
        assert referenced == (listed if items(report, "111030") else set())
