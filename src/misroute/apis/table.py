"""The table of the APIs that misroute speaks, by the name that a suite's `api` gives."""

from misroute.apis import chat, converse, gemini, messages, responses
from misroute.apis.spec import ApiSpec
from misroute.core.tool import Api

APIS: dict[Api, ApiSpec] = {
    "chat": chat.API,
    "responses": responses.API,
    "messages": messages.API,
    "gemini": gemini.API,
    "converse": converse.API,
}
