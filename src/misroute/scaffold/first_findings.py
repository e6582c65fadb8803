"""`misroute init --generate`: drafts a suite's cases, records them, and finds the confusions.

Each step does only what is still undone, so the same command goes on after an interruption.
"""

import time
from collections import Counter
from concurrent.futures import wait
from dataclasses import dataclass, replace
from pathlib import Path

from misroute.apis.credentials import Secrets
from misroute.apis.faults import Fault
from misroute.apis.request import build_request
from misroute.cassettes.store import Mode
from misroute.client.budget import Budget
from misroute.client.endpoint import endpoint_for
from misroute.core.errors import InputError, shown_path
from misroute.core.results import Report, Result
from misroute.core.text import count, shorten
from misroute.core.trials import Setup, Trial
from misroute.engine.finish_run import Ending
from misroute.engine.forecast import estimate_usage
from misroute.engine.options import Options
from misroute.engine.runner import Runner
from misroute.experiments.choosing import choose_writer
from misroute.experiments.experiment import replay
from misroute.experiments.generate.drafting import SECOND_LABEL
from misroute.experiments.generate.run import Drafted, generate
from misroute.experiments.limits import Limits, Progress
from misroute.files.project import Project
from misroute.reports.summary import confusions, routes_of
from misroute.reports.usage import Spending
from misroute.suites.cases import STAND_IN
from misroute.views.confusions import mistake
from misroute.views.model import (
    Block,
    Command,
    Entries,
    Entry,
    Lines,
    Row,
    Section,
    Span,
    Text,
    View,
    left_out,
)
from misroute.views.wording import names, reason

GO_ON = "The answers so far are kept: run the same command again to go on."
_SECONDS_BETWEEN_LINES = 15
_MOST_CONFUSIONS = 10
_LONGEST_PROMPT = 300


@dataclass(frozen=True)
class Plan:
    """What is still to be asked."""

    drafting: Drafted  # a dry run
    trials: int  # to record, those of the cases to draft included
    estimate: Spending  # of drafting and recording together

    def lines(self) -> list[str]:
        """Returns what the user is asked to agree to."""
        lines = []
        if cases := self.drafting.lacking.total():
            lines.append(
                f"{self.drafting.writer} will draft {count(cases, 'case')}. "
                f"(For another model, set `writer` in {shown_path(self.drafting.suite.path)}.)"
            )
        models = ", ".join(model.settings.model for model in self.drafting.suite.models.values())
        lines.append(f"The answers of {models} to {count(self.trials, 'case')} will be recorded.")
        requests = count(self.estimate.requests, "request")
        lines.append(f"Estimate for all of it: {requests}, {self.estimate.amounts}.")
        lines.append("Each draft that has to be written again adds a request or two.")
        return lines


@dataclass(frozen=True)
class Findings:
    view: View
    problem: InputError | None  # why they are not complete


@dataclass(frozen=True)
class FirstRun:
    suite: Path
    project: Project
    limits: Limits
    per_tool: int

    def plan(self) -> Plan:
        """Sends nothing. Raises InputError if a key or a price that will be needed is missing."""
        drafting = self._draft(replace(self.limits, dry_run=True))
        suite, cases = drafting.suite, drafting.lacking.total()
        if cases and not drafting.is_read and not self._will_read(drafting):
            entry = shown_path(drafting.output, self.suite.parent)
            problem = f"{shown_path(self.suite)} would not read the new cases"
            raise InputError(problem, f"Add {entry} to its `cases`.")
        trials = [trial for trial in suite.trials if not trial.key.variant]
        typical: dict[str, Trial] = {}
        to_record: Counter[str] = Counter()
        for trial, result in zip(trials, replay(self.project, suite, trials), strict=True):
            typical.setdefault(trial.key.model, trial)
            if result.passed is None and trial.case.id != STAND_IN:
                to_record[trial.key.model] += 1
        to_record += Counter(dict.fromkeys(typical, cases))

        estimate = replace(drafting.account.estimate or Spending())
        setups = []
        if cases:
            setups.append(Setup(choose_writer(suite), suite.catalogue, None))
        for label, number in to_record.items():
            trial = typical[label]
            requests = number * trial.case.sampling.samples
            first, later = estimate_usage(trial, self.project, is_shared=requests > 1)
            estimate.add(trial.setup.configuration, first)
            estimate.add(trial.setup.configuration, later, requests - 1)
            setups.append(trial.setup)
        for setup in setups:
            _require_key(setup)
        Budget(max_cost=self.limits.max_cost).require_prices(setups)
        return Plan(drafting, to_record.total(), estimate)

    def carry_out(self, plan: Plan) -> Findings:
        """Raises InputError if it ends before there is anything to show."""
        drafted, max_cost = plan.drafting, self.limits.max_cost
        if drafted.fillings:
            self._say(f"Drafting {count(drafted.lacking.total(), 'case')}.")
            drafted = self._draft(replace(self.limits, progress=self._show_requests))
        if drafted.account.stopped:
            raise InputError(drafted.account.stopped, GO_ON)
        problem = None
        if drafted.errors:
            remedy = f"{drafted.errors[0]}\n  {self._how_to_go_on()}"
            problem = InputError("the writer could not be asked", remedy)
            if not any(filling.is_finished for filling in drafted.fillings):
                raise problem
        spending = drafted.account.spending
        if max_cost is not None:
            max_cost = max(0, max_cost - (spending.cost or 0))

        mode = Mode.REPLAY
        if plan.estimate.requests:
            mode = Mode.RECORD
        options = Options(
            self.project, mode, concurrency=self.limits.concurrency, max_cost=max_cost
        )
        runner = Runner(options)
        ending = self._record(runner)
        spent = []
        if spending.requests:
            spent.append(f"Drafting: {count(spending.requests, 'request')}, {spending.amounts}.")
        if mode is Mode.RECORD:
            spent.append(f"Recording: {runner.progress()}.")
        view = _view(drafted, ending.report, spent)
        problem = problem or self._unanswered(ending)
        if problem is None:  # or else its remedy is the next step
            view.sections.append(_next_step(drafted))
        return Findings(view, problem)

    def _draft(self, limits: Limits) -> Drafted:
        return generate(
            self.suite,
            self.project,
            limits,
            per_tool=self.per_tool,
            tools=[],
            output=None,
            language=None,
            finished_only=True,
        )

    def _will_read(self, drafting: Drafted) -> bool:
        """Whether a folder or a glob under `cases` takes in the file, which is not there yet."""
        for pattern in drafting.suite.case_patterns:
            named = (self.suite.parent / pattern.replace("**/", "")).resolve()
            if named == drafting.output.parent or drafting.output.match(str(named)):
                return True
        return False

    def _record(self, runner: Runner) -> Ending:
        """After Ctrl-C it waits for the answers that are on their way, as they are paid for."""
        try:
            trials = runner.load(self.suite)
            runner.begin(trials)
            runner.play_in_threads()
            if runner.options.mode is Mode.RECORD:
                self._say(f"Recording {count(len(trials), 'case')}.")
            said = time.monotonic()
            while wait(runner.futures.values(), timeout=1).not_done:
                if time.monotonic() - said >= _SECONDS_BETWEEN_LINES:
                    self._say(f"recording: {runner.progress()}")
                    said = time.monotonic()
            for trial in trials:
                runner.play_and_rule(trial)
                runner.include(trial)
        finally:
            runner.stop()
        return runner.end()

    def _show_requests(self, progress: Progress) -> None:
        """Leaves out the messages of `generate`, which name flags that `init` doesn't have."""
        if self.limits.progress and not progress.message:
            self.limits.progress(progress)

    def _say(self, line: str) -> None:
        if self.limits.progress:
            self.limits.progress(Progress("recording", 0, 0, 0, line))

    def _unanswered(self, ending: Ending) -> InputError | None:
        report = ending.report
        results = [result for result in report.all_results if result.passed is None]
        if not results:
            return next(iter(ending.problems), None)
        problem = f"{len(results):,} of {count(len(report.all_results), 'case')} got no answer"
        if ending.problems and self.limits.max_cost is not None:
            return InputError(f"{problem}, as the next request could pass --max-cost", GO_ON)
        if reason := results[0].samples[-1].reason:
            problem += f". The first: {reason}"
        return InputError(problem, self._how_to_go_on())

    def _how_to_go_on(self) -> str:
        return f"The model's settings are in {shown_path(self.suite)}.\n  {GO_ON}"


