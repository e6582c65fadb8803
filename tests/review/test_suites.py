"""The kinds of suite, and where their answers come from."""

import os
from itertools import chain, repeat

import yaml
from support.apps import write_app
from support.endpoint import call
from support.tabs import Tab

DRAFT = {"id": "a", "prompt": "Order 7?", "expect": "no_tool", "draft": True}


def case_in(project, name):
    content = yaml.safe_load((project.path / name).read_text())
    return content["cases"][0] if isinstance(content, dict) else content[0]


def test_an_application_gives_the_tools_for_an_unrecorded_draft(project, serve):
    write_app(project, "chat()", [DRAFT])
    address = serve().address
    assert "You help shoppers." in Tab(f"{address}case/seen?id=a").text
    assert Tab(f"{address}case/tool?id=a").send("tool", tool="get_order").status == 200
    assert case_in(project, "evals/shop.eval.yaml")["expect"] == "get_order"
    assert project.endpoint.requests == []


def test_a_draft_is_confirmed_even_if_its_application_is_broken(project, serve):
    write_app(project, "raise SystemExit('no database')", [DRAFT])
    tab = Tab(serve().address)
    assert "could not be replayed" in tab.text
    assert tab.decide("confirm").status == 200
    assert "draft" not in case_in(project, "evals/shop.eval.yaml")


def test_an_applications_recorded_answer_is_called_right(project, serve):
    write_app(project, "chat()", [DRAFT], suite={"retest": False})
    project.endpoint.script = call("get_order")
    project.record()
    (project.path / "reports/latest.json").unlink()
    assert Tab(serve().address).decide("answer-1").status == 200
    project.run().assert_outcomes(passed=1)


def test_a_skill_is_picked_even_if_the_host_is_not_installed(project, serve, monkeypatch):
    project.write(
        "evals/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Fills forms.\n---\nGo."
    )
    project.suite([DRAFT], tools={"skills": "skills"}, host="codex")
    monkeypatch.setenv("PATH", os.devnull)
    picker = Tab(f"{serve().address}case/tool?id=a")
    assert "Fills forms." in picker.text
    assert picker.send("tool", tool="pdf").status == 200
    assert case_in(project, "cases/shop.yaml")["expect"] == "pdf"


def test_the_latest_run_counts_only_while_it_is_up_to_date(project, serve):
    case = {"id": "a", "prompt": "Order 7?", "expect": "no_tool"}
    project.suite([case])
    project.accept()
    project.endpoint.script = call("get_order", order_id="live")
    project.run("--misroute=live")
    address = serve().address
    assert 'order_id="live"' in Tab(address).text
    project.suite([case], system="Another.")
    page = Tab(address).text
    assert "No case needs you" in page
    assert "no answer to judge" in page


def test_a_failure_by_chance_needs_nobody(project, serve):
    case = {"id": "a", "prompt": "Order 7?", "expect": "no_tool"}
    project.suite([case], retest=None)
    project.accept()
    project.suite([case], retest=None, system="Another.")
    project.endpoint.script = chain([call("get_order", order_id="7")], repeat("Hello."))
    project.record().assert_outcomes(xfailed=1)
    (project.path / "reports/latest.json").unlink()
    files = project.files(".")
    assert "No case needs you" in Tab(serve().address).text
    assert project.files(".") == files


def test_each_suite_of_a_project_has_its_page(project, serve):
    project.suite([DRAFT])
    project.write("evals/other.eval.yaml", (project.path / "evals/shop.eval.yaml").read_text())
    other = Tab(serve().address)
    path = other.text.partition('/">shop</a>')[0].rpartition('href="')[2]
    shop = other.address.rsplit("/", 2)[0] + path
    assert "<strong>shop</strong>" in Tab(shop).text
    other.decide("confirm")
    assert "No case needs you" in Tab(shop).text
    assert "other</a>" not in Tab(serve("shop").address).text


def test_calls_that_followed_the_prompt_are_shown_after_it(project, serve):
    function = {"name": "get_order", "arguments": "{}"}
    messages = [
        {"role": "user", "content": "Good day"},
        {"role": "assistant", "content": "Welcome"},
        {"role": "user", "content": "Order 7?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "Shipped"},
    ]
    project.suite([{"id": "a", "messages": messages, "expect": "no_tool", "draft": True}])
    earlier, _, since = Tab(serve().address).text.partition("Order 7?</h1>")
    assert ("Welcome" in earlier, "Order 7?" in earlier, "Shipped" in since) == (True, False, True)
