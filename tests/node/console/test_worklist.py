from datetime import date

import pytest
import sqlalchemy as sa

from benchmarks.history import fill
from senonode.console.worklist import PAGE, following
from senonode.records.selection import VIEWS, Selection
from senonode.records.tables import Delivery


def test_views(reader, add_study):
    add_study(category="b")
    dense = add_study(category="c", borderline="b/c")
    raised = add_study(category="b", reader_category="d", review_outdated=True)
    add_study(category="d", reader_category="b")
    suspicious = add_study(impression="malignant", probability=0.9)
    add_study(impression="malignant", probability=0.6, reader_impression="benign")
    skipped = add_study(state="skipped", reason="It is a magnification view.")
    failed, partly = add_study(state="failed"), add_study(category="a", failed_images=1)
    assert {view: reader.listed(view=view) for view in VIEWS if view != "all"} == {
        "dense": [raised, dense],
        "borderline": [dense],
        "suspicious": [suspicious],
        "changed": [raised],
        "skipped": [skipped],
        "failed": [partly, failed],
        "undelivered": [],
    }
    assert "It is a magnification view." in reader.get("/").text


def test_no_outline_does_not_read_as_benign(reader, add_study):
    add_study()
    page = reader.get("/").text
    assert "No lesion outlined" in page and "enign" not in page


@pytest.mark.parametrize(
    "typed",
    [
        "müller",
        "Mu\u0308ller",
        "anna MÜLLER",
        "Müller, Anna",
        "MÜLLER^ANNA",
        " 0042 ",
        "x_9%",
        "1.2.3.4.5",
    ],
)
def test_search_finds_what_people_type(reader, add_study, typed):
    add_study(patient_name="MILLER^ANNA", accession_number="XA99")
    wanted = add_study(
        patient_name="MÜLLER^ANNA", patient_id="0042", accession_number="X_9%", uid="1.2.3.4.5"
    )
    assert reader.listed(search=typed) == [wanted]


def test_a_bad_filter_is_explained_and_lists_nothing(reader, add_study):
    add_study()
    page = reader.get("/?from=03/04/2026")
    assert page.status_code == 400
    assert "could be 4 March or 3 April" in page.text and "/studies/" not in page.text


def test_text_from_dicom_stays_text(reader, add_study):
    markup = '"><script>alert(1)</script>\u202e'
    texts = ("patient_name", "patient_id", "accession_number", "scanner", "issuer", "reason")
    number = add_study(category="c", state="failed", **dict.fromkeys(texts, markup))
    for path in ("/", f"/studies/{number}", "/quality", f"/?search={markup}&scanner={markup}"):
        page = reader.get(path).text
        assert "&lt;script&gt;" in page and "<script>" not in page, path
    assert "\u202e" not in reader.get(f"/studies/{number}").text


def test_pages_give_every_study_once_newest_first(reader, database, add_study):
    fill(database, 2 * PAGE + 10)
    undated, old = add_study(study_date=None), add_study(study_date=date(2001, 1, 1))
    seen = reader.listed()
    while more := reader.listed(after=seen[-1]):
        seen += more
    assert seen == [undated, *range(2 * PAGE + 10, 0, -1), old]


def test_next_study_stays_within_the_filters(reader, add_study):
    first, _, last = add_study(category="d"), add_study(category="a"), add_study(category="c")
    onward = reader.get(f"/studies/{last}/next?view=dense").headers["location"]
    assert onward == f"/studies/{first}?view=dense"
    assert reader.get(f"/studies/{first}/next?view=dense").headers["location"] == "/?view=dense"


@pytest.mark.parametrize("view", [view for view in VIEWS if view != "undelivered"])
def test_a_page_of_any_view_is_read_off_an_index(database, add_study, view):
    after, statements = add_study(), []
    sa.event.listen(database.engine, "before_cursor_execute", lambda *a: statements.append(a[2:4]))
    with database.read() as session:
        following(session, Selection(view=view), after, PAGE)
        statement, values = statements[-1]
        plan = session.connection().exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values).all()
    assert len(plan) == 1, plan
    assert f"SEARCH studies USING INDEX ix_studies_{'day' if view == 'all' else view}" in plan[0][3]


def test_other_results_are_of_the_same_patient_only(reader, add_study):
    earlier = add_study(patient_id="7", category="d", study_date=date(2024, 1, 1))
    stranger = add_study(patient_id="7", issuer="ELSEWHERE", category="a")
    page = reader.get(f"/studies/{add_study(patient_id='7', category='c')}").text
    assert f'"/studies/{earlier}"' in page and f'"/studies/{stranger}"' not in page
    nameless = add_study(patient_id="", category="a")
    page = reader.get(f"/studies/{add_study(patient_id='', category='c')}").text
    assert f'"/studies/{nameless}"' not in page


def test_a_failed_delivery_can_be_retried(reader, app, database):
    fill(database, 5)
    with database.write() as session:
        delivery = session.get_one(Delivery, 2)
        delivery.state, delivery.delivered_at, delivery.error = "failed", None, "Out of resources."
    assert reader.listed(view="undelivered") == [delivery.study_id]
    assert "Out of resources." in reader.get(f"/studies/{delivery.study_id}").text
    elsewhere = reader.post(f"/studies/{delivery.study_id + 1}/retry-delivery", delivery=2)
    assert "done=nothing" in elsewhere.headers["location"]
    reader.post(f"/studies/{delivery.study_id}/retry-delivery", delivery=2)
    with database.read() as session:
        assert session.get_one(Delivery, 2).state == "pending"
    app.state.engine.wake.assert_called()
