"""An MCP server written against the protocol, over stdio or HTTP, so that it can misbehave.

As a program: mcp_server.py TOOLS.json [FAULT]. It lists two tools a page.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = 2
INSTRUCTIONS = "Look an order up before you change it."


def reply(request, tools, fault=None):
    """The answer to a request, or None for a notification."""
    if "id" not in request:
        return None
    params = request.get("params") or {}
    answer = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        info = {"serverInfo": {"name": "shop", "version": "1"}, "capabilities": {"tools": {}}}
        info["instructions"] = INSTRUCTIONS
        answer = {"result": {"protocolVersion": params["protocolVersion"], **info}}
    elif request["method"] == "tools/call":
        answer = call_tool(params["name"], params.get("arguments") or {})
    elif params.get("cursor") == "" and fault == "empty_refused":
        answer = {"error": {"code": -32602, "message": "Invalid cursor"}}
    elif params.get("cursor") == "" and fault == "empty_between":
        answer = {"result": {"tools": tools[PAGE:]}}
    elif request["method"] == "tools/list" and fault != "no_tools":
        start = int(params.get("cursor") or 0)
        answer = {"result": {"tools": tools[start : start + PAGE]}}
        if start + PAGE < len(tools) or fault in ("circle", "endless"):
            answer["result"]["nextCursor"] = "0" if fault == "circle" else str(start + PAGE)
        elif fault in ("empty_at_end", "empty_refused"):
            answer["result"]["nextCursor"] = ""
        if fault == "empty_between":
            answer["result"]["nextCursor"] = ""
    return {"jsonrpc": "2.0", "id": request["id"], **answer}


def call_tool(name, arguments):
    """Notes the call in calls.log. `do` names a misdeed, or a result in results.json."""
    with Path("calls.log").open("a") as log:
        print(json.dumps([os.getpid(), name, arguments]), file=log)
    match arguments.get("do"):
        case "die":
            sys.exit("out of memory")
        case "hang":
            time.sleep(120)
        case "refuse":
            return {"error": {"code": -32603, "message": "no database"}}
        case "garble":
            return {"result": {"content": 7}}
        case str(result):
            return {"result": json.loads(Path("results.json").read_bytes())[result]}
    return {"result": {"content": [{"type": "text", "text": f"{name} at {time.time_ns()}"}]}}


class HttpServer(ThreadingHTTPServer):
    def __init__(self, tools, token=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tools = tools
        self.token = token
        self.methods = []
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.methods.append(request["method"])
        answer = reply(request, self.server.tools)
        status = 200 if answer else 202
        if self.server.token and self.headers["authorization"] != f"Bearer {self.server.token}":
            status, answer = 401, None
        data = json.dumps(answer).encode() if answer else b""
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


def serve_stdio(file, fault=None):
    Path("server.pid").write_text(str(os.getpid()))
    print("starting with", os.environ.get("SHOP_TOKEN"), file=sys.stderr, flush=True)
    if fault == "crash":
        sys.exit("the database is locked")
    if fault == "hang":
        time.sleep(120)
    if fault == "banner":
        print("Welcome to the shop!", flush=True)
    if fault == "child":
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"])
        with Path("children.log").open("a") as log:
            print(child.pid, file=log)
    tools = json.loads(Path(file).read_bytes())
    for line in sys.stdin:
        if answer := reply(json.loads(line), tools, fault):
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve_stdio(*sys.argv[1:])
