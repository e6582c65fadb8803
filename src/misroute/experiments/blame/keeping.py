"""Keeps what blame found, for `diff` to show beside each case."""

from misroute.diffing.findings import Finding, Findings
from misroute.experiments.blame.broken_case import BrokenCase
from misroute.experiments.blame.conclusions import Conclusion
from misroute.experiments.blame.diagnosis import OUT_OF_BUDGET
from misroute.suites.fingerprints import expectation_hash


def keep_finding(findings: Findings, case: BrokenCase, conclusion: Conclusion) -> None:
    """Keeps a conclusion, unless it was cut short without a cause or is about another case."""
    if conclusion.undecided and (case.error or conclusion.reason == OUT_OF_BUDGET):
        return
    if case.pair.head.expectation_hash != expectation_hash(case.trial):
        return  # the working tree expects something else than the head did
    finding = Finding([], [], conclusion.flaky, conclusion.reason)
    if conclusion.causes:
        for part in conclusion.causes[0]:
            finding.edits += conclusion.edits_of(part)
            finding.sentences += conclusion.sentences_of(part)
    findings.keep(case.pair, finding)
