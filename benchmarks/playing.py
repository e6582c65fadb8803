"""Plays one pull request through the product: accept, edit, record, replay, diff, and accept."""

import json
import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

from noisy_answers import BASE, HEAD, PASS, WRONG_ARGUMENTS, WRONG_TOOL, Answers, Verdicts, bare
from routers import responding

import misroute
from misroute.client.rate_limit import RetryHeaders
from misroute.core.answers import Response
from misroute.core.results import USUAL_PAIRS
from misroute.diffing.broken import how_broken
from misroute.engine.rulings import Status

SYSTEM_PROMPTS = {BASE: "Help the customer.", HEAD: "Help our customer."}
PARAMETERS = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOLS = [
    {"name": "get_order", "description": "Gets an order.", "parameters": PARAMETERS},
    {"name": "get_invoice", "description": "Gets an invoice.", "parameters": PARAMETERS},
]
CALLS = {
    PASS: {"name": "get_order", "arguments": '{"id": "A1"}'},
    WRONG_TOOL: {"name": "get_invoice", "arguments": '{"id": "A1"}'},
    WRONG_ARGUMENTS: {"name": "get_order", "arguments": '{"id": "B2"}'},
}


class DisagreementError(Exception):
    """Two ways to a verdict gave different ones."""


class ScriptedTransport:
    """Stands in for the HTTP exchange. A case's requests come one by one, so order is no matter."""

    def __init__(self, answers: Answers) -> None:
        self.asked: Counter[tuple[int, int]] = Counter()
        self._table = answers.table

    def send(self, endpoint: object, payload: str) -> tuple[Response, RetryHeaders]:
        system, user = json.loads(payload)["messages"]
        case = int(user["content"].removeprefix("Request "))
        side = BASE if system["content"] == SYSTEM_PROMPTS[BASE] else HEAD
        function = CALLS[self._table[case, side, self.asked[case, side]]]
        self.asked[case, side] += 1
        call = {"id": "call_1", "type": "function", "function": function}
        return responding({"content": None, "tool_calls": [call]})

    def close(self) -> None:
        pass


def play(answers: Answers) -> Verdicts:
    """Plays one pull request in a new project. Raises DisagreementError."""
    transport = ScriptedTransport(answers)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("misroute.client.transport.Transport", return_value=transport),
    ):
        root = Path(folder)
        write_project(root, len(answers.table))
        write_suite(root, BASE)
        base = misroute.evaluate(mode="record", root=root)
        base.accept()
        shutil.copy(root / "reports/baseline.json", root / "main.json")

        write_suite(root, HEAD)
        head = misroute.evaluate(mode="record", root=root)
        recorded = transport.asked.total()
        verdicts = read_verdicts(base, head, recorded)
        check_agreement(root, verdicts.red)
    require("requests of the replays", transport.asked.total(), recorded)
    simulated = answers.simulate(USUAL_PAIRS)
    require("recording and the simulation", verdicts, simulated)
    return verdicts


def write_project(root: Path, cases: int) -> None:
    lines = []
    for case in range(cases):
        expect = "{tool: get_order, args: {id: A1}}"
        lines.append(f"- {{id: case-{case}, prompt: Request {case}, expect: {expect}}}\n")
    (root / "cases.yaml").write_text("".join(lines))
    (root / "tools.json").write_text(json.dumps(TOOLS))
    (root / "pytest.ini").write_text("[pytest]\n")


def write_suite(root: Path, side: int) -> None:
    suite = {
        "system": SYSTEM_PROMPTS[side],
        "tools": "tools.json",
        "models": {"main": {"model": "scripted", "base_url": "http://127.0.0.1/never-reached"}},
        "retest": True,
        "cases": "cases.yaml",
    }
    (root / "bench.eval.yaml").write_text(json.dumps(suite))


def read_verdicts(base: misroute.Run, head: misroute.Run, requests: int) -> Verdicts:
    verdicts = Verdicts(set(), red_cases(head), {}, requests - 2 * len(head.results))
    for case, (before, after) in enumerate(zip(base.results, head.results, strict=True)):
        if how_broken(before, replace(after, retest=None), {}):
            verdicts.newly_worse.add(case)
        if after.retest:
            verdicts.retests[case] = bare(after.retest)
    return verdicts


def check_agreement(root: Path, red: set[int]) -> None:
    """Replays and compares what was just recorded, then accepts it and does both again."""
    latest = root / "reports/latest.json"
    recorded = latest.read_bytes()
    replay = misroute.evaluate(root=root)
    require("recording and replay", red, red_cases(replay))
    require("the recording's report and the replay's", latest.read_bytes() == recorded, True)
    check_diff("diff", misroute.diff("main.json", root=root), red)

    replay.accept()
    require("replay after the accept", red_cases(misroute.evaluate(root=root)), set())
    require("the reports before and after the accept", latest.read_bytes() == recorded, True)
    check_diff("diff after the accept", misroute.diff("main.json", root=root), red)
    require("the new baseline", misroute.diff(root=root).failures("lost", "change"), {})


def check_diff(name: str, diff: misroute.Diff, red: set[int]) -> None:
    failures = diff.failures("broken", "lost")
    require(f"recording and {name}", set(failures), {"broken", "lost"} if red else set())
    if red:
        [comparison] = diff.to_dict()["comparisons"]
        lost = {int(each["case"].removeprefix("case-")) for each in comparison["lost"]}
        require(f"recording and the lost cases of {name}", red, lost)
        require(f"recording and the count of {name}", len(red), int(failures["broken"].split()[0]))


def red_cases(run: misroute.Run) -> set[int]:
    return {case for case, ruling in enumerate(run.rulings) if ruling.status is Status.FAILED}


def require(subject: str, found: object, expected: object) -> None:
    if found != expected:
        raise DisagreementError(f"{subject}: {found} is not {expected}")
