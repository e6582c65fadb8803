"""The one function that rules on a result (green, red, excused or skipped), and its wording."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice

from misroute.cassettes.store import Mode
from misroute.core.answers import Outcome
from misroute.core.results import Result, RetestKind, Sample
from misroute.core.text import count, printable, shorten
from misroute.core.trials import Trial
from misroute.diffing.broken import (
    Renames,
    how_broken,
    is_edited,
    is_incomplete,
    is_itself_edited,
    lost_its_pass,
    may_be_excused,
)
from misroute.diffing.lost import ways_weakened
from misroute.diffing.pairing import Pair
from misroute.engine.baseline import Baseline, is_acceptable
from misroute.engine.options import Options
from misroute.judging.samples import deciding_rule
from misroute.suites.app import CANNOT_STAND_IN

WIDEST_VALUE = 600
PIN_HINT = "If nobody edited that, and it changes from run to run, `pin` it under `app`."
_MOST_EDITS = 6
_MOST_RENAMES = 20


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    EXCUSED = "excused"  # pytest's xfail
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Ruling:
    """What a run makes of a result. Unless it passed, `text` says why."""

    status: Status
    text: str = ""


def rule(trial: Trial, result: Result | None, baseline: Baseline, options: Options) -> Ruling:
    """Rules on the outcome first. A case that was weakened is red whatever its outcome."""
    if result is None:
        return Ruling(Status.SKIPPED, "not asked, as the run was stopped")
    if result.draft:
        return _rule_on_draft(result)
    ruling = _rule_on_outcome(trial, result, baseline, options)
    if ruling.status is Status.SKIPPED or options.accept or not options.gate:
        return ruling
    weakening = _describe_weakening(trial, result, baseline, options)
    if weakening is None:
        return ruling
    if ruling.status is not Status.FAILED:
        return Ruling(Status.FAILED, weakening)
    if result.passed is None:  # it has to be recorded before it can be accepted
        return ruling
    return Ruling(Status.FAILED, f"{ruling.text}\n{weakening}")


def _rule_on_draft(result: Result) -> Ruling:
    """A draft is never red. If the baseline protects its case, `removed_cases` finds that loss."""
    if result.passed:
        return Ruling(Status.PASSED)
    if result.outcome in (Outcome.STALE, Outcome.UNRECORDED):
        return Ruling(Status.SKIPPED, f"{result.outcome} (a draft)")
    return Ruling(Status.EXCUSED, f"{result.outcome} (a draft)")


def _rule_on_outcome(trial: Trial, result: Result, baseline: Baseline, options: Options) -> Ruling:
    """A pass is green, and no score is red. A failure is red if the gate objects to it."""
    if result.passed:
        return Ruling(Status.PASSED)
    if result.passed is None:
        if options.skip_stale and result.outcome is not Outcome.ERROR:
            return Ruling(Status.SKIPPED, f"{result.outcome} recording (--misroute-stale=skip)")
        return Ruling(Status.FAILED, _describe_unscored(trial, result, baseline, options))
    if result.variant is not None:
        return Ruling(Status.EXCUSED, f"{result.outcome} (in a variant)")
    renames = baseline.renames_since(result, trial.setup.configuration)
    why = objection(result, baseline.known_under(result, trial.setup.configuration), renames)
    if why is None and result.retest and result.retest.excuses:
        return Ruling(Status.EXCUSED, f"{result.outcome}, but in a retest it {result.retest}")
    if why is None:
        return Ruling(Status.EXCUSED, f"{result.outcome} (known failure)")
    if not options.gate:
        return Ruling(Status.EXCUSED, f"{result.outcome} ({why}; --misroute-gate=off)")
    if options.accept and is_acceptable(result):
        return Ruling(Status.EXCUSED, f"{result.outcome} (accepted)")
    return Ruling(Status.FAILED, _describe_misroute(trial, result, why, baseline, options))


def objection(result: Result, known: Result | None, renames: Renames | None = None) -> str | None:
    """The gate: says why a failing result stops the run, or None for a known failure or chance.

    `known` is the baseline's result for the same case, if it has one.
    """
    renames = renames or {}
    if result.critical:
        return "critical"
    if is_incomplete(result):
        return "the model changed, and it has no retest yet"
    if result.retest and result.retest.kind is RetestKind.FIRST and result.is_protected:
        return None
    if known is None or known.passed is None:
        return "not in the baseline"
    if not lost_its_pass(known, result) and is_itself_edited(known, result, renames):
        return "edited since the baseline"
    if _is_chance(result, known, renames):
        return None
    return how_broken(known, result, renames)


def _is_chance(result: Result, known: Result, renames: Renames) -> bool:
    """Whether a retest excuses the failure, even one against the baseline of another revision."""
    if not (result.retest and result.retest.excuses and may_be_excused(known, result, renames)):
        return False
    return result.is_protected or not lost_its_pass(known, result)


def _describe_unscored(trial: Trial, result: Result, baseline: Baseline, options: Options) -> str:
    if trial.problem and (renamed := _unfollowed_renames(trial, result, baseline, options)):
        return _indented(f"{trial.case.at}: {result.outcome}", renamed)
    sample = result.typical_sample
    if sample and sample.reason and CANNOT_STAND_IN in sample.reason:  # no recording mends that
        return _indented(f"{trial.case.at}: {result.outcome}", sample.reason.splitlines())
    lines = []
    if result.outcome is Outcome.STALE:
        lines.append("The request has changed since it was recorded:")
    elif result.outcome is Outcome.UNRECORDED:
        lines.append("No recording yet.")
    if sample and sample.reason:
        lines += sample.reason.splitlines()
    if result.outcome is Outcome.STALE and (trial.setup.frame or trial.setup.asks_nothing):
        lines.append(PIN_HINT)
    if result.outcome is not Outcome.ERROR:
        lines.append(f"Run: {options.command('--misroute=record')}")
    return _indented(f"{trial.case.at}: {result.outcome}", lines)


def _unfollowed_renames(
    trial: Trial, result: Result, baseline: Baseline, options: Options
) -> list[str]:
    """Says which tools were renamed, if the case names one as it was. Else returns nothing.

    All such cases get the same words, so that the terminal shows them once.
    """
    renames = baseline.renames_since(result, trial.setup.configuration)
    named: set[str] = set()
    for step in trial.steps:
        named.update(pattern.tool for pattern in step.patterns)
    if named.isdisjoint(renames.values()):
        return []
    lines = []
    for new, old in islice(renames.items(), _MOST_RENAMES):
        lines.append(f"there is no tool `{old}`: it seems to have been renamed to `{new}`.")
    if len(renames) > _MOST_RENAMES:
        lines.append(f"`misroute diff --all` lists all {len(renames):,} renamed tools.")
    command = options.command("--misroute=record")
    lines.append(f"Replace the old name with the new one in your cases, and then run: {command}")
    return lines


def _describe_misroute(
    trial: Trial, result: Result, why: str, baseline: Baseline, options: Options
) -> str:
    """`why` is the gate's objection."""
    lines = []
    for label, value in _rows(trial, result, baseline):
        lines.append(f"{label:<9} {shorten(value, WIDEST_VALUE)}")
    lines.append(_advice(result, options))
    return _indented(f"{trial.case.at}: {result.outcome} ({why})", lines)


