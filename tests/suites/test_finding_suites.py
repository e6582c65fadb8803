"""`misroute.evaluate` takes the suites and the root that pytest takes."""

import pytest

import misroute

SUITE = "tools: [{name: a}]\nmodels: {main: {model: m}}\ncases: [{prompt: Hi, expect: a}]\n"
FOLDERS = ["", "build", ".hidden", "venv", "old", "deep/drafts", "drafts", "nested"]


def write(path, text=SUITE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("name", "ini"),
    [
        ("pytest.ini", "[pytest]\n"),
        ("pytest.ini", "[pytest]\nnorecursedirs = ol* deep/drafts\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\nnorecursedirs = ['drafts']\n"),
    ],
)
def test_a_folder_gives_the_suites_that_pytest_collects(pytester, name, ini):
    write(pytester.path / name, ini)
    write(pytester.path / "evals/nested/pytest.ini", "[pytest]\n")
    for number, folder in enumerate(FOLDERS):
        write(pytester.path / "evals" / folder / f"s{number}.eval.yaml")
    items, _ = pytester.inline_genitems("evals")
    collected = {item.path.name.partition(".")[0] for item in items}
    assert {result.suite for result in misroute.evaluate("evals").results} == collected
    of_project = {result.suite for result in misroute.evaluate().results}
    assert of_project == collected - {f"s{FOLDERS.index('nested')}"}


@pytest.mark.parametrize("paths", [None, "evals", "evals/s.eval.yaml"])
def test_the_top_of_a_repository_is_not_the_root(tmp_path, monkeypatch, paths):
    (tmp_path / ".git").mkdir()
    write(tmp_path / "agent/evals/s.eval.yaml")
    monkeypatch.chdir(tmp_path / "agent")
    misroute.evaluate(paths)
    assert (tmp_path / "agent/reports/latest.json").exists()
