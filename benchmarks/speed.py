"""Times misroute and its peers on one workload, as ratios within this run. For Linux and macOS.

make benchmarks                        # every row, with 114 generated tools
    make benchmarks ROWS="replay memory"   # only these rows
    make benchmarks CATALOGUE=tools.json   # your own: a list of tools, or an MCP tools/list result

- Each generated tool has a `$ref` and a `pattern` in its schema.
- A scripted endpoint on loopback gives the right answer to each case, and one case in five expects
  no tool. A case that fails ends the benchmark. For a recording it takes 200 ms, with 32 requests
  at once. At that rate the processor is the limit, which matters less with a slower model.
- A time is that of a whole process. Commands that are compared take turns.
- Memory is the peak resident size in one round. Beyond 1,000 cases the cassettes are copies of
  recorded ones with another prompt, which the replay checks like any other.
- The application is on the openai SDK, and sends one side request and one request with 10 tools.
  It takes 32 of its 300 cases at once. Its own time is taken against an instant endpoint, and its
  recording against one that takes a second.
- pytest-recording 0.15.0 wraps the openai SDK and matches on the body, or an edited tool would
  replay the old answer.
- promptfoo 0.121.20, on Node 20, replays from its warm cache and stores no results. Its telemetry,
  update checks and debug log are off, and its requests to other hosts are refused.
- pydantic-evals 2.82.0 sends pydantic-ai's direct requests, and stores nothing.
"""

import argparse
import contextlib
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import workload
from peers import commands as peers
from tabulate import tabulate
from timing import Command, Cost, medians

from misroute.core.tool import Tool

HERE = Path(__file__).parent
CASES = 1000
CONCURRENCY = 32
DELAY_MS = 200
IDEAL_SECONDS = CASES * DELAY_MS / 1000 / CONCURRENCY
APP_CASES = 300
APP_TOOLS = 10  # with more, the SDK's own work on them would hide misroute's
APP_DELAY_MS = 1000
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:recording"]
WITHOUT_US = [*PYTEST, "-p", "no:misroute"]
REPLAY = [*PYTEST, "bench.eval.yaml"]
RECORD = [*REPLAY, "--misroute=record", f"--misroute-concurrency={CONCURRENCY}"]
ACCEPT = [*REPLAY, "--misroute-accept"]
ANSWERS = ("cassettes", ".misroute")  # where a recording would find those of the last round
DIFF = [sys.executable, "-m", "misroute", "diff"]
EMPTY_TESTS = f"import pytest\n@pytest.mark.parametrize('n', range({CASES}))\ndef test(n): pass\n"

Line = tuple[str, str, str, str]  # what was measured, of whom, the result, and what it rests on


@dataclass
class Bench:
    folder: Path
    tools: list[Tool]
    url: str  # the scripted endpoint's
    options: argparse.Namespace

    def project(self, name: str, cases: int, delay_ms: int = 0, samples: int = 1) -> Path:
        """Writes a project, and returns its folder."""
        folder = self.folder / name
        made = workload.make_cases(self.tools, cases)
        workload.write_project(folder, self.tools, made, f"{self.url}/{delay_ms}", samples)
        return folder

    def recorded_project(self, cases: int) -> Path:
        """Returns the folder of a project with cassettes. It is made only once."""
        folder = self.folder / f"recorded-{cases}"
        if not (folder / f"cassettes/bench/main/case-{cases - 1}.json").exists():
            Command(RECORD, self.project(folder.name, CASES)).run()
            self.project(folder.name, cases)
            workload.copy_cassettes(folder, workload.make_cases(self.tools, cases), CASES)
        return folder

    def accepted_project(self, cases: int) -> Path:
        """Returns the folder of a project with cassettes and a baseline."""
        folder = self.recorded_project(cases)
        if not (folder / "reports/baseline.json").exists():
            Command(ACCEPT, folder).run()
        return folder

    def application(self, way_in: str, cases: int, delay_ms: int = 0) -> Path:
        """Returns the folder of a project with an application. Without a delay, it is recorded."""
        folder = self.folder / f"{way_in}-{cases}-{delay_ms}"
        if (folder / "reports/baseline.json").exists():
            return folder
        workload.put_behind_application(self.project(folder.name, cases, delay_ms), way_in)
        if not delay_ms:
            Command([*RECORD, "--misroute-accept"], folder).run()
        return folder

    def medians(self, rounds: int, commands: dict[str, Command]) -> dict[str, Cost]:
        return medians(self.options.rounds or rounds, commands)


def evaluate(mode: str) -> list[str]:
    call = f"misroute.evaluate(mode={mode!r}, concurrency={CONCURRENCY})"
    return [sys.executable, "-c", f"import misroute; assert {call}.ok"]


