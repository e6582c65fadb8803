"""Tries another description of a tool on the likeliest cases, and keeps it as a variant."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from misroute.cassettes.store import Mode
from misroute.client.prices import cost
from misroute.core.answers import Outcome, Usage
from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.results import Result
from misroute.core.text import count
from misroute.core.trials import Setup, Trial
from misroute.engine.baseline import Baseline
from misroute.engine.cost.counting import ASSUMED_OUTPUT_TOKENS
from misroute.engine.cost.ranking import likeliest_first
from misroute.engine.cost.schedule import quick_count
from misroute.engine.forecast import estimate_recording
from misroute.engine.player import StoppedError
from misroute.engine.reconfigure import Reconfigurer
from misroute.engine.seeing import with_requests
from misroute.experiments.choosing import choose_label
from misroute.files.disk import as_if_written
from misroute.files.editing import EditedFiles
from misroute.files.project import Project
from misroute.files.yamledit import Edit, YamlText
from misroute.reports.files import read_report
from misroute.reports.usage import Spending
from misroute.review.jobs import Job, Played
from misroute.suites.loading import ALL_VARIANTS, read_suite
from misroute.suites.suite import Suite
from misroute.suites.trials import app_trials

_MARGIN = 2  # of the limit in dollars, over the estimate with nothing cached


@dataclass(frozen=True)
class Rewording:
    """What the person typed."""

    suite: Path
    label: str
    tool: str
    description: str
    case: str = ""  # the one whose page they came from


@dataclass(frozen=True)
class Plan:
    """The cases that would be asked, and what that would cost."""

    suite: Suite  # with the variant, which no file has yet
    variant: str
    old_description: str
    trials: list[Trial]  # each case without the variant and with it
    estimate: Spending
    most_requests: int
    most_dollars: float | None
    unrecorded: int  # cases that have to be asked with the old description too

    @property
    def chosen(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.key.variant is None]


@dataclass
class Findings:
    """Each list has a case's result before, and with the new description."""

    plan: Plan
    fixed: list[tuple[Result, Result]] = field(default_factory=list)
    broken: list[tuple[Result, Result]] = field(default_factory=list)
    failing: list[tuple[Result, Result]] = field(default_factory=list)
    passing: list[tuple[Result, Result]] = field(default_factory=list)
    unanswered: int = 0
    problems: dict[str, None] = field(default_factory=dict)  # why requests failed

    @property
    def answered(self) -> int:
        return len(self.plan.chosen) - self.unanswered

    @property
    def sentence(self) -> str:
        asked = f"Of {count(self.answered, 'case')} asked"
        fixed, broken = len(self.fixed) or "none", len(self.broken) or "none"
        return f"{asked}, the new description fixed {fixed} and broke {broken}."


def make_plan(job: Job[Rewording, Plan]) -> Plan:
    """Sends nothing. Raises InputError."""
    typed, project = job.typed, job.project
    files = EditedFiles()
    variant = _add_variant(files, typed, None)
    with as_if_written(files.new):
        suite = read_suite(typed.suite, project.root)
    label = choose_label(suite, typed.label)
    own = [trial for trial in suite.trials if trial.key.model == label]

    job.doing = "Finding the likeliest cases"
    replayed = job.look_up(suite, [each for each in own if each.key.variant is None], Mode.REPLAY)
    if job.is_stopped:
        raise StoppedError
    offered = _offered_the_tool([replayed[each.key] for each in own if each.key in replayed], typed)
    old_description = _description_in(offered[0][0].setup, typed.tool) or ""
    if old_description.strip() == typed.description:
        raise InputError(f"{typed.tool} has this description already", "Change some of its words.")
    chosen = _choose(offered, suite, typed, project)
    trials = []
    for trial in own:
        if trial.case.id in chosen and trial.key.variant in (None, variant):
            trials.append(trial)
    trials.sort(key=lambda trial: chosen[trial.case.id])

    job.doing = "Working out the cost"
    known = job.look_up(suite, trials, Mode.RECORD)
    if job.is_stopped:
        raise StoppedError
    estimate, rechecks = estimate_recording(list(known.values()), project)
    most_requests = estimate.requests + rechecks
    unrecorded = 0
    for trial, result in known.values():
        if result.passed is None:
            most_requests += _most_allowed_calls(trial)
            unrecorded += trial.key.variant is None
    most_dollars = _most_dollars(estimate, most_requests, offered[0][0].setup)
    return Plan(
        suite, variant, old_description, trials, estimate, most_requests, most_dollars, unrecorded
    )


def carry_out(plan: Plan, job: Job[Rewording, Findings]) -> Findings:
    job.doing = "Asking the model"
    job.limit(plan.most_requests, plan.most_dollars)
    played = job.ask(plan.suite, plan.trials)
    findings = Findings(plan)
    for trial in plan.chosen:
        results = _answered(played, trial, plan.variant, findings)
        if len(results) < 2:
            findings.unanswered += 1
            continue
        before, after = results
        if after.passed:
            group = findings.passing if before.passed else findings.fixed
        else:
            group = findings.broken if before.passed else findings.failing
        group.append((before, after))
    return findings


def descriptions_of(suite: Suite, project: Project) -> dict[str, str]:
    """Each tool's description today. Those of an application are as its last run saw them."""
    descriptions: dict[str, str] = {}
    if suite.app:
        for path in (project.baseline, project.latest):
            descriptions |= _reported_descriptions(path, suite.name)
        if descriptions:
            return descriptions
        suite = with_requests(
            replace(suite, trials=list(app_trials(suite))), project, stand_ins=True
        )
    for tool in suite.all_tools:
        if not tool.is_hosted:
            descriptions[tool.name] = tool.description or ""
    return descriptions


