"""With many cases in one process, each request goes to the case that caused it."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.resident import make_app, play, play_all, reply, running, starts, texts

from misroute.app.launch.invocations import Ended

PROMPTS = [f"Where is order number {number}?" for number in range(6)]


def play_numbered(run, prompts, **options):
    def play_one(number):
        return play(run, prompts[number], {"number": number}, **options)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(play_one, range(len(prompts))))


@pytest.mark.parametrize(
    "sent",
    [
        "prompt",
        "json.dumps(prompt.upper())",
        "prompt.encode().hex()",
        "prompt[:9]",
        "'Example: cancel my order'",
    ],
)
def test_prompts_that_are_alike_or_altered_are_never_mixed_up(tmp_path, sent):
    code = f"""
    import random
    def answer(prompt, number):
        time.sleep(random.random() / 100)
        ask("Example: cancel my order", {sent}, str(number))
    """
    alike = ["cancel my order", "Cancel  my order!", "Please cancel my order", "hi", "Où est-il ?"]
    prompts = random.Random(7).choices([*alike, *PROMPTS], k=40)
    app = make_app(tmp_path, "function", code, ["{prompt}", "{input.number}"])
    with running(app, {"number": -1}) as run:
        numbers = [request[-1] for request in play_numbered(run, prompts)]
    assert numbers == [str(number) for number in range(40)]


def test_cases_with_one_prompt_go_in_together_if_their_id_shows(tmp_path):
    code = "def answer(prompt, session, number): ask(prompt, str(number), user=session)"
    app = make_app(tmp_path, "serve", code, ["{prompt}", "{id}", "{input.number}"])
    with running(app, {"number": -1}) as run:
        requests = play_numbered(run, ["hi"] * 4, hold=threading.Barrier(4, timeout=60).wait)
    assert requests == [["hi", str(number)] for number in range(4)]


def test_a_rewrite_ties_the_next_request_to_its_case(tmp_path):
    code = "def answer(prompt): ask(json.loads(ask(prompt, tools=False))['query'])"
    with running(make_app(tmp_path, "function", code)) as run:
        requests = play_all(
            run,
            PROMPTS,
            side=lambda prompt: f'{{"query": "status of parcel {prompt[-2]}"}}',
            hold=threading.Barrier(len(PROMPTS), timeout=60).wait,
        )
    assert requests == [[f"status of parcel {number}"] for number in range(6)]


def test_a_late_request_of_a_case_that_is_over_is_refused(tmp_path):
    code = """
    earlier = []
    def answer(prompt):
        for text in earlier:
            try: ask("Sum up: " + text, tools=False)
            except RuntimeError: pass
        earlier[:] = [prompt]
        ask(prompt)
    """
    with running(make_app(tmp_path, "function", code)) as run:
        for prompt in PROMPTS[:3]:
            with run.invoke(prompt) as invocation:
                assert texts(invocation.next(60)) == [prompt]
    assert len(starts(tmp_path)) == 1


def test_no_case_inherits_a_history_that_all_users_share(tmp_path):
    code = "history = []\ndef answer(prompt): history.append(prompt); ask(*history)"
    prompts = [*PROMPTS[:3], PROMPTS[0]]
    with running(make_app(tmp_path, "serve", code)) as run:
        assert play_all(run, prompts) == [[prompt] for prompt in prompts]


def test_an_example_that_is_also_a_prompt_is_not_taken_for_a_history(tmp_path):
    code = f"""
    def answer(prompt):
        ask(prompt, tools=False)
        ask("Example: {PROMPTS[0]}", prompt)
    """
    with running(make_app(tmp_path, "function", code)) as run:
        assert [play(run, prompt)[1] for prompt in PROMPTS] == PROMPTS
    assert len(starts(tmp_path)) <= 2


def test_a_case_stays_inside_until_its_call_returns(tmp_path):
    code = """
    def answer(prompt):
        try: ask(prompt)
        except RuntimeError: time.sleep(0.1); ask("Apologise.", tools=False)
    """
    with running(make_app(tmp_path, "function", code)) as run:
        for prompt in PROMPTS[:3]:
            with run.invoke(prompt) as invocation:
                assert texts(invocation.next(60)) == [prompt]
        with run.invoke(PROMPTS[0]) as invocation:
            reply(invocation.next(60), "Here.")
            assert invocation.next(60) == Ended(True, False, "returned")
