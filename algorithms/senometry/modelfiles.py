"""Model folders and calibration files.

A model is a folder of data files (ONNX, npz) with a ``manifest.json`` that holds its settings and
each file's SHA-256. A calibration is one JSON file, tied to the model that it was fitted for.
"""

import hashlib
import importlib
import io
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from senometry.earlier import OWN_CALIBRATIONS
from senometry.errors import ModelError

Task = Literal["density", "lesion"]

FORMAT = 1
MANIFEST = "manifest.json"
SHIPPED = Path(__file__).parent / "models"


def import_onnxruntime() -> ModuleType:
    """ONNX Runtime, with its telemetry off. Nothing else in the project may import it first.

    Its Linux wheels report to Microsoft and keep a device id. Only this variable, set before the
    library starts, stops both; ``disable_telemetry_events`` does not.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return importlib.import_module("onnxruntime")


class Network:
    """An ONNX network with one input, run on one CPU thread. Calls are thread-safe."""

    def __init__(self, content: bytes) -> None:
        onnxruntime = import_onnxruntime()

        options = onnxruntime.SessionOptions()
        # Studies run side by side in worker processes; more threads would only compete.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Planning one block for all of a run's tensors takes 40 MB more, and is no faster.
        options.enable_mem_pattern = False
        # An arena would keep the memory of its largest run for good.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            raise ModelError(f"ONNX Runtime cannot load the network: {error}") from error
        pixels = self._session.get_inputs()[0]
        self._input = pixels.name
        self.shape: tuple[int, int] = tuple(pixels.shape[-2:])
        """The rows and columns of the picture that it takes."""

    def __call__(self, batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return the network's outputs, in the order in which they were exported."""
        return list(self._session.run(None, {self._input: batch}))


@dataclass(frozen=True)
class ModelFolder:
    """A model on disk. Each file is checked against the manifest as it is read."""

    path: Path
    name: str
    """The task and a digest of all settings and files, such as ``lesion-3fa94c01d2e7``."""
    settings: Mapping[str, Any]
    digests: Mapping[str, str]

    @classmethod
    def open(cls, folder: Path | None, task: Task) -> "ModelFolder":
        """Read the manifest in ``folder``, or the shipped one. Raises ``ModelError``."""
        path = SHIPPED / task if folder is None else Path(folder)
        manifest = _read_document(path / MANIFEST, "model", task, ("settings", "files"))
        return cls(path, f"{task}-{_name(manifest)}", manifest["settings"], manifest["files"])

    def has(self, file: str) -> bool:
        """Whether the manifest lists ``file``."""
        return file in self.digests

    def read(self, file: str) -> bytes:
        """Return a file's content. Raises ``ModelError`` if it is absent or was changed."""
        if not self.has(file):
            raise ModelError(f"the model in {self.path} has no {file}")
        content = _read_bytes(self.path / file)
        if hashlib.sha256(content).hexdigest() != self.digests[file]:
            raise ModelError(f"{self.path / file} is damaged: it does not match {MANIFEST}")
        return content

    def arrays(self, file: str) -> dict[str, NDArray[Any]]:
        """The arrays in an npz file, by name."""
        with np.load(io.BytesIO(self.read(file)), allow_pickle=False) as archive:
            return dict(archive)

    def network(self, file: str) -> Network:
        """The network in an ONNX file."""
        return Network(self.read(file))


def write_manifest(
    folder: Path, task: Task, settings: Mapping[str, Any], files: Sequence[str]
) -> None:
    """Make ``folder``, in which ``files`` already lie, a model. ``settings`` must be JSON."""
    digests = {file: hashlib.sha256((folder / file).read_bytes()).hexdigest() for file in files}
    _write_document(folder / MANIFEST, "model", task, {"settings": settings, "files": digests})


def write_calibration(path: Path, task: Task, *, model: str, parameters: Mapping[str, Any]) -> None:
    """Store ``parameters`` (JSON) for the model whose ``Provenance.model`` is ``model``."""
    _write_document(path, "calibration", task, {"model": model, "parameters": parameters})


@dataclass(frozen=True)
class StoredCalibration:
    """A calibration file's content, checked against the model that is to use it."""

    name: str
    """For ``Provenance.calibration``."""
    parameters: Mapping[str, Any]
    departs_from: Mapping[str, Any]
    """The entry in ``senometry.earlier`` of the model that it was fitted for, or else empty."""


def read_calibration(path: Path, task: Task, *, model: str) -> StoredCalibration:
    """Raises ``ModelError`` unless the file was fitted for ``model`` or one that it replaces."""
    document = _read_document(Path(path), "calibration", task, ("model", "parameters"))
    name, fitted_for = f"site-{_name(document)}", str(document["model"])
    if fitted_for == model:
        return StoredCalibration(name, document["parameters"], {})
    own = predecessors(model, task).get(fitted_for)
    if own is None:
        raise ModelError(
            f"{path} was fitted for the model {fitted_for}, not {model}: calibrate again"
        )
    return StoredCalibration(f"{name}-carried-over" if own else name, document["parameters"], own)


def predecessors(model: str, task: Task) -> dict[str, Mapping[str, Any]]:
    """The part of ``OWN_CALIBRATIONS`` that ``model`` replaces: none, unless it is shipped now."""
    shipped = ModelFolder.open(None, task).name
    return {
        name: own
        for name, own in OWN_CALIBRATIONS.items()
        if name.startswith(task) and model == "-".join([shipped, *name.split("-", 2)[2:]])
    }


def _name(document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:12]


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error


def _write_document(path: Path, kind: str, task: Task, body: Mapping[str, Any]) -> None:
    document = {"format": FORMAT, "kind": kind, "task": task, **body}
    path.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def _read_document(path: Path, kind: str, task: Task, keys: Sequence[str]) -> dict[str, Any]:
    try:
        document = json.loads(_read_bytes(path))
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or "format" not in document:
        raise ModelError(f"{path} is not a {kind} file")
    if document["format"] != FORMAT:
        raise ModelError(f"{path} has format {document['format']}; this version reads {FORMAT}")
    if (document.get("kind"), document.get("task")) != (kind, task):
        raise ModelError(f"{path} is not a {task} {kind}")
    if missing := [key for key in keys if key not in document]:
        raise ModelError(f"{path} is damaged: it has no {', '.join(missing)}")
    return document