def _reported_descriptions(path: Path, suite: str) -> dict[str, str]:
    descriptions: dict[str, str] = {}
    if not path.exists():
        return descriptions
    report = read_report(path)
    own = [each for each in report.all_results if each.suite == suite and not each.variant]
    for name in dict.fromkeys(result.configuration for result in own):
        if first := report.configurations.get(name):
            for agent in [first, *first.agents.values()]:
                for tool in agent.tools:
                    descriptions.setdefault(tool["name"], tool.get("description") or "")
    return descriptions


def variant_with(suite: Suite, typed: Rewording) -> str | None:
    """Names the variant that is just this description, if the suite has one."""
    for name, variant in suite.variants.items():
        patches = {tool: patch for tool, (patch, _) in variant.patches.items()}
        if patches == {typed.tool: {"description": typed.description}} and not variant.overrides:
            return name
    return None


def as_variant(typed: Rewording, name: str) -> EditedFiles:
    """Returns the edit that adds the variant to the suite's file. Raises InputError."""
    if not name or name == ALL_VARIANTS or not name.isprintable():
        raise InputError(f"a variant can't be named `{name}`", "Choose another name.")
    files = EditedFiles()
    _add_variant(files, typed, name)
    return files


def _add_variant(files: EditedFiles, typed: Rewording, name: str | None) -> str:
    """Returns the variant's name, which is a free one unless it is given."""
    file = YamlText(files.text(typed.suite), typed.suite)
    taken: JsonObject = {}
    if isinstance(file.data, dict):
        taken = file.data.get("variants") or {}
    if name in taken:
        raise InputError(f"the suite has a variant `{name}` already", "Choose another name.")
    number = 1
    while name is None or name in taken:
        name = f"{typed.tool}-{number}"
        number += 1
    variant = {"tools": {typed.tool: {"description": typed.description}}}
    files.new[typed.suite] = file.edited([Edit(("variants", name), variant)])
    return name


def _description_in(setup: Setup, tool: str) -> str | None:
    """Returns None if no agent has the tool."""
    for catalogue in setup.catalogues:
        if tool in catalogue.by_name:
            return catalogue.by_name[tool].description or ""
    return None


def _offered_the_tool(
    replayed: Sequence[tuple[Trial, Result]], typed: Rewording
) -> list[tuple[Trial, Result]]:
    """Returns the cases that a description can change at all. Raises InputError if none."""
    offered = []
    names: set[str] = set()
    for trial, result in replayed:
        if _description_in(trial.setup, typed.tool) is None:
            names.update(trial.setup.catalogue.by_name)
        elif not trial.problem:
            offered.append((trial, result))
    if not offered:
        raise InputError(f"no case offers the model `{typed.tool}`", suggest(typed.tool, names))
    return offered


def _choose(
    offered: Sequence[tuple[Trial, Result]], suite: Suite, typed: Rewording, project: Project
) -> dict[str, int]:
    """Returns each chosen case's place: the failures that it may fix, then a quick run's cases."""
    example = offered[0][0]
    now = example.setup.configuration
    reworded = now.apply(now.describing({typed.tool: typed.description}))
    shown = Reconfigurer(suite).reconfigure(example, reworded)

    # To the ranking, today's answers are the baseline, so that it sees this one edit.
    accepted = Baseline.load(project.baseline)
    today = Baseline(configurations={example.setup.hash: now})
    failing = []
    for trial, result in offered:
        known = accepted.known(trial.key)
        today.results[trial.key] = replace(
            result,
            configuration=example.setup.hash,
            passed=result.passed is not False,
            steadiness=known.steadiness if known else None,
        )
        if result.passed is False and typed.tool in [*result.expected_tools, *result.called_tools]:
            failing.append(trial)
    failing.sort(key=lambda trial: trial.case.draft)
    confirmed = [trial for trial, _ in offered if not trial.case.draft]
    drafts = [trial for trial, _ in offered if trial.case.draft]
    most = quick_count(len(confirmed))
    ranked = likeliest_first(confirmed, today, shown) + drafts
    origin = [trial for trial, _ in offered if trial.case.id == typed.case]
    chosen = dict.fromkeys(trial.case.id for trial in origin + failing[:most] + ranked[:most])
    return {case: place for place, case in enumerate(chosen)}


def _most_allowed_calls(trial: Trial) -> int:
    """The further requests of a trial in which the model looks around before it chooses."""
    most = 0
    for step in trial.steps:
        if step.allowed or trial.setup.model.host:
            most += step.detours
    return most * trial.case.sampling.samples


def _most_dollars(estimate: Spending, requests: int, setup: Setup) -> float | None:
    """A budget sets aside more than a request is likely to cost, so there is room for one more."""
    if estimate.cost is None or estimate.unpriced:
        return None
    output = max((estimate.output or 0) // estimate.requests, ASSUMED_OUTPUT_TOKENS)
    usual = Usage((estimate.input or 0) // estimate.requests, 0, output)
    uncached = (cost(setup.configuration.model, usual) or 0) * (requests + 1)
    return _MARGIN * max(uncached, estimate.cost)


def _answered(played: Played, trial: Trial, variant: str, findings: Findings) -> list[Result]:
    """Returns those of a case's two results that have an answer, and notes why one has none."""
    results = []
    for key in (trial.key, trial.key._replace(variant=variant)):
        if key not in played:
            continue
        result = played[key][1]
        if result.passed is not None:
            results.append(result)
        elif result.outcome is Outcome.ERROR and result.typical_sample:
            findings.problems[result.typical_sample.reason or ""] = None
    return results
