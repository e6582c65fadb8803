"""The lines at the end of a run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

from misroute.cassettes.store import Mode
from misroute.client.budget import Budget
from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.edits import Edit
from misroute.core.errors import InputError, shown_path
from misroute.core.results import Key, Report, Result, RetestStop
from misroute.core.text import count, listing, one_line, printable, shorten
from misroute.diffing.broken import how_broken, is_fixed, is_incomplete, is_outside
from misroute.diffing.comparison import find_model_change
from misroute.diffing.pairing import Pair
from misroute.engine.baseline import Baseline, Declared
from misroute.engine.options import Options
from misroute.engine.rulings import WIDEST_VALUE, describe_answer, objection
from misroute.reports.coverage import new_tools_without_case
from misroute.reports.drafts import disputed_first, guards_nothing, tally_line

_MOST_NAMES = 8
_MOST_RETESTS = 20
_WIDEST_DRAFT = 50  # characters of what it expects, and of what it got
_SKIPS = (RetestStop.TEN_REAL, RetestStop.TEN_OUTSIDE)
_NO_ANSWER = {Outcome.STALE: "stale", Outcome.UNRECORDED: "not recorded"}
_CHANGES = {
    "broken": "broke",
    "outside": "failed, but not because of an edit",
    "incomplete": "failed after the model changed, with no retest yet",
    "fixed": "got fixed",
    "removed": "got deleted",
    "drafted": "went back to being a draft",
    "retested": "got a retest",
}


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
            expected = one_line(result.expected[sample.failed_step or 0], _WIDEST_DRAFT)
            got = one_line(describe_answer(sample), _WIDEST_DRAFT)
            findings.setdefault(f"expected {expected}, got {got}", result)
        elif result.outcome is Outcome.ERROR:
            findings.setdefault(f"error: {shorten(sample.reason or '', WIDEST_VALUE)}", result)
    for finding, result in islice(findings.items(), _MOST_NAMES):
        yield f"  {result.location}: {case_names([result.key])}: {finding}"
    if sum(not result.passed for result in run.drafts) > min(len(findings), _MOST_NAMES) > 0:
        yield "  `misroute report` lists them all."
    if any(map(_needs_recording, run.drafts)) and not any(map(_needs_recording, run.results)):
        yield f"To record the drafts: {options.command('--misroute=record')}"


def change_lines(
    run: Report, baseline: Baseline, declared: Declared, removed: Sequence[Result]
) -> Iterator[str]:
    """What became of cases since the baseline. Each is named once, with its retest."""
    pairs = []
    changes: dict[str, list[Result]] = {change: [] for change in _CHANGES}
    for result in removed:
        changes["drafted" if declared.draft_of(result) else "removed"].append(result)
    for result in run.results:
        known = baseline.known(result.key)
        change = None
        if known and known.passed is not None and result.variant is None:
            pairs.append(Pair(known, result))
            change = _change(result, known, run, baseline)
        if change or _has_new_retest(result, baseline):
            changes[change or "retested"].append(result)
    for change, results in changes.items():
        if results:
            yield from _named_cases(_CHANGES[change], results, baseline)
    skips = Counter(each.retest_problem for each in run.results if each.retest_stop in _SKIPS)
    for why, cases in skips.items():
        yield f"{count(cases, 'retest')} {why}."
    has_failures = changes["broken"] or changes["outside"] or changes["incomplete"]
    if has_failures and (served := find_model_change(pairs)):
        old, new = listing(list(served.before)), listing(list(served.after))
        yield printable(f"The model changed: answers came from {old}, and now from {new}.")


def _change(result: Result, known: Result, run: Report, baseline: Baseline) -> str | None:
    if is_fixed(known, result):
        return "fixed"
    if result.passed is not False:
        return None
    renames = baseline.renames_since(result, run.configurations[result.configuration])
    if is_incomplete(result):
        return "incomplete"
    if is_outside(known, result, renames):
        return "outside"
    if _is_broken(result, known, run, baseline):
        return "broken"
    return None


def _has_new_retest(result: Result, baseline: Baseline) -> bool:
    known = baseline.known(result.key)
    return result.retest is not None and not (known and known.retest == result.retest)


def _named_cases(change: str, results: Sequence[Result], baseline: Baseline) -> Iterator[str]:
    """Names the cases in one line, or in a line each if there are retests to tell of."""
    cases = {(result.suite, result.case) for result in results}  # as `diff` counts them
    lead = f"{count(len(cases), 'case')} {change}:"
    if not any(_has_new_retest(result, baseline) for result in results):
        yield f"{lead} {case_names([result.key for result in results])}"
        return
    yield lead
    for result in results[:_MOST_RETESTS]:
        line = f"  {case_names([result.key])}"
        if _has_new_retest(result, baseline):
            line += f": {result.retest}"
        yield line
    if len(results) > _MOST_RETESTS:
        yield f"  and {len(results) - _MOST_RETESTS:,} more, which `misroute diff` lists"


def new_tool_lines(run: Report, baseline: Baseline, declared: Declared) -> Iterator[str]:
    """Names the tools that are new since the baseline, and that no case of their suite expects."""
    edits = _edits_by_suite(run.results, run, baseline)
    for suite in sorted(edits):
        trials = [each for each in declared.trials if each.key.suite == suite]
        confirmed = [each for each in trials if not each.case.draft]
        if tools := new_tools_without_case(edits[suite], confirmed):
            new = "tool" if len(tools) == 1 else "tools"
            names = listing(tools, _MOST_NAMES)
            yield f"No case of {suite} covers the new {new} {names}. Try `misroute generate`."


def _edits_by_suite(
    results: Sequence[Result], run: Report, baseline: Baseline
) -> dict[str, list[Edit]]:
    """The edits since the baseline that these results met, other than those of variants."""
    edits: dict[str, list[Edit]] = defaultdict(list)
    seen = set()
    for result in results:
        known = baseline.known(result.key)
        if known is None or result.variant is not None:
            continue
        sides = (result.suite, known.configuration, result.configuration)
        if sides not in seen and known.configuration != result.configuration:
            seen.add(sides)
            configuration = run.configurations[result.configuration]
            edits[result.suite] += baseline.edits_since(result, configuration)
    return edits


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
        yield from _stale_lines(run, baseline)
        yield f"To record, someone with a key runs: {options.command('--misroute=record')}"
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


def _stale_lines(run: Report, baseline: Baseline) -> Iterator[str]:
    """Says what was edited, and how many cases need a new answer before they can be judged."""
    stale = [result for result in run.results if result.outcome is Outcome.STALE]
    edits = chain.from_iterable(_edits_by_suite(stale, run, baseline).values())
    if titles := list(dict.fromkeys(edit.title for edit in edits)):
        yield f"Edits since the baseline: {listing(titles)}."
    if stale:
        verb = "is" if len(stale) == 1 else "are"
        yield f"{count(len(stale), 'recording')} {verb} stale: the model has to be asked again."


def _needs_recording(result: Result) -> bool:
    return result.outcome in (Outcome.STALE, Outcome.UNRECORDED)


def heading(key: Key) -> str:
    return f"{key.suite} [{key.column}]"


def _figures(results: Sequence[Result]) -> Iterator[str]:
    judged = [result for result in results if result.passed is not None]
    if judged:
        yield f"passed {_share(sum(bool(each.passed) for each in judged), len(judged))}"
        yield f"right tool {_share(sum(bool(each.selected) for each in judged), len(judged))}"
    if no_tool := [result for result in judged if result.expected_tools == [NO_TOOL]]:
        yield f"no_tool {sum(bool(each.passed) for each in no_tool)}/{len(no_tool)}"
    if flaky := sum(result.flaky for result in judged):
        yield f"{flaky:,} passed only sometimes"
    others = Counter(result.outcome for result in results if result.passed is None)
    for outcome, cases in others.items():
        yield f"{cases:,} {_NO_ANSWER.get(outcome, 'with an error')}"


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
    ran = f"{through:,} of {count(cases, 'case')} ran through the application"
    if spared:
        ran += f", and {spared:,} reused its requests (`saved` or `per_case: false`)"
    own = []
    stood_in = []
    if replaced:
        stood_in.append(f"the suite replaced its model {', '.join(sorted(replaced))}")
    elif through:
        own.append("model")
    else:
        stood_in.append("its model was not replaced")
    if built:
        stood_in.append(f"misroute wrote {count(built, 'later request')} for it (built turns)")
    if fixed:
        stood_in.append(f"{count(fixed, 'side request')} got a fixed `reply`, not a model's answer")
    if not (built or fixed or spared):
        own.append("requests")
    if own and through:
        ran += f", with its own {' and '.join(own)}"
    yield f"Covered: {'; '.join([ran, *stood_in])}."
