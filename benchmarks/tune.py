"""Does `tune` find a gain where there is one, and only there? See docs/measurements.md.

python benchmarks/tune.py [SEEDS [RUNS_WITH_NOISE]]

With `--gepa` it measures that library too, which must then be installed.

It plays five seeds on each of four catalogues with poor descriptions, with 24 cases and 60 fresh
queries a tool. A scripted router picks the description that shares most words with the prompt, and
flips 5% of its answers. A scripted writer adds the commonest words of missed prompts. That is all
that this router needs, which is why even one unchecked rewrite gains so much. The runs with noise
have a router that ignores descriptions.
"""

import json
import random
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from poor_catalogues import CATALOGUES, descriptions_of, queries, rewrite, route
from routers import Script, answering, calling, descriptions_in, write_project
from tabulate import tabulate

import misroute
from misroute.experiments.tune.held_out import Part, split_cases
from misroute.suites.loading import read_suite

CASES_PER_TOOL = 24
FRESH_PER_TOOL = 60
FLIPS = 0.05
Case = dict[str, str]


def flipped(chosen: str | None, tools: list[str], draw: float) -> str | None:
    if draw >= FLIPS:
        return chosen
    others = [name for name in [None, *tools] if name != chosen]
    return others[int(draw / FLIPS * len(others))]


def write(body: dict[str, Any], draw: float) -> dict[str, Any]:
    """Answers as the writer. It vouches for every rewrite, so only the other guards drop one."""
    task = body["messages"][-1]["content"]
    if task.startswith("Check"):
        return {"content": json.dumps({"verdict": "supported"})}
    description = json.loads(re.findall(r"^Description: (.*)", task, re.MULTILINE)[0])
    halves = task.partition("It was picked for these")[::2]
    missed, drawn = (re.findall(r'^- "(.*)"', half, re.MULTILINE) for half in halves)
    return {"content": json.dumps({"description": rewrite(description, missed, drawn, draw)})}


def by_descriptions(body: dict[str, Any], draw: float) -> dict[str, Any]:
    if "tools" not in body:
        return write(body, draw)
    descriptions = descriptions_in(body)
    chosen = route(descriptions, body["messages"][-1]["content"])
    return calling(flipped(chosen, list(descriptions), draw))


def by_chance(right: dict[str, str], body: dict[str, Any], draw: float) -> dict[str, Any]:
    if "tools" not in body:
        return write(body, draw)
    label = right[body["messages"][-1]["content"]]
    chosen = None if label == "no_tool" else label
    return calling(flipped(chosen, list(descriptions_in(body)), draw))


def run_tune(
    catalogue: str, cases: list[Case], script: Script, seed: str
) -> tuple[dict[str, Any], dict[Part, list[Case]]]:
    """Returns what `tune` found with its defaults, and the cases of each part."""
    with tempfile.TemporaryDirectory() as folder, answering(script, seed):
        root = Path(folder)
        write_project(root, descriptions_of(catalogue), cases)
        found = misroute.tune(root=root).to_dict()
        loaded = read_suite(root / "bench.eval.yaml", root).cases
    split = split_cases(loaded, 0)
    parts = defaultdict(list)
    for case, entry in zip(loaded, cases, strict=True):
        parts[split.parts[split.families[case]]].append(entry)
    return found, parts


def ask(rng: random.Random, descriptions: dict[str, str], prompt: str) -> str:
    return flipped(route(descriptions, prompt), list(descriptions), rng.random()) or "no_tool"


def rewrite_from(
    rng: random.Random, descriptions: dict[str, str], tool: str, answers: list[tuple[Case, str]]
) -> str:
    missed = [case["prompt"] for case, got in answers if case["expect"] == tool != got]
    drawn = [case["prompt"] for case, got in answers if case["expect"] != tool == got]
    return rewrite(descriptions[tool], missed, drawn, rng.random())


def accuracy(descriptions: dict[str, str], cases: list[Case]) -> float:
    """Returns the share that the router is expected to get right, with its flips."""
    hits = [(route(descriptions, case["prompt"]) or "no_tool") == case["expect"] for case in cases]
    share = statistics.mean(hits)
    return share * (1 - FLIPS) + (1 - share) * FLIPS / len(descriptions)


def compare(catalogue: str, seed: int, with_gepa: bool) -> dict[str, float]:
    """Returns each method's gain on fresh queries, and how `tune` went."""
    rng, taken = random.Random(f"{catalogue} {seed}"), set()
    cases = queries(catalogue, CASES_PER_TOOL, rng, taken)
    fresh = queries(catalogue, FRESH_PER_TOOL, rng, taken)
    poor = descriptions_of(catalogue)
    found, parts = run_tune(catalogue, cases, by_descriptions, f"{catalogue} {seed}")
    wordings = {"tune": poor | {edit["tool"]: edit["after"] for edit in found["edits"]}}

    answers = [(case, ask(rng, poor, case["prompt"])) for case in cases]
    wordings["one rewrite"] = {tool: rewrite_from(rng, poor, tool, answers) for tool in poor}
    if with_gepa:
        from peers import gepa_search

        adapter = gepa_search.Adapter(partial(ask, rng), partial(rewrite_from, rng))
        seen = (parts[Part.TRAINING], parts[Part.VALIDATION])
        for selector in ("round_robin", "all"):
            best = gepa_search.search(poor, seen, adapter, found["requests"], selector)
            wordings[f"gepa, {selector}"] = best

    figures = {}
    for method, wording in wordings.items():
        figures[method] = accuracy(wording, fresh) - accuracy(poor, fresh)
    low, high = found["held_out"]["interval"] or (0, 0)
    figures["agrees"] = low <= figures["tune"] <= high
    figures["improvement"] = found["held_out"]["verdict"] == "improvement"
    return figures | {"before": accuracy(poor, fresh), "requests": found["requests"]}


def noise_verdict(number: int) -> str:
    catalogue = list(CATALOGUES)[number % len(CATALOGUES)]
    cases = queries(catalogue, CASES_PER_TOOL, random.Random(f"noise {number}"), set())
    script = partial(by_chance, {case["prompt"]: case["expect"] for case in cases})
    found, _ = run_tune(catalogue, cases, script, f"noise {number}")
    return found["held_out"]["verdict"] if found["edits"] else "no edit"


def main(seeds: int = 5, runs_with_noise: int = 100, *, with_gepa: bool) -> None:
    runs = [
        compare(catalogue, seed, with_gepa) for catalogue in CATALOGUES for seed in range(seeds)
    ]
    rows = []
    methods = ["tune", "one rewrite"]
    if with_gepa:
        methods += ["gepa, round_robin", "gepa, all"]
    for method in methods:
        gains = [100 * run[method] for run in runs]
        rows.append([method, statistics.mean(gains), min(gains), max(gains)])
    print(tabulate(rows, ["Gain in points", "Mean", "Least", "Most"], "github", floatfmt="+.1f"))
    for figure in ("before", "requests", "improvement", "agrees"):
        print(f"{figure}: {statistics.mean(run[figure] for run in runs):.3f} in {len(runs)} runs")
    verdicts = [noise_verdict(number) for number in range(runs_with_noise)]
    for verdict in sorted(set(verdicts)):
        print(f"with flips alone, {verdict}: {verdicts.count(verdict)} of {len(verdicts)}")


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "--gepa"]
    main(*numbers, with_gepa="--gepa" in sys.argv)
