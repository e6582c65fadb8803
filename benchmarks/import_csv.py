"""Measures the peak memory of `misroute import csv`.

Run: python benchmarks/import_csv.py [--rows N]

The sheet is synthetic: distinct prompts of about 150 characters, of which one in a hundred has an
emoji, and a tool, an argument and a tag for each. The target for 100,000 rows is at most 300 MB.
"""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = [f"get_record_{number}" for number in range(100)]
WORDS = ["please", "find", "the", "order", "that", "I", "placed", "last", "week", "and", "return"]
MB = 1024 * 1024


def write_inputs(folder, rows):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    tools = [{"name": name, "description": f"Does {name}.", "parameters": schema} for name in TOOLS]
    (folder / "tools.json").write_text(json.dumps(tools))
    chance = random.Random(0)
    with (folder / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["prompt", "expect", "args", "tags"])
        for number in range(rows):
            prompt = f"About A{number}, {' '.join(chance.choices(WORDS, k=27))}"
            if number % 100 == 0:
                prompt += " \N{PACKAGE}"
            sheet.writerow([prompt, chance.choice(TOOLS), f"id=A{number}", "orders"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder, rows)
        command = ["import", "csv", "sheet.csv", "--tools", "tools.json", "--out", "evals"]
        subprocess.run([sys.executable, "-m", "misroute", *command], cwd=folder, check=True)
        size = (folder / "sheet.csv").stat().st_size
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    if sys.platform != "darwin":  # which alone counts in bytes
        peak *= 1024
    print(f"{rows:,} rows, {size / MB:.0f} MB: a peak of {peak / MB:.0f} MB of resident memory")


if __name__ == "__main__":
    main()
