"""Run every scenario with one SDK and framework: `record.py FOLDER SDK FRAMEWORK`."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import tracers
from collector import Collector
from frameworks import GPT
from langfuse_export import export
from scenarios import BILLING_SYSTEM, SCENARIOS, SYSTEM, TITLE_SYSTEM, TOOLS, find_order

HAND_WRITTEN = ("openai", "anthropic", "openllmetry_openai", "openllmetry_anthropic")


def application(ask, scenario, history):
    async def ask_billing(question: str) -> str:
        """Put a question to the billing team."""
        await ask(BILLING_SYSTEM, [find_order], question)
        return "It was charged once."

    async def handle(message):
        if scenario in ("sub_agent", "handoff"):
            await ask(TITLE_SYSTEM, [], f"The conversation so far: {message}")
        if scenario == "sub_agent":
            await ask(SYSTEM, [*TOOLS, ask_billing], message)
        elif scenario == "handoff":
            await ask(SYSTEM, TOOLS, message, handoff=True)
        else:
            history[:] = await ask(SYSTEM, TOOLS, message, history, scenario == "streamed")

    return handle


def vercel_application(scenario, history):
    async def handle(message):
        turn = {"scenario": scenario, "prompt": message, "history": history, "model": GPT}
        turn.update(system=SYSTEM, billing_system=BILLING_SYSTEM, title_system=TITLE_SYSTEM)
        command = ["node", Path(__file__).with_name("vercel.cjs")]
        done = subprocess.run(command, input=json.dumps(turn), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        history[:] = json.loads(done.stdout)

    return handle


def files_of(collector, sdk):
    """Return the text of each file that a user could have of the last turn, by its suffix."""
    if sdk == "litellm":
        lines = [json.dumps(payload, default=str) + "\n" for payload in collector.payloads]
        return {"jsonl": "".join(lines)}
    if sdk == "langsmith":
        return {"runs.json": json.dumps(list(collector.runs.values()), indent=1)}
    files = {"otlp.json": json.dumps({"resourceSpans": collector.resource_spans}, indent=1)}
    if sdk == "langfuse":
        files["export.json"] = json.dumps(export(collector.resource_spans), indent=1)
    return files


def save(folder, collector, sdk, scenario):
    if collector.answers:
        sys.exit(f"{scenario}: the agent stopped before the answers {collector.answers}.")
    calls = []
    for request in collector.requests:
        if isinstance(request["answer"], list):
            calls.append(request["answer"])
    prompts = [prompt for prompt, _ in SCENARIOS[scenario]]
    expected = {}
    for suffix, text in files_of(collector, sdk).items():
        (folder / f"{scenario}.{suffix}").write_text(text)
        name = f"{folder.name}/{scenario}.{suffix}"
        expected[name] = {"prompts": prompts, "calls": calls, "requests": collector.requests}
    return expected


async def record(root, sdk, framework):
    collector = Collector()
    tracers.point_at(collector.url)
    ask, traced, flush = getattr(tracers, sdk)(framework, collector)
    folder = root / f"{sdk}-{framework}"
    folder.mkdir(parents=True, exist_ok=True)
    expected = {}
    for scenario, turns in SCENARIOS.items():
        if scenario == "handoff" and framework != "openai_agents":
            continue
        handle = application(ask, scenario, [])
        # A framework opens a trace for one agent's run. Anything more needs one around it.
        if framework in HAND_WRITTEN or scenario in ("sub_agent", "handoff"):
            handle = traced(handle)
        if framework == "vercel":
            handle = vercel_application(scenario, [])
        for prompt, answers in turns:
            collector.start_turn(answers)
            try:
                await handle(prompt)
            except Exception as error:
                if "Scripted refusal" not in str(error):
                    raise
            await asyncio.to_thread(flush)
        expected.update(save(folder, collector, sdk, scenario))
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    asyncio.run(record(Path(sys.argv[1]), sys.argv[2], sys.argv[3]))
