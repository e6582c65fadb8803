"""How often `misroute diff --fail-on significant` fires on noise, and on a real drop.

Run: python benchmarks/noise.py [--runs N] [--seed N]

Each run makes a base and a head report, and puts them through the code that the command uses.
docs/measurements.md has the table.

Cases are independent, and are spread evenly over the tools. Each has a 2.5% chance to break by
noise, a 2.5% chance to be fixed by noise, and a 10% chance to fail on both sides. Half of these
failures are wrong tools, and half are wrong arguments. A real drop sends further passing cases to
a wrong tool. "No change" covers 1,000 runs, and each drop 100. The seed is fixed. The rates are
for one suite and one model, and each further one gives noise another chance.
"""

import argparse

import numpy as np
from tabulate import tabulate

from misroute.core.answers import Outcome
from misroute.core.results import Report, Result
from misroute.diffing.comparison import Difference
from misroute.diffing.fail_on import reason_to_fail
from misroute.diffing.pairing import pair_reports

FLIPS = 0.05  # the share of cases that differ between two runs, by chance alone
FAILING = 0.10  # the share that fails in both
STATES = (Outcome.WRONG_TOOL, Outcome.WRONG_ARGUMENTS, Outcome.PASS)
WRONG_TOOL, WRONG_ARGUMENTS, PASS = range(3)
SUITES = ((40, 5), (200, 5), (200, 114), (2000, 5), (2000, 114))  # cases, tools
DROPS = (0.01, 0.02, 0.05, 0.10, 0.20, 0.30)


class Suite:
    def __init__(self, cases, tools, seed):
        self._random = np.random.default_rng([seed, cases, tools])
        self._results = [
            [_result(f"case-{n:05}", f"tool_{n % tools}", outcome) for outcome in STATES]
            for n in range(cases)
        ]

    def fires(self, drop):
        """One comparison, in which `drop` of all cases really go from a pass to a wrong tool."""
        size = len(self._results)
        failure = self._random.choice([WRONG_TOOL, WRONG_ARGUMENTS], size)
        shares = [FLIPS / 2, FLIPS / 2, FAILING, drop]
        kind = self._random.choice(5, size, p=[*shares, 1 - sum(shares)])
        down, up, failing, dropped = (kind == number for number in range(4))
        base = np.where(up | failing, failure, PASS)
        head = np.where(dropped, WRONG_TOOL, np.where(down | failing, failure, PASS))
        pairing = pair_reports(self._report(base), self._report(head))
        return reason_to_fail("significant", Difference(pairing, "base", "head")) is not None

    def rate(self, drop, runs):
        return sum(self.fires(drop) for _ in range(runs)) / runs

    def _report(self, states):
        chosen = zip(self._results, states.tolist(), strict=True)
        return Report(True, [results[state] for results, state in chosen])


def _result(case, tool, outcome):
    verdict = (outcome, outcome is Outcome.PASS, outcome.selected, False)
    return Result("suite", case, "main", None, *verdict, samples=[], expected_tools=[tool])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000, help="with no change; a tenth for a drop")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows, worst = [], 0
    for cases, tools in SUITES:
        suite = Suite(cases, tools, args.seed)
        alarms = suite.rate(0, args.runs)
        caught = [suite.rate(drop, max(args.runs // 10, 1)) for drop in DROPS]
        rows.append([f"{cases:,}", tools, f"{alarms:.1%}", *(f"{rate:.0%}" for rate in caught)])
        worst = max(worst, alarms)
    headers = ["Cases", "Tools", "No change", *(f"-{drop * 100:.0f}" for drop in DROPS)]
    print(tabulate(rows, headers, "pipe", disable_numparse=True, stralign="right"))
    return 1 if worst > 0.05 else 0


if __name__ == "__main__":
    raise SystemExit(main())
