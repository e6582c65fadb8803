"""What a run would cost, without sending anything."""

import contextlib
from collections.abc import Sequence

from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Store
from misroute.core.answers import Usage
from misroute.core.errors import CaseError
from misroute.core.outcomes import Outcome
from misroute.core.project import Project
from misroute.core.results import Sample
from misroute.core.text import estimate_tokens
from misroute.core.trials import Trial
from misroute.engine.cassette_source import CassetteSource
from misroute.engine.model_source import ModelSource
from misroute.engine.options import Mode
from misroute.engine.session import Session
from misroute.engine.shortlist import apply_filter
from misroute.providers.apis import build_request, read_answer
from misroute.providers.faults import Fault
from misroute.reports.usage import Spending

ASSUMED_OUTPUT_TOKENS = 100


def forecast(trials: Sequence[Trial], project: Project, mode: Mode) -> tuple[Spending, int]:
    """An estimate, if every step passes; and how many more requests rechecks could add."""
    replay = Session(CassetteSource(project, Mode.REPLAY, ModelSource()), project.root, 0)
    spending, rechecks = Spending(), 0
    for trial, pending in zip(trials, replay.evaluate(trials), strict=True):
        result = pending.result()
        if result is None or trial.problem or _is_filtered_at_once(result.samples[0]):
            continue
        sampling = trial.case.sampling
        if mode is Mode.RECORD:
            missing = sum(_steps_left(trial, sample) for sample in result.samples)
        else:
            missing = sampling.samples * len(trial.steps)
        if not missing:
            continue
        spending.add(trial.setup.configuration, estimate_usage(trial, project), missing)
        is_rechecked = mode is Mode.RECORD and len(result.samples) > sampling.samples
        if not (trial.case.critical or is_rechecked):
            rechecks += sampling.recheck * len(trial.steps)
    return spending, rechecks


def estimate_usage(trial: Trial, project: Project) -> Usage:
    """The tokens of a trial's first request: the input by its size, the output as last time."""
    setup, messages = trial.setup, trial.case.messages
    try:
        offered = apply_filter(setup, trial.steps[0], [*messages])[0]
    except CaseError:
        offered = setup.catalogue
    request = build_request(setup.model, setup.system, [*messages], offered)
    size = estimate_tokens(request.identity) + offered.estimated_tokens
    output = ASSUMED_OUTPUT_TOKENS
    recording = Store(project.cassettes).open(trial.key).recordings.get(Slot(0, 0))
    if recording and recording.api == request.api:
        with contextlib.suppress(Fault):
            if usage := read_answer(request.api, recording.response, ()).usage:
                output = usage.output
    return Usage(size, 0, output)


def _is_filtered_at_once(sample: Sample) -> bool:
    return sample.outcome is Outcome.FILTERED_OUT and len(sample.steps) == 1


def _steps_left(trial: Trial, sample: Sample) -> int:
    if sample.outcome.scored:
        return 0
    return len(trial.steps) - sum(not turn.detour for turn in sample.steps)
