"""A node in a process of its own, followed through its log."""

import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any, Self

from senonode.config import Peer
from senonode.errors import SenonodeError


class NodeProcess:
    """Runs ``senonode ARGUMENTS``. Entering waits until the node is ready; leaving drains it."""

    def __init__(self, arguments: Sequence[object], **options: Any) -> None:
        self.lines: list[str] = []
        self.ready: dict[str, Any] = {}
        self._settled = threading.Event()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "senonode", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        threading.Thread(target=self._follow, daemon=True).start()

    def __enter__(self) -> Self:
        self._settled.wait(300)
        if not self.ready:
            self.stop()
            raise SenonodeError("The node did not start:\n" + "".join(self.lines[-20:]))
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> Peer:
        """Where it takes images."""
        return Peer(self.ready["ae_title"], "127.0.0.1", self.ready["port"])

    def stop(self) -> int:
        """Let it drain, kill it if it does not, and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def _follow(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as log:
            for line in log:
                self.lines.append(line)
                if '"event": "node.ready"' in line:
                    self.ready = json.loads(line)
                    self._settled.set()
        self._settled.set()
