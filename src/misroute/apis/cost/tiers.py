"""The service tier that a request asks for or a response names. It sets the price."""

from misroute.apis import wire
from misroute.core.jsontext import JsonObject

FLEX_SECONDS = 900.0  # for one attempt, as such a request may wait in a queue
_STANDARD = ("auto", "default", "standard", "standard_only", "on_demand", "unspecified")


def tier_of(*bodies: JsonObject) -> str:
    """Returns the tier in the first body that names one, or "" for the standard one."""
    for body in bodies:
        for holder in (body, wire.as_object(body.get("usage"))):
            named = holder.get("service_tier") or holder.get("serviceTier")
            if tier := wire.as_text(wire.as_object(named).get("type", named)).lower():
                return "" if tier in _STANDARD else tier[:20]
    return ""
