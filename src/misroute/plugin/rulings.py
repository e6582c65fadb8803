"""What pytest makes of a result, and how a failure reads."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from misroute.core.outcomes import Outcome
from misroute.core.results import Result, Sample
from misroute.core.text import count, printable, shorten
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline
from misroute.engine.gate import objection
from misroute.engine.recorder import Mode
from misroute.plugin.options import Options

_WIDEST_VALUE = 600
_MOST_EDITS = 6


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    EXCUSED = "excused"  # an xfail
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Ruling:
    status: Status
    text: str = ""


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


def decide(trial: Trial, result: Result | None, baseline: Baseline, options: Options) -> Ruling:
    if result is None:
        return Ruling(Status.SKIPPED, "not asked, as the run was stopped")
    if result.passed:
        return Ruling(Status.PASSED)
    if result.passed is None:
        return _unscored(trial, result, options)
    why = objection(result, baseline.results.get(result.key))
    if result.variant is not None:
        return Ruling(Status.EXCUSED, f"{result.outcome} (in a variant)")
    if why is None:
        return Ruling(Status.EXCUSED, f"{result.outcome} (known failure)")
    if not options.gate:
        return Ruling(Status.EXCUSED, f"{result.outcome} ({why}; the gate is off)")
    if options.accept and not result.critical:
        return Ruling(Status.EXCUSED, f"{result.outcome} (accepted)")
    return Ruling(Status.FAILED, _misroute(trial, result, why, baseline, options))


def _unscored(trial: Trial, result: Result, options: Options) -> Ruling:
    reason = result.typical_sample.reason if result.typical_sample else None
    lines = (reason or "").splitlines()
    if result.outcome is not Outcome.ERROR:
        if options.skip_stale:
            return Ruling(Status.SKIPPED, f"{result.outcome} recording (--misroute-stale=skip)")
        is_stale = result.outcome is Outcome.STALE
        lead = "The request has changed since it was recorded:" if is_stale else "No recording yet."
        lines = [lead, *lines, f"Run: {options.command('--misroute=record')}"]
    body = [f"  {printable(line)}" for line in lines]
    return Ruling(
        Status.FAILED, "\n".join([printable(f"{trial.case.at}: {result.outcome}"), *body])
    )


def _misroute(trial: Trial, result: Result, why: str, baseline: Baseline, options: Options) -> str:
    sample = result.typical_sample
    assert sample is not None  # a failing result's outcome is one of its samples'
    number = sample.failed_step or 0
    step = trial.steps[number]
    rows = [("prompt", result.prompt)]
    if len(trial.steps) > 1:
        said = f", after the user says: {step.user}" if step.user else ""
        rows.append(("step", f"{number + 1} of {len(trial.steps)}{said}"))
    rows += [("expected", str(step)), ("got", _got(sample))]
    if sample.reason:
        rows.append(("because", sample.reason))
    if len(result.samples) > 1:
        passes = sum(each.outcome is Outcome.PASS for each in result.samples)
        rows.append(("samples", f"{passes} of {len(result.samples)} passed"))
    if edits := baseline.edits_since(result, trial.setup.configuration):
        titles = [edit.title for edit in edits[:_MOST_EDITS]]
        titles += [count(len(edits) - _MOST_EDITS, "more edit")] * (len(edits) > _MOST_EDITS)
        rows.append(("changed", ", ".join(titles)))
    recording = ["--misroute=rerecord"] if options.mode is Mode.LIVE else []
    advice = f"Intended? Run: {options.command(*recording, '--misroute-accept')}"
    if result.critical:
        advice = (
            "A critical case can't be accepted. Mend the tools or the prompt, and record again."
        )
    body = [f"  {label:<9} {printable(shorten(value, _WIDEST_VALUE))}" for label, value in rows]
    return "\n".join(
        [printable(f"{trial.case.at}: {result.outcome} ({why})"), *body, f"  {advice}"]
    )


def _got(sample: Sample) -> str:
    last = sample.steps[-1]
    said = f'the reply "{last.text}"' if last.text else "nothing"
    if not last.calls:
        return f"no call, and {said}" if last.text else said
    calls = ", ".join(map(str, last.calls))
    return f"{calls}, and {said}" if sample.outcome is Outcome.WRONG_REPLY else calls
