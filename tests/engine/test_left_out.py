"""What a run or a report doesn't cover: unread files, and later edits."""

import pytest
from support.project import shop_tools

import misroute

CASES = "[{prompt: a, expect: no_tool}]"
MORE = "- prompt: b\n  expect: no_tool\n"


def rename(project, old, new):
    (project.path / new).parent.mkdir(parents=True, exist_ok=True)
    (project.path / old).rename(project.path / new)


def with_cases(project, *patterns):
    suite = {"models": {"main": project.model()}, "cases": list(patterns)}
    project.write("evals/shop.eval.yaml", suite)


def assert_refused(project, name):
    files = project.files("cassettes", "reports")
    for flag in ("--misroute-accept", "--misroute-prune"):
        run = project.record(flag)
        assert run.ret == pytest.ExitCode.USAGE_ERROR
        assert name in run.stderr.str()
        assert project.files("cassettes", "reports") == files
    run = misroute.evaluate(root=project.path)
    assert not run.ok
    with pytest.raises(misroute.MisrouteError, match=name):
        run.accept()


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("*.yaml", "shop-more.yml"),
        ("*.yaml", "shop-more.YAML"),
        ("*.yaml", "shop-more.yaml.txt"),
        ("*.yaml", "shop-more.yam"),
        ("*.yaml", "orders/deep/shop-more.yaml"),
        ("", "orders/shop-more.yaml"),
        ("**/*.yaml", "orders/shop-more.yml"),
        ("shop*.yaml", "shop-more.yml"),
    ],
)
def test_nothing_is_deleted_while_a_case_file_is_unread(project, pattern, name):
    project.suite(CASES)
    with_cases(project, f"../cases/{pattern}")
    project.write("cases/shop-more.yaml", MORE)
    project.accept().assert_outcomes(passed=2)
    rename(project, "cases/shop-more.yaml", f"cases/{name}")
    run = project.run()
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines([f"cases/{name} holds cases, but no suite reads it"])
    run.stdout.no_fnmatch_line("*--misroute-prune*")
    assert_refused(project, name)

    rename(project, f"cases/{name}", "cases/_more.yml")
    if pattern:
        project.accept("--misroute-prune").stdout.fnmatch_lines(["Pruned 1 cassette."])


def test_a_new_case_file_that_is_unread_is_red(project):
    project.suite(CASES)
    project.write("cases/orders/more.yaml", MORE)
    project.record().assert_outcomes(passed=1, failed=1)
    assert project.run("-k", "unrelated").ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_files_that_are_not_meant_to_run_are_let_be(project):
    project.suite(CASES)
    project.write("cases/more.yaml", MORE + MORE.replace("b", "gone"))
    project.accept()
    rename(project, "cases/more.yaml", "cases/more.yaml.orig")
    project.write("cases/more.yaml", MORE)
    project.write("cases/_drafts/draft.yaml", MORE)
    project.write("cases/data/tools.yaml", shop_tools())
    for name in ("_old.yaml", "_drafts/new.yaml"):
        project.write(f"evals/{name}", (project.path / "evals/shop.eval.yaml").read_text())
    assert project.accept("--misroute-prune").ret == 0
    with_cases(project, "../cases/shop.yaml")
    assert project.accept("--misroute-prune").ret == 0


def test_a_case_file_that_another_suite_reads_is_not_unread(project):
    project.suite(CASES)
    project.write("cases/other/more.yaml", MORE)
    other = {"models": {"main": project.model()}, "cases": ["../cases/other"]}
    project.write("evals/other.eval.yaml", other)
    project.accept().assert_outcomes(passed=2)
    project.accept("--ignore=evals/other.eval.yaml").assert_outcomes(passed=1)
    project.write("cases/new.yml", MORE)
    project.run("--ignore=evals/other.eval.yaml").assert_outcomes(passed=1, failed=1)


def test_misnamed_suites_fail_once(project):
    project.suite(CASES)
    text = (project.path / "evals/shop.eval.yaml").read_text()
    names = ["a.evals.yaml", "b_eval.yml", "c.yaml", "d.eval.yaml.txt", "sub/e.Evals.YAML"]
    for name in names:
        project.write(f"evals/{name}", text)
    project.write("evals/tools.yaml", shop_tools())
    run = project.record()
    run.assert_outcomes(passed=1, failed=len(names))
    for name, stem in zip(names, "abcde", strict=True):
        said = f"{name} looks like a suite, but is left out\n  To run it, name it {stem}.eval.yaml"
        assert said in run.stdout.str()
    assert len(misroute.evaluate(root=project.path).problems) == len(names)


@pytest.mark.parametrize("name", ["evals/other.evals.yaml", "checks/other.yaml"])
def test_nothing_is_deleted_while_a_suite_is_misnamed(project, name):
    project.suite(CASES)
    project.write("evals/other.eval.yaml", (project.path / "evals/shop.eval.yaml").read_text())
    project.accept()
    rename(project, "evals/other.eval.yaml", name)
    assert_refused(project, name)


def test_a_misnamed_suite_fails_when_it_is_the_only_one(project):
    project.suite(CASES)
    project.write("evals/test_plain.py", "def test_plain():\n    assert __name__\n")
    rename(project, "evals/shop.eval.yaml", "evals/shop.evals.yaml")
    run = project.run()
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(["evals/shop.evals.yaml looks like a suite*"])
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
