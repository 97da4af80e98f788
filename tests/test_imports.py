"""A program that imports senonode or senometry keeps its own settings."""

import json
import subprocess
import sys

PROBE = """
import importlib, json, logging, os, pkgutil, signal, socket, sys, threading, warnings
import cv2, numpy, PIL.Image, pydicom, pynetdicom

def plain(module):
    kinds = bool, int, float, str, tuple, type(None)
    return {k: v for k, v in vars(module).items() if isinstance(v, kinds) and k[0] != "_"}

def settings():
    loggers = [logging.getLogger(name) for name in ("", "pydicom", "pynetdicom", "py.warnings")]
    return {
        "pydicom": (plain(pydicom.config), dict(vars(pydicom.config.settings))),
        "pynetdicom": plain(pynetdicom._config),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": [(x.level, x.disabled, x.propagate, list(x.handlers)) for x in loggers],
        "environment": dict(os.environ),
        "numerics": (numpy.geterr(), cv2.getNumThreads(), plain(PIL.Image)),
        "process": (
            sys.excepthook, threading.excepthook, socket.getdefaulttimeout(),
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        ),
    }

class Theirs:
    # What another library does to these settings as it loads is not counted.
    depth = 0

    @classmethod
    def load(cls, name, *arguments):
        if cls.depth or name.startswith("seno"):
            return find_and_load(name, *arguments)
        blame()
        cls.depth += 1
        try:
            return find_and_load(name, *arguments)
        finally:
            cls.depth -= 1
            known.update(settings())

def blame():
    now = settings()
    for key in now:
        if now[key] != known[key]:
            # A change that is put back, as by catch_warnings, is none.
            name = f"{current}: {key}"
            if changes.setdefault(name, known[key]) == now[key]:
                del changes[name]
    known.update(now)

known, changes, imported = settings(), {}, 0
find_and_load = importlib._bootstrap._find_and_load_unlocked
importlib._bootstrap._find_and_load_unlocked = Theirs.load
for package in sys.argv[1:]:
    current = package
    path = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(path, package + "."):
        current = module.name
        try:
            importlib.import_module(current)
            imported += 1
        except ModuleNotFoundError as error:
            assert error.name.split(".")[0] in ("torch", "timm", "onnx", "onnxscript"), current
        blame()
print(json.dumps([imported, list(changes)]))
"""


def probe(*packages, **options):
    return json.loads(subprocess.check_output([sys.executable, "-c", PROBE, *packages], **options))


def test_importing_any_module_changes_no_global_setting():
    imported, changes = probe("senonode", "senometry")
    assert imported > 100
    assert changes == []


def test_the_probe_notices_a_change(tmp_path):
    (tmp_path / "senofake").mkdir()
    (tmp_path / "senofake" / "__init__.py").touch()
    loud = "import warnings; warnings.simplefilter('ignore'); import tomllib"
    (tmp_path / "senofake" / "loud.py").write_text(loud)
    assert probe("senofake", cwd=tmp_path) == [1, ["senofake.loud: warnings"]]
