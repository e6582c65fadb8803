"""Two tabs, an editor beside the page, and a kill never lose or damage a case."""

import random
import re
import threading
from contextlib import suppress
from http.client import HTTPException

import pytest
import yaml
from support.tabs import Tab

from misroute.core.errors import InputError
from misroute.files.rootdir import project_at
from misroute.review.loaded import Loaded


def drafts(number):
    entry = "- id: c{0}\n  prompt: Order {0}?\n  expect: get_order\n  draft: true\n"
    return "".join(map(entry.format, range(number)))


def test_a_second_tab_and_a_double_click_change_nothing_twice(project, serve):
    project.suite(drafts(3))
    file, served = project.path / "cases/shop.yaml", serve()
    one, other = Tab(served.address), Tab(served.address)
    last = one.decide("confirm").decide("confirm")
    saved = file.read_text()
    for refused in (other.decide("delete"), one.decide("confirm")):
        assert refused.status == 409
        assert "has changed since you saw it" in refused.text
    assert file.read_text() == saved
    assert (last.undo().status, last.undo().status) == (200, 409)
    assert file.read_text().count("draft") == 2
    assert "1 change saved in cases/shop.yaml.\nNext: " in served.interrupt()[0]


def test_an_editor_blocks_only_the_case_that_it_edited(project, serve):
    project.suite(drafts(4))
    file = project.path / "cases/shop.yaml"
    tab = Tab(serve().address)

    def edit(old, new):
        file.write_text(file.read_text().replace(old, new))

    edit("- id: c0", "# Mine\n- {id: new, prompt: New, expect: no_tool}\n- id: c0")
    tab = tab.decide("confirm")
    assert tab.status == 200
    edit("Order 1?", "Order one?")
    tab = tab.decide("delete")
    assert (tab.status, "Order one?" in tab.text) == (409, True)
    edit("Order 3?", "Order: [3")
    assert re.search(r"cases/shop.yaml:\d+: not valid YAML", tab.decide("confirm").text)
    edit("Order: [3", "Order three?")
    assert tab.undo().status == 200
    expected = drafts(4).replace("Order 1?", "Order one?").replace("Order 3?", "Order three?")
    assert file.read_text() == "# Mine\n- {id: new, prompt: New, expect: no_tool}\n" + expected


def test_a_form_of_an_outdated_case_shows_what_it_held(project, serve):
    project.suite(drafts(1))
    form = Tab(f"{serve().address}case/arguments?id=c0")
    project.suite(drafts(1).replace("get_order", "cancel_order"))
    refused = form.send("arguments", **{"call-0-0-0": "A-1001"})
    assert (refused.status, "A-1001" in refused.text) == (409, True)
    assert "A-1001" not in (project.path / "cases/shop.yaml").read_text()


def test_a_decision_changes_one_case_or_is_refused(project, serve):
    text = """\
        - {id: a, prompt: A, expect: &same get_order, draft: true}
        - {id: b, prompt: B, expect: *same, draft: true}
        - prompts: [One, Two]
          expect: get_order
          draft: true
        """
    project.suite(text)
    file, address = project.path / "cases/shop.yaml", serve().address
    before = file.read_text()
    refused = Tab(f"{address}case/tool?id=a").send("tool", tool="cancel_order")
    assert (refused.status, file.read_text()) == (422, before)
    assert "YAML anchor" in refused.text
    for case in ("b", "two"):
        assert Tab(f"{address}case/tool?id={case}").send("tool", tool="no_tool").status == 200
    assert yaml.safe_load(file.read_text()) == [
        {"id": "a", "prompt": "A", "expect": "get_order", "draft": True},
        {"id": "b", "prompt": "B", "expect": "no_tool"},
        {"prompts": ["One"], "expect": "get_order", "draft": True},
        {"id": "two", "prompt": "Two", "expect": "no_tool"},
    ]


