"""Each decision, by key and by click, in a real browser."""

import pytest
import yaml
from support.endpoint import call
from support.pages import too_wide
from support.project import shop_tools, tool

DRAFTS = """\
# From the logs of Monday
- id: stock
  prompt: Is P1 in stock?  # asked often
  expect: get_inventory
  draft: true

- id: where
  prompt: Where is order 7?
  expect: search_orders
  tags: [generated, "or:get_order"]
  draft: true

- id: hello
  prompt: Hello <b>there</b>
  expect: cancel_order
  draft: true
"""


def press(page, key):
    """As a person who has had the time to read the page."""
    page.evaluate("sessionStorage.clear()")
    with page.expect_navigation():
        page.keyboard.press(key)


def text_of(project):
    return (project.path / "cases/shop.yaml").read_bytes().decode()


def cases_of(project):
    return {case["id"]: case for case in yaml.safe_load(text_of(project))}


def heading(page):
    return page.locator("h1").inner_text()


def test_unrecorded_drafts_are_decided_by_key_and_undone(project, review):
    original = "\ufeff" + DRAFTS.replace("\n", "\r\n")
    project.suite(original.encode())
    page = review()
    assert "3 of 3 left" in page.inner_text("aside")
    assert "no recording" in page.inner_text("main")

    press(page, "s")
    assert heading(page) == "Where is order 7?"
    press(page, "b")
    press(page, "c")
    confirmed = original.replace("  draft: true\r\n", "", 1)
    assert text_of(project) == confirmed
    press(page, "o")
    assert cases_of(project)["where"] == {
        "id": "where",
        "prompt": "Where is order 7?",
        "expect": "get_order",
        "tags": ["generated"],
    }
    assert heading(page) == "Hello <b>there</b>"
    assert "1 of 3 left" in page.inner_text("aside")
    press(page, "d")
    assert list(cases_of(project)) == ["stock", "where"]
    assert heading(page) == "Nothing is left"

    press(page, "u")
    press(page, "u")
    assert (text_of(project), heading(page)) == (confirmed, "Where is order 7?")
    press(page, "u")
    assert text_of(project) == original
    assert "3 of 3 left" in page.inner_text("aside")
    assert project.endpoint.requests == []


def test_a_tool_is_found_by_typing(project, review):
    project.suite(DRAFTS, catalogue=[tool(f"other_{n}") for n in range(110)] + shop_tools())
    page = review()
    press(page, "p")
    page.keyboard.type("two dates")
    assert page.locator("#tools button:visible").count() == 1
    press(page, "Enter")
    press(page, "p")
    press(page, "Escape")
    press(page, "p")
    page.keyboard.type("no tool")
    page.keyboard.press("ArrowDown")
    press(page, "Enter")
    cases = cases_of(project)
    assert (cases["stock"]["expect"], cases["where"]["expect"]) == ("search_orders", "no_tool")
    assert [case.get("draft") for case in cases.values()] == [None, None, True]


def test_letters_typed_before_the_search_appears_decide_nothing(project, review):
    project.suite(DRAFTS)
    page = review()
    with page.expect_navigation():
        page.evaluate(
            """() => {
                for (const key of "pd") {
                    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
                }
            }"""
        )
    assert page.get_by_label("Search the tools").is_visible()
    assert text_of(project) == DRAFTS


def test_it_works_without_javascript_on_a_phone(project, review):
    project.suite(DRAFTS)
    page = review(java_script_enabled=False, viewport={"width": 390, "height": 844})
    for link in ("Pick another tool", "Edit the arguments", "What the model saw"):
        page.get_by_role("link", name=link).click()
        assert too_wide(page) == []
        page.go_back()
    page.get_by_role("link", name="Pick another tool").click()
    page.get_by_label("Search the tools").fill("cancel")
    page.get_by_role("button", name="Search", exact=True).click()
    page.get_by_role("button", name="cancel_order").click()
    page.get_by_role("button", name="Confirm").click()
    page.wait_for_selector("text=1 of 3 left")
    assert cases_of(project)["stock"]["expect"] == "cancel_order"
    assert cases_of(project)["where"]["tags"] == ["generated"]


