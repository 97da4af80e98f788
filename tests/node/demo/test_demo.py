import re

import httpx2

from senonode.demo import clinic, run
from tests.support.console import Browser


def test_the_console_opens_on_studies_to_review_and_decisions_to_count(monkeypatch, capsys):
    def visit(_):
        printed = capsys.readouterr().out
        url, password = re.search(r"(http://\S+)\n.* password (\S+)", printed).groups()
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            browser = Browser(client)
            browser.log_in("demo", password)
            seen.extend([browser.listed(view="review"), browser.read("/quality")])

    seen = []
    monkeypatch.setattr(clinic, "_MAMMOGRAMS", 5)
    monkeypatch.setattr(clinic, "_SIGNED", 3)
    monkeypatch.setattr(clinic, "_SCANS", clinic._SCANS[:1])
    monkeypatch.setattr(run, "_until_interrupted", visit)
    assert run.run([], out=None, console=True)
    queue, quality = seen
    assert len(queue) == 2
    assert "The same in 3 of 3" in quality and "No reviews" not in quality
