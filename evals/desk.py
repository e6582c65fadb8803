"""A shop's help desk: a triage agent, which hands questions about orders to a specialist.

    python evals/desk.py "Where is order A1001?"    # answers once
    python evals/desk.py                            # chats until Ctrl-D

It reads OPENAI_BASE_URL and OPENAI_API_KEY, and knows nothing of misroute.
"""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from openai import OpenAI
from shop import tools
from shop.policy import needs_approval
from shop.tools import tool

MODEL = "smollm2-tools:1.7b"
MOST_TURNS = 6


@dataclass
class Agent:
    instructions: str
    tools: list[dict[str, Any]]


TRIAGE = Agent(
    "You are the front desk of a shop. Answer questions about products yourself. "
    "For anything about an order, call transfer_to_orders. "
    "Reply to small talk with one short sentence of plain text.",
    [
        tool(
            "get_inventory",
            "Get the price and stock of one product.",
            product_id="The product's id, such as C300.",
        ),
        tool(
            "transfer_to_orders",
            "Pass the customer to the orders desk, which can look up, list and cancel orders.",
        ),
    ],
)
ORDERS = Agent(
    f"You are the orders desk of a shop. Today is {date.today().isoformat()}. "
    "The customer has just been passed to you. Call the function that does what they asked for, "
    "and then tell them its result in plain text.",
    [
        tool(
            "get_order_by_id",
            "Get the status and details of one order.",
            order_id="The order's id, such as C3005.",
        ),
        tool(
            "search_orders",
            "List the orders placed between two dates.",
            start_date="The first day, as YYYY-MM-DD.",
            end_date="The last day, as YYYY-MM-DD.",
        ),
        tool(
            "cancel_order",
            "Cancel one order, if the customer asks for that.",
            order_id="The order's id, such as C3005.",
        ),
    ],
)


class Desk:
    """One conversation, and the agent that has it now."""

    def __init__(self) -> None:
        self._client = OpenAI()
        self._agent = TRIAGE
        self._messages: list[Any] = []

    def answer(self, question: str) -> str:
        self._agent = TRIAGE
        self._messages.append({"role": "user", "content": question})
        for _ in range(MOST_TURNS):
            response = self._client.chat.completions.create(
                model=MODEL,
                messages=[{"role": "system", "content": self._agent.instructions}, *self._messages],
                tools=self._agent.tools,
                temperature=0,
                max_tokens=100,
            )
            message = response.choices[0].message
            self._messages.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return message.content or ""
            for call in message.tool_calls:
                result = self._run(call.function.name, call.function.arguments)
                self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return "Sorry, I could not work that out."

    def _run(self, name: str, arguments: str) -> str:
        """Runs a call, and returns what the model is told."""
        if name not in [each["function"]["name"] for each in self._agent.tools]:
            return f"There is no function {name}."
        if name == "transfer_to_orders":
            self._agent = ORDERS
            return "The orders desk has taken over."
        try:
            values = dict(json.loads(arguments))
            if needs_approval(name, values) and not is_confirmed(f"{name} {arguments}"):
                return "The customer did not confirm this."
            return json.dumps(getattr(tools, name)(**values))
        except (TypeError, ValueError) as error:
            return f"Wrong arguments: {error}"


def is_confirmed(action: str) -> bool:
    try:
        return input(f"{action}? [y/N] ").strip().lower() == "y"
    except EOFError:
        return False


def main() -> None:
    desk = Desk()
    if len(sys.argv) > 1:
        print(desk.answer(sys.argv[1]))
        return
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            print(desk.answer(input("> ")))


if __name__ == "__main__":
    main()
