"""What a suite may say under `app`, and a case under `input`."""

import pytest

from misroute.core.errors import InputError
from misroute.suites.checks import messages_hash
from misroute.suites.loading import read_suite

CASES = """\
cases:
  - {id: a, prompt: Hi, expect: no_tool, input: {plan: free, seats: 3}}
  - {id: b, prompt: Hi, expect: no_tool, input: {plan: pro}}
"""


def load(tmp_path, app, cases=CASES):
    path = tmp_path / "shop.eval.yaml"
    path.write_text(f"app:\n{app}\n{cases}")
    return read_suite(path, tmp_path)


def test_placeholders_need_no_quotes_and_other_values_keep_their_types(tmp_path):
    app = "  function: a.py:f\n  args: [{m: [{prompt}], p: {input.plan}, n: 2}]"
    app += "\n  refuses: [403, E]"
    suite = load(tmp_path, app)
    assert suite.app.args == [{"m": ["{prompt}"], "p": "{input.plan}", "n": 2}]
    assert suite.app.refuses == ["403", "E"]
    assert suite.cases[0].input == {"plan": "free", "seats": 3}
    assert messages_hash(suite.trials[0]) != messages_hash(suite.trials[1])


@pytest.mark.parametrize(
    ("app", "line", "problem"),
    [
        ('  command:\n    - a\n    - "{input.plna}"', 4, "`{input.plna}`, which no case has"),
        ('  command: [a, "{input.seats}"]', 5, "this case has no `seats`"),
        ("  command: [a]\n  function: a.py:f", 3, "both `command` and `function`"),
        ("  serve: [a]", 2, "`serve` needs `request`"),
        ("  serve: [a]\n  request:\n    body: x", 4, "unknown key `body` in `request`"),
        ("  serve: [a]\n  request: {path: /chat}", 3, "`request` has no `{prompt}`"),
        ("  function: a.py", 2, "names no function"),
        ('  function: a.py:f\n  env: {P: "{prompt}"}', 3, "starts once for all cases"),
        ("  command: [a]\n  args: [b]", 3, "`args` goes with `function`"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, app, line, problem):
    with pytest.raises(InputError) as raised:
        load(tmp_path, app)
    assert problem in raised.value.problem
    assert raised.value.at.line == line
