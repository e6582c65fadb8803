"""How much memory does it take to import a large log? docs/measurements.md has the figure.

    python benchmarks/big_log.py [MEGABYTES] [--into]

Every request is distinct, and offers 20 tools. The first tool is called far more often than the
last. The log is written to a temporary folder, and removed afterwards. Linux only.
With --into, the log is then imported again, into a suite that has its tools and one case.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from misroute.suites.loading import read_suite

MB = 1024 * 1024
WORDS = ["order", "parcel", "refund", "late", "invoice", "please", "today", "address", "account"]
NAMES = [f"tool_{number}" for number in range(20)]
WEIGHTS = [0.6**number for number in range(20)]


def sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words))


def write_log(path: Path, size: int) -> Counter[str]:
    """Writes the log, and returns how often each tool is called in it."""
    rng = random.Random(0)
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    tools = []
    for name in NAMES:
        function = {"name": name, "description": sentence(rng, 25), "parameters": schema}
        tools.append({"type": "function", "function": function})
    system = {"role": "system", "content": sentence(rng, 200)}
    called: Counter[str] = Counter()
    written = 0
    with path.open("w") as file:
        while written < size:
            [name] = rng.choices(NAMES, WEIGHTS)
            called[name] += 1
            order = f"A{called.total()}"
            user = {"role": "user", "content": f"{order}: {sentence(rng, rng.randint(5, 80))}"}
            function = {"name": name, "arguments": json.dumps({"id": order})}
            message = {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
            request = {"model": "logged", "messages": [system, user], "tools": tools}
            response = {"choices": [{"message": message, "finish_reason": "tool_calls"}]}
            written += file.write(json.dumps({"request": request, "response": response}) + "\n")
    return called


def run_import(folder: Path, *options: str) -> None:
    command = [sys.executable, "-m", "misroute", "import", "logs", "log.jsonl", *options]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The import failed.")
    seconds = time.perf_counter() - start
    print(f"{' '.join(options)}: {seconds:.0f} s, peak memory {usage.ru_maxrss / 1024:.0f} MB")


def main(megabytes: int, *, into: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        called = write_log(folder / "log.jsonl", megabytes * MB)
        print(f"{megabytes:,} MB, {called.total():,} distinct requests", flush=True)
        run_import(folder, "--out=evals")
        if into:
            for options in (["--per-tool=5"], []):
                (folder / "evals/log.cases.yaml").write_text("- {prompt: Hi, expect: no_tool}\n")
                run_import(folder, "--into=evals/log.eval.yaml", *options)
        suite = read_suite(folder / "evals/log.eval.yaml", folder)
        text = (folder / "evals/log.cases.yaml").read_text()
    broken = [trial for trial in suite.trials if trial.problem]
    print(f"The suite loads {len(suite.trials):,} cases, of which {len(broken)} have a problem")
    for name in NAMES:
        print(f"{name:>8}: {text.count(f'tool: {name},'):>5,} cases of {called[name]:,} requests")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("megabytes", type=int, nargs="?", default=1024)
    parser.add_argument("--into", action="store_true")
    arguments = parser.parse_args()
    main(arguments.megabytes, into=arguments.into)