def _require_key(setup: Setup) -> None:
    request = build_request(setup, [{"role": "user", "content": "?"}], setup.catalogue)
    try:
        endpoint_for(request, setup.model.settings, Secrets())
    except Fault as fault:
        raise InputError(fault.detail, "Mend that, and run it again. Nothing was sent.") from None


def _view(drafted: Drafted, report: Report, spent: list[str]) -> View:
    lines: list[Text] = [*spent]
    if drafted.lacking:
        lacking = names(list(drafted.lacking))
        lines.append(["Fewer usable drafts than were asked for came back for ", *lacking, "."])
    sections = [Section("Requests", [Lines(lines)], essential=True)]
    scored = [result for result in report.all_results if result.passed is not None]
    for label, model in drafted.suite.models.items():
        if own := [result for result in scored if result.model == label]:
            title = f"What {model.settings.model} confuses"
            sections.append(Section(title, _confusion_blocks(own), essential=True))
    return View("init", ["First findings for ", Span(shown_path(drafted.suite.path))], sections)


def _next_step(drafted: Drafted) -> Section:
    lines: list[Text] = [
        "The cases are model-labelled drafts, which guard nothing until you confirm them.",
        ["Confirm or correct them in your browser: ", Command("misroute review")],
        ["Or delete `draft: true` where one is right, in ", Span(shown_path(drafted.output)), "."],
        ["Then: ", Command(f"pytest {shown_path(drafted.suite.path.parent)}/ --misroute-accept")],
    ]
    return Section("Next", [Lines(lines)], essential=True)


def _confusion_blocks(results: list[Result]) -> list[Block]:
    mistakes = [cell for cell in confusions(map(routes_of, results)) if cell.is_mistake]
    if not mistakes:
        return [Lines([f"Nothing: it chose as expected in all {count(len(results), 'case')}."])]
    entries = []
    for cell in mistakes[:_MOST_CONFUSIONS]:
        showing = [each for each in results if (cell.expected, cell.got) in routes_of(each)]
        example = min(showing, key=lambda each: (_is_disputed(each), len(each.prompt)))
        rows: list[Row] = [("prompt", Span(shorten(example.prompt, _LONGEST_PROMPT)))]
        if cell.got is None:
            rows.append(("why", Span(reason(example))))
        if _is_disputed(example):
            rows.append(("note", "the writer gave it two labels, so the model may be right"))
        title = [*mistake(cell.expected, cell.got), f", in {count(cell.cases, 'case')}"]
        entries.append(Entry(title, rows))
    blocks: list[Block] = [Entries(entries)]
    if len(mistakes) > _MOST_CONFUSIONS:
        blocks.append(Lines([left_out(len(mistakes) - _MOST_CONFUSIONS)]))
    return blocks


def _is_disputed(result: Result) -> bool:
    return any(tag.startswith(SECOND_LABEL) for tag in result.tags)
