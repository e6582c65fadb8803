"""Does `misroute import logs` read the traces that real SDKs write?

Runs a small agent against a scripted model with each SDK and framework, imports each trace,
and compares the cases with what the model answered. Run it with `make traces`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

FRAMEWORKS = {
    "langfuse": ["langgraph", "langgraph_claude", "openai_agents", "pydantic_ai", "openai"],
    "langsmith": ["langgraph", "langgraph_claude", "openai_agents", "openai", "anthropic"],
    "otel": [
        "langgraph",
        "openai_agents",
        "pydantic_ai",
        "openllmetry_openai",
        "openllmetry_anthropic",
        "vercel",
    ],
    "litellm": ["claude", "gemini"],
}


def spelled(calls):
    """Return an answer as text in which the order of calls and arguments doesn't count."""
    texts = [call["name"] + json.dumps(call["arguments"], sort_keys=True) for call in calls]
    return " and ".join(sorted(texts)) or "no_tool"


def expected_by(step):
    expect = step["expect"]
    if expect == "no_tool":
        expect = []
    if not isinstance(expect, list):
        expect = [expect]
    calls = []
    for call in expect:
        if isinstance(call, str):
            call = {"tool": call}
        calls.append({"name": call["tool"], "arguments": call.get("args", {})})
    return spelled(calls)


def faults_of(trace, expected, misroute):
    imported = []
    with tempfile.TemporaryDirectory() as folder:
        command = [misroute, "import", "logs", trace, "--out", "suite"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        for path in Path(folder).glob("suite/*.cases.yaml"):
            for case in yaml.safe_load(path.read_text()):
                imported += [expected_by(step) for step in case.get("steps", [case])]
    if "Traceback" in done.stderr:
        return ["crashed"]
    made = [spelled(calls) for calls in expected["calls"]]
    answers = [request["answer"] for request in expected["requests"]]
    replies = sum(isinstance(answer, str) for answer in answers)
    if done.returncode and (made or replies):
        return ["refused: " + done.stderr.strip().partition("\n")[0].replace(str(trace), "FILE")]
    faults = [f"lost {answer}" for answer in made if answer not in imported]
    # A reply in words may become a `no_tool` case, but need not.
    unused = made + ["no_tool"] * replies
    for answer in imported:
        if answer in unused:
            unused.remove(answer)
        else:
            faults.append(f"invented {answer}")
    return faults


def check(root, sdk, framework, misroute):
    """Record the traces unless the folder has them. Return a summary, and a line for each fault."""
    listing = root / f"{sdk}-{framework}" / "expected.json"
    if not listing.exists():
        command = [sys.executable, Path(__file__).with_name("record.py"), root, sdk, framework]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return "not recorded", done.stderr.splitlines()[-1:] or ["no message"]
    files = json.loads(listing.read_text())
    lines = []
    for name, expected in files.items():
        faults = faults_of(root / name, expected, misroute)
        if faults:
            lines.append(f"{Path(name).name}: {'; '.join(faults)}")
    return f"{len(files) - len(lines)} of {len(files)} traces right", lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a part of a row's name: otel-vercel")
    parser.add_argument("--misroute", type=Path, required=True, help="the command's path")
    parser.add_argument("--keep", type=Path, help="keep the traces here, and reuse those there")
    options = parser.parse_args()
    rows = {}
    failed = False
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        root = Path(options.keep or folder).absolute()
        for sdk, frameworks in FRAMEWORKS.items():
            for framework in frameworks:
                if options.only in f"{sdk}-{framework}":
                    row = pool.submit(check, root, sdk, framework, options.misroute.absolute())
                    rows[f"{sdk}-{framework}"] = row
        if not rows:
            parser.error(f"no row's name holds {options.only!r}")
        for name, row in rows.items():
            summary, lines = row.result()
            print(f"{name:30}{summary}", *lines, sep="\n    ", flush=True)
            failed = failed or bool(lines)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
