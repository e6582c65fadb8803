"""No output replaces a file that the project needs, and no write stops half-way."""

import os
import subprocess
import sys

import pytest
from support.project import shop_tools

CASES = "- {id: hi, prompt: Hi, expect: no_tool}"
FOLDERS = ("evals", "cases", "cassettes", "reports")
KEPT = [
    "reports/baseline.json",
    "cases/../reports/baseline.json",
    "link.json",
    "linked/baseline.json",
    "cassettes/shop/main/hi.json",
    "evals/shop.eval.yaml",
    "cases/shop.yaml",
    "cases/more.json",
]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and resource limits")


@pytest.fixture
def accepted(project):
    project.suite(CASES)
    project.write("cases/more.json", [{"prompt": "Bye", "expect": "no_tool"}])
    project.accept().assert_outcomes(passed=1)
    (project.path / "link.json").symlink_to("reports/baseline.json")
    (project.path / "linked").symlink_to("reports")
    return project.files(*FOLDERS)


@posix_only
def test_no_command_overwrites_what_the_project_needs(project, accepted):
    commands = [["report"], ["diff"], ["lint"], ["schema", "suite"], ["tools", "evals/tools.json"]]
    for path in KEPT:
        for command in commands:
            output = project.misroute(*command, "--output", path)
            assert (output.status, "would overwrite" in output.err) == (2, True), (command, path)
        result = project.run(f"--misroute-report={path}")
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        assert "would overwrite" in result.stderr.str()
    assert project.files(*FOLDERS) == accepted


@posix_only
def test_a_baseline_is_safe_from_outside_its_project(project, accepted, monkeypatch):
    monkeypatch.chdir(project.path.parent)
    output = project.misroute("schema", "suite", "--output", project.path / KEPT[0])
    assert (output.status, project.files(*FOLDERS)) == (2, accepted)


@posix_only
def test_no_command_overwrites_its_own_input(project, accepted):
    project.write("copy.json", accepted["reports/latest.json"])
    for command, path in [
        (["report"], "reports/latest.json"),
        (["report", "copy.json"], "./copy.json"),
        (["diff", "copy.json"], "copy.json"),
        (["lint"], "evals/tools.json"),
        (["tools", "evals/tools.json"], "cases/../evals/tools.json"),
    ]:
        output = project.misroute(*command, "--output", path)
        assert (output.status, "would overwrite" in output.err) == (2, True), command
    for flags in (["evals/tools.json"], ["copy.json", "--misroute-against=copy.json"]):
        result = project.run(f"--misroute-report={flags[0]}", *flags[1:])
        assert (result.ret, "would overwrite" in result.stdout.str()) == (1, True)
    assert project.files(*FOLDERS) == accepted
    assert (project.path / "copy.json").read_bytes() == accepted["reports/latest.json"]


NAMING_SUITE = """
tools: [../t.json, boom.py:TOOLS]
system: {from: ../prompt.md}
cases: ../cases/**/*.yaml
variants: {terse: {system: {from: terse.txt}}}
"""


@posix_only
@pytest.mark.parametrize(
    "path", ["t.json", "link.json", "prompt.md", "evals/terse.txt", "cases/own.json", "sent.json"]
)
def test_no_command_overwrites_a_file_that_a_suite_names(project, path):
    project.write("evals/a.eval.yaml", NAMING_SUITE)
    project.write("evals/b.eval.yaml", "app: {command: [agent], saved: ../sent.json}")
    project.write("evals/broken.eval.yaml", "tools: [")
    project.write("evals/boom.py", "open('ran', 'w').close()")
    project.write("cases/deep/a.yaml", "- {prompt: Hi, expect: no_tool, tools: ../own.json}")
    for name in ("t.json", "cases/own.json", "other.json"):
        project.write(name, shop_tools())
    for name in ("prompt.md", "evals/terse.txt", "sent.json"):
        project.write(name, "Be brief.")
    (project.path / "link.json").symlink_to("t.json")
    before = project.files(".")
    for command in (["report"], ["schema", "suite"], ["tools", "other.json", "--format=json"]):
        output = project.misroute(*command, "--output", path)
        assert (output.status, "would overwrite a file that" in output.err) == (2, True), command
    assert project.files(".") == before


