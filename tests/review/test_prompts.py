"""A new prompt: asking it, following the answer, and keeping it as a case."""

import os
import sys
import threading
from contextlib import suppress

import pytest
import yaml
from support import mcp_server
from support.apps import starts, write_app
from support.endpoint import Raw, call
from support.hosts import INSTALLED, ROWS, need
from support.project import tool

CASES = "# Orders\r\n- {id: hello, prompt: Hello there, expect: no_tool}  # smalltalk\r\n"
WHERE = "Where is order 7?"


@pytest.fixture
def shop(project):
    project.suite(CASES.encode())
    project.endpoint.script = {WHERE: call("get_order", order_id="7")}
    return project


@pytest.fixture
def held(project):
    """The model answers only once this is set."""
    release = threading.Event()
    project.endpoint.script = lambda _: release.wait(60) and call("get_order", order_id="7")
    yield release
    release.set()


def ask(page, prompt=WHERE):
    page.get_by_role("link", name="New prompt").click()
    page.get_by_label("Prompt", exact=True).fill(prompt)
    press(page, "Ask the model")


def press(page, name):
    page.get_by_role("button", name=name).click()


def see(page, text):
    page.get_by_text(text).first.wait_for()


def last_case(project):
    return yaml.safe_load((project.path / "cases/shop.yaml").read_text("utf-8"))[-1]


def wait_for_request(project, page):
    while not project.endpoint.requests:
        page.wait_for_timeout(20)


def test_a_kept_prompt_replays_green_and_can_be_undone(shop, review):
    shop.accept()
    before = shop.files("reports", "cassettes", "cases")
    page = review()
    page.keyboard.press("n")
    page.wait_for_url("**/prompt")
    page.keyboard.type(WHERE)
    page.keyboard.press("Control+Enter")
    see(page, 'get_order(order_id="7")')
    assert shop.files("reports", "cassettes", "cases") == before

    page.wait_for_load_state()
    page.keyboard.press("k")
    see(page, "It passes with the model main")
    assert (shop.path / "cases/shop.yaml").read_bytes().startswith(CASES.encode())
    assert last_case(shop)["expect"] == {"tool": "get_order", "args": {"order_id": "7"}}
    assert shop.files("reports").items() <= before.items()
    shop.run().assert_outcomes(passed=2)
    assert shop.endpoint.prompts == ["Hello there", WHERE]

    press(page, "Undo")
    see(page, "The answer is right")
    assert (shop.path / "cases/shop.yaml").read_bytes() == CASES.encode()


def test_another_tool_is_kept_without_javascript(shop, review):
    page = review(java_script_enabled=False)
    ask(page)
    page.get_by_label("Or pick the right tool").select_option("search_orders")
    press(page, "with any arguments")
    see(page, "It fails with the model main")
    assert last_case(shop)["expect"] == "search_orders"
    page.get_by_role("link", name="Reword search_orders").click()
    assert page.get_by_label("Description").input_value() == "List orders between two dates."
    assert shop.endpoint.prompts == [WHERE]


def test_an_invalid_answer_is_kept_only_with_right_arguments(shop, review):
    shop.suite(CASES.encode(), catalogue=[tool("get_order", required=["id"], id="integer")])
    shop.endpoint.script = call("get_order", id="seven")
    page = review()
    ask(page)
    see(page, "This answer fails whatever a case expects")
    assert page.get_by_role("button", name="The answer is right").count() == 0
    press(page, "Set the arguments")
    field = page.locator("#arguments .field > input")
    assert field.input_value() == "seven"
    with page.expect_navigation():
        field.press("Enter")
    assert "Nothing was saved" in page.get_by_role("alert").inner_text()
    field.fill("eight")
    with page.expect_navigation():
        field.press("Enter")
    see(page, "Give a whole number")
    assert field.input_value() == "eight"
    field.fill("7")
    with page.expect_navigation():
        field.press("Enter")
    see(page, "It fails with the model main")
    assert last_case(shop)["expect"] == {"tool": "get_order", "args": {"id": 7}}
    assert len(shop.endpoint.requests) == 1