def ratio(what: str, who: str, cost: Cost, reference: float) -> Line:
    measured = f"{cost.seconds:.2f} s / {reference:.2f} s; CPU {cost.cpu_seconds:.2f} s"
    return what, who, f"{cost.seconds / reference:.2f}x", measured


def size(folder: Path) -> str:
    total = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return f"{total / 1e6:.2f} MB"


def measure_replay(bench: Bench) -> Iterator[Line]:
    folder = bench.accepted_project(CASES)
    (folder / "test_empty.py").write_text(EMPTY_TESTS)
    empty = Command([*WITHOUT_US, "test_empty.py"], folder)
    empty.run()
    what = "Replay, over 1,000 empty tests"
    ours = {
        "pytest": Command(REPLAY, folder),
        "misroute.evaluate": Command(evaluate("replay"), folder),
    }
    costs = bench.medians(11, {"empty": empty, **ours})
    for name in ours:
        yield ratio(what, name, costs[name], costs["empty"].seconds)
    yield "Recordings on disk", "pytest", size(folder / "cassettes"), ""
    if bench.options.no_peers:
        return

    # The peers take too long for so many rounds.
    replays = peers.replays(bench.project("peers", CASES), f"{bench.url}/0")
    commands = {name: replay.command for name, replay in replays.items()}
    costs = bench.medians(3, {"empty": empty, **commands})
    for name, replay in replays.items():
        yield ratio(what, name, costs[name], costs["empty"].seconds)
        yield "Recordings on disk", name, size(replay.recordings), ""


def measure_recording(bench: Bench) -> Iterator[Line]:
    folder = bench.project("slow", CASES, DELAY_MS)
    fresh = (*ANSWERS, "reports")
    commands = {
        "pytest": Command(RECORD, folder, clears=fresh),
        "misroute.evaluate": Command(evaluate("record"), folder, clears=fresh),
    }
    if not bench.options.no_peers:
        commands |= peers.recordings(folder, f"{bench.url}/{DELAY_MS}", CONCURRENCY)
    for name, cost in bench.medians(7, commands).items():
        yield ratio("Recording, over the ideal", name, cost, IDEAL_SECONDS)


def measure_scale(bench: Bench) -> Iterator[Line]:
    few = Command(REPLAY, bench.accepted_project(CASES))
    many = Command(REPLAY, bench.accepted_project(10 * CASES))
    costs = bench.medians(3, {"few": few, "many": many})
    yield ratio("Replay of 10,000 cases, over 1,000", "pytest", costs["many"], costs["few"].seconds)


def measure_samples(bench: Bench) -> Iterator[Line]:
    folders = {
        "cases": bench.project("cases", CASES),
        "samples": bench.project("samples", 1, samples=CASES),
    }
    for work, words, clears in (("recording", RECORD, ANSWERS), ("replay", REPLAY, ())):
        commands = {name: Command(words, folder, clears=clears) for name, folder in folders.items()}
        costs = bench.medians(3, commands)
        what = f"1,000 samples of one case, over 1,000 cases: {work}"
        yield ratio(what, "pytest", costs["samples"], costs["cases"].seconds)


def measure_memory(bench: Bench) -> Iterator[Line]:
    """One round is enough: peak memory hardly varies between runs."""
    cases = bench.options.memory_cases
    folder = bench.recorded_project(cases)
    commands = {
        "the first accept": Command(ACCEPT, folder, clears=("reports",)),
        "accept over a baseline": Command(ACCEPT, folder),
        "diff": Command(DIFF, folder),
    }
    what = f"Memory at {cases:,} cases"
    for name, cost in bench.medians(1, commands).items():
        yield what, name, f"{cost.megabytes:.0f} MB", f"{cost.seconds:.1f} s"


def measure_others(bench: Bench) -> Iterator[Line]:
    """One empty test beside a suite, with the plugin on, off, and off with its dependencies'."""
    folder = bench.project("others", CASES)
    (folder / "test_one.py").write_text("def test(): pass\n")
    no_plugins = [*WITHOUT_US, "-p", "no:anyio", "-p", "no:time_machine"]
    on = Command([*PYTEST, "test_one.py"], folder)
    off = {
        "misroute": Command([*WITHOUT_US, "test_one.py"], folder),
        "with anyio and time-machine": Command([*no_plugins, "test_one.py"], folder),
    }
    on.run()
    costs = bench.medians(21, {"on": on, **off})
    for name in off:
        yield ratio("One unrelated test, time", name, costs["on"], costs[name].seconds)
    if shutil.which("valgrind"):
        with_plugins = on.instructions()
        for name, command in off.items():
            without = command.instructions()
            counts = f"{with_plugins / 1e6:,.0f} M / {without / 1e6:,.0f} M"
            yield "One unrelated test, instructions", name, f"{with_plugins / without:.3f}x", counts


