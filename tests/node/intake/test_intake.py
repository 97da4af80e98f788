import os
import random
import re
import socket
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack
from copy import deepcopy
from types import SimpleNamespace

import pytest
from pydicom import dcmread, uid
from pynetdicom import evt
from pynetdicom.presentation import build_context

from senonode import phantoms
from senonode.demo.pacs import send_files
from senonode.dicom.associations import VERIFICATION, UnreachableError, associate, connection_of
from senonode.dicom.syntaxes import TRANSFER_SYNTAXES
from senonode.records.audit import AuditEvent
from senonode.records.tables import Delivery, Image, Study
from tests.support import dicom
from tests.support.needs import program, real_data
from tests.support.node import mammograms, save, wait_for, write_config


def connect(site, contexts=None, **options):
    contexts = contexts or [build_context(VERIFICATION)]
    return associate("TEST", site.address, contexts, tls=None, timeout_seconds=20, **options)


def storescu(site, *arguments, sender="storescu"):
    command = [program(sender), "-aec", "SENONODE", "127.0.0.1", site.address.port, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60)


def test_echo(site):
    with connect(site) as assoc:
        assert assoc.send_c_echo().Status == 0


def test_success_comes_after_the_file_its_folder_and_its_record_are_synced(site, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), synced.append(os.fstat(fd).st_ino)))
    image = phantoms.ultrasound_image()
    assert site.send([image]) == [0]
    (file,) = site.files()
    log = site.settings.data_dir / "records.sqlite-wal"
    assert synced == [each.stat().st_ino for each in (file, file.parent, log)]
    assert dcmread(file).PixelData == image.PixelData
    assert [(e.actor, e.action) for e in site.rows(AuditEvent)] == [("DEMOPACS@127.0.0.1", "sent")]


@pytest.mark.parametrize("pdu", [4096, 131072])
def test_dcmtk_sends_in_any_fragment_size(site, tmp_path, pdu):
    images = mammograms()
    assert storescu(site, "--max-send-pdu", pdu, *save(images, tmp_path / "in")).returncode == 0
    assert {dcmread(file).PixelData for file in site.files()} == {i.PixelData for i in images}


