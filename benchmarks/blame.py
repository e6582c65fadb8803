"""How often blame is right, and at what cost, when a share of the model's answers flips.

It drives the real search with a simulated model: 16 descriptions are edited, two sentences in
each, and 4 cases break, one of them only by a pair of edits. Nothing in a case hints at its cause.

Each simulation is seeded, and has a budget of 200 requests. Running 200 cases once for each edit
would take 3,200. A case breaks exactly when its cause is present, and flips are independent. With
a real model, one edit can also mend a case and another break it again. A cause that blame names
is then still confirmed, but need not be the smallest one.
"""

import random
import statistics
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from misroute.core.answers import Outcome
from misroute.core.configuration import Configuration
from misroute.core.results import Result
from misroute.diffing.pairing import Pair
from misroute.experiments.blame.diagnosis import Conclusion, Diagnosis, diagnose
from misroute.experiments.blame.mixtures import Mixer, Mixture
from misroute.experiments.experiment import Experiment
from misroute.experiments.limits import Limits
from misroute.files.project import Project

RUNS, EDITS, BUDGET = 500, 16, 200
NAMES = [f"tool_{number}" for number in range(EDITS)]
GUILTY_SENTENCE = "Try it first."
PAIR = Pair(
    Result("suite", "case", "main", None, Outcome.PASS, True, True, False, []),
    Result("suite", "case", "main", None, Outcome.WRONG_TOOL, False, False, False, []),
)


def described_as(text: str) -> Configuration:
    return Configuration([{"name": name, "description": text} for name in NAMES], None, {})


MIXER = Mixer(
    described_as("Does it. Is safe."), described_as(f"Does it all. Is safe. {GUILTY_SENTENCE}")
)


def run(causes: list[set[str]], flips: float, rng: random.Random) -> tuple[list[Conclusion], int]:
    """Returns the conclusion for each cause's case, and the number of requests."""
    unused = Project(Path(), Path(), Path())
    # One case at a time, so that the seed decides which answers flip.
    with Experiment(unused, Limits(concurrency=1), BUDGET) as experiment:

        def diagnosis_of(cause: set[str]) -> Diagnosis:
            def ask(mixture: Mixture, samples: range) -> list[bool]:
                tools = MIXER.configuration(mixture).tools
                made = {tool["name"] for tool in tools if GUILTY_SENTENCE in tool["description"]}
                broke = []
                for _ in samples:
                    experiment.budget.spend()
                    broke.append((cause <= made) != (rng.random() < flips))
                return broke

            return Diagnosis(PAIR, MIXER, ask)

        diagnoses = list(map(diagnosis_of, causes))
        diagnose(diagnoses, experiment)
    return [diagnosis.conclusion for diagnosis in diagnoses], experiment.budget.requests


def row(flips: float) -> list[str]:
    counts: Counter[str] = Counter()
    requests = []
    for seed in range(RUNS):
        rng = random.Random(seed)
        causes = [set(rng.sample(NAMES, size)) for size in rng.sample([1, 1, 1, 2], 4)]
        conclusions, sent = run(causes, flips, rng)
        requests.append(sent)
        for cause, conclusion in zip(causes, conclusions, strict=True):
            named = {edit.tool for edit in conclusion.culprits}
            if not named:
                counts["no culprit"] += 1
            elif named != cause:
                counts["wrong"] += 1
            else:
                counts["right"] += 1
                changes = conclusion.mixer.sentences_of(conclusion.guilty_pieces)
                if {change.after for change in changes} == {GUILTY_SENTENCE}:
                    counts["right sentence"] += 1
    cells = [f"{flips:.0%}"]
    for column in ("right", "wrong", "no culprit", "right sentence"):
        cells.append(f"{counts[column] / (4 * RUNS):.1%}")
    return [*cells, f"{statistics.median(requests):.0f}", str(max(requests))]


def coin_tosses_blamed() -> float:
    """The share that gets a culprit, of cases in which half the answers flip whatever the edits."""
    blamed = 0
    for seed in range(4 * RUNS):
        [conclusion], _ = run([{"no such tool"}], 0.5, random.Random(seed))
        blamed += bool(conclusion.causes)
    return blamed / (4 * RUNS)


if __name__ == "__main__":
    headers = ["Flips", "Right", "Wrong", "No culprit", "Right sentence", "Median requests", "Most"]
    print(tabulate([row(flips) for flips in (0, 0.05, 0.1)], headers, "github"))
    print(f"\nCases that are a coin toss and get a culprit: {coin_tosses_blamed():.1%}")
