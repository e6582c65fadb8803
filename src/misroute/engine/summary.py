"""The lines at the end of a run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from misroute.cassettes.store import Mode
from misroute.client.budget import Budget
from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.errors import InputError, shown_path
from misroute.core.results import Key, Report, Result, RetestStop
from misroute.core.text import count, listing, printable, shorten
from misroute.diffing.broken import how_broken, is_fixed, is_incomplete, is_outside
from misroute.diffing.comparison import find_model_change
from misroute.diffing.pairing import Pair
from misroute.engine.baseline import Baseline, Declared
from misroute.engine.options import Options
from misroute.engine.rulings import WIDEST_VALUE, describe_answer, objection
from misroute.reports.drafts import disputed_first, guards_nothing, tally_line

_MOST_NAMES = 8
_MOST_RETESTS = 20
_SKIPS = (RetestStop.TEN_REAL, RetestStop.TEN_OUTSIDE)


def accuracy_lines(results: Sequence[Result]) -> Iterator[str]:
    """One line for each suite, model and variant."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        groups[heading(result.key)].append(result)
    width = max(map(len, groups), default=0)
    for name, group in groups.items():
        yield f"{name:<{width}}  {'  '.join(_figures(group))}"


def draft_lines(run: Report, declared: Declared, options: Options) -> Iterator[str]:
    """How the drafts did. pytest shows no reason for a test that is not red, so this does."""
    if not run.drafts:
        return
    guarded = {key.suite for key in declared.confirmed}
    for suite in sorted({result.suite for result in run.drafts} - guarded):
        yield guards_nothing(suite)
    yield tally_line(run.drafts)
    findings: dict[str, Result] = {}  # the first draft of each
    for result in disputed_first(run.drafts):
        sample = result.typical_sample
        if sample is None or result.variant is not None:
            continue
        if result.passed is False:
            expected = result.expected[sample.failed_step or 0]
            findings.setdefault(f"expected {expected}, got {describe_answer(sample)}", result)
        elif result.outcome is Outcome.ERROR:
            findings.setdefault(f"error: {sample.reason}", result)
    for finding, result in islice(findings.items(), _MOST_NAMES):
        yield f"  {result.location}: {case_names([result.key])}: {shorten(finding, WIDEST_VALUE)}"
    if sum(not result.passed for result in run.drafts) > min(len(findings), _MOST_NAMES) > 0:
        yield "  `misroute report` lists them all."
    if any(map(_needs_recording, run.drafts)) and not any(map(_needs_recording, run.results)):
        yield f"To record the drafts: {options.command('--misroute=record')}"


def change_lines(
    run: Report, baseline: Baseline, declared: Declared, removed: Sequence[Result]
) -> Iterator[str]:
    """The cases that broke, were fixed or were removed since the baseline, and a new model."""
    pairs = []
    changes: dict[str, list[Key]] = {"broken": [], "outside": [], "incomplete": [], "fixed": []}
    changes["removed"] = [each.key for each in removed if not declared.draft_of(each)]
    changes["made a draft"] = [each.key for each in removed if declared.draft_of(each)]
    for result in run.results:
        known = baseline.known(result.key)
        if known is None or known.passed is None or result.variant is not None:
            continue
        pairs.append(Pair(known, result))
        if result.passed is False:
            renames = baseline.renames_since(result, run.configurations[result.configuration])
            if is_incomplete(result):
                changes["incomplete"].append(result.key)
            elif is_outside(known, result, renames):
                changes["outside"].append(result.key)
            elif _is_broken(result, known, run, baseline):
                changes["broken"].append(result.key)
        elif is_fixed(known, result):
            changes["fixed"].append(result.key)
    for change, keys in changes.items():
        if keys:
            yield f"{len(keys):,} {change}: {case_names(keys)}"
    has_failures = changes["broken"] or changes["outside"] or changes["incomplete"]
    if has_failures and (served := find_model_change(pairs)):
        old, new = listing(list(served.before)), listing(list(served.after))
        yield printable(f"The model changed: answers came from {old}, and now from {new}.")


