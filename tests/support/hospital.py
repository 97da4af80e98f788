"""What a PACS and a RIS end up holding, read from what they were sent, and studies to send."""

import socketserver
import sqlite3
import threading
from collections import defaultdict
from contextlib import closing, contextmanager
from typing import NamedTuple

import highdicom as hd
from pydicom import uid

from senonode import phantoms
from tests.support.dicom import changed
from tests.support.ris import Ris, segments

CATEGORIES = {"129716005": "a", "129717001": "b", "129718006": "c", "129719003": "d"}
COMPOSITION, PROBABILITY_OF_CANCER = "129715009", "111047"
PROCEDURES = {"SN-DENSITY": "density", "SN-ULTRASOUND": "lesion"}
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


class RisListener(socketserver.ThreadingTCPServer):
    """An HL7 listener that accepts every message, unless it is ``rejecting``."""

    daemon_threads = True
    rejecting = False
    strict = True
    """Whether it is a fault of the sender's to make a final result preliminary again."""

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
        """The patient id, the last OBR-25 and the density category of each message."""
        return [
            (
                segments(each, "PID")[0][3].split("^")[0],
                segments(each, "OBR")[-1][25],
                _category(each),
            )
            for each in self.messages
        ]

    def filed(self):
        """By patient id and topic, what stands after every message, the final result first."""
        ris, found = Ris(), defaultdict(list)
        for message in self.messages:
            if not self.strict:
                ris.filed.pop(segments(message, "OBR")[0][3], None)
            ris.receive(message)
        for each in sorted(ris.results, key=lambda each: each.status == "P"):
            found[each.patient_id, PROCEDURES[each.service]].append(each)
        return found

    def held(self):
        """By patient id and topic, the category or None, and whether all of it is final."""
        return {
            key: Held(CATEGORIES.get(found[0].values.get(COMPOSITION)), found[-1].status != "P")
            for key, found in self.filed().items()
        }

    def probabilities(self, patient_id):
        """The probabilities of cancer that stand for the breasts of a patient."""
        return [
            value
            for each in self.filed()[patient_id, "lesion"]
            for (code, _), (value, _) in each.observations.items()
            if code.startswith("P-CANCER-")
        ]


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        block = b""
        while piece := self.rfile.read1():
            block += piece
            if block.endswith(b"\x1c\r"):
                message = block[1:-2].decode()
                code, block = "AR" if self.server.rejecting else "AA", b""
                if code == "AA":
                    self.server.messages.append(message)
                answer = f"MSH|^~\\&|||||||ACK|1|P|2.5\rMSA|{code}|{message.split('|')[9]}\r"
                self.wfile.write(b"\x0b" + answer.encode() + b"\x1c\r")


def _category(message):
    stated = [x for x in segments(message, "OBX") if x[3].startswith(COMPOSITION) and x[11] != "D"]
    return CATEGORIES[stated[0][5].split("^")[0]] if stated else None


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


def listed(site):
    return [(row["patient_id"], row["category"]) for row in site.exported()]
