"""The shop's handbook, and a search of it by words."""

from shop.router import words

PASSAGES = [
    "Returns: goods can be returned within 30 days. Answer this in plain text.",
    "Delivery: a parcel takes three working days. To see where one is, call get_order_by_id.",
    "Cancelling: to cancel or stop an order, call cancel_order. It is free of charge.",
    "Stock: prices and stock change daily, so always call get_inventory for them.",
]


def retrieve(question: str) -> str:
    """The passage that shares the most words with the question, if any does."""
    asked = words(question)
    best = max(PASSAGES, key=lambda passage: len(asked & words(passage)))
    if asked & words(best):
        return best
    return "Nothing on this."
