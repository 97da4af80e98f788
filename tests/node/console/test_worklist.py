from datetime import date

import pytest
import sqlalchemy as sa

from benchmarks.history import fill
from senonode.console.worklist import _TITLES, PAGE
from senonode.records.base import now
from senonode.records.selection import VIEWS
from senonode.records.tables import Delivery, Image, Study
from tests.support.console import audit_trail


def test_every_view_has_a_tab():
    assert _TITLES.keys() == VIEWS.keys()


def test_a_row_gives_each_breast_and_never_a_verdict_of_the_software(reader, add_study):
    add_study(lesion_model="m", right_probability=0.4, left_probability=0.6)
    add_study(lesion_model="m", unknown_side_probability=0.012)
    add_study(lesion_model="m", left_probability=0.9, reader_left="2", reviewed=True)
    add_study(lesion_model="m")
    words = reader.read("/")
    assert "R 40% band 4B L 60% band 4C" in words
    assert "No side 1% band 3" in words
    assert "L BI-RADS 2 Reader" in words and "90%" not in words
    assert words.count("No lesion outlined") == 1
    assert "enign" not in words and "alignant" not in words
    assert reader.get("/").text.count('class="state bad') == 1


def test_an_impression_is_shown_as_it_was_signed(reader, add_study):
    add_study(lesion_model="m", reader_impression="benign", reviewed=True)
    assert "Benign Reader" in reader.read("/")


def test_a_row_says_why_a_study_has_no_result_or_was_not_sent(reader, add_study):
    add_study(state="skipped", reason="It is a magnification view.")
    add_study(
        category="c", withheld="ris: Only signed results are sent.", mammogram_kind="synthetic"
    )
    assert "It is a magnification view." in reader.read("/")
    assert "Synthetic 2D" in reader.read("/")
    assert "ris: Only signed results are sent." in reader.read("/?view=withheld")


def test_the_list_counts_the_matches_on_all_of_its_pages(reader, add_study):
    for number in range(PAGE + 5):
        add_study(patient_name="MÜLLER^ANNA" if number > 1 else "MILLER^ANNA")
    assert f" {PAGE + 3} studies " in reader.read("/?search=muller")


def test_a_bad_filter_is_explained_and_lists_nothing(reader, add_study):
    add_study()
    page = reader.get("/?from=03/04/2026")
    assert page.status_code == 400
    assert "could be 4 March or 3 April" in page.text and "/studies/" not in page.text


def test_text_from_dicom_stays_text(reader, add_study):
    markup = '"><script>alert(1)</script>\u202e'
    texts = (
        "patient_name",
        "patient_id",
        "accession_number",
        "scanner",
        "unit",
        "issuer",
        "reason",
    )
    number = add_study(category="c", state="failed", **dict.fromkeys(texts, markup))
    here = f"/studies/{number}"
    for path in ("/", here, f"{here}/withdraw", "/quality", f"/?search={markup}&scanner={markup}"):
        page = reader.get(path).text
        assert "&lt;script&gt;" in page and "<script>" not in page, path
        assert "\u202e" not in page, path


def test_pages_give_every_study_once_newest_first(reader, add_study):
    numbers = [add_study() for _ in range(PAGE + 5)]
    old = add_study(study_date=date(2001, 1, 1))
    seen = reader.listed()
    assert f"after={seen[-1]}" in reader.get("/").text
    assert seen + reader.listed(after=seen[-1]) == [*reversed(numbers), old]


def test_next_study_stays_within_the_filters(reader, add_study):
    first, _, last = add_study(category="d"), add_study(category="a"), add_study(category="c")
    onward = reader.get(f"/studies/{last}/next?view=dense").headers["location"]
    assert onward == f"/studies/{first}?view=dense"
    assert reader.get(f"/studies/{first}/next?view=dense").headers["location"] == "/?view=dense"


def test_other_results_are_of_the_same_patient_only(reader, add_study):
    earlier = add_study(patient_id="7", category="d", study_date=date(2024, 1, 1))
    stranger = add_study(patient_id="7", issuer="ELSEWHERE", category="a")
    page = reader.get(f"/studies/{add_study(patient_id='7', category='c')}").text
    assert f'"/studies/{earlier}"' in page and f'"/studies/{stranger}"' not in page
    nameless = add_study(patient_id="", category="a")
    page = reader.get(f"/studies/{add_study(patient_id='', category='c')}").text
    assert f'"/studies/{nameless}"' not in page


@pytest.fixture
def undelivered(database):
    """The numbers of some studies all of whose deliveries have failed."""
    fill(database, 5)
    with database.write() as session:
        failed = {"state": "failed", "delivered_at": None, "error": "Out of resources."}
        return sorted(
            set(session.scalars(sa.update(Delivery).values(failed).returning(Delivery.study_id)))
        )


def pending(database):
    with database.read() as session:
        return set(session.scalars(sa.select(Delivery.study_id).where(Delivery.state == "pending")))


def test_one_click_retries_a_study(reader, app, database, undelivered):
    number = undelivered[0]
    assert "Out of resources." in reader.read("/?view=undelivered")
    assert "Out of resources." in reader.read(f"/studies/{number}")
    answer = reader.post(
        f"/studies/{number}/retry?view=undelivered", work="deliveries", back="list"
    )
    assert answer.headers["location"] == "/?view=undelivered"
    assert "deliveries of 1 study" in reader.after(answer)
    assert pending(database) == {number}
    assert ("ann", "retried", number, "deliveries") in audit_trail(database)
    app.state.engine.wake.assert_called()
    assert "nothing" in reader.after(reader.post(f"/studies/{number}/retry", work="analysis"))


def test_one_click_retries_a_list_under_its_filters(reader, database, undelivered):
    with database.read() as session:
        one = session.get_one(Study, undelivered[1])
    reader.post(
        f"/retry?view=undelivered&accession_number={one.accession_number}", work="deliveries"
    )
    assert pending(database) == {one.id}
    reader.post("/retry?view=undelivered", work="deliveries")
    assert pending(database) == set(undelivered)


def test_every_file_without_a_study_can_be_seen(reader, database):
    damaged = {"sop_class_uid": "", "sender": "PACS", "received_at": now(), "status": "failed"}
    with database.write() as session:
        session.add_all(Image(sop_instance_uid=f"9.{n}.9", **damaged) for n in range(PAGE + 2))
    assert f"{PAGE + 2} files came too damaged" in reader.read("/?view=failed")
    assert 'href="/strays?after=3"' in reader.get("/strays").text
    both = reader.read("/strays") + reader.read("/strays?after=3")
    assert all(both.count(f" 9.{n}.9 ") == 1 for n in range(PAGE + 2))
