import json
import os
import sys
from urllib.request import Request, urlopen


def ask(system, tool, more=()):
    function = {"name": tool, "description": f"Does {tool}.", "parameters": {"type": "object"}}
    body = {
        "model": "m",
        "messages": [
            {"role": "system", "content": system},
            {"role": "user", "content": sys.argv[1]},
            *more,
        ],
        "tools": [{"type": "function", "function": function}],
    }
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


said = ask("You triage.", "transfer_to_billing")
for call in said.get("tool_calls") or []:
    result = {"role": "tool", "tool_call_id": call["id"], "content": "Billing has taken over."}
    ask("You handle refunds.", "refund", [said, result])
