"""The lines at the end of a pytest run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from misroute.core.errors import shown_path
from misroute.core.outcomes import NO_TOOL, Outcome
from misroute.core.results import Key, Result
from misroute.core.text import count
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline
from misroute.engine.recorder import Mode
from misroute.engine.spending import forecast
from misroute.plugin.options import Options

_MOST_NAMES = 8


def accuracy_lines(results: Sequence[Result]) -> Iterator[str]:
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        groups[f"{result.suite} [{result.key.column}]"].append(result)
    width = max(map(len, groups), default=0)
    for name, group in groups.items():
        scored = [result for result in group if result.passed is not None]
        no_tool = [result for result in scored if result.expected_tools == [NO_TOOL]]
        parts = []
        if scored:
            parts.append(f"selection {_share([result.selected for result in scored])}")
            parts.append(f"overall {_share([result.passed for result in scored])}")
        if no_tool:
            parts.append(f"no-tool {sum(bool(each.passed) for each in no_tool)}/{len(no_tool)}")
        if flaky := sum(result.flaky for result in scored):
            parts.append(f"{flaky} flaky")
        if unscored := Counter(result.outcome for result in group if result.passed is None):
            parts.append("not scored: " + ", ".join(f"{n} {name}" for name, n in unscored.items()))
        yield f"{name:<{width}}  {'  '.join(parts)}"


def change_lines(
    results: Sequence[Result], baseline: Baseline, removed: Sequence[Key]
) -> Iterator[str]:
    changes: dict[str, list[Key]] = {"broken": [], "fixed": [], "removed": list(removed)}
    for result in results:
        known = baseline.results.get(result.key)
        if known and result.variant is None and {known.passed, result.passed} == {True, False}:
            changes["fixed" if result.passed else "broken"].append(result.key)
    for change, keys in changes.items():
        if keys:
            names = [f"{key.case}[{key.column}]" for key in keys[:_MOST_NAMES]]
            more = f" and {len(keys) - _MOST_NAMES:,} more" if len(keys) > _MOST_NAMES else ""
            yield f"{len(keys):,} {change}: {', '.join(names)}{more}"


def advice_lines(results: Sequence[Result], baseline: Baseline, options: Options) -> Iterator[str]:
    if any(result.outcome in (Outcome.STALE, Outcome.UNRECORDED) for result in results):
        yield f"To record what is missing or stale: {options.command('--misroute=record')}"
        if not (options.has_ini or options.project.cassettes.exists()):
            yield f"There is no {shown_path(options.project.cassettes)}/. If you recorded from"
            yield "another folder, put an empty pytest.ini there, to make it pytest's rootdir."
        return
    passing = [result.key for result in results if result.passed and result.variant is None]
    if options.accept or options.mode is Mode.LIVE:
        return
    accept = options.command("--misroute-accept")
    if not baseline.results and any(result.passed is not None for result in results):
        yield f"There is no baseline yet. To make this run the baseline: {accept}"
    elif any(key in baseline.results and not baseline.results[key].passed for key in passing):
        yield f"To hold on to what was fixed: {accept}"


def dry_run_lines(trials: Sequence[Trial], options: Options) -> Iterator[str]:
    mode = Mode.RECORD if options.mode is Mode.REPLAY else options.mode
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[f"{trial.key.suite} [{trial.key.column}]"].append(trial)
    total = 0
    for name, group in groups.items():
        spending, rechecks = forecast(group, options.project, mode)
        total += spending.requests
        line = f"{name}  {count(spending.requests, 'request')}"
        line += f"; estimated: {spending.amounts}" if spending.requests else ""
        yield line + (f"; rechecks could add {rechecks:,}" if rechecks else "")
    for trial in trials:
        if trial.problem:
            yield f"{trial.case.at}: {trial.problem}"
    yield f"Dry run: --misroute={mode} would send {count(total, 'request')}. Nothing was sent."


def _share(verdicts: Sequence[bool | None]) -> str:
    right = sum(map(bool, verdicts))
    return f"{right}/{len(verdicts)} ({right / len(verdicts):.1%})"
