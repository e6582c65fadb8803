"""Past a limit, input is refused clearly, in a process that may use 2 GB at most."""

import gzip
import subprocess
import sys

import pytest
from support.endpoint import Raw

from misroute.core import limits

resource = pytest.importorskip("resource")

BOMB = "- &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"- &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12)
)
DEEP_ALIASES = "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(900))
FILES = {
    "size": ("cases/shop.yaml", lambda: "#" * (limits.FILE_BYTES + 1), "limit of 32 MB"),
    "nesting": ("cases/shop.yaml", lambda: "[" * 1_000_000, "limit of 64 levels"),
    "aliases": ("cases/shop.yaml", lambda: BOMB, "with aliases expanded"),
    "nested aliases": ("cases/shop.yaml", lambda: DEEP_ALIASES, "limit of 64 levels"),
    "json nesting": ("evals/tools.json", lambda: "[" * 200 + "]" * 200, "more than 64 levels"),
    "json values": ("evals/tools.json", lambda: "[" + "[]," * 10_000_000 + "[]]", "values"),
}


def run_capped(*flags):
    def cap():
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    command = [sys.executable, "-m", "pytest", "evals", *flags]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=180)
    assert done.returncode in (1, 2)
    assert "Traceback" not in done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("limit", FILES)
def test_a_file_past_a_limit(project, limit):
    name, content, message = FILES[limit]
    project.suite("[{prompt: a, expect: no_tool}]")
    project.write(name, content().encode())
    output = run_capped()
    assert message in output
    assert name in output


@pytest.mark.parametrize("status", [200, 500])
def test_a_response_past_the_limit_even_if_compressed(project, endpoint, status):
    project.suite("[{prompt: a, expect: no_tool}]", model={"retries": 3})
    body = gzip.compress(b" " * (limits.RESPONSE_BYTES + 1))
    endpoint.script = Raw(body, status, {"content-encoding": "gzip"})
    assert "larger than the limit of 16 MB" in run_capped("--misroute=record")
    assert len(endpoint.requests) == 1
