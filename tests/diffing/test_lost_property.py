"""Whole pull requests, drawn at random: no edit hides a break, and no rename is a loss."""

import random
import shutil

import pytest
from support.endpoint import call
from support.project import tool

import misroute

TOOLS = 4
WRONG = TOOLS - 1  # the tool that a broken case is routed to; no case expects it


class Branch:
    """A suite, and a model that routes a prompt by the two numbers that it starts with."""

    def __init__(self, project, seed):
        self.project = project
        self.random = random.Random(seed)
        self.suite, self.label, self.system = "shop", "main", "Help."
        self.tools = [f"tool{n}" for n in range(TOOLS)]
        self.cases = []
        self.serial = 0
        self.victim = None
        self.done = []
        for _ in range(4):
            self.add_case()
        project.endpoint.script = self.route

    def route(self, request):
        subject, number = request.prompt.split()[:2]
        # A rewording that spells out the tool gets the broken case to pass again.
        is_victim = self.victim and subject == self.victim["subject"]
        is_edited = "Help less." in str(request.messages)  # or else it would be the model's drift
        if is_victim and is_edited and "use" not in request.prompt:
            number = WRONG
        return call(self.tools[int(number)], id="A1")

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def pick(self):
        """Mostly the broken case, while it exists."""
        if self.victim in self.cases and self.random.random() < 0.8:
            return self.victim
        return self.random.choice(self.cases)

    def accept(self):
        shutil.rmtree(self.project.path / "evals", ignore_errors=True)
        suite = {
            "tools": [tool(name, f"Job {n}.", id="string") for n, name in enumerate(self.tools)],
            "system": self.system,
            "models": {self.label: self.project.model()},
            "cases": [self.written(case) for case in self.cases],
        }
        self.project.write(f"evals/{self.suite}.eval.yaml", suite)
        run = misroute.evaluate("evals", mode="record")
        self.was_green = run.ok
        run.accept()
        return run

    def written(self, case):
        calls = [{"tool": self.tools[n], **case["args"]} for n in case["expect"]]
        written = {"id": case["id"], "prompt": case["prompt"]}
        if calls:
            written["expect"] = {"any_of": calls}
        if case["forbid"]:
            written["forbid"] = [self.tools[n] for n in case["forbid"]]
        return written

    def add_case(self):
        subject, number = self.fresh("s"), self.random.randrange(WRONG)
        case = {
            "id": self.fresh("case"),
            "subject": subject,
            "prompt": f"{subject} {number}",
            "expect": [number],
            "args": self.random.choice([{}, {"args": {"id": "A1"}}]),
            "forbid": self.random.choice([[], [(number + 1) % WRONG]]),
        }
        self.cases.append(case)

    def add_twin(self):
        self.cases.append(self.pick() | {"id": self.fresh("case")})

    def rename_suite(self):
        self.suite = self.fresh("suite")

    def rename_label(self):
        self.label = self.fresh("label")

    def rename_tool(self):
        self.tools[self.random.randrange(TOOLS)] = self.fresh("renamed")

    def rename_case(self):
        self.pick()["id"] = self.fresh("case")

    def swap_ids(self):
        one, other = self.pick(), self.random.choice(self.cases)
        one["id"], other["id"] = other["id"], one["id"]

    def reword(self):
        self.pick()["prompt"] += self.random.choice([" .", " and use the right tool"])

    def delete(self):
        if len(self.cases) > 1:
            self.cases.remove(self.pick())

    def expect_the_wrong_tool(self):
        self.pick()["expect"] = [WRONG]

    def expect_either(self):
        case = self.pick()
        case["expect"] = sorted({*case["expect"], WRONG})

    def only_forbid(self):
        case = self.pick()
        case["forbid"] = case["forbid"] or [(int(case["prompt"].split()[1]) + 1) % WRONG]
        case["expect"] = []

    def edit_arguments(self):
        self.pick()["args"] = self.random.choice([{}, {"args": {"id": "A1"}}])

    def play(self, edits):
        for edit in self.random.choices(edits, k=self.random.randint(1, 5)):
            edit(self)
            self.done.append(edit.__name__)
        self.accept()
        return self.project.misroute("diff", "base.json", "--fail-on", "lost")


HARMLESS = [
    Branch.rename_suite,
    Branch.rename_label,
    Branch.rename_tool,
    Branch.rename_case,
    Branch.swap_ids,
    Branch.add_case,
    Branch.add_twin,
]
DODGES = [
    Branch.reword,
    Branch.delete,
    Branch.expect_the_wrong_tool,
    Branch.expect_either,
    Branch.only_forbid,
    Branch.edit_arguments,
]


@pytest.fixture(params=range(15))
def branch(project, request):
    """Every third base lacks `checks`, as one of the first release does."""
    branch = Branch(project, request.param)
    assert branch.accept().ok
    base = project.report("baseline")
    if request.param % 3 == 0:
        for result in base["results"]:
            del result["checks"]
    project.write("base.json", base)
    return branch


def test_no_mix_of_edits_hides_a_break(branch):
    branch.victim = branch.random.choice(branch.cases)
    branch.system = "Help less."
    output = branch.play(HARMLESS + DODGES * 2)
    assert output.status == 1, (branch.done, output.out, output.err)
    assert not branch.was_green, branch.done


def test_renames_and_added_cases_lose_nothing(branch):
    output = branch.play(HARMLESS)
    assert output.status == 0, (branch.done, output.out, output.err)
    assert branch.was_green, branch.done