@pytest.mark.parametrize("has_report", [True, False])
def test_a_broken_case_says_what_is_a_loss_and_ci_agrees(project, review, has_report):
    cases = [
        {"id": "known", "prompt": "Stock?", "expect": "get_inventory"},
        {"id": "fine", "prompt": "Hi", "expect": "no_tool"},
        {"id": "broke", "prompt": "Order 7?", "expect": "get_order"},
    ]
    project.suite(cases, system="Be brief.")
    project.endpoint.script = {"Order 7?": call("get_order", order_id="7")}
    project.accept()
    project.suite(cases, system="Be bold.")
    project.endpoint.script = {"Order 7?": call("cancel_order", order_id="7")}
    project.record()
    if not has_report:
        (project.path / "reports/latest.json").unlink()
    kept = project.files("cassettes", "reports")

    page = review()
    assert "1 broken case, 1 known failure" in page.inner_text("aside")
    assert 'get_order(order_id="7")' in page.inner_text(".answers")
    assert "what it expects changed from get_order to cancel_order" in page.inner_text("#losses")
    assert "Delete: the case would be removed" in page.inner_text("#losses")
    press(page, "w")
    assert "Be bold." in page.inner_text("main")
    assert "Cancel one order." in page.text_content("main")
    press(page, "Escape")
    press(page, "p")
    assert "CI will count another tool as a loss" in page.inner_text("main")
    press(page, "Escape")

    press(page, "e")
    page.get_by_role("textbox", name="order_id").fill("7")
    press(page, "Enter")  # checking more is no loss
    press(page, "b")
    press(page, "e")
    page.get_by_label("Don't check order_id").check()
    page.get_by_role("button", name="Save").click()
    page.wait_for_selector("text=A known failure")
    press(page, "b")
    press(page, "a")
    assert "loss" not in page.inner_text(".work")
    press(page, "a")
    assert [case["expect"] for case in cases_of(project).values()] == [
        "no_tool",
        "no_tool",
        {"tool": "cancel_order", "args": {"order_id": "7"}},
    ]
    assert project.files("cassettes", "reports") == kept
    project.run().assert_outcomes(passed=2, failed=1)
    assert project.misroute("diff", "--fail-on", "lost").status == 1


def test_a_loss_in_the_arguments_is_told_before_it_is_saved(project, review):
    expect = {"tool": "get_order", "args": {"order_id": "7"}}
    cases = [{"id": "a", "prompt": "Order 7?", "expect": expect}]
    for system, order, run in (("A", "7", project.accept), ("B", "8", project.record)):
        project.suite(cases, system=system)
        project.endpoint.script = call("get_order", order_id=order)
        run()
    page = review()
    press(page, "e")
    page.get_by_role("textbox", name="order_id").fill("8")
    press(page, "Enter")
    assert "CI will count this as a loss" in page.get_by_role("alert").inner_text()
    assert cases_of(project)["a"]["expect"] == expect
    press(page, "Enter")
    assert cases_of(project)["a"]["expect"]["args"] == {"order_id": "8"}


BOOK = tool(
    "book",
    required=["city"],
    city="string",
    note="string",
    code="string",
    nights="integer",
    pets="boolean",
    room={"enum": ["single", "double"]},
    days={"type": "array", "items": {"type": "integer"}},
    payer={"type": "object", "properties": {"name": {"type": "string"}}},
    guests={"type": "array", "items": {"properties": {"age": {"type": "integer"}}}},
    extra={},
)
BOOKING = """\
- id: a
  prompt: A room, please
  expect:
    tool: book
    args:
      city: {$regex: '^Ber'}  # either of them
      note: quiet
  draft: true
"""


def test_the_form_follows_the_schema_and_keeps_what_was_typed(project, review):
    project.suite(BOOKING, catalogue=[BOOK])
    page = review()
    press(page, "e")
    typed = {"code": "007", "nights": "two", "days": "1\n2", "name": "${HOME}", "age": "9"}
    for name, text in (typed | {"extra": '{"$python": "evil.py:run"}'}).items():
        page.get_by_role("textbox", name=name, exact=True).fill(text)
    page.get_by_label("pets").select_option("false")
    page.get_by_label("room").select_option("double")
    page.get_by_label("Don't check note").check()
    page.get_by_role("button", name="Save and confirm").click()
    page.wait_for_selector("strong:text('Give a whole number.')")
    assert text_of(project) == BOOKING

    page.get_by_label("nights").fill("2")
    press(page, "Enter")
    assert "      city: {$regex: '^Ber'}  # either of them\n" in text_of(project)
    assert cases_of(project)["a"]["expect"]["args"] == {
        "city": {"$regex": "^Ber"},
        "code": "007",
        "nights": 2,
        "pets": False,
        "room": "double",
        "days": [1, 2],
        "payer": {"name": "${HOME}"},
        "guests": [{"age": 9}],
        "extra": {"$literal": {"$python": "evil.py:run"}},
    }
    saved = text_of(project)
    press(page, "b")
    press(page, "e")
    press(page, "Enter")
    assert text_of(project) == saved


