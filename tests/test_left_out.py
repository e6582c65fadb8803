"""Warnings about what a run or a report doesn't cover: unread files, and later edits."""

import pytest
from support.project import shop_tools

import misroute

CASES = "[{prompt: a, expect: no_tool}]"
MORE = "- prompt: b\n  expect: no_tool\n"


@pytest.mark.parametrize("pattern", ["../cases", "../cases/", "../cases/*.yaml"])
def test_case_files_in_subfolders_are_named(project, pattern):
    project.suite(CASES)
    suite = project.path / "evals/shop.eval.yaml"
    suite.write_text(suite.read_text().replace("../cases/*.yaml", pattern))
    project.write("cases/orders/deep/more.yml", MORE)
    project.write("cases/_drafts/draft.yaml", MORE)
    project.write("cases/data/tools.yaml", shop_tools())
    result = project.record()
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["warning: *left out: cases/orders/deep/more.yml. To run them*"])


def test_case_files_that_another_suite_reads_are_not_named(project):
    project.suite(CASES)
    project.write("cases/other/more.yaml", MORE)
    other = {"models": {"main": project.model()}, "cases": ["../cases/other"]}
    project.write("evals/other.eval.yaml", other)
    project.record().stdout.no_fnmatch_line("warning*")
    project.run("--ignore=evals/other.eval.yaml").stdout.no_fnmatch_line("warning*")


def test_misnamed_suites_are_named_once(project):
    project.suite(CASES)
    text = (project.path / "evals/shop.eval.yaml").read_text()
    names = ["a.evals.yaml", "b_eval.yml", "c.yaml", "d.eval.yaml.txt", "sub/e.Evals.YAML"]
    for name in names:
        project.write(f"evals/{name}", text)
    project.write("evals/tools.yaml", shop_tools())
    output = project.record().stdout.str()
    assert output.count("looks like a suite") == len(names)
    for name, stem in zip(names, "abcde", strict=True):
        assert f"{name} looks like a suite, but is left out. To run it, name it {stem}.e" in output
    assert len(misroute.evaluate(root=project.path).warnings) == len(names)


def test_a_misnamed_suite_is_named_when_it_is_the_only_one(project):
    project.suite(CASES)
    (project.path / "evals/shop.eval.yaml").rename(project.path / "evals/shop.evals.yaml")
    project.run().stdout.fnmatch_lines(["warning: evals/shop.evals.yaml looks like a suite*"])
    with pytest.raises(misroute.MisrouteError, match=r"shop\.evals\.yaml looks like a suite"):
        misroute.evaluate(root=project.path)


def test_diff_and_report_name_what_changed_since_the_run(project):
    project.write("evals/words.py", "WORD = 'Be kind.'\n")
    project.write("evals/prompt.py", "from words import WORD\n")
    project.suite(CASES, system={"from": "prompt.py:WORD"})
    project.accept()
    assert "inputs" not in project.report("baseline")
    assert str(project.path) not in str(project.report())

    for name in ["evals/tools.json", "evals/shop.eval.yaml", "cases/shop.yaml", "evals/words.py"]:
        path = project.path / name
        content = path.read_bytes()
        path.write_bytes(content + b" ")
        for command in ("diff", "report"):
            output = project.misroute(command, "--format", "json")
            assert output.status == 0
            assert output.json
            assert "files changed since the run" in output.err
            assert f": {name}." in output.err
        path.write_bytes(content.replace(b"\n", b"\r\n"))
        assert project.misroute("diff").err == ""

    project.write("cases/more.yaml", MORE)
    (project.path / "evals/tools.json").unlink()
    assert ": cases, evals/tools.json." in misroute.diff(root=project.path).warnings[0]
    project.write("old.json", project.report())
    assert project.misroute("report", "old.json").err == ""
