"""What the user says, and what the scripted model answers to each request, in order."""

SYSTEM = "You help the customers of a travel shop."
BILLING_SYSTEM = "You answer questions about orders."
TITLE_SYSTEM = "Write a title for this conversation."


def get_weather(city: str) -> str:
    """Tell the weather in a city."""
    return f"It is sunny in {city}."


def find_order(number: int, with_items: bool = False) -> str:
    """Look up an order by its number."""
    return f"Order {number} is paid."


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


TOOLS = [get_weather, find_order]
OSLO = ("What is the weather in Oslo?", [[call("get_weather", city="Oslo")], "Sunny."])
ORDER = call("find_order", number=4711, with_items=True)
BOTH = [call("get_weather", city="Zürich"), ORDER]
COMPLAINT = "hi, i think you charged me twice for 4711??"
QUESTION = "Check the payments of order 4711."

# A turn is a prompt and its answers. An answer is a text, a list of calls or an HTTP status.
SCENARIOS = {
    "one_call": [OSLO],
    "parallel": [("Weather in Zürich, and what is in order 4711?", [BOTH, "Sunny, and paid."])],
    "no_call": [("Thanks, that is all.", ["You are welcome."])],
    "second_turn": [OSLO, ("And in Lima?", [[call("get_weather", city="Lima")], "Sunny too."])],
    "streamed": [("Is Zürich dry, and is order 4711 paid?", [BOTH, "Yes to both."])],
    "sub_agent": [
        (
            COMPLAINT,
            ["A double charge", [call("ask_billing", question=QUESTION)], [ORDER], "Once.", "No."],
        )
    ],
    "handoff": [(COMPLAINT, ["A double charge", [call("transfer_to_billing")], [ORDER], "No."])],
    "error": [("Is it raining in Bergen?", [400])],
}
