"""Times a decision in the review page, with the page that follows, at 100 and at 10,000 cases.

Run: python benchmarks/review.py [--decisions N]

Each suite has 114 tools and one case file of unrecorded drafts, as after an import. The drafts
that are decided are the last ones of the file, which is the slowest place. The two sizes take
turns, and each figure is a median.
"""

import argparse
import html
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener

import workload
from tabulate import tabulate

SIZES = (100, 10_000)
OPENER = build_opener(ProxyHandler({}))


def serve(folder: Path, size: int, stack: ExitStack) -> str:
    """Writes a project, starts the command in it, and returns the page's address."""
    tools = workload.generated_tools()
    workload.write_project(folder, tools, workload.make_cases(tools, size), "http://127.0.0.1:1")
    cases = folder / "cases.yaml"
    cases.write_text(cases.read_text().replace("\n  expect:", "\n  draft: true\n  expect:"))
    command = [sys.executable, "-m", "misroute", "review", "--no-open"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process.stdout.readline().strip()


def load(address: str, **fields: str) -> tuple[str, float]:
    """Returns the page, after any redirect, and the seconds that it took."""
    started = time.perf_counter()
    with OPENER.open(address, urlencode(fields).encode() or None) as response:
        return response.read().decode(), time.perf_counter() - started


def decide(address: str, case: int, choice: str) -> tuple[str, float]:
    page, _ = load(f"{address}case?id=case-{case}")
    action = html.unescape(re.search(r'action="([^"]*/case\?[^"]*)"', page)[1])
    return load(urljoin(address, action), choice=choice)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=20, choices=range(1, 50), metavar="N")
    rounds = parser.parse_args().decisions
    times = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        addresses = {}
        for size in SIZES:
            started = time.perf_counter()
            addresses[size] = serve(Path(scratch, str(size)), size, stack)
            load(addresses[size])
            times["set up, start, first page"][size].append(time.perf_counter() - started)
        for number in range(1, rounds + 1):
            for size, address in addresses.items():
                times["confirm"][size].append(decide(address, size - 2 * number, "confirm")[1])
                page, seconds = decide(address, size - 2 * number + 1, "delete")
                times["delete"][size].append(seconds)
                change = re.search(r'name="change" value="(\d+)"', page)[1]
                times["undo"][size].append(load(f"{address}undo", change=change)[1])
    rows = []
    for name, by_size in times.items():
        small, large = (statistics.median(by_size[size]) for size in SIZES)
        rows.append([name, f"{small * 1000:,.0f} ms", f"{large * 1000:,.0f} ms", large / small])
    headers = ["", *(f"{size:,} cases" for size in SIZES), "ratio"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
