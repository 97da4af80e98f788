"""Reassessment, with a node's real parts and a real Orthanc."""

from contextlib import nullcontext
from copy import copy

import pytest
import sqlalchemy as sa

from senometry.density import DensityModel
from senometry.lesion import LesionModel
from senometry.modelfiles import write_calibration
from senonode import phantoms
from senonode.assess import assess
from senonode.engine import corrections
from senonode.errors import SetupError
from senonode.programme import pacing
from senonode.programme.archive import Archive
from senonode.programme.backfill import Fetcher
from senonode.programme.handover import Handover
from senonode.programme.reassessment import Reassessment
from senonode.records.images import study_files
from senonode.records.selection import Selection
from senonode.records.tables import Image, Result, Study
from tests.support.hospital import Held, on_pacs
from tests.support.node import mammograms, senonode
from tests.support.postgres import postgresql


def exam(seed, **attributes):
    """Two views, which the shipped model reads as c."""
    return mammograms(seed, PatientID=f"P{seed}", dense=0.3, **attributes)[:2]


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """The settings of a site whose readers call nearly everything d, and most lesions cancer."""
    folder = tmp_path_factory.mktemp("calibrations")
    parameters = {
        "density": (DensityModel, {"cuts": [-3.0, -2.0, -1.0], "slope": 5.0}),
        "lesion": (LesionModel, {"slope": 0.1, "intercept": 5.0, "threshold": 0.1}),
    }
    for topic, (model, values) in parameters.items():
        name = model.load().provenance.model
        write_calibration(folder / topic, topic, model=name, parameters=values)
    return {topic: {"calibration": folder / topic} for topic in parameters}


@pytest.fixture
def reassess(monkeypatch):
    """Runs it to the end. The node works whenever the run waits."""

    def run(site, node=None, send=False, dry_run=False, archive=True, **filters):
        monkeypatch.setattr(pacing, "pause", lambda *_: (node or site).work())
        source, done = Archive.named((node or site).settings, None), []
        fetcher = Fetcher(site.settings, site.database, site.spool, source, "move", 1e9)
        job = Reassessment(site.settings, site.database, send=send, dry_run=dry_run)
        chosen = job.choose(Selection.parse(filters))
        job.rescore(chosen, done.append)
        Handover(job, fetcher if archive else None, done.append).finish()
        assert sum(done) == len(chosen)
        site.work()
        return job.summary

    return run


def as_if_read_by_an_earlier_model(site):
    name = DensityModel.load().provenance.model
    for column in (Result.assessment_json, Image.copy_json, Study.density_model):
        site.update(column.class_, **{column.key: sa.func.replace(column, name, "density-old")})


def test_stored_scores_give_what_a_fresh_reading_would(open_site, store, calibrated, reassess):
    site = open_site()
    scan = phantoms.ultrasound_image(3, lesion="oval", PatientID="P3")
    site.feed([*exam(1), *exam(2), scan])
    site.sign(study=2, category="b")
    site.work()
    sent, band = len(store.reports()), site.rows(Study)[2].band
    site = open_site(**calibrated)
    with site.database.read() as session:
        files = [study_files(study, site.spool) for study in session.query(Study)]
    unread = [[type(file)(file.path, file.name) for file in each] for each in files]
    fresh = [assess(each, site.settings.analysis).assessment for each in unread]
    site.expire()

    before = site.exported()
    planned = reassess(site, dry_run=True)
    assert site.exported() == before
    assert planned.changes == {("density", "c", "d"): 2, ("lesion", band, "5"): 1}
    assert reassess(site) == planned and planned.sources == {"scores": 3}

    unsigned, signed, lesion = site.exported()
    assert unsigned["density_score"] == fresh[0].density.density.score
    assert lesion["probability"] == fresh[2].leading_image.lesions[0].probability
    assert (signed["category"], signed["machine_category"], signed["reviewed"]) == ("b", "d", True)
    assert [row["delivery_state"] for row in (unsigned, signed)] == ["withheld", "delivered"]
    assert len(store.reports()) == sent
    again = reassess(site)
    assert (again.up_to_date, again.sources) == (3, {})

    assert reassess(site, send=True, patient_id="P1").sent == 1
    assert reassess(site, send=True, category="b,d").sent == 0
    assert len(store.reports()) == sent + 1
    assert site.exported()[0]["delivery_state"] == "delivered"


