"""What a user reads when a matcher fails, or can never match."""

from support.endpoint import call
from support.project import tool
from support.screens import screen

CASES = """\
- {prompt: text, expect: {tool: ship, args: {city: {$text: C#}}}}
- {prompt: nested, expect: {tool: ship, args: {box: {$exact: {kg: {$between: [1, 2]}}}}}}
- {prompt: both, expect: {tool: ship, args: {city: {$regex: ^C, $not: C}}}}
- {prompt: absent, expect: {tool: ship, args: {note: {$one_of: [a, 1]}}}}
- {prompt: never, expect: {tool: ship, args: {city: {$unordered: [a]}}}}
- {prompt: misspelt, expect: {tool: ship, args: {box: {$optional: {kgs: 1}}}}}
"""
BOX = {"type": "object", "properties": {"kg": {"type": "number"}}}


def test_each_failure_names_the_place_the_value_and_the_matcher(project, endpoint, snapshot):
    project.suite(CASES, tools=[tool("ship", city={"type": "string"}, box=BOX, note={})])
    endpoint.script = call("ship", city="C", box={"kg": 3})
    assert screen(project.record()) == snapshot
