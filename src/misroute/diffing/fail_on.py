"""A diff's status and `--fail-on`: whether it can be relied on, and what it found."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from misroute.core.answers import Outcome
from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import compact
from misroute.core.results import Result
from misroute.core.text import count
from misroute.diffing.broken import as_known_failure, is_incomplete
from misroute.diffing.comparison import Comparison, Difference, Verdict
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.reports.columns import Column, is_scored
from misroute.reports.files import for_baseline

FAIL_ON = ("broken", "lost", "significant", "change")


class Status(StrEnum):
    """The one answer to whether the head is worse. `--fail-on lost` exits by it."""

    WORSE = "worse"  # with 1
    NO_WORSE = "no_worse"
    BETTER = "better"
    INCOMPLETE = "incomplete"  # with 2


class Gap(NamedTuple):
    """Why finding nothing would not mean that nothing is wrong."""

    headline: str
    problem: str
    remedy: str


def find_status(difference: Difference) -> Status:
    """Goes by the same two questions as `find_failures` does for `lost`."""
    if find_gap(["lost"], difference):
        return Status.INCOMPLETE
    if reason_to_fail("lost", difference):
        return Status.WORSE
    for comparison in difference.counted:
        for pair in comparison.group.pairs:
            if not (pair.fixed and pair.head.passed):
                continue
            is_confirmed = pair.head.retest is not None and not difference.pairing.within
            if is_confirmed or difference.verdict is Verdict.IMPROVEMENT:
                return Status.BETTER
    return Status.NO_WORSE


def find_failures(kinds: Sequence[str], difference: Difference) -> dict[str, str]:
    """What was found of each kind, in words. Raises InputError if that can't be decided."""
    for kind in kinds:
        if kind not in FAIL_ON:
            raise InputError(f"there is no `{kind}` to fail on", suggest(kind, FAIL_ON))
    if not kinds:
        return {}
    if gap := find_gap(kinds, difference):
        raise InputError(f"--fail-on can't decide, as {gap.problem}", gap.remedy)
    failures = {}
    for kind in kinds:
        if reason := reason_to_fail(kind, difference):
            failures[kind] = reason
    return failures


def find_gap(kinds: Sequence[str], difference: Difference) -> Gap | None:
    """Says why the diff can't decide on these kinds, or returns None if it can."""
    if outdated := difference.outdated:
        return Gap("files have changed since the run", outdated.problem, outdated.remedy)
    groups = [comparison.group for comparison in difference.counted]
    if gap := _gap_in_run(difference, groups):
        return gap
    if "lost" in kinds and reason_to_fail("lost", difference):
        return None  # cases are lost even where none is left to pair
    if _has_nothing_to_pair(difference.pairing):
        return None
    for group in groups:
        if group.pairs or group.broken:
            return None
        if set(kinds) == {"lost"} and (group.reworded or group.ambiguous):
            return None  # `lost` also compares cases that do not pair
    remedy = "Compare runs that have a suite, a model and some prompts in common."
    return Gap("no case could be compared", "the two runs have no case in common", remedy)


def _has_nothing_to_pair(pairing: Pairing) -> bool:
    """Whether the head has only drafts, or the base was accepted when there were only drafts."""
    if not pairing.head.results:
        return bool(pairing.head.drafts)
    return pairing.base.complete and not pairing.base.results


def _gap_in_run(difference: Difference, groups: list[Group]) -> Gap | None:
    pairing = difference.pairing
    if not pairing.head.complete:
        remedy = (
            "Run pytest on every suite to its end, without -k, -x, --lf, --misroute-model or "
            "--misroute-quick."
        )
        return Gap("some cases did not run", "the run is incomplete", remedy)
    if unscored := _unscored(pairing, groups):
        return _gap_in_answers(unscored, difference.pytest_command)
    missing = sum(len(group.missing) for group in groups)
    if pairing.within and missing:
        problem = f"{count(missing, 'case')} ran on one side only"
        return Gap(
            problem, problem, "Run pytest on every suite to its end, without -k, -x or --lf."
        )
    waiting = 0
    for group in groups:
        for pair in group.matched:
            waiting += is_incomplete(pair.head)
    if waiting:
        problem = f"so many cases fail without the edit too that {waiting:,} more got no retest"
        remedy = "Record the main branch again first: pytest --misroute=rerecord --misroute-accept"
        return Gap(problem, problem, remedy)
    return None


def reason_to_fail(kind: str, difference: Difference) -> str | None:
    """What was found of one of the kinds in `FAIL_ON`, in words, or else None."""
    pairing, comparisons = difference.pairing, difference.counted
    if kind == "significant":
        return _regressions(comparisons)
    groups = [comparison.group for comparison in comparisons]
    if kind == "broken":
        return _broken_cases(groups)
    if kind == "lost":
        return _lost_cases(difference, groups)
    if pairing.within:  # no baseline is involved
        return _other_outcomes(groups)
    return _out_of_date(pairing, groups)


