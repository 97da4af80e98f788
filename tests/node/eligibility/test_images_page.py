import re
from pathlib import Path

from senonode.domain.options import Limits
from senonode.domain.reasons import ALARMS, FAILURES, SKIPS, USES, WITHDRAWALS

PAGE = (Path(__file__).parents[3] / "docs" / "reference" / "images.md").read_text("utf-8")


def rows(heading):
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    return dict(re.findall(r"^\| `(.+?)` \| (.+?) \|", section, re.MULTILINE))


def test_every_code_is_listed_with_its_message():
    assert rows("Skips") == SKIPS
    assert rows("Failures") == FAILURES
    assert rows("Other codes") == USES | WITHDRAWALS | ALARMS


def test_the_limits_are_listed_with_their_defaults():
    of_the_node = {"associations", "idle_seconds", "analysis_seconds"}
    defaults = Limits().model_dump(exclude=of_the_node)
    assert rows("Limits") == {key: f"{value:,}" for key, value in defaults.items()}
