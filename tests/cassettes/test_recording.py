import json
import time
from urllib.request import urlopen

import pytest
import vcr
from support.endpoint import Raw, call
from support.project import shop_tools

CASES = """
    - {id: order, prompt: Look up A1, expect: get_order}
    - {id: stock, prompt: Stock of B2?, expect: get_inventory}
    - {id: sum, prompt: What is 1+1?, expect: no_tool}
"""


@pytest.fixture(autouse=True)
def _shop(project, endpoint):
    project.suite(CASES, system="Be helpful.")
    endpoint.script = {
        "Look up A1": call("get_order", order_id="A1"),
        "Stock of B2?": call("get_inventory", product_id="B2"),
    }


def test_replay_asks_nothing_and_gives_the_same_report(project, endpoint):
    project.record().assert_outcomes(passed=3)
    recorded = project.report()
    project.run().assert_outcomes(passed=3)
    assert len(endpoint.requests) == 3
    assert project.report() == recorded


def test_unrecorded_cases_fail_and_name_the_command(project, endpoint):
    result = project.run()
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(["*Run: pytest evals --misroute=record"])
    assert set(project.outcomes().values()) == {"unrecorded"}
    assert not endpoint.requests


def test_recording_again_sends_nothing_and_changes_no_byte(project, endpoint):
    project.accept()
    before = project.files("cassettes", "reports")
    project.accept().assert_outcomes(passed=3)
    assert len(endpoint.requests) == 3
    assert project.files("cassettes", "reports") == before


@pytest.mark.parametrize("ci", ["", "true"])
def test_one_changed_character_is_stale_and_shown_once(project, monkeypatch, ci):
    project.accept()
    monkeypatch.setenv("CI", ci)
    tools = shop_tools()
    tools[1]["description"] = "Get one order by its ID."
    project.suite(catalogue=tools, system="Be helpful.")
    result = project.run()
    result.assert_outcomes(failed=3)
    assert result.stdout.str().count("now       Get one order by its ID.") == 1
    result.stdout.fnmatch_lines(["*description of get_order", "2 more cases failed for the same*"])
    assert project.results()["sum"]["passed"] is None


def test_a_long_text_shows_only_what_changed_and_cases_that_share_it_are_folded(project):
    def write(word):
        cases = []
        for name in ("Ann", "Bob"):
            system = f"{'Far off. ' * 50}Be {word} to {name}. {'Far off. ' * 50}"
            cases.append({"prompt": name, "expect": "no_tool", "system": system})
        project.suite(cases)

    write("kind")
    project.record()
    write("rude")
    result = project.run()
    result.stdout.fnmatch_lines(["*before    …*Be kind to*…", "*now       …*Be rude to*…"])
    result.stdout.fnmatch_lines(["1 more case failed for the same reason*"])
    assert result.stdout.str().count("Far off.") < 20


def _reordered():
    tools = shop_tools()
    schema = tools[2]["parameters"]
    schema["properties"] = dict(reversed(schema["properties"].items()))
    return tools


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"system": "Be brief."}, "before Be helpful. now Be brief."),
        ({"model": {"model": "other"}}, "before scripted now other"),
        ({"model": {"params": {"temperature": 0}}}, "added temperature: 0"),
        ({"model": {"api": "responses"}}, "before chat now responses"),
        ({"catalogue": shop_tools()[::-1]}, "order of the tools"),
        ({"catalogue": shop_tools()[:3]}, "the removal of the tool cancel_order"),
        ({"catalogue": _reordered()}, "the order of the keys in parameters.properties"),
        ({"cases": CASES.replace("1+1", "1+2")}, "1+1? now user: What is 1+2?"),
    ],
)
def test_a_stale_case_shows_what_changed(project, change, shown):
    project.record()
    project.suite(**{"system": "Be helpful.", **change})
    assert shown in " ".join(project.run().stdout.str().split())
    assert project.outcomes()["sum"] == "stale"


def test_record_asks_only_for_what_is_stale(project, endpoint):
    project.record()
    project.write("cases/shop.yaml", CASES.replace("1+1", "1+2"))
    project.record().assert_outcomes(passed=3)
    assert endpoint.prompts[3:] == ["What is 1+2?"]
    assert (
        len(json.loads(project.files("cassettes")["cassettes/shop/main/sum.json"])["interactions"])
        == 1
    )


def test_another_server_is_stale_and_is_asked(project, endpoint):
    project.record()
    project.suite(system="Be helpful.", model={"base_url": f"{endpoint.url}/other"})
    result = project.run()
    assert set(project.outcomes().values()) == {"stale"}
    result.stdout.fnmatch_lines(["*base_url names another server", "*recorded at *, now */other"])
    project.record().assert_outcomes(passed=3)
    assert len(endpoint.requests) == 6
    project.run().assert_outcomes(passed=3)


