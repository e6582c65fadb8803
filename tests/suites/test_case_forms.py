"""Paraphrases, a case's `params`, cases from Python, and histories in the Responses form."""

import pytest
from support.endpoint import call

from misroute.core.errors import InputError
from misroute.suites.checks import expectation_hash, messages_hash
from misroute.suites.loading import read_suite

ORDER = call("get_order", order_id="A1")


def load(project, cases=None, **keys):
    project.suite(cases, **keys)
    return read_suite(project.path / "evals/shop.eval.yaml", project.path)


def from_python(project, code):
    project.write("cases/gen.py", code)
    suite = {"tools": "tools.json", "models": {"main": "m"}, "cases": ["../cases/gen.py:cases"]}
    project.suite()
    return read_suite(project.write("evals/shop.eval.yaml", suite), project.path)


@pytest.mark.parametrize("keys", [{}, {"id": "order"}])
def test_adding_or_moving_a_paraphrase_leaves_the_others_alone(project, endpoint, keys):
    endpoint.script = ORDER
    project.suite([{"prompts": ["Find A1", "Where is A1?"], "expect": "get_order", **keys}])
    project.accept().assert_outcomes(passed=2)
    prompts = ["A1, please", "Where is A1?", "Find A1"]
    project.suite([{"prompts": prompts, "expect": "get_order", **keys}])
    project.run()
    assert sorted(project.outcomes().values()) == ["pass", "pass", "unrecorded"]
    project.record().assert_outcomes(passed=3)
    assert project.misroute("diff", "--fail-on", "lost").status == 0


def test_cases_know_their_paraphrases(project):
    suite = load(
        project,
        """
        - {id: x, prompts: [Hi!, hi], expect: no_tool}
        - {prompt: Bye, expect: no_tool}
        - expect: no_tool
          prompts:
          - Close issue # a comment
          -
          tags:
          - one # two
        """,
    )
    first, second, alone, cut = suite.cases
    assert first.id.startswith("x-hi-")
    assert first.paraphrases == second.paraphrases == tuple(sorted({first.id, second.id}))
    assert (alone.paraphrases, cut.id) == ((), "close-issue")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("prompts: []", "`prompts` is empty"),
        ("prompts: [a, a]", "`a` twice"),
        ("prompts: [a!, A]", "Add `id:` beside `prompts`"),
        ("prompts: [Note: this]", "Put the text in quotes"),
        ("prompts: [a], prompt: b", "both `prompts` and `prompt`"),
        ("prompts: [a], messages: []", "both `prompts` and `messages`"),
        ("prompt: a, params: {model: other}", "doesn't belong in `params`"),
        ("messages: [{type: web_search_call}]", "of type `web_search_call`"),
        ("messages: [{type: function_call, name: a}]", "needs `call_id`"),
        (
            "messages: [{type: function_call_output, call_id: a, output: [{type: input_image}]}]",
            "can't hold an `input_image`",
        ),
    ],
)
def test_refusals(project, keys, words):
    with pytest.raises(InputError, match=f"(?s)shop.yaml:1.*{words}"):
        load(project, f"- {{{keys}, expect: no_tool}}")


def test_params_are_laid_over_the_model_s_and_equal_ones_share_it(project):
    written = [{}, {"seed": 1}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, {"seed": None}]
    cases = [{"prompt": f"p{n}", "expect": "no_tool", "params": p} for n, p in enumerate(written)]
    suite = load(project, cases, model={"params": {"seed": 1}}, variants={"v": {"system": "S"}})
    plain, same, one, other, removed = (trial.setup.model for trial in suite.trials[:5])
    assert plain is same
    assert one is other is suite.trials[7].setup.model
    assert one.settings.params == {"seed": 1, "a": 1, "b": 2}
    assert removed.settings.params == {}


