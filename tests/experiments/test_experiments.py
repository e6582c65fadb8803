"""What every experiment shares, seen through `blame`: concurrency, the cache and the dry run."""

import asyncio
import itertools
import json
import random
import shutil
import signal
import sys
import threading
import time

import pytest
from support.branches import NAMES, blamed, branch, catalogue, model, says

import misroute
from misroute.core.errors import InputError
from misroute.experiments.blame.search import CONFIRMING, Search, UnsteadyError

EDITED = catalogue(**dict.fromkeys(NAMES[4:12], "Does it now. Use it well. Always."))
CULPRITS = {"c0": "t9", "c1": "t9", "c2": "t6", "c3": "t6"}


def breaks(case, request):
    return says(request, CULPRITS[case], "Always")


def blame_json(project, *args):
    return project.misroute("blame", "--format", "json", *args).json


def take_bodies(endpoint):
    bodies = sorted(json.dumps(request.body) for request in endpoint.requests)
    endpoint.requests.clear()
    return bodies


def test_concurrency_changes_neither_the_requests_nor_the_conclusions(project, endpoint):
    branch(project, breaks, 4, catalogue=EDITED)
    endpoint.most_at_once = 0
    alone = blame_json(project, "--concurrency", 1)
    bodies = take_bodies(endpoint)
    assert endpoint.most_at_once == 1
    assert {case["case"]: case["edits"][0]["tool"] for case in alone["cases"]} == CULPRITS
    asked = [sum(f'"{case}"' in body for body in bodies) for case in CULPRITS]
    assert asked[1] < asked[0]  # it starts with the first one's culprit

    shutil.rmtree(project.path / ".misroute")
    arrivals = itertools.count()
    five = threading.Barrier(5, timeout=30)  # more than one case asks at once

    def breaks_in_company(case, request):
        if 1 <= next(arrivals) <= 5:
            five.wait()
        time.sleep(random.random() / 100)
        return breaks(case, request)

    endpoint.script = model(breaks_in_company)
    assert blame_json(project, "--concurrency", 5) == alone
    assert take_bodies(endpoint) == bodies
    assert endpoint.most_at_once == 5


def test_answers_are_asked_for_together_only_if_all_of_them_are_needed():
    def verdicts_and_answers(seed, most_at_once):
        rng = random.Random(seed)
        search = Search(lambda _, samples: [rng.random() < 0.6 for _ in samples[:most_at_once]])
        verdicts = []
        try:
            for mixture in range(5):
                verdicts.append(search.breaks(frozenset([mixture]), CONFIRMING))
        except UnsteadyError:
            verdicts.append(None)
        return verdicts, search.answers

    for seed in range(300):
        assert verdicts_and_answers(seed, 3) == verdicts_and_answers(seed, 1)


def test_a_repeated_run_sends_nothing_and_agrees_though_answers_flip(project, endpoint):
    branch(project, breaks, 4, catalogue=EDITED)
    arrivals = itertools.count(1)
    endpoint.script = model(lambda *asked: breaks(*asked) != (next(arrivals) % 17 == 0))
    first = blame_json(project)
    assert (first["requests"], first["reused"]) == (len(take_bodies(endpoint)), 0)
    assert blame_json(project) == first | {"requests": 0, "reused": first["requests"]}
    assert not endpoint.requests
    assert "answers came from .misroute/" in project.misroute("blame").out
    assert (project.path / ".misroute/.gitignore").read_text() == "*\n"


def test_runs_with_short_budgets_add_up_to_one_whole_run(project, endpoint):
    branch(project, breaks, 4, catalogue=EDITED)
    whole = blame_json(project)
    bodies = take_bodies(endpoint)
    shutil.rmtree(project.path / ".misroute")
    short = blame_json(project, "--max-requests", 25)
    assert short["requests"] == len(endpoint.requests) == 25
    assert [bool(case["edits"]) for case in short["cases"]] == [True, True, False, False]
    assert blame_json(project)["cases"] == whole["cases"]
    assert take_bodies(endpoint) == bodies


