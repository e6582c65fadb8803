"""`--fail-on`: whether a comparison can be relied on, and whether it found what was asked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from misroute.core.errors import InputError
from misroute.core.jsontext import compact
from misroute.core.results import Result
from misroute.core.text import count
from misroute.reports.comparison import Comparison, Verdict
from misroute.reports.files import for_baseline
from misroute.reports.pairing import Pair, Pairing, is_scored


def require_whole(pairing: Pairing, comparisons: Sequence[Comparison]) -> None:
    """Raises InputError where finding nothing would not mean that nothing is wrong."""
    groups = [each.group for each in comparisons if each.counts]
    subject = "the run" if pairing.within else "the head"
    if pairing.within:
        results = [result for group in groups for pair in group.unscored for result in pair]
    else:
        results = [result for result in pairing.head.results if result.variant is None]
    if not pairing.head.complete:
        problem = f"{subject} is incomplete"
        remedy = "Run pytest on every suite to its end, without -k, -x, --lf or --misroute-model."
    elif unscored := sum(not is_scored(result) for result in results):
        problem = f"{subject} has {count(unscored, 'unscored result')}"
        remedy = "Run pytest with --misroute=record, and mend any errors that it shows."
    elif pairing.within and (missing := sum(len(group.missing) for group in groups)):
        problem = f"{count(missing, 'case')} ran on one side only"
        remedy = "Run pytest on every suite to its end, without -k, -x or --lf."
    elif not any(group.pairs for group in groups):
        problem = "no case pairs"
        remedy = "Cases pair by suite, model label, id and messages. Compare runs that share some."
    else:
        return
    raise InputError(f"--fail-on can't decide, as {problem}", remedy)


def reason_to_fail(kind: str, pairing: Pairing, comparisons: Sequence[Comparison]) -> str | None:
    """What there is of `broken`, `significant` or `change`, in words."""
    counted = [each for each in comparisons if each.counts]
    pairs = (pair for each in counted for pair in each.group.pairs)
    if kind == "significant":
        names = [str(each.group.head) for each in counted if each.verdict is Verdict.REGRESSION]
        return f"a regression in {', '.join(names)}" if names else None
    if kind == "broken":
        broken = sum(pair.broken for pair in pairs)
        return count(broken, "broken case") if broken else None
    if pairing.within:  # no baseline is involved
        changed = sum(p.broken or p.fixed or p.base.outcome is not p.head.outcome for p in pairs)
        return f"{count(changed, 'case')} with another outcome" if changed else None
    return _out_of_date(pairing, counted)


def _out_of_date(pairing: Pairing, comparisons: Sequence[Comparison]) -> str | None:
    """Whatever accepting the head would rewrite in the base."""
    ways: Counter[str | None] = Counter()
    for group in (each.group for each in comparisons):
        edited = set(group.edited)
        ways.update({"added": len(group.added), "removed": len(group.removed)})
        ways["edited"] += len(edited)
        both = [*group.pairs, *group.unscored]
        ways.update(_difference(pair) for pair in both if pair.head.case not in edited)
    parts = [f"{count(number, 'case')} {way}" for way, number in ways.items() if way and number]
    if not (parts or pairing.base.complete):
        parts = ["it is marked incomplete"]
    if not parts:
        return None
    return f"the base is out of date ({', '.join(parts)}). Run pytest with --misroute-accept"


def _difference(pair: Pair) -> str | None:
    base, head = map(for_baseline, pair)
    if pair.broken or pair.fixed:
        return "broken" if pair.broken else "fixed"
    if base.outcome is not head.outcome:
        return "with another outcome"
    if base.configuration != head.configuration:
        return "with other tools, system prompt or model settings"
    if base.samples != head.samples or _arguments(base) != _arguments(head):
        return "with other calls or tokens"
    return None if replace(base, samples=head.samples) == head else "with other tags or details"


def _arguments(result: Result) -> str:
    """As text, which tells 1 from true."""
    steps = (step for sample in result.samples for step in sample.steps)
    return compact([call.arguments for step in steps for call in step.calls])
