"""A function's code is part of the expectation, with all that it uses in the project's files."""

import pytest
from support.endpoint import call

FILES = {
    "checks.py": '''
import functools
import re
import lib.sizes
from lib import PREFIX, unused

KNOWN = {"A1"}
KNOWN.add("B2")
RULES = []

def rule(function):
    RULES.append(function)
    return function

@rule
def is_upper(text):
    return text.isupper()

def value():
    return "unrelated"

def is_id(value):
    """An order's id."""
    from lib.late import is_plain
    if not all(each(value) for each in RULES):  # every rule
        return False
    fits = re.match(f"{PREFIX:>{1}}[0-9]", value) and is_plain(value)
    return bool(fits and value in KNOWN and lib.sizes.is_short(value))

def longer(least, text):
    return len(text) > least

class Sized:
    def __call__(self, text):
        return len(text) == 2

partly = functools.partial(longer, 1)
short = lambda text: len(text) < 5
sized = Sized()

def holds(name, arguments):
    return name == "cancel_order"

def result(arguments):
    return "Done" * 1

if __name__ == "__main__":
    KNOWN.add("demo")
''',
    "lib/__init__.py": "from .words import *\nunused = 10\n",
    "lib/words.py": "PREFIX = 'A'\n",
    "lib/sizes.py": "MOST = 8\ndef is_short(text):\n    return len(text) < MOST\nOTHER = 20\n",
    "lib/late.py": "def is_plain(text):\n    return text.isascii()\n",
}


def write(project, old="", new=""):
    """Writes the project, with one text replaced wherever it stands."""
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        project.write(f"evals/{name}", text.replace(old, new))


def write_cases(project, file="checks.py", name="is_id"):
    cases = []
    for case, function in {"id": name, "partly": 0, "short": 0, "sized": 0}.items():
        matcher = {"$one_of": [{"$python": f"../evals/{file}:{function or case}"}]}
        expect = {"tool": "cancel_order", "args": {"order_id": matcher}}
        cases.append({"id": case, "prompt": case, "expect": expect})
    held = {"tool": "cancel_order", "confirm": True}
    cases.append({"id": "held", "prompt": "held", "expect": held})
    first = {"tool": "cancel_order", "returns": {"$python": f"../evals/{file}:result"}}
    steps = [{"expect": first}, {"expect": "cancel_order"}]
    cases.append({"id": "twice", "prompt": "twice", "steps": steps})
    project.suite(cases, confirm=f"{file}:holds")


@pytest.fixture(autouse=True)
def _accepted(project, endpoint):
    endpoint.script = lambda request: call("cancel_order", order_id="A1")
    write(project)
    write_cases(project)
    project.accept().assert_outcomes(passed=6)


def lost(project):
    output = project.misroute("diff", "--fail-on", "lost", "--format", "json")
    losses = output.json["comparisons"][0]["lost"]
    assert output.status == bool(losses)
    return {loss["case"]: loss["why"] for loss in losses}


def test_an_edit_weakens_the_cases_that_rest_on_it(project):
    edits = [
        ("id", "return False", "return True"),
        ("id", '{"A1"}', '{"A1", "C3"}'),
        ("id", '"B2"', '"C3"'),
        ("id", "text.isupper()", "True"),
        ("id", "'A'", "'.'"),
        ("id", "MOST = 8", "MOST = 80"),
        ("id", "text.isascii()", "True"),
        ("partly", "longer, 1", "longer, 0"),
        ("partly", "len(text) > least", "True"),
        ("short", "len(text) < 5", "True"),
        ("sized", "len(text) == 2", "True"),
        ("held", 'name == "cancel_order"', "True"),
        ("twice", '"Done" * 1', '"Done"'),
    ]
    for case, old, new in edits:
        write(project, old, new)
        run = project.run()
        run.assert_outcomes(passed=5, failed=1)
        run.stdout.fnmatch_lines(["  the code of *checks.py:* was edited"])
        assert list(lost(project)) == [case], old
    assert project.misroute("diff", "--fail-on", "change").status == 1
    project.accept()
    project.run().assert_outcomes(passed=6)


def test_what_changes_no_behaviour_is_no_edit(project):
    edits = [
        ("# every rule", "# all of them"),
        ("An order's id.", "Whether it is an id."),
        ('name == "cancel_order"', "(\n  name\n  == 'cancel_order'\n)"),
        ("def is_id(value):", "def is_id(value: str) -> bool:"),
        ("\n", "\r\n"),
        ('"unrelated"', "1"),
        ("PREFIX, unused", "PREFIX"),
        ("unused = 10", "unused = 11"),
        ("OTHER = 20", "OTHER = 21"),
        ('"demo"', '"show"'),
    ]
    for old, new in edits:
        write(project, old, new)
        project.run().assert_outcomes(passed=6)
        assert project.misroute("diff", "--fail-on", "change").status == 0, old


def test_a_known_failure_counts_as_edited(project):
    write(project, "len(text) < 5", "len(text) < 2")
    project.accept()
    write(project, "len(text) < 5", "len(text) < 1")
    project.run().stdout.fnmatch_lines(["*(edited since the baseline)"])


def test_a_function_may_be_moved_and_renamed(project):
    project.write("evals/moved.py", FILES["checks.py"].replace("is_id", "is_order_id"))
    write_cases(project, "moved.py", "is_order_id")
    project.run().assert_outcomes(passed=6)
    assert lost(project) == {}


def test_a_baseline_without_digests_is_not_edited(project):
    baseline = project.report("baseline")
    for result in baseline["results"]:
        del result["checks"]["code"]
    project.write("reports/baseline.json", baseline)
    project.run().assert_outcomes(passed=6)
    assert project.misroute("diff", "--fail-on", "change", "--fail-on", "lost").status == 0


def test_the_digest_is_the_same_in_every_release_and_version_of_python(project):
    assert project.results()["id"]["checks"]["code"] == {
        "../evals/checks.py:is_id": "0832b9c87322cb50"
    }