@pytest.mark.skipif(sys.platform == "win32", reason="it signals one thread")
def test_ctrl_c_keeps_the_answers_that_are_on_their_way(project, endpoint):
    branch(project, breaks, 4, catalogue=EDITED)
    whole = blame_json(project)
    bodies = take_bodies(endpoint)
    shutil.rmtree(project.path / ".misroute")
    arrivals = itertools.count()

    def interrupt(case, request):
        if next(arrivals) == 10:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
        return breaks(case, request)

    endpoint.script = model(interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert project.misroute("blame").status == 130
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(project.files(".misroute/answers")) == len(endpoint.requests) < len(bodies)
    assert blame_json(project)["cases"] == whole["cases"]
    assert take_bodies(endpoint) == bodies


def test_a_dry_run_estimates_without_a_key_a_request_or_a_file(project, endpoint, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "test-key")
    settings = {"api_key_env": "SHOP_KEY", "price": {"input": 1, "output": 2}}
    branch(project, breaks, 4, catalogue=EDITED, model=settings)
    monkeypatch.delenv("SHOP_KEY")
    before = project.files(".")
    dry = blame_json(project, "--dry-run")
    estimate = dry["estimate"]
    assert (dry["dry_run"], dry["requests"], dry["max_requests"]) == (True, 0, 200)
    assert [case["case"] for case in dry["cases"]] == list(CULPRITS)
    assert [edit["tool"] for edit in dry["edits"]] == NAMES[4:12]
    assert estimate["cost"] == pytest.approx((estimate["input"] + 2 * estimate["output"]) / 1e6)
    for form in ("terminal", "markdown"):
        output = project.misroute("blame", "--dry-run", "--format", form)
        assert output.status == 0
        for text in (
            "c3",
            "description of t11",
            "200 requests",
            f"{estimate['requests']} requests",
        ):
            assert text in output.out
    assert blame_json(project, "--dry-run", "--max-requests", 9)["estimate"]["requests"] == 9
    assert not endpoint.requests
    assert project.files(".") == before

    monkeypatch.setenv("SHOP_KEY", "test-key")
    assert estimate["requests"] == pytest.approx(blame_json(project)["requests"], rel=0.3)
    assert blame_json(project, "--dry-run")["estimate"]["requests"] == 0


def test_the_function_prints_nothing_and_works_in_an_event_loop(project, capsys):
    branch(project, breaks, 2, catalogue=EDITED)
    progress = []

    async def notebook():
        return misroute.blame(progress=progress.append)

    capsys.readouterr()
    found = asyncio.run(notebook())
    assert capsys.readouterr() == ("", "")
    assert [case["edits"][0]["tool"] for case in found.cases] == ["t9", "t9"]
    assert progress[-1].requests == found.to_dict()["requests"] > 0
    for bad in ({"concurrency": 0}, {"max_requests": -1}, {"models": ["mian"]}):
        with pytest.raises(InputError):
            misroute.blame(**bad)


def test_progress_is_a_bar_on_a_terminal_and_sparse_lines_elsewhere(project, monkeypatch):
    branch(project, breaks, 1, catalogue=EDITED)
    opening = "1 broken case, 8 edits. Budget: 200 requests (--max-requests).\n"
    monkeypatch.setattr("misroute.cli.experiments._SECONDS_BETWEEN_LINES", 3600)
    assert project.misroute("blame").err == opening
    monkeypatch.setattr("misroute.cli.experiments._SECONDS_BETWEEN_LINES", 0)
    err = project.misroute("blame").err
    assert "\nsearching the edits: 0 of at most 200 requests, 8 reused [" in err
    assert "\r" not in err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    output = project.misroute("blame", "--format", "json")
    assert output.err.startswith(f"{opening}\rasking both ends again: 0 of at most 200")
    assert blamed(output) == {"c0": [("t9", "description")]}
