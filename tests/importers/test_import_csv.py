import csv
import io
import json
import random

import pytest
from support.endpoint import call
from support.project import shop_tools, tool

from misroute.core import limits
from misroute.files.yamlfile import as_json, read_yaml

PLAIN = 'prompt,expect\n"Look up A1, please",get_order\nHello,no_tool\n'
AWKWARD = [
    *"ab 1'\"\\\n\t,;:#-?[]{}&*!|>%@`$~<=.\0\a\x1b\x7f\x85\xa0\u2028\ufeff\uffff订é😀",
    *("null", "true", "NO", "1e3", "0089", "1_0", "0o7", ".5", "---", "${HOME}", "{{ x }}", ": "),
]


@pytest.fixture
def run_import(project, endpoint):
    project.write("tools.json", shop_tools())

    def run(content, *args, tools=("--tools", "tools.json")):
        project.write("sheet.csv", content if isinstance(content, bytes) else content.encode())
        model = ("--model", "scripted", "--base-url", endpoint.url)
        return project.misroute("import", "csv", "sheet.csv", "--out=evals", *model, *tools, *args)

    return run


def cases(project):
    return as_json(read_yaml(project.path / "evals/sheet.cases.yaml"))


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def test_every_column_takes_part_in_the_run(project, endpoint, run_import):
    both = '[{"product_id": "P1"}, {"product_id": "P2"}]'
    rows = [
        ["id", "prompt", "expect", "args", "forbid", "tags", "critical"],
        ["007", "one", "get_order", "order_id=1001", "", "orders; en", "TRUE"],
        ["two", "two", "get_inventory, get_inventory", both, "", "", ""],
        ["either", "either", "No tool or search_orders", "", "cancel_order", "", "no"],
        ["range", "range", "search_orders", "start: May 1, 2026\nend: “today”", "", "", ""],
        ["value", "value", "get_order", '{"order_id": "A1"}', "", "", ""],
        ["only", "only", "", "", "cancel_order; get_order", "", ""],
    ]
    output = run_import(table(rows))
    assert output.status == 0
    assert "pytest evals/ --misroute=record" in output.out
    endpoint.script = {
        "one": call("get_order", order_id="1001"),
        "two": [call("get_inventory", product_id=each) for each in ("P2", "P1")],
        "range": call("search_orders", start="May 1, 2026", end="today"),
        "value": call("get_order", order_id="A2"),
        "only": call("get_order", order_id="A1"),
    }
    project.record()
    passing = dict.fromkeys(["007", "two", "either", "range"], "pass")
    assert project.outcomes() == passing | {"value": "wrong_arguments", "only": "forbidden_tool"}
    assert cases(project)[0]["tags"] == ["orders", "en"]
    assert [case.get("critical") for case in cases(project)[:3]] == [True, None, None]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "Prompt;EXPECT\nLook up A1, please;get_order\nHello;No tool",
        "prompt\texpect\nLook up A1, please\tget_order\nHello\tNone\n",
        "sep=;\r\nprompt;expect\r\nLook up A1, please;get_order\r\nHello;none\r\n",
        'prompt, expect\n"Look up A1, please", "get_order"\nHello, no-tool\n',
        'Routing; v2,,,\n,,,\n, Expect ,Prompt,\n,get_order ,"Look up A1, please",\n\n,none,Hello,',
        PLAIN + PLAIN,
        f"```csv\n{PLAIN}```\n",
        PLAIN.replace("prompt,expect", "Query,Tool"),
        PLAIN.replace("prompt,expect", "question,expected_tool") * 2,
        "Tools\nUser Input;expectedToolName\nLook up A1, please;get_order\nHello;none",
        'Tool,Text,Utterance,Expected tool\nx,y,"Look up A1, please",get_order\nx,y,Hello,none',
        'query,prompt,tool,expect\nx,"Look up A1, please",y,get_order\nx,Hello,y,none',
    ],
)
def test_a_sheet_gives_the_same_cases_however_it_was_saved(project, run_import, saved):
    assert run_import(saved).status == 0
    assert cases(project) == [
        {"id": "look-up-a1-please", "prompt": "Look up A1, please", "expect": "get_order"},
        {"id": "hello", "prompt": "Hello", "expect": "no_tool"},
    ]