def test_a_draft_without_a_recording_is_asked_from_its_page(shop, review):
    shop.suite([{"prompt": WHERE, "expect": "search_orders", "draft": True}])
    page = review()
    press(page, "Ask the model")
    page.get_by_role("button", name="The model's answer is right").wait_for()
    page.get_by_role("link", name="Reword get_order").click()
    assert page.get_by_label("Description").input_value() == "Get one order by its id."
    assert shop.endpoint.prompts == [WHERE]


def test_typed_text_and_answers_stay_text_and_secrets_stay_out(shop, review, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-live-0123456789abcdefghij")
    monkeypatch.setenv("PLACE", "Paris")
    prompt = "- {$regex: a} # <b>${PLACE}</b>\n</textarea>null: *x"
    shop.suite(CASES.encode(), catalogue=[tool("search_orders", start="string", filter="object")])
    arguments = {"start": "<i>no</i>", "filter": {"$regex": "("}}
    shop.endpoint.script = call("search_orders", **arguments)
    page = review()
    ask(page, f"{prompt} sk-live-0123456789abcdefghij")
    see(page, "<i>no</i>")
    assert page.locator("main b, main i").count() == 0
    assert "sk-live" not in page.content()
    press(page, "The answer is right")
    see(page, "It passes with the model main")
    assert last_case(shop)["prompt"] == prompt + " ${SHOP_API_KEY}"
    assert last_case(shop)["expect"]["args"]["filter"] == {"$literal": {"$regex": "("}}
    assert shop.endpoint.prompts == [prompt + " ${SHOP_API_KEY}"]


def test_a_prompt_that_the_suite_has_is_pointed_out_before_anything_is_sent(shop, review):
    page = review()
    ask(page, "hello  THERE")
    see(page, "The suite has this prompt already, as the case hello (shop.yaml)")
    assert shop.endpoint.requests == []
    press(page, "Ask it anyway")
    see(page, 'the reply "Hello."')
    assert page.get_by_role("button", name="keep it").count() == 0


def test_a_second_tab_finds_the_job_and_a_double_submit_pays_and_keeps_once(shop, held, review):
    page = review()
    ask(page)
    see(page, "Asking the model")
    other = page.context.new_page()
    other.goto(page.url.rpartition("/")[0])
    assert "under way" in other.locator(".earlier").inner_text()
    ask(other)
    see(other, "Asking the model")
    assert other.url == page.url
    held.set()
    for tab in (page, other):
        see(tab, "The answer is right")
    for tab in (page, other):
        press(tab, "The answer is right")
        see(tab, "It passes")
    assert (shop.path / "cases/shop.yaml").read_text().count(WHERE) == 1
    assert shop.endpoint.prompts == [WHERE]


def test_a_case_is_decided_while_the_model_thinks(shop, held, review):
    shop.suite([{"prompt": "Hello", "expect": "no_tool", "draft": True}])
    page = review()
    ask(page)
    wait_for_request(shop, page)
    page.get_by_role("link", name="Review", exact=True).click()
    press(page, "Confirm")
    see(page, "Nothing is left")
    assert "draft" not in last_case(shop)


def test_what_is_typed_after_stopping_survives_the_late_answer(shop, held, review):
    page = review()
    ask(page)
    wait_for_request(shop, page)
    press(page, "Stop")
    page.get_by_label("Prompt", exact=True).fill("Something else")
    held.set()
    page.locator("#progress").wait_for(state="hidden")
    assert page.get_by_label("Prompt", exact=True).input_value() == "Something else"


def test_stopping_keeps_the_text_and_the_answer_on_its_way(shop, held, review):
    page = review()
    ask(page)
    wait_for_request(shop, page)
    press(page, "Stop")
    assert page.get_by_label("Prompt", exact=True).input_value() == WHERE
    press(page, "Ask the model")
    held.set()
    see(page, "No request was sent")
    assert shop.endpoint.prompts == [WHERE]


@pytest.mark.parametrize(
    ("answer", "settings", "said"),
    [
        (Raw({"error": {"message": "bad key"}}, 401), {}, "api_key_env"),
        (Raw("oops", 500), {}, "500"),
        (Raw(status=None), {}, "Check base_url"),
        (Raw(delay=2), {"timeout": 0.2}, "timeout"),
        ("Hi", {"api_key_env": "NO_SUCH_KEY"}, "NO_SUCH_KEY"),
    ],
)
def test_a_failure_is_said_and_loses_nothing(project, review, answer, settings, said):
    project.suite(CASES.encode(), model=settings)
    project.endpoint.script = answer
    page = review()
    ask(page)
    assert said in page.get_by_role("alert").inner_text()

    project.suite(CASES.encode())
    project.endpoint.script = call("get_order", order_id="7")
    press(page, "Ask the model")
    see(page, 'get_order(order_id="7")')
    assert project.endpoint.prompts[-1] == WHERE


def test_one_label_is_asked_and_the_others_on_request(shop, review):
    models = {"main": shop.model(), "small": shop.model(model="tiny")}
    shop.suite(CASES.encode(), models=models, samples=2, recheck=3)
    page = review()
    page.get_by_role("link", name="New prompt").click()
    page.get_by_label("Model").select_option("small")
    page.get_by_label("Prompt", exact=True).fill(WHERE)
    press(page, "Ask the model")
    press(page, "The answer is right")
    see(page, "It passes with the model small")
    assert [each.body["model"] for each in shop.endpoint.requests] == ["tiny"] * 2
    press(page, "Ask the model main")
    see(page, "This took 2 requests")
    shop.run("-k", "where").assert_outcomes(passed=2)
    assert len(shop.endpoint.requests) == 4


def test_an_application_gets_the_typed_input(project, review):
    cases = [{"prompt": "Hello", "input": {"plan": "free"}, "expect": "no_tool"}]
    command = ["{python}", "-S", "agent.py", "{prompt}", "{input.plan}"]
    write_app(project, "chat(system='Plan: ' + sys.argv[2])", cases, command=command)
    project.endpoint.script = call("get_order")
    page = review()
    page.get_by_role("link", name="New prompt").click()
    assert page.get_by_label("plan").input_value() == "free"
    page.get_by_label("plan").fill("007")
    page.get_by_label("Prompt", exact=True).fill(WHERE)
    press(page, "Ask the model")
    press(page, "The answer is right")
    see(page, "It passes with the model main")
    project.run("-k", "where").assert_outcomes(passed=1)
    assert [each.messages[0]["content"] for each in project.endpoint.requests] == ["Plan: 007"]


def test_the_application_ends_with_the_command(project, held, serve, browser):
    write_app(project, "chat()")
    served = serve()
    page = browser.new_page()
    page.goto(served.address)
    ask(page)
    wait_for_request(project, page)
    assert served.interrupt()[1] == ""
    see(page, "has ended")
    see(page, WHERE)
    page.close()
    alive = []
    for process in starts(project):
        with suppress(ProcessLookupError):
            os.kill(process, 0)
            alive.append(process)
    assert starts(project)
    assert alive == []


def test_a_host_is_asked_and_the_case_has_the_tools_own_name(project, review, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLED}{os.pathsep}{os.environ['PATH']}")
    need("codex")
    listed = [{"name": "get_order", "description": "Get it.", "inputSchema": {"type": "object"}}]
    project.write("evals/listed.json", listed)
    server = {"mcp": [sys.executable, mcp_server.__file__, "listed.json"]}
    project.suite(CASES.encode(), tools=[server], host="codex")
    project.endpoint.script = ROWS["codex"].tool("get_order")
    page = review()
    ask(page)
    press(page, "The answer is right")
    see(page, "It passes with the model main")
    assert last_case(project)["expect"] == "get_order"
    assert len(project.endpoint.requests) == 1

    page.get_by_role("link", name="Try a description").click()
    page.get_by_role("link", name="get_order").click()
    page.get_by_label("Description").fill("Track a parcel.")
    press(page, "Show the cost")
    press(page, "Ask the model")
    see(page, "Of 2 cases asked")
    assert "Track a parcel." in str([each.body for each in project.endpoint.requests])
