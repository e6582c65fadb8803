"""How early the ranking puts the first case that an edit breaks, and what a quick run finds.

    python benchmarks/order.py [--tools FILE [--queries CSV]] [--seeds 1 2 3]
    python benchmarks/order.py --example

A simulated router, which compares character trigrams, says which cases each edit breaks. It shares
no code with the ranking. Both go by spelling, though, and a real model also goes by meaning. So
`--example` ranks the example's variants, and takes the breaks from their real recordings.

Seeds below 100 are for working on the ranking. The default ones are only for reporting.

A figure is the share of the cases that is asked up to the first broken one. The requests in flight
and one retest come on top, about 20 in all. Each catalogue has 1,000 made-up cases, unless
`--queries` gives real ones.
"""

import argparse
import csv
import math
import random
import re
import statistics
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from routers import write_project
from workload import load_tools

from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.results import Result
from misroute.core.tool import Tool
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline
from misroute.engine.cost.ranking import likeliest_first
from misroute.engine.cost.schedule import by_prefix
from misroute.engine.player import Player
from misroute.files.rootdir import project_at
from misroute.suites.loading import read_suite

CASES = 1000
EDITS_PER_SEED = 42
LEAST_LIKENESS = 0.17  # below it, the router calls no tool
KINDS = ("vague", "cut", "reworded", "borrows", "claims", "look-alike", "catch-all")

ACTIONS = {
    "get": "Show the details of one",
    "list": "Browse every",
    "create": "Open a fresh",
    "update": "Revise an existing",
    "delete": "Permanently erase a",
    "search": "Find by keyword any matching",
}
THINGS = (
    "invoice payment refund customer supplier shipment warehouse product coupon review ticket "
    "contract employee payslip meeting campaign subscription budget report"
)
DETAILS = (
    "currency deadline address owner priority attachment history balance discount language region "
    "signature category comment approval reminder quantity barcode carrier schedule rating "
    "department template receipt status archive margin forecast audience renewal location tax "
    "weight colour salary agenda channel warranty penalty milestone"
)
CHATTER = (
    "today quickly again tomorrow colleague weekend honestly morning thanks urgent holiday weather "
    "joke explain meaning recipe football history poem music travel hello opinion translate story"
)
OPENINGS = ("Please", "Can you", "I need to", "Help me", "We should", "Could somebody", "")
ENDINGS = ("", "", "", "s", "ed", "ing")


def made_up_tools(rng: random.Random) -> dict[str, str]:
    tools = {}
    for thing in THINGS.split():
        for verb, action in ACTIONS.items():
            one, two, three, four = rng.sample(DETAILS.split(), 4)
            text = f"{action} {thing}, with its {one} and {two}. Also covers {three} or {four}."
            tools[f"{verb}_{thing}"] = text
    return tools


