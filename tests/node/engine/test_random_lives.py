"""A seeded state machine: whatever a PACS, a reader and an operator do to a study, in whatever
order and through whatever outages, everything ends up agreeing with a fresh assessment of the
final images, plus the readers' decisions.

The model of the study here knows nothing of how the node keeps its books. LIVES sets how many
seeds are run.
"""

import os
import random
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import pytest
from pydicom import uid

from senonode.assess import assess
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions
from senonode.engine import corrections
from senonode.errors import ReviewError
from senonode.records import outbox
from senonode.records.tables import Delivery, Study
from tests.support.dicom import changed, encoded, save_all
from tests.support.hospital import (
    DENSE,
    FATTY,
    Held,
    documents,
    on_pacs,
    rejection_note,
    restored_afterwards,
    scan,
    truncated,
    views,
    woman,
)

STEPS = 25


class Picture(NamedTuple):
    """One instance of the study, as the PACS now has it."""

    topic: str
    number: int
    shows: object
    side: str = ""

    @property
    def instance(self):
        return self.topic, self.number


@cache
def pixels(topic, number, shows):
    if topic == "density":
        return views(dense=shows, seed=1 + number // 4)[number % 4]
    return scan(number, shows)


class Life:
    """The true study, and the things that happen to it."""

    def __init__(self, seed, site, pacs, ris):
        self.random, self.site, self.pacs, self.ris = random.Random(seed), site, pacs, ris
        self.patient = "A"
        self.pictures = {}
        self.numbers = {"density": 0, "lesion": 0}
        self.poor = set()
        self.signatures = []
        self.withdrawn = False

    def dataset(self, picture, patient=None):
        side = {"Laterality": picture.side} if picture.side else {}
        return changed(pixels(*picture[:3]), **woman(patient or self.patient), **side)

    def send(self, datasets):
        datasets = self.random.sample(datasets, len(datasets))
        assert not datasets or set(self.site.send(datasets)) == {0}

    def any_picture(self):
        return self.random.choice(list(self.pictures.values()))

    def drawn(self, topic, number):
        if topic == "density":
            return Picture(topic, number, self.random.choice([FATTY, DENSE]))
        return Picture(
            topic, number, self.random.choice([None, "irregular"]), self.random.choice("LR")
        )

    def put(self, picture):
        self.pictures[picture.instance] = picture
        self.send([self.dataset(picture)])

    def add_image(self):
        topic = self.random.choice(list(self.numbers))
        self.numbers[topic] += 1
        self.put(self.drawn(topic, self.numbers[topic]))

    def replace_pixels_or_side(self):
        self.put(self.drawn(*self.any_picture().instance))

    def resend_whole(self):
        self.send([self.dataset(each) for each in self.pictures.values()])
        self.withdrawn = False

    def resend_poorer(self):
        dataset = self.dataset(self.any_picture())
        lossy = encoded(dataset, uid.JPEGBaseline8Bit)
        self.send([self.random.choice([lossy, truncated(dataset)])])

    def correct_identity(self):
        self.patient = self.random.choice("ABC")
        for picture in self.pictures.values():
            self.send([self.dataset(picture)])
            if self.random.random() < 0.2:
                self.site.work()

    def reject(self):
        picture = self.pictures.pop(self.any_picture().instance)
        title = self.random.choice(["113001", "113037", "113038"])
        if title == "113001":
            self.poor.add(picture.instance)
        self.send([rejection_note([self.dataset(picture)], title)])

    def stranger_comes_and_goes(self):
        self.numbers["density"] += 1
        stranger = self.dataset(self.drawn("density", self.numbers["density"]), "Z")
        self.send([stranger])
        self.site.work()
        if self.random.random() < 0.5:
            self.send([rejection_note([stranger])])
        else:
            self.resend_whole()

    def sign(self):
        self.site.analyse()
        topic = self.any_picture().topic
        seen = {each for each in self.pictures.values() if each.topic == topic}
        if topic == "density":
            decision = {"category": self.random.choice("abcd")}
        else:
            decision = {"bi_rads": {each.side: "0" for each in seen}}
        # Without the pictures, which retention may have deleted, nothing can be signed.
        with suppress(ReviewError):
            self.site.sign(topic, **decision)
            self.signatures.append((topic, seen, decision))

    def withdraw(self):
        corrections.withdraw(self.site.database, 1, "Deleted", actor="test")
        self.withdrawn = True

    def expire(self):
        self.site.expire()

    def outage(self):
        self.pacs.set_mood(self.random.choice(["down", "refusing", "aborting", "well"]))
        self.ris.rejecting = self.random.random() < 0.5

    def restore(self):
        """The records lose a signature, and the PACS sends the study again with its reports."""
        self.settle()
        with restored_afterwards(self.site):
            self.sign()
            self.settle()
        hers = [each for each in documents(self.pacs.received) if each.PatientID == self.patient]
        self.resend_whole()
        self.send(hers[-3:])
        self.settle()

    def step(self):
        if self.withdrawn and self.pictures:
            action = self.random.choice([self.resend_whole, self.outage, self.expire])
        elif not self.pictures:
            action = self.add_image
        else:
            action = self.random.choice(
                [
                    *[self.add_image] * 4,
                    *[self.sign] * 3,
                    *[self.correct_identity, self.outage] * 2,
                    self.replace_pixels_or_side,
                    self.resend_whole,
                    self.resend_poorer,
                    self.reject,
                    self.stranger_comes_and_goes,
                    self.withdraw,
                    self.expire,
                    self.restore,
                ]
            )
        print(action.__name__)
        action()
        if self.random.random() < 0.7:
            self.site.work()

    def settle(self):
        self.pacs.set_mood("well")
        self.ris.rejecting = False
        self.site.analyse()
        with self.site.database.write() as session:
            outbox.retry(session)
        self.site.deliver()
        assert {each.state for each in self.site.rows(Delivery)} <= {"delivered", "superseded"}

    def holds(self, seen):
        """Whether a decision on some pictures is still one on the study."""
        left = seen & set(self.pictures.values())
        return bool(left) and all(each.instance in self.poor for each in seen - left)

    def decided(self):
        """The density category that stands, and whether any breast's ultrasound decision does."""
        categories = [
            d["category"] for t, seen, d in self.signatures if t == "density" and self.holds(seen)
        ]
        breasts = [
            {each for each in seen if each.side == side}
            for topic, seen, _ in self.signatures
            for side in "LR"
            if topic == "lesion"
        ]
        return (categories or [None])[-1], any(map(self.holds, breasts))

    def check(self, folder):
        self.settle()
        final = [] if self.withdrawn else list(map(self.dataset, self.pictures.values()))
        files = [StudyFile(path, path.name) for path in save_all(final, folder)]
        fresh = assess(files, AnalysisOptions()).assessment
        software = fresh.density and fresh.density.density.category
        category, lesions_signed = (None, False) if self.withdrawn else self.decided()
        lesions = [(i.breast, lesion.probability) for i in fresh.images for lesion in i.lesions]
        results = {"density": category or software, "lesion": len(lesions)}
        expected = {(self.patient, topic): results[topic] for topic in fresh.topics}

        pacs, ris = on_pacs(self.pacs.received), self.ris.held()
        assert {key: held.result for key, held in pacs.items()} == expected
        assert ris == {
            key: held if key[1] == "density" else Held(None, held.signed)
            for key, held in pacs.items()
        }
        if "lesion" in fresh.topics and not lesions_signed:
            told = self.ris.probabilities(self.patient)
            assert len(told) == len({breast for breast, _ in lesions})
        (row,), (study,) = self.site.exported(), self.site.rows(Study)
        assert (row["machine_category"], row["reader_category"]) == (software, category)
        assert row["probability"] == max((p for _, p in lesions), default=None)
        assert bool(study.reader_bi_rads) == lesions_signed
        assert study.reviewed == (bool(pacs) and all(held.signed for held in pacs.values()))
        assert len(self.site.exported(view="dense")) == (results["density"] in ("c", "d"))
        if final:
            assert (row["patient_id"], row["state"]) == (self.patient, "assessed")


@pytest.mark.parametrize("seed", range(int(os.environ.get("LIVES", 4))))
def test_everything_ends_up_agreeing_with_the_final_images(hospital, pacs, ris, tmp_path, seed):
    life = Life(seed, hospital, pacs, ris)
    for number in range(1, STEPS + 1):
        life.step()
        if number % 5 == 0:
            life.check(tmp_path / f"final-{number}")
