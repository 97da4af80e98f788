"""``python -m benchmarks [NAME...]`` prints one line a measurement. With no name, it runs all."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, endurance, methods, node, programme, syntaxes
from tests.support.orthanc import private_network

BENCHMARKS = {
    "whole-job": node.whole_job,
    "syntaxes": syntaxes.by_syntax,
    "examination": syntaxes.examination,
    "one-by-one": syntaxes.one_by_one,
    "intake": node.intake,
    "latency": node.latency,
    "inputs": node.inputs,
    "features": methods.features,
    "leave-one-out": methods.leave_one_out,
    "api": methods.api,
    "commands": commands.start_up,
    "many-files": commands.many_files,
    "memory": endurance.memory,
    "backlog": endurance.backlog,
    "console": programme.console,
    "reassess": programme.reassess,
    "backfill": programme.backfill,
    "cluster": endurance.cluster,
    "soak": endurance.soak,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No such benchmark: {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
    os.environ["TCP_NODELAY"] = "1"
    # Orthanc and DCMTK listen on every interface.
    with private_network():
        for name in names or BENCHMARKS:
            print(f"\n{name}", flush=True)
            with TemporaryDirectory(prefix="senonode-bench-") as folder:
                BENCHMARKS[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
