"""Whether a new assessment calls for new reports."""

import hashlib

from pydantic import TypeAdapter

from senonode.domain.assessment import Assessment
from senonode.domain.topics import Topic
from senonode.reports.findings import Findings

_FINDINGS = TypeAdapter(Findings)


def report_digest(assessment: Assessment, topic: Topic) -> str:
    """A SHA-256, in hex, that changes when the reports on ``topic`` would say something else.

    It ignores what no report shows: file names, images that were never eligible, the other topic,
    and digits past those reported. It ignores the software version too, so that a resend after an
    upgrade makes no second report.
    """
    return findings_digest(Findings.of(assessment, topic))


def findings_digest(findings: Findings) -> str:
    return hashlib.sha256(_FINDINGS.dump_json(findings)).hexdigest()
