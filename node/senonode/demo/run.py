"""The demo: send files through a real node, and show what the PACS gets back."""

import os
import secrets
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info

from senometry.results import band_of
from senonode.batch.catalogue import Catalogue
from senonode.config import Settings
from senonode.demo import clinic
from senonode.demo.pacs import SmallPacs, send_files
from senonode.demo.process import NodeProcess
from senonode.domain.text import printable
from senonode.engine.parts import Engine
from senonode.engine.workers import WorkerPool
from senonode.errors import SenonodeError
from senonode.records.accounts import add_user
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.status import has_open_work
from senonode.records.tables import Image, Study

_COMPOSITION, _PROBABILITY, _DESCRIPTION = "129715009", "111047", "111033"
_USER, _READER = "demo", "Reader^Demo"


def run(paths: Sequence[Path], *, out: Path | None, console: bool) -> bool:
    """Returns whether every file was read and analysed, or skipped."""
    with TemporaryDirectory(prefix="senonode-demo-") as scratch, SmallPacs() as pacs:
        folder = Path(scratch)
        # The demo reads no settings but its own, so that nothing can reach a real PACS or database.
        clean = {key: value for key, value in os.environ.items() if not _is_setting(key)}
        settings = Settings.model_construct(data_dir=folder / "node", pacs=pacs.address)
        arguments = ["serve", "--pacs", pacs.address, "--port", 0, "--data-dir", settings.data_dir]
        arguments += ["--quiet-seconds", 1, "--workers", 2 if console else 1]
        if console:
            arguments += ["--http-port", 0]
        starting = NodeProcess(arguments, env=clean)
        whole_year = console and not paths
        complaints: list[str] = []
        if paths:
            files = _sendable(paths, settings, complaints)
        else:
            files = _save(
                clinic.year_of_studies() if whole_year else clinic.first_studies(), folder
            )
        with starting as node, Database.open(settings) as database:
            print(f"A node runs as {node.address}, and a small PACS as {pacs.address}.")
            what = "files" if paths else "phantom images (generated, not from any patient)"
            print(f"Sending {len(files)} {what}.", flush=True)
            statuses = list(send_files(node.address, files)) if files else []
            for path, status in zip(files, statuses, strict=True):
                if status != 0:
                    complaints.append(f"{path}: The node did not take it.")
            for complaint in complaints:
                print(printable(complaint), file=sys.stderr)
            _wait(node, database)
            print(f"\nThe PACS received {len(pacs.received)} objects.")
            if out:
                _keep(pacs.received, out)
            if not whole_year:
                _show(pacs.received)
                _show_the_rest(database, files)
            failed = _has_failures(database)
            if console:
                _keep_open(node, settings, database, sign_some=whole_year)
        return not failed and not complaints


def _is_setting(variable: str) -> bool:
    return variable.upper().startswith("SENONODE_")


def _save(datasets: Iterable[Dataset], folder: Path) -> list[Path]:
    paths = []
    for index, dataset in enumerate(datasets):
        paths.append(folder / f"phantom-{index}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def _sendable(paths: Sequence[Path], settings: Settings, complaints: list[str]) -> list[Path]:
    """The files that ``analyze`` would take, study by study, if they say how they are encoded."""
    with closing(Catalogue(paths, lambda name, why: complaints.append(f"{name}: {why}"))) as found:
        found.read_headers(settings.limits, lambda: None)
        files = [f.path for study in found.studies(breast_declared=False) for f in study if f.path]
    sendable = []
    for path in files:
        if _has_file_meta(path):
            sendable.append(path)
        else:
            complaints.append(f"{path}: It has no file meta information. Try senonode analyze.")
    return sendable


def _has_file_meta(path: Path) -> bool:
    try:
        meta = read_file_meta_info(path)
    except (InvalidDicomError, OSError, EOFError):
        return False
    needed = ("MediaStorageSOPClassUID", "MediaStorageSOPInstanceUID", "TransferSyntaxUID")
    return all(meta.get(keyword) for keyword in needed)


def _wait(node: NodeProcess, database: Database) -> None:
    while node.process.poll() is None:
        with database.read() as session:
            if not has_open_work(session):
                return
        time.sleep(0.1)
    raise SenonodeError("The node stopped:\n" + "".join(node.lines[-20:]))


def _keep(reports: Sequence[Dataset], out: Path) -> None:
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    for report in reports:
        report.save_as(out / f"{report.SOPInstanceUID}.dcm", enforce_file_format=True)
    print(f"They are saved in {out}.")


def _show(reports: Sequence[Dataset]) -> None:
    for report in reports:
        title = f"{report.SeriesDescription} for {report.PatientName} ({report.SOPClassUID.name})"
        print(f"\n  {printable(title)}")
        headlines = list(_items(report, _COMPOSITION, _PROBABILITY))
        for line in dict.fromkeys(headlines or _items(report, _DESCRIPTION)):
            print(f"      {printable(line)}")


def _items(item: Dataset, *codes: str) -> Iterator[str]:
    """The content items of some concepts, at any depth, in words."""
    for child in item.get("ContentSequence", []):
        name = child.get("ConceptNameCodeSequence")
        if name and name[0].CodeValue in codes:
            if child.ValueType == "NUM":
                percent = float(child.MeasuredValueSequence[0].NumericValue)
                value = f"{percent} %, which corresponds to BI-RADS {band_of(percent / 100)}"
            else:
                value = child.get("TextValue") or child.ConceptCodeSequence[0].CodeMeaning
            yield f"{name[0].CodeMeaning}: {value}"
        yield from _items(child, *codes)


def _show_the_rest(database: Database, files: Sequence[Path]) -> None:
    """Print what was not analysed, and why."""
    names = {str(read_file_meta_info(path).MediaStorageSOPInstanceUID): path for path in files}
    with database.read() as session:
        left = session.scalars(sa.select(Image).where(Image.reason.is_not(None))).all()
    if left:
        print()
    for image in left:
        name = names.get(image.sop_instance_uid, image.sop_instance_uid)
        print(printable(f"{name}: {image.status}. {image.reason}"))


def _has_failures(database: Database) -> bool:
    failed = sa.exists().where(Study.state == "failed") | sa.exists().where(
        Image.status == "failed"
    )
    with database.read() as session:
        return bool(session.scalar(sa.select(failed)))


def _keep_open(
    node: NodeProcess, settings: Settings, database: Database, *, sign_some: bool
) -> None:
    password = secrets.token_urlsafe(12)
    add_user(database, _USER, password, _READER)
    add_user(database, "admin", password, "Administrator^Demo", role="administrator")
    if sign_some:
        print("Signing the older studies with made-up decisions.", flush=True)
        with WorkerPool(1, settings.analysis) as pool:
            engine = Engine(settings, database, Spool.open(settings), pool, lambda: None)
            clinic.sign_the_oldest(engine, _USER, _READER)
        _wait(node, database)
    print(f"\nThe console is at http://127.0.0.1:{node.ready['http_port']}/")
    print(f"Log in as {_USER} with the password {password}")
    print("To erase a patient, log in as admin with the same password.")
    print("Ctrl-C ends the demo and deletes its data.", flush=True)
    _until_interrupted(node)


def _until_interrupted(node: NodeProcess) -> None:
    with suppress(KeyboardInterrupt):
        node.process.wait()
