"""Records 200 cases, 64 at once, against loopback servers that take 10 requests a second.

    python benchmarks/rate_limit.py

Each server keeps its limit in another way, and refuses with a 429 and `Retry-After: 1`. Two times
are given: of the whole pytest command, and of the asking alone, from the first request to the last.
Exits with 1 if a command misses the goal.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.endpoint import Endpoint, Raw
from support.limiters import FixedWindow, SlidingWindow, TokenBucket

CASES, CONCURRENCY, RATE = 200, 64, 10
IDEAL_SECONDS = CASES / RATE
MOST_REQUESTS, MOST_RATIO = 400, 1.5
LIMITERS = {
    "fixed window": FixedWindow(RATE, 1),
    "sliding window": SlidingWindow(RATE, 1),
    "token bucket of 10": TokenBucket(RATE, 1),
    "token bucket of 1": TokenBucket(RATE, 1, size=1),
}
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:langsmith_plugin"]
REFUSAL = Raw({"error": {"message": "Rate limit reached."}}, 429, {"Retry-After": "1"})


def write_project(folder: Path, url: str) -> None:
    tool = {"name": "get_order", "description": "Get one order.", "parameters": {"type": "object"}}
    cases = [{"prompt": f"request {number}", "expect": "no_tool"} for number in range(CASES)]
    model = {"model": "scripted", "base_url": url}
    suite = {"tools": "tools.json", "models": {"main": model}, "cases": ["cases.yaml"]}
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "tools.json").write_text(json.dumps([tool]))
    (folder / "cases.yaml").write_text(json.dumps(cases))
    (folder / "limit.eval.yaml").write_text(json.dumps(suite))


def record(limiter: FixedWindow | SlidingWindow | TokenBucket) -> tuple[int, int, float, float]:
    """Returns the cases recorded, the requests sent, and the seconds of command and asking."""
    lock = threading.Lock()

    def answer(request: object) -> Raw | str:
        with lock:
            if limiter.wait(time.monotonic()):
                return REFUSAL
        time.sleep(0.05)
        return "No tool is needed."

    endpoint = Endpoint()
    endpoint.script = answer
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, endpoint.url)
        flags = ["--misroute=record", f"--misroute-concurrency={CONCURRENCY}"]
        started = time.perf_counter()
        done = subprocess.run([*PYTEST, *flags], cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        recorded = len(list(folder.glob("cassettes/limit/main/*.json")))
    endpoint.close()
    if recorded < CASES:
        print(done.stdout[-2000:], done.stderr[-2000:], file=sys.stderr)
    asking = endpoint.requests[-1].time - endpoint.requests[0].time
    return recorded, len(endpoint.requests), seconds, asking


def main() -> int:
    rows = []
    status = 0
    for name, limiter in LIMITERS.items():
        recorded, requests, seconds, asking = record(limiter)
        ratio = seconds / IDEAL_SECONDS
        times = (f"{asking:.1f} s", f"{seconds:.1f} s", f"{ratio:.2f}x")
        rows.append((name, recorded, requests, *times))
        if recorded < CASES or requests > MOST_REQUESTS or ratio > MOST_RATIO:
            status = 1
    headers = ["Server", "Recorded", "Requests", "Asking", "Command", "Command over the ideal"]
    print(tabulate(rows, headers, "github"))
    return status


if __name__ == "__main__":
    sys.exit(main())