@pytest.mark.parametrize("seed", range(3))
def test_any_text_comes_back_as_it_was(project, run_import, seed):
    choose = random.Random(seed)
    texts = {"".join(choose.choices(AWKWARD, k=choose.choice([1, 2, 6]))) for _ in range(200)}
    texts = sorted(text for text in texts if text.strip())
    rows = [[text, "any", json.dumps({"v": text, f"k{text}": [text]}), text] for text in texts]
    sheet = table([["prompt", "expect", "args", "note"], *rows], delimiter=",;\t"[seed])
    assert run_import(sheet, tools=()).status == 0
    assert [(case["prompt"], case["expect"]["args"]) for case in cases(project)] == [
        (text, {"v": text, f"k{text}": [text]}) for text in texts
    ]


def test_text_is_never_a_matcher_or_a_variable(project, endpoint, run_import):
    project.write("tools.json", [tool("find", where="object")])
    project.write("evals/trap.py", "open('ran', 'w')")
    where = {"$python": "trap.py:check"}
    rows = [[prompt, "find", json.dumps({"where": where})] for prompt in ("${HOME}", "other")]
    run_import(table([["prompt", "expect", "args"], *rows]))
    endpoint.script = {"${HOME}": call("find", where=where), "other": call("find", where={})}
    project.record()
    assert project.outcomes() == {"home": "pass", "other": "wrong_arguments"}
    assert not (project.path / "ran").exists()


def test_without_tools_the_suite_runs_and_says_what_it_lacks(project, endpoint, run_import):
    assert "point `tools` in the suite at your real ones" in run_import(PLAIN, tools=()).out
    endpoint.script = {"Look up A1, please": call("get_order", order_id="A1")}
    project.record().assert_outcomes(passed=2)
    assert list(endpoint.requests[0].tools) == ["get_order"]