def test_a_case_from_python_is_shown_and_refused(project, serve):
    project.suite()
    suite = yaml.safe_load((project.path / "evals/shop.eval.yaml").read_text())
    inline = {"id": "inline", "prompt": "Hi", "expect": "no_tool", "draft": True}
    project.write("evals/shop.eval.yaml", suite | {"cases": ["made.py:CASES", inline]})
    project.write("evals/made.py", f"CASES = [{inline | {'id': 'made'}}]")
    address = serve().address
    assert "Python code makes this case" in Tab(address).text
    assert Tab(f"{address}case/arguments?id=made").status == 422
    assert Tab(f"{address}case?id=inline").decide("confirm").status == 200
    assert "draft" not in (project.path / "evals/shop.eval.yaml").read_text()


def test_a_kill_leaves_whole_decisions(project, serve):
    project.suite(drafts(300))
    served, has_begun = serve(), threading.Event()

    def confirm_all():
        with suppress(OSError, HTTPException):
            tab = Tab(served.address)
            while True:
                tab = tab.decide("confirm")
                has_begun.set()

    thread = threading.Thread(target=confirm_all)
    thread.start()
    assert has_begun.wait(60)
    thread.join(0.2)
    served.process.kill()
    thread.join()
    text = (project.path / "cases/shop.yaml").read_text()
    confirmed = 300 - text.count("draft")
    assert confirmed > 0
    assert text == drafts(300).replace("  draft: true\n", "", confirmed)


LINES = [
    "- {{id: n{0}, prompt: P, expect: no_tool}}\n",
    "- prompts: [A{0}, B{0}]\n  expect: get_order\n",
    "- {{id: c1, prompt: Twice, expect: no_tool}}\n",
    "- {{id: m{0}, prompt: &a{0} P, expect: no_tool}}\n",
    "  tags: [t{0}]\n",
    "  system: |\n    - id: x\n",
    "  system: 'open\n",
    "# note\n",
    "\n",
    "---\n",
    "",
    "",
]


@pytest.mark.parametrize("seed", range(3))
def test_reading_only_the_edited_cases_gives_what_reading_all_does(project, seed):
    project.suite(drafts(5))
    rng, root = random.Random(seed), project_at(project.path)
    path, file = project.path / "evals/shop.eval.yaml", project.path / "cases/shop.yaml"

    def outcome(read, *args):
        try:
            loaded = read(*args)
        except InputError:
            return None, None
        facts = {}
        for case in loaded.cases.values():
            told = (case.messages, case.overrides, case.tags, case.draft, str(case.steps[0]))
            facts[case.id] = (loaded.place(case), told)
        return loaded, facts

    loaded, partial_reads = Loaded.read(path, root, {}), 0
    for number in range(150):
        lines = loaded.texts[file].splitlines(keepends=True)
        start = rng.randrange(len(lines) + 1)
        lines[start : start + rng.choice([0, 0, 1, 4])] = [rng.choice(LINES).format(number)]
        texts = {file: "".join(lines)}
        edited, facts = outcome(loaded.with_texts, texts)
        assert facts == outcome(Loaded.read, path, root, texts)[1], texts
        partial_reads += bool(edited and edited is not loaded and edited.suite is loaded.suite)
        loaded = edited or loaded
    assert partial_reads > 10


def test_an_undo_never_lands_in_a_case_that_ends_alike(project, serve):
    project.suite(drafts(2))
    file = project.path / "cases/shop.yaml"
    tab = Tab(serve().address).decide("confirm")
    mine = "- id: mine\n  prompt: Mine\n  expect: get_order\n"
    edited = file.read_text().replace("- id: c1", mine + "- id: c1")
    file.write_text(edited)
    assert (tab.undo().status, file.read_text()) == (409, edited)


def test_a_secret_is_on_no_page_and_in_no_file(project, serve, monkeypatch):
    secret = "sk-live-8f3a9c1d7e5b2046"
    monkeypatch.setenv("SHOP_API_KEY", secret)
    project.suite(drafts(1), model={"api_key_env": "SHOP_API_KEY"})
    form = Tab(f"{serve().address}case/arguments?id=c0")
    saved = form.send("arguments", **{"call-0-0-0": secret})
    text = (project.path / "cases/shop.yaml").read_text()
    assert "${SHOP_API_KEY}" in text
    assert secret not in text + saved.text
