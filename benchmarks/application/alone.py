"""Gives the application every case without misroute: `alone.py function|serve CONCURRENCY`."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path


def give_prompts(call: Callable[[str], object]) -> None:
    prompts = [case["prompt"] for case in json.loads(Path("cases.json").read_bytes())]
    with ThreadPoolExecutor(int(sys.argv[2])) as pool:
        list(pool.map(call, prompts))


def through_function() -> None:
    import agent

    give_prompts(agent.answer)


def through_service() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()

    def post(prompt: str) -> None:
        connection = HTTPConnection(*address)
        connection.request("POST", "/chat", json.dumps({"message": prompt}))
        assert connection.getresponse().status == 200
        connection.close()

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    variables = os.environ | {"PORT": str(address[1])}
    with subprocess.Popen([sys.executable, "service.py"], env=variables) as service:
        try:
            while service.poll() is None and not listens():
                time.sleep(0.02)
            give_prompts(post)
        finally:
            service.kill()


{"function": through_function, "serve": through_service}[sys.argv[1]]()
