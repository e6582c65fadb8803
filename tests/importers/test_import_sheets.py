"""Workbooks, lists of calls, scenarios, and sheets that are imported again."""

import csv
import datetime
import io
import json
import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font
from support.endpoint import call
from support.project import shop_tools

from misroute.core.errors import InputError
from misroute.files.yamlfile import as_json, read_yaml
from misroute.importers.csv import read_csv


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def run(content):
        path = tmp_path / "sheet"
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        imported = read_csv(path, "utf-8", None)
        cases = [(case.messages[0]["content"], as_json(case.checks)) for case in imported.cases]
        return cases, "\n".join(imported.notes)

    return run


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return data.getvalue()


def test_a_workbook_is_read_as_it_was_typed(read):
    book = workbook(
        Notes=[["Read me first"]],
        Orders=[
            ["Routing, second draft"],
            [],
            ["Prompt", "Expected tool", "critical"],
            [1001.0, "get_order", True],
            [123, None],
            [datetime.datetime(2026, 8, 1), "no tool", None, None, "ask Sam"],
            [12.5, "pay"],
            [None, None, None, None, "a stray note"],
        ],
        Stock=[["tool", "query"], ["get_inventory", "P1?"]],
        Old=[["prompt", "expect"], ["Gone", "x"]],
    )
    orders = book["Orders"]
    orders.merge_cells("A1:C1")
    orders.merge_cells("B4:B5")
    orders["A5"].number_format = "00000"
    orders["A7"].number_format = "0.00"
    orders["XFD1048576"].font = Font(bold=True)
    orders.row_dimensions[7].hidden = True
    book["Old"].sheet_state = "hidden"
    cases, notes = read(book)
    assert cases == [
        ("1001", {"expect": "get_order", "critical": True}),
        ("00123", {"expect": "get_order"}),
        ("2026-08-01", {"expect": "no_tool"}),
        ("12.50", {"expect": "pay"}),
        ("P1?", {"expect": "get_inventory"}),
    ]
    for said in ("`Notes`, as it lacks", "`Old`, as it is hidden", "row is hidden: line 7"):
        assert said in notes


def test_a_formula_counts_by_its_saved_value(read):
    data = io.BytesIO()
    workbook(A=[["prompt", "expect"], ['="Order "&1', "get_order"]]).save(data)
    with pytest.raises(InputError, match="the formula in A2 has no saved value"):
        read(data.getvalue())
    package = zipfile.ZipFile(data)
    members = {name: package.read(name) for name in package.namelist()}
    xml = members["xl/worksheets/sheet1.xml"].replace(b'<c r="A2"', b'<c t="str" r="A2"')
    for empty in (b"<v></v>", b"<v />", b"<v/>"):
        xml = xml.replace(empty, b"<v>Order 1</v>")
    cases, _ = read(zipped(**members | {"xl/worksheets/sheet1.xml": xml}))
    assert cases == [("Order 1", {"expect": "get_order"})]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\xd0\xcf\x11\xe0", "an old .xls workbook"),
        (zipped(**{"content.xml": ""}), "OpenDocument"),
        (zipped(**{"Index/Document.iwa": ""}), "Numbers"),
        (zipped(**{"xl/workbook.xml": "<"}), "damaged"),
        (zipped(**{"xl/workbook.xml": " " * 2**26 + " "}), "past the limit of 64 MB"),
        (zipped(**{"xl/workbook.xml": '<mergeCell ref="A1:XFD1048576"/>'}), "merged cells"),
        (workbook(A=[["prompt", "expect"], ["#REF!", "x"]], B=[]), r"sheet\[A\]:2: .* #REF!"),
        (workbook(A=[["says", "handler"]]), "no column is named"),
        (workbook(A=[]), "the file is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_good_workbook_gets_its_cause(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content)


CALL = {"tool": "a", "args": {"n": 1}}


@pytest.mark.parametrize(
    ("cell", "expect"),
    [
        ('[{"name": "a", "inputParameters": {"n": 1}, "output": "x"}]', CALL),
        ('[{"name": "a", "input_parameters": {"n": 1}}, "b"]', [CALL, "b"]),
        ('{"tool": "a", "args": {"n": 1}}', CALL),
        (json.dumps([{"function": {"name": "a", "arguments": '{"n": 1}'}}]), CALL),
        ('[{"name": "a", "inputParameters": null}]', "a"),
        ("['a', 'b']", ["a", "b"]),
        ("[]", "no_tool"),
    ],
)
def test_a_cell_may_list_calls(read, cell, expect):
    assert read(table(["input", "expected_tools"], ["Hi", cell]))[0] == [("Hi", {"expect": expect})]


@pytest.mark.parametrize("cell", ['[{"name": "a", "with": {"n": 1}}]', "[1]", '[{"name": "a"'])
def test_a_list_that_would_lose_something_is_refused(read, cell):
    with pytest.raises(InputError, match="sheet:2: "):
        read(table(["input", "expected_tools"], ["Hi", cell]))


HEADER = "scenario,step,prompt,expect\n"


@pytest.mark.parametrize(
    "rows",
    [
        "A,1,Stock?,none\nA,2,B1,a\nB,1,Price?,none\nB,2,B1,a\n",
        "A,1,Stock?,none\n,2,B1,a\nB,1,Price?,none\n,2,B1,a\n",
        "A,Step 2,B1,a\nA,Step 1,Stock?,none\nB,2.0,B1,a\nB,1.0,Price?,none\n",
    ],
)
def test_a_follow_up_gets_its_history(read, rows):
    steps = {"steps": [{"expect": "no_tool"}, {"user": "B1", "expect": "a"}]}
    assert read(HEADER + rows)[0] == [("Stock?", steps), ("Price?", steps)]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("A,2,B1,a\n", "sheet:2: step 2 lacks its history"),
        ("A,1,Hi,none\nA,3,B1,a\n", "sheet:3: step 3 lacks its history"),
        ("A,1,Hi,none\nA,1,B1,a\n", "has step 1 twice"),
        ("A,1,Hi,none\nA,,B1,a\n", "`step` is empty"),
        ("A,last,Hi,none\n", "`step` is `last`"),
    ],
)
def test_a_follow_up_without_its_history_is_refused(read, rows, said):
    with pytest.raises(InputError, match=said):
        read(HEADER + rows)


