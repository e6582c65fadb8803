"""How often the gate errs in a year of pull requests, each of which is accepted.

Run: python benchmarks/pull_requests.py [SEED...]

It exits with 1 if a limit is passed. docs/measurements.md has the figures.

It uses misroute's own retests, rulings, baseline and diff, with a simulated model and seeds that
the test was not tuned on.

- Each answer passes at its case's rate, independently. The rates have a beta distribution, fitted
  to 3,649 groups of five answers by 37 models in home-assistant-datasets. There, about one case
  in nine wavers. "Steady" means 95% or more.
- Of ten pull requests, one only rewords a case. The others edit the prompt: one also adds a case,
  and one harms a steady case. A new or reworded case that is not steady may be red, and doesn't
  count.
- Most harms are extra edits that are never merged. Each counts once its first answer has failed.
- Twice a year, twelve steady cases drift: six to 0%, and six to any rate. A night follows the next
  pull request, and every tenth. After a red night, a `rerecord` is accepted.

A night can be red with no new drift if a protected case seldom passes, as when its one pass was
luck, or if an earlier drift shows only now.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate
from year import STEADY, Team

from misroute.cassettes.store import Mode

SEEDS = range(101, 111)  # the test was tuned on seeds under 100
CASES = 150
PULL_REQUESTS = 200
DRIFTS = (70, 140)  # the pull requests before which the model changes
DRIFTING = 12  # cases
PROBES = 2  # for each pull request and each kind of harm


@dataclass
class Share:
    count: int = 0
    of: int = 0

    def add(self, count: int, of: int = 1) -> None:
        self.count += count
        self.of += of

    @property
    def value(self) -> float:
        return self.count / max(1, self.of)

    def __str__(self) -> str:
        return f"{self.value:.2%} ({self.count:,} of {self.of:,})"


@dataclass
class Tally:
    harmless: Share = field(default_factory=Share)
    harms: dict[float, Share] = field(default_factory=lambda: {0: Share(), 0.5: Share()})
    drift: Share = field(default_factory=Share)
    requests: Share = field(default_factory=Share)
    quiet_nights: Share = field(default_factory=Share)
    drifted_nights: Share = field(default_factory=Share)


def play_year(team: Team, tally: Tally, pull_requests: int = PULL_REQUESTS) -> None:
    for _ in range(CASES):
        team.write_case()
    team.accept(team.run(Mode.RECORD, team.model.rates))
    for number in range(1, pull_requests + 1):
        drifted = drift(team) if number in DRIFTS else set()
        harmed = pull_request(team, tally, number, drifted)
        if drifted or (number % 10 == 2 and not harmed):
            night(team, tally, drifted)
        if not harmed:
            probe(team, tally)


def drift(team: Team) -> set[str]:
    """Half of the cases that the new model treats otherwise always fail. The rest get any rate."""
    cases = team.chance.sample(team.steady_cases(), DRIFTING)
    for position, case in enumerate(cases):
        team.model.rates[case] = team.chance.random() * (position % 2)
    return set(cases)


def pull_request(team: Team, tally: Tally, number: int, drifted: set[str]) -> bool:
    """Edits the prompt, and perhaps adds, rewords or harms a case. Returns whether it harmed.

    One that rewords a case edits nothing else, or the case would count as weakened.
    """
    if number % 10 != 8:
        team.edit()
    cases = list(team.model.rates)
    own = None  # a case whose failure would be this pull request's doing
    harm = {5: 0, 15: 0.5}.get(number % 20)
    if harm is not None:
        own = team.chance.choice(team.steady_cases())
        team.harm(own, harm)
    elif number % 10 == 3:
        own = team.write_case()
        cases.append(own)
    elif number % 10 == 8:
        own = team.write_case(team.chance.choice(cases))
        cases = [own]
    before = team.model.requests
    run = team.run(Mode.RECORD, cases)
    tally.requests.add(team.model.requests - before - len(cases), len(cases))
    red = run.red | team.broken(run)
    if harm is None:
        if own and team.model.rates[own] < STEADY:
            red.discard(own)  # a new case that does fail is rightly red until it is accepted
        tally.harmless.add(bool(red))
    elif not next(each for each in run.report.results if each.case == own).passed:
        tally.harms[harm].add(own in run.red & team.broken(run))
    tally.drift.add(len(red & drifted), len(drifted))
    team.accept(run)
    return harm is not None


def night(team: Team, tally: Tally, drifted: set[str]) -> None:
    """A red night is answered by accepting a rerecord."""
    red = team.run(Mode.LIVE, team.model.rates).red
    (tally.drifted_nights if drifted else tally.quiet_nights).add(bool(red))
    if red:
        team.accept(team.run(Mode.RERECORD, team.model.rates))


def probe(team: Team, tally: Tally) -> None:
    """Tries harmful edits that are never merged, as a year has too few for a precise figure."""
    merged = team.setup
    for rate, share in tally.harms.items():
        team.edit()
        cases = team.chance.sample(team.steady_cases(), PROBES)
        for case in cases:
            team.harm(case, rate)
        run = team.run(Mode.RECORD, cases, first_fails=True)
        share.add(len(run.red & team.broken(run)), len(cases))
    team.setup = merged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="*", type=int, default=SEEDS)
    tally = Tally()
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as folder:
            play_year(Team(Path(folder), seed), tally)
    hard, soft = tally.harms.values()
    rows = [
        ("Harmless pull requests that are red", tally.harmless, tally.harmless.value < 0.01),
        ("A steady case that now always fails is red", hard, hard.value >= 0.99),
        ("One that falls to 50% is red, once it has failed", soft, soft.value >= 0.8),
        ("Drifted cases that are blamed on an edit", tally.drift, tally.drift.count == 0),
        ("More requests than one for each case", tally.requests, tally.requests.value <= 0.8),
        ("Red nights after a drift", tally.drifted_nights, True),
        ("Other red nights", tally.quiet_nights, True),
    ]
    print(tabulate([(title, str(share)) for title, share, _ in rows], tablefmt="plain"))
    if missed := [title for title, _, holds in rows if not holds]:
        sys.exit("\n".join(["Past its limit:", *missed]))


if __name__ == "__main__":
    main()
