"""Where `--into` puts cases, and that it changes nothing else."""

import subprocess
import sys

import pytest
from support.project import shop_tools

from misroute.suites.loading import read_suite

HEAD = "tools: tools.json\nmodels: {main: {model: m, base_url: 'http://127.0.0.1:9/v1'}}\n"
OLD = "- prompt: Hello   # mine\n  expect: no_tool"
PYTHON = "cases = [{'prompt': 'Hello', 'expect': 'no_tool'}]"


def start(project, cases, files):
    project.write("evals/tools.json", shop_tools())
    project.write("evals/shop.eval.yaml", (HEAD + cases).encode())
    for name, text in files.items():
        project.write(f"evals/{name}", text.encode())
    project.write("rows.csv", "prompt,expect\nHello!,no_tool\nHello,no_tool\nA1?,get_order\n")


def ids(project, name="shop"):
    suite = read_suite(project.path / f"evals/{name}.eval.yaml", project.path)
    return [case.id for case in suite.cases]


def only_inserts(before, after):
    rest = iter(after)
    return all(byte in rest for byte in before)


@pytest.mark.parametrize(
    ("cases", "files", "changed"),
    [
        ("cases: a.yaml", {"a.yaml": "\ufeff" + OLD.replace("\n", "\r\n")}, "a.yaml"),
        ("cases: [c/*.yaml]", {"c/a.yaml": OLD, "c/shop-generated.yaml": ""}, "c/a.yaml"),
        (f"cases:\n{OLD}\n\n# last\nsamples: 1\n", {}, "shop.eval.yaml"),
        ("cases: [{prompt: Hello, expect: no_tool}]", {}, "shop.eval.yaml"),
        ("cases: [own.py:cases]", {"own.py": PYTHON}, "shop.eval.yaml"),
        (
            "cases: [a.yaml]",
            {"a.yaml": OLD, "b.eval.yaml": HEAD + "cases: a.yaml"},
            "shop.eval.yaml",
        ),
    ],
)
def test_cases_go_where_the_suite_reads_them(project, cases, files, changed):
    start(project, cases, files)
    before = project.files("evals")
    assert project.misroute("import", "csv", "rows.csv", "--into", "shop").status == 0
    after = project.files("evals")
    [name] = [name for name in after if after[name] != before.get(name)]
    assert str(name).endswith(changed)
    assert only_inserts(before[name], after[name])
    assert ids(project) == ["hello", "hello-2", "a1"]
    again = project.misroute("import", "csv", "rows.csv", "--into", "evals/shop.eval.yaml")
    assert (again.status, project.files("evals")) == (0, after)


@pytest.mark.parametrize(
    ("cases", "row", "flags", "said"),
    [
        ("cases: a.yaml", "B2?,get_ordr", [], "rows.csv:3: there is no tool `get_ordr`"),
        ("cases: own.py:cases", "", [], "Make `cases` a list"),
        ("cases: a.yaml", "", ["--model=other"], "--model is for a new suite"),
    ],
)
def test_a_refusal_changes_no_file(project, cases, row, flags, said):
    start(project, cases, {"a.yaml": OLD, "own.py": PYTHON})
    project.write("rows.csv", f"prompt,expect\nA1?,get_order\n{row}\n")
    before = project.files("evals")
    output = project.misroute("import", "csv", "rows.csv", "--into=shop", *flags)
    assert (output.status, project.files("evals")) == (2, before)
    assert said in output.err


def test_imports_at_once_lose_nothing_and_add_nothing_twice(project):
    start(project, "cases: a.yaml", {"a.yaml": OLD})
    processes = []
    for name in "xy":
        project.write(f"{name}.csv", f"prompt,expect\n{name},no_tool\nboth,no_tool\n")
        command = [sys.executable, "-m", "misroute", "import", "csv", f"{name}.csv", "--into=shop"]
        processes.append(subprocess.Popen(command, cwd=project.path))
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(ids(project)) == ["both", "hello", "x", "y"]


def test_an_application_that_needs_an_input_gets_one(project):
    start(project, "", {"a.yaml": OLD + "\n  input: {plan: pro}", "agent.py": "def answer(): ..."})
    app = {"function": "agent.py:answer", "args": ["{prompt}", "{input.plan}"]}
    project.write("evals/shop.eval.yaml", {"app": app, "cases": "a.yaml"})
    output = project.misroute("import", "csv", "rows.csv", "--into=shop")
    assert "have that of `hello`" in output.out
    assert ids(project) == ["hello", "hello-2", "a1"]


@pytest.mark.parametrize("cases", ["cases: a.yaml", "cases: []", ""])
def test_a_suite_may_have_no_case_yet(project, cases):
    start(project, cases, {"a.yaml": "# None yet\n"})
    assert project.misroute("import", "csv", "rows.csv", "--into=shop").status == 0
    assert ids(project) == ["hello", "hello-2", "a1"]


def test_a_row_is_written_as_it_was_meant_or_refused(project):
    start(project, "cases: a.yaml", {"a.yaml": OLD})
    command = ["import", "csv", "rows.csv", "--into", "shop"]
    huge = f'"{{""order_id"": {"1" * 120}}}"'
    project.write("rows.csv", f"prompt,expect,args\nA1?,get_order,{huge}\n")
    assert "rows.csv:2: a case file can't hold a value" in project.misroute(*command).err
    assert ids(project) == ["hello"]
    project.write("rows.csv", 'prompt,expect,forbid\nBye,no_tool,"[""get_order""]"\n')
    assert project.misroute(*command).status == 0
    assert "forbid: [get_order]" in (project.path / "evals/a.yaml").read_text()