def test_a_new_model_reads_the_spool_or_else_the_archive(open_site, store, calibrated, reassess):
    site = open_site()
    archived, lost = exam(1), exam(2)
    store.store(archived)
    site.feed([*archived, *lost])
    site.sign(study=1, category="a")
    site.work()
    site.expire()
    site.feed(exam(3))
    sent = len(store.reports())
    as_if_read_by_an_earlier_model(site)
    site = open_site(**calibrated)

    assert reassess(site, dry_run=True).sources == {"spool": 1, "archive": 2}
    assert "--archive" in reassess(site, archive=False, patient_id="P1").failures[1]
    done = reassess(site)
    assert (done.sources, list(done.failures)) == ({"spool": 1, "archive": 1}, [2])
    assert done.changes == {("density", "c", "d"): 2}
    assert [row["category"] for row in site.exported()] == ["a", "c", "d"]
    assert not any(study.reassess or study.silent for study in site.rows(Study))
    assert len(store.reports()) == sent


def test_a_node_with_other_settings_is_found_out_before_it_sends(
    open_site, store, calibrated, reassess
):
    open_site(send="none").feed(exam(1))
    not_restarted, site = open_site(), open_site(**calibrated)
    with pytest.raises(SetupError, match="Restart it"):
        reassess(site, not_restarted, send=True)
    not_restarted.work()
    assert store.reports() == []
    reassess(site, send=True)
    assert on_pacs(store.reports()) == {("P1", "density"): Held("d")}


@pytest.fixture(params=[nullcontext, postgresql], ids=["sqlite", "postgresql"])
def records(request):
    """The settings that choose the database."""
    with request.param() as url:
        yield {"database_url": url} if url else {}


def test_what_happens_to_a_study_meanwhile_is_not_overwritten(
    records, make_site, calibrated, monkeypatch
):
    make_site(send="none", **records).feed([*exam(1), *exam(2), *exam(3)])
    site = make_site(send="none", **records, **calibrated)
    job = Reassessment(site.settings, site.database, send=False, dry_run=False)

    def store_late(planned, store=job._store):
        site.sign(study=1, category="a")
        corrections.withdraw(site.database, 2, "Wrong study.", actor="test")
        site.work()
        return store(planned)

    monkeypatch.setattr(job, "_store", store_late)
    job.rescore(job.choose(Selection()), lambda _: None)
    assert [row["category"] for row in site.exported()] == ["a", None, "d"]
    assert job.summary.busy == 2


def test_a_skipped_study_is_tried_again_only_when_asked_and_not_sent(open_site, store, reassess):
    site = open_site()
    site.send(exam(1))
    site.update(Image, status="skipped", eligible=False, topic=None, reason_code="generated-2d")
    site.update(Study, state="skipped", due_at=None, reason_code="generated-2d")
    assert reassess(site).sources == {}
    assert reassess(site, view="skipped").changes == {("density", "none", "c"): 1}
    assert store.reports() == []


def test_a_node_whose_destination_came_from_a_flag_sends_by_its_own_rules(
    open_site, store, reassess
):
    open_site(send="none").feed(exam(1))
    node = open_site()
    node.feed(exam(2))
    unaware = copy(node)
    unaware.settings = node.settings.model_copy(update={"destinations": ()})
    assert reassess(unaware, node, send=True, dry_run=True).sent == 1
    assert reassess(unaware, node, send=True).sent == 1
    assert len(store.reports()) == 2


def test_a_calibration_is_not_taken_off_by_forgetting_the_settings(settings, add_study):
    add_study(category="c", density_model="m", density_calibration="ours")
    done = senonode("reassess", "--data-dir", settings.data_dir)
    assert done.returncode == 2 and "--config" in done.stderr


def test_sending_is_refused_while_the_settings_send_nothing(open_site, reassess):
    with pytest.raises(SetupError, match="Change send"):
        reassess(open_site(send="none"), send=True)
