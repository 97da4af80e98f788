"""The demo: send files through a real node, and show what the PACS gets back."""

import os
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info

from senonode import phantoms
from senonode.config import Settings
from senonode.demo.pacs import SmallPacs, send_files
from senonode.demo.process import NodeProcess
from senonode.errors import SenonodeError
from senonode.records.database import Database
from senonode.records.status import has_open_work
from senonode.records.tables import Image, Study

# Breast composition, Probability of cancer, and the impression.
_HEADLINES = ("129715009", "111047", "111023")
_EXPLANATION = ("111033",)


def run(paths: Sequence[Path], *, out: Path | None, console: bool) -> bool:
    """Returns whether every file was read and analysed, or skipped."""
    with TemporaryDirectory(prefix="senonode-demo-") as scratch, SmallPacs() as pacs:
        folder = Path(scratch)
        # The demo reads no settings but its own, so that nothing can reach a real PACS or database.
        clean = {key: value for key, value in os.environ.items() if not _is_setting(key)}
        arguments = ["serve", "--pacs", pacs.address, "--port", 0, "--data-dir", folder / "node"]
        arguments += [
            "--quiet-seconds",
            1,
            "--workers",
            1,
            *(["--http-port", 0] if console else []),
        ]
        starting = NodeProcess(arguments, env=clean)
        candidates = _walk(paths) if paths else _write_phantoms(folder)
        files = [path for path in candidates if _sendable(path)]
        settings = Settings.model_construct(data_dir=folder / "node")
        with starting as node, Database.open(settings) as database:
            print(f"A node runs as {node.address}, and a small PACS as {pacs.address}.")
            what = "files" if paths else "phantom images (generated, not from any patient)"
            print(f"Sending {len(files)} {what}.", flush=True)
            statuses = list(send_files(node.address, files)) if files else []
            for path, status in zip(files, statuses, strict=True):
                if status != 0:
                    print(f"{path}: the node did not take it.", file=sys.stderr)
            _wait(node, database)
            _show(pacs.received, out)
            failed = _show_the_rest(database, files)
            if console:
                _keep_open(node, database)
        return not failed and statuses == [0] * len(candidates)


def _is_setting(variable: str) -> bool:
    return variable.upper().startswith("SENONODE_")


def _walk(paths: Sequence[Path]) -> list[Path]:
    found = (sorted(path.rglob("*")) if path.is_dir() else [path] for path in paths)
    return [path for group in found for path in group if path.is_file()]


def _write_phantoms(folder: Path) -> list[Path]:
    datasets = [*phantoms.mammography_study(1), phantoms.ultrasound_image(2)]
    paths = [folder / f"phantom-{index}.dcm" for index in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def _sendable(path: Path) -> bool:
    with suppress(InvalidDicomError, OSError, EOFError):
        meta = read_file_meta_info(path)
        needed = ("MediaStorageSOPClassUID", "MediaStorageSOPInstanceUID", "TransferSyntaxUID")
        if all(meta.get(keyword) for keyword in needed):
            return True
    print(f"{path}: not a DICOM file with file meta information.", file=sys.stderr)
    return False


def _wait(node: NodeProcess, database: Database) -> None:
    while node.process.poll() is None:
        with database.read() as session:
            if not has_open_work(session):
                return
        time.sleep(0.1)
    raise SenonodeError("The node stopped:\n" + "".join(node.lines[-20:]))


def _show(reports: Sequence[Dataset], out: Path | None) -> None:
    print(f"\nThe PACS received {len(reports)} objects.")
    for report in reports:
        title = f"{report.SeriesDescription} for {report.PatientName} ({report.SOPClassUID.name})"
        print(f"\n  {_printable(title)}")
        for line in dict.fromkeys([*_items(report, _HEADLINES)] or _items(report, _EXPLANATION)):
            print(f"      {_printable(line)}")
        if out:
            out.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = out / f"{report.SOPInstanceUID}.dcm"
            report.save_as(path, enforce_file_format=True)
            print(f"      Saved as {path}")


def _items(item: Dataset, codes: Sequence[str]) -> Iterator[str]:
    for child in item.get("ContentSequence", []):
        name = child.get("ConceptNameCodeSequence")
        if name and name[0].CodeValue in codes:
            if child.ValueType == "NUM":
                value = f"{child.MeasuredValueSequence[0].NumericValue} %"
            else:
                value = child.get("TextValue") or child.ConceptCodeSequence[0].CodeMeaning
            yield f"{name[0].CodeMeaning}: {value}"
        yield from _items(child, codes)


def _show_the_rest(database: Database, files: Sequence[Path]) -> bool:
    """Print what was not analysed and why. Returns whether anything failed."""
    names = {str(read_file_meta_info(path).MediaStorageSOPInstanceUID): path for path in files}
    with database.read() as session:
        left = session.scalars(sa.select(Image).where(Image.reason.is_not(None))).all()
        if left:
            print()
        for image in left:
            name = names.get(image.sop_instance_uid, image.sop_instance_uid)
            print(_printable(f"{name}: {image.status}. {image.reason}"))
        failed = session.scalar(sa.select(sa.exists().where(Study.state == "failed")))
        return bool(failed) or any(image.status == "failed" for image in left)


def _keep_open(node: NodeProcess, database: Database) -> None:
    from senonode.records.accounts import add_user

    password = secrets.token_urlsafe(12)
    add_user(database, "demo", password, "Demo Reader")
    print(f"\nThe console is at http://127.0.0.1:{node.ready['http_port']}/")
    print(f"Log in as demo with the password {password}")
    print("Ctrl-C ends the demo and deletes its data.", flush=True)
    with suppress(KeyboardInterrupt):
        node.process.wait()


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
