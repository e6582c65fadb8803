"""Whether a recording saves every answer, when the first ones arrive close together.

    python benchmarks/lost_answers.py [RUNS]

Each run records six cases, with answers 10 to 50 ms apart. What can go wrong is a race between
threads that import a library, so each run is a process of its own. It is forked from one that has
imported pytest and misroute, but neither vcrpy nor openai. Exits with 1 if an answer is lost.
"""

import contextlib
import gc
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from endpoint import CASE, response

RUNS = 200
CASES = 6
GAPS = range(10, 51)  # milliseconds between two answers; the runs take them in turn

processes = multiprocessing.get_context("fork")


class Handler(BaseHTTPRequestHandler):
    """Answers case number N at `/GAP/...` after N times GAP milliseconds."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        number = int(CASE.findall(body)[0])
        gap = int(self.path.split("/")[1])
        time.sleep(number * gap / 1000)
        self.wfile.write(response(number, {}, 10))


def write_suite(url: str) -> None:
    cases = []
    for number in range(CASES):
        cases.append({"prompt": f"benchmark request number {number}", "expect": "no_tool"})
    model = {"model": "scripted", "base_url": url, "price": {"input": 0, "output": 0}}
    suite = {"models": {"main": model}, "cases": cases}
    Path("race.eval.yaml").write_text(json.dumps(suite))


def run_pytest(*flags: str) -> None:
    """Runs the suite, and keeps what pytest prints in a file."""
    with Path("output.txt").open("w") as output, contextlib.redirect_stdout(output):
        pytest.main(["race.eval.yaml", "-p", "misroute.plugin", "--assert=plain", *flags])


def count_lost(url: str) -> int:
    """Records once in a new process, and returns how many answers are in no cassette."""
    shutil.rmtree("cassettes", ignore_errors=True)
    write_suite(url)
    recording = processes.Process(target=run_pytest, args=("--misroute=record",))
    recording.start()
    recording.join()
    saved = 0
    for path in Path("cassettes/race/main").glob("*.json"):
        saved += len(json.loads(path.read_bytes())["interactions"])
    if saved < CASES:
        print(Path("output.txt").read_text(), file=sys.stderr)
    return CASES - saved


def measure(runs: int, url: str) -> list[int]:
    """Returns the number of lost answers in each run."""
    Path("pytest.ini").write_text("[pytest]\n")
    write_suite(url)
    run_pytest()  # a replay, which imports all that the runs may share
    if {"vcr", "openai"} & sys.modules.keys():
        sys.exit("vcrpy or openai is imported already, so there could be no race.")
    gc.freeze()  # collecting garbage would take much of each run
    gc.disable()
    losses = []
    for run in range(runs):
        losses.append(count_lost(f"{url}/{GAPS[run % len(GAPS)]}"))
        print(f"run {run + 1}: {losses[-1]} lost", file=sys.stderr)
    return losses


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else RUNS
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    ThreadingHTTPServer.request_queue_size = CASES
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    processes.Process(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        losses = measure(runs, f"http://127.0.0.1:{server.server_port}")
    bad_runs = runs - losses.count(0)
    print(f"{sum(losses)} of {runs * CASES} answers lost, in {bad_runs} of {runs} runs")
    if bad_runs:
        sys.exit(1)


if __name__ == "__main__":
    main()
