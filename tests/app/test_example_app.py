"""The example's application works as a chat agent, without misroute."""

import os
import subprocess
import sys

from support.endpoint import call
from support.generated import ROOT


def test_the_desk_hands_off_runs_a_tool_and_answers(endpoint):
    calls = [call("transfer_to_orders"), call("get_order_by_id", order_id="A1002")]
    endpoint.script = iter([*calls, "It has shipped."])
    done = subprocess.run(
        [sys.executable, ROOT / "evals/desk.py"],
        input="Where is A1002?\n",
        env=os.environ | {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "none"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "It has shipped." in done.stdout
    last = endpoint.requests[-1]
    assert "cancel_order" in last.tools
    assert '"status": "shipped"' in last.messages[-1]["content"]
