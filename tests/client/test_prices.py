"""What a response's tokens cost."""

import json

import pytest
from support.bodies import completion
from support.reading import answer_in

from misroute.client.prices import cost
from misroute.core.answers import Usage

PRICE = {"input": 1, "cached_input": 0.1, "cache_write": 2, "output": 10}
DETAILS = {"cached_tokens": 100, "cache_write_tokens": 600}
CLAUDE = {"model": "claude-haiku-4-5"}


def usage_of(api, **usage):
    body = completion(content="Hi.") | {"output": [], "content": [], "usage": usage}
    return answer_in(json.dumps(body), api).usage


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        ("chat", {"prompt_tokens": 1000, "prompt_tokens_details": DETAILS}),
        ("responses", {"input_tokens": 1000, "input_tokens_details": DETAILS}),
        (
            "messages",
            {
                "input_tokens": 300,
                "cache_read_input_tokens": 100,
                "cache_creation_input_tokens": 600,
            },
        ),
    ],
)
def test_cache_writes_have_their_own_price(api, usage):
    assert cost({"price": PRICE}, usage_of(api, **usage)) == pytest.approx(1510 / 1e6)


def test_the_published_price_of_a_cache_write_grows_with_its_lifetime():
    written = {"input_tokens": 0, "cache_creation_input_tokens": 1000}
    hour = {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    plain = cost(CLAUDE, usage_of("messages", input_tokens=1000))
    assert cost(CLAUDE, usage_of("messages", **written)) == pytest.approx(1.25 * plain)
    assert cost(CLAUDE, usage_of("messages", **written, **hour)) == pytest.approx(2 * plain)


def test_thinking_that_only_the_total_counts_is_output():
    counts = {"prompt_tokens": 100, "completion_tokens": 10}
    assert usage_of("chat", **counts, total_tokens=410).output == 310
    assert usage_of("chat", **counts, total_tokens=110).output == 10
    assert usage_of("chat", **counts, total_tokens=810, prompt_tokens_details=DETAILS).output == 10


@pytest.mark.parametrize(
    "host",
    ["localhost:1234", "127.0.0.1", "[::1]:80", "192.168.1.7", "ollama", "gpu.local", "${HOST}"],
)
def test_a_local_server_has_no_published_price(host):
    model = CLAUDE | {"base_url": f"http://{host}/v1"}
    assert cost(model, Usage(1000, 0, 0)) is None
    assert cost(model | {"price": PRICE}, Usage(1000, 0, 0)) == pytest.approx(0.001)


def test_a_gateway_on_the_internet_has_the_makers_price():
    model = CLAUDE | {"base_url": "https://gateway.example.com/v1"}
    assert cost(model, Usage(1000, 0, 0)) == cost(CLAUDE, Usage(1000, 0, 0)) > 0


def test_cached_tokens_have_their_published_price():
    expected = (400 * 0.15 + 600 * 0.075 + 50 * 0.6) / 1e6
    assert cost({"model": "gpt-4o-mini"}, Usage(1000, 600, 50)) == pytest.approx(expected)
