"""One trial on its way to a result: its samples, round by round."""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from misroute.apis.request import Request
from misroute.cassettes.recordings import Slot
from misroute.core.answers import Answer, Outcome, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.messages import history
from misroute.core.results import Result, Sample
from misroute.core.trials import Setup, Trial
from misroute.engine.answer_source import AnswerSource
from misroute.engine.cut_prompts import cut_prompt_warning
from misroute.engine.dialogue import play
from misroute.judging.samples import needs_recheck, tally
from misroute.suites.checks import write_checks
from misroute.suites.fingerprints import expectation_hash, messages_hash

_shown_path: Callable[[Path, Path], str] = lru_cache(maxsize=1024)(shown_path)


# Work in rounds. It yields the tasks of a round, which may run at once, and goes on when they
# have all ended. So one piece of code serves a single thread and a pool of them.
Rounds = Generator[list[Callable[[], None]], None, Result]


class Job:
    def __init__(self, trial: Trial, source: AnswerSource, root: Path) -> None:
        self._trial = trial
        self._source = source
        self._root = root
        self._samples: dict[int, Sample] = {}

    def rounds(self) -> Rounds:
        """Plays the trial, tells the source that it is over, and returns its result."""
        result = yield from self.play()
        try:
            self._source.finish(self._trial, self.used_slots())
        except CaseError as error:
            return self._result([Sample(Outcome.ERROR, [], reason=str(error))])
        return result

    def play(self) -> Rounds:
        """Plays the first samples, then any rechecks, and returns the result."""
        trial, sampling = self._trial, self._trial.case.sampling
        if trial.is_single:
            yield self._tasks(1)
        else:
            yield self._tasks(sampling.samples)
            if needs_recheck(trial.case, list(self._samples.values())):
                yield self._tasks(sampling.recheck)
        return self._result([sample for _, sample in sorted(self._samples.items())])

    def used_slots(self) -> set[Slot] | None:
        """The slots that the result rests on, or None if it is unscored or only one sample."""
        if self._trial.is_single:
            return None
        used = set()
        for number, sample in self._samples.items():
            if not sample.outcome.scored:
                return None
            for turn in range(len(sample.steps)):
                used.add(Slot(number, turn))
        return used

    def _tasks(self, samples: int) -> list[Callable[[], None]]:
        start = self._trial.first_sample + len(self._samples)
        return [partial(self._play_sample, number) for number in range(start, start + samples)]

    def _play_sample(self, number: int) -> None:
        self._samples[number] = play(self._trial, partial(self._ask, number))

    def _result(self, samples: list[Sample]) -> Result:
        trial, case = self._trial, self._trial.case
        for sample in samples:
            if sample.outcome is Outcome.ERROR and sample.reason:
                sample.reason = _without_machine_paths(sample.reason, self._root)
        return Result(
            *trial.key,
            *tally(case, samples),
            samples=samples,
            prompt=case.prompt,
            expected=[str(step) for step in trial.steps],
            expected_tools=trial.expected_tools,
            tags=case.tags,
            critical=case.critical,
            configuration=trial.setup.hash,
            messages_hash=messages_hash(trial),
            expectation_hash=expectation_hash(trial),
            checks=write_checks(trial),
            location=f"{_shown_path(case.at.path, self._root)}:{case.at.line}",
            history=history(case.messages),
        )

    def _ask(
        self, sample: int, setup: Setup, request: Request, turn: int
    ) -> tuple[Response, Answer]:
        trial = self._trial
        if setup is not trial.setup:
            trial = replace(trial, setup=setup)
        response, answer = self._source.answer(trial, Slot(sample, turn), request)
        model = setup.model
        if warning := cut_prompt_warning(model, request, answer.usage):
            self._source.warnings.setdefault(f"cut {model.at}", warning)
        return response, answer


def _without_machine_paths(text: str, root: Path) -> str:
    """Shortens the paths that a user's exception may name, as its text goes into the report."""
    for folder, short in ((root, "."), (Path.home(), "~")):
        if len(folder.parts) > 1:
            text = text.replace(str(folder), short)
    return text
