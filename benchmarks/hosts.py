"""Times a replay in each installed host, as a multiple of one start-up of that host.

Run: python benchmarks/hosts.py [--cases N] [--rounds N] [--host NAME]

A start-up is what a replay of one case takes with the host, less what it takes without. So it
includes asking for the host's version. The aim is that 100 cases take at most five start-ups.
"""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tabulate import tabulate
from timing import Command, medians

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from support.endpoint import Endpoint, call  # noqa: E402
from support.hosts import INSTALLED, ROWS  # noqa: E402

REPLAY = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
TOOLS = [
    {"name": f"get_{noun}", "description": f"Get one {noun}.", "inputSchema": {"type": "object"}}
    for noun in ("page", "comment", "author")
]


def counting_starts(host, folder):
    """Returns variables under which each start of the host adds a line to the file `starts`."""
    wrapper = folder / host
    log, program = shlex.quote(str(folder / "starts")), shlex.quote(shutil.which(host))
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = --version ] || echo >> {log}\nexec {program} "$@"\n')
    wrapper.chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def recorded(folder, cases, settings, variables):
    """Records a suite in a new folder, and returns the command that replays it."""
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "tools.json").write_text(json.dumps(TOOLS))
    server = [sys.executable, str(TESTS / "support/mcp_server.py"), "tools.json"]
    prompts = [f"Show me page number {number} of the wiki" for number in range(cases)]
    suite = {"tools": {"mcp": server}, "cases": [{"prompts": prompts, "expect": "get_page"}]}
    (folder / "wiki.eval.yaml").write_text(json.dumps(suite | settings))
    Command([*REPLAY, "--misroute=record"], folder, variables).run()
    return Command(REPLAY, folder, variables)


def count_starts(command, folder):
    (folder / "starts").write_text("")
    command.run()
    return (folder / "starts").read_text().count("\n")


def measure(host, cases, rounds, endpoint, folder):
    variables = counting_starts(host, folder)
    alone = {"models": {"main": {"model": ROWS[host].model, "base_url": endpoint.url}}}
    hosted = {**alone, "host": host}
    endpoint.script = call("get_page")
    commands = {"alone": recorded(folder / "alone", 1, alone, {})}
    endpoint.script = ROWS[host].tool("get_page")
    commands["one"] = recorded(folder / "one", 1, hosted, variables)
    commands["all"] = recorded(folder / "all", cases, hosted, variables)
    costs = medians(rounds, commands)
    start_up = costs["one"].seconds - costs["alone"].seconds
    start_up /= count_starts(commands["one"], folder)
    replay = costs["all"].seconds
    return {
        "host": host,
        "a start-up, s": start_up,
        f"replaying {cases} cases, s": replay,
        "starts": count_starts(commands["all"], folder),
        "the replay, in start-ups": replay / start_up,
        "a case, in start-ups": replay / start_up / cases,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--host", action="append", choices=ROWS, help="default: all of them")
    args = parser.parse_args()
    os.environ["PATH"] += f"{os.pathsep}{INSTALLED}"
    rows = []
    with closing(Endpoint()) as endpoint:
        for host in args.host or ROWS:
            if not shutil.which(host):
                print(f"{host} is not installed, so it is left out.")
                continue
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(host, args.cases, args.rounds, endpoint, Path(folder)))
    print(tabulate(rows, headers="keys", floatfmt=".3g"))


if __name__ == "__main__":
    main()