@pytest.mark.parametrize("syntax", TRANSFER_SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_each_transfer_syntax_is_negotiated_and_analysed(site, tmp_path, syntax):
    image = mammograms()[0]
    path = dicom.save(dicom.encoded(image, syntax), tmp_path / "in" / "0.dcm")
    profile = tmp_path / "storescu.cfg"
    profile.write_text(
        f"[[TransferSyntaxes]]\n[Only]\nTransferSyntax1 = {syntax}\n"
        f"[[PresentationContexts]]\n[Only]\nPresentationContext1 = {image.SOPClassUID}\\Only\n"
        "[[Profiles]]\n[Only]\nPresentationContexts = Only\n"
    )
    sender = os.environ.get("NEWER_STORESCU") if "HTJ2K" in syntax.keyword else "storescu"
    if sender is None:
        pytest.skip("needs a storescu that knows HTJ2K (DCMTK 3.7) in NEWER_STORESCU")
    assert storescu(site, "--config-file", profile, "Only", path, sender=sender).returncode == 0
    assert dcmread(site.files()[0]).file_meta.TransferSyntaxUID == syntax
    site.work()
    assert site.rows(Image)[0].status == "analysed"


def test_a_study_is_due_at_its_fourth_view_and_otherwise_waits(make_site):
    site = make_site(quiet_seconds=600)
    first, second = mammograms(1), mammograms(2)
    repeat = deepcopy(first[0])
    repeat.SOPInstanceUID = uid.generate_uid()
    site.send([*first[:3], repeat, *second[:2]])
    assert site.due() == []
    site.send(first[3:])
    assert wait_for(site.due) == [1]
    assert [study.state for study in site.rows(Study)] == ["waiting", "waiting"]


def test_a_resend_changes_nothing(site):
    images = mammograms()
    site.send(images)
    files, generation = site.files(), site.rows(Study)[0].generation
    assert site.send(images) == [0] * 4
    assert (site.files(), site.rows(Study)[0].generation) == (files, generation)


@pytest.mark.parametrize(
    "sop_class",
    [uid.CTImageStorage, "1.2.840.113619.4.30", "1.2.840.10008.5.1.4.1.1.5"],
    ids=["other", "private", "retired"],
)
def test_other_objects_are_acknowledged_and_recorded(site, sop_class):
    assert site.send([phantoms.ultrasound_image(SOPClassUID=sop_class, Modality="OT")]) == [0]
    (image,), (study,) = site.rows(Image), site.rows(Study)
    assert (image.status, image.reason_code) == ("skipped", "other-object")
    assert (study.state, study.due_at) == ("skipped", None)


def test_the_retired_ultrasound_class_is_taken(site):
    assert site.send([phantoms.ultrasound_image(SOPClassUID="1.2.840.10008.5.1.4.1.1.6")]) == [0]
    assert site.rows(Image)[0].topic == "lesion"


def test_every_real_file_is_acknowledged(site):
    paths = sorted(real_data("dicom").glob("*.dcm"))
    assert list(send_files(site.address, paths)) == [0] * len(paths)
    assert not [image for image in site.rows(Image) if image.topic == "lesion"]


def test_a_breast_ae_title_stands_in_for_the_body_part(make_site):
    site = make_site(breast_ae_titles=["BREAST"])
    image = phantoms.ultrasound_image(ImageType=["ORIGINAL", "PRIMARY"])
    for element in list(image):
        if "breast" in str(element.value).lower():
            del image[element.tag]
    site.send([image])
    assert site.rows(Image)[0].status == "skipped"
    site.send([image], called="BREAST")
    assert site.rows(Image)[-1].status == "waiting"


def test_an_unreadable_object_is_a_visible_failure_and_jams_nothing(site):
    broken, good = mammograms()[:2]
    del broken.StudyInstanceUID
    assert site.send([broken, good]) == [0, 0]
    stray, _ = site.rows(Image)
    assert (stray.status, stray.sop_instance_uid) == ("failed", broken.SOPInstanceUID)
    assert "StudyInstanceUID" in stray.reason


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_nothing_from_a_data_set_becomes_a_path(site, tmp_path):
    hostile = "../../../escaped"
    site.send([phantoms.ultrasound_image(SOPInstanceUID=hostile, StudyInstanceUID=hostile)])
    assert len(site.files()) == 1
    assert not list(tmp_path.parent.rglob("escaped*"))


@pytest.mark.parametrize(
    ("limits", "word"), [({"object_mb": 1}, "object_mb"), ({"frames": 2}, "frames")]
)
def test_an_object_past_a_limit_is_refused_and_the_association_goes_on(make_site, limits, word):
    site = make_site(limits=limits)
    statuses = site.send([phantoms.ultrasound_image(frames=8), phantoms.ultrasound_image(2)])
    assert statuses == [0xC000, 0]
    assert word in site.rows(Image)[0].reason
    assert len(site.files()) == 1


CAPPED_LISTENER = """
import pathlib, resource, sys
from senonode.config import load_settings
from senonode.intake.listener import Listener
from senonode.intake.receiver import Database, Receiver, Spool

settings = load_settings(pathlib.Path(sys.argv[1]))
receiver = Receiver(settings, Database.open(settings, create=True), Spool.open(settings))
listener = Listener(settings, receiver)
used = int(pathlib.Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 100 * 2**20,) * 2)
listener.start()
print(listener.port, flush=True)
sys.stdin.read()
"""


def test_large_objects_are_taken_or_refused_under_a_memory_cap(tmp_path):
    config = write_config(tmp_path, limits={"object_mb": 200})
    command = [sys.executable, "-c", CAPPED_LISTENER, config]
    answers = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as listener:
        site = SimpleNamespace(address=SimpleNamespace(port=int(listener.stdout.readline())))
        for megabytes in (250, 150):
            loop = phantoms.ultrasound_image(megabytes, frames=2, PixelData=bytes(megabytes << 20))
            (path,) = save([loop], tmp_path / "in")
            said = storescu(site, "--verbose", path).stderr
            answers += re.findall(r"Store Response \((.*)\)", said)
            path.unlink()
    assert answers == ["Error: CannotUnderstand", "Success"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_any_mutated_header_ends_as_a_report_a_skip_or_a_failure(site, tmp_path, seed):
    chance = random.Random(seed)
    images = [i for n in range(12) for i in (mammograms(n)[0], phantoms.ultrasound_image(100 + n))]
    paths = save(images, tmp_path / "in")
    for path, image in zip(paths, images, strict=True):
        content = bytearray(path.read_bytes())
        start = 144 + int.from_bytes(content[140:144], "little")
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(start, len(content) - len(image.PixelData))
            content[at] = chance.choice([0, 0xFF, 0x5C, chance.randrange(256)])
        path.write_bytes(content)
    assert set(send_files(site.address, paths)) <= {0, 0xC000}
    site.work()
    statuses = [image.status for image in site.rows(Image)]
    assert len(statuses) == len(paths) and "waiting" not in statuses
    assert {"analysed", "failed"} <= set(statuses)
    assert {delivery.state for delivery in site.rows(Delivery)} == {"delivered"}


def test_the_wrong_called_title_is_rejected(site):
    with pytest.raises(UnreachableError, match="Called AE title not recognised"):
        site.send(mammograms(), called="OTHER")


def test_only_listed_senders_get_in(make_site):
    senders = [
        {"ae_title": "PACS", "address": "127.0.0.0/30"},
        {"ae_title": "ELSEWHERE", "address": "127.0.0.9"},
    ]
    site = make_site(senders=senders)
    for title in ("STRANGER", "ELSEWHERE"):
        with pytest.raises(UnreachableError, match="Calling AE title not recognised"):
            site.send(mammograms(), title=title)
    assert site.files() == []
    assert site.send(mammograms()[:1], title="PACS") == [0]


def test_an_unlisted_address_is_dropped_before_negotiation(make_site):
    site = make_site(senders=[{"ae_title": "DEMOPACS", "address": "127.0.0.9"}])
    with pytest.raises(UnreachableError, match="did not answer"):
        site.send(mammograms())


def test_associations_past_the_limit_are_rejected_until_one_ends(make_site):
    site = make_site(limits={"associations": 2})
    with connect(site), connect(site), pytest.raises(UnreachableError, match="limit exceeded"):
        connect(site).__enter__()
    wait_for(lambda: site.listener.associations == 0)
    assert site.send(mammograms()[:1]) == [0]


def test_health_checks_take_no_slot_and_leave_no_thread(make_site):
    site = make_site(limits={"associations": 1})
    threads = threading.active_count()
    with ExitStack() as silent:
        for _ in range(20):
            silent.enter_context(socket.create_connection(site.address[1:]))
        assert site.send(mammograms()[:1]) == [0]
    for _ in range(500):
        socket.create_connection(site.address[1:]).close()
    wait_for(lambda: threading.active_count() <= threads)


@pytest.mark.parametrize("ending", ["stall", "close", "abort", "huge"])
def test_a_transfer_that_breaks_off_frees_its_slot_and_leaves_no_file(make_site, tmp_path, ending):
    site = make_site(limits={"idle_seconds": 1 if ending == "stall" else 600})
    image = mammograms()[0]
    contexts = [build_context(image.SOPClassUID, uid.ExplicitVRLittleEndian)]
    pdus = []
    with connect(
        site, contexts, handlers=[(evt.EVT_DATA_SENT, lambda e: pdus.append(e.data))]
    ) as a:
        a.send_c_store(image)
    request, command, data, _ = pdus
    before = site.files()
    with socket.create_connection(site.address[1:]) as raw:
        raw.sendall(request)
        assert raw.recv(65536)[0] == 2
        raw.sendall(command)
        wait_for(lambda: len(site.files()) == 2)
        raw.sendall(
            {
                "abort": bytes([7, 0, 0, 0, 0, 4, 0, 0, 0, 0]),
                "huge": struct.pack(">BxLLBB", 4, 100, 2**31, 1, 0),
            }.get(ending, data[:1000])
        )
        if ending == "close":
            raw.close()
        wait_for(lambda: site.files() == before and site.listener.associations == 0, 30)


def test_a_pdu_that_claims_gigabytes_is_not_read(site):
    with connect(site) as assoc:
        connection_of(assoc).sendall(struct.pack(">BxL", 4, 2**32 - 1))
        wait_for(lambda: site.listener.associations == 0, 30)


def test_tls_against_dcmtk(make_site, tmp_path, certificates):
    files = {"certificate": certificates / "node.crt", "key": certificates / "node.key"}
    site = make_site(tls=files | {"client_ca": certificates / "ca.crt"})
    (path,) = save(mammograms()[:1], tmp_path / "in")
    trust = ["+cf", certificates / "ca.crt"]

    def identity(name):
        return ["+tls", certificates / f"{name}.key", certificates / f"{name}.crt", *trust]

    # A handshake that never ends holds up no one else.
    with socket.create_connection(site.address[1:]) as stalled:
        stalled.sendall(b"\x16")
        for refused in ([], ["+tla", *trust], identity("stranger")):
            assert storescu(site, *refused, path).returncode != 0
        assert site.files() == []
        assert storescu(site, *identity("peer"), path).returncode == 0
    assert len(site.files()) == 1
