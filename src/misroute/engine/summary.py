"""The lines at the end of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.errors import shown_path
from misroute.core.results import Key, Report, Result
from misroute.core.text import count
from misroute.core.trials import Trial
from misroute.diffing.broken import how_broken
from misroute.engine.baseline import Baseline
from misroute.engine.forecast import Forecast
from misroute.engine.gate import objection
from misroute.engine.options import Mode, Options

_MOST_NAMES = 8


def accuracy_lines(results: Sequence[Result]) -> Iterator[str]:
    """One line for each suite, model and variant."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        groups[_heading(result.key)].append(result)
    width = max(map(len, groups), default=0)
    for name, group in groups.items():
        yield f"{name:<{width}}  {'  '.join(_figures(group))}"


def change_lines(run: Report, baseline: Baseline, removed: Sequence[Key]) -> Iterator[str]:
    """The cases that broke, were fixed or were removed since the baseline."""
    changes: dict[str, list[Key]] = {"broken": [], "fixed": [], "removed": list(removed)}
    for result in run.results:
        known = baseline.known(result.key)
        if known is None or known.passed is None or result.variant is not None:
            continue
        if result.passed is False and _is_broken(result, known, run, baseline):
            changes["broken"].append(result.key)
        elif result.passed and known.passed is False:
            changes["fixed"].append(result.key)
    for change, keys in changes.items():
        if keys:
            yield f"{len(keys):,} {change}: {case_names(keys)}"


def advice_lines(run: Report, baseline: Baseline, options: Options) -> Iterator[str]:
    results = run.results
    if any(result.outcome in (Outcome.STALE, Outcome.UNRECORDED) for result in results):
        yield f"To record what is missing or stale: {options.command('--misroute=record')}"
        if not (options.has_ini or options.project.cassettes.exists()):
            yield f"There is no {shown_path(options.project.cassettes)}/. If you recorded from"
            yield "another folder, put an empty pytest.ini there, to make it pytest's rootdir."
        return
    if options.accept or options.mode is Mode.LIVE:
        return
    has_broken = any(_broke_after_an_edit(result, run, baseline) for result in results)
    if has_broken and options.report is None:
        yield "`misroute diff` shows the edits, and `misroute blame` finds the one that did it."
    accept = options.command("--misroute-accept")
    if not baseline.results and any(result.passed is not None for result in results):
        yield f"There is no baseline yet. To make this run the baseline: {accept}"
    elif any(_is_fixed(result, baseline) for result in results):
        yield f"To hold on to what was fixed: {accept}"


def dry_run_lines(trials: Sequence[Trial], options: Options) -> Iterator[str]:
    mode = Mode.RECORD if options.mode is Mode.REPLAY else options.mode
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[_heading(trial.key)].append(trial)
    total = 0
    forecast = Forecast(options.project, mode)
    for name, group in groups.items():
        estimate = forecast.estimate(group)
        spending = estimate.spending
        total += spending.requests
        line = f"{name}  {count(spending.requests, 'request')}"
        if spending.requests:
            line += f"; estimated: {spending.amounts}"
        if estimate.rechecks:
            line += f"; rechecks could add {estimate.rechecks:,}"
        if estimate.reused:
            line += f"; {count(estimate.reused, 'recorded answer')} reused"
        yield line
    forecast.close()
    for trial in trials:
        if trial.problem:
            yield f"{trial.case.at}: {trial.problem}"
    yield f"Dry run: --misroute={mode} would send {count(total, 'request')}. Nothing was sent."


def _heading(key: Key) -> str:
    return f"{key.suite} [{key.column}]"


def _figures(results: Sequence[Result]) -> Iterator[str]:
    tally: Counter[str] = Counter()
    unscored: Counter[Outcome] = Counter()
    for result in results:
        if result.passed is None:
            unscored[result.outcome] += 1
            continue
        tally["scored"] += 1
        tally["selected"] += bool(result.selected)
        tally["passed"] += result.passed
        tally["flaky"] += result.flaky
        if result.expected_tools == [NO_TOOL]:
            tally["no tool"] += 1
            tally["no tool passed"] += result.passed
    if tally["scored"]:
        yield f"selection {_share(tally['selected'], tally['scored'])}"
        yield f"overall {_share(tally['passed'], tally['scored'])}"
    if tally["no tool"]:
        yield f"no-tool {tally['no tool passed']}/{tally['no tool']}"
    if tally["flaky"]:
        yield f"{tally['flaky']} flaky"
    if unscored:
        yield "not scored: " + ", ".join(f"{n} {name}" for name, n in unscored.items())


def _share(right: int, total: int) -> str:
    return f"{right}/{total} ({right / total:.1%})"


def case_names(keys: Sequence[Key]) -> str:
    names = ", ".join(f"{key.case}[{key.column}]" for key in keys[:_MOST_NAMES])
    if len(keys) > _MOST_NAMES:
        names += f" and {len(keys) - _MOST_NAMES:,} more"
    return names


def _is_broken(result: Result, known: Result, run: Report, baseline: Baseline) -> bool:
    """Whether a failure is worse than the baseline's result, and the gate does not excuse it."""
    renames = baseline.renames_since(result, run.configurations[result.configuration])
    if objection(result, known, renames) is None:
        return False
    return how_broken(known, result, renames) is not None


def _broke_after_an_edit(result: Result, run: Report, baseline: Baseline) -> bool:
    known = baseline.known(result.key)
    if known is None or result.passed is not False or result.variant is not None:
        return False
    if not known.is_protected or known.configuration == result.configuration:
        return False
    return _is_broken(result, known, run, baseline)


def _is_fixed(result: Result, baseline: Baseline) -> bool:
    known = baseline.known(result.key)
    if known is None or result.variant is not None:
        return False
    return bool(result.passed) and not known.passed
