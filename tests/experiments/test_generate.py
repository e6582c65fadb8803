"""`misroute generate`, with a scripted writer."""

import asyncio
import itertools
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from support import bedrock
from support.apps import HANDED_OVER, TRIAGE, write_app
from support.endpoint import Raw, call
from support.project import tool
from support.screens import screen
from support.writer import Writer, checked_prompt, goal

import misroute

OUTPUT = "cases/shop-generated.yaml"
CASES = "- {id: order, prompt: Where is A1001?, expect: get_order}\n"


@pytest.fixture(autouse=True)
def _shop(project, endpoint):
    project.suite(CASES)
    endpoint.script = Writer()


def generate(project, *args):
    output = project.misroute("generate", "--format=json", "--concurrency=1", *args)
    assert output.status == 0, output.err
    return output.json


def written(project, name=OUTPUT):
    return yaml.safe_load((project.path / name).read_bytes())


def test_it_drafts_what_is_lacking_and_the_suite_runs_it(project, endpoint):
    writer = endpoint.script
    found = generate(project, "--per-tool=2")
    cases = written(project)
    wanted = {"get_order": 1, "get_inventory": 2, "search_orders": 2, "cancel_order": 2}
    assert Counter(case["expect"] for case in cases) == wanted | {"no_tool": 2}
    assert [case["id"] for case in cases] == [each["id"] for each in found["kept"]]
    assert all("generated" in case["tags"] and case["draft"] is True for case in cases)
    assert "model-labelled" in (project.path / OUTPUT).read_text().splitlines()[0]
    assert found["requests"] == len(endpoint.requests)
    assert not any("tools" in request.body for request in endpoint.requests)
    assert not project.files("cassettes", "reports")

    before = project.files("cases")
    assert "lacks no case" in project.misroute("generate", "--per-tool=2").out
    assert (project.files("cases"), len(endpoint.requests)) == (before, found["requests"])

    # No draft was dropped for failing: this model gets only the near misses right.
    endpoint.script = "Hello."
    project.record()
    assert Counter(each["passed"] for each in project.results().values()) == {True: 2, False: 8}
    endpoint.script = writer
    assert len(generate(project, "--per-tool=3", "--tool=get_order")["kept"]) == 1
    assert (project.path / OUTPUT).read_bytes().startswith(before[OUTPUT])


def test_poor_drafts_are_dropped_with_their_reason(project, endpoint):
    poor = {
        "where is a1001": "repeat",
        "Call get_order for B7": "names_tool",
        "Please get one order by its id, B7": "echo",
        "What became of parcel [order number]?": "placeholder",
        "I'm sorry, but I can't help with that.": "refusal",
        "我的包裹到哪里了": "language",
        "Stop parcel B7": "disagreement",
    }
    endpoint.script = Writer({"get_order": poor}, {"Stop parcel B7": "who knows"})
    found = generate(project, "--tool=get_order", "--per-tool=7")
    assert {each["prompt"]: each["why"] for each in found["dropped"]} == poor
    assert len(written(project)) == 6
    assert not poor.keys() & {case["prompt"] for case in written(project)}


@pytest.mark.parametrize("format", ["json", "markdown", "terminal"])
def test_a_draft_with_two_labels_is_kept_and_the_pair_reported(project, endpoint, format):
    prompt = "Stop parcel B7"
    endpoint.script = Writer({"get_order": [prompt]}, {prompt: "cancel_order"})
    output = project.misroute("generate", "--tool=get_order", f"--format={format}")
    disputed, agreed = written(project)
    assert (disputed["prompt"], disputed["expect"]) == (prompt, "get_order")
    assert disputed["tags"][-1] == "or:cancel_order"
    assert agreed["tags"] == ["generated"]
    if format == "json":
        pair = {"expect": "get_order", "relabelled": "cancel_order", "prompts": [prompt]}
        assert (output.json["disagreements"], output.json["dropped"]) == ([pair], [])
    else:
        assert re.search(f"get_order.*cancel_order.*{prompt}", output.out)
    assert "lacks no case" in project.misroute("generate", "--tool=get_order").out


def test_a_dry_run_of_many_tools_is_short(project):
    project.suite(CASES, catalogue=[tool("get_order"), *(tool(f"job_{n}") for n in range(113))])
    out = project.misroute("generate", "--dry-run").out
    assert "3 cases for each of job_0, job_1" in out
    assert len(out.splitlines()) < 15