@pytest.mark.parametrize(
    ("api", "recorded", "written", "outcome"),
    [
        ("chat", "https://a.example/v1", "HTTPS://A.Example:443/v1/", "pass"),
        ("chat", "https://a.example/v1", "https://me:new@a.example/v1?key=new", "pass"),
        ("chat", "https://a.example/v1", "https://a.example/v1/chat/completions", "pass"),
        ("chat", "http://127.0.0.1:8000/v1", "http://localhost:8000/v1", "pass"),
        ("chat", "${GATEWAY}/v1", "${GATEWAY}/v1/", "pass"),
        ("messages", "https://a.example", "https://a.example/v1", "pass"),
        ("gemini", "https://a.example", "https://a.example/v1beta/models", "pass"),
        ("chat", "http://localhost:8000/v1", "http://localhost:8001/v1", "stale"),
        ("chat", "https://a.example/models/x/v1", "https://a.example/models/y/v1", "stale"),
        ("chat", "${GATEWAY}/v1", "${OTHER}/v1", "stale"),
        ("gemini", "https://a.example", "https://b.example", "stale"),
    ],
)
def test_only_the_server_counts_and_not_its_spelling(
    project, endpoint, api, recorded, written, outcome
):
    cases = [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]
    project.suite(cases, model={"api": api})
    endpoint.script = "Hello."
    project.record()
    for name, content in project.files("cassettes").items():
        project.write(name, content.replace(endpoint.url.encode(), recorded.encode()))
    project.suite(cases, model={"api": api, "base_url": written, "headers": {"a": "b"}})
    project.run()
    assert project.outcomes() == {"hello": outcome}


def test_rerecord_asks_for_everything_and_live_touches_no_cassette(project, endpoint):
    project.record()
    before = project.files("cassettes")
    endpoint.script = "No."
    project.run("--misroute=live").assert_outcomes(passed=1, failed=2)
    assert project.files("cassettes") == before
    project.run("--misroute=rerecord")
    project.run().assert_outcomes(passed=1, failed=2)
    assert len(endpoint.requests) == 9


def test_an_error_never_replaces_a_recording(project, endpoint):
    project.record()
    before = project.files("cassettes")
    endpoint.script = Raw({"error": {"message": "down"}}, 500)
    project.run("--misroute=rerecord").assert_outcomes(failed=3)
    assert project.files("cassettes") == before


def test_only_selected_cases_are_asked(project, endpoint):
    project.record("-k", "stock").assert_outcomes(passed=1, deselected=2)
    project.record("--collect-only")
    assert endpoint.prompts == ["Stock of B2?"]
    assert project.report()["complete"] is False


@pytest.mark.parametrize("concurrency", [1, 4])
def test_requests_run_concurrently_up_to_the_limit(project, endpoint, concurrency):
    project.suite("[{prompt: a, expect: no_tool}, {prompt: b, expect: no_tool}]", samples=3)

    def wait_for_company(request):
        deadline = time.monotonic() + 5
        while endpoint.most_at_once < concurrency and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.03)
        return "Hello."

    endpoint.script = wait_for_company
    project.record(f"--misroute-concurrency={concurrency}").assert_outcomes(passed=2)
    assert endpoint.most_at_once == concurrency


