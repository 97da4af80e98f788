"""Whether a density calibration is worth trying, from readers' and the model's categories alone.

It loads no model and takes microseconds, so a page can show it. ``senonode calibrate`` decides.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

FEWEST_PATIENTS = 30
"""No calibration is fitted on fewer."""

# With this many studies, a corrected last layer can mend errors that go both ways.
_ENOUGH_TO_CORRECT = 200
_GOOD_AGREEMENT = 0.85
# One-in-twenty chance, shared among the three boundaries, in standard deviations.
_BEYOND_CHANCE = 2.39
_LEAST_SHIFT = 0.03
_BEYOND_BOUNDARY = ("b, c or d", "dense (c or d)", "d")


@dataclass(frozen=True)
class Advice:
    """Whether a calibration would help, and one or two sentences that say why."""

    helps: Literal["likely", "perhaps", "unlikely", "too few"]
    reason: str


def calibration_advice(counts: ArrayLike) -> Advice:
    """Judge a 4 x 4 table of studies, with readers' a to d in rows and the model's in columns.

    Count only results of the present model and calibration. Disagreements that mostly cross one
    boundary in one direction (McNemar's test) are what new boundaries mend.
    """
    table = np.asarray(counts, np.intp)
    total = int(table.sum())
    if total < FEWEST_PATIENTS:
        return Advice(
            "too few",
            f"A calibration needs {FEWEST_PATIENTS} signed studies, and there are {total}.",
        )
    shifts = {}
    for cut in (1, 2, 3):
        denser, fattier = int(table[cut:, :cut].sum()), int(table[:cut, cut:].sum())
        shift = abs(denser - fattier)
        if shift > _BEYOND_CHANCE * math.sqrt(denser + fattier) and shift >= _LEAST_SHIFT * total:
            shifts[cut] = shift
    if shifts:
        cut = max(shifts, key=shifts.__getitem__)
        return Advice(
            "likely",
            f"Readers call {table[cut:].sum() / total:.0%} of these studies "
            f"{_BEYOND_BOUNDARY[cut - 1]}, and the model calls {table[:, cut:].sum() / total:.0%} "
            "so. A calibration is likely to help.",
        )
    agreed = "Readers and the model use each category about equally often"
    if total >= _ENOUGH_TO_CORRECT and table.trace() < _GOOD_AGREEMENT * total:
        return Advice(
            "perhaps", f"{agreed}, but there are enough signed studies to learn from the rest."
        )
    return Advice("unlikely", f"{agreed}, so a calibration is unlikely to help yet.")
