"""Editing cases in place: the meant case changes, and no other byte."""

import json
import random
import re
from pathlib import Path

import pytest

from misroute.core.errors import InputError
from misroute.files import yamledit
from misroute.files.editing import EditedFiles
from misroute.files.project import Project
from misroute.files.yamledit import REMOVE, Edit, YamlText
from misroute.files.yamlfile import as_json, block, parse_yaml
from misroute.suites.cases import paraphrase_id
from misroute.suites.editing import CaseEdit, append_cases, edit_cases

PATH = Path("cases.yaml")
NEW = "\n# from the trace\n- id: new\n  prompt: Hi\n"


def edited(text, case_id, values, line=None):
    return edit_cases(text, PATH, [CaseEdit(case_id, values, line)])


def data_of(text):
    return as_json(parse_yaml(text, PATH))


@pytest.mark.parametrize(
    ("before", "values", "after"),
    [
        ("- id: a\n  expect:   x  # why\n", {"expect": "y"}, "- id: a\n  expect:   y  # why\n"),
        ("- {id: a, draft: true, tags: [x]}", {"draft": REMOVE}, "- {id: a, tags: [x]}"),
        ("- draft: true\n  id: a\n", {"draft": REMOVE}, "- id: a\n"),
        ("- id: a\n  draft: true", {"draft": REMOVE}, "- id: a"),
        ("\ufeff- id: a\r\n", {"tags": ["é"]}, "\ufeff- id: a\r\n  tags: [é]\r\n"),
        ('- id: a\n  prompt: "😀 x"\n', {"prompt": "y"}, '- id: a\n  prompt: "y"\n'),
        ("- id: a\n  prompt: | # c\n    x\n\n", {"prompt": "y"}, "- id: a\n  prompt: y # c\n\n"),
        ("- id: a\n  expect:\n    tool: x\n", {"expect": "y"}, "- id: a\n  expect: y\n"),
        ("- id: a\n  expect: # c\n  - x\n", {"expect": "y"}, "- id: a\n  expect: # c\n    y\n"),
        (
            "- id: a\n  expect:\n    tool: x  # c\n    args: {n: '1'}\n",
            {"expect": {"tool": "y", "args": {"n": "1", "m": 2}}},
            "- id: a\n  expect:\n    tool: y  # c\n    args: {n: '1', m: 2}\n",
        ),
        (
            "- id: a\n  steps:\n  - expect: x\n  - expect: x\n",
            {("steps", 1, "expect"): "y"},
            "- id: a\n  steps:\n  - expect: x\n  - expect: y\n",
        ),
        ("- prompt: A\n", {"prompt": "B"}, "- prompt: B\n  id: a\n"),
        ("- id: a\n  expect: x\n# b\n- id: b\n", None, "# b\n- id: b\n"),
        ("# all\n- id: a\n", None, "# all\n[]\n"),
    ],
)
def test_an_edit_changes_only_its_own_bytes(before, values, after):
    assert edited(before, "a", values) == after
    assert edited(before, "a", values, line=1) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", NEW),
        ("- id: a\n# end", "- id: a\n# end\n" + NEW.rstrip()),
        ("# none yet\n[]\n", "# none yet\n\n# from the trace\n- id: new\n  prompt: Hi\n"),
        ("cases: []\nx: 1\n", "cases:\n  # from the trace\n  - id: new\n    prompt: Hi\nx: 1\n"),
        ("cases:\n- a.yaml\nx: 1\n", f"cases:\n- a.yaml\n{NEW}x: 1\n"),
    ],
)
def test_cases_are_appended(before, after):
    assert append_cases(before, PATH, NEW) == after


def test_the_comments_within_a_replaced_value_move_above_it():
    before = "- id: a\n  expect:\n    tool: x  # why\n    args: {n: '#1'}\n"
    assert edited(before, "a", {("expect",): "z"}) == "- id: a\n  # why\n  expect: z\n"


