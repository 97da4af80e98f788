"""Real images, routed by a real Orthanc with the shipped script, and the reports read back."""

from pydicom import dcmread, uid

from senonode.records.tables import Image
from tests.support.dicom import real_lesion_image, real_mammography_study
from tests.support.hospital import CATEGORIES, named
from tests.support.needs import real_data
from tests.support.node import Node, save, wait_for
from tests.support.orthanc import ROUTE, orthanc


def test_orthanc_routes_everything_and_gets_the_results(network, tmp_path):
    essential = real_data("dicom/mg_ge_senographe_essential.dcm")
    four_views, lesion = real_mammography_study(seed=1), real_lesion_image(seed=2)
    with (
        orthanc(tmp_path / "orthanc", LuaScripts=[str(ROUTE)]) as pacs,
        Node(tmp_path, pacs=pacs.address, port=11112, quiet_seconds=5) as node,
    ):
        for path in [*save([*four_views, lesion], tmp_path / "in"), essential]:
            pacs.upload(path)
        with node.records() as session:
            own = session.query(Image).filter_by(reason_code="own-output")
            wait_for(lambda: own.count() >= 8)
        # Each report has come back, and has caused nothing more.
        node.settle()
        reports = pacs.reports()
    assert len(reports) == 8
    by_study = {
        r.StudyInstanceUID: r for r in reports if r.SOPClassUID == uid.ComprehensiveSRStorage
    }
    for source in (dcmread(essential), four_views[0]):
        report = by_study[source.StudyInstanceUID]
        (density,) = named(report, "129715009")
        assert density.ConceptCodeSequence[0].CodeValue in CATEGORIES
        assert report.PatientID == source.PatientID
    (probability,) = named(by_study[lesion.StudyInstanceUID], "111047")
    assert 0 < probability.MeasuredValueSequence[0].NumericValue < 100
