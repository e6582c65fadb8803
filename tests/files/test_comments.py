"""A value that YAML would cut off at `#` is refused, and a comment stays one."""

import random

import pytest

from misroute.core.errors import InputError
from misroute.files import yamlfile
from misroute.files.yamlfile import as_json, read_yaml

ABOVE = "# é😀\n#note\nfirst: é😀 # fine\n"
SAVINGS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]


def read(tmp_path, text, encoding="utf-8", line_end="\n"):
    path = tmp_path / "file.yaml"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    return as_json(read_yaml(path))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a: #1001", 1),
        ('"a": #1001\nb: c', 1),
        ("é😀: Look 😀 up #1001 now\nb: c", 1),
        ("a: 5\t#1001", 1),
        ("a: &x #1001", 1),
        ("a: Look\n  up #1001", 2),
        ("a: #1001 is late,\n  so where is it?", 1),
        ("a:\n- b\n- #1001\n- c", 3),
        ("a:\n  - Join #general", 2),
        ("a: {b: #1001}\nc: d", 1),
        ("a:\n- {b: Look up #1001, c: d}\n- {b: e}", 2),
        ("a: {\n  b: #1001\n}", 2),
        ("a: [#1001, #1002]", 1),
        ("a: [b, #1001,\n  c]", 1),
        ("a: ['b', #1001]\nc: d", 1),
        ("a: [b: c]\nd: #1001", 2),
    ],
)
def test_a_value_that_would_be_cut_is_refused_at_its_line(tmp_path, text, line, saving):
    with pytest.raises(InputError, match="quote it") as caught:
        read(tmp_path, ABOVE + text, *saving)
    assert caught.value.at.line == line + 3


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: b # a comment on #1001", "b"),
        ("a: b ## a comment", "b"),
        ("a: # a comment", None),
        ("a: b\n  #c: d\n#e", "b"),
        ("a: 'b #1' #note", "b #1"),
        ("a: C# and a#b", "C# and a#b"),
        ("a: #note\n  b: c", {"b": "c"}),
        ("a: #note\n- #note\n  b: c", [{"b": "c"}]),
        ("a: | #note\n  b #1\n  #2\n", "b #1\n#2\n"),
        ("a: [b] #note", ["b"]),
        ("a: [\n  'b', #note\n  #c,\n]", ["b"]),
        ("--- #note\na: b", "b"),
    ],
)
def test_a_comment_stays_one(tmp_path, text, value):
    assert read(tmp_path, text) == {"a": value}


def test_what_misroute_writes_reads_back(tmp_path):
    rng = random.Random(1)
    for _ in range(300):
        text = "".join(rng.choices(["#", " #1", " ", "a", ":", ",", "]", "\n", "\t", "-"], k=4))
        cases = [{"prompt": text, "args": {text: [text, text]}}]
        assert read(tmp_path, yamlfile.comment(text) + yamlfile.block(cases)) == cases


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases/shop.yaml", "- prompt: a\n  forbid: {tool: get_order, args: {order_id: #1001}}"),
        ("cases/shop.yaml", "- expect: no_tool\n  prompt: Look up #1001"),
        ("evals/tools.yaml", "- name: get_order\n  description: Gets orders like #1001"),
        ("evals/shop.eval.yaml", "tools: tools.yaml\nsystem: You are #1"),
    ],
)
def test_no_request_is_sent_for_a_file_with_a_cut_value(project, endpoint, name, text):
    project.suite("- {prompt: a, expect: no_tool}", tools="tools.yaml")
    project.write("evals/tools.yaml", "- name: get_order")
    project.write(name, text)
    result = project.record()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines([f"{name}:2: YAML would drop `#1*", "*quote it*"])
    assert not endpoint.requests


def test_a_skill_is_refused_only_for_a_value_that_is_used(project):
    skill = "---\nname: a\ncolor: #ff0000\ndescription: {}\n---\n"
    project.write("skills/a/SKILL.md", skill.format("Posts to #general"))
    output = project.misroute("tools", "{skills: skills}")
    assert output.status == 2
    assert "SKILL.md:4: YAML would drop `#general`" in output.err
    project.write("skills/a/SKILL.md", skill.format("'Posts to #general'"))
    output = project.misroute("tools", "{skills: skills}", "--format=json")
    assert output.json["tools"][0]["function"]["description"] == "Posts to #general"