def letters(text: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def made_up_cases(tools: dict[str, str], rng: random.Random) -> list[tuple[str, str]]:
    """A prompt has some of its tool's words, inflected, among others. One in ten needs no tool."""
    everything = letters(" ".join(tools.values()))
    cases = []
    for number in range(CASES):
        name = rng.choice(list(tools))
        said = rng.sample(CHATTER.split(), 2) + rng.sample(everything, 1)
        if number % 10 == 0:
            name = NO_TOOL
            said += rng.sample(CHATTER.split(), 3)
        else:
            own = [word for word in letters(name) if rng.random() < 0.6]
            own += rng.choices(letters(tools[name] or name)[:40], k=rng.randint(2, 5))
            said += [word + rng.choice(ENDINGS) for word in own]
        rng.shuffle(said)
        cases.append((f"{rng.choice(OPENINGS)} {' '.join(said)} ({number})".strip(), name))
    return sorted(cases, key=lambda case: case[1])  # as people file them, by tool


def trigrams(text: str) -> Counter[str]:
    spaced = f" {' '.join(letters(text))} "
    return Counter(spaced[start : start + 3] for start in range(len(spaced) - 2))


class Router:
    """Picks the tool whose name and description have the most in common with the prompt."""

    def __init__(self, tools: dict[str, str], prompts: list[str]) -> None:
        self._size = len(tools)
        self._tools_with: Counter[str] = Counter()
        for name, text in tools.items():
            self._tools_with.update(trigrams(f"{name} {text}").keys())
        self._prompts_with = defaultdict(list)
        for number, prompt in enumerate(prompts):
            for gram, weight in self._vector(prompt).items():
                self._prompts_with[gram].append((number, weight))
        self._count = len(prompts)
        columns = {name: self._likeness(name, text) for name, text in tools.items()}
        self._best_two = []
        for number in range(len(prompts)):
            scores = [(column[number], name) for name, column in columns.items()]
            self._best_two.append(sorted([*scores, (LEAST_LIKENESS, NO_TOOL)])[-2:])
        self.picks = [best[-1][1] for best in self._best_two]

    def picks_after(self, name: str, text: str) -> list[str]:
        picks = []
        for score, best in zip(self._likeness(name, text), self._best_two, strict=True):
            picks.append(max([(score, name), *(each for each in best if each[1] != name)])[1])
        return picks

    def _likeness(self, name: str, text: str) -> list[float]:
        scores = [0.0] * self._count
        for gram, weight in self._vector(f"{name} {text}").items():
            for number, other in self._prompts_with[gram]:
                scores[number] += weight * other
        return scores

    def _vector(self, text: str) -> dict[str, float]:
        vector = {}
        for gram, times in trigrams(text).items():
            rarity = math.log(1 + self._size / (1 + self._tools_with[gram]))
            vector[gram] = math.sqrt(times) * rarity
        length = math.hypot(*vector.values()) or 1
        return {gram: weight / length for gram, weight in vector.items()}


def make_edit(
    kind: str, tools: dict[str, str], prompts: list[str], rng: random.Random
) -> tuple[str, str]:
    """Returns a tool's name and its new description."""
    name, other = rng.sample(list(tools), 2)
    own, others = tools[name].split(), tools[other].split()
    everything = " ".join(tools.values()).split()
    if kind == "vague":
        return name, rng.choice(["Get information.", "Handles requests.", "A general helper."])
    if kind == "cut":
        return name, " ".join(own[: len(own) // 2])
    if kind == "reworded":
        for place in rng.sample(range(len(own)), min(2, len(own))):
            own[place] = rng.choice(everything)
        return name, " ".join(own)
    if kind == "borrows":
        return name, " ".join([*own, "Also:", *others[:15]])
    if kind == "claims":
        return name, " ".join([*own, "Use it for", *letters(rng.choice(prompts))[-5:]])
    if kind == "look-alike":
        return f"quick_{letters(other)[-1]}", " ".join(w for w in others if rng.random() < 0.7)
    return "assistant", " ".join(["Look up anything, such as", *rng.sample(everything, 8)])


def first_broken(trials: list[Trial], broken: set[str]) -> int:
    return next(place for place, trial in enumerate(trials, 1) if trial.key.case in broken)


def measure(
    tools: dict[str, str], cases: list[tuple[str, str]], rng: random.Random
) -> list[tuple[str, float, float]]:
    """For each edit that breaks a case: its kind, and the first break's place, ranked and not."""
    entries = []
    for number, (prompt, name) in enumerate(cases):
        entries.append({"id": f"case-{number}", "prompt": prompt, "expect": name})
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), tools, entries)
        trials = list(read_suite(Path(folder, "bench.eval.yaml"), Path(folder)).trials)
    prompts = [prompt for prompt, _ in cases]
    router = Router(tools, prompts)
    setup = trials[0].setup
    baseline = Baseline({}, {setup.hash: setup.configuration})
    for trial, (prompt, name), pick in zip(trials, cases, router.picks, strict=True):
        passed = pick == name
        outcome = Outcome.PASS if passed else Outcome.WRONG_TOOL
        baseline.results[trial.key] = Result(
            *trial.key, outcome, passed, passed, False, [], prompt, configuration=setup.hash
        )

    rows = []
    for number in range(EDITS_PER_SEED):
        kind = KINDS[number % len(KINDS)]
        name, text = make_edit(kind, tools, prompts, rng)
        broken = set()
        picks = router.picks_after(name, text)
        for entry, before, after in zip(entries, router.picks, picks, strict=True):
            if before == entry["expect"] != after:
                broken.add(entry["id"])
        if not broken:
            continue
        after = dict(setup.catalogue.by_name)
        after[name] = Tool.read({"name": name, "description": text})
        edited = replace(setup, catalogue=Catalogue(after.values()))
        ranked = likeliest_first([replace(trial, setup=edited) for trial in trials], baseline)
        if all(entry["expect"] != name for entry in entries if entry["id"] in broken):
            kind = "steals"
        places = first_broken(ranked, broken), first_broken(trials, broken)
        rows.append((kind, places[0] / len(trials), places[1] / len(trials)))
    return rows


def show(label: str, rows: list[tuple[str, float, float]]) -> None:
    if not rows:
        return
    ranked, filed = [row[1] for row in rows], [row[2] for row in rows]
    found = sum(share <= 1 / 5 for share in ranked)
    print(
        f"{label:<12}{len(rows):>4} breaking edits; first break at {statistics.median(ranked):.1%} "
        f"(median; worst {max(ranked):.1%}; in the files' order {statistics.median(filed):.1%}); "
        f"quick finds {found} ({found / len(rows):.1%})"
    )


def show_example() -> None:
    """Replays the example, and ranks each variant as an edit of the plain suite."""
    root = Path(__file__).parent.parent
    player = Player(AnswerStore(project_at(root), Mode.REPLAY))
    baseline = Baseline()
    for key, trials in sorted(
        by_prefix(read_suite(root / "evals/shop.eval.yaml", root).trials).items(),
        key=lambda group: group[0].sort_key,
    ):
        broken = set()
        for trial in trials:
            result = player.play(trial)
            assert result.passed is not None, f"{trial.key} has no current recording"
            if key.variant is None:
                baseline.results[trial.key] = result
                baseline.configurations[trial.setup.hash] = trial.setup.configuration
            elif baseline.results[trial.key._replace(variant=None)].passed and not result.passed:
                broken.add(trial.key.case)
        if broken:
            print(
                f"{key.column}: breaks {len(broken)} of {len(trials)} cases; the first is number "
                f"{first_broken(likeliest_first(trials, baseline), broken)} "
                f"(in the files' order {first_broken(trials, broken)})"
            )
        elif key.variant:
            print(f"{key.column}: breaks no case")
    player.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tools", type=Path, help="a catalogue as JSON (default: 114 made up)")
    parser.add_argument("--queries", type=Path, help="rows of prompt and tool, under a header")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104])
    parser.add_argument("--example", action="store_true")
    args = parser.parse_args()
    if args.example:
        show_example()
        return
    rows = []
    for seed in args.seeds:
        rng = random.Random(seed)
        tools = made_up_tools(rng)
        if args.tools:
            tools = {tool.name: tool.description or "" for tool in load_tools(args.tools)}
        if args.queries:
            with args.queries.open(encoding="utf-8", newline="") as file:
                cases = [(prompt, name) for prompt, name in csv.reader(file)][1:]
        else:
            cases = made_up_cases(tools, rng)
        rows += measure(tools, cases, rng)
    print(f"{len(cases):,} cases, {len(tools)} tools")
    show("all", rows)
    show("only steal", [row for row in rows if row[0] == "steals"])


if __name__ == "__main__":
    main()
