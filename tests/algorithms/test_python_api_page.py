import doctest
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "python-api.md"


def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testfile(str(PAGE), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert result.attempted > 40
    assert not result.failed