def test_other_columns_and_repeated_prompts_are_said(project, run_import):
    output = run_import("prompt,expect,Tag\nHi,none,a\nHi,none,a\nHi,none,b\nHi,get_order,\n")
    assert [case["id"] for case in cases(project)] == ["hi", "hi-2", "hi-3"]
    assert "`Tag` is kept only as comments. Did you mean `tags`?" in output.out
    assert "copy of an earlier row: line 3" in output.out
    assert "with another `expect`: line 5" in output.out
    assert "# Tag: b\n- id: hi-2" in (project.path / "evals/sheet.cases.yaml").read_text()


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("Hi,", "`expect` is empty"),
        (",none", "`prompt` is empty"),
        ("Hi,get_ordr", "Did you mean `get_order`?"),
        ("Hi,N/A", "does not name tools"),
        ("Hi,none + get_order", "does not name tools"),
        ("Hi,get_order,order=1", "has no argument `order`"),
        ("Hi,get_order,{“order_id”: 1}", "straight quotes"),
        ("Hi,get_order,A1", "is not name=value"),
        ("Hi,get_order,[1]", "other than objects"),
        ("Hi,none,a=1", "`args` is for 1 call, but `expect` has 0"),
        ("Hi,none,,maybe", "`critical` is `maybe`"),
        ("Hi,none,,,first", "used twice: here and at sheet.csv:2"),
        ("Hi,none,,,,extra", "more cells than the header"),
        ('"Hi,none\nBye,none', "opens with a quote"),
        ("Hi,get_order," + '{"a":' * 63 + "1" + "}" * 63, "past the limit"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(project, run_import, row, said):
    output = run_import(f'prompt,expect,args,critical,id\n"Two\nlines",none,,,first\n{row}\n')
    assert output.status == 2
    assert "sheet.csv:4: " in output.err
    assert said in output.err
    assert not (project.path / "evals").exists()


def test_several_bad_rows_are_named_at_once(run_import):
    output = run_import("prompt,expect\n" + "".join(f"Hi {n},\n" for n in range(30)))
    assert output.err.count("`expect` is empty") == 10
    assert "There may be more" in output.err


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "the file is empty"),
        (b"prompt,expect\n", "no cases to import"),
        (b"Title\nprompt;handler\n", "sheet.csv:2: no column is named `expect`"),
        (b"says,handler\nHi,none\n", "--columns 'prompt=TITLE,expect=TITLE'"),
        (b"query,question,tool\n", "both `query` and `question` could be the column `prompt`"),
        (b"prompt,expect,Prompt\n", "two columns are named `prompt`"),
        (b"PK\x03\x04\xff", "the workbook is damaged"),
        ("prompt,expect\nCafé,none".encode("cp1252"), "sheet.csv:2: the file is not utf-8"),
        (PLAIN.encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_a_file_that_is_no_table_of_cases_gets_its_cause(run_import, content, said):
    output = run_import(content)
    assert output.status == 2
    assert said in output.err


def test_an_encoding_can_be_named(project, run_import):
    content = "prompt,expect\nCafé,none".encode("cp1252")
    assert "unknown encoding" in run_import(content, "--encoding=excel").err
    run_import(content, "--encoding=cp1252")
    assert cases(project)[0]["prompt"] == "Café"


@pytest.mark.parametrize("name", ["sheet.eval.yaml", "sheet.cases.yaml"])
def test_nothing_is_overwritten(project, run_import, name):
    project.write(f"evals/{name}", "mine")
    output = run_import(PLAIN)
    assert (output.status, project.files("evals")) == (2, {f"evals/{name}": b"mine"})
    assert run_import(PLAIN, "--name=other").status == 0


def test_a_failed_write_leaves_nothing_behind(project, run_import):
    project.write("evals/schemas", "a file where a folder is needed")
    assert "can't write evals/schemas" in run_import(PLAIN).err
    assert list(project.files("evals")) == ["evals/schemas"]


def test_columns_can_be_named(project, run_import):
    sheet = 'prompt,"Says, in full",Handler,Area\nold,Hi,get_order,a\n'
    for typed, said in [
        ("prompt", "--columns has `prompt`"),
        ("promt=Area", "Did you mean `prompt`?"),
        ("prompt=Area,expect=area", "repeats"),
        ("expect=Handler,tags=Zone", "sheet.csv:1: no column is named `zone`"),
    ]:
        output = run_import(sheet, "--columns", typed)
        assert (output.status, said in output.err) == (2, True)
    output = run_import(
        sheet, "--columns=prompt=says, in full, expect=Handler", "--columns=tags=Area"
    )
    assert cases(project) == [{"id": "hi", "prompt": "Hi", "expect": "get_order", "tags": ["a"]}]
    assert "`Handler` is read as `expect`" in output.out
    assert "`prompt` is kept only as comments" in output.out


def expected(project, run_import, cells, **options):
    rows = [[f"case {number}", cell] for number, cell in enumerate(cells)]
    output = run_import(table([["prompt", "expect"], *rows]), **options)
    assert output.status == 0, output.err
    return [case["expect"] for case in cases(project)], output.out


def test_a_known_name_is_never_split(project, run_import):
    odd = ["PDF&URLTool", "a|b", "C++", "Q & A", "this or that", "x, y", "git/log", "a+b"]
    project.write("tools.json", [tool(name) for name in [*odd, "a", "b", "c"]])
    right = {name: name for name in odd} | {
        "PDF&URLTool, Q & A or a|b": {"any_of": [["PDF&URLTool", "Q & A"], "a|b"]},
        "a&c": ["a", "c"],
        "b+c": ["b", "c"],
        "a|c": {"any_of": ["a", "c"]},
    }
    found, said = expected(project, run_import, right)
    assert found == list(right.values())
    assert "Read `|` as `or`, so any one passes (for both, write `a, b`): line 13." in said


def test_without_tools_a_doubtful_name_is_said(project, run_import):
    output = run_import("prompt,expect\nHi,a|b\n", tools=())
    assert output.status == 2
    assert "sheet.csv:2: `a|b` may be one tool's name, or several" in output.err
    right = {name: name for name in ("PDF&URLTool", "C++", "C++Helper", "a", "b")}
    right |= {cell: ["a", "b"] for cell in ("a&b", "a & b", "a+b", "a + b", "a AND b")}
    right["a | b"] = {"any_of": ["a", "b"]}
    found, said = expected(project, run_import, right, tools=())
    assert found == list(right.values())
    assert "Read `PDF&URLTool` as one tool's name" in said
    assert "Read `a+b` as several tools" in said


@pytest.mark.parametrize(("limit", "value"), [("FILE_BYTES", 8000), ("VALUES", 600)])
def test_more_cases_than_a_file_holds_go_into_several(
    project, run_import, monkeypatch, limit, value
):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr("misroute.importers.importing._PROVED_AT_ONCE", 0.5)
    sheet = "prompt,expect\n" + "".join(f"Good morning {n},none\n" for n in range(200))
    assert "sheet.csv:202: " in run_import(sheet + "Bye,get_ordr\n").err
    assert run_import(sheet).status == 0
    assert (project.path / "evals/sheet-2.cases.yaml").exists()
    assert "200 tests collected" in project.run("--collect-only").stdout.str()


def import_payments(project, run_import, *cells):
    amounts = {"type": "array", "items": {"type": "number"}}
    types = {"amount": "number", "count": "integer", "gift": "boolean", "note": "string"}
    project.write("tools.json", [tool("pay", amounts=amounts, **types)])
    rows = [[f"Pay {index}", "pay", cell] for index, cell in enumerate(cells)]
    return run_import(table([["prompt", "expect", "Args"], *rows], delimiter=";"))


def test_a_cell_gets_the_type_of_its_parameter(project, run_import):
    meant = {
        "amount=12,5; note=12,5": {"amount": 12.5, "note": "12,5"},
        '{"amount": "-0,125", "amounts": ["1,5", 2]}': {"amount": -0.125, "amounts": [1.5, 2]},
        "amount=1.234,5": {"amount": 1234.5},
        "amount=1,234.50": {"amount": 1234.5},
        "amount=1\u202f234,5": {"amount": 1234.5},
        "amount=1e3; count=1,234,567": {"amount": 1000, "count": 1234567},
        "count=1'234; gift=Yes": {"count": 1234, "gift": True},
        "gift=0; note=no": {"gift": False, "note": "no"},
    }
    assert import_payments(project, run_import, *meant).status == 0
    found = [case["expect"]["args"] for case in cases(project)]
    assert found == list(meant.values())
    assert found[-1]["gift"] is False


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["amount=1.234", "amount=1,234"], "`1,234` for `amount`, which may mean 1234 or 1.234"),
        (["amount=12,5", "amount=1.234"], "`1.234` for `amount`, which may mean 1234 or 1.234"),
        (["amount=1.234", "count=1.000"], "`1.000` for `count`, which may mean 1000 or 1.000"),
        (["amount=1", "amount=$5"], "`$5` for `amount`, which takes a number"),
        (["amount=1", "gift=maybe"], "`maybe` for `gift`, which takes a boolean"),
    ],
)
def test_a_cell_without_one_sure_reading_is_named(project, run_import, cells, words):
    output = import_payments(project, run_import, *cells)
    assert (output.status, project.files("evals")) == (2, {})
    assert f"sheet.csv:3: the column `Args` has {words}\n  Write " in output.err
    assert "sheet.csv:2" not in output.err
