"""What `misroute history` says: the trend, the cases that flip most, and then each commit."""

from misroute.core.results import Key
from misroute.core.text import count, shorten
from misroute.diffing.history import Change, Figures, History, Track
from misroute.reports.columns import Column
from misroute.views.model import Block, Chart, Lines, Section, Span, Table, Text, View, left_out
from misroute.views.wording import names, number, percent, quote

_MOST_UNSTEADY = 15
_MOST_NAMES = 3
_LONGEST_SUBJECT = 40


def history_view(history: History) -> View:
    top: list[Block] = [_summary(history), *_charts(history)]
    sections = [Section("", top, essential=True)]
    if history.case is None:
        sections.append(Section("Cases that flip most", _unsteady(history), essential=True))
        sections.append(Section("Commits, newest first", [_commits(history)], essential=True))
    else:
        for track in history.tracks:
            column = str(Column.of(track.key))
            states = _states(track, history.changes)
            sections.append(Section("Commits, newest first", [states], column, essential=True))
    return View("history", _title(history), sections)


def _title(history: History) -> Text:
    if not history.changes:
        return "None of these commits has a new baseline"
    commits = count(len(history.changes), "commit")
    if history.case is not None:
        flips = count(sum(track.flips for track in history.tracks), "time")
        return [quote(history.case), f" flipped {flips} in {commits}"]
    first, last = history.changes[0].figures, history.changes[-1].figures
    if len(history.changes) == 1:
        return f"{percent(_accuracy(last))} of the cases pass, in {commits}"
    return f"From {percent(_accuracy(first))} to {percent(_accuracy(last))} passing, in {commits}"


def _summary(history: History) -> Lines:
    lines: list[Text] = []
    if history.changes:
        first, last = history.changes[0].commit, history.changes[-1].commit
        lines.append(f"From {first.short} ({first.date}) to {last.short} ({last.date}).")
    if history.has_columns:
        lines.append("The figures add up all suites and models.")
    for warning in history.warnings:
        lines.append(Span(warning, "unsure"))
    return Lines(lines)


def _accuracy(figures: Figures) -> float | None:
    if not figures.scored:
        return None
    return figures.passed / figures.scored


def _charts(history: History) -> list[Chart]:
    accuracies, tokens = [], []
    for change in history.changes:
        date, figures = change.commit.date, change.figures
        if figures.scored:
            accuracies.append((date, 100 * figures.passed / figures.scored))
        if figures.tokens_in:
            tokens.append((date, float(figures.tokens_in + figures.tokens_out)))
    return [
        Chart("The cases that pass, commit by commit.", accuracies, is_percent=True),
        Chart("The tokens in and out, commit by commit.", tokens),
    ]


def _unsteady(history: History) -> list[Block]:
    unsteady = history.unsteady
    if not unsteady:
        return [Lines(["No case went from a pass to a failure, or back."])]
    rows: list[list[Text]] = []
    for track in unsteady[:_MOST_UNSTEADY]:
        rows.append([quote(track.key.case), quote(Column.of(track.key)), number(track.flips)])
    notes = ["To follow one of them, add --case ID."]
    if len(unsteady) > _MOST_UNSTEADY:
        notes.insert(0, f"{left_out(len(unsteady) - _MOST_UNSTEADY)}: see --format json")
    return [Table(["case", "model", "flips"], rows, words=2), Lines(notes)]


def _commits(history: History) -> Table:
    rows: list[list[Text]] = []
    for change in reversed(history.changes):
        figures = change.figures
        what = _edits(change)
        what += _flipped(Span("broke", "bad"), change.broken, after=bool(what))
        what += _flipped(
            Span("failed, but not by an edit:", "unsure"), change.excused, after=bool(what)
        )
        what += _flipped(Span("fixed", "good"), change.fixed, after=bool(what))
        passed = f"{figures.passed:,} of {figures.scored:,}"
        accuracy = percent(_accuracy(figures))
        rows.append([*_commit(change), what, passed, accuracy, _tokens(figures)])
    return Table(["date", "commit", "changes", "passed", "accuracy", "tokens"], rows, words=3)


def _states(track: Track, changes: list[Change]) -> Table:
    rows: list[list[Text]] = []
    for state in reversed(track.states):
        change = changes[state.position]
        outcome: list[str | Span] = [state.outcome.value]
        if state.key in change.broken:
            outcome += [", ", Span("broke", "bad")]
        if state.key in change.excused:
            outcome += [", ", Span("not by an edit", "unsure")]
        if state.key in change.fixed:
            outcome += [", ", Span("fixed", "good")]
        if state.key.case != track.key.case:
            outcome += [", as ", quote(state.key.case)]
        called = names(state.called, _MOST_NAMES) or "no call"
        rows.append([*_commit(change), _edits(change), outcome, called, _tokens(state.figures)])
    return Table(["date", "commit", "edits", "outcome", "called", "tokens"], rows, words=5)


def _commit(change: Change) -> list[Text]:
    commit = change.commit
    return [commit.date, [f"{commit.short} ", quote(shorten(commit.subject, _LONGEST_SUBJECT))]]


def _edits(change: Change) -> list[str | Span]:
    return names([edit.title for edit in change.edits], _MOST_NAMES)


def _flipped(verb: Span, keys: list[Key], after: bool) -> list[str | Span]:
    if not keys:
        return []
    cases = list(dict.fromkeys(key.case for key in keys))
    parts = [verb, " ", *names(cases, _MOST_NAMES)]
    if after:
        parts.insert(0, "; ")
    return parts


def _tokens(figures: Figures) -> str:
    return number(figures.tokens_in + figures.tokens_out or None)
