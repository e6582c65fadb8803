"""What became of each case of a diff. A case is named once, however many models ran it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from misroute.core.answers import Outcome
from misroute.core.results import Result, RetestKind, RetestStop
from misroute.diffing.broken import is_edited
from misroute.diffing.causes import Break, Retested, may_be_drift
from misroute.diffing.comparison import Comparison, Difference
from misroute.diffing.lost import BROKEN
from misroute.diffing.pairing import Pair, case_ids
from misroute.reports.columns import Column
from misroute.views import wording
from misroute.views.causes import edit_names
from misroute.views.model import Entry, Lines, Row, Span, Text, spans
from misroute.views.terms import OUTCOMES
from misroute.views.wording import names, quote

_TOLD_BY_CALLS = (Outcome.PASS, Outcome.WRONG_TOOL, Outcome.MISSED_CALL, Outcome.UNWANTED_CALL)
_NOT_WORDING = ("model", "app_model", "base_url", "params", "host", "filter")


class Flip(NamedTuple):
    """What became of a case for one model."""

    column: Column
    base: Result  # of a new case, which has no other, its result now
    head: Result | None
    notes: list[Text]


# By suite and case.
Cases = dict[tuple[str, str], list[Flip]]


class Flips:
    """The cases of some comparisons, by what became of them."""

    def __init__(self, difference: Difference, comparisons: list[Comparison]) -> None:
        self.broken: Cases = {}
        self.deleted: Cases = {}
        self.weakened: Cases = {}
        self.outside: Cases = {}
        self.chance: Cases = {}
        self.edited: Cases = {}  # known failures that fail in a worse way, which is then no loss
        self.fixed: Cases = {}
        self.partly_fixed: Cases = {}
        self.new_failing: Cases = {}
        self.new_known: Cases = {}  # new cases that fail, and were accepted
        self.new: set[tuple[str, str]] = set()  # to one model at least
        self.compared: set[tuple[str, str]] = set()
        self.named: set[tuple[Column, str]] = set()
        self._has_columns = len(difference.comparisons) > 1
        self._breaks = {(each.column, each.pair.head.case): each for each in difference.breaks}
        for comparison in comparisons:
            self._add_all(comparison, dict(difference.losses[comparison.group.head]))
            for result in difference.added[comparison.group.head]:
                self._add_new(result, difference)
        for key in self.broken.keys() & self.weakened.keys():
            self.broken[key] += self.weakened.pop(key)
        for key in self.fixed.keys() & self.partly_fixed.keys():
            self.fixed[key] += self.partly_fixed.pop(key)

    def entries(self, *kinds: Cases) -> list[Entry]:
        """The gravest come first, as a long list is cut at its end."""
        cases: list[list[Flip]] = []
        for kind in kinds:
            cases += kind.values()
        return list(map(self._entry, sorted(cases, key=self._rank)))

    def _add_all(self, comparison: Comparison, losses: dict[str, str]) -> None:
        group = comparison.group
        for pair in group.pairs + group.reworded + group.presumed:
            self.compared.add((group.head.suite, pair.head.case))
        for result in group.removed_results:
            if why := losses.get(result.case):
                cases = self.deleted if why.startswith("removed") else self.weakened
                self._add(cases, Flip(group.head, result, None, [loss_sentence(why)]))
        gone = set(group.removed)
        for pair in group.matched + group.presumed:
            case = pair.head.case
            loss = "" if case in gone else losses.get(case, "")
            found = self._breaks.get((group.head, case))
            cases_of_its_kind = self._kind(pair, found, loss)
            if cases_of_its_kind is not None:
                notes = case_notes(pair, comparison.retests.get(case), found, loss)
                self._add(cases_of_its_kind, Flip(group.head, pair.base, pair.head, notes))

    def _add_new(self, result: Result, difference: Difference) -> None:
        self.new.add((result.suite, result.case))
        if result.passed is not False or (result.is_protected and not result.critical):
            return
        flip = Flip(Column.of(result.key), result, result, [])
        if difference.is_known_failure(result):
            self._add(self.new_known, flip)
            return
        if result.critical:
            flip.notes.append("A critical case can't be accepted, so it has to be mended.")
        self._add(self.new_failing, flip)

    def _kind(self, pair: Pair, found: Break | None, loss: str) -> Cases | None:
        if found and not loss and not pair.base.is_protected:
            return self.edited
        if found or loss.startswith(BROKEN):
            return self.broken
        if loss:
            return self.weakened
        if pair.base.passed is None or pair.head.passed is None:
            return None
        if pair.outside:
            return self.outside
        if pair.excused or pair.lucky:
            return self.chance
        if pair.fixed and pair.base.messages_hash == pair.head.messages_hash:
            return self.fixed if pair.head.passed else self.partly_fixed
        return None

    def _add(self, cases: Cases, flip: Flip) -> None:
        case = (flip.head or flip.base).case
        cases.setdefault((flip.column.suite, case), []).append(flip)
        self.named.add((flip.column, case))

    def _rank(self, flips: list[Flip]) -> tuple[bool, bool, bool]:
        """Critical cases and forbidden calls come first, and known failures last."""
        is_grave = is_real = False
        for column, base, head, _ in flips:
            result = head or base
            found = self._breaks.get((column, result.case))
            is_grave |= base.critical or result.critical or result.has_unsafe_call
            is_real |= found is not None and found.is_real
        return not is_grave, not is_real, not flips[0].base.is_protected

    def _entry(self, flips: list[Flip]) -> Entry:
        """Models that did the same share their rows."""
        result = flips[0].head or flips[0].base
        title: list[str | Span] = [quote(result.case)]
        if result.critical or flips[0].base.critical:
            title += [", ", Span("critical", "bad")]
        if any(flip.head and flip.head.has_forbidden_call for flip in flips):
            title += [", ", Span("made a forbidden call", "bad")]
        if flips[0].head and result.location:
            title += [" (", quote(result.location), ")"]
        rows = _quoted({"prompt": result.prompt, "expected": wording.expectation(result)})
        alike: dict[str, list[Flip]] = defaultdict(list)
        for flip in flips:
            alike[repr(_rows(flip))].append(flip)
        for same in alike.values():
            if self._has_columns:
                rows.append(("in", names([flip.column for flip in same])))
            rows += _rows(same[0])
        return Entry(title, rows)


def _rows(flip: Flip) -> list[Row]:
    rows: list[Row] = []
    if head := flip.head:
        if head.prompt != flip.base.prompt:
            rows += _quoted({"it was": flip.base.prompt})
        if head is flip.base:
            rows += _quoted({"got": _answer(head)})
        else:
            rows += _quoted({"before": _answer(flip.base), "now": _answer(head)})
        if head.passed is False and (head.outcome not in _TOLD_BY_CALLS or len(head.expected) > 1):
            reason = wording.reason(head)
            rows.append(("wrong", quote(reason) if reason else OUTCOMES.get(head.outcome, "")))
    if flip.notes:
        rows.append(("", joined(flip.notes)))
    return rows


def _answer(result: Result) -> str:
    if result.flaky:
        return f"{wording.answer(result)} ({wording.passes(result)})"
    return wording.answer(result)


def _quoted(texts: dict[str, str]) -> list[Row]:
    return [(label, quote(text)) for label, text in texts.items() if text]


def joined(sentences: Iterable[Text]) -> Text:
    parts: list[str | Span] = []
    for sentence in sentences:
        parts += [" ", *spans(sentence)]
    return parts[1:]


def case_notes(pair: Pair, retested: Retested | None, found: Break | None, loss: str) -> list[Text]:
    """Sentences about a case: what asking again showed, and what is likely to have broken it."""
    base, head = pair
    notes: list[Text] = []
    if base.case != head.case:
        notes.append(["It was renamed from ", quote(base.case), "."])
    if found and not base.is_protected:
        how = (pair.why_broken or "").partition(": ")[2]
        notes.append(["It failed before too, but now in a worse way: ", quote(how), "."])
    if pair.fixed and not head.passed:
        notes.append("It now picks the right tool, but still fails.")
    if pair.lucky:
        notes.append("It passed once, but is still a known failure.")
    if retested and head.retest != base.retest:
        notes += _retest_notes(retested, found)
    elif pair.outside:
        notes.append("It failed before this change too.")
    elif found:
        notes.append(_why_no_retest(head))
    if found:
        notes.append(_cause(found))
    if weakening := loss.removeprefix(BROKEN).removeprefix("; "):
        notes.append(loss_sentence(weakening))
    return notes


def loss_sentence(why: str) -> Text:
    if why.startswith("removed"):
        return f"It was deleted{why.removeprefix('removed')}."
    return ["It now checks less: ", quote(why.removeprefix("weakened: ")), "."]


def _retest_notes(retested: Retested, found: Break | None) -> list[Text]:
    pair, retest = retested
    (passed, asked), (passed_before, asked_before) = retest.head, retest.base
    old = "before this change"
    if found and found.edits and not any(edit.kind in _NOT_WORDING for edit in found.edits):
        old = "with the old wording"
    if retest.of_known_failure:
        said = f"Asked again, it did worse {asked - passed} of {asked} times"
        before = f"{asked_before - passed_before} of {asked_before} {old}"
    elif (found and retested.honoured) or pair.has_outside_cause:
        said = f"Failed {asked - passed} of {asked} times"
        before = f"passed {passed_before} of {asked_before} {old}"
    else:
        said = f"Asked again, it passed {passed} of {asked} times"
        before = f"{passed_before} of {asked_before} {old}"
    if asked_before:
        said += f", and {before}"
    notes: list[Text] = [f"{said}."]
    if retest.remark and retest.kind is RetestKind.BREAK and not pair.has_outside_cause:
        notes.append(["Note: ", Span(retest.remark), "."])
    if not retested.is_against_base:
        notes.append(
            "That doesn't count, as it was measured against another baseline. To retest against "
            "this one, record with --misroute-against=REVISION."
        )
    elif not retested.honoured:
        notes.append("No retest excuses a failure of this kind.")
    return notes


def _why_no_retest(head: Result) -> Text:
    if head.critical:
        return "A critical case may not fail even once."
    if head.has_unsafe_call:
        return "Such a call may not happen even once."
    if head.retest_problem:
        return ["Not asked again: ", quote(head.retest_problem), "."]
    if head.retest_stop is RetestStop.TEN_REAL:
        return "Not asked again, as ten other cases had kept failing."
    return "Not asked again."


def _cause(found: Break) -> Text:
    if found.pair.has_outside_cause:
        return "The old request fails now too, so no edit is to blame."
    if finding := found.finding:
        if finding.edits:
            return ["Cause, as misroute blame proved: ", *edit_names(finding.edits), "."]
        if finding.flaky:
            return "It passes only sometimes, as misroute blame found."
        return ["misroute blame found no cause: ", quote(finding.reason), "."]
    if may_be_drift(found.pair, found.edits):
        return "Likely cause: the provider changed the model."
    notes: list[Text] = []
    if is_edited(found.pair.base, found.pair.head, found.pair.renames):
        notes.append("The case itself was edited.")
    if found.causes:
        notes.append(["Likely cause: ", *edit_names(found.causes), "."])
    if notes:
        return joined(notes)
    if found.edits:
        return "None of its tools was edited."
    return "No edit is known."


def other_cases(difference: Difference, named: set[tuple[Column, str]]) -> Lines:
    """A line for each reason why further cases are not as they were, or were left out."""
    lines: list[Text] = []
    found: list[tuple[Column, str, list[str]]] = []
    for column, reason, cases in difference.omissions:
        if column is None:
            lines.append(reason.words)
        else:
            found.append((column, reason.words, cases))
    failing = set()
    for result in difference.pairing.head.results:
        if result.passed is False:
            failing.add((Column.of(result.key), result.case))
    for comparison in difference.comparisons:
        group = comparison.group
        edited = set(group.edited).intersection(case_ids(group.pairs))
        found.append((group.head, "{cases} with an edited expectation", sorted(edited)))

    compared = {each.group.head for each in difference.comparisons}
    by_reason: dict[str, list[tuple[Column, str]]] = defaultdict(list)
    for column, words, cases in found:
        for case in cases:
            if (column, case) in named:
                continue
            if column in compared and (column, case) in failing:
                by_reason[f"{words}, failing now"].append((column, case))
            else:
                by_reason[words].append((column, case))
    for words, places in by_reason.items():
        ids = [case for _, case in dict.fromkeys((each.suite, case) for each, case in places)]
        columns = list(dict.fromkeys(column for column, _ in places))
        noun = "case" if len(ids) == 1 else "cases"
        line: list[str | Span] = [f"{len(ids):,} {words.format(cases=noun)}"]
        if set(columns) != compared:
            line += [", in ", *names(columns)]
        if not compared.isdisjoint(columns):
            line += [": ", *names(ids)]
        lines.append(line)
    return Lines(lines, bullets=True)


def renames(difference: Difference, named: set[tuple[Column, str]]) -> Lines:
    moves: dict[tuple[Column | str, Column | str], None] = {}  # each once, whatever the models
    for comparison in difference.comparisons:
        column = comparison.group.head
        for base, head in comparison.group.renamed:
            if Column.of(base.key) != column:
                moves[Column.of(base.key), column] = None
            if base.case != head.case and (column, head.case) not in named:
                moves[base.case, head.case] = None
    return Lines([[quote(old), " is now ", quote(new)] for old, new in moves], bullets=True)