def test_stale_cases_can_be_skipped(project):
    project.record("-k", "not sum")
    result = project.run("--misroute-stale=skip", "-rs")
    result.assert_outcomes(passed=2, skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED*cases/shop.yaml:3: unrecorded*"])


def test_the_catalogue_is_stored_once_and_plain_vcrpy_plays_a_cassette(project, endpoint):
    project.record()
    files = project.files("cassettes")
    assert sum(b"Cancel one order." in content for content in files.values()) == 1
    path = project.path / "cassettes/shop/main/order.json"
    with vcr.use_cassette(path, serializer="json", record_mode="none") as cassette:
        assert b"Look up A1" in cassette.requests[0].body
        assert list(cassette.responses[0]["headers"]) == ["content-type"]
        endpoint.requests.clear()
        with urlopen(cassette.requests[0].uri, data=b"{}") as response:
            [choice] = json.load(response)["choices"]
    assert choice["message"]["tool_calls"][0]["function"]["name"] == "get_order"
    assert not endpoint.requests


@pytest.mark.parametrize(
    "damage", [b"", b"{", b"[]", b'{"interactions": [{}]}', b"\xff\xfe\x00", b"<<<<<<< HEAD\n{}"]
)
def test_a_damaged_cassette_is_named_and_record_replaces_it_alone(project, endpoint, damage):
    project.record()
    project.write("cassettes/shop/main/sum.json", damage)
    result = project.run("--misroute-stale=skip")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*cassettes/shop/main/sum.json is damaged*"])
    project.record().assert_outcomes(passed=3)
    assert len(endpoint.requests) == 4


def test_cassettes_replay_after_a_checkout_with_crlf(project):
    project.accept()
    for name, content in project.files("cassettes", "reports", "cases", "evals").items():
        project.write(name, content.replace(b"\n", b"\r\n"))
    project.run().assert_outcomes(passed=3)


def test_record_restores_a_lost_catalogue_without_asking(project, endpoint):
    project.record()
    before = project.files("cassettes")
    next((project.path / "cassettes/_catalogues").iterdir()).unlink()
    project.run().assert_outcomes(passed=3)
    project.record()
    assert project.files("cassettes") == before
    assert len(endpoint.requests) == 3


def test_any_id_gets_a_safe_and_distinct_file(project):
    ids = [
        "a",
        "A",
        "../../x",
        "con",
        "a/b",
        "a\\b",
        "a b",
        "a.",
        "é",
        "e\u0301",
        "订单",
        "x" * 400,
    ]
    project.suite([{"id": each, "prompt": "hi", "expect": "no_tool"} for each in ids])
    project.record().assert_outcomes(passed=len(ids))
    names = [path.name for path in (project.path / "cassettes/shop/main").iterdir()]
    assert len({name.lower() for name in names}) == len(ids)
    assert {"订单.json", "a.json"} <= set(names)
    assert "con.json" not in names
    assert all(len(name) < 70 and not set(name) & set('\\/:*?"<>| ') for name in names)


def test_prune_deletes_only_what_nothing_declares(project):
    variants = {"terse": {"system": "Be brief."}}
    project.suite(variants=variants, catalogue=shop_tools()[:2])
    project.record()
    project.suite(variants=variants)
    project.record("--misroute-variant=all")
    project.write("cassettes/test_api/other/theirs.json", {"interactions": [], "version": 1})
    project.write("cases/shop.yaml", CASES.replace("id: sum", "id: addition"))
    recorded = project.record("--misroute-variant=all")
    recorded.stdout.fnmatch_lines(["2 unused cassettes*--misroute-prune*"])
    project.run("--misroute-prune", "-k", "order").stdout.fnmatch_lines(["Pruned 2 cassettes."])
    names = set(project.files("cassettes"))
    assert not any("sum" in name for name in names)
    assert {"cassettes/shop/main+terse/stock.json", "cassettes/test_api/other/theirs.json"} <= names
    assert sum("_catalogues" in name for name in names) == 1


def test_prune_spares_a_suite_that_was_not_run_and_takes_one_that_is_gone(project):
    suite = {"models": {"main": project.model()}, "cases": [{"prompt": "hi", "expect": "no_tool"}]}
    other = project.write("elsewhere/other.eval.yaml", suite)
    project.record("elsewhere")
    project.run("--misroute-prune")
    assert (project.path / "cassettes/other/main/hi.json").exists()
    assert project.report()["complete"] is False
    other.unlink()
    project.run("--misroute-prune")
    assert not (project.path / "cassettes/other").exists()


def test_folders_and_the_report_can_be_moved(project):
    project.write("pytest.ini", "[pytest]\nmisroute_cassettes = a/b\nmisroute_reports = c\n")
    project.accept("--misroute-report=out/run.json")
    assert {"a/b/shop/main/sum.json", "c/baseline.json", "out/run.json"} <= set(
        project.files("a", "c", "out")
    )
    assert not (project.path / "c/latest.json").exists()


def test_dry_run_counts_requests_and_cost_and_leaves_no_trace(project, endpoint):
    project.suite(samples=2, model={"price": {"input": 1000, "output": 0}})
    project.record("-k", "sum")
    before = project.files("cassettes", "reports")
    result = project.accept("--misroute-dry-run")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*4 requests; estimated: * tokens in, 40 out, $0.*"])
    project.run("--misroute=rerecord", "--misroute-dry-run").stdout.fnmatch_lines(["*6 requests;*"])
    assert len(endpoint.requests) == 2
    assert project.files("cassettes", "reports") == before


def test_a_suite_in_a_build_folder_or_behind_a_link_is_not_taken_for_gone(project, tmp_path):
    suite = {"models": {"main": project.model()}, "cases": [{"prompt": "hi", "expect": "no_tool"}]}
    (project.path / "linked").symlink_to(tmp_path, target_is_directory=True)
    paths = [project.write(name, suite) for name in ("build/a.eval.yaml", "linked/b.eval.yaml")]
    project.accept(*paths).assert_outcomes(passed=5)
    before = project.files("cassettes"), project.report("baseline")
    project.accept("--misroute-prune").assert_outcomes(passed=3)
    assert (project.files("cassettes"), project.report("baseline")) == before


def test_nothing_is_written_while_an_uncollected_suite_has_the_same_name(project, endpoint):
    project.write("billing/shop.eval.yaml", "{}")
    project.record().stderr.fnmatch_lines(
        ["*billing/shop.eval.yaml: a second suite is named shop*"]
    )
    assert not endpoint.requests


def test_a_skipped_case_is_not_asked(project, endpoint):
    project.write(
        "conftest.py", "def pytest_collection_modifyitems(items): items[0].add_marker('skip')"
    )
    project.record().assert_outcomes(passed=2, skipped=1)
    assert len(endpoint.requests) == 2


def test_without_an_ini_file_a_missing_cassettes_folder_is_explained(project):
    (project.path / "pytest.ini").unlink()
    project.run().stdout.fnmatch_lines(
        ["There is no cassettes/.*", "*put an empty pytest.ini there*"]
    )
