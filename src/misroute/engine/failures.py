"""How a failure reads: what happened, where, and what to do next."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from misroute.core.answers import Outcome
from misroute.core.results import Result, Sample
from misroute.core.text import count, printable, shorten
from misroute.core.trials import Trial
from misroute.diffing.broken import is_edited
from misroute.engine.baseline import Baseline
from misroute.engine.options import Mode, Options
from misroute.judging.samples import deciding_rule

_WIDEST_VALUE = 600
_MOST_EDITS = 6
_MOST_RETESTS = 20
_MOST_RENAMES = 20


def describe_unscored(trial: Trial, result: Result, baseline: Baseline, options: Options) -> str:
    if trial.problem and (renamed := _unfollowed_renames(trial, result, baseline, options)):
        return _indented(f"{trial.case.at}: {result.outcome}", renamed)
    lines = []
    if result.outcome is Outcome.STALE:
        lines.append("The request has changed since it was recorded:")
    elif result.outcome is Outcome.UNRECORDED:
        lines.append("No recording yet.")
    sample = result.typical_sample
    if sample and sample.reason:
        lines += sample.reason.splitlines()
    if result.outcome is Outcome.STALE and trial.setup.frame is not None:
        lines.append("If nobody edited that, and it changes from run to run, `pin` it under `app`.")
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


def describe_misroute(
    trial: Trial, result: Result, why: str, baseline: Baseline, options: Options
) -> str:
    """`why` is the gate's objection."""
    lines = []
    for label, value in _rows(trial, result, baseline):
        lines.append(f"{label:<9} {shorten(value, _WIDEST_VALUE)}")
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
    rows.append(("got", _got(sample)))
    if hosted := _gathered(turn.hosted for turn in sample.steps):
        rows.append(("hosted", hosted))
    if found := _gathered(turn.found for turn in sample.steps):
        rows.append(("found", found))
    if sample.reason:
        rows.append(("because", sample.reason))
    if len(result.samples) > 1:
        passes = sum(each.outcome is Outcome.PASS for each in result.samples)
        rows.append(("samples", f"{passes} of {len(result.samples)} passed"))
    if rule := deciding_rule(trial.case, result.samples):
        rows.append(("rule", rule))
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
        "nothing in the configuration changed, so the answer was recorded anew, "
        "or is read more strictly than when it was accepted"
    )
    if trial.setup.filter:
        text += ", or the filter's code offers other tools"
    return text


def retest_lines(results: Sequence[Result], baseline: Baseline) -> Iterator[str]:
    """The summary's lines on the retests that the baseline doesn't hold yet, the red ones first."""
    several_models = len({result.model for result in results}) > 1
    retested = []
    for result in results:
        known = baseline.known(result.key)
        if result.retest and not (known and known.retest == result.retest):
            retested.append(result)
    retested.sort(key=lambda result: bool(result.retest and result.retest.excuses))
    if retested:
        yield f"Retested {count(len(retested), 'case')}:"
    for result in retested[:_MOST_RETESTS]:
        name = f"{result.case}[{result.model}]" if several_models else result.case
        yield f"  {name}: {result.retest}"
    if len(retested) > _MOST_RETESTS:
        yield f"  and {len(retested) - _MOST_RETESTS:,} more, which `misroute diff` lists"


def _got(sample: Sample) -> str:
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
    flags = ["--misroute-accept"]
    if options.mode is Mode.LIVE:
        flags.insert(0, "--misroute=rerecord")
    return f"Intended? Run: {options.command(*flags)}"


def _indented(headline: str, lines: list[str]) -> str:
    return "\n  ".join(map(printable, [headline, *lines]))
