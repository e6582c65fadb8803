"""What misroute shows in pytest's terminal: failures, progress and its own section."""

import re
import time
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import pytest

from misroute.core.answers import Outcome
from misroute.core.errors import shown_path
from misroute.core.text import count, printable, word_diff
from misroute.engine.losses import Gap
from misroute.engine.rulings import PIN_HINT
from misroute.engine.runner import Runner

_UNSCORED = tuple(f": {outcome}" for outcome in Outcome if not outcome.scored)
_LINE = re.compile(r" \(line \d+\)")
_CHANGE = re.compile(r"^ *before {4}(.*)\n *now {7}(.*)$", re.MULTILINE)
_CRASH = re.compile(
    r"\s*the application (raised \w+|(exited with status|answered with HTTP) \d+|gave no whole)"
)
_FRAME = re.compile(r'File ".*", line \d+')
_MOST_WARNINGS = 10
INTERVAL = 5.0  # seconds between two lines of progress


class Failure:
    """A failure's text in the form that pytest prints. Its first line serves in summaries."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.reprcrash = _Headline(text.partition("\n")[0])

    def toterminal(self, writer: Any) -> None:
        writer.line(self.reprcrash.message, red=True, bold=True)
        writer.line(self._text.partition("\n")[2])

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class _Headline:
    message: str

    def __str__(self) -> str:
        return self.message


@contextmanager
def repeats_folded(terminal: Any, ours: Container[str]) -> Iterator[list[str]]:
    """While pytest prints failures, hides those that are unscored for a reason already shown.

    They still count as failures, and JUnit files have each in full. Yields notes on what is hidden.
    """
    failed = terminal.stats.get("failed", [])
    everything = list(failed)
    first: dict[str, Any] = {}
    repeats: Counter[str] = Counter()
    failed.clear()
    for report in everything:
        headline, _, reason = str(report.longrepr).partition("\n")
        reason = _gist(reason)
        foldable = report.nodeid in ours and headline.endswith(_UNSCORED)
        if foldable and first.setdefault(reason, report) is not report:
            repeats[reason] += 1
        else:
            failed.append(report)
    notes = []
    for reason, number in repeats.items():
        cases = count(number, "more case")
        notes.append(f"{cases} failed for the same reason as {first[reason].head_line}.")
    try:
        yield notes
    finally:
        failed[:] = everything


def _gist(reason: str) -> str:
    """Returns a reason without line numbers, and without the words around a change.

    Of a crash it keeps the kind and the place, as what was printed differs from case to case.
    """
    if crash := _CRASH.match(reason):
        return "\n".join([crash[0], *_FRAME.findall(reason)[-1:]])
    lines = []
    for line in _CHANGE.sub(_changed_words, _LINE.sub("", reason)).splitlines():
        if line.strip() != PIN_HINT:  # which only an application's cases get
            lines.append(line)
    return "\n".join(lines)


def _changed_words(change: re.Match[str]) -> str:
    return repr([run for run in word_diff(*change.groups()) if run[0] != "same"])


def write_section(terminal: Any, lines: Sequence[str], warnings: Sequence[str]) -> None:
    if lines or warnings:
        terminal.write_sep("=", "misroute")
    for line in lines:
        terminal.write_line(printable(line))
    for warning in warnings[:_MOST_WARNINGS]:
        terminal.write_line(printable(f"warning: {warning}"), yellow=True)
    if len(warnings) > _MOST_WARNINGS:
        terminal.write_line(f"and {count(len(warnings) - _MOST_WARNINGS, 'more warning')}")


class Progress:
    """Prints a whole line now and then, as pytest's dots have the terminal, and CI keeps a log."""

    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._plugins = config.pluginmanager
        self._runner = runner
        self._started = self._shown = time.monotonic()

    def show(self) -> None:
        """Prints a line if it is time for one. They thin out as a run grows long."""
        now = time.monotonic()
        if now - self._shown < min(60.0, max(INTERVAL, (now - self._started) / 6)):
            return
        self.say(self._runner.progress())

    def say(self, line: str) -> None:
        self._shown = time.monotonic()
        terminal = self._plugins.get_plugin("terminalreporter")
        capture = self._plugins.get_plugin("capturemanager")
        if terminal is None:
            return
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            terminal.write(printable(f"\nmisroute: {line}\n", multiline=True), flush=True)


def report_gap(session: pytest.Session, gap: Gap) -> None:
    """Shows a removed case or an unread file as a failed test, also in JUnit files.

    It can't be collected like a test: only a finished run tells a removal from a rename.
    """
    path = shown_path(gap.path, session.config.rootpath)
    name = printable(gap.name)
    nodeid, location = f"{path}::{name}", (path, 0, name)
    hooks = session.config.hook
    session.testscollected += 1
    hooks.pytest_runtest_logstart(nodeid=nodeid, location=location)
    phases: dict[Any, tuple[Any, Any]] = {
        "setup": ("passed", None),
        "call": ("failed", Failure(str(gap.error))),
        "teardown": ("passed", None),
    }
    for when, (outcome, text) in phases.items():
        report = pytest.TestReport(nodeid, location, {}, outcome, text, when)
        hooks.pytest_runtest_logreport(report=report)
    hooks.pytest_runtest_logfinish(nodeid=nodeid, location=location)
