"""Notices a server that cut a prompt to its context and said nothing, as Ollama does."""

from misroute.core.answers import Usage
from misroute.core.models import Model
from misroute.core.text import estimate_tokens
from misroute.providers.request import Request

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


def cut_prompt_warning(model: Model, request: Request, usage: Usage | None) -> str | None:
    """Returns a warning if the server counted too few input tokens for the request."""
    if usage is None or not usage.input:
        return None
    size = request.tools.estimated_tokens
    if "base64" not in request.identity:
        size += estimate_tokens(request.identity)
    if size <= 1000 or not _seems_cut(usage.input, size):
        return None
    return (
        f"{model.label} counted {usage.input:,} input tokens in a request of about {size:,}. "
        "The server may have cut the prompt to its context, so the model did not see every "
        "tool. Raise the context length."
    )


def _seems_cut(counted: int, estimated: int) -> bool:
    """The estimate is rough, so a count must be far lower, or lower and just fill a context."""
    if counted < estimated * 0.4:
        return True
    if counted >= estimated * 0.85:
        return False
    return any(-_FEW_BELOW <= counted - context <= _FEW_ABOVE for context in _CONTEXTS)
