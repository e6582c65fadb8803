"""Does `mutate` find the unprotected tools, and at what cost? See docs/measurements.md.

    python benchmarks/mutate.py [RUNS]

Each suite has 10 tools with 20 cases each, and 20 cases that need no tool. The router finds half
of the tools by their names alone, so those are unprotected. It needs the others' descriptions.
"""

import random
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from routers import answering, calling, descriptions_in, write_project
from tabulate import tabulate

import misroute

TOOLS = 10
CASES_PER_TOOL = 20
MUTANTS_PER_TOOL = 3


def route(flips: float, body: dict[str, Any], draw: float) -> dict[str, Any]:
    descriptions = descriptions_in(body)
    word = body["messages"][-1]["content"].split()[0]
    chosen = None
    for name, description in descriptions.items():
        if "every request" in description:
            chosen = chosen or name
        if word in description.split():
            chosen = name
    if word in descriptions:
        chosen = word
    if draw < flips:
        others = [name for name in [None, *descriptions] if name != chosen]
        chosen = others[int(draw / flips * len(others))]
    return calling(chosen)


def play(flips: float, seed: int) -> Counter[str]:
    rng = random.Random(seed)
    descriptions = {f"tool{number}": f"Handles topic{number} well" for number in range(TOOLS)}
    unprotected = set(rng.sample(list(descriptions), TOOLS // 2))
    cases = []
    for name in [*descriptions, "no_tool"]:
        # Of a protected tool's cases, one to all depend on its description.
        by_name = CASES_PER_TOOL if name in unprotected else rng.randrange(CASES_PER_TOOL)
        words = [name] * by_name + [name.replace("tool", "topic")] * (CASES_PER_TOOL - by_name)
        rng.shuffle(words)
        cases += [{"prompt": f"{word} {n}", "expect": name} for n, word in enumerate(words)]

    with tempfile.TemporaryDirectory() as folder, answering(partial(route, flips), str(seed)):
        write_project(Path(folder), descriptions, cases)
        misroute.evaluate(mode="record", root=folder)
        found = misroute.mutate(root=folder).to_dict()
    counts = Counter(requests=found["requests"], reruns=len(cases) * TOOLS * MUTANTS_PER_TOOL)
    for tool in found["tools"]:
        truth = "unprotected" if tool["tool"] in unprotected else "protected"
        counts[truth] += 1
        counts[f"{truth}, called protected"] += tool["protected"]
    return counts


def main(runs: int) -> None:
    rows = []
    for flips, suites in [(0.0, max(1, runs // 4)), (0.05, runs)]:
        counts = sum((play(flips, seed) for seed in range(suites)), Counter())
        row = [f"{flips:.0%}"]
        for truth in ("unprotected", "protected"):
            row.append(f"{counts[f'{truth}, called protected']} of {counts[truth]}")
        rows.append([*row, f"{counts['requests'] / counts['reruns']:.1%}"])
    headers = ["Flips", "Unprotected, called protected", "Protected, and called so", "Requests"]
    print(tabulate(rows, headers, tablefmt="github"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
