"""Bad input gets file, line and remedy: no traceback, and no request."""

import codecs
import textwrap

import pytest

GOOD = "- prompt: hi\n  expect: no_tool\n"
NEXT = GOOD + "- prompt: a\n"


def assert_refused(project, place, *words):
    result = project.record()
    output = result.stdout.str()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert f"\n{place}: " in output
    assert [word for word in words if word not in output] == []
    assert "Traceback" not in output
    assert "misroute/" not in output
    assert not project.endpoint.requests


def args(matcher):
    return NEXT + f"  expect:\n    tool: get_order\n    args:\n      order_id: {matcher}\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (NEXT + "  expcet: no_tool\n", 4, ["`expcet`", "Did you mean `expect`?"]),
        (GOOD + "- Prompt: a\n  expect: no_tool\n", 3, ["Did you mean `prompt`?"]),
        (NEXT + "  expect: no_tool\n  prompt: b\n", 5, ["repeated (first on line 3)"]),
        (NEXT + "\texpect: no_tool\n", 4, ["tab", "spaces"]),
        (GOOD + GOOD, 3, ["`hi` is used twice", "cases/shop.yaml:1"]),
        (NEXT, 3, ["expects nothing"]),
        (NEXT + "  expect:\n", 4, ["empty", "no_tool"]),
        (NEXT + "  expect: []\n", 4, ["empty"]),
        (NEXT + "  forbid: []\n", 3, ["expects nothing"]),
        (NEXT + "  expect: [no_tool, get_order]\n", 4, ["any_of"]),
        (NEXT + "  expect: {tool: get_order, arg: {}}\n", 4, ["Did you mean `args`?"]),
        (NEXT + "  expect: {anyof: [no_tool]}\n", 4, ["Did you mean `any_of`?"]),
        (NEXT + "  expect: {tool: get_order, args: [a]}\n", 4, ["must be a mapping"]),
        (NEXT + "  expect: {tool: cancel_order, confirm: true}\n", 4, ["no `confirm` policy"]),
        (NEXT + "  expect: no_tool\n  samples: 0\n", 5, ["`samples`", "got 0"]),
        (NEXT + "  expect: no_tool\n  pass_rate: 0\n", 5, ["above 0"]),
        (NEXT + "  expect: no_tool\n  pass_rate: 80\n", 5, ["at most 1"]),
        (NEXT + "  expect: no_tool\n  steps: [{expect: no_tool}]\n", 4, ["beside `steps`"]),
        (NEXT + "  steps:\n  - expect: no_tool\n  - expect: no_tool\n", 6, ["`user:`"]),
        (NEXT + "  expect: {tool: get_order, returns: {$file: no.txt}}\n", 4, ["cases/no.txt"]),
        (GOOD + "- expect: no_tool\n", 3, ["needs `prompt`"]),
        (GOOD + "- prompt: {a: b}\n  expect: no_tool\n", 3, ["in quotes"]),
        (GOOD + "- prompt: Note: this\n", 3, ["not valid YAML", "quote"]),
        (GOOD + "- messages: [{role: usr, content: a}]\n  expect: no_tool\n", 3, ["`user`?"]),
        (GOOD + "- messages: [{role: 0, content: a}]\n  expect: no_tool\n", 3, ["unknown role"]),
        (GOOD + "- just words\n", 3, ["must be a mapping"]),
        ("prompt: hi\nexpect: no_tool\n", 1, ["must be a list"]),
        (GOOD + "---\n" + GOOD, 4, ["second YAML document"]),
        (GOOD + "- prompt: !!python/object/apply:os.getcwd []\n", 3, ["not supported"]),
        (GOOD + "- prompt: *none\n", 3, ["refers to nothing"]),
        (GOOD + "- &self [*self]\n", 3, ["refers to nothing"]),
        (args("{$regexp: a}"), 7, ["Did you mean `$regex`?"]),
        (args("{$regex: '('}"), 7, ["bad $regex"]),
        (args("{$between: [2, 1]}"), 7, ["low end is above"]),
        (args("{$between: [1, 2026-01-01]}"), 7, ["two numbers or two dates"]),
        (args("{$one_of: a}"), 7, ["a list"]),
        (args("{$text: a, b: c}"), 7, ["beside a matcher"]),
        (args("{$python: 'no.py:f'}"), 7, ["cases/no.py"]),
        ((GOOD + "- prompt: 你好\n").encode("gbk"), 3, ["UTF-8"]),
    ],
)
def test_a_bad_case_file(project, text, line, words):
    project.suite(text if isinstance(text, bytes) else text.encode())
    assert_refused(project, f"cases/shop.yaml:{line}", *words)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sistem: a", ["Did you mean `system`?"]),
        ("tools: gone.json", ["can't read evals/gone.json"]),
        ("tools: app.py", ["app.py:NAME"]),
        ("tools: app.py:TOOLS", ["ZeroDivisionError", "evals/app.py:2"]),
        ("tools: gone.module:TOOLS", ["No module named"]),
        ("tools: [tools.json, {name: get_order}]", ["second tool is named get_order"]),
        ("cases: [../case/*.yaml]", ["matches no case file"]),
        ("cases: [gone.yaml]", ["can't read evals/gone.yaml"]),
        ("cases: []", ["no cases"]),
        ("models: {}", ["no models"]),
        ("models: {a: {model: m, api: anthropic}}", ["'messages'"]),
        ("models: {a: {model: m, temperature: 0}}", ["`temperature`", "params"]),
        ("models: {a: {model: m, base_url: 'localhost:1'}}", ["http"]),
        ("models: {a: {model: m, params: {stream: true}}}", ["beside `params`"]),
        ("models: {a: {model: m, price: {in: 1}}}", ["`in`"]),
        ("now: soon", ["`now`"]),
        ("system: {from: gone.md}", ["can't read evals/gone.md"]),
        ("variants: {v: {tools: {get_ordr: null}}}", ["no tool get_ordr"]),
        ("variants: {all: {}}", ["Rename"]),
    ],
)
def test_a_bad_suite(project, line, words):
    project.suite(GOOD)
    project.write("evals/app.py", "TOOLS = []\n1 / 0\n")
    lines = {"models": f"models: {{main: {{model: m, base_url: '{project.endpoint.url}'}}}}"}
    lines |= {"cases": "cases: ../cases/*.yaml"}
    lines.pop(line.partition(":")[0], None)
    project.write("evals/shop.eval.yaml", "\n".join([line, *lines.values()]))
    assert_refused(project, "evals/shop.eval.yaml:1", *words)


