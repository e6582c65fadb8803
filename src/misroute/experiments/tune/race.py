"""Finds the best of one tool's candidates. Each heat asks more cases about fewer of them."""

from collections.abc import Sequence

from misroute.core.answers import NO_TOOL
from misroute.core.trials import Trial
from misroute.experiments.interleaving import interleaved
from misroute.experiments.tune.candidates import Candidate
from misroute.experiments.tune.confusions import Trouble
from misroute.experiments.tune.router import Flips, Results, Router, Wording

# For each heat: the failing cases, the passing cases, and the candidates that go on.
_HEATS = ((5, 3, 3), (24, 9, 2))
_BATCH = 8  # passing cases, after each of which a finalist may be out
_MOST_BATCHES = 20


class Race:
    """Tries the candidates for one tool against the wording so far."""

    def __init__(
        self, router: Router, wording: Wording, validation: Results, guards: Results
    ) -> None:
        """`guards` are the training cases that could veto an edit. Both are under `wording`."""
        self._router = router
        self._wording = wording
        self._validation = validation
        self._guards = guards

    def winner(
        self, candidates: Sequence[Candidate], trouble: Trouble
    ) -> tuple[Candidate, Flips] | None:
        """Returns the candidate to keep, if any. `trouble` is the tool's in the validation part."""
        failing = interleaved([list(trouble.missed), list(trouble.drawn)])
        passing = self._passing_near(trouble)
        models = len({trial.key.model for trial in self._validation})
        for most_failing, most_passing, places in _HEATS:
            trials = failing[: most_failing * models] + passing[: most_passing * models]
            candidates = self._heat(candidates, trials)[:places]
        for candidate in candidates:
            if flips := self._final(self._with(candidate), passing):
                return candidate, flips
        return None

    def _heat(self, candidates: Sequence[Candidate], trials: list[Trial]) -> list[Candidate]:
        """Returns those that gain on these trials: the best first, and of equals the shortest."""
        gains = {}
        for candidate in candidates:
            flips = Flips.between(self._validation, self._router.ask(self._with(candidate), trials))
            if flips.gain > 0 and not flips.vetoes:
                gains[candidate] = flips.gain
        return sorted(gains, key=lambda each: (-gains[each], len(each.text)))

    def _final(self, wording: Wording, passing: list[Trial]) -> Flips | None:
        """Asks all validation cases, the failing ones first, and stops once no gain is left."""
        failing = []
        for trial, result in self._validation.items():
            if not result.passed:
                failing.append(trial)
        flips = Flips.between(self._validation, self._router.ask(wording, failing))
        size = max(_BATCH, len(passing) // _MOST_BATCHES)
        for start in range(0, len(passing), size):
            if not flips.is_better:
                return None
            flips.add(self._validation, self._router.ask(wording, passing[start : start + size]))
        if not flips.is_better:
            return None
        if Flips.between(self._guards, self._router.ask(wording, list(self._guards))).vetoes:
            return None

        # It won on answers that may have flipped by chance, so those are asked once more.
        flipped = flips.fixed + flips.broken
        head = self._router.ask(wording, flipped, again=True)
        base = self._router.ask(self._wording, flipped, again=True)
        if not Flips.between(base, head).is_better:
            return None
        return flips

    def _with(self, candidate: Candidate) -> Wording:
        return {**self._wording, candidate.tool: candidate.text}

    def _passing_near(self, trouble: Trouble) -> list[Trial]:
        """Returns the passing cases, those that an edit of the tool is likeliest to break first."""
        near: dict[str, list[Trial]] = {}
        for name in [trouble.tool, *trouble.rivals, NO_TOOL]:
            near[name] = []
        others: list[Trial] = []
        for trial, result in self._validation.items():
            if not result.passed:
                continue
            expected = next(iter(trial.expected_tools), NO_TOOL)
            if expected in near:
                near[expected].append(trial)
            else:
                others.append(trial)
        own = near.pop(trouble.tool)
        return interleaved([own, interleaved(near.values())]) + others
