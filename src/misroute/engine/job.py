"""One trial on its way to a result: its samples, round by round."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from misroute.cassettes.recordings import Slot
from misroute.core.answers import Answer, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.outcomes import NO_TOOL, Outcome
from misroute.core.results import Result, Sample
from misroute.core.trials import Trial
from misroute.engine.answer_source import AnswerSource
from misroute.engine.cut_prompts import cut_prompt_warning
from misroute.engine.dialogue import play
from misroute.judging.samples import needs_recheck, tally
from misroute.providers.request import Request
from misroute.suites.fingerprints import expectation_hash, messages_hash

_shown_path: Callable[[Path, Path], str] = lru_cache(maxsize=1024)(shown_path)


class Job:
    """The samples of one round may be played by several threads at once."""

    def __init__(self, trial: Trial, source: AnswerSource, root: Path) -> None:
        self._trial = trial
        self._source = source
        self._root = root
        self._samples: dict[int, Sample] = {}
        self._wanted = 0
        self._lock = threading.Lock()

    def next_round(self) -> range:
        """The numbers of the samples to play next: the first ones, then rechecks, then none."""
        case, only = self._trial.case, self._trial.only_sample
        start = self._wanted
        if only is not None:
            self._wanted = 1
            return range(only + start, only + 1)
        if start == 0:
            self._wanted = case.sampling.samples
        elif needs_recheck(case, list(self._samples.values())):
            self._wanted += case.sampling.recheck
        return range(start, self._wanted)

    def play(self, number: int) -> bool:
        """Plays one sample, and returns whether it was the last of its round."""
        sample = play(self._trial, partial(self._ask, number))
        with self._lock:
            self._samples[number] = sample
            return len(self._samples) == self._wanted

    def finish(self) -> Result:
        trial, case = self._trial, self._trial.case
        samples = [sample for _, sample in sorted(self._samples.items())]
        try:
            self._source.finish(trial, self._used_slots())
        except CaseError as error:
            samples = [Sample(Outcome.ERROR, [], reason=str(error))]
        for sample in samples:
            if sample.outcome is Outcome.ERROR and sample.reason:
                sample.reason = _without_machine_paths(sample.reason, self._root)
        return Result(
            *trial.key,
            *tally(case, samples),
            samples=samples,
            prompt=case.prompt,
            expected=[str(step) for step in trial.steps],
            expected_tools=_expected_tools(trial),
            tags=case.tags,
            critical=case.critical,
            configuration=trial.setup.hash,
            messages_hash=messages_hash(trial),
            expectation_hash=expectation_hash(trial),
            location=f"{_shown_path(case.at.path, self._root)}:{case.at.line}",
        )

    def _ask(self, sample: int, request: Request, turn: int) -> tuple[Response, Answer]:
        response, answer = self._source.answer(self._trial, Slot(sample, turn), request)
        model = self._trial.setup.model
        if warning := cut_prompt_warning(model, request, answer.usage):
            self._source.warnings.setdefault(f"cut {model.at}", warning)
        return response, answer

    def _used_slots(self) -> set[Slot] | None:
        if self._trial.only_sample is not None:
            return None
        used = set()
        for number, sample in self._samples.items():
            if not sample.outcome.scored:
                return None
            for turn in range(len(sample.steps)):
                used.add(Slot(number, turn))
        return used


def _expected_tools(trial: Trial) -> list[str]:
    """The tools that any step requires. `no_tool` is listed only if there is no other."""
    tools: dict[str, None] = {}
    for step in trial.steps:
        tools.update(dict.fromkeys(step.expected_tools()))
    if len(tools) > 1:
        tools.pop(NO_TOOL, None)
    return list(tools)


def _without_machine_paths(text: str, root: Path) -> str:
    """Shortens the paths that a user's exception may name, as its text goes into the report."""
    for folder, short in ((root, "."), (Path.home(), "~")):
        if len(folder.parts) > 1:
            text = text.replace(str(folder), short)
    return text
