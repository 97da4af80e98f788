import ast
from pathlib import Path
from typing import get_args

import senonode
from senonode.domain import reasons
from senonode.domain.assessment import ImageOutcome

CODES = set(get_args(reasons.ReasonCode))


def test_each_code_has_one_message():
    tables = reasons.SKIPS, reasons.USES, reasons.FAILURES, reasons.ALARMS, reasons.WITHDRAWALS
    assert sorted(code for table in tables for code in table) == sorted(CODES)


def compared_codes(source):
    """The texts that a reason's code is compared with, which a type checker lets pass."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            subject, others = node.left, node.comparators
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("in_", "not_in"):
            subject, others = node.func.value, node.args
        else:
            continue
        if ast.unparse(subject).endswith(("reason.code", "why.code", "reason_code", "alarm.code")):
            constants = [n for other in others for n in ast.walk(other) if type(n) is ast.Constant]
            yield from (each.value for each in constants if isinstance(each.value, str))


def test_the_source_compares_only_with_codes_that_exist():
    sources = [path.read_text("utf-8") for path in Path(senonode.__file__).parent.rglob("*.py")]
    compared = {code for source in sources for code in compared_codes(source)}
    assert compared and compared <= CODES


def test_a_stored_reason_opens_whatever_its_code():
    why = {"code": "of-another-release", "message": "As it was said then."}
    stored = {"name": "a", "reference": None, "status": "skipped", "reason": why}
    assert ImageOutcome.model_validate(stored).reason.model_dump() == why