@pytest.mark.parametrize("key", ["api_key", "api_key_env"])
def test_a_pasted_key_is_not_repeated(project, key):
    project.suite(GOOD, model={key: "sk-pasted-by-mistake"})
    result = project.record()
    assert "api_key_env" in result.stdout.str()
    assert "sk-pasted" not in result.stdout.str()


def test_two_suites_with_one_name(project):
    project.suite(GOOD)
    project.write("evals/z/shop.eval.yaml", "{}")
    assert_refused(project, "evals/z/shop.eval.yaml", "second suite is named shop")


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("expect: get_ordr", "no tool `get_ordr` (line 4). Did you mean `get_order`?"),
        ("expect: No-Tool", "Did you mean `no_tool`?"),
        ("forbid: [cancel]", "Did you mean `cancel_order`?"),
        ("expect: {tool: get_order, args: {orderid: A}}", "Did you mean `order_id`?"),
    ],
)
def test_an_unknown_name_is_that_cases_error_alone(project, endpoint, expect, message):
    project.suite(f"{NEXT}  {expect}\n")
    assert message in project.record().stdout.str()
    assert project.outcomes() == {"hi": "pass", "a": "error"}
    assert endpoint.prompts == ["hi"]


CLEAN = textwrap.dedent(
    """\
    - &base
      id: 007
      prompt: |
        你好
        again
      expect: no_tool
      tags: [a, 2026]
    - {<<: *base, id: NO}
    """
)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        f"# Cases\n\n---\n{CLEAN}-\n\n---\n".encode(),
        CLEAN.replace("[a, 2026]", "a, 2026").rstrip().encode(),
    ],
)
def test_a_file_as_editors_save_it_reads_like_a_clean_one(project, saved):
    def read():
        return {case: result | {"location": None} for case, result in project.results().items()}

    project.suite(CLEAN)
    project.record()
    clean = read()
    project.suite(saved)
    project.run().assert_outcomes(passed=2)
    assert read() == clean
    assert list(clean) == ["007", "NO"]
