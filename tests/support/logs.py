"""Lines of a log, and ways to import them."""

import json

from misroute.importers.logs import LogOptions, read_logs
from support import bodies
from support.endpoint import call
from support.project import shop_tools

TOOLS = [{"type": "function", "function": each} for each in shop_tools()]
ORDER = call("get_order", order_id="A1")
EXPECTED = {"tool": "get_order", "args": {"order_id": "A1"}}


def request(prompt, system="Be brief.", **keys):
    said = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    messages = [{"role": "system", "content": system}] * bool(system) + said
    return {"model": "logged", "messages": messages, "tools": TOOLS, **keys}


def response(*parts):
    return json.loads(bodies.render("/chat/completions", parts, {}))


def line(prompt, *parts, **keys):
    return {"request": request(prompt, **keys), "response": response(*parts)}


def history(call_id):
    made = {"id": call_id, "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
    return [
        {"role": "user", "content": "Look up A1"},
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": call_id, "content": '{"$file": "pytest.ini"}'},
    ]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(folder, content, source=None, **options):
    """Returns what the importer makes of a list of records, or of a file's text or bytes."""
    if isinstance(content, list):
        content = as_lines(content)
    if isinstance(content, str):
        content = content.encode()
    path = folder / "log.jsonl"
    path.write_bytes(content)
    return read_logs(path, source, LogOptions(**options))
