"""A scripted Chat Completions endpoint on loopback that costs almost no CPU.

    python endpoint.py CASES.json

Prints its URL. A request to `URL/<milliseconds>/...` gets its case's right answer after that delay.
One that offers no tools gets a text.
"""

import asyncio
import contextlib
import json
import re
import sys
from pathlib import Path
from typing import Any

CASE = re.compile(rb"benchmark request number (\d+)")
LENGTH = re.compile(rb"content-length: *(\d+)", re.I)


def response(index: int, case: dict[str, Any], tokens: int) -> bytes:
    message: dict[str, Any] = {"role": "assistant", "content": "No tool is needed for that."}
    if "tool" in case:
        function = {"name": case["tool"], "arguments": json.dumps(case["args"])}
        call = {"id": f"call_{index:024}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    finish = "tool_calls" if "tool" in case else "stop"
    body = {
        "id": f"chatcmpl-{index:029}",
        "object": "chat.completion",
        "created": 1787216400,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20},
    }
    data = json.dumps(body, separators=(",", ":")).encode()
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(data)}"
    return head.encode() + b"\r\n\r\n" + data


async def serve(cases: list[dict[str, Any]]) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await reader.readexactly(int(LENGTH.findall(head)[0]))
                await asyncio.sleep(int(head.split(b"/")[1]) / 1000)
                index = int(CASE.findall(body)[0])
                case = cases[index] if b'"tools"' in body else {}
                writer.write(response(index, case, len(body) // 4))
        writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0, limit=2**20)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(json.loads(Path(sys.argv[1]).read_bytes())))