def test_the_report_of_one_suite_spares_the_files_of_another(project):
    project.suite(CASES)
    project.write("evals/other.eval.yaml", "system: {from: prompt.md}")
    prompt = project.write("evals/prompt.md", "Be brief.")
    result = project.record(
        "evals/shop.eval.yaml", "--ignore=evals/other.eval.yaml", f"--misroute-report={prompt}"
    )
    assert (result.ret, "would overwrite" in result.stdout.str()) == (1, True)
    assert prompt.read_text() == "Be brief."


def test_only_a_new_copy_replaces_the_saved_tools_of_a_suite(project):
    project.write("evals/a.eval.yaml", "tools: copy.json")
    command = ["tools", "source.json", "--output", "evals/copy.json"]
    copies = set()
    for tools in (shop_tools(), shop_tools()[:1]):
        project.write("source.json", tools)
        assert project.misroute(*command, "--format=json").status == 0
        copies.add((project.path / "evals/copy.json").read_text())
    assert len(copies) == 2
    assert project.misroute(*command).status == 2
    assert project.misroute(*command, "--format=json", "--check=source.json").status == 2


@posix_only
def test_an_earlier_output_is_replaced(project, accepted):
    for name in ("reports/page.html", "evals/schemas/suite.json", "out.md"):
        path = project.write(name, "old")
        assert project.misroute("report", "--output", name).status == 0
        assert path.read_text() != "old"
    assert project.run("--misroute-report=reports/latest.json").ret == 0


# Past the size, the system kills the process in the middle of a write, or else refuses the write.
_LIMITED = """
import resource, signal, sys
from misroute.cli.main import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
sys.exit(main(sys.argv[3:]))
"""


def visible_files(project):
    files = project.files(".")
    return {name: data for name, data in files.items() if not name.endswith(".partial")}


@posix_only
@pytest.mark.parametrize(("handler", "status"), [("SIG_DFL", -25), ("SIG_IGN", 2)])
@pytest.mark.parametrize(
    ("size", "command"),
    [
        (400_000, ["import", "csv", "sheet.csv", "--out=evals", "--tools=tools.json"]),
        (400_000, ["init", "--tools=tools.json"]),
        (5_000, ["init"]),
    ],
)
def test_a_kill_or_a_full_disk_leaves_nothing(project, endpoint, handler, status, size, command):
    rows = [f"Find order {n} {'now ' * 300},get_order\n" for n in range(400)]
    project.write("sheet.csv", "prompt,expect\n" + "".join(rows))
    project.write("tools.json", shop_tools())
    project.write(".gitignore", "x" * 399_990 + "\n")
    command = [*command, "--model=scripted", f"--base-url={endpoint.url}"]
    before = visible_files(project)
    limited = [sys.executable, "-c", _LIMITED, handler, str(size), *command]
    assert subprocess.run(limited, cwd=project.path, capture_output=True).returncode == status
    assert visible_files(project) == before
    assert project.misroute(*command).status == 0
    assert visible_files(project) == project.files(".") != before


def test_an_import_that_lacks_only_its_suite_can_be_finished(project, endpoint):
    project.write("sheet.csv", "prompt,expect\nHi,get_order\n")
    command = ["import", "csv", "sheet.csv", "--out=evals", f"--base-url={endpoint.url}"]
    project.misroute(*command, "--model=scripted")
    whole = project.files("evals")
    (project.path / "evals/sheet.eval.yaml").unlink()
    assert project.misroute(*command, "--model=scripted").status == 0
    assert project.files("evals") == whole
