"""What `misroute diff` and `misroute history` give with `--format json`."""

from dataclasses import asdict

from misroute.core.jsontext import JsonObject
from misroute.diffing.causes import Break, Retested
from misroute.diffing.comparison import Comparison, Difference
from misroute.diffing.fail_on import find_status
from misroute.diffing.history import Change, History
from misroute.diffing.omissions import Omission
from misroute.diffing.pairing import Group, Pair, case_ids
from misroute.reports.columns import Column
from misroute.reports.drafts import draft_fields

FORMAT = 1


def diff_document(difference: Difference) -> JsonObject:
    return {
        "format": FORMAT,
        "base": difference.base_label,
        "head": difference.head_label,
        "status": find_status(difference),
        "verdict": difference.verdict,
        "complete": difference.pairing.head.complete,
        "comparisons": [_comparison(each, difference) for each in difference.comparisons],
        "not_compared": [_omission(each) for each in difference.omissions],
        **draft_fields(difference.pairing.head),
    }


def _omission(omission: Omission) -> JsonObject:
    column = dict.fromkeys(Column._fields)
    if omission.column is not None:
        column = omission.column._asdict()
    return {**column, "reason": omission.reason.text, "cases": omission.cases}


def _rename(pair: Pair) -> JsonObject:
    names = {}
    for side, result in (("old", pair.base), ("new", pair.head)):
        names[side] = {"suite": result.suite, "model": result.model, "case": result.case}
    return names


def _broken(group: Group, retests: dict[str, Retested]) -> list[JsonObject]:
    entries = []
    for pair in group.broken:
        why = pair.why_broken
        if pair.head.case in retests:
            why = f"{why}; retest: {retests[pair.head.case]}"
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
    base, head = difference.usage[group.head]
    served_by = None
    if change := difference.model_changes.get(group.head):
        served_by = {"base": list(change.before), "head": list(change.after)}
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
        "broken": _broken(group, comparison.retests),
        "fixed": case_ids(pair for pair in group.pairs if pair.fixed),
        "outside": case_ids(group.outside),
        "served_by": served_by,
        "causes": [_causes(each) for each in difference.breaks if each.column == group.head],
        "lost": [loss._asdict() for loss in difference.losses[group.head]],
        "retests": [_retest(each) for each in comparison.retests.values()],
        "selection": asdict(comparison.selection),
        "overall": asdict(comparison.overall),
        "tools": [asdict(tool) for tool in comparison.tools],
        "edits": [edit.to_dict() for edit in edits],
        "uncovered_tools": difference.uncovered_tools[group.head],
        "usage": {"base": asdict(base), "head": asdict(head)},
    }


def history_document(history: History) -> JsonObject:
    has_columns = history.has_columns
    unsteady = []
    for track in history.unsteady:
        entry: JsonObject = {"case": track.key.case, "flips": track.flips}
        if has_columns:
            entry |= {"suite": track.key.suite, "model": track.key.model}
        unsteady.append(entry)
    return {
        "format": FORMAT,
        "commits": [_change(each) for each in history.changes],
        "unsteady": unsteady,
        "left_out": [{"commit": commit.short, "why": why} for commit, why in history.unreadable],
        "shallow": history.is_shallow,
    }


def _change(change: Change) -> JsonObject:
    figures = change.figures
    return {
        "commit": change.commit.short,
        "date": change.commit.date,
        "subject": change.commit.subject,
        "passed": figures.passed,
        "scored": figures.scored,
        "broken": sorted({key.case for key in change.broken}),
        "fixed": sorted({key.case for key in change.fixed}),
        "excused": sorted({key.case for key in change.excused}),
        "tokens": {"input": figures.tokens_in, "output": figures.tokens_out},
        "edits": [edit.to_dict() for edit in change.edits],
    }
