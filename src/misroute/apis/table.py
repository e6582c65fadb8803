"""The table of the APIs that misroute speaks, by the name that a suite's `api` gives."""

from misroute.apis import chat, converse, gemini, messages, responses
from misroute.apis.limits import Provider
from misroute.apis.spec import ApiSpec
from misroute.core.catalogue import Catalogue
from misroute.core.models import Model
from misroute.core.tool import Api

APIS: dict[Api, ApiSpec] = {
    "chat": chat.API,
    "responses": responses.API,
    "messages": messages.API,
    "gemini": gemini.API,
    "converse": converse.API,
}

PROVIDERS: dict[str, Provider] = {}  # by the names that `misroute lint` takes
for _api in APIS.values():
    PROVIDERS |= _api.limits.named


def provider_of_model(model: Model) -> Provider:
    """Returns the provider whose limits hold for a model."""
    own = APIS[model.settings.api]
    url = model.public_url or ""
    for api in APIS.values():
        for host, provider in api.limits.by_host.items():
            if api is not own and host in url:
                return provider
    return own.limits.of_model(model.settings.model, url)


def provider_of_shape(catalogue: Catalogue) -> Provider:
    """Returns the provider for a source on its own, going by the shape of its tools."""
    if all(tool.given_under == "input_schema" for tool in catalogue):
        return PROVIDERS["anthropic"]
    return PROVIDERS["openai"]