def test_params_reach_every_request_of_a_retest_and_of_blame(project, endpoint):
    cases = [{"prompt": "p", "expect": "get_order", "params": {"tool_choice": "required"}}]
    endpoint.script = lambda seen: ORDER if seen.messages[0]["content"] == "A" else "No."
    project.suite(cases, system="A", retest=True)
    project.accept()
    project.suite(cases, system="B", retest=True)
    project.record()
    assert project.results()["p"]["retest"]["verdict"] == "real"
    assert "system prompt" in project.misroute("blame").out
    assert {seen.body.get("tool_choice") for seen in endpoint.requests} == {"required"}


def test_forcing_a_call_trips_the_gate(project, endpoint):
    endpoint.script = ORDER
    project.suite([{"prompt": "p", "expect": "get_order"}])
    project.accept()
    project.suite([{"prompt": "p", "expect": "get_order", "params": {"tool_choice": "required"}}])
    project.record()
    output = project.misroute("diff", "--fail-on", "lost", "--format", "json")
    assert output.status == 1
    assert "`params` changed: tool_choice" in output.out


@pytest.mark.parametrize(
    "code",
    ["cases = [CASE]", "def cases():\n    yield CASE", "async def cases():\n    return (CASE,)"],
)
def test_a_case_from_python_is_the_same_as_in_yaml(project, code):
    args = "{'order_id': {'$between': [1, 2.5], '$absent': False}}"
    case = f"{{'prompt': 'p', 'samples': 2, 'expect': {{'tool': 'get_order', 'args': {args}}}}}"
    [written] = load(project, f"- {case}").trials
    [made] = from_python(project, f"CASE = {case}\n{code}").trials
    assert made.key == written.key
    assert messages_hash(made) == messages_hash(written)
    assert expectation_hash(made) == expectation_hash(written)
    assert made.case.at.path.name == "gen.py"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "cases = [\n {'prompt': 'a', 'expect': 'x'},\n {'prompt': 'b', 'expct': 'x'}]",
            "gen.py:3: case 2 of ../cases/gen.py:cases: unknown key `expct`",
        ),
        ("def cases():\n  for n in 'ab':\n    yield {'prompt': n}", "gen.py:3: case 1 of"),
        ("def cases():\n  yield {'prompt': 1 / 0}", "ZeroDivisionError.*gen.py:2"),
        ("import os\ncases = ['a']", "gen.py:2: case 1 of .* is a value of type str"),
        ("cases = [{'prompt': 'a', 'reply': len}]", "which is no JSON"),
        ("cases = [{}]\ncases[0]['a'] = cases", "nested past the limit"),
        ("cases = {'prompt': 'a'}", "not a list of cases"),
        ("cases = []", "gives no cases"),
    ],
)
def test_a_mistake_in_python_names_its_case_and_line(project, code, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        from_python(project, code)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_responses_history_is_sent_like_the_same_in_chat_form(project, endpoint, api):
    cases = """
        - id: items
          expect: no_tool
          messages:
            - {type: message, role: user, content: [{type: input_text, text: Both}]}
            - {type: reasoning, id: rs_1, summary: []}
            - {type: message, id: m, role: assistant, content: [{type: output_text, text: Wait}]}
            - {type: function_call, id: fc_1, call_id: 1, name: get_order, arguments: "{}"}
            - {type: function_call, call_id: 2, name: get_order, arguments: {order_id: A}}
            - {type: function_call_output, call_id: 1, output: none}
            - {type: function_call_output, call_id: 2, output: {total: 1.10}}
        - id: chat
          expect: no_tool
          messages:
            - {role: user, content: [{type: text, text: Both}]}
            - role: assistant
              content: [{type: text, text: Wait}]
              tool_calls:
                - {id: 1, type: function, function: {name: get_order, arguments: "{}"}}
                - {id: 2, type: function, function: {name: get_order, arguments: {order_id: A}}}
            - {role: tool, tool_call_id: 1, content: none}
            - {role: tool, tool_call_id: 2, content: {total: 1.10}}
    """
    project.suite(cases, model={"api": api})
    run = project.run("--misroute=live")
    run.assert_outcomes(passed=2)
    assert endpoint.requests[0].body == endpoint.requests[1].body
    assert "shop.yaml:5: this `reasoning` item is left out" in run.stdout.str()
