"""The verdict: today's wording against the new one, on cases that played no part in the search."""

from collections import Counter
from dataclasses import dataclass, field

from misroute.core.project import Project
from misroute.core.trials import Trial
from misroute.experiments.tune.router import Flips, Router, Wording, usual_requests
from misroute.experiments.tune.split import Split
from misroute.files.disk import write_text
from misroute.files.locks import locked
from misroute.reports.comparison import Verdict, verdict_on
from misroute.reports.statistics import ALPHA, Interval, delta_interval, mcnemar

FEWEST_FAMILIES = 6  # with fewer, fixing them all could still be chance
_SPARE = 0.1  # of its requests, for detours and retries


@dataclass(frozen=True)
class HeldOut:
    """With no edit it is not asked, and has no figures."""

    trials: list[Trial]
    uses: int = 0  # how often this suite's held-out cases have given a verdict
    verdict: Verdict = Verdict.UNCHANGED
    base: float | None = None
    head: float | None = None
    interval: Interval | None = None
    p_value: float | None = None
    flips: Flips = field(default_factory=Flips)


def requests_for(trials: list[Trial]) -> int:
    """Returns how many requests to set aside for the verdict."""
    rechecks = sum(trial.usual_turns * trial.case.sampling.recheck for trial in trials)
    detours = sum(any(step.allow for step in trial.steps) for trial in trials)
    return round(2 * (usual_requests(trials) + rechecks + detours) * (1 + _SPARE))


def judge(router: Router, wording: Wording, trials: list[Trial], split: Split) -> HeldOut:
    """Asks both wordings. A family counts once in the test, however many cases and models."""
    base = router.ask({}, trials)
    flips = Flips.between(base, router.ask(wording, trials))
    fixed = Counter(split.families[trial.case] for trial in flips.fixed)
    broken = Counter(split.families[trial.case] for trial in flips.broken)
    better, worse = len(fixed - broken), len(broken - fixed)
    p_value = mcnemar(worse, better)
    verdict = verdict_on(worse, better, significant=p_value <= ALPHA)
    if verdict is Verdict.IMPROVEMENT and (flips.harmed_models or flips.gain <= 0):
        verdict = Verdict.INCONCLUSIVE
    passed = sum(bool(result.passed) for result in base.values())
    return HeldOut(
        trials,
        verdict=verdict,
        base=passed / len(trials),
        head=(passed + flips.gain) / len(trials),
        interval=delta_interval(len(flips.broken), len(flips.fixed), len(trials)),
        p_value=p_value,
        flips=flips,
    )


class Wear:
    """Counts the verdicts that a suite's held-out cases have given, under any seed."""

    def __init__(self, project: Project, suite: str) -> None:
        self._project = project
        self._path = project.scratch / "held-out" / f"{suite}.txt"  # a line for each

    @property
    def uses(self) -> int:
        if not self._path.exists():
            return 0
        return len(self._path.read_bytes().splitlines())

    def add(self) -> None:
        with locked(self._project, "tune"):
            write_text(self._path, "used\n" * (self.uses + 1))
