"""What `--format json` gives."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from misroute.core.jsontext import JsonObject
from misroute.reports.comparison import Comparison, headline
from misroute.reports.difference import Difference

if TYPE_CHECKING:  # it imports pandas, which a diff does without
    from misroute.reports.summary import Summary

FORMAT = 1


def report_document(label: str, complete: bool, summaries: "list[Summary]") -> JsonObject:
    entries = [
        asdict(each) | {"confusion": [cell._asdict() for cell in each.confusion]}
        for each in summaries
    ]
    return {"format": FORMAT, "report": label, "complete": complete, "summaries": entries}


def diff_document(difference: Difference) -> JsonObject:
    nowhere = dict.fromkeys(("suite", "model", "variant"))
    return {
        "format": FORMAT,
        "base": difference.base_label,
        "head": difference.head_label,
        "verdict": headline(difference.comparisons),
        "complete": difference.pairing.head.complete,
        "comparisons": [_comparison(each, difference) for each in difference.comparisons],
        "not_compared": [
            (column._asdict() if column else nowhere) | {"reason": reason, "cases": cases}
            for column, reason, cases in difference.omissions
        ],
    }


def _comparison(comparison: Comparison, difference: Difference) -> JsonObject:
    group = comparison.group
    base, head = difference.usage[group.head]
    return {
        **group.head._asdict(),
        "base_model": group.base.model,
        "paired": len(group.pairs),
        "added": group.added,
        "removed": group.removed,
        "edited": group.edited,
        "not_run": group.not_run,
        "unscored": [pair.head.case for pair in group.unscored],
        "selection": asdict(comparison.selection),
        "overall": asdict(comparison.overall),
        "tools": [asdict(tool) for tool in comparison.tools],
        "edits": [{"tool": e.tool, "kind": e.kind} for e in difference.edits[group.head]],
        "usage": {"base": asdict(base), "head": asdict(head)},
    }