def test_a_step_that_is_a_label_joins_no_rows(read):
    cases, notes = read("step,prompt,expect\ncart,Hi,none\ncheckout,Pay,a\n")
    assert cases == [("Hi", {"expect": "no_tool"}), ("Pay", {"expect": "a"})]
    assert "`step` is kept only as comments" in notes


CASES = """\
# Orders
- id: where
  prompt: Where is A1?   # from a ticket
  expect: {tool: get_order}
  tags: [orders]

- prompt: Hello
  expect: no_tool
  forbid: cancel_order
"""


@pytest.fixture
def into(project, endpoint):
    project.write("evals/tools.json", shop_tools())
    project.write("evals/a.yaml", CASES.encode())
    model = json.dumps({"model": "scripted", "base_url": endpoint.url})
    inline = "{id: stock, prompt: Stock of P1, expect: no_tool}"
    suite = f"tools: tools.json\nmodels: {{m: {model}}}\ncases:\n  - a.yaml\n  - {inline}\n"
    project.write("evals/shop.eval.yaml", suite)

    def run(content, kind="csv", *args):
        project.write("sheet.csv", content)
        return project.misroute("import", kind, "sheet.csv", "--into=evals/shop.eval.yaml", *args)

    return run


def text_of(project, name="a.yaml"):
    return (project.path / "evals" / name).read_text()


def test_a_row_replaces_its_cases_prompt_and_expectation(project, into):
    sheet = "id,prompt,expect\nwhere,Cancel A1,cancel_order\nstock,Stock of P1,get_inventory\n"
    output = into(sheet + "hello,Hello,none\nbye,Bye,none\n")
    assert "1 added, 2 updated, 1 unchanged" in output.out
    edited = CASES.replace("Where is A1?", "Cancel A1").replace("{tool: get_order}", "cancel_order")
    assert text_of(project) == edited + "\n- id: bye\n  prompt: Bye\n  expect: no_tool\n"
    assert "prompt: Stock of P1, expect: get_inventory}" in text_of(project, "shop.eval.yaml")

    before = project.files("evals")
    assert "0 added, 0 updated, 2 unchanged" in into(sheet).out
    assert project.files("evals") == before


def test_rows_without_ids_find_their_cases_by_the_prompt(project, into):
    sheet = "prompt,expect\nWhere is A1?,get_order\nHi,none\nHi,get_order\n"
    assert "2 added, 0 updated, 1 unchanged" in into(sheet).out
    before = text_of(project)
    assert "0 added, 0 updated, 2 unchanged" in into("prompt,expect\nHi,get_order\nHi,none\n").out
    output = into("prompt,expect\nHi,search_orders\nHi,none\nHello,cancel_order\n")
    assert "0 added, 2 updated, 1 unchanged" in output.out
    after = before.replace("expect: get_order", "expect: search_orders")
    assert text_of(project) == after.replace("no_tool\n  forbid: cancel_order", "cancel_order")