@contextlib.contextmanager
def with_few_tools(bench: Bench) -> Iterator[Bench]:
    tools = bench.tools[:APP_TOOLS]
    with scripted_endpoint(bench.folder, tools, 10 * APP_CASES) as url:
        yield replace(bench, tools=tools, url=url)


def measure_app_replay(bench: Bench) -> Iterator[Line]:
    with with_few_tools(bench) as bench:
        variables = {"OPENAI_BASE_URL": f"{bench.url}/0", "OPENAI_API_KEY": "none"}
        for way_in in ("function", "serve"):
            folder = bench.application(way_in, APP_CASES)
            alone = Command(
                [sys.executable, "alone.py", way_in, str(CONCURRENCY)], folder, variables
            )
            costs = bench.medians(5, {"alone": alone, "replay": Command(REPLAY, folder)})
            what = "Replay of 300 cases, over the application alone"
            yield ratio(what, way_in, costs["replay"], costs["alone"].seconds)


def measure_app_recording(bench: Bench) -> Iterator[Line]:
    """Each case waits for two answers, one after the other."""
    ideal = math.ceil(APP_CASES / CONCURRENCY) * 2 * APP_DELAY_MS / 1000
    with with_few_tools(bench) as bench:
        commands = {}
        for way_in in ("function", "serve"):
            folder = bench.application(way_in, APP_CASES, APP_DELAY_MS)
            commands[way_in] = Command(RECORD, folder, clears=(*ANSWERS, "reports"))
        for way_in, cost in bench.medians(3, commands).items():
            yield ratio("Recording of 300 cases, over the ideal", way_in, cost, ideal)


def measure_app_cores(bench: Bench) -> Iterator[Line]:
    cores = os.cpu_count() or 1
    with with_few_tools(bench) as bench:
        replay = Command(REPLAY, bench.application("command", 10 * cores))
        cost = bench.medians(3, {"replay": replay})["replay"]
    busy = f"{cost.cpu_seconds / cost.seconds:.2f} of {cores}"
    measured = f"CPU {cost.cpu_seconds:.2f} s in {cost.seconds:.2f} s"
    yield "Cores that a replay keeps busy", "command", busy, measured


def measure_app_scale(bench: Bench) -> Iterator[Line]:
    with with_few_tools(bench) as bench:
        few = Command(REPLAY, bench.application("function", APP_CASES))
        many = Command(REPLAY, bench.application("function", 10 * APP_CASES))
        costs = bench.medians(3, {"few": few, "many": many})
    yield ratio("Replay of 3,000 cases, over 300", "function", costs["many"], costs["few"].seconds)


ROWS = {
    "replay": measure_replay,
    "recording": measure_recording,
    "scale": measure_scale,
    "samples": measure_samples,
    "others": measure_others,
    "memory": measure_memory,
    "app-replay": measure_app_replay,
    "app-recording": measure_app_recording,
    "app-cores": measure_app_cores,
    "app-scale": measure_app_scale,
}


@contextlib.contextmanager
def scripted_endpoint(folder: Path, tools: list[Tool], cases: int = CASES) -> Iterator[str]:
    """Serves the right answers from a process of its own, and yields its URL."""
    script = folder / "answers.json"
    script.write_text(json.dumps(workload.make_cases(tools, cases)), encoding="utf-8")
    words = [sys.executable, str(HERE / "endpoint.py"), str(script)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("catalogue", nargs="?", type=Path, help="JSON; default: 114 made-up tools")
    add("--row", action="append", choices=ROWS, help="measure only this (repeatable)")
    add("--rounds", type=int, metavar="N", help="in place of each row's own number")
    add("--memory-cases", type=int, default=10_000, metavar="N")
    add("--no-peers", action="store_true")
    add("--keep", type=Path, metavar="DIR", help="leave the projects here, and use them again")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    tools = workload.load_tools(options.catalogue)
    print(f"{len(tools)} tools, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        with scripted_endpoint(folder, tools) as url:
            bench = Bench(folder, tools, url, options)
            for row in options.row or ROWS:
                print(f"\n{row}, begun at a load average of {os.getloadavg()[0]:.1f}", flush=True)
                lines = sorted(ROWS[row](bench), key=lambda line: line[0])
                print(tabulate(lines, ["", "", "Result", "Measured"], "github"), flush=True)


if __name__ == "__main__":
    main()
