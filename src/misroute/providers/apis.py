"""The table of the APIs that misroute speaks, by the name that a suite's `api` gives."""

from misroute.core.tool import Api
from misroute.providers import chat, converse, gemini, messages, responses
from misroute.providers.spec import ApiSpec

APIS: dict[Api, ApiSpec] = {
    "chat": chat.API,
    "responses": responses.API,
    "messages": messages.API,
    "gemini": gemini.API,
    "converse": converse.API,
}
