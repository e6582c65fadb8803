"""What a run would cost, without sending anything."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import build_request
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.answers import Outcome, Usage
from misroute.core.errors import CaseError
from misroute.core.results import Configuration, Result, Sample
from misroute.core.text import count, estimate_tokens
from misroute.core.trials import Trial
from misroute.engine.app_trials import play_through_app
from misroute.engine.dialogue import apply_filter
from misroute.engine.player import Player
from misroute.engine.summary import heading
from misroute.files.project import Project
from misroute.reports.usage import Spending
from misroute.suites.suite import Suite

ASSUMED_OUTPUT_TOKENS = 100
_BEHIND_SIDE = (
    "What the application sends after a side request that has no recording can't be seen yet. "
    "Each step counts as one request, and its tokens as few."
)
_RETEST_COST = "Retests are not counted. A case whose outcome changes is asked 1 to 20 times more."


@dataclass
class _Estimate:
    """What some trials would cost, if every step passes."""

    spending: Spending = field(default_factory=Spending)
    rechecks: int = 0  # the requests that rechecks could add
    reused: int = 0  # the answers that would be copied from other cassettes

    def __str__(self) -> str:
        text = count(self.spending.requests, "request")
        if self.spending.requests:
            text += f"; estimated: {self.spending.amounts}"
        if self.rechecks:
            text += f"; rechecks could add {self.rechecks:,}"
        if self.reused:
            text += f"; {count(self.reused, 'recorded answer')} reused"
        return text


def dry_run_lines(
    trials: Sequence[Trial], suites: Mapping[str, Suite], project: Project, mode: Mode
) -> Iterator[str]:
    if mode is Mode.REPLAY:
        mode = Mode.RECORD
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[heading(trial.key)].append(trial)
    total = 0
    played: list[tuple[Trial, Result]] = []
    player = Player(AnswerStore(project, mode), project.root)
    try:
        for name, group in groups.items():
            reused_before = player.store.reused
            if group[0].needs_app:
                own = play_through_app(player, suites[group[0].key.suite], group, project)
            else:
                own = [player.play_out(trial) for trial in group]
            estimate = _estimate(own, project, mode)
            estimate.reused = player.store.reused - reused_before
            total += estimate.spending.requests
            played += own
            yield f"{name}  {estimate}"
    finally:
        player.stop()
    for trial, _ in played:
        if trial.problem:
            yield f"{trial.case.at}: {trial.problem}"
    if any(_unanswered_side(trial) for trial, _ in played):
        yield _BEHIND_SIDE
    if any(trial.case.sampling.retest for trial in trials):
        yield _RETEST_COST
    yield f"Dry run: --misroute={mode} would send {count(total, 'request')}. Nothing was sent."


def _estimate(played: Sequence[tuple[Trial, Result]], project: Project, mode: Mode) -> _Estimate:
    """Counts what is left to ask of trials that were played as far as the recordings reach."""
    estimate = _Estimate()
    for trial, result in played:
        samples = result.samples
        if trial.problem or _is_filtered_at_once(samples[0]):
            continue
        sampling = trial.case.sampling
        missing = sampling.samples * trial.usual_turns
        is_rechecked = False
        if mode is Mode.RECORD:
            missing = sum(_turns_left(trial, sample) for sample in samples)
            is_rechecked = len(samples) > sampling.samples
        for request in _unanswered_side(trial):
            size = estimate_tokens(request.text) + estimate_tokens(trial.case.prompt)
            estimate.spending.add(request, Usage(size, 0, ASSUMED_OUTPUT_TOKENS), sampling.samples)
        if not missing:
            continue
        estimate.spending.add(trial.setup.configuration, estimate_usage(trial, project), missing)
        if not (trial.case.critical or is_rechecked):
            estimate.rechecks += sampling.recheck * trial.usual_turns
    return estimate


def _unanswered_side(trial: Trial) -> list[Configuration]:
    """Returns the side requests that the application sent, and that have no recording."""
    answers = trial.side_answers or {}
    requests = []
    for agent in [trial.setup, *trial.setup.agents.values()]:
        requests += [each for each in agent.side or [] if each.hash_with("", {}) not in answers]
    return requests


def estimate_usage(trial: Trial, project: Project) -> Usage:
    """The tokens of a trial's first request: the input by its size, the output as last time."""
    setup, messages = trial.setup, trial.case.messages
    try:
        offered = apply_filter(setup, trial.steps[0], [*messages])[0]
    except CaseError:
        offered = setup.catalogue
    try:
        request = build_request(setup, [*messages], offered)
    except CaseError:  # the run will say why
        return Usage(0, 0, 0)
    size = estimate_tokens(request.identity) + offered.estimated_tokens
    output = ASSUMED_OUTPUT_TOKENS
    recording = CassetteFolder(project.cassettes).open(trial.key).recordings.get(Slot(0, 0))
    if recording and recording.api == request.api:
        with contextlib.suppress(Fault):
            usage = read_answer(request, recording.response).usage
            if usage:
                output = usage.output
    return Usage(size, 0, output)


def _is_filtered_at_once(sample: Sample) -> bool:
    return sample.outcome is Outcome.FILTERED_OUT and len(sample.steps) == 1


def _turns_left(trial: Trial, sample: Sample) -> int:
    if sample.outcome.scored:
        return 0
    left = [step.usual_turns for step in reversed(trial.steps)]
    for turn in sample.steps:
        if left and not (turn.detour or turn.paused):
            left[-1] -= max(1, len(turn.routes))  # each expected call has a route
            if left[-1] <= 0:
                left.pop()
    return sum(left)
