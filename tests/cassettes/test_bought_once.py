"""An answer that was paid for is found again, in `.misroute/` or in git's HEAD."""

import itertools
import json
import os
import shutil

import pytest
from support import bodies
from support.endpoint import Endpoint, Raw, call
from support.project import shop_tools

RIGHT, WRONG = call("get_order", order_id="A1"), call("search_orders")
CASES = [{"id": f"c{n}", "prompt": f"order {n}", "expect": "get_order"} for n in range(3)]


@pytest.fixture
def record(project, endpoint):
    """Records under a system prompt, and returns how many requests that took."""
    endpoint.script = RIGHT

    def record(system, *flags, cases=CASES, **keys):
        project.suite(cases, system=system, **keys)
        endpoint.requests.clear()
        record.result = project.record(*flags)
        return len(endpoint.requests)

    return record


def commit(project):
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "recorded")


def forget(project):
    shutil.rmtree(project.path / ".misroute")


def served_by(name):
    def script(request):
        return Raw(json.loads(bodies.render(request.path, [RIGHT], request.body)) | {"model": name})

    return script


def test_undoing_an_edit_asks_nothing_and_restores_the_cassettes(project, record):
    record("A")
    before = project.files("cassettes")
    assert record("B") == 3
    assert record("A") == 0
    record.result.stdout.fnmatch_lines(["Reused 3 answers from *"])
    assert project.files("cassettes") == before
    assert record("B") == 0


@pytest.mark.parametrize("in_git", [True, False])
def test_answers_that_were_bought_elsewhere_are_found(project, record, in_git):
    record("A")
    if in_git:
        commit(project)
    else:
        forget(project)
    record("B")
    if in_git:
        forget(project)
    assert record("A") == 0
    record.result.assert_outcomes(passed=3)


def test_a_replay_looks_in_neither_place(project, record):
    record("A")
    commit(project)
    record("B")
    project.suite(CASES, system="A")
    project.run().assert_outcomes(failed=3)
    assert set(project.outcomes().values()) == {"stale"}


def test_without_git_or_with_damaged_files_it_asks(project, record, monkeypatch):
    record("A")
    commit(project)
    record("B")
    for name in project.files(".misroute"):
        project.write(name, '{"a": [1, {"status": "x"}]}')
    monkeypatch.setenv("PATH", "")
    assert record("A") == 3
    record.result.assert_outcomes(passed=3)


@pytest.mark.parametrize("in_git", [True, False])
def test_only_the_same_server_answers(project, endpoint, record, monkeypatch, in_git):
    model = {"base_url": "${SERVER}", "api_key_env": "KEY"}
    monkeypatch.setenv("KEY", "made-up-key")
    monkeypatch.setenv("SERVER", endpoint.url)
    record("A", model=model)
    commit(project)
    record("B", model=model)
    written = b"".join(project.files(".misroute", "cassettes").values())
    assert b"made-up-key" not in written
    assert b"127.0.0.1" not in written
    other = Endpoint()
    try:
        other.script = RIGHT
        monkeypatch.setenv("SERVER", other.url)
        record("A", model=model)
        assert len(other.requests) == 3
    finally:
        other.close()
    monkeypatch.setenv("SERVER", endpoint.url)
    record("C", model=model)
    if in_git:
        forget(project)
    assert record("A", model=model) == 0


@pytest.mark.parametrize("by_someone_else", [True, False])
def test_an_answer_of_a_model_that_has_changed_since_is_asked(
    project, endpoint, record, by_someone_else
):
    endpoint.script = served_by("scripted-may")
    record("A")
    commit(project)
    endpoint.script = served_by("scripted-june")
    record("B")
    if by_someone_else:
        forget(project)
    assert record("A") == 3
    assert record("B") == 0


