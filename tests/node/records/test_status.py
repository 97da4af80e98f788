from prometheus_client import generate_latest

from senonode.engine import corrections
from senonode.monitoring.metrics import Metrics
from senonode.records.status import status
from tests.support.hospital import scan, views
from tests.support.node import senonode


def shown(site):
    with site.database.read() as session:
        found = status(session, site.settings, 20)
    metrics = Metrics(site.settings, site.database, site.spool, list)
    return found, generate_latest(metrics.registry).decode()


def test_a_finding_after_a_signature_is_told_until_it_is_signed(hospital):
    hospital.feed([scan(0, lesion=None)])
    hospital.sign("lesion", bi_rads={"L": "1"})
    assert "senonode_reviews_outdated 0" in shown(hospital)[1]
    hospital.feed([scan(1)])
    found, metrics = shown(hospital)
    assert "senonode_reviews_outdated 1" in metrics
    assert [(each.study, each.what) for each in found.problems] == [
        (1, "study 2.25.1 wants review")
    ]
    assert "1 signed studies want review" in senonode("status", "--config", hospital.config).stdout
    hospital.sign("lesion", bi_rads={"L": "5"})
    assert shown(hospital)[0].review_outdated == 0


def test_withheld_and_withdrawn_studies_show_and_erased_ones_do_not(make_site, pacs):
    site = make_site(pacs=pacs.address, send="signed")
    site.feed(views("A"))
    ((withheld),) = shown(site)[0].withheld
    assert withheld.studies == 1 and "signed" in withheld.reason
    corrections.withdraw(site.database, 1, "Mrs Quill was the wrong woman", actor="test")
    site.work()
    found, _ = shown(site)
    assert found.studies == {"withdrawn": 1} and "withdrawn" in found.problems[0].what
    assert "Quill" not in found.model_dump_json()
    corrections.erase(site.database, site.spool, "A", None, "test")
    found, metrics = shown(site)
    assert (found.studies, found.images, found.withheld, found.problems) == ({}, {}, [], [])
    assert "erased" not in metrics