def test_brackets_and_json_keep_their_style():
    text = append_cases("cases: [a.yaml]  # c\n", PATH, NEW)
    assert "# from the trace" in text
    assert data_of(text) == {"cases": ["a.yaml", {"id": "new", "prompt": "Hi"}]}
    assert append_cases("cases: [a.yaml]\n", PATH, "- b.yaml\n") == "cases: [a.yaml, b.yaml]\n"
    text = append_cases('[{"id": "a"}]', Path("cases.json"), NEW)
    assert json.loads(text) == [{"id": "a"}, {"id": "new", "prompt": "Hi"}]


def test_an_entry_is_added_under_a_mapping_that_may_be_missing():
    text = YamlText("tools: t.json  # c\n", PATH).edited([Edit(("variants", "a"), {"system": "S"})])
    text = YamlText(text, PATH).edited([Edit(("variants", "b"), {"system": "T"})])
    assert text == "tools: t.json  # c\nvariants: {a: {system: S}, b: {system: T}}\n"


SHARED = """\
- &base
  id: a
  expect: &call {tool: x, args: {n: 1}}
  draft: true
- id: b
  expect: *call
- <<: *base
  id: c
"""


def test_a_case_behind_an_alias_changes_alone():
    text = edited(SHARED, "b", {("expect", "args", "n"): 2}, line=5)
    assert text == SHARED.replace("*call", "{tool: x, args: {n: 2}}")
    assert edited(SHARED, "c", {"expect": "y"}, line=7) == SHARED + "  expect: y\n"


@pytest.mark.parametrize(
    ("case_id", "values"),
    [("a", {"expect": "y"}), ("a", {"tags": ["t"]}), ("a", None), ("c", {"draft": REMOVE})],
)
def test_an_edit_that_would_reach_other_cases_is_refused(case_id, values):
    with pytest.raises(InputError, match="shared through a YAML anchor"):
        edited(SHARED, case_id, values, line=1)


def test_a_paraphrase_is_split_off_with_its_id():
    text = "- id: s\n  prompts:\n    - One  # first\n    - Two\n  expect: x\n"
    one, two = paraphrase_id("s", "One"), paraphrase_id("s", "Two")
    assert edited(text, two, {"expect": "x"}) == text
    text = edited(text, two, {"expect": "y"}, line=1)
    rest = f"\n- id: {two}\n  prompt: Two\n  expect: y\n"
    assert text == "- id: s\n  prompts:\n    - One  # first\n  expect: x\n" + rest
    assert edited(text, one, None) == rest
    assert (
        edited(text, one, {"prompt": "1!"}) == f'- id: {one}\n  expect: x\n  prompt: "1!"\n{rest}'
    )


def test_an_edit_that_makes_no_case_is_refused():
    with pytest.raises(InputError, match="both `expect` and `steps`"):
        edited("- id: a\n  steps: [{expect: x}]\n", "a", {"expect": "y"})
    with pytest.raises(InputError, match="`b` is not in"):
        edited("- id: a\n", "b", {"expect": "y"})


@pytest.mark.parametrize("values", [{"expect": "y"}, None])
def test_one_edit_parses_only_its_case(monkeypatch, values):
    sizes = []

    def parse(text, path):
        sizes.append(len(text))
        return parse_yaml(text, path)

    monkeypatch.setattr(yamledit, "parse_yaml", parse)
    text = "".join(f"- id: c{n}\n  expect: x\n" for n in range(1000))
    new = "- id: c500\n  expect: y\n" if values else ""
    assert edited(text, "c500", values, 1001) == text.replace("- id: c500\n  expect: x\n", new)
    assert max(sizes) < 100


def test_files_are_written_together_unless_one_changed(tmp_path):
    first, second, third = (tmp_path / name for name in "abc")
    first.write_bytes(b"1\r\n")
    second.write_text("2")
    project = Project(tmp_path, tmp_path, tmp_path)
    files = EditedFiles()
    files.new = {first: files.text(first) + "!", second: files.text(second) + "!", third: "3"}
    second.write_text("edited")
    with pytest.raises(InputError, match="has changed since"):
        files.write(project)
    assert (first.read_bytes(), third.exists()) == (b"1\r\n", False)

    second.write_text("2")
    assert files.write(project) == [first, second, third]
    assert first.read_bytes() == b"1\r\n!"
    files.undo(project)
    assert (first.read_bytes(), third.exists()) == (b"1\r\n", False)


