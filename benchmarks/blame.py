"""How often blame is right, and at what cost, when a share of the model's answers flips.

It drives the real search with a simulated model: 16 descriptions are edited, two sentences in
each, and 4 cases break, one of them only by a pair of edits. Nothing in a case hints at its cause.
"""

import random
import statistics

from tabulate import tabulate

from misroute.core.outcomes import Outcome
from misroute.core.results import Configuration, Result
from misroute.engine.budget import OutOfBudgetError
from misroute.experiments.blame.inquiry import Inquiry
from misroute.experiments.blame.investigation import investigate
from misroute.experiments.blame.mixing import Mixer
from misroute.reports.pairing import Pair

RUNS, EDITS, BUDGET = 500, 16, 200
NAMES = [f"tool_{number}" for number in range(EDITS)]
PAIR = Pair(
    Result("suite", "case", "main", None, Outcome.PASS, True, True, False, []),
    Result("suite", "case", "main", None, Outcome.WRONG_TOOL, False, False, False, []),
)
BASE, HEAD = (
    Configuration([{"name": name, "description": text} for name in NAMES], None, {})
    for text in ("Does it. Is safe.", "Does it all. Is safe. Try it first.")
)


class Model:
    def __init__(self, rng: random.Random, flips: float) -> None:
        self.rng, self.flips, self.requests = rng, flips, 0

    def inquiry(self, cause: set[str] | None) -> Inquiry:
        """With no cause, the case is a coin toss whatever the edits."""

        def ask(configuration: Configuration) -> bool:
            if self.requests == BUDGET:
                raise OutOfBudgetError
            self.requests += 1
            if cause is None:
                return self.rng.random() < 0.5
            made = {tool["name"] for tool in configuration.tools if "first" in tool["description"]}
            return (cause <= made) != (self.rng.random() < self.flips)

        return Inquiry(PAIR, Mixer(BASE, HEAD), ask)


def row(flips: float) -> list[str]:
    right = wrong = narrowed = 0
    requests = []
    for seed in range(RUNS):
        model = Model(random.Random(seed), flips)
        causes = [set(model.rng.sample(NAMES, size)) for size in model.rng.sample([1, 1, 1, 2], 4)]
        inquiries = [model.inquiry(cause) for cause in causes]
        investigate(inquiries, lambda *_: None)
        requests.append(model.requests)
        for cause, inquiry in zip(causes, inquiries, strict=True):
            named = {edit.tool for edit in inquiry.guilty_edits}
            right += named == cause
            wrong += bool(named) and named != cause
            mixer, found = inquiry.conclusion.mixer, inquiry.conclusion.causes
            sentences = {s.after for each in found for p in each for s in mixer.sentences_of(p)}
            narrowed += named == cause and sentences == {"Try it first."}
    cases = 4 * RUNS
    shares = [f"{n / cases:.1%}" for n in (right, wrong, cases - right - wrong, narrowed)]
    return [f"{flips:.0%}", *shares, f"{statistics.median(requests):.0f}", str(max(requests))]


def coin_tosses_blamed() -> float:
    inquiries = [Model(random.Random(seed), 0).inquiry(None) for seed in range(4 * RUNS)]
    for inquiry in inquiries:
        investigate([inquiry], lambda *_: None)
    return statistics.mean(bool(inquiry.conclusion.causes) for inquiry in inquiries)


if __name__ == "__main__":
    headers = ["Flips", "Right", "Wrong", "No culprit", "Right sentence", "Median requests", "Most"]
    print(tabulate([row(flips) for flips in (0, 0.05, 0.1)], headers, "github"))
    print(f"\nCases that are a coin toss and get a culprit: {coin_tosses_blamed():.1%}")
