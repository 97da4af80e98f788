"""The programme guide from end to end: run silently, compare, calibrate, reassess, go live."""

from datetime import date
from operator import ne

from senonode import phantoms
from senonode.records.tables import Image, Study
from tests.support.hospital import Held, on_pacs
from tests.support.node import Node, wait_for
from tests.support.orthanc import ROUTE, orthanc

WOMEN = 32


def mammogram(number, day):
    """One view. The shipped model reads most odd numbers as c, and most even ones as d."""
    return phantoms.mammography_study(
        number,
        rows=574,
        columns=478,
        dense=0.3 if number % 2 else 0.95,
        views=[("L", "CC")],
        PatientID=f"P{number}",
        AccessionNumber=f"A{number}",
        StudyDate=f"{day:%Y%m%d}",
    )[0]


def test_from_a_silent_trial_to_going_live(network, ris, tmp_path):
    today, long_ago = date.today(), date(2020, 3, 2)
    trial = [mammogram(number, today if number < 2 else long_ago) for number in range(WOMEN)]
    labels, calibration = tmp_path / "readers.csv", tmp_path / "calibration.json"
    # These readers call breasts one category less dense than the software does.
    readers = ["c", "b"] * (WOMEN // 2)
    rows = (f"A{number},{category}\n" for number, category in enumerate(readers))
    labels.write_text("Accession number,Density\n" + "".join(rows))

    def run(node, *arguments):
        done = node.run(*arguments)
        assert done.returncode == 0, done.stderr
        node.settle()
        return done.stdout

    def await_results(node, studies):
        with node.records() as session:
            wait_for(lambda: session.query(Study).filter_by(state="assessed").count() == studies)
        node.settle()

    def categories(node):
        with node.records() as session:
            found = dict(session.query(Study.patient_id, Study.category).all())
        return [found[image.PatientID] for image in trial]

    with orthanc(tmp_path / "orthanc") as pacs:
        pacs.store(trial[2:])
    with orthanc(tmp_path / "orthanc", LuaScripts=[str(ROUTE)]) as pacs:
        archive = {"name": "pacs", "address": pacs.address, "objects": ["sr"]}
        site = {"port": 11112, "destinations": [archive, ris.destination()]}
        with Node(tmp_path, send="none", **site) as node:
            pacs.store(trial[:2])
            run(node, "backfill", "--from", 2020, "--to", 2020, "--per-hour", 1e9)
            await_results(node, WOMEN)
            agreement = run(node, "evaluate", "density", labels, "--out", tmp_path / "report.html")
            assert "kappa" in agreement.lower()
            run(node, "calibrate", "density", labels, "--out", calibration)

        # This one is stored while the node is being restarted.
        pacs.store([newcomer := mammogram(WOMEN + 1, today)])
        with Node(tmp_path, density={"calibration": calibration}, **site) as node:
            await_results(node, WOMEN + 1)
            before, planned = categories(node), run(node, "reassess", "--dry-run")
            assert categories(node) == before
            assert "Queued for sending: 0." in run(node, "reassess")
            after = categories(node)
            assert f"To reassess: {WOMEN} ({WOMEN} from stored scores" in planned
            assert f"category or band: {sum(map(ne, before, after))}." in planned
            assert sum(map(ne, readers, after)) <= 2 < sum(map(ne, readers, before))
            live = {(f"P{WOMEN + 1}", "density"): Held(node.study(newcomer).category)}
            assert on_pacs(pacs.reports()) == ris.held() == live

            assert "Queued for sending: 2." in run(node, "reassess", "--send", "--from", today)
            released = live | {(f"P{n}", "density"): Held(after[n]) for n in (0, 1)}
            assert on_pacs(pacs.reports()) == ris.held() == released

            # An old study goes to the PACS when asked, but is too old for the RIS.
            run(node, "reassess", "--send", "--patient-id", "P2")
            assert on_pacs(pacs.reports()) == released | {("P2", "density"): Held(after[2])}
            assert ris.held() == released
            assert "older than max_age_days" in node.study(trial[2]).withheld
            with node.records() as session:
                own = session.query(Image).filter_by(reason_code="own-output")
                wait_for(lambda: own.count() == 4)
            node.settle()
            assert len(pacs.reports()) == 4 and len(ris.messages) == 3
