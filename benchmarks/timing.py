"""Repeating, summarising and printing measurements."""

import time
from collections.abc import Callable, Sequence
from statistics import median

RUNS = 5


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def repeated(work: Callable[[], object], runs: int = RUNS) -> list[float]:
    """The times of several runs, after one that warms the caches."""
    work()
    return [seconds(work) for _ in range(runs)]


def spread(times: Sequence[float]) -> str:
    scale, unit = (1, "s") if median(times) >= 1 else (1000, "ms")
    low, middle, high = (f"{f(times) * scale:.3g}" for f in (min, median, max))
    return f"{middle} {unit} ({low} to {high})"


def show(work: str, figure: str | Sequence[float], target: str = "") -> None:
    text = figure if isinstance(figure, str) else spread(figure)
    print(f"  {work}: {text}" + (f"  [target {target}]" if target else ""), flush=True)


def compare(
    work: str, ours: Sequence[float], peer: str, theirs: Sequence[float], target: str = ""
) -> None:
    ratio = median(ours) / median(theirs)
    verdict = f"{ratio:.2f} times as long" if ratio >= 1 else f"{1 / ratio:.2f} times as fast"
    show(work, f"{spread(ours)}; {peer} {spread(theirs)}; {verdict}", target)
