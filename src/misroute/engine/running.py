"""Runs trials: their samples, concurrently where a model is asked, and their rechecks."""

import contextlib
import itertools
import threading
from concurrent.futures import Future, InvalidStateError
from functools import lru_cache, partial
from pathlib import Path

from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Cassette
from misroute.core.errors import shown_path
from misroute.core.outcomes import NO_TOOL, Outcome
from misroute.core.project import Project
from misroute.core.results import Result, Sample
from misroute.core.trials import Trial
from misroute.engine.dialogue import play
from misroute.engine.pool import Pool
from misroute.engine.recorder import Mode, Recorder
from misroute.judging.samples import needs_recheck, tally
from misroute.suites.fingerprints import expectation_hash, messages_hash

_shown_path = lru_cache(maxsize=1024)(shown_path)


class Runner:
    def __init__(self, project: Project, mode: Mode, concurrency: int = 8) -> None:
        self.recorder = Recorder(project, mode)
        self._root = project.root
        self._pool = Pool(concurrency)
        self._order = itertools.count()
        self._last_wanted = float("inf")

    def run(self, trial: Trial) -> Result:
        """In this thread, which is quickest for a replay."""
        job = _Job(trial, self.recorder, self._root)
        while numbers := job.next_round():
            for number in numbers:
                job.play(number)
        return job.finish()

    def submit(self, trial: Trial) -> "Future[Result | None]":
        """In the background, in the order of submission. Gives None if stopped before its end."""
        future: Future[Result | None] = Future()
        self._advance(next(self._order), _Job(trial, self.recorder, self._root), future)
        return future

    def stop_after(self, position: int) -> None:
        """Starts nothing more for the trials that were submitted after this one."""
        self._last_wanted = min(self._last_wanted, position)

    def close(self, *, wait: bool = True) -> None:
        """Sends nothing more. Waiting lets the answers that are on their way be saved."""
        self.stop_after(-1)
        self.recorder.stop()
        self._pool.close(wait=wait)
        if wait:
            self.recorder.close()

    def _advance(self, position: int, job: "_Job", future: "Future[Result | None]") -> None:
        if not (numbers := job.next_round()):
            future.set_result(job.finish())
        for number in numbers:
            self._pool.submit(position, partial(self._play, position, job, number, future))

    def _play(
        self, position: int, job: "_Job", number: int, future: "Future[Result | None]"
    ) -> None:
        try:
            if position > self._last_wanted:
                future.set_result(None)
            elif job.play(number):
                self._advance(position, job, future)
        except BaseException as error:  # whoever waits must hear of it, unless already told
            with contextlib.suppress(InvalidStateError):
                future.set_exception(error)


class _Job:
    """One trial on its way to a result."""

    def __init__(self, trial: Trial, recorder: Recorder, root: Path) -> None:
        self._trial = trial
        self._recorder = recorder
        self._root = root
        self._samples: dict[int, Sample] = {}
        self._wanted = 0
        self._opened: Cassette | None = None
        self._lock = threading.Lock()

    def next_round(self) -> range:
        """The numbers of the samples to play next: the first ones, then rechecks, then none."""
        case, start = self._trial.case, self._wanted
        if start == 0:
            self._wanted = case.sampling.samples
        elif needs_recheck(case, list(self._samples.values())):
            self._wanted += case.sampling.recheck
        return range(start, self._wanted)

    def play(self, number: int) -> bool:
        """Returns whether this sample was the last of its round."""
        with self._lock:
            cassette = self._cassette
        sample = play(
            self._trial, partial(self._recorder.answer, self._trial.setup, cassette, number)
        )
        if sample.outcome is Outcome.ERROR and sample.reason:
            sample.reason = _without_machine_paths(sample.reason, self._root)
        with self._lock:
            self._samples[number] = sample
            return len(self._samples) == self._wanted

    def finish(self) -> Result:
        trial, case = self._trial, self._trial.case
        samples = [sample for _, sample in sorted(self._samples.items())]
        verdict = tally(case, samples)
        if self._cassette and verdict.outcome.scored and self._recorder.mode is not Mode.REPLAY:
            used = [
                Slot(n, turn) for n, each in enumerate(samples) for turn in range(len(each.steps))
            ]
            with contextlib.suppress(OSError):  # what is left over does no harm
                self._cassette.keep_only(used)
        tools = dict.fromkeys(tool for step in trial.steps for tool in step.expected_tools())
        return Result(
            *trial.key,
            *verdict,
            samples=samples,
            prompt=case.prompt,
            expected=[str(step) for step in trial.steps],
            expected_tools=[tool for tool in tools if tool != NO_TOOL] or list(tools),
            tags=case.tags,
            critical=case.critical,
            configuration=trial.setup.hash,
            messages_hash=messages_hash(trial),
            expectation_hash=expectation_hash(trial),
            location=f"{_shown_path(case.at.path, self._root)}:{case.at.line}",
        )

    @property
    def _cassette(self) -> Cassette | None:
        if self._opened is None and self._recorder.mode is not Mode.LIVE:
            self._opened = self._recorder.store.open(self._trial.key)
        return self._opened


def _without_machine_paths(text: str, root: Path) -> str:
    """A user's exception may name files, and its text goes into the report."""
    for folder, short in ((root, "."), (Path.home(), "~")):
        if len(folder.parts) > 1:
            text = text.replace(str(folder), short)
    return text
