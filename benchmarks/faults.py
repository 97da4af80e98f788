"""``python -m benchmarks.faults``: the fault trial at any size. It needs root, to mount disks."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import show
from tests.support.trial import run_trial


def trial(
    folder: Path, studies: int = 2000, faults: int = 200, *, sqlite: bool = False, seed: int = 0
) -> bool:
    """Print the counts, and return whether nothing went wrong."""
    started = time.monotonic()
    tally = run_trial(folder, studies, faults, sqlite=sqlite, seed=seed)
    show("studies", f"{tally.studies:,}, of which {tally.corrections} were corrected later")
    show("faults", ", ".join(f"{n} {kind}" for kind, n in sorted(tally.faults.items())))
    show("sends that were repeated", f"{tally.refused:,}")
    wrong = {"lost": tally.lost, "doubled": tally.doubled, "on a wrong patient": tally.misfiled}
    for what, patients in wrong.items():
        show(what, " ".join([str(len(patients)), *patients[:10]]), "0")
    show("time", f"{time.monotonic() - started:.0f} s")
    return not any(wrong.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sqlite", action="store_true", help="one node, without PostgreSQL")
    with TemporaryDirectory(prefix="senonode-bench-") as scratch:
        passed = trial(Path(scratch), **vars(parser.parse_args()))
    raise SystemExit(0 if passed else 1)
