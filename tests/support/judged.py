"""Judges answers in process, with no pytest run and no server, in a millisecond or two."""

import json

from misroute.core.answers import Answer, Call
from misroute.suites.loading import read_suite
from support.project import tool

TOOLS = [tool(name, n="integer", method="string", x={}) for name in ("a", "b", "c")]
POLICY = """
def holds(name, arguments):
    return arguments.get("n", 0) > 100

def pops(value):
    return value[0].pop()
"""


def load_trial(folder, case, tools=TOOLS):
    """Returns the trial of a case, which is given as the inside of a YAML mapping."""
    (folder / "tools.json").write_text(json.dumps(tools))
    (folder / "policy.py").write_text(POLICY)
    (folder / "cases.yaml").write_text(f"- {{prompt: p, {case}}}", encoding="utf-8")
    suite = folder / "quick.eval.yaml"
    suite.write_text(
        "{tools: tools.json, models: {main: {model: m}}, cases: [cases.yaml],"
        " confirm: 'policy.py:holds', route_by: [method]}"
    )
    return read_suite(suite, folder).trials[0]


def answer(*calls, **fields):
    """Returns an answer. Each call is a tool's name or a Call."""
    return Answer(tuple(Call(c, {}) if isinstance(c, str) else c for c in calls), **fields)


def a(**arguments):
    return Call("a", arguments)


def b(**arguments):
    return Call("b", arguments)
