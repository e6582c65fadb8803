"""What a run has cost so far, and what it would cost."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

from misroute.cassettes.recordings import Slot
from misroute.core.answers import Usage
from misroute.core.errors import CaseError
from misroute.core.outcomes import Outcome
from misroute.core.project import Project
from misroute.core.results import Sample
from misroute.core.text import count, estimate_tokens
from misroute.core.trials import Setup, Trial
from misroute.engine.recorder import Mode
from misroute.engine.running import Runner
from misroute.engine.shortlist import apply_filter
from misroute.providers.apis import build_request, read_answer
from misroute.providers.faults import Fault
from misroute.providers.prices import cost, dollars

ASSUMED_OUTPUT_TOKENS = 100


@dataclass
class Spending:
    requests: int = 0
    input: int = 0
    output: int = 0
    cost: float = 0.0
    unpriced: int = 0  # requests

    def add(self, setup: Setup, usage: Usage | None, times: int = 1) -> None:
        self.requests += times
        price = cost(setup.configuration.model, usage) if usage else None
        if usage:
            self.input += usage.input * times
            self.output += usage.output * times
        if price is None:
            self.unpriced += times
        else:
            self.cost += price * times

    @property
    def amounts(self) -> str:
        price = dollars(self.cost)
        if self.unpriced == self.requests:
            price = "cost unknown"
        elif self.unpriced:
            price += f" and {count(self.unpriced, 'request')} of unknown cost"
        return f"{self.input:,} tokens in, {self.output:,} out, {price}"


def forecast(trials: Iterable[Trial], project: Project, mode: Mode) -> tuple[Spending, int]:
    """An estimate, if every step passes; and how many more requests rechecks could add."""
    replayer = Runner(project, Mode.REPLAY)
    spending, rechecks = Spending(), 0
    for trial in trials:
        sampling = trial.case.sampling
        samples = replayer.run(trial).samples
        if trial.problem or _is_filtered_at_once(samples[0]):
            continue
        if mode in (Mode.RERECORD, Mode.LIVE):
            missing = sampling.samples * len(trial.steps)
        else:
            missing = sum(_steps_left(trial, each) for each in samples if not each.outcome.scored)
        if missing:
            spending.add(trial.setup, _estimate(trial, replayer), missing)
            rechecked = mode is Mode.RECORD and len(samples) > sampling.samples
            if not (trial.case.critical or rechecked):
                rechecks += sampling.recheck * len(trial.steps)
    return spending, rechecks


def _is_filtered_at_once(sample: Sample) -> bool:
    return sample.outcome is Outcome.FILTERED_OUT and len(sample.steps) == 1


def _steps_left(trial: Trial, sample: Sample) -> int:
    return len(trial.steps) - sum(not step.detour for step in sample.steps)


def _estimate(trial: Trial, replayer: Runner) -> Usage:
    """The input by its size. The output as an earlier recording had it, stale or not."""
    setup, conversation = trial.setup, trial.case.messages
    try:
        offered = apply_filter(setup, trial.steps[0], [*conversation])[0]
    except CaseError:
        offered = setup.catalogue
    request = build_request(setup.model, setup.system, [*conversation], offered)
    size = estimate_tokens(request.identity) + offered.estimated_tokens
    recording = replayer.recorder.store.open(trial.key).recordings.get(Slot(0, 0))
    usage = None
    if recording and recording.api == request.api:
        with contextlib.suppress(Fault):
            usage = read_answer(request.api, recording.response, ()).usage
    return Usage(size, 0, usage.output if usage else ASSUMED_OUTPUT_TOKENS)
