"""Times `misroute diff` on two large reports, against importing pandas and loading their JSON.

Run: python benchmarks/diff_speed.py [--cases N] [--repeats N] [--keep DIR]

The reports are synthetic, and shaped like those of a real run over 114 tools. The target is a
ratio of at most 3. Each figure is the best of the repeats, in a process of its own.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from misroute.core.answers import Call, Outcome, Usage
from misroute.core.configuration import Configuration
from misroute.core.jsontext import digest
from misroute.core.results import Report, Result, Sample, Turn
from misroute.reports.files import format_report

TOOLS = [f"get_record_{number}" for number in range(114)]
FLOOR = "import json, pandas, sys; reports = [json.load(open(p, 'rb')) for p in sys.argv[1:]]"


def make_report(cases, version):
    """The model has a published price and no `price`, which is the slower way to a cost."""
    chance = random.Random(version)
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    tools = [{"name": t, "description": f"Get a {t} by id.", "parameters": schema} for t in TOOLS]
    tools[0]["description"] += " Try this first." * version
    model = {"model": "gpt-5-mini", "api": "chat", "stream": False, "params": {}}
    key = digest(str(version))
    results = [_result(number, key, chance) for number in range(cases)]
    return Report(True, results, {key: Configuration(tools, "Be helpful.", model)})


def _result(number, configuration, chance):
    expected = TOOLS[number % len(TOOLS)]
    got = chance.choice(TOOLS) if chance.random() < 0.03 else expected
    outcome = Outcome.PASS if got == expected else Outcome.WRONG_TOOL
    step = Turn(
        calls=[Call(got, {"id": f"A{number}"})],
        text="",
        routes=[(expected, got)],
        usage=Usage(chance.randrange(5000, 5060), 4864, chance.randrange(15, 200)),
        latency=round(chance.uniform(0.4, 3), 3),
        recorded_at=f"2026-08-20T09:{number // 60 % 60:02}:{number % 60:02}Z",
    )
    return Result(
        *("large", f"case-{number}", "main", None, outcome, got == expected, got == expected),
        flaky=False,
        samples=[Sample(outcome, [step])],
        prompt=f"Please look up the record A{number} for me, and tell me what it says.",
        expected=[f'{expected}(id="A{number}")'],
        expected_tools=[expected],
        tags=[f"area-{number % 12}"],
        configuration=configuration,
        messages_hash=digest(f"messages {number}"),
        expectation_hash=digest(f"expectation {number}"),
        location=f"cases/large.yaml:{number * 4 + 1}",
    )


def seconds(arguments, folder):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the two reports here")
    args = parser.parse_args()
    names = ["base.json", "head.json"]
    commands = {"import pandas, json.load both": ["-c", FLOOR, *names]}
    for kind in ("terminal", "markdown", "json", "html"):
        commands[f"diff --format {kind}"] = ["-m", "misroute", "diff", *names, "--format", kind]
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for version, name in enumerate(names):
            (folder / name).write_bytes(format_report(make_report(args.cases, version)).encode())
        rounds = [[seconds(c, folder) for c in commands.values()] for _ in range(args.repeats)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    rows = [(name, taken, taken / best[0]) for name, taken in zip(commands, best, strict=True)]
    print(tabulate(rows, [f"{args.cases:,} cases", "seconds", "ratio"], "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
