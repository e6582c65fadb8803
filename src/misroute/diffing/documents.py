"""What `--format json` gives."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from misroute.core.jsontext import JsonObject
from misroute.diffing.breaks import Break
from misroute.diffing.comparison import Comparison, headline
from misroute.diffing.difference import Difference
from misroute.diffing.omissions import Omission
from misroute.diffing.pairing import Group, Pair, case_ids
from misroute.diffing.renames import Column
from misroute.diffing.retests import Retested, retested

if TYPE_CHECKING:  # it imports pandas, which a diff does without
    from misroute.reports.summary import Summary

FORMAT = 1


def report_document(label: str, complete: bool, summaries: "list[Summary]") -> JsonObject:
    """The JSON of `misroute report`."""
    entries = []
    for summary in summaries:
        entry = asdict(summary)
        entry["confusion"] = [cell._asdict() for cell in summary.confusion]
        entries.append(entry)
    return {"format": FORMAT, "report": label, "complete": complete, "summaries": entries}


def diff_document(difference: Difference) -> JsonObject:
    """The JSON of `misroute diff`."""
    return {
        "format": FORMAT,
        "base": difference.base_label,
        "head": difference.head_label,
        "verdict": headline(difference.comparisons),
        "complete": difference.pairing.head.complete,
        "comparisons": [_comparison(each, difference) for each in difference.comparisons],
        "not_compared": [_omission(each) for each in difference.omissions],
    }


def _omission(omission: Omission) -> JsonObject:
    column = dict.fromkeys(Column._fields)
    if omission.column is not None:
        column = omission.column._asdict()
    return {**column, "reason": omission.reason, "cases": omission.cases}


def _rename(pair: Pair) -> JsonObject:
    names = {}
    for side, result in (("old", pair.base), ("new", pair.head)):
        names[side] = {"suite": result.suite, "model": result.model, "case": result.case}
    return names


def _broken(group: Group, retests: list[Retested]) -> list[JsonObject]:
    retest_by_case = {each.pair.head.case: each for each in retests}
    entries = []
    for pair in group.broken:
        why = pair.why_broken
        if pair.head.case in retest_by_case:
            why = f"{why}; retest: {retest_by_case[pair.head.case]}"
        entries.append({"case": pair.head.case, "why": why})
    return entries


def _causes(found: Break) -> JsonObject:
    blame = None
    if finding := found.finding:
        blame = {
            "edits": [edit.to_dict() for edit in finding.edits],
            "sentences": [{"before": old, "after": new} for old, new in finding.sentences],
            "flaky": finding.flaky,
            "reason": finding.reason,
        }
    nearest = [suspect.edit.to_dict() for suspect in found.suspects]
    return {"case": found.pair.head.case, "nearest": nearest, "blame": blame}


def _retest(retested: Retested) -> JsonObject:
    retest = retested.retest
    return {
        "case": retested.pair.head.case,
        "verdict": retest.verdict,
        "base": list(retest.base),
        "head": list(retest.head),
        "against": retest.against,
        "honoured": retested.honoured,
    }


def _comparison(comparison: Comparison, difference: Difference) -> JsonObject:
    group = comparison.group
    edits = difference.edits[group.head]
    retests = retested(group, difference.pairing)
    base, head = difference.usage[group.head]
    return {
        **group.head._asdict(),
        "base_model": group.base.model,
        "paired": len(group.pairs),
        "added": group.added,
        "removed": group.removed,
        "renamed": [_rename(pair) for pair in group.renamed],
        "edited": group.edited,
        "not_run": group.not_run,
        "unscored": case_ids(group.unscored),
        "broken": _broken(group, retests),
        "causes": [_causes(each) for each in difference.breaks if each.column == group.head],
        "lost": [loss._asdict() for loss in difference.losses[group.head]],
        "retests": [_retest(each) for each in retests],
        "selection": asdict(comparison.selection),
        "overall": asdict(comparison.overall),
        "tools": [asdict(tool) for tool in comparison.tools],
        "edits": [edit.to_dict() for edit in edits],
        "usage": {"base": asdict(base), "head": asdict(head)},
    }
