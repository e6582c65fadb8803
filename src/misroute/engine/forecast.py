"""What a run would cost, without sending anything."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import build_request
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Store
from misroute.core.answers import Outcome, Usage
from misroute.core.errors import CaseError
from misroute.core.project import Project
from misroute.core.results import Sample
from misroute.core.text import estimate_tokens
from misroute.core.trials import Trial
from misroute.engine.cassette_source import CassetteSource
from misroute.engine.options import Mode
from misroute.engine.session import Session
from misroute.engine.shortlist import apply_filter
from misroute.reports.usage import Spending

ASSUMED_OUTPUT_TOKENS = 100


@dataclass
class Estimate:
    """What some trials would cost, if every step passes."""

    spending: Spending = field(default_factory=Spending)
    rechecks: int = 0  # the requests that rechecks could add
    reused: int = 0  # the answers that would be copied from other cassettes


class Forecast:
    """Plays trials as far as the recordings reach, and counts what is left to ask."""

    def __init__(self, project: Project, mode: Mode) -> None:
        self._project = project
        self._mode = mode
        self._source = CassetteSource(project, mode, model=None)
        self._session = Session(self._source, project.root)

    def estimate(self, trials: Sequence[Trial]) -> Estimate:
        estimate = Estimate()
        reused_before = self._source.reused
        for trial in trials:
            result = self._session.play(trial)
            if not trial.problem and not _is_filtered_at_once(result.samples[0]):
                self._add(estimate, trial, result.samples)
        estimate.reused = self._source.reused - reused_before
        return estimate

    def close(self) -> None:
        self._session.close()

    def _add(self, estimate: Estimate, trial: Trial, samples: Sequence[Sample]) -> None:
        sampling = trial.case.sampling
        missing = sampling.samples * trial.usual_turns
        is_rechecked = False
        if self._mode is Mode.RECORD:
            missing = sum(_turns_left(trial, sample) for sample in samples)
            is_rechecked = len(samples) > sampling.samples
        if not missing:
            return
        usage = estimate_usage(trial, self._project)
        estimate.spending.add(trial.setup.configuration, usage, missing)
        if not (trial.case.critical or is_rechecked):
            estimate.rechecks += sampling.recheck * trial.usual_turns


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
    recording = Store(project.cassettes).open(trial.key).recordings.get(Slot(0, 0))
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
