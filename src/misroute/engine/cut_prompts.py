"""Notices a server that cut a prompt to its context and said nothing, as Ollama does."""

import threading
from collections.abc import Callable

from misroute.apis.request import Request, build_request
from misroute.core.answers import Usage
from misroute.core.errors import CaseError
from misroute.core.models import Model
from misroute.core.text import estimate_tokens
from misroute.core.trials import Setup

# The usual lengths of a context, in tokens. Half of one is another.
_BINARY_CONTEXTS = (
    1024,
    2048,
    4096,
    8192,
    16_384,
    20_480,
    32_768,
    40_960,
    65_536,
    131_072,
    262_144,
)
_ROUND_CONTEXTS = (2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000)
_CONTEXTS = _BINARY_CONTEXTS + _ROUND_CONTEXTS
_FEW_BELOW = 16  # tokens that a server leaves free
_FEW_ABOVE = 4  # Ollama keeps the first tokens, and then half of the rest
_MADE_UP = (2000, 4000)  # counts that a stand-in for a model gives to every request


class CutCheck:
    """Refuses the answer to a prompt that was cut. Safe to share between threads.

    A count may fill a context by chance, as the estimate is rough. So the server gets one prompt
    that is surely longer than that context, and only one that counts no more for it has cut.
    """

    def __init__(self) -> None:
        self._cuts: dict[tuple[Model, int], bool] = {}  # by the model and the context
        self._lock = threading.Lock()

    def check(
        self,
        setup: Setup,
        request: Request,
        usage: Usage | None,
        count_tokens: Callable[[Request], Usage | None],
    ) -> None:
        """Raises CaseError if the server has cut the request. `count_tokens` sends another."""
        if usage is None or usage.input in _MADE_UP:
            return
        context = _filled_context(usage.input, request)
        if context is None:
            return
        model = setup.model
        with self._lock:
            if (model, context) not in self._cuts:
                longer = {"role": "user", "content": "a b " * (context // 2 + 50)}
                try:
                    counted = count_tokens(build_request(setup, [longer], request.tools))
                except CaseError:  # as from a server that refuses a long prompt openly
                    counted = None
                self._cuts[model, context] = counted is not None and _fills(counted.input, context)
        if self._cuts[model, context]:
            raise CaseError(
                f"the server of {model.label} cuts every prompt to about {context:,} tokens, so "
                "the model did not see every tool. Its answer was not recorded.\n"
                "Raise the context length (for Ollama, OLLAMA_CONTEXT_LENGTH), and record again."
            )


def cut_prompt_warning(model: Model, request: Request, usage: Usage | None) -> str | None:
    """Returns a warning if the count of input tokens suggests a cut, which it doesn't prove."""
    if usage is None or not usage.input:
        return None
    size = _estimate(request)
    is_far_lower = size > 1000 and usage.input < size * 0.4
    if not is_far_lower and _filled_context(usage.input, request) is None:
        return None
    return (
        f"{model.label} counted {usage.input:,} input tokens in a request of about {size:,}. "
        "The server may have cut the prompt to its context, so the model did not see every "
        "tool. If so, raise the context length, and use --misroute=rerecord."
    )


def _estimate(request: Request) -> int:
    size = request.tools.estimated_tokens
    if "base64" not in request.identity:
        size += estimate_tokens(request.identity)
    return size


def _filled_context(counted: int, request: Request) -> int | None:
    """Returns the context that the count just fills, if the request seems longer than that."""
    if counted >= _estimate(request) * 0.85:
        return None
    for context in _CONTEXTS:
        if _fills(counted, context):
            return context
    return None


def _fills(counted: int, context: int) -> bool:
    return -_FEW_BELOW <= counted - context <= _FEW_ABOVE