def retest_lines(results: Sequence[Result], baseline: Baseline) -> Iterator[str]:
    """The summary's lines on the retests that the baseline doesn't hold yet, the red ones first."""
    several_models = len({result.model for result in results}) > 1
    retested = []
    for result in results:
        known = baseline.known(result.key)
        if result.retest and not (known and known.retest == result.retest):
            retested.append(result)
    retested.sort(key=lambda result: bool(result.passed or result.is_protected))
    if retested:
        yield f"Retested {count(len(retested), 'case')}:"
    for result in retested[:_MOST_RETESTS]:
        name = f"{result.case}[{result.model}]" if several_models else result.case
        yield f"  {name}: {result.retest}"
    if len(retested) > _MOST_RETESTS:
        yield f"  and {len(retested) - _MOST_RETESTS:,} more, which `misroute diff` lists"
    skips = Counter(each.retest_problem for each in results if each.retest_stop in _SKIPS)
    for why, cases in skips.items():
        yield f"{count(cases, 'retest')} {why}."


def reuse_lines(reused: int, mode: Mode) -> Iterator[str]:
    """What there is to say of the answers that were found outside their own cassette."""
    if reused and mode is Mode.REPLAY:
        answers = count(reused, "missing answer")
        yield f"Other cassettes hold {answers}, which recording copies without a request."
    elif reused:
        answers = count(reused, "answer")
        yield f"Reused {answers} from other cassettes or earlier runs, without a request."


def over_budget(budget: Budget, options: Options) -> InputError:
    """What a run that --misroute-max-cost has stopped spent, and how to go on."""
    command = options.command_to_go_on(Mode.RECORD, has_limit=False)
    remedy = f"Its answers are kept. To buy only the rest: {command}"
    if options.mode is Mode.RERECORD:
        remedy = f"The other cases keep their old recordings. To add what is missing: {command}"
    elif options.mode is Mode.LIVE:
        remedy = "A live run keeps no answer. Raise the limit, or select fewer cases."
    return InputError(f"{budget.why_stopped('--misroute-max-cost')}.", remedy)


def advice_lines(run: Report, baseline: Baseline, options: Options) -> Iterator[str]:
    results = run.results
    if any(map(_needs_recording, results)):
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


def _needs_recording(result: Result) -> bool:
    return result.outcome in (Outcome.STALE, Outcome.UNRECORDED)


def heading(key: Key) -> str:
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
    configuration = run.configurations[result.configuration]
    renames = baseline.renames_since(result, configuration)
    known = baseline.known_under(result, configuration) or known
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
    return is_fixed(known, result)


def coverage_lines(report: Report, in_app: Collection[Key]) -> Iterator[str]:
    """Says how much of the applications' cases was their own work. `in_app` ran through them."""
    cases = through = spared = built = fixed = 0
    replaced = set()
    for result in report.all_results:
        configuration = report.configurations[result.configuration]
        if configuration.frame is None and configuration.side is None:
            continue
        cases += 1
        if result.key in in_app:
            through += 1
        elif result.passed is not None:
            spared += 1
        for sample in result.samples:
            built += sum(turn.built for turn in sample.steps)
            fixed += sum(answer.fixed for answer in sample.side)
        for request in [configuration, *configuration.agents.values(), *(configuration.side or [])]:
            if request.app_model:
                replaced.add(f"{request.app_model} with {request.model['model']}")
    if not cases:
        return
    model = "no label replaced its model"
    if replaced:
        model = f"a label replaced its model {', '.join(sorted(replaced))}"
    ran = f"{through:,} of {count(cases, 'case')} ran through the application"
    if spared:
        ran += f", and {spared:,} reused its requests (`saved` or `per_case: false`)"
    yield (
        f"Covered: {ran}; "
        f"{count(built, 'turn')} built; {count(fixed, 'side request')} got a fixed `reply`; "
        f"{model}."
    )