def test_what_a_rerecording_replaced_does_not_come_back(project, endpoint, record):
    record("A")
    commit(project)
    record("B")
    endpoint.script = WRONG
    assert record("A", "--misroute=rerecord") == 3
    assert record("B") == 3
    assert record("A") == 0
    assert set(project.outcomes().values()) == {"wrong_tool"}


def test_a_live_run_asks_and_leaves_nothing_to_reuse(project, endpoint, record):
    record("A")
    endpoint.script = WRONG
    assert record("A", "--misroute=live") == 3
    record("B")
    assert record("A") == 0
    assert set(project.outcomes().values()) == {"pass"}


def test_twin_labels_get_their_own_answers_back(project, endpoint, record):
    endpoint.script = itertools.cycle([RIGHT, WRONG])
    twins = {"cases": CASES[:1], "models": {"one": project.model(), "two": project.model()}}
    assert record("A", **twins) == 2
    before = project.files("cassettes")
    record("B", **twins)
    assert record("A", **twins) == 0
    assert project.files("cassettes") == before


def test_a_pruned_variant_is_accepted_without_a_request(project, record):
    variants = {"terse": {"system": "B"}}
    assert record("A", "--misroute-variant=terse", variants=variants) == 6
    record("A", "--misroute-prune")
    assert record("B") == 0


def test_what_an_experiment_tried_is_not_asked_again(project, endpoint, record):
    record("A", "--misroute-accept", cases=CASES[:1])
    endpoint.script = lambda request: WRONG if "Bad" in str(request.tools) else RIGHT
    tools = shop_tools()
    tools[1]["description"] = "Bad."
    record("B", cases=CASES[:1], catalogue=tools)
    assert project.misroute("blame", "--format", "json").json["requests"] > 0
    tried = {
        request.messages[0]["content"]
        for request in endpoint.requests[1:]
        if "Bad" in str(request.tools)
    }
    assert "A" in tried
    assert record("A", cases=CASES[:1], catalogue=tools) == 0


def test_a_retest_comes_back_whole_but_a_fix_is_confirmed_anew(project, endpoint, record):
    endpoint.script = lambda request: WRONG if request.messages[0]["content"] == "bad" else RIGHT
    keys = {"cases": CASES[:1], "retest": None}
    record("A", "--misroute-accept", **keys)
    assert record("bad", **keys) > 2
    retest = project.results()["c0"]["retest"]
    record("A", "--misroute-prune", **keys)
    assert record("bad", "--misroute-accept", **keys) == 0
    assert project.results()["c0"]["retest"] == retest

    confirming = record("A", **keys)
    assert confirming == project.results()["c0"]["retest"]["head"][1] > 0
    record("B", **keys)
    assert record("A", **keys) == confirming


def test_the_oldest_answers_go_when_there_are_too_many(project, record):
    record("A")
    old = [project.write(f".misroute/answers/{n:02x}/old.json", "{}") for n in range(256)]
    for path in old:
        with path.with_name("large.json").open("wb") as file:
            file.truncate(3_000_000)
    for path in old:
        os.utime(path, (0, 0))
    record("B")
    assert 0 < sum(not path.exists() for path in old) <= 6


@pytest.mark.parametrize("is_pruned", [True, False])
def test_old_failures_of_the_base_excuse_no_new_break(project, endpoint, record, is_pruned):
    keys = {"cases": CASES[:1], "retest": None}
    record("A", "--misroute-accept", **keys)
    endpoint.script = WRONG
    record("B", **keys)
    assert project.results()["c0"]["retest"]["verdict"] == "outside"
    assert record("B", **keys) == 0
    if is_pruned:
        record("A", "--misroute-prune", **keys)
    endpoint.script = lambda request: WRONG if request.messages[0]["content"] == "bad" else RIGHT
    record("bad", **keys)
    record.result.assert_outcomes(failed=1)
    retest = project.results()["c0"]["retest"]
    project.run().assert_outcomes(failed=1)
    assert project.results()["c0"]["retest"] == retest