def test_the_terminal_shows_what_was_kept_and_dropped(project, endpoint, snapshot):
    endpoint.script = Writer({"get_order": ["Call get_order for B7", "Has parcel B7 left yet?"]})
    assert screen(project.misroute("generate", "--tool=get_order", "--per-tool=2")) == snapshot


def test_the_label_check_is_the_same_whatever_a_draft_was_meant_for(project, endpoint):
    endpoint.script = Writer()
    generate(project, "--per-tool=1")
    checks = set()
    for request in endpoint.requests:
        if prompt := checked_prompt(request):
            checks.add(json.dumps(request.body).replace(prompt, ""))
    assert len(checks) == 1


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ('Sure!\n```json\n{"a": "Has B7 shipped yet?"}\n```', 1),
        ('<think>{"a": "no"}</think>["Has B7 shipped yet?"]', 1),
        ('{"cases": [{"prompt": "Has B7 shipped yet?", "expect": {"$python": "x.py:f"}}]}', 1),
        ('{"a": "Has B7 shi', 0),
        ('{"a": {"$python": 7}, "b": null, "c": ""}', 0),
        ("I cannot help with that.", 0),
        ("[" * 100_000, 0),
        ("", 0),
    ],
    ids=range(8),
)
def test_a_small_model_s_answers_are_survived(project, endpoint, answer, kept):
    endpoint.script = lambda request: "get_order" if checked_prompt(request) else answer
    found = generate(project, "--tool=get_order", "--per-tool=3")
    assert [each["prompt"] for each in found["kept"]] == ["Has B7 shipped yet?"] * kept
    assert found["lacking"] == {"get_order": 2 - kept}
    assert len(endpoint.requests) <= 4


def test_a_draft_is_only_ever_a_prompt(project, endpoint):
    prompts = [
        "{$python: 'evil.py:run'}",
        "null",
        "parcel B7\n  expect: no_tool\n- prompt: more",
        "!!python/object/apply:os.system ['touch ran'] # ${HOME1} \x1b[31m \u2028 \x85 end",
    ]
    endpoint.script = Writer({"get_order": prompts})
    output = project.misroute("generate", "--tool=get_order", "--per-tool=5")
    assert "\x1b" not in output.out
    endpoint.script = call("get_order", order_id="B7")
    endpoint.requests.clear()
    project.record().assert_outcomes(passed=5)
    assert set(prompts) < set(endpoint.prompts)


@pytest.mark.parametrize(
    "before",
    [
        b"# mine\n- {id: a, prompt: Hi, expect: no_tool}  # keep",
        b"\xef\xbb\xbf# mine\r\n  - id: a\r\n    prompt: Hi\r\n    expect: no_tool\r\n",
        b"---\n- id: a\n  expect: no_tool\n  prompt: |\n    Hi\n",
        b"# nothing yet\n",
        b"- {id: a, prompt: Hi, expect: no_tool}\n\n# more to come\n\n\n\n",
    ],
)
def test_it_only_appends(project, before):
    path = project.write("cases/mine.yaml", before)
    generate(project, "--tool=cancel_order", "--per-tool=2", "--output", path)
    after = path.read_bytes()
    assert after.startswith(before)
    assert (b"\r\n" in before) == (after.count(b"\n") == after.count(b"\r\n"))
    assert written(project, path)[:-2] == (yaml.safe_load(before) or [])


@pytest.mark.parametrize("before", ["[]\n", "[{id: a, prompt: Hi, expect: no_tool}]\n"])
def test_a_list_in_brackets_takes_drafts_too(project, before):
    path = project.write("cases/mine.yaml", before)
    generate(project, "--tool=cancel_order", "--per-tool=2", "--output", path)
    cases = written(project, path)
    assert cases[:-2] == yaml.safe_load(before)
    assert [case["expect"] for case in cases[-2:]] == ["cancel_order"] * 2
    assert "model-labelled" in path.read_text()


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--output=cases/open.yaml"], "can't be edited without changing something else"),
        (["--output=evals/shop.eval.yaml"], "not the name of a case file"),
        (["--tool=get_ordr"], "get_order"),
        (["--per-tool=0"], "--per-tool"),
        (["evals/none.eval.yaml"], "no suite"),
    ],
)
def test_bad_input_costs_nothing(project, endpoint, args, said):
    # Any further line would add a line break to this prompt.
    project.write("cases/open.yaml", b"- id: a\n  expect: no_tool\n  prompt: |\n    Hi")
    before = project.files("cases", "evals")
    output = project.misroute("generate", *args)
    assert (output.status, endpoint.requests) == (2, [])
    assert said in output.err
    assert project.files("cases", "evals") == before