def test_an_id_is_the_same_after_pandas_wrote_it(into):
    into("id,prompt,expect\n7,Hi,none\n")
    assert "1 added, 1 updated" in into("id,prompt,expect\n7.0,Hey,none\n,Bye,none\n").out


@pytest.mark.parametrize("row", ["where,Hi,get_ordr", "stock,Again,none"])
def test_one_bad_row_changes_no_file(project, into, row):
    before = project.files("evals")
    output = into(f"id,prompt,expect\nstock,Stock of P1,get_inventory\n{row}\n")
    assert (output.status, project.files("evals")) == (2, before)
    assert "sheet.csv:3: " in output.err


OTHER_FORMS = """\
- prompts: [One, Two]
  expect: no_tool
  draft: true
- id: chat
  messages:
    - {role: user, content: Hi}
    - {role: assistant, content: Hello}
    - {role: user, content: Old}
  expect: &shared get_order
- {id: other, prompt: Other, expect: *shared}
"""


def test_a_row_changes_one_case_of_any_form_or_none(project, into):
    project.write("evals/a.yaml", OTHER_FORMS.encode())
    output = into("id,prompt,expect\n,Two,get_order\nchat,New,none\n")
    assert (output.status, text_of(project)) == (2, OTHER_FORMS)
    assert "a.yaml:9: this is shared through a YAML anchor" in output.err

    assert into("id,prompt,expect\n,Two,get_order\nchat,New,get_order\n").status == 0
    two = "\n- id: two\n  prompt: Two\n  expect: get_order\n- id: chat"
    after = OTHER_FORMS.replace(", Two", "").replace("- id: chat", two).replace("Old", "New")
    assert text_of(project) == after


def test_a_case_from_python_is_left_out(project, into):
    project.write("evals/gen.py", "CASES = [{'prompt': 'Hi', 'expect': 'no_tool'}]")
    suite = text_of(project, "shop.eval.yaml") + "  - gen.py:CASES\n"
    project.write("evals/shop.eval.yaml", suite)
    assert "can't be edited: line 2" in into("prompt,expect\nHi,get_order\n").out
    assert text_of(project) == CASES


def test_a_scenario_is_updated_step_by_step_and_runs(project, endpoint, into):
    sheet = HEADER + "A,1,In stock?,none\nA,2,B1,get_order\n"
    assert "1 added" in into(sheet).out
    assert "1 unchanged" in into(sheet).out
    sheet = sheet.replace("get_order", "get_inventory") + "A,3,,none\n"
    assert "0 added, 1 updated" in into(sheet).out
    assert as_json(read_yaml(project.path / "evals/a.yaml"))[-1]["steps"] == [
        {"expect": "no_tool"},
        {"user": "B1", "expect": "get_inventory"},
        {"expect": "no_tool"},
    ]
    endpoint.script = {"B1": call("get_order", order_id="B1")}
    project.record()
    assert project.outcomes()["in-stock"] == "wrong_tool"


def test_triggers_may_be_a_table_and_drop_only_what_they_contradict(project, into):
    for name in ("pdf", "csv"):
        project.write(f"evals/skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: D\n---\n")
    suite = text_of(project, "shop.eval.yaml").replace(
        "tools.json", "[tools.json, {skills: skills}]"
    )
    project.write("evals/shop.eval.yaml", suite)
    entries = [
        {"prompt": "Fill", "should_trigger": True},
        {"prompt": "Sum", "should_trigger": False},
    ]
    assert "2 added" in into(json.dumps(entries), "triggers", "--skill=pdf").out
    into("Query;Should trigger\nFill;FALSE\nSum;no\n", "triggers", "--skill=csv")
    into("Says,should_trigger\nSum,yes\n", "triggers", "--skill=pdf", "--columns=prompt=Says")
    assert as_json(read_yaml(project.path / "evals/a.yaml"))[-2:] == [
        {"id": "fill", "prompt": "Fill", "expect": "pdf", "forbid": ["csv"]},
        {"id": "sum", "prompt": "Sum", "expect": "pdf", "forbid": ["csv"]},
    ]
