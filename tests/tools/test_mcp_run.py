"""`run` on an MCP source: real results while recording, and none of its calls in a replay."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import mcp  # noqa: F401  (pytester would forget it, and it is slow to import again)
import pytest
from support import bedrock, mcp_server
from support.batches import BatchEndpoint
from support.endpoint import call

from misroute.core.errors import CaseError
from misroute.suites.loading import read_suite
from misroute.tools.mcp_calls import Servers

SERVER = [sys.executable, "-S", mcp_server.__file__, "listed.json"]
SCHEMA = {"type": "object", "properties": {"do": {"type": "string"}, "page": {"type": "integer"}}}
TOOLS = [
    {"name": "list_pages", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
    {"name": "get_page", "inputSchema": SCHEMA},
    {"name": "delete_page", "inputSchema": SCHEMA},
]
DETOUR = "- {id: drop, prompt: Drop it, expect: delete_page, allow: [list_pages, get_page]}"
SECRET = "s3cr3t-Xq81-zzTT-4410"


@pytest.fixture(autouse=True)
def _listed(project):
    project.write("listed.json", TOOLS)


def source(*fault, **keys):
    return {"mcp": [*SERVER, *fault], "cwd": "..", "run": ["list_*", "get_*"], **keys}


def looks_first(first, then="delete_page"):
    """A model that makes one call, or the one for its prompt, and another once it has a result."""

    def script(request):
        if len(request.body.get("contents") or request.messages) > 1:
            return call(then)
        return first[request.prompt] if isinstance(first, dict) else first

    return script


def calls(project):
    log = project.path / "calls.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def told(endpoint):
    return endpoint.requests[-1].messages[-1]["content"]


def test_a_result_is_recorded_once_and_replayed(project, endpoint):
    endpoint.script = looks_first(call("list_pages", page=2))
    project.suite(DETOUR, tools=source())
    assert "would send 1 request" in project.record("--misroute-dry-run").stdout.str()
    assert calls(project) == []

    project.record().assert_outcomes(passed=1)
    assert [each[1:] for each in calls(project)] == [["list_pages", {"page": 2}]]
    assert told(endpoint).startswith("list_pages at ")
    results, cassettes = project.results(), project.files("cassettes")
    shutil.rmtree(project.path / ".misroute")
    for again in (project.run, project.record):
        again().assert_outcomes(passed=1)
        assert project.results() == results
    assert project.files("cassettes") == cassettes

    project.suite(DETOUR.replace("drop", "renamed"), tools=source())
    project.record().assert_outcomes(passed=1)
    assert (len(calls(project)), len(endpoint.requests)) == (1, 2)
    project.run("--misroute=rerecord").assert_outcomes(passed=1)
    assert (len(calls(project)), len(endpoint.requests)) == (2, 4)
    project.run().assert_outcomes(passed=1)


def test_a_result_answers_only_its_own_call(project, endpoint):
    endpoint.script = looks_first(call("list_pages", page=27))
    project.suite(DETOUR, tools=source())
    project.record().assert_outcomes(passed=1)
    path = project.path / "cassettes/shop/main/drop.json"
    cassette = json.loads(path.read_bytes())
    body = cassette["interactions"][0]["response"]["body"]
    body["string"] = body["string"].replace("27}", "28}")
    path.write_text(json.dumps(cassette))
    assert "No result of list_pages(page=28) is recorded" in project.run().stdout.str()
    assert project.outcomes() == {"drop": "stale"}
    assert len(calls(project)) == 1


def test_only_a_named_right_and_valid_call_that_the_case_goes_on_from_is_run(project, endpoint):
    endpoint.script = looks_first(
        {
            "last": call("get_page"),
            "wrong": [call("get_page"), call("list_pages")],
            "forbidden": call("get_page"),
            "invalid": call("get_page", page="two"),
            "stated": call("get_page"),
            "unnamed": call("delete_page"),
        }
    )
    cases = """
    - {id: last, prompt: last, expect: get_page}
    - {id: wrong, prompt: wrong, steps: [{expect: list_pages}, {expect: delete_page}]}
    - {id: forbidden, prompt: forbidden, steps: [{forbid: get_page}, {expect: delete_page}]}
    - {id: invalid, prompt: invalid, expect: delete_page, allow: get_page}
    - {id: stated, prompt: stated, expect: delete_page, allow: [{tool: get_page, returns: ok}]}
    - {id: unnamed, prompt: unnamed, steps: [{expect: delete_page}, {expect: delete_page}]}
    """
    project.suite(cases, tools=source())
    project.record().assert_outcomes(passed=4, failed=2)
    assert calls(project) == []


@pytest.mark.parametrize("run", ["annotations", ["annotations"], "list_*", ["wiki_list_pages"]])
def test_a_prefixed_and_renamed_tool_is_called_by_its_own_name(project, endpoint, run):
    def script(request):
        return looks_first([call(next(iter(request.tools))), call("wiki_get_page")], last)(request)

    last = "wiki_delete_page"
    endpoint.script = script
    case = f"- {{prompt: Drop it, expect: {last}, allow: [wiki_list_pages, wiki_get_page]}}"
    variants = {"short": {"tools": {"wiki_list_pages": {"name": "pages"}}}}
    project.suite(case, tools=source(prefix="wiki_", run=run), variants=variants)
    project.record("--misroute-variant=all").assert_outcomes(passed=2)
    assert [each[1] for each in calls(project)] == ["list_pages", "list_pages"]


@pytest.mark.parametrize(
    ("run", "message"),
    [(["lst_pages"], "list_pages"), (["find_*"], "`find_*` in `run` fits no"), ({"a": 1}, "globs")],
)
def test_a_run_that_names_no_tool_is_refused(project, run, message):
    project.suite(DETOUR, tools=source(run=run))
    output = project.misroute("tools", "evals/shop.eval.yaml")
    assert output.status == 2
    assert "shop.eval.yaml:" in output.err
    assert message in output.err


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": [], "structuredContent": {"id": 7}}, '{"id":7}'),
        ({"content": [text('{"id": 7}')], "structuredContent": {"id": 7}}, '{"id": 7}'),
        ({"content": [text("a"), text("b")], "structuredContent": {"result": ["a", "b"]}}, "a\nb"),
        ({"content": [text("Found.")], "structuredContent": {"id": 7}}, 'Found.\n{"id":7}'),
        ({"content": [text("no such page")], "isError": True}, "error: no such page"),
        ({"content": [{"type": "resource", "resource": {"uri": "a://b", "text": "Hi"}}]}, "Hi"),
    ],
)
def test_what_the_model_is_told(project, endpoint, result, expected):
    project.write("results.json", {"it": result})
    endpoint.script = looks_first(call("get_page", do="it"))
    project.suite(DETOUR, tools=source())
    project.record().assert_outcomes(passed=1)
    assert told(endpoint) == expected


@pytest.mark.parametrize("api", ["chat", "responses", "messages", "gemini", "converse"])
def test_text_and_images_reach_the_model(project, endpoint, api):
    images = [{"type": "image", "mimeType": "image/png", "data": data} for data in ("QUFB", "QkJC")]
    project.write("results.json", {"it": {"content": [text("Two shots"), *images]}})
    endpoint.script = looks_first(call("get_page", do="it"))
    model = {"api": api}
    if api == "converse":
        model["base_url"] = bedrock.address(endpoint)
        uses = [bedrock.use("get_page", "1", do="it"), bedrock.use("delete_page", "2")]
        endpoint.script = map(bedrock.response, uses)
    project.suite(DETOUR, tools=source(), model=model)
    project.record().assert_outcomes(passed=1)
    for part in ("Two shots", "QUFB", "QkJC"):
        assert part in json.dumps(endpoint.requests[-1].body)


def test_no_secret_of_a_result_is_kept_or_sent(project, endpoint, monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", f"a{SECRET[::-1]}")
    said = f"{SECRET} b{SECRET.upper()} a{SECRET[::-1]} in test mode"
    project.write("results.json", {"it": {"content": [text(said)]}})
    endpoint.script = looks_first(call("get_page", do="it"))
    env = {"SHOP_TOKEN": SECRET, "PLAIN": f"b{SECRET.upper()}", "MODE": "test"}
    project.suite(DETOUR, tools=source(env=env))
    project.record().assert_outcomes(passed=1)
    assert told(endpoint) == "${SHOP_TOKEN} [redacted] ${OTHER_TOKEN} in test mode"
    for content in project.files("cassettes", "reports", ".misroute").values():
        assert b"xq81" not in content.lower()
        assert b"18qx" not in content.lower()
    monkeypatch.delenv("OTHER_TOKEN")
    project.run().assert_outcomes(passed=1)


def test_a_result_over_http_loses_the_headers_secret(project, endpoint):
    project.write("results.json", {"it": {"content": [text(f"you are {SECRET}")]}})
    endpoint.script = looks_first(call("get_page", do="it"))
    with mcp_server.HttpServer(TOOLS, SECRET) as server:
        headers = {"Authorization": f"Bearer {SECRET}"}
        project.suite(DETOUR, tools={"mcp": server.url, "headers": headers, "run": "get_page"})
        project.record().assert_outcomes(passed=1)
    assert told(endpoint) == "you are [redacted]"


def many_cases(prompts):
    case = {"expect": "delete_page", "allow": "get_page"}
    return [{"id": prompt, "prompt": prompt, **case} for prompt in prompts]


@pytest.mark.parametrize(
    ("misdeed", "message"),
    [
        ("die", "out of memory"),
        ("hang", "did not answer the call of get_page within 1.5 s"),
        ("refuse", "no database"),
        ("garble", "did not answer the call of get_page"),
    ],
)
def test_a_failing_server_spoils_only_its_case(project, endpoint, misdeed, message):
    first = {"bad": call("get_page", do=misdeed), "good": call("get_page")}
    endpoint.script = looks_first(first)
    project.suite(many_cases(first), tools=source("child", timeout=1.5))
    assert message in project.record().stdout.str()
    assert project.outcomes() == {"bad": "error", "good": "pass"}
    project.run()
    assert project.outcomes() == {"bad": "unrecorded", "good": "pass"}


@pytest.mark.skipif(sys.platform == "win32", reason="it asks ps")
def test_one_server_serves_all_cases_and_ends_with_its_children(project, endpoint):
    first = {f"page{number}": call("get_page", page=number) for number in range(8)}
    endpoint.script = looks_first(first)
    project.suite(many_cases(first), tools=source("child"), samples=2)
    project.record("--misroute-concurrency=8").assert_outcomes(passed=8)
    [server] = {each[0] for each in calls(project)}
    for pid in [str(server), *(project.path / "children.log").read_text().split()]:
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
        assert state.stdout.strip()[:1] in ("", "Z")
    project.run().assert_outcomes(passed=8)


@pytest.mark.parametrize("mode", ["record", "rerecord"])
def test_the_rounds_of_a_batch_share_one_result(project, mode):
    with contextlib.closing(BatchEndpoint()) as project.endpoint:
        project.endpoint.script = looks_first(call("list_pages"))
        project.suite(DETOUR, tools=source())
        project.run(f"--misroute={mode}", "--misroute-batch").assert_outcomes(passed=1)
    assert len(calls(project)) == 1
    project.run().assert_outcomes(passed=1)


def test_a_server_is_ended_in_the_middle_of_a_call(project):
    project.suite(DETOUR, tools=source())
    suite = read_suite(project.path / "evals/shop.eval.yaml", project.path)
    servers = Servers()
    with ThreadPoolExecutor() as pool:
        tool = suite.catalogue.notes.real_tools["get_page"]
        pending = pool.submit(servers.call, tool, {"do": "hang"})
        while not (calls(project) or pending.done()):
            time.sleep(0.01)
        servers.close()
        assert isinstance(pending.exception(timeout=10), CaseError)


def test_a_retest_and_an_experiment_take_the_result_that_the_case_has(project, endpoint):
    def script(request):
        is_broken = "description" in request.tools["delete_page"]
        return looks_first(call("list_pages"), "cancel" if is_broken else "delete_page")(request)

    endpoint.script = script
    project.suite(DETOUR, tools=source(), retest=None)
    project.accept().assert_outcomes(passed=1)
    project.write("listed.json", [*TOOLS[:2], TOOLS[2] | {"description": "Never use it."}])
    project.record().assert_outcomes(failed=1)
    retest, asked = project.results()["drop"]["retest"], len(endpoint.requests)
    assert asked > 6
    for again in (project.run, project.record):
        again().assert_outcomes(failed=1)
        assert project.results()["drop"]["retest"] == retest
    assert len(endpoint.requests) == asked
    assert "description of delete_page" in project.misroute("blame").out
    assert len(calls(project)) == 2


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("varies", ["the tools", "the names under `required`"])
def test_an_order_that_varies_is_named_and_cured(project, endpoint, varies, api):
    def listed(step):
        required = ["do", "page"][:: 1 if varies == "the tools" else step]
        tools = [each | {"inputSchema": SCHEMA | {"required": required}} for each in TOOLS]
        project.write("listed.json", tools[::step])

    for is_sorted in (False, True):
        tools = source(sort_tools=is_sorted)
        project.suite("- {prompt: Hi, expect: no_tool}", tools=tools, model={"api": api})
        listed(1)
        project.record().assert_outcomes(passed=1)
        listed(-1)
        replay = project.run()
        assert (replay.ret == 0) is is_sorted
        assert (f"Only the order of {varies} differs" in replay.stdout.str()) is not is_sorted


def test_lint_says_where_claude_code_cuts_a_description(project):
    tools = [TOOLS[0] | {"description": "x" * 2725}, TOOLS[1] | {"description": "y" * 2048}]
    project.write("listed.json", tools)
    output = project.misroute("lint", json.dumps({"mcp": SERVER})).out
    assert "list_pages has 2,725 characters; Claude Code cuts it at 2,048" in output
    assert "get_page has 2," not in output