def test_a_stopped_run_leaves_a_valid_file_and_the_next_adds_the_rest(project, endpoint):
    writer, answers = Writer(), itertools.count()
    endpoint.script = lambda request: writer(request) if next(answers) < 6 else Raw("down", 503)
    output = project.misroute("generate", "--concurrency=1")
    assert output.status == 2
    assert "could not be asked" in output.err
    assert len(written(project)) == 4
    endpoint.script = writer
    assert generate(project, "--max-requests=3")["requests"] == 3
    generate(project)
    assert len(written(project)) == 14


@pytest.mark.parametrize("bad", ["drafts", "checks"])
def test_unusable_answers_are_shown_and_asked_for_again(project, endpoint, bad):
    def script(request):
        is_check = "Which tool should" in json.dumps(request.body)
        if not is_mended and is_check == (bad == "checks"):
            return "Happy to help!"
        return '{"tool": "get_order"}' if is_check else '{"short": "Has parcel B7 left yet?"}'

    is_mended = False
    endpoint.script = script
    args = ["--tool=get_order", "--per-tool=2"]
    out = project.misroute("generate", *args).out
    assert out.startswith("Kept no case, and dropped")
    assert OUTPUT not in out
    assert re.search(r'it said +Happy to help!\n +wanted +\{"', out)
    is_mended = True
    found = generate(project, *args)
    assert (len(found["kept"]), found["dropped"]) == (1, [])
    assert found["reused"] == (bad == "checks")  # the draft, which was sound


def test_a_dry_run_sends_and_writes_nothing(project, endpoint):
    found = generate(project, "--dry-run")
    assert (endpoint.requests, project.files(".misroute")) == ([], {})
    assert not (project.path / OUTPUT).exists()
    assert found["estimate"]["requests"] == generate(project)["requests"]


@pytest.mark.parametrize("cases", [{}, {"cases": ["../cases/new/*.yaml"]}, {"cases": []}])
def test_a_suite_needs_no_case_to_start_from(project, cases):
    suite = {"tools": "tools.json", "models": {"main": project.model()}, **cases}
    project.write("evals/shop.eval.yaml", suite)
    output = project.misroute("generate", "shop", "--per-tool=1")
    assert "Kept 5 cases" in output.out
    assert ("doesn't read that file" in output.out) == (not cases.get("cases"))
    assert "lacks no case" in project.misroute("generate", "--per-tool=1").out


@pytest.mark.parametrize(
    ("api", "params"),
    [
        ("chat", {"top_p": 0.9}),
        ("responses", {"top_p": 0.9}),
        ("messages", {"top_p": 0.9}),
        ("gemini", {"generationConfig": {"topP": 0.9}}),
        ("converse", {"inferenceConfig": {"topP": 0.9}}),
    ],
)
def test_the_writer_is_any_model(project, endpoint, api, params):
    project.suite(CASES, writer=project.model(model="scribe", api=api, params=params))
    if api == "converse":
        writer = endpoint.script
        endpoint.script = lambda request: bedrock.response({"text": writer(request)})
    assert len(generate(project, "--tool=get_order")["kept"]) == 2
    [(key, value)] = params.items()
    for request in endpoint.requests:
        assert request.body.get("model") == "scribe" or "/scribe" in request.path
        assert request.body[key] == value or request.body[key]["topP"] == 0.9


def test_the_first_model_writes_without_what_only_routing_needs(project, endpoint):
    params = {"tool_choice": "required", "max_tokens": 20, "store": False}
    project.suite(CASES, model={"params": params})
    generate(project, "--tool=get_order")
    assert endpoint.requests[0].body.keys() == {
        "model",
        "messages",
        "store",
        "response_format",
        "temperature",
    }
    assert [request.body["temperature"] for request in endpoint.requests] == [0.6, 0, 0]
    project.suite(
        CASES, writer=project.model(params={"temperature": None, "response_format": None})
    )
    endpoint.script = "Hello."
    generate(project, "--tool=cancel_order")
    assert endpoint.requests[-1].body.keys() == {"model", "messages"}


