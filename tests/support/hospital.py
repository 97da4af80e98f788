"""What a PACS and a RIS end up holding, read from what they were sent, and studies to send."""

import socketserver
import sqlite3
import threading
from contextlib import closing, contextmanager
from typing import NamedTuple

import highdicom as hd
from pydicom import uid

from senonode import phantoms
from tests.support.dicom import changed

CATEGORIES = {"129716005": "a", "129717001": "b", "129718006": "c", "129719003": "d"}
COMPOSITION, PROBABILITY_OF_CANCER = "129715009", "111047"
PROCEDURES = {"71651007": "density", "47079000": "lesion"}
FATTY, DENSE = 0.0, 0.95
PATIENT = ("PatientID", "PatientName", "PatientBirthDate", "AccessionNumber")


class Held(NamedTuple):
    """A result on file: a density category or a number of lesions, and whether it is signed."""

    result: str | int | None
    signed: bool = False


def content(item):
    for child in item.get("ContentSequence", []):
        yield child
        yield from content(child)


def named(report, code):
    concepts = ((each, each.get("ConceptNameCodeSequence")) for each in content(report))
    return [each for each, name in concepts if name and name[0].CodeValue == code]


def documents(reports):
    """The TID 1500 SRs among some objects, each once, in the order in which they first came."""
    found = [each for each in reports if each.SOPClassUID == uid.ComprehensiveSRStorage]
    return list({each.SOPInstanceUID: each for each in found}.values())


def predecessor(report):
    series = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0]
    return series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID


def is_withdrawal(report):
    return "withdrawn" in report.SeriesDescription.lower()


def on_pacs(reports):
    """By patient id and topic, what the last SR says. A withdrawal leaves nothing."""
    held = {}
    for report in documents(reports):
        topic = "density" if "density" in report.SeriesDescription.lower() else "lesion"
        codes = [each.ConceptCodeSequence[0].CodeValue for each in named(report, COMPOSITION)]
        category = CATEGORIES[codes[0]] if codes else None
        result = category if topic == "density" else len(named(report, PROBABILITY_OF_CANCER))
        held[report.PatientID, topic] = Held(result, report.VerificationFlag == "VERIFIED")
        if is_withdrawal(report):
            del held[report.PatientID, topic]
    return held


class Ris(socketserver.ThreadingTCPServer):
    """An HL7 listener that accepts every message, unless it is ``rejecting``."""

    daemon_threads = True
    rejecting = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.messages = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def destination(self, **rules):
        host, port = self.server_address
        return {"name": "ris", "kind": "hl7", "host": host, "port": port} | rules

    def history(self):
        """The patient id, OBR-25 and density category of each message."""
        return [
            (_patient(each), _field(each, "OBR", 25), _category(_observations(each)))
            for each in self.messages
        ]

    def observations(self):
        """By patient id and topic, OBR-25 and the observations that stand after every message.

        As in a real RIS, an observation stays until it is replaced, deleted or cancelled.
        """
        filed = {}
        for message in self.messages:
            key = _patient(message), PROCEDURES[_field(message, "OBR", 4).split("^")[0]]
            status, earlier = _field(message, "OBR", 25), filed.pop(key, ("", {}))[1]
            standing = earlier | _observations(message)
            if status != "X":
                filed[key] = status, {k: v for k, v in standing.items() if v[11] not in "DXW"}
        return filed

    def held(self):
        """By patient id and topic, the category or None, and whether the result is final."""
        return {
            key: Held(_category(standing), status in "FC")
            for key, (status, standing) in self.observations().items()
        }


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        block = b""
        while piece := self.rfile.read1():
            block += piece
            if block.endswith(b"\x1c\r"):
                message = [line.split("|") for line in block[1:-3].decode().split("\r")]
                code, block = "AR" if self.server.rejecting else "AA", b""
                if code == "AA":
                    self.server.messages.append(message)
                answer = f"MSH|^~\\&|||||||ACK|1|P|2.5\rMSA|{code}|{message[0][9]}\r"
                self.wfile.write(b"\x0b" + answer.encode() + b"\x1c\r")


def _field(message, segment, number):
    return next(fields for fields in message if fields[0] == segment)[number]


def _patient(message):
    return _field(message, "PID", 3).split("^")[0]


def _observations(message):
    return {(obx[3].split("^")[0], obx[4]): obx for obx in message if obx[0] == "OBX"}


def _category(observations):
    values = [obx[5] for (code, _), obx in observations.items() if code == COMPOSITION]
    return CATEGORIES.get(values[0].split("^")[0]) if values else None


def woman(name):
    """The attributes that make images hers."""
    born = f"19{50 + ord(name[0]) % 26}0101"
    return dict(zip(PATIENT, (name, f"{name}^{name}a", born, f"ACC{name}"), strict=True))


def views(name="A", dense=DENSE, seed=1, **attributes):
    """A woman's four small views in study 2.25.1. Another ``seed`` gives other instances."""
    attributes = {"StudyInstanceUID": "2.25.1"} | woman(name) | attributes
    return phantoms.mammography_study(seed, rows=574, columns=478, dense=dense, **attributes)


def scan(index=0, lesion="irregular", name="A", **attributes):
    """An ultrasound image of the left breast in study 2.25.1."""
    attributes = {"StudyInstanceUID": "2.25.1"} | woman(name) | attributes
    return phantoms.ultrasound_image(1, index=index, lesion=lesion, **attributes)


def refiled(datasets, name):
    return [changed(each, **woman(name)) for each in datasets]


def truncated(dataset):
    return changed(dataset, PixelData=dataset.PixelData[:1000])


def rejection_note(images, title="113038"):
    """An IHE rejection note, as a PACS writes it."""

    meaning = {"113001": "Rejected for Quality Reasons", "113039": "Data Retention Policy Expired"}
    code = hd.sr.CodedConcept(title, "DCM", meaning.get(title, "Rejected"))
    return hd.ko.KeyObjectSelectionDocument(
        evidence=images,
        content=hd.ko.KeyObjectSelection(document_title=code, referenced_objects=images),
        series_instance_uid=uid.generate_uid(),
        series_number=99,
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        manufacturer="A PACS",
    )


@contextmanager
def restored_afterwards(site):
    """Back the records up, and put the backup in their place when the block ends."""
    records = site.settings.data_dir / "records.sqlite"
    with closing(sqlite3.connect(records)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        yield
        backup.backup(live)
