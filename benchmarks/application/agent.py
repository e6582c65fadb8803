"""An application on the openai SDK: it rewrites the prompt, and then offers its tools."""

import json
import sys
from pathlib import Path

from openai import OpenAI

TOOLS = json.loads(Path("tools.json").read_bytes())
client = OpenAI()


def ask(system: str, prompt: str, **more: object) -> str:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    answer = client.chat.completions.create(model="scripted", messages=messages, **more)
    return answer.choices[0].message.content or ""


def answer(prompt: str) -> str:
    advice = ask("Advise the agent on this request.", prompt)
    return ask(f"You are an agent. Advice: {advice}", prompt, tools=TOOLS)


if __name__ == "__main__":
    print(answer(sys.argv[1]))
