"""Times `misroute history`, against reading each baseline from git and loading its JSON.

Run: python benchmarks/history.py [--commits N] [--cases N] [--edits SHARE]

The baselines are synthetic, as in diff_speed.py. A commit that edits a tool rewrites every result,
and any other commit rewrites five. Each command runs once, in a process of its own.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from diff_speed import make_report
from tabulate import tabulate
from timing import Command

from misroute.reports.files import write_report

PATH = "reports/baseline.json"
FLOOR = f"""
import json, subprocess
for commit in subprocess.check_output(["git", "rev-list", "HEAD"], text=True).split():
    json.loads(subprocess.check_output(["git", "cat-file", "blob", commit + ":{PATH}"]))
"""


def baselines(folder, args):
    """Yields the text of each commit's baseline."""
    chance = random.Random(0)
    versions = []
    for version in range(3):
        write_report(folder / "version.json", make_report(args.cases, version), as_baseline=True)
        versions.append((folder / "version.json").read_bytes().split(b"\n"))
    version = 0
    lines = list(versions[0])
    for number in range(args.commits):
        if chance.random() < args.edits:
            version = (version + 1) % len(versions)
            lines = list(versions[version])
        results = [index for index, line in enumerate(lines) if line.startswith(b'{"suite"')]
        for index in chance.sample(results, 5):
            lines[index] = versions[version][index].replace(b'"area-', b'"area-%d-' % number)
        yield b"\n".join(lines)


def write_repository(folder, args):
    (folder / "pytest.ini").write_text("[pytest]\n")
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=folder, check=True)
    command = ["git", "-c", "pack.compression=1", "fast-import", "--quiet"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE) as git:
        for number, text in enumerate(baselines(folder, args)):
            time = 1_770_000_000 + number * 60_000
            head = f"commit refs/heads/main\ncommitter a <a@example.invalid> {time} +0000\n"
            head += f"data 6\naccept\nM 100644 inline {PATH}\ndata {len(text)}\n"
            git.stdin.write(head.encode() + text + b"\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commits", type=int, default=500)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--edits", type=float, default=0.5, help="the share that edits a tool")
    args = parser.parse_args()
    commands = {
        "git cat-file and json.loads": ["-c", FLOOR],
        "history --format html": ["-m", "misroute", "history", "--format", "html"],
    }
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_repository(folder, args)
        costs = [Command([sys.executable, *words], folder).run() for words in commands.values()]
    rows = []
    for name, cost in zip(commands, costs, strict=True):
        rows.append([name, *cost, cost.cpu_seconds / costs[0].cpu_seconds])
    title = f"{args.commits:,} commits of {args.cases:,} cases"
    headers = [title, "seconds", "CPU seconds", "MB", "CPU ratio"]
    print(tabulate(rows, headers, "pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