TEXTS = ["x", "Grüße 😀", "a: b", "#1", "two\nlines", "ends\n", " pad ", "1.10", "no", "- a, [b]"]


def any_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 2 else 3)
    if kind == 3:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 4:
        return {key: any_value(rng, depth + 1) for key in rng.sample("pqr", rng.randrange(4))}
    return rng.choice([*TEXTS, 5, True, None])


def typed(rng, case):
    """Returns a case in one of the ways in which people type it."""
    style = rng.randrange(4)
    if style == 0:
        return f"- {json.dumps(case, ensure_ascii=False)}  # note\n"
    if style == 1:
        return block([case])
    if style == 2:
        return "- " + json.dumps(case, indent=3, ensure_ascii=False).replace("\n", "\n  ") + "\n"
    lines = ["- # note\n"]
    for key, value in case.items():
        lines.append(f"    {key}:  {json.dumps(value, ensure_ascii=False)} # note\n")
    return "".join(lines)


@pytest.mark.parametrize("seed", range(10))
def test_any_edits_give_the_meant_data_and_leave_the_other_cases_as_typed(seed):
    rng = random.Random(seed)
    keys = ["expect", "tags", "draft", "system"]
    for _ in range(40):
        margin, newline = rng.choice(["", "  "]), rng.choice(["\n", "\r\n"])
        top = rng.choice(["", "cases:\n"])
        text, meant, edits, untouched = rng.choice(["", "\ufeff"]) + top, [], [], []
        for number in range(rng.randint(1, 4)):
            pairs = [(key, any_value(rng)) for key in rng.sample(keys, rng.randrange(4))]
            pairs.insert(rng.randint(0, len(pairs)), ("id", f"c{number}"))
            case = dict(pairs)
            entry = re.sub(r"(?m)^(?=.)", margin, typed(rng, case))
            untouched.append(f"# above {number}")
            text += f"# above {number}\n"
            line = text.count("\n") + 1
            text += entry + rng.choice(["", "\n"])
            if rng.random() < 0.5:
                untouched.append(entry.rstrip("\n").replace("\n", newline))
            elif number and rng.random() < 0.3:
                edits.append(CaseEdit(case["id"], None, line))
                continue
            else:
                values = {key: rng.choice([REMOVE, any_value(rng)]) for key in rng.sample(keys, 2)}
                edits.append(CaseEdit(case["id"], values, line))
                case = {key: value for key, value in (case | values).items() if value is not REMOVE}
            meant.append(case)
        text = (text + rng.choice(["", "# end"])).replace("\n", newline)

        result = edit_cases(text, PATH, edits)
        new = {"id": "new", "prompt": rng.choice(TEXTS)}
        result = append_cases(result, PATH, block([new]))
        assert data_of(result) == ({"cases": [*meant, new]} if top else [*meant, new])
        assert re.search(".*".join(map(re.escape, untouched)), result, re.DOTALL)
        assert result.count("\n") == result.count(newline)
        assert result.startswith("\ufeff") == text.startswith("\ufeff")


@pytest.mark.parametrize(
    "entry",
    [
        "messages: [{role: User, content: Hi}, {role: assistant, content: Yes}]",
        "messages: {role: user, content: Hi}",
        "messages: [{role: user, content: Hi}, null]",
        "messages: [{role: user, content: Hi}, {type: function_call, call_id: c, name: x},"
        " {type: function_call_output, call_id: c, output: ok}]",
        "prompts: [null, Hi, Hello]",
    ],
)
def test_a_case_is_found_by_the_id_that_loading_gives_it(entry):
    text = f"- id: a\n- {entry}\n"
    assert edited(text, "a", {"draft": True}) == f"- id: a\n  draft: true\n- {entry}\n"
    assert data_of(edited(text, "hi", {"draft": True}))[-1]["draft"] is True


def test_an_entry_that_is_no_case_yet_stands_in_no_way():
    assert edited("- id: a\n- expect: x\n", "a", None) == "- expect: x\n"


def test_the_last_prompt_takes_its_entry_along_beside_an_empty_one():
    assert edited("- id: a\n- prompts: [Hi, null]\n", "hi", None) == "- id: a\n"
