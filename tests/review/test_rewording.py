"""Another description: its cost, what it fixes and breaks, and keeping it as a variant."""

import shlex
import threading

import pytest
import yaml
from support.apps import write_app
from support.endpoint import Raw, call

NEW = "Track a parcel: {$regex: <b>${HOME}</b>}\n# and more"
CASES = [{"prompt": f"Is lamp {n} in stock?", "expect": "get_inventory"} for n in range(17)] + [
    {"id": "track", "prompt": "Track my parcel", "expect": "get_order"},
    {"id": "cancel", "prompt": "Cancel my parcel", "expect": "cancel_order"},
    {"id": "show", "prompt": "Show order 7", "expect": "get_order"},
]


def route(request):
    """The new description draws every prompt about a parcel."""
    is_drawn = "parcel" in request.prompt and "parcel" in request.tools["get_order"]["description"]
    if is_drawn or "Show" in request.prompt:
        return call("get_order", order_id="7")
    if "lamp" in request.prompt:
        return call("get_inventory", product_id="1")
    return call("cancel_order", order_id="7")


@pytest.fixture
def shop(project):
    project.suite(CASES, model={"price": {"input": 3, "output": 15}})
    project.endpoint.script = route
    project.accept()
    project.endpoint.requests.clear()
    return project


def reword(page, description=NEW):
    page.get_by_role("link", name="Try a description").click()
    page.get_by_role("link", name="get_order").click()
    page.get_by_label("Description").fill(description)
    press(page, "Show the cost")


def press(page, name):
    page.get_by_role("button", name=name).click()


@pytest.mark.parametrize("has_script", [True, False])
def test_the_cost_comes_first_and_the_variant_reuses_the_answers(shop, review, has_script):
    path = shop.path / "evals/shop.eval.yaml"
    written = b"# Ours\n" + path.read_bytes()
    path.write_bytes(written)
    before = shop.files("reports", "cassettes")
    page = review(java_script_enabled=has_script)
    reword(page)
    cost = page.locator("#cost").inner_text()
    assert "the 5 likeliest cases takes 5 requests" in cost
    assert "tokens, and about $0.0" in cost
    assert shop.endpoint.requests == []

    press(page, "Ask the model")
    verdict = page.locator("#verdict").inner_text()
    assert verdict == "Of 5 cases asked, the new description fixed 1 and broke 1."
    assert page.locator("#fixed h3").all_inner_texts() == ["Track my parcel"]
    assert page.locator("#broken h3").all_inner_texts() == ["Cancel my parcel"]
    assert [each.tools["get_order"]["description"] for each in shop.endpoint.requests] == [NEW] * 5
    assert page.locator("main b").count() == 0

    page.get_by_label("Name of the variant").fill("all")
    press(page, "Keep as a variant")
    assert "Choose another name" in page.get_by_role("alert").inner_text()
    page.get_by_label("Name of the variant").fill("no: parcel")
    press(page, "Keep as a variant")
    command = shlex.split(page.locator("#command").inner_text())
    assert path.read_bytes().startswith(written)
    variant = {"tools": {"get_order": {"description": NEW}}}
    assert yaml.safe_load(path.read_text())["variants"] == {"no: parcel": variant}
    assert shop.files("reports", "cassettes") == before
    assert shop.misroute("run", *command[-3:]).status == 0
    assert len(shop.endpoint.requests) == len(CASES)

    press(page, "Undo")
    page.get_by_label("Name of the variant").wait_for()
    assert path.read_bytes() == written


def test_no_more_is_sent_than_was_shown_even_if_agreed_twice(shop, review):
    page = review()
    reword(page)
    page.locator("#cost").wait_for()
    other = page.context.new_page()
    other.goto(page.url)
    shop.write("cases/more.yaml", [{"prompt": f"Parcel {n}", "expect": "get_order"} for n in "abc"])
    for tab in (page, other):
        tab.keyboard.press("a")
        tab.locator("#verdict").wait_for()
    assert len(shop.endpoint.requests) == 5

    (shop.path / "cases/more.yaml").unlink()
    reword(page)
    assert "paid for already" in page.locator("#cost").inner_text()


def test_a_model_that_answers_at_length_is_stopped_at_the_shown_sum(shop, review):
    usage = {"prompt_tokens": 100, "completion_tokens": 8000}
    choice = {"message": {"content": "Well"}, "finish_reason": "stop"}
    shop.endpoint.script = Raw({"choices": [choice], "usage": usage})
    page = review()
    reword(page)
    press(page, "Ask the model")
    page.get_by_text("4 cases got no answer within the cost that you agreed to").wait_for()
    assert len(shop.endpoint.requests) == 1


def test_after_a_failure_only_the_rest_is_bought(shop, review):
    shop.endpoint.script = lambda seen: Raw("oops", 500) if "Cancel" in seen.prompt else route(seen)
    page = review()
    reword(page)
    press(page, "Ask the model")
    assert "500" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Description").input_value() == NEW
    shop.endpoint.script = route
    press(page, "Show the cost of the rest")
    assert "takes 1 request," in page.locator("#cost").inner_text()
    press(page, "Ask the model")
    page.locator("#broken").wait_for()
    assert len(shop.endpoint.requests) == 6


def test_stopping_sends_nothing_more(shop, review):
    release = threading.Event()
    shop.endpoint.script = lambda seen: release.wait(60) and route(seen)
    page = review()
    reword(page)
    press(page, "Ask the model")
    while not shop.endpoint.requests:
        page.wait_for_timeout(20)
    press(page, "Stop")
    page.get_by_text("Stopped.").wait_for()
    release.set()
    page.get_by_text("4 cases got no answer").wait_for()
    assert len(shop.endpoint.requests) == 1


def test_an_unchanged_description_is_refused(shop, review):
    page = review()
    reword(page, "Get one order by its id.")
    assert "has this description already" in page.get_by_role("alert").inner_text()


@pytest.mark.parametrize("is_recorded", [True, False])
def test_an_applications_tool_is_reworded(project, review, is_recorded):
    write_app(project, "chat(tools=['get_order', 'cancel_order'])", CASES[-3:])
    project.endpoint.script = route
    if is_recorded:
        project.record()
        project.endpoint.requests.clear()
    requests = 3 if is_recorded else 6
    page = review()
    reword(page)
    assert f"takes {requests} requests" in page.locator("#cost").inner_text()
    press(page, "Ask the model")
    assert "fixed 1 and broke 1" in page.locator("#verdict").inner_text()
    assert len(project.endpoint.requests) == requests
