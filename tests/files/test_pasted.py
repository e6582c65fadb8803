"""Files that were pasted from a page or a chat, and ids that nobody wrote."""

import pytest

from misroute.core.errors import InputError
from misroute.suites.loading import read_suite

CASE = "- prompt: Hi\n  expect: no_tool\n"
SUITE = "tools: tools.json\nmodels:\n  main: scripted\ncases: [../cases/*.yaml]\n"


def load(project, cases=CASE, suite=None, tools=None):
    project.suite(cases.encode())
    if suite:
        project.write("evals/shop.eval.yaml", suite.encode())
    if tools:
        project.write("evals/tools.json", tools.encode())
    return read_suite(project.path / "evals/shop.eval.yaml", project.path)


def refusal(project, **files):
    with pytest.raises(InputError) as caught:
        load(project, **files)
    return str(caught.value)


@pytest.mark.parametrize("fence", ["```", "```yaml", "~~~", "~~~ yml", "  ````YAML"])
@pytest.mark.parametrize("prose", ["", "Here they are:\n\n", "Sure! Try this.\n- one\n"])
@pytest.mark.parametrize(("file", "text"), [("cases", CASE), ("suite", SUITE), ("tools", "[]\n")])
def test_a_fence_is_named(project, fence, prose, file, text):
    message = refusal(project, **{file: f"{prose}{fence}\n{text}{fence.strip()[:3]}\n"})
    name = {"cases": "shop.yaml", "suite": "shop.eval.yaml", "tools": "tools.json"}[file]
    assert f"{name}:{prose.count(chr(10)) + 1}: a Markdown code fence" in message


def test_a_closing_fence_alone_is_named_in_a_file_from_windows(project):
    text = "\ufeff" + (CASE + "```\n").replace("\n", "\r\n")
    assert "shop.yaml:3: a Markdown code fence" in refusal(project, cases=text)


@pytest.mark.parametrize("space", ["\u00a0", "\u2003", "\u202f", "\u3000"])
@pytest.mark.parametrize(
    ("file", "text", "line"),
    [
        ("cases", "- prompt: Hi\n··expect: no_tool\n", 2),
        ("cases", "- prompt: Hi\n ·expect: no_tool\n", 2),
        ("cases", "-·prompt: Hi\n··expect: no_tool\n", 1),
        ("cases", "-·prompt:·Hi\n··expect:·no_tool\n", 1),
        ("cases", "- prompt:·Hi\n  expect: no_tool\n", 1),
        ("cases", "- prompt: Hi\n  expect:·no_tool\n", 2),
        ("cases", "- prompt: Hi\n  expect:\n  ··tool: get_order\n", 3),
        ("cases", "- prompt: Hi\n  expect: {tool:·get_order}\n", 2),
        ("cases", "- {prompt: Hi,·expect: no_tool}\n", 1),
        ("cases", "- prompt: |\n····Hi\n  expect: no_tool\n", 2),
        ("cases", CASE + "·\n- prompt: Bye\n  expect: no_tool\n", 3),
        ("suite", SUITE.replace("  main", "··main"), 3),
        ("suite", SUITE.replace("cases: ", "cases:·"), 4),
        ("tools", '[\n··{"name": "get_order"}\n]', 2),
    ],
)
def test_a_unicode_space_is_named(project, space, file, text, line):
    message = refusal(project, **{file: text.replace("·", space)})
    assert f":{line}: a" in message
    assert f"space (U+{ord(space):04X})" in message


@pytest.mark.parametrize(
    ("file", "text", "line"),
    [
        ("cases", "- prompt: Hi\n  forbid:\n    tool: get_order\n    args:\n     ·order_id: W1", 5),
        ("cases", "- prompt: Hi\n  forbid: {tool: get_order, args: {order_id: {a:·1}}}", 2),
        ("cases", CASE + "  params: {seed: 1,·tool_choice: required}", 3),
        ("suite", SUITE.replace("scripted", "\n    model: m\n    params:\n     ·seed: 1"), 6),
        ("suite", SUITE.replace("tools.json", "[{name: a, parameters: {required·: [b]}}]"), 1),
    ],
)
def test_a_unicode_space_that_would_change_a_key_is_refused(project, file, text, line):
    message = refusal(project, **{file: text.replace("·", "\u00a0")})
    assert f":{line}: a no-break space" in message


def test_a_unicode_space_that_became_part_of_a_name_is_named(project):
    suite = load(project, "- prompt: Hi\n  expect:\n    -\u00a0get_order\n")
    assert "no-break space" in suite.trials[0].problem
    assert "no-break space" in suite.warnings[0]


@pytest.mark.parametrize(
    ("written", "prompt"),
    [
        ("|\n    ```yaml\n    ··a:·1\n    ```", "```yaml\n··a:·1\n```\n"),
        ('"Run\n    ~~~ it:·now"', "Run ~~~ it:·now"),
        ("Note:·10·kg", "Note:·10·kg"),
        ("·Hi", "·Hi"),
        ("\n    ··Hi", "··Hi"),
        ("Hi\n    ·note:·this", "Hi ·note:·this"),
    ],
)
def test_in_text_they_are_text_and_hide_no_other_error(project, written, prompt):
    case = f"- prompt: {written}\n  expect: no_tool\n".replace("·", "\u00a0")
    suite = load(project, case)
    assert suite.cases[0].messages[0]["content"] == prompt.replace("·", "\u00a0")
    assert suite.warnings == []
    assert "unknown key `tag`" in refusal(project, cases=case + "  tag: a\n")
    assert "not valid YAML" in refusal(project, cases=case + "  tags: [a\n")


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [
        ("prompt: 1+1", "prompt: 1-1", "derived from the prompts `1+1` and `1-1`\n  Add `id:`"),
        ("id: 1-1, prompt: Hi", "prompt: 1+1", "derived from the prompt `1+1`\n  Add `id:`"),
        ("prompt: 1+1", "id: 1-1, prompt: Hi", "derived from the prompt `1+1`\n  Add `id:`"),
        ("id: a, prompt: Hi", "id: a, prompt: Bye", "shop.yaml:1\n  Give one of the two"),
    ],
)
def test_a_repeated_id_says_where_it_came_from(project, first, second, told):
    cases = f"- {{{first}, expect: no_tool}}\n- {{{second}, expect: no_tool}}\n"
    assert told in refusal(project, cases=cases)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_a_system_prompt_is_sent_with_plain_line_ends(project, endpoint, line_end):
    project.write("evals/prompt.md", b"Be brief." + line_end + b"Be kind.")
    project.suite("- {prompt: Hi, expect: no_tool}", system={"from": "prompt.md"})
    project.record()
    assert endpoint.requests[0].messages[0]["content"] == "Be brief.\nBe kind."
