"""The HTML pages in a real browser. One page serves every test, as it is slow to open."""

import shutil
from itertools import count

import pytest
from support.pages import is_on_screen, listed, too_wide
from support.project import tool
from support.reports import report, result, write_flips, write_hostile_sides

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        opened = browser.new_page(offline=True)
        opened.set_default_timeout(120_000)
        yield opened
        browser.close()


@pytest.fixture
def show(page, project):
    """Opens a command's page. It must load nothing else, and raise no error."""
    requests, errors, files = set(), [], set()
    listeners = {
        "request": lambda request: requests.add(request.url),
        "pageerror": lambda error: errors.append(error),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    numbers = count()

    def show(command, address="", size=DESKTOP):
        path = project.path / f"page{next(numbers)}.html"
        assert project.misroute(command, "--format", "html", "--output", path).status == 0
        files.add(path.as_uri())
        page.set_viewport_size(size)
        page.goto(path.as_uri() + address)

    yield show
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert (requests, errors) == (files, [])


def write_release(project, models=("main",), name="get_order"):
    """An edit breaks 12 of 30 cases for each model. Three others took the same way before."""

    def case(number, model, side, is_right):
        got = name if is_right else "lookup"
        turn = {"calls": [{"name": got, "arguments": {}}], "routes": [[name, got]]}
        outcome = "pass" if is_right else "wrong_tool"
        fields = {
            "samples": [{"outcome": outcome, "steps": [turn]}],
            "prompt": f"Where is order {number}?",
            "expected": [name],
            "expected_tools": [name],
            "configuration": side + model,
        }
        return result(f"c{number:02}", outcome, model=model, **fields)

    for side, text, failing in (("baseline", "one order", 3), ("latest", "data", 15)):
        results, configurations = [], {}
        for model in models:
            results += [case(number, model, side, number >= failing) for number in range(30)]
            tools = [tool(name, f"Get {text}."), tool("lookup")]
            settings = {"model": f"{model}-7b"}
            configurations[side + model] = {"tools": tools, "system": None, "model": settings}
        project.write(f"reports/{side}.json", report(results, configurations=configurations))


def address(page):
    return page.evaluate("location.hash")


def test_the_table_filters_and_searches_10000_cases(project, page, show):
    write_flips(project, 10_000, 80, 3)
    show("diff")
    assert len(listed(page)) == 50
    assert page.locator("*").count() < 3000
    page.select_option("select[name=change]", "broken")
    assert page.inner_text("output").startswith("80 of 10,000 cases")
    page.click("#cases button")
    assert listed(page) == [f"c{n:05}" for n in range(80)]
    assert page.is_hidden("#cases button")
    page.fill("input", "C0999 lookup")
    assert listed(page) == []
    page.select_option("select[name=change]", "")
    assert listed(page) == ["c09997", "c09998", "c09999"]


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_has_the_verdict_the_edit_and_a_broken_case(project, page, show, size):
    write_release(project)
    show("diff", size=size)
    assert page.inner_text("h1").startswith("Worse: 12 of")
    for part in ("h1", "del:text('one order')", "ins:text('data')", "a:has-text('c03')"):
        assert is_on_screen(page.locator(part)), part


def test_picking_a_model_changes_the_headline_and_the_broken_cases(project, page, show):
    write_release(project, ["main", "cheap"])
    latest = project.report("latest")
    steady = [each for each in project.report("baseline")["results"] if each["model"] == "cheap"]
    latest["results"][30:] = [each | {"configuration": "latestcheap"} for each in steady]
    project.write("reports/latest.json", latest)
    show("diff")
    seen = []
    for model in ("shop[cheap]", "shop[main]", ""):
        page.select_option("select[name=model]", model)
        seen.append((page.inner_text("h1"), page.locator("h3 a:has-text('c03'):visible").count()))
    worse = ("Worse: 12 of 30 cases broke", 1)
    assert seen == [("No worse: 0 of 30 cases broke", 0), worse, worse]


def test_an_edit_that_broke_nothing_is_in_view_too(project, page, show):
    write_release(project)
    unchanged = project.report("latest")["configurations"]["latestmain"]
    project.write(
        "reports/latest.json",
        project.report("baseline") | {"configurations": {"baselinemain": unchanged}},
    )
    show("diff", size=PHONE)
    assert is_on_screen(page.locator("ins:text('data')"))


def test_filters_and_cases_have_addresses_and_back_undoes_each(project, page, show):
    write_release(project, ["main", "cheap"])
    show("diff")
    page.select_option("select[name=model]", "shop[cheap]")
    page.select_option("select[name=change]", "broken")
    page.locator("input").press_sequentially("c1")
    page.click("#cases a:text('c12')")
    shared = address(page)
    assert shared == "#model=shop%5Bcheap%5D&change=broken&q=c1&case=c12&of=shop%5Bcheap%5D"

    def state():
        controls = page.locator("select[name=model], select[name=change], input")
        values = controls.evaluate_all("all => all.map((each) => each.value)")
        return page.is_visible("dialog"), values, len(listed(page))

    earlier = []
    for _ in range(4):
        page.go_back()
        earlier.append(state())
    assert earlier == [
        (False, ["shop[cheap]", "c1", "broken"], 5),
        (False, ["shop[cheap]", "", "broken"], 12),
        (False, ["shop[cheap]", "", ""], 30),
        (False, ["", "", ""], 50),
    ]
    show("diff", shared)
    assert state() == (True, ["shop[cheap]", "c1", "broken"], 5)
    assert "Where is order 12?" in page.inner_text("dialog")
    assert page.locator("dialog h3").count() == 1

    show("diff", "#change=typo&case=%E0%A4%A")
    assert state() == (True, ["", "", "typo"], 0)
    assert "no such case" in page.inner_text("dialog")


@pytest.mark.parametrize(("command", "first"), [("report", 0), ("diff", 3)])
def test_a_cell_agrees_with_its_sentence_and_leads_to_its_cases(
    project, page, show, command, first
):
    write_release(project)
    show(command, "#q=nothing")
    cases = [f"c{number:02}" for number in range(first, 15)]
    assert page.is_visible(f"li a:has-text('{len(cases)} cases: called lookup instead of')")
    assert page.inner_text(".heat .wrong") == str(len(cases))
    page.click(".heat .wrong a")
    assert listed(page) == cases
    assert is_on_screen(page.locator("output:text('expected get_order, got lookup')"))
    page.click("#clear")
    assert len(listed(page)) == 30


def test_a_report_of_many_models_is_short_until_one_is_picked(project, page, show):
    write_release(project, [f"m{number}" for number in range(20)])
    show("report")
    assert page.locator("#cases").bounding_box()["y"] < 2500
    assert page.locator(".heat:visible").count() == 0
    page.select_option("select[name=model]", label="shop[m7] · m7-7b")
    assert page.locator("#summary tbody tr:visible").all_inner_texts()[0].split()[:2] == [
        "shop[m7]",
        "m7-7b",
    ]
    assert page.locator("#summary tbody tr:visible, .heat:visible").count() == 2
    page.click("nav a:text('Tokens and cost')")
    assert address(page) == "#model=shop%5Bm7%5D&at=tokens-and-cost"
    assert is_on_screen(page.locator("#tokens-and-cost td:text('unknown'):visible"))


def test_a_report_opens_on_its_models_and_confusions_and_back_keeps_folds(project, page, show):
    write_release(project, ["a", "b", "c"])
    latest = project.report("latest")
    latest["results"] = [r for r in latest["results"] if (r["model"], r["case"]) != ("a", "c00")]
    latest["results"] += [result("c00", model="a", variant=f"v{n}") for n in range(20)]
    project.write("reports/latest.json", latest)
    show("report")
    assert page.inner_text("option") == "all models"
    assert page.locator("#summary tbody tr").count() == 3
    links = page.locator("#commonest-confusions a")
    assert [text.split()[:3] for text in links.all_inner_texts()] == [
        ["15", "cases:", "shop[b]"],
        ["15", "cases:", "shop[c]"],
        ["14", "cases:", "shop[a]"],
    ]
    assert is_on_screen(links.last)
    assert page.locator("#by-model details:visible").count() == 0
    page.click("#variants summary")
    links.last.click()
    assert listed(page) == [f"c{number:02}" for number in range(1, 15)]
    page.go_back()
    assert page.is_visible("#variants table")
    page.click("#by-model a:has(:text-is('shop[b]'))")
    assert page.locator(".heat:visible").count() == 1


def test_a_case_opens_and_closes_by_keyboard(project, page, show):
    write_release(project)
    show("diff")
    focused = "document.activeElement.textContent"
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate(focused) == "c03":
            break
    page.keyboard.press("Enter")
    assert (page.inner_text("dialog h2"), page.evaluate(focused)) == ("c03", "Close")
    page.keyboard.press("Escape")
    assert (page.is_visible("dialog"), address(page), page.evaluate(focused)) == (False, "", "c03")
    page.go_back()
    assert page.is_visible("dialog")


@pytest.mark.parametrize("command", ["report", "diff"])
def test_nothing_is_cut_on_a_phone(project, page, show, command):
    write_release(project, ["main", "a-label-" * 6], name="get_order_" * 6)
    show(command, "#case=c03", PHONE)
    assert too_wide(page) == []
    assert page.locator(".plot svg").first.bounding_box()["width"] > 300


@pytest.mark.parametrize("command", ["report", "diff"])
def test_foreign_text_stays_text_in_light_and_dark(project, page, show, command):
    text = "\"'><img src=x onerror=evil()></title></script><!--<script>{{ 7*7 }}&q=#%"
    write_hostile_sides(project, text)
    show(command)
    page.click(".heat .wrong a")
    assert listed(page)[0] == text
    page.click("#cases tbody a")
    assert page.inner_text("dialog h2") == text
    assert page.locator("dialog article").count() >= 1
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.locator(".plot circle").count() == 2
    colours = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        style = "getComputedStyle(document.body)"
        colours |= set(page.evaluate(f"[{style}.color, {style}.backgroundColor]"))
    assert len(colours) == 4


def test_the_pages_of_mutate_and_tune_fit_a_phone(project, page, show):
    project.suite([{"id": "c", "prompt": "Hello", "expect": "no_tool"}])
    project.endpoint.script = lambda request: "Hello."
    project.accept()
    for command, title in (("mutate", "protects 0 of 4 tools"), ("tune", "Too few cases")):
        show(command, size=PHONE)
        assert title in page.inner_text("h1")
        assert page.locator("#cases, dialog").count() == 0
        assert too_wide(page) == []


@pytest.mark.parametrize("command", ["report", "diff"])
def test_a_page_of_only_drafts_lists_them(project, page, show, command):
    project.suite([{"id": "guess", "prompt": "Look up A1", "expect": "get_order", "draft": True}])
    project.accept()
    show(command)
    assert is_on_screen(page.get_by_text("guards nothing"))
    assert listed(page) == ["guess"]
