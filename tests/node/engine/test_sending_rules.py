"""A hospital decides what is sent, where and when."""

from datetime import date, timedelta

import pytest

from senonode.records.base import now
from senonode.records.tables import Study
from tests.support.dicom import changed
from tests.support.hospital import FATTY, Held, on_pacs, rejection_note, scan, views

TODAY = f"{date.today():%Y%m%d}"


@pytest.fixture
def start(make_site, pacs, ris):
    """Start a node, or start it again on the same records, with these rules."""

    def start(to_pacs=(), to_ris=(), **settings):
        archive = {"name": "pacs", "address": pacs.address, "objects": ["sr"]} | dict(to_pacs)
        return make_site(destinations=[archive, ris.destination(**dict(to_ris))], **settings)

    return start


def test_a_silent_trial_sends_nothing_and_going_live_does_not_release_it(start, pacs, ris):
    trial = start(send="none")
    assert trial.feed(views(StudyDate=TODAY)[:1]).state == "assessed"
    trial.sign(category="c")
    trial.work()
    live = start()
    for sent in (views(StudyDate=TODAY), views("B", StudyDate=TODAY)):
        assert "sending was off" in live.feed(sent).withheld
    assert (pacs.received, ris.messages) == ([], [])
    live.update(Study, release=True, due_at=now())
    live.work()
    assert on_pacs(pacs.received).keys() == ris.held().keys() == {("B", "density")}
    assert live.rows(Study)[0].withheld is None


def test_a_signature_after_going_live_goes_out(start, ris):
    start(send="none").feed(views())
    live = start()
    assert live.sign(category="c")
    live.work()
    assert ris.history() == [("A", "F", "c")]


def test_a_node_that_sends_nothing_needs_no_destination(make_site):
    site = make_site(send="none")
    site.settings.check_serving()
    assert site.feed(views()).state == "assessed"


def test_each_destination_has_its_own_mode(start, pacs, ris):
    site = start(to_ris={"send": "signed"})
    site.feed(views(StudyDate=TODAY))
    assert (len(pacs.received), ris.messages) == (1, [])
    site.sign(category="c")
    site.work()
    assert (len(pacs.received), ris.history()) == (2, [("A", "F", "c")])


def test_news_waits_for_its_own_signature_where_only_signed_results_go(start, ris):
    site = start(send="signed")
    site.feed([scan(0, None)])
    site.sign("lesion", bi_rads={"L": "1"})
    study = site.feed([scan(1)])
    assert study.review_outdated and "Only signed" in study.withheld
    assert ris.history() == [("A", "F", None)]


def test_a_signed_result_that_lapses_is_taken_back_where_only_signed_results_go(start, ris):
    site = start(send="signed")
    site.feed([scan()])
    site.sign("lesion", bi_rads={"L": "5"})
    site.work()
    site.feed([changed(scan(), Laterality="R")])
    assert [status for _, status, _ in ris.history()] == ["F", "X"]


def test_only_suspicious_studies_are_held_until_they_are_signed(start, pacs):
    site = start(hold=["suspicious"])
    site.feed([scan(0, None)])
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(0)}
    # "No lesion outlined" must not stay on file while the lesion waits for a reader.
    assert "held back" in site.feed([scan(1)]).withheld
    assert on_pacs(pacs.received) == {}
    site.sign("lesion", bi_rads={"L": "5"})
    site.work()
    assert on_pacs(pacs.received) == {("A", "lesion"): Held(1, signed=True)}


def test_a_borderline_study_is_held_until_it_is_no_longer_borderline(start, pacs):
    site = start(hold=["borderline"])
    right, left = views(seed=2)[0], views(dense=FATTY)[3]
    assert site.feed([right, left]).borderline and pacs.received == []
    site.feed([rejection_note([right])])
    assert len(pacs.received) == 1


def test_an_old_study_reaches_the_pacs_but_the_ris_only_once_it_is_signed(start, pacs, ris):
    site = start()
    study = site.feed(views(StudyDate=f"{date.today() - timedelta(days=31):%Y%m%d}"))
    assert (study.state, len(pacs.received), ris.messages) == ("assessed", 1, [])
    assert "max_age_days" in study.withheld
    site.sign(category="c")
    site.work()
    assert ris.history() == [("A", "F", "c")]


def test_a_correction_reaches_a_destination_however_old_the_study_has_become(start, ris):
    start(to_ris={"max_age_days": 36500}).feed(views())
    start().feed(views("B"))
    assert ris.held() == {("B", "density"): Held("d")}


@pytest.mark.parametrize(
    ("rule", "taken"),
    [
        ({"institutions": ["st  mary"]}, True),
        ({"institutions": ["St Anne"]}, False),
        ({"stations": ["mammo1", "MAMMO2"]}, True),
        ({"stations": ["MAMMO2"]}, False),
        ({"called_ae_titles": ["SCREENING"]}, True),
        ({"called_ae_titles": ["SENONODE"]}, False),
        ({"institutions": ["St Mary"], "modalities": ["US"]}, False),
    ],
)
def test_rules_on_where_a_study_came_from(start, pacs, ris, rule, taken):
    site = start(to_pacs=rule, breast_ae_titles=["SCREENING"])
    image = views(StudyDate=TODAY, InstitutionName="St Mary", StationName="MAMMO1")[0]
    site.feed([image], called="SCREENING")
    assert (len(pacs.received), len(ris.messages)) == (int(taken), 1)


def test_a_reassessment_sends_nothing_but_a_correction(start, pacs):
    site, images = start(), views(StudyDate=TODAY)
    site.feed(images[:1])
    site.update(Study, reassess=True)
    # The archive turns out to hold more than was routed, and a topic that had no result.
    study = site.feed([*images, scan(StudyDate=TODAY)])
    assert "reassessed" in study.withheld and study.probability and len(pacs.received) == 1
    site.update(Study, reassess=True)
    site.feed([rejection_note(images)])
    assert on_pacs(pacs.received) == {}