def test_look_alikes_get_a_case_at_their_boundary(project, endpoint):
    alike = [tool("find_order", "Find an order by id."), tool("get_order", "Get an order by id.")]
    project.suite(CASES, catalogue=[*alike, tool("weather", "Tell the forecast.")])
    generate(project, "--per-tool=2")
    boundary = [case["expect"] for case in written(project) if "boundary" in case["tags"]]
    assert sorted(boundary) == ["find_order", "get_order"]


def test_the_language_is_that_of_the_cases_unless_one_is_named(project, endpoint):
    project.suite("- {prompt: Где мой заказ?, expect: get_order}")
    endpoint.script = Writer({"get_order": ["Where is B7?", "Когда придёт посылка B7?"]})
    found = generate(project, "--tool=get_order", "--per-tool=2")
    assert [each["prompt"] for each in found["kept"]] == ["Когда придёт посылка B7?"]
    assert "Где мой заказ?" in endpoint.requests[0].messages[0]["content"]
    assert generate(project, "--tool=cancel_order", "--language=Dutch")["kept"]
    assert "write in Dutch" in endpoint.requests[-1].messages[0]["content"]


def test_a_case_for_another_agent_s_tool_allows_the_handoff(project, endpoint):
    write_app(project, TRIAGE, [HANDED_OVER], handoffs=["transfer_to_*"])
    writer, endpoint.script = endpoint.script, iter([call("transfer_to_billing"), "Hello."])
    project.record().assert_outcomes(passed=1)
    endpoint.script = writer
    endpoint.requests.clear()
    generate(project, "--tool=refund", "--per-tool=1", "--output=evals/more.yaml")
    (case,) = written(project, "evals/more.yaml")
    assert (case["expect"], case["allow"]) == ("refund", ["transfer_to_billing"])
    assert goal(endpoint.requests[0]) == "refund"


def test_the_function_prints_nothing_and_works_in_a_loop(project, capsys):
    async def notebook():
        return misroute.generate("evals/shop.eval.yaml", tools="get_order", root=project.path)

    capsys.readouterr()
    drafts = asyncio.run(notebook())
    assert capsys.readouterr() == ("", "")
    assert (len(drafts.kept), drafts.output) == (2, project.path / OUTPUT)
    assert drafts.kept[0]["prompt"] in drafts._repr_html_()


def test_a_second_run_gets_past_the_kept_answers_that_gave_nothing(project, endpoint):
    endpoint.script = "I cannot help with that."
    for _ in range(2):
        found = generate(project, "--tool=cancel_order")
        assert (found["lacking"], found["requests"]) == ({"cancel_order": 3}, 3)
    endpoint.script = Writer()
    found = generate(project, "--tool=cancel_order")
    assert (len(found["kept"]), found["lacking"]) == (3, {})


def test_two_runs_at_once_add_each_case_once(project, endpoint):
    writer = Writer()

    def slowly(request):
        time.sleep(0.1)
        return writer(request)

    endpoint.script = slowly
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(misroute.generate, tools="cancel_order") for _ in range(2)]
    assert sorted(len(run.result().to_dict()["kept"]) for run in runs) == [0, 3]
    assert len(written(project)) == 3


def test_a_reworded_case_s_id_is_not_used_again(project, endpoint):
    first = "Scrap what I bought on Monday"
    endpoint.script = Writer({"cancel_order": [first, first]})
    generate(project, "--tool=cancel_order", "--per-tool=1")
    path = project.path / OUTPUT
    path.write_text(path.read_text().replace(first, "Stop B7, please"))
    generate(project, "--tool=cancel_order", "--per-tool=2")
    assert len({case["id"] for case in written(project)}) == 2


def test_the_file_keeps_its_permissions(project):
    path = project.write(OUTPUT, "# mine\n")
    path.chmod(0o600)
    generate(project, "--tool=cancel_order", "--per-tool=1")
    assert path.stat().st_mode & 0o777 == 0o600


def test_no_case_is_written_while_drafting_goes_on(project, endpoint):
    writer, seen = endpoint.script, []

    def script(request):
        seen.append((project.path / OUTPUT).exists())
        return writer(request)

    endpoint.script = script
    generate(project, "--per-tool=2")
    assert len(written(project)) > 1
    assert not any(seen)
