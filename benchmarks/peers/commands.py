"""The commands that make each installed peer do the benchmark's work."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

from timing import Command

HERE = Path(__file__).parent
PROMPTFOO = Path(sys.prefix, "node_modules/.bin/promptfoo")  # where `make benchmarks` puts it


class Replay(NamedTuple):
    command: Command
    recordings: Path


def replays(folder: Path, url: str) -> dict[str, Replay]:
    """Has each peer record the project's cases, and returns how it replays them."""
    found = {}
    if _is_there("pytest-recording", importlib.util.find_spec("pytest_recording")):
        found["pytest-recording"] = _pytest_recording(folder, url)
    if _is_there("promptfoo", PROMPTFOO.exists()):
        found["promptfoo"] = _promptfoo(folder, url)
    return found


def recordings(folder: Path, url: str, concurrency: int) -> dict[str, Command]:
    """Returns how each peer asks for all of the project's cases."""
    if not _is_there("pydantic-evals", importlib.util.find_spec("pydantic_evals")):
        return {}
    words = [sys.executable, str(HERE / "with_pydantic_evals.py"), str(concurrency)]
    return {"pydantic-evals": Command(words, folder, {"BENCHMARK_URL": url})}


def _is_there(name: str, found: object) -> bool:
    if not found:
        print(f"{name} is not installed, and is left out.", file=sys.stderr)
    return bool(found)


def _pytest_recording(folder: Path, url: str) -> Replay:
    test = folder / "peer/test_peer.py"
    shutil.rmtree(test.parent, ignore_errors=True)
    test.parent.mkdir()
    shutil.copy(HERE / "with_pytest_recording.py", test)
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:misroute", str(test)]
    variables = {"BENCHMARK_URL": url}
    Command([*words, "--record-mode=once"], folder, variables).run()
    replay = Command([*words, "--record-mode=none"], folder, variables)
    return Replay(replay, test.parent / "cassettes")


def _promptfoo(folder: Path, url: str) -> Replay:
    home = folder / "promptfoo"
    shutil.rmtree(home, ignore_errors=True)
    config = _promptfoo_config(json.loads((folder / "cases.json").read_bytes()), url)
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    variables = {
        "PROMPTFOO_CONFIG_DIR": str(home),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "PROMPTFOO_DISABLE_SHARING": "1",
        "PROMPTFOO_DISABLE_DEBUG_LOG": "1",  # closing a long one can crash it
        "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
        "NODE_OPTIONS": f"--require {json.dumps(str(HERE / 'loopback_only.cjs'))}",
    }
    words = [str(PROMPTFOO), "eval", "--no-table", "--no-progress-bar", "--no-write"]
    Command(words, folder, variables).run()
    # With no request allowed, an answer that is not in the cache fails the run.
    replay = Command(words, folder, variables | {"BENCHMARK_OFFLINE": "1"})
    return Replay(replay, home / "cache")


def _promptfoo_config(cases: list[dict[str, Any]], url: str) -> dict[str, Any]:
    tests = []
    for case in cases:
        check = "typeof output === 'string'"
        if "tool" in case:
            call = json.dumps([case["tool"], case["args"]], separators=(",", ":"))
            made = "[output[0].function.name, JSON.parse(output[0].function.arguments)]"
            check = f"output.length === 1 && JSON.stringify({made}) === {json.dumps(call)}"
        assertion = {"type": "javascript", "value": check}
        tests.append({"vars": {"prompt": case["prompt"]}, "assert": [assertion]})
    settings = {"apiBaseUrl": url, "apiKey": "none", "tools": "file://tools.json"}
    provider = {"id": "openai:chat:scripted", "config": settings}
    return {"prompts": ["{{prompt}}"], "providers": [provider], "tests": tests}
