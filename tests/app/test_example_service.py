"""The example's service, replayed from its real recordings after an edit to each of its stages."""

import shutil

import pytest
from support.apps import printed
from support.generated import ROOT


@pytest.mark.parametrize(
    ("file", "old", "new", "stale"),
    [
        ("evals/service.py", "Name the topic", "Guess the topic", 8),
        ("evals/shop/handbook.py", "three working days", "ninety working days", 1),
    ],
    ids=["guardrail", "retrieved text"],
)
def test_an_edit_makes_the_cases_stale_that_it_touches(project, file, old, new, stale):
    for folder in ("evals", "cases", "cassettes/service", "cassettes/_catalogues"):
        shutil.copytree(ROOT / folder, project.path / folder, dirs_exist_ok=True)
    for suite in (project.path / "evals").glob("*.eval.yaml"):
        if suite.name != "service.eval.yaml":
            suite.unlink()
    assert project.run("--misroute-accept").ret == 0
    path = project.path / file
    path.write_text(path.read_text().replace(old, new))
    result = project.run()
    assert result.parseoutcomes()["failed"] == stale
    assert new.split()[0] in printed(result)