def _unscored(pairing: Pairing, groups: list[Group]) -> list[Result]:
    """The unscored results: on both sides within one run, and otherwise in the head."""
    results: list[Result] = []
    if pairing.within:
        for group in groups:
            for pair in group.unscored:
                results += pair
    else:
        columns = {group.head for group in groups}
        results = [each for each in pairing.head.results if Column.of(each.key) in columns]
    return [result for result in results if not is_scored(result)]


def _gap_in_answers(unscored: list[Result], pytest: str) -> Gap:
    cases = {(each.suite, each.case) for each in unscored}
    errors = {(each.suite, each.case) for each in unscored if each.outcome is Outcome.ERROR}
    problems, remedies = [], []
    if waiting := len(cases - errors):
        problems.append(f"{count(waiting, 'case')} {'needs' if waiting == 1 else 'need'} recording")
        remedies.append(
            "The model has not yet answered these requests as they are now. Someone with the "
            f"model's key must run {pytest} --misroute=record on this branch, and commit the "
            "recordings. If you have no key, ask a maintainer to do that."
        )
    if errors:
        problems.append(f"{count(len(errors), 'case')} ended in an error")
        remedies.append(f"Run {pytest}, and mend the errors that it shows.")
    problem = " and ".join(problems)
    return Gap(problem, problem, " ".join(remedies))


def _regressions(comparisons: Sequence[Comparison]) -> str | None:
    columns = []
    for comparison in comparisons:
        if comparison.verdict is Verdict.REGRESSION:
            columns.append(str(comparison.group.head))
    if not columns:
        return None
    return f"a regression in {', '.join(columns)}"


def _broken_cases(groups: list[Group]) -> str | None:
    broken = {(group.head.suite, pair.head.case) for group in groups for pair in group.broken}
    if not broken:
        return None
    return count(len(broken), "broken case")


def _lost_cases(difference: Difference, groups: list[Group]) -> str | None:
    lost = set()
    for group in groups:
        lost |= {(group.head.suite, loss.case) for loss in difference.losses[group.head]}
    if not lost:
        return None
    return f"{count(len(lost), 'case')} lost (broken, deleted or weakened)"


def _other_outcomes(groups: list[Group]) -> str | None:
    changed = 0
    for group in groups:
        for pair in group.pairs:
            if pair.head.is_unconfirmed_fix and pair.head.retest == pair.base.retest:
                continue  # it was accepted, as the known failure that it still is
            if pair.broken or pair.fell or pair.rose or pair.base.outcome is not pair.head.outcome:
                changed += 1
    if not changed:
        return None
    return f"{count(changed, 'case')} with another outcome"


def _out_of_date(pairing: Pairing, groups: list[Group]) -> str | None:
    """Says what accepting the head would rewrite in the base, if anything."""
    parts = []
    for way, cases in _count_rewrites(groups).items():
        if cases:
            parts.append(f"{count(cases, 'case')} {way}")
    if not parts and _has_other_annotations(pairing, groups):
        parts.append("a tool has other annotations")
    if not parts:
        if pairing.base.complete:
            return None
        parts.append("it is marked incomplete")
    return f"the baseline is out of date ({', '.join(parts)}). Run pytest with --misroute-accept"


def _has_other_annotations(pairing: Pairing, groups: list[Group]) -> bool:
    """Whether an annotation was edited, which no configuration's hash shows."""
    for group in groups:
        for edit in pairing.edits(group.pairs):
            if edit.kind == "annotations":
                return True
    return False


def _count_rewrites(groups: list[Group]) -> Counter[str]:
    """Counts the cases that differ from the base, by the way in which they do."""
    ways: Counter[str] = Counter()
    for group in groups:
        edited = set(group.edited)
        ways["added"] += len(group.added)
        ways["removed"] += len(group.removed)
        ways["edited"] += len(edited)
        for pair in group.pairs + group.unscored:
            if pair.head.case in edited:
                continue
            if way := _how_it_differs(pair):
                ways[way] += 1
    return ways


def _how_it_differs(pair: Pair) -> str | None:
    """The weightiest way in which the two results would differ in a baseline, if they would."""
    if pair.broken:
        return "broken"
    if pair.fixed:
        return "fixed"
    if pair.base.key != pair.head.key:
        return "renamed"
    base, head = for_baseline(pair.base), for_baseline(pair.head)
    if head.is_unconfirmed_fix and not base.passed:
        head = as_known_failure(head, base)
    if base.outcome is not head.outcome:
        return "with another outcome"
    if base.configuration != head.configuration:
        return "with other tools, system prompt or model settings"
    if base.samples != head.samples or _arguments(base) != _arguments(head):
        return "with other calls or tokens"
    if base.served_by and head.served_by and base.served_by != head.served_by:
        return "served by another model"
    if base != head:
        return "with other tags or details"
    return None


def _arguments(result: Result) -> str:
    """The arguments of every call as text, which tells 1 from true."""
    arguments = []
    for sample in result.samples:
        for turn in sample.steps:
            for call in turn.calls:
                arguments.append(call.arguments)
    return compact(arguments)
