"""What a case's page tells before and after a decision, in a real browser."""

import os
import sysconfig
import threading

import pytest
from support.endpoint import Raw, call
from support.project import shop_tools, tool

from .test_deciding import BOOK, BOOKING, DRAFTS, cases_of, heading, press, text_of

STEP = tool("step", index="integer", status={"enum": ["in progress"]}, city="string", note="string")
ORDERS = [call("get_order", order_id=number) for number in "78"]
SEVEN, EIGHT = ({"tool": "get_order", "args": {"order_id": number}} for number in "78")


def draft(name, **keys):
    return {"id": name, "prompt": name, "draft": True, **keys}


def test_a_right_answer_is_saved_with_its_arguments_but_no_free_text(project, review):
    project.suite([draft("a", prompt="Start step 3, in New York", expect="step")], catalogue=[STEP])
    args = {"index": 3, "status": "in progress", "city": "New York"}
    project.endpoint.script = call("step", **args, note="The user has begun.")
    project.record()
    page = review()
    assert "The case checks no arguments" in page.inner_text(".answers")
    assert 'step(index=3, status="in progress", city="New York")' in page.inner_text(".note")
    assert "won't check note" in page.inner_text(".note")
    press(page, "c")
    assert cases_of(project)["a"]["expect"] == "step"
    press(page, "u")
    press(page, "a")
    assert cases_of(project)["a"]["expect"] == {"tool": "step", "args": args}
    press(page, "b")
    assert "The case does not check note" in page.inner_text(".answers")
    project.run().assert_outcomes(passed=1)


def test_each_call_of_a_draft_gets_its_own_arguments(project, review):
    cases = [
        draft("order", expect={"in_order": ["get_order", "get_order"]}),
        draft("either", expect={"any_of": ["no_tool", "get_order"]}),
        draft("steps", steps=[{"expect": "get_order"}, {"expect": "get_order"}]),
        draft("more", expect="get_order"),
        draft("part", expect={"tool": "book", "args": {"city": {"$regex": "^B"}}}),
    ]
    project.suite(cases, catalogue=[BOOK, *shop_tools()])
    project.endpoint.script = {
        "order": ORDERS,
        "either": ORDERS[0],
        "steps": iter(ORDERS),
        "more": [ORDERS[0], call("search_orders")],
        "part": call("book", city="Bern", nights=2),
    }
    project.record()
    page = review()
    for _ in cases:
        press(page, "a")
    assert [case.get("expect") or case["steps"] for case in cases_of(project).values()] == [
        {"in_order": [SEVEN, EIGHT]},
        {"any_of": ["no_tool", SEVEN]},
        [{"expect": SEVEN}, {"expect": EIGHT}],
        [SEVEN, "search_orders"],
        {"tool": "book", "args": {"city": {"$regex": "^B"}, "nights": 2}},
    ]
    project.run().assert_outcomes(passed=len(cases))


@pytest.mark.parametrize("program", ["pytest", "misroute run"])
def test_a_corrected_draft_is_told_the_way_to_green(project, serve, browser, monkeypatch, program):
    project.suite(DRAFTS)
    project.endpoint.script = call("search_orders")
    project.record()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts") if program == "pytest" else os.devnull)
        served = serve()
    page = browser.new_page()
    page.goto(served.address)
    press(page, "c")
    assert "“Is P1 in stock?” is confirmed" in page.inner_text(".status")
    assert "1 case that you decided now fails" in page.inner_text(".status")
    press(page, "u")
    assert "now fail" not in page.inner_text(".status")
    press(page, "c")
    assert "double-checked this draft" in page.inner_text(".work")
    press(page, "o")
    press(page, "a")
    assert page.locator("#failing li").count() == 2
    last_page = page.inner_text(".work")
    page.close()
    for text in (last_page, served.interrupt()[0]):
        assert "2 cases that you decided now fail. Mend the agent" in text
        assert f"{program} evals/shop.eval.yaml --misroute=record" in text
        assert "known failures, which keeps what they expect" in text
    project.run().assert_outcomes(passed=1, failed=2)
    decided = text_of(project)
    project.accept()
    assert (project.run().ret, text_of(project)) == (0, decided)


def test_enter_saves_from_a_dropdown_and_a_refusal_stands_alone(project, review):
    project.suite("- {prompt: Hi, expect: no_tool, draft: true}\n" + BOOKING, catalogue=[BOOK])
    project.endpoint.script = call("book", city="Bern", nights=2)
    project.record()
    page = review()
    press(page, "d")
    press(page, "e")
    assert "Give a whole number. The model gave 2." in page.inner_text("#arguments")
    page.get_by_label("nights").fill("two")
    press(page, "Enter")
    assert "Nothing was saved" in page.get_by_role("alert").inner_text()
    assert page.locator(".status").count() == 0
    page.get_by_label("nights").fill("2")
    page.get_by_label("room").select_option("double")
    page.get_by_label("room").focus()
    press(page, "Enter")
    assert cases_of(project)["a"]["expect"]["args"]["room"] == "double"


def test_the_model_is_asked_on_the_card_whose_keys_stay(project, review):
    project.suite(DRAFTS)
    project.endpoint.script = Raw({"error": {"message": "bad key"}}, 401)
    page = review()
    press(page, "m")
    assert "api_key_env" in page.get_by_role("alert").inner_text()

    release = threading.Event()
    project.endpoint.script = lambda _: release.wait(60) and ORDERS[0]
    try:
        press(page, "m")
        assert heading(page) == "Is P1 in stock?"
        press(page, "s")
        assert heading(page) == "Where is order 7?"
        press(page, "b")
        assert "Stopped" not in page.inner_text(".waiting")
    finally:
        release.set()
    page.wait_for_selector("text=This took 1 request")
    assert heading(page) == "Is P1 in stock?"
    assert 'get_order(order_id="7")' in page.inner_text(".answers")


def test_enter_picks_nothing_before_a_search(project, review):
    project.suite(DRAFTS)
    page = review()
    press(page, "p")
    assert page.locator("#tools kbd:visible").count() == 0
    page.keyboard.press("Enter")
    page.keyboard.type("cancel")
    press(page, "Enter")
    assert [case["expect"] for case in cases_of(project).values()][:2] == [
        "cancel_order",
        "search_orders",
    ]
