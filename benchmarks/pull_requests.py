"""How often the gate is red on a harmless edit, and on a harmful one, when answers flip by chance.

Run: python benchmarks/pull_requests.py [--seed N] [--times N] [--only simulated|played]

It plays whole pull requests through the product, and many more through the retest's rule alone.
It exits with 1 if any two ways to a verdict disagree, or a goal is missed. docs/retests.md gives
the method and the tables.
"""

import argparse
import sys
from dataclasses import dataclass, field

from noisy_answers import HARD_BREAKS, SOFT_BREAKS, Answers, Setting, Verdicts
from playing import DisagreementError, play
from tabulate import tabulate

from misroute.core.results import FEWEST_PAIRS, USUAL_PAIRS

# The pull requests of each setting. Every fourth is harmful, starting with the first.
SIMULATED = 4000
PLAYED = {40: 8, 100: 4, 200: 4, 2000: 1}  # by the number of cases


def settings() -> list[Setting]:
    found = [Setting(100, 5)]
    for cases in (40, 200, 2000):
        found += [Setting(cases, flips) for flips in (2, 5, 10)]
        found += [Setting(cases, 5, two_kinds=True), Setting(cases, 5, coin_tosses=True)]
    return sorted(found)


@dataclass
class Share:
    count: int = 0
    of: int = 0

    def add(self, happened: bool) -> None:
        self.count += happened
        self.of += 1

    @property
    def value(self) -> float:
        return self.count / self.of

    def __str__(self) -> str:
        if self.of < 1000:
            return f"{self.count} of {self.of}"
        return f"{self.value:.2%} of {self.of:,}"


@dataclass
class Tally:
    """The figures of one setting."""

    red_without_retest: Share = field(default_factory=Share)  # of harmless edits
    red: Share = field(default_factory=Share)
    hard_breaks: Share = field(default_factory=Share)  # red, of those that lost their pass
    soft_breaks: Share = field(default_factory=Share)
    requests: list[int] = field(default_factory=list)  # further ones, for each harmless edit

    def add(self, answers: Answers, verdicts: Verdicts) -> None:
        if not answers.is_harmful:
            self.red_without_retest.add(bool(verdicts.newly_worse))
            self.red.add(bool(verdicts.red))
            self.requests.append(verdicts.further_requests)
            return
        for case, retest in verdicts.retests.items():
            if retest.of_known_failure:
                continue
            if case in HARD_BREAKS:
                self.hard_breaks.add(case in verdicts.red)
            elif case in SOFT_BREAKS:
                self.soft_breaks.add(case in verdicts.red)

    @property
    def mean_requests(self) -> float:
        return sum(self.requests) / max(1, len(self.requests))


def tally_played(setting: Setting, seed: int, runs: int) -> Tally:
    tally = Tally()
    for number in range(runs):
        answers = Answers(setting, seed, number)
        try:
            tally.add(answers, play(answers))
        except DisagreementError as error:
            sys.exit(f"Pull request {number} of {setting} disagrees. {error}")
    return tally


def tally_simulated(setting: Setting, seed: int, runs: int, most_pairs: int) -> Tally:
    tally = Tally()
    for number in range(runs):
        answers = Answers(setting, seed, number)
        tally.add(answers, answers.simulate(most_pairs))
    return tally


def missed_goals(setting: Setting, tally: Tally) -> list[str]:
    """The goals are set for 5% of answers flipping."""
    if setting.flips != 5:
        return []
    missed = []
    if tally.red.value > 0.01:
        missed.append(f"{setting}: {tally.red} harmless edits are red, which is over 1%")
    if tally.hard_breaks.value < 0.99:
        missed.append(f"{setting}: {tally.hard_breaks} hard breaks are red, which is under 99%")
    if setting == Setting(100, 5) and tally.mean_requests > 70:
        missed.append(f"{setting}: {tally.mean_requests:.0f} further requests, which is over 70")
    return missed


def print_table(title: str, tallies: dict[Setting, Tally]) -> None:
    rows = []
    for setting, tally in tallies.items():
        noise = f"{setting.flips}%"
        if setting.coin_tosses:
            noise += ", coin tosses"
        if setting.two_kinds:
            noise += ", two kinds"
        row = [f"{setting.cases:,}", noise]
        for share in (tally.red_without_retest, tally.red, tally.hard_breaks, tally.soft_breaks):
            row.append(str(share))
        rows.append([*row, f"{tally.mean_requests:,.0f}"])
    headers = ["Cases", "Flips", "Harmless, no retest", "Harmless", "95% to 5%", "95% to 60%"]
    table = tabulate(rows, [*headers, "Requests"], "pipe", disable_numparse=True, stralign="right")
    print(f"{title}\n\n{table}\n", flush=True)


def simulate_all(seed: int, times: int) -> list[str]:
    """Prints the tables of the rule alone. Returns the goals that it missed."""
    usual, fewest, missed = {}, {}, []
    for setting in settings():
        usual[setting] = tally_simulated(setting, seed, SIMULATED * times, USUAL_PAIRS)
        missed += missed_goals(setting, usual[setting])
        if setting.coin_tosses:
            fewest[setting] = tally_simulated(setting, seed, SIMULATED * times, FEWEST_PAIRS)
    print_table("Red by the rule alone", usual)
    print_table(f"The same, if the limit were {FEWEST_PAIRS} pairs", fewest)
    return missed


def play_all(seed: int, times: int) -> None:
    played, total = {}, 0
    for setting in settings():
        runs = PLAYED[setting.cases] * times
        if setting == Setting(2000, 5):
            runs *= 2  # so that a harmless one is played at this size too
        played[setting] = tally_played(setting, seed, runs)
        total += runs
    print_table("Red in whole pull requests", played)
    print(f"Recording, replay, diff and the rule alone agree on all {total:,} pull requests.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--times", type=int, default=1, help="multiplies the numbers of runs")
    parser.add_argument("--only", choices=["simulated", "played"])
    args = parser.parse_args()
    missed = []
    if args.only != "played":
        missed = simulate_all(args.seed, args.times)
    if args.only != "simulated":
        play_all(args.seed, args.times)
    if missed:
        sys.exit("\n".join(["Goals missed:", *missed]))


if __name__ == "__main__":
    main()
