import numpy as np
import pytest

from senometry.advice import calibration_advice

EVEN = np.array([[6, 3, 0, 0], [3, 28, 8, 0], [0, 9, 30, 3], [0, 0, 3, 7]])


def test_readers_who_call_more_women_dense_are_told_to_calibrate():
    shifted = EVEN.copy()
    shifted[2, 1], shifted[1, 2] = 16, 1
    advice = calibration_advice(shifted)
    assert advice.helps == "likely"
    assert "call 59% of these studies dense (c or d), and the model calls 44%" in advice.reason


@pytest.mark.parametrize(
    ("counts", "helps"),
    [
        (0 * EVEN, "too few"),
        (EVEN // 4, "too few"),
        (EVEN, "unlikely"),
        (3 * EVEN, "perhaps"),
        (1000 * EVEN, "perhaps"),
        (np.diag([50, 200, 200, 50]), "unlikely"),
    ],
)
def test_errors_that_go_both_ways_need_many_studies(counts, helps):
    assert calibration_advice(counts).helps == helps
