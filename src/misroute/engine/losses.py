"""What the baseline protects and a run does not. `reports/lost.py` decides that, as for a diff."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.core.project import suite_name
from misroute.core.results import Report, Result
from misroute.core.text import printable, shorten
from misroute.core.trials import Trial
from misroute.diffing.lost import Heirs, ways_weakened
from misroute.diffing.pairing import Pair
from misroute.engine.baseline import Baseline
from misroute.engine.declared import Declared
from misroute.engine.options import Mode, Options
from misroute.files.disk import read_bytes
from misroute.suites.case_files import files_of
from misroute.suites.finding import find_suites

_WIDEST_VALUE = 600


@dataclass(frozen=True)
class Gap:
    """A failure that no trial can show: a case was removed, or a file is unread."""

    path: Path
    name: str
    error: InputError


def describe_weakening(
    trial: Trial, result: Result, baseline: Baseline, options: Options
) -> str | None:
    """Says how a case that the baseline protects now checks less, if it does."""
    known = baseline.known(result.key)
    if known is None or not known.is_protected or result.variant is not None:
        return None
    renames = baseline.renames_since(result, trial.setup.configuration)
    ways = ways_weakened(Pair(known, result, renames))
    if not ways:
        return None
    lines = [f"{trial.case.at}: weakened ({_name(result)} may check less than in the baseline)"]
    lines += [shorten(way, _WIDEST_VALUE) for way in ways]
    lines.append(_advice(options))
    return "\n  ".join(map(printable, lines))


def removed_cases(
    run: Report, baseline: Baseline, declared: Declared, options: Options
) -> Iterator[Gap]:
    """Yields a gap for each protected case that accepting this run would drop."""
    removed = [each for each in baseline.removed(declared) if each.is_protected]
    removed = [each for each in removed if each.variant is None]
    if not removed:
        return
    results = {result.key: result for result in run.results}
    candidates = []
    undecided = set()  # as a case that may have taken their place has no score in this run
    for alike in baseline.ambiguous:
        for key in alike.head:
            if key in results and results[key].passed is not None:
                candidates.append(results[key])
            else:
                undecided.update(alike.base)
    heirs = Heirs(candidates, Report(True, [], baseline.configurations), run)
    elsewhere = _OtherSuites(baseline, declared, options.project.root)
    for result in removed:
        if result.key in undecided or heirs.claim(result) or elsewhere.may_have(result):
            continue
        name = f"{result.suite}::{result.case}[{result.model}]"
        problem = f"removed (the baseline protects {_name(result)}, and {_gone(result, declared)})"
        prompt = shorten(printable(result.prompt), _WIDEST_VALUE)
        remedy = f"prompt    {prompt}\n  {_advice(options)}"
        error = InputError(f"{shown_path(options.project.baseline)}: {problem}", remedy)
        yield Gap(options.project.baseline, name, error)


class _OtherSuites:
    """The suites that this run left out, to which a case may have moved. None of them is run."""

    def __init__(self, baseline: Baseline, declared: Declared, root: Path) -> None:
        self._texts: dict[str, bytes] = {}
        if not declared.other_suites:
            return
        self._accepted = {(each.suite, each.prompt) for each in baseline.results.values()}
        for path in find_suites(root, everywhere=True):
            if suite_name(path) in declared.other_suites:
                with suppress(InputError):  # which a run of that suite shows
                    files = [path, *files_of(path)]
                    self._texts[suite_name(path)] = b"".join(map(read_bytes, files))

    def may_have(self, removed: Result) -> bool:
        """Whether one of them has gained the case's prompt since the baseline."""
        prompt = removed.prompt.encode(errors="replace")
        for suite, text in self._texts.items():
            if prompt and (suite, removed.prompt) not in self._accepted and prompt in text:
                return True
        return False


def _gone(result: Result, declared: Declared) -> str:
    if result.suite not in declared.labels:
        return f"its suite {result.suite} is gone"
    if result.model not in declared.labels[result.suite]:
        return f"the suite {result.suite} no longer has the model {result.model}"
    return f"the suite {result.suite} no longer has that case"


def _name(result: Result) -> str:
    name = f"{result.case}[{result.model}]"
    if result.critical:
        return f"the critical case {name}"
    return name


def _advice(options: Options) -> str:
    flags = ["--misroute-accept"]
    if options.mode is Mode.LIVE:
        flags.insert(0, "--misroute=rerecord")
    return f"Intended? Run: {options.command(*flags)}"
