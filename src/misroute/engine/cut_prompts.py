"""Notices a server that cut a prompt to its context and said nothing, as Ollama does."""

from misroute.core.answers import Usage
from misroute.core.models import Model
from misroute.core.text import estimate_tokens
from misroute.providers.request import Request


def cut_prompt_warning(model: Model, request: Request, usage: Usage | None) -> str | None:
    """A warning, if the server counted far fewer input tokens than the request holds."""
    if usage is None or not usage.input:
        return None
    size = request.tools.estimated_tokens
    if "base64" not in request.identity:
        size += estimate_tokens(request.identity)
    if size <= 1000 or usage.input >= size * 0.4:
        return None
    return (
        f"{model.label} counted {usage.input:,} input tokens in a request of about {size:,}. "
        "The server may have cut the prompt to its context, so the model did not see every "
        "tool. Raise the context length."
    )
