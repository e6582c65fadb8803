"""What `--format json` gives."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from misroute.core.jsontext import JsonObject
from misroute.reports.comparison import Comparison, headline
from misroute.reports.difference import Difference
from misroute.reports.omissions import Omission
from misroute.reports.pairing import Column, Pair, case_ids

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


def _comparison(comparison: Comparison, difference: Difference) -> JsonObject:
    group = comparison.group
    edits = difference.edits[group.head]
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
        "selection": asdict(comparison.selection),
        "overall": asdict(comparison.overall),
        "tools": [asdict(tool) for tool in comparison.tools],
        "edits": [{"tool": edit.tool, "kind": edit.kind} for edit in edits],
        "usage": {"base": asdict(base), "head": asdict(head)},
    }