def test_an_answer_that_is_called_right_passes(project, review):
    steps = [{"expect": {"tool": "get_order", "returns": "lost"}}, {"expect": "no_tool"}]
    args = {"city": {"$regex": "^Ber"}, "nights": 1}
    cases = [
        {"id": "data", "prompt": "data", "expect": "no_tool", "reply": "Hi"},
        {"id": "mended", "prompt": "mended", "expect": {"tool": "book", "args": args}},
        {"id": "both", "prompt": "both", "expect": "get_order"},
        {"id": "steps", "prompt": "steps", "steps": steps},
    ]
    project.suite(cases, catalogue=[BOOK, *shop_tools()])
    order, cancel = call("get_order", order_id="7"), call("cancel_order", order_id="7")
    project.endpoint.script = {
        "data": call("book", city="${HOME}", extra={"$python": "evil.py:run"}),
        "mended": call("book", city="Bern", nights=2, note="any"),
        "both": [order, cancel],
        "steps": iter([order, cancel]),
    }
    project.record()
    page = review()
    for _ in cases:
        press(page, "a")
    project.run().assert_outcomes(passed=4)
    assert cases_of(project)["mended"]["expect"]["args"] == args | {"nights": 2}
    assert cases_of(project)["steps"]["steps"][0] == steps[0]


def test_each_model_has_its_own_answer(project, review):
    models = {"big": project.model(model="big"), "small": project.model(model="small")}
    project.suite([{"id": "a", "prompt": "Hi", "expect": "get_order"}], models=models)
    answers = {"big": call("search_orders"), "small": "Hello."}
    project.endpoint.script = lambda seen: answers[seen.body["model"]]
    project.record()
    page = review()
    press(page, "1")
    assert cases_of(project)["a"]["expect"] == "search_orders"
    press(page, "u")
    page.get_by_role("button", name="The answer of the model small is right").click()
    page.wait_for_selector("text=Nothing is left")
    assert cases_of(project)["a"]["expect"] == "no_tool"


def test_a_key_that_is_hit_twice_decides_one_case(project, review):
    project.suite(DRAFTS)
    page = review()
    page.clock.set_fixed_time(1000)
    press(page, "d")
    page.keyboard.press("d")
    page.get_by_role("button", name="Delete").dispatch_event("click", {"detail": 2})
    page.clock.set_fixed_time(1001)
    with page.expect_navigation():
        page.keyboard.press("c")
    assert [case.get("draft") for case in cases_of(project).values()] == [None, True]


def test_a_stray_letter_loses_nothing_that_was_typed(project, review):
    project.suite(BOOKING, catalogue=[BOOK])
    page = review()
    press(page, "e")
    page.get_by_role("textbox", name="days").fill("1")
    assert page.locator("kbd:visible").all_inner_texts() == ["Ctrl+Enter", "Esc"]
    page.get_by_label("Don't check note").check()
    page.keyboard.press("n")
    press(page, "Control+Enter")
    assert cases_of(project)["a"]["expect"]["args"] == {"city": {"$regex": "^Ber"}, "days": [1]}


def test_each_model_is_named_and_the_buttons_stay_in_sight(project, review):
    models = {"big": project.model(model="big"), "small": project.model(model="small")}
    case = {"id": "a", "prompt": "Hi", "expect": "no_tool", "reply": "Hello."}
    project.suite([case], models=models)
    answers = {"big": "Hello.", "small": call("search_orders")}
    project.endpoint.script = lambda seen: answers[seen.body["model"]]
    project.accept()
    page = review(viewport={"width": 1200, "height": 760})
    assert "A known failure with the model small:" in page.inner_text(".why")
    assert "passed before with the model big" in page.inner_text("#losses")
    assert "it lost the reply" in page.inner_text("#losses")
    box = page.locator(".choices").bounding_box()
    assert box["y"] + box["height"] < 760