def _rows(trial: Trial, result: Result, baseline: Baseline) -> list[tuple[str, str]]:
    sample = result.typical_sample
    assert sample is not None  # a failing result's outcome is one of its samples'
    number = sample.failed_step or 0
    step = trial.steps[number]
    rows = [("prompt", result.prompt)]
    if len(trial.steps) > 1:
        position = f"{number + 1} of {len(trial.steps)}"
        if step.user:
            position += f", after the user says: {step.user}"
        rows.append(("step", position))
    rows.append(("expected", str(step)))
    rows.append(("got", describe_answer(sample)))
    for answer in sample.side:
        if answer.text:
            rows.append(("side", answer.text))
    if hosted := _gathered(turn.hosted for turn in sample.steps):
        rows.append(("hosted", hosted))
    if found := _gathered(turn.found for turn in sample.steps):
        rows.append(("found", found))
    if sample.reason:
        rows.append(("because", sample.reason))
    if len(result.samples) > 1:
        passes = sum(each.outcome is Outcome.PASS for each in result.samples)
        rows.append(("samples", f"{passes} of {len(result.samples)} passed"))
    if decider := deciding_rule(trial.case, result.samples):
        rows.append(("rule", decider))
    if edits := baseline.edits_since(result, trial.setup.configuration):
        titles = [edit.title for edit in edits[:_MOST_EDITS]]
        if len(edits) > _MOST_EDITS:
            titles.append(count(len(edits) - _MOST_EDITS, "more edit"))
        rows.append(("changed", ", ".join(titles)))
    elif _passed_as_it_is(result, baseline):
        rows.append(("changed", _nothing_changed(trial)))
    if retest := result.retest or result.retest_problem:
        rows.append(("retest", str(retest)))
    return rows


