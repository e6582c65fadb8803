"""Why a case broke: what its retest says, the edits nearest to it, and what `blame` found."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from misroute.core.answers import Outcome
from misroute.core.edits import Edit
from misroute.core.errors import InputError
from misroute.core.jsontext import compact, digest, without
from misroute.core.results import Report, Result, Retest, RetestVerdict
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.files.disk import make_scratch, write_text
from misroute.files.jsonfile import read_json
from misroute.files.project import Project
from misroute.judging.output import wrong_output
from misroute.reports.columns import Column

_SETTINGS = (
    "system",
    "frame",
    "params",
    "filter",
    "base_url",
    "namespace",
    "agent",
    "order",
)


class Retested(NamedTuple):
    pair: Pair
    retest: Retest

    @property
    def is_against_base(self) -> bool:
        return self.retest.against == self.pair.base.configuration

    @property
    def honoured(self) -> bool:
        """Whether the diff goes by it: it is against this base, and excuses only what it may."""
        return self.is_against_base and not (self.retest.excuses and self.pair.broken)

    def __str__(self) -> str:
        if self.honoured:
            return str(self.retest)
        if self.is_against_base:
            return f"{self.retest}, not honoured: no retest excuses a failure of this kind"
        return (
            f"{self.retest}, not honoured: it was made against another configuration than this "
            "base's. To retest against this base, record with --misroute-against=REVISION"
        )


def find_retests(group: Group, pairing: Pairing) -> dict[str, Retested]:
    """The group's retests, by case. Within one run, no retest is about the comparison."""
    found = {}
    for pair in group.pairs + group.reworded + group.presumed:
        if pair.head.retest is None:
            continue
        each = Retested(pair, pair.head.retest)
        if each.is_against_base or not pairing.within:
            found[pair.head.case] = each
    return found


class Suspect(NamedTuple):
    """A guess at the edit that broke a case, from the tools that it expected and called."""

    edit: Edit
    why: str  # what ties it to the case


def nearest_edits(pair: Pair, edits: list[Edit]) -> list[Suspect]:
    """Returns those of the pair's edits that touch its case, the likeliest cause first."""
    if pair.has_outside_cause or may_be_drift(pair, edits):
        return []
    expected = {*pair.base.expected_tools, *pair.head.expected_tools}
    before, now = called_tools(pair.base), called_tools(pair.head)
    newly_called = now - before - expected
    outcome = pair.head.outcome
    by_tool = _tool_edits(edits, outcome)
    of_side = [edit for edit in edits if edit.side]
    judged = [edit for edit in edits if not edit.side]

    groups = {
        "the expected tool is gone": _of_tools(_of_kinds(edits, "removed"), expected),
        "another model answered": _of_kinds(judged, "model"),
        "the host words every request": _of_kinds(judged, "host"),
    }
    if _failed_on_the_side(pair.head):
        groups["a side answer decided the case"] = of_side
    if outcome is Outcome.FILTERED_OUT:
        groups["the filter withheld a tool"] = _of_kinds(edits, "filter")
    if outcome is Outcome.UNCONFIRMED:
        groups["its call was not held"] = _of_tools(_of_kinds(edits, "annotations"), now)
    groups["called now"] = _of_tools(by_tool, newly_called)
    groups["expected"] = _of_tools(by_tool, expected)
    groups["called before"] = _of_tools(by_tool, before)
    groups["it bears on every tool"] = _of_kinds(judged, *_SETTINGS)
    groups["the application acts on its answer"] = of_side

    suspects: dict[int, Suspect] = {}
    for why, found in groups.items():
        for edit in found:
            suspects.setdefault(id(edit), Suspect(edit, why))
    if not suspects and len(edits) == 1:
        return [Suspect(edits[0], "the only edit")]
    return list(suspects.values())


def may_be_drift(pair: Pair, edits: list[Edit]) -> bool:
    """Whether the provider changed the model under a failure of a kind that is never retested."""
    base, head = pair
    is_grave = head.critical or head.has_unsafe_call
    if not is_grave or _of_kinds(edits, "model", "app_model", "base_url", "host"):
        return False
    return bool(base.served_by and head.served_by) and base.served_by.isdisjoint(head.served_by)


def _failed_on_the_side(result: Result) -> bool:
    """Whether an application offered no tools, or failed an `output`."""
    sample = result.typical_sample
    if sample is None or not sample.steps:
        return True
    return not sample.steps[-1].asked or wrong_output(sample.steps[-1].routes) is not None


def called_tools(result: Result) -> set[str]:
    """Returns the name of every tool that any of the result's samples called."""
    names = set()
    for sample in result.samples:
        for turn in sample.steps:
            for call in turn.calls:
                names.add(call.name)
    return names


