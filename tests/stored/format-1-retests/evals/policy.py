def is_order(value):
    return value.startswith("A")


def needs_approval(name, arguments):
    return name == "cancel_order"


def order(arguments):
    return {"id": arguments["order_id"], "status": "open"}
