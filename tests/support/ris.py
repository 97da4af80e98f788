"""A RIS as HL7 v2.5 describes one: it keeps each observation until it is replaced or deleted."""

from dataclasses import dataclass, field


def segments(message, name):
    """The fields of each segment of a name, by their numbers (but one less for MSH)."""
    found = [line.split("|") for line in message.split("\r") if line.startswith(f"{name}|")]
    return [fields + [""] * (40 - len(fields)) for fields in found]


@dataclass
class Filed:
    """What is held under one filler number."""

    patient_id: str
    accession_number: str
    service: str
    status: str = ""
    observations: dict = field(default_factory=dict)
    """(OBX-3's code, OBX-4) -> (OBX-5's first component, OBX-11)."""

    @property
    def values(self):
        """Code -> its first value."""
        return {code: value for (code, _), (value, _) in reversed(self.observations.items())}


class Ris:
    def __init__(self):
        self.filed = {}

    @property
    def results(self):
        """Those that are not cancelled, in the order of their first arrival."""
        return [each for each in self.filed.values() if each.status != "X"]

    def receive(self, message):
        """Apply a message. It fails on what a strict RIS refuses."""
        patient_id = segments(message, "PID")[0][3].split("^")[0]
        assert patient_id, "PID-3 is empty"
        for group in message.split("\rOBR|")[1:]:
            (request,) = segments(f"OBR|{group}", "OBR")
            new = Filed(patient_id, request[18], request[4].split("^")[0])
            filed = self.filed.setdefault(request[3], new)
            assert filed.patient_id == patient_id, "the filler number is another patient's"
            assert not (filed.status in ("F", "C") and request[25] == "P"), "final to preliminary"
            filed.status = request[25]
            for observation in segments(group, "OBX"):
                key = observation[3].split("^")[0], observation[4]
                if observation[11] == "D":
                    filed.observations.pop(key, None)
                else:
                    filed.observations[key] = observation[5].split("^")[0], observation[11]
