"""How a case is played: its dialogue, its threads, and what a replay reads."""

import threading
from collections import Counter

from support.apps import TRIAGE, write_app
from support.endpoint import call

import misroute
from misroute.cassettes import cassette
from misroute.engine.pool import Pool

CASES = [{"id": name, "prompt": name, "expect": "no_tool"} for name in "abc"]


def test_after_a_hidden_handoff_the_agent_gets_the_last_message(project, endpoint):
    steps = [
        {"expect": "no_tool"},
        {"user": "Refund me", "expect": "transfer_to_billing"},
        {"expect": "refund"},
    ]
    hiding = TRIAGE.replace('answered(said, "Billing has taken over.")', "[]")
    write_app(project, hiding, [{"prompt": "Hi", "steps": steps}], handoffs=["transfer_to_*"])
    endpoint.script = iter(["Hello.", call("transfer_to_billing"), call("refund")])
    project.record().assert_outcomes(passed=1)
    texts = [message["content"] for message in endpoint.requests[-1].messages]
    assert texts == ["You handle refunds.", "Refund me"]


def test_the_samples_of_all_cases_share_one_limit(project, endpoint):
    four = threading.Barrier(4, timeout=30)  # more than one case has, and fewer than all have

    def answer(request):
        four.wait()
        return "Hello."

    project.suite([*CASES, {"prompt": "d", "expect": "no_tool"}], samples=3)
    endpoint.script = answer
    assert misroute.evaluate(mode="live", concurrency=4).ok
    assert (len(endpoint.requests), endpoint.most_at_once) == (12, 4)


def test_a_task_may_wait_for_tasks_of_its_own():
    pool = Pool(1)

    def total(numbers):
        return sum(pool.map(abs, numbers))

    assert pool.submit(total, [-1, -2]).result(timeout=30) == 3


def test_a_replay_starts_no_thread_and_reads_each_cassette_once(project, monkeypatch):
    project.suite(CASES, samples=2)
    project.record()
    reads = Counter()

    def counting_open(path, mode):
        reads[path] += 1
        return open(path, mode)

    monkeypatch.setattr(cassette, "open", counting_open, raising=False)
    monkeypatch.delattr(Pool, "submit")
    assert misroute.evaluate().ok
    assert list(reads.values()) == [1, 1, 1]
