"""The tables of the conformance statement, against what real associations negotiate."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydicom import Dataset, uid
from pynetdicom import AE, build_context, evt

from senonode.config import DicomDestination, Settings
from senonode.dicom.associations import UnreachableError
from senonode.eligibility import mammography, objects, ultrasound
from senonode.engine.corrections import withdraw
from senonode.intake import contexts, receiver
from senonode.intake.receiver import Receiver
from senonode.programme.archive import Archive
from senonode.programme.search import Listing, StudySearch
from senonode.records.tables import Delivery
from tests.support.hospital import views

PAGE = Path(__file__).parents[3] / "docs" / "reference" / "conformance.md"


def table(heading, number=0):
    """The rows of a section's table, without its head."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE.read_text(), re.M | re.S)
    lines = re.findall(r"(?:^\|.*\n)+", section[1], re.M)[number].splitlines()[2:]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def uids(heading):
    rows = table(heading)
    for name, value, *_ in rows:
        known = uid.UID(value)
        assert known.name in (name.removesuffix(" (Retired)"), value)
    return [row[1] for row in rows]


@pytest.fixture
def port(make_site):
    return make_site(senders=[{"ae_title": "PACS", "address": "127.0.0.1"}]).address.port


def propose(port, proposal, calling="PACS", called="SENONODE"):
    wanted = [build_context(sop_class, syntaxes) for sop_class, syntaxes in proposal]
    association = AE(calling).associate("127.0.0.1", port, wanted, called)
    association.release()
    return association


def accepted(port, proposal):
    agreed = propose(port, proposal).accepted_contexts
    return [(context.abstract_syntax, context.transfer_syntax[0]) for context in agreed]


@pytest.fixture
def pacs():
    """A peer that notes what is proposed and asked, and has one mammography series."""
    seen = SimpleNamespace(contexts=[], roles=set(), queries=[])

    def note(event):
        seen.contexts += event.assoc.requestor.requested_contexts
        seen.roles |= set(event.assoc.requestor.role_selection)

    def find(event):
        seen.queries.append(event.identifier)
        if event.identifier.QueryRetrieveLevel == "SERIES":
            series = Dataset()
            series.SeriesInstanceUID, series.Modality = "2.25.2", "MG"
            yield 0xFF00, series

    entity = AE("PACS")
    entity.add_supported_context("1.2.840.10008.5.1.4.1.2.2.1")
    handlers = [(evt.EVT_REQUESTED, note), (evt.EVT_C_FIND, find)]
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
    address = f"PACS@127.0.0.1:{server.server_address[1]}"
    seen.address, seen.destination = address, DicomDestination(name="pacs", address=address)
    yield seen
    server.shutdown()


def test_breast_classes_are_accepted_in_exactly_the_listed_syntaxes(port):
    assert sorted(uids("Breast image classes")) == sorted(contexts.ANALYSED_CLASSES)
    for sop_class in uids("Breast image classes"):
        agreed = accepted(port, [(sop_class, [each]) for each in uid.AllTransferSyntaxes])
        assert sorted(syntax for _, syntax in agreed) == sorted(uids("Transfer syntaxes"))


def test_syntaxes_are_preferred_in_the_listed_order(port):
    listed = uids("Transfer syntaxes")
    for sop_class in (uid.UltrasoundImageStorage, uid.SecondaryCaptureImageStorage):
        proposal = [(sop_class, listed[start:][::-1]) for start in range(len(listed))]
        assert [syntax for _, syntax in accepted(port, proposal)] == listed


def test_other_storage_classes_are_accepted_in_any_syntax_and_other_services_are_not(port):
    read = uids("Other classes that are read")
    general = {*mammography.GENERAL_CLASSES, *ultrasound.GENERAL_CLASSES}
    assert set(read) == {*general, *objects.OUTLINE_CLASSES, uid.KeyObjectSelectionDocumentStorage}
    stored = [*read, uid.XRayRadiationDoseSRStorage, "1.2.840.113619.4.30"]
    services = [*uids("Models"), "1.2.840.10008.1.20.1", "1.2.840.10008.5.1.4.31"]
    agreed = accepted(port, [(each, [uid.MPEG2MPML]) for each in stored + services])
    assert [sop_class for sop_class, _ in agreed] == stored


def test_association_parameters_and_statuses(port):
    settings = Settings()
    acceptor = propose(port, [(contexts.VERIFICATION, [uid.ImplicitVRLittleEndian])]).acceptor
    assert [row[1] for row in table("Associations")] == [
        str(value)
        for value in (
            settings.ae_title,
            settings.host,
            settings.port,
            settings.limits.associations,
            settings.limits.idle_seconds,
            acceptor.maximum_length,
            acceptor.primitive.application_context_name,
        )
    ]
    assert acceptor.implementation_class_uid == AE().implementation_class_uid
    assert acceptor.implementation_version_name.startswith("SENONODE_")
    statuses = {v for name, v in vars(receiver).items() if name.isupper() and isinstance(v, int)}
    assert {int(row[0], 16) for row in table("Statuses")} == statuses


@pytest.mark.parametrize(("row", "titles"), [(0, {"calling": "OTHER"}), (1, {"called": "OTHER"})])
def test_rejections(port, row, titles):
    echo = [(contexts.VERIFICATION, [uid.ImplicitVRLittleEndian])]
    answer = propose(port, echo, **titles).acceptor.primitive
    given = f"{answer.result}, {answer.result_source}, {answer.diagnostic}"
    assert given == table("Associations", 1)[row][0]


def test_reports_are_proposed_as_listed(make_site, pacs):
    destination = {"address": pacs.address, "rejection_notes": True}
    three_d = {"name": "b", "sr_class": "comprehensive-3d", **destination}
    site = make_site(destinations=[{"name": "a", **destination}, three_d])
    site.feed(views())
    site.update(Delivery, state="delivered", offered=True)
    withdraw(site.database, 1, "A test", actor="test")
    site.work()
    assert {context.abstract_syntax for context in pacs.contexts} == set(uids("Classes sent"))
    assert {tuple(context.transfer_syntax) for context in pacs.contexts} == {
        (syntax,) for syntax in uids("Syntaxes proposed")
    }


def test_the_archive_is_asked_as_listed(pacs, make_site):
    archive, site = Archive("SENONODE", pacs.destination), make_site()
    with archive.finder() as finder:
        list(StudySearch(finder.find).studies("MG", date(2026, 1, 1), date(2026, 1, 2)))
        finder.contents(Listing("2.25.1"), ["MG"])
    for into in (None, Receiver(site.settings, site.database, site.spool)):
        with suppress(UnreachableError):
            archive.retrieve("2.25.1", ["2.25.2"], into)

    stored = {*uids("Breast image classes"), *uids("Classes taken by C-GET")}
    stored |= {uid.KeyObjectSelectionDocumentStorage, *objects.OUTLINE_CLASSES}
    assert {context.abstract_syntax for context in pacs.contexts} == {*uids("Models"), *stored}
    assert pacs.roles == stored
    offered = {s for c in pacs.contexts if c.abstract_syntax in stored for s in c.transfer_syntax}
    assert offered <= set(uids("Transfer syntaxes"))
    keys = {
        (q.QueryRetrieveLevel, e.keyword) for q in pacs.queries for e in q if e.tag != 0x00080052
    }
    assert keys == {(level, key) for level, key, _ in table("Query keys")}