def _gathered(lists: Iterator[list[str]]) -> str:
    return ", ".join(dict.fromkeys(chain.from_iterable(lists)))


def _passed_as_it_is(result: Result, baseline: Baseline) -> bool:
    """Returns whether the very same case passed in the baseline, under the same configuration."""
    known = baseline.known(result.key)
    if known is None or not known.passed or known.configuration != result.configuration:
        return False
    return not is_edited(known, result, {})


def _nothing_changed(trial: Trial) -> str:
    text = (
        "no tool, system prompt or model changed, so the answer was recorded anew, "
        "or is read more strictly than when it was accepted"
    )
    if trial.setup.filter:
        text += ", or the filter's code offers other tools"
    return text


def describe_answer(sample: Sample) -> str:
    if not sample.steps or not sample.steps[-1].asked:
        return "no call, as the application offered no tools"
    last = sample.steps[-1]
    said = f'the reply "{last.text}"' if last.text else "nothing"
    if last.calls:
        calls = ", ".join(map(str, last.calls))
        if sample.outcome is Outcome.WRONG_REPLY:
            return f"{calls}, and {said}"
        return calls
    if last.text:
        return f"no call, and {said}"
    return said


def _advice(result: Result, options: Options) -> str:
    if result.critical:
        return "A critical case can't be accepted. Mend the tools or the prompt, and record again."
    if result.retest_stop and options.mode is not Mode.LIVE:
        command = options.command("--misroute=record", "--misroute-accept")
        return f"Mend it, or finish its retest and keep it as a known failure: {command}"
    return f"Mend it, or keep it as a known failure: {_accept_command(options)}"


def how_to_accept(options: Options) -> str:
    return f"Intended? Run: {_accept_command(options)}"


def _accept_command(options: Options) -> str:
    flags = ["--misroute-accept"]
    if options.mode is Mode.LIVE:
        flags.insert(0, "--misroute=rerecord")
    return options.command(*flags)


def _indented(headline: str, lines: list[str]) -> str:
    return "\n  ".join(map(printable, [headline, *lines]))


def _describe_weakening(
    trial: Trial, result: Result, baseline: Baseline, options: Options
) -> str | None:
    """Says how a case now checks less than in the baseline, if it does."""
    known = baseline.known(result.key)
    if known is None or known.passed is None or result.variant is not None:
        return None
    renames = baseline.renames_since(result, trial.setup.configuration)
    pair = Pair(known, result, renames)
    if before := baseline.configurations.get(known.configuration):
        pair.configurations = (before, trial.setup.configuration)
    ways = ways_weakened(pair)
    if not ways:
        return None
    lines = [f"{trial.case.at}: weakened ({case_name(result)} may check less than in the baseline)"]
    lines += [shorten(way, WIDEST_VALUE) for way in ways]
    lines.append(how_to_accept(options))
    return "\n  ".join(map(printable, lines))


def case_name(result: Result) -> str:
    name = f"{result.case}[{result.model}]"
    if result.critical:
        return f"the critical case {name}"
    return name
