"""What it costs to record 1,000 cases with 114 tools again, after one description was edited.

    python benchmarks/bill.py [--cases 1000] [--only Anthropic] [--tools tools.json] [--batch]

The bills are simulated, by the endpoint in billing.py. Twenty cases are recorded before the edit,
and the dry run learns from them how the model counts tokens. The second error is that of a dry run
before any recording. Exits with 1 if a bill or the first error misses its limit.

With --batch, every request reads what an earlier round has cached. The providers don't promise
that: an entry may expire while a batch waits, and then the real bill is higher.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from billing import BATCH_SHARE, TARIFFS, Bill, BillingServer, Tariff
from billing_batches import BatchServer
from tabulate import tabulate
from workload import load_tools

from misroute.core.tool import Tool

RECORDED_BEFORE = 20
MOST_OF_LIST_PRICE, MOST_ERROR = 1 / 8, 0.3
MOST_WITH_BATCHES = 1 / 12
WITH_BATCHES = [name for name in TARIFFS if name.startswith(("Anthropic", "OpenAI"))]
SYSTEM = "You look after a team's repositories. Call a tool when one fits the request."


def write_project(folder: Path, tools: list[Tool], cases: int, tariff: Tariff, url: str) -> None:
    model = {"model": tariff.model, "api": tariff.api, "base_url": url, "price": tariff.price}
    suite = {"tools": "tools.json", "system": SYSTEM, "models": {"main": model}}
    entries = []
    for number in range(cases):
        prompt = f"Please take care of benchmark request number {number} for me."
        entries.append({"id": f"case-{number}", "prompt": prompt, "expect": "no_tool"})
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "tools.json").write_text(json.dumps([tool.as_function for tool in tools]))
    (folder / "cases.yaml").write_text(json.dumps(entries))
    (folder / "bill.eval.yaml").write_text(json.dumps(suite | {"cases": "cases.yaml"}))


def edit_a_description(folder: Path) -> None:
    path = folder / "tools.json"
    path.write_text(path.read_text().replace('"description": "', '"description": "Now: ', 1))


def record(folder: Path, *flags: str) -> str:
    command = [sys.executable, "-m", "misroute", "run", "--misroute=record", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-3000:] + done.stderr[-3000:])
    return done.stdout


def foreseen(folder: Path, *flags: str) -> float:
    output = record(folder, "--misroute-dry-run", *flags)
    return float(re.findall(r"estimated: .*?\$([\d,.]*\d)", output)[0].replace(",", ""))


def measure(
    server: BillingServer, tools: list[Tool], cases: int, *flags: str
) -> tuple[Bill, float, float]:
    """Returns the bill after the edit, and the dry run's errors with and without recordings."""
    tariff = server.bill.tariff
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, tools, cases, tariff, server.url)
        unaided = foreseen(folder, *flags)
        write_project(folder, tools, RECORDED_BEFORE, tariff, server.url)
        record(folder)
        write_project(folder, tools, cases, tariff, server.url)
        edit_a_description(folder)
        estimate = foreseen(folder, *flags)
        bill = server.bill = Bill(tariff)
        record(folder, *flags)
    server.close()
    return bill, estimate / bill.dollars - 1, unaided / bill.dollars - 1


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--only", action="append", choices=TARIFFS)
    parser.add_argument("--tools", type=Path)
    parser.add_argument("--batch", action="store_true", help="record with --misroute-batch")
    arguments = parser.parse_args()
    tools = load_tools(arguments.tools)
    rows = []
    status = 0
    names, flags, rate, most = list(TARIFFS), [], 1.0, MOST_OF_LIST_PRICE
    if arguments.batch:
        names, flags, rate, most = (
            WITH_BATCHES,
            ["--misroute-batch"],
            BATCH_SHARE,
            MOST_WITH_BATCHES,
        )
    for name in arguments.only or names:
        bill, error, unaided = measure(BatchServer(TARIFFS[name]), tools, arguments.cases, *flags)
        share = bill.dollars / bill.list_price
        amounts = (f"${bill.list_price:.2f}", f"${bill.dollars:.2f}", f"1/{1 / share:.1f}")
        above = f"{bill.dollars / bill.least(rate) - 1:.1%}"
        rows.append((name, *amounts, above, f"{error:+.1%}", f"{unaided:+.1%}"))
        if share > most or abs(error) > MOST_ERROR:
            status = 1
    headers = ["Provider", "List price", "Bill", "Share", "Above the least", "Dry run's error"]
    print(tabulate(rows, [*headers, "Without recordings"], "github", disable_numparse=True))
    return status


if __name__ == "__main__":
    sys.exit(main())