def _tool_edits(edits: list[Edit], outcome: Outcome) -> list[Edit]:
    """Returns the edits of tools that a model sees. Parameters lead if the tool was right."""
    if outcome.selected:
        return _of_kinds(edits, "parameters", "description", "renamed", "added", "removed")
    return _of_kinds(edits, "added", "removed", "renamed", "description", "parameters")


def _of_kinds(edits: list[Edit], *kinds: str) -> list[Edit]:
    """Returns the edits of these kinds, in the order of the kinds."""
    found = [edit for edit in edits if edit.kind in kinds]
    return sorted(found, key=lambda edit: kinds.index(edit.kind))


def _of_tools(edits: Iterable[Edit], tools: set[str]) -> list[Edit]:
    return [edit for edit in edits if edit.tool in tools]


@dataclass
class Finding:
    """The edits that break a case together; or, if there are none, why blame names none."""

    edits: list[Edit]
    sentences: list[tuple[str, str]]  # those of the edits that do it, each before and after
    flaky: bool
    reason: str | None


class Findings:
    """What `blame` found, kept in `.misroute/` so that a diff of the same two sides can show it.

    Each finding is filed under all that it rests on, so no later edit can meet a stale one.
    """

    def __init__(self, project: Project, pairing: Pairing) -> None:
        self._project = project
        self._pairing = pairing
        self._folder = project.scratch / "blame"
        self._digests: dict[tuple[int, str], str] = {}

    def keep(self, pair: Pair, finding: Finding) -> None:
        entry = {
            "edits": list(map(_edit_digest, finding.edits)),
            "sentences": finding.sentences,
            "flaky": finding.flaky,
            "reason": finding.reason,
        }
        make_scratch(self._project)
        write_text(self._path(pair), compact(entry))

    def find(self, pair: Pair, edits: list[Edit]) -> Finding | None:
        """Returns the finding for a pair that has these edits. A damaged file counts as none."""
        if not self._folder.is_dir() or not self._path(pair).is_file():
            return None
        by_digest = {_edit_digest(edit): edit for edit in edits}
        try:
            entry = read_json(self._path(pair))
            return Finding(
                edits=[by_digest[name] for name in entry["edits"]],
                sentences=[(str(before), str(after)) for before, after in entry["sentences"]],
                flaky=bool(entry["flaky"]),
                reason=entry["reason"] and str(entry["reason"]),
            )
        except (InputError, KeyError, TypeError, ValueError):
            return None

    def _path(self, pair: Pair) -> Path:
        base = self._grounds(pair.base, self._pairing.base)
        head = self._grounds(pair.head, self._pairing.head)
        return self._folder / f"{digest(compact([base, head]))}.json"

    def _grounds(self, result: Result, report: Report) -> list[object]:
        """Returns what one side asked and what it was answered. A baseline holds all of it too."""
        answers = []
        if sample := result.typical_sample:
            for turn in sample.steps:
                offered = turn.shortlist and turn.shortlist.names_hash
                answers.append([offered, list(map(str, turn.calls))])
        case = [result.key, result.messages_hash, result.expectation_hash]
        return [case, self._configuration(result, report), result.outcome, answers]

    def _configuration(self, result: Result, report: Report) -> str:
        """Returns a digest of the whole configuration. Its own hash leaves parts out."""
        key = (id(report), result.configuration)
        if key not in self._digests:
            whole = report.configurations.get(result.configuration)
            self._digests[key] = digest(compact(whole and asdict(whole, dict_factory=_told)))
        return self._digests[key]


def _told(fields: list[tuple[str, object]]) -> dict[str, object]:
    """Returns a configuration's fields without its `secrets`, which its texts name already.

    Stored findings are filed under these, so a newer field counts only where it is set.
    """
    newer = ("side", "app_model", "allows_read_only")
    unset = [key for key, value in fields if key in newer and not value]
    return without(dict(fields), ["secrets", *unset])


def _edit_digest(edit: Edit) -> str:
    return digest(compact([edit.kind, edit.tool, edit.before, edit.after, edit.agent]))


@dataclass
class Break:
    """A broken case, with all the evidence about it."""

    pair: Pair
    column: Column
    counts: bool  # towards the verdict, which a variant's case may not
    retested: Retested | None
    edits: list[Edit]  # all that lie between its two configurations
    suspects: list[Suspect]
    finding: Finding | None

    @property
    def is_real(self) -> bool:
        """Whether a retest against this base confirmed it."""
        if self.retested is None or not self.retested.honoured:
            return False
        return self.retested.retest.verdict is RetestVerdict.REAL

    @property
    def is_proven(self) -> bool:
        """Whether blame found its cause."""
        return self.finding is not None and bool(self.finding.edits)

    @property
    def causes(self) -> list[Edit]:
        """The edits that blame named, or else the best guess, unless blame ruled edits out."""
        if self.finding is not None:
            return self.finding.edits
        return [suspect.edit for suspect in self.suspects[:1]]
