import pytest
from support.linting import ID, closed, described, findings, rules, sound

COUNT = described("How many to return.", "integer")
NESTED = closed(a=closed(b=closed(c=COUNT)))
TREE = {"$defs": {"node": closed(size=COUNT, child={"$ref": "#/$defs/node"})}}
LIST = sound("list_orders", "List the orders that a customer has placed.")
SEARCH = sound("search_orders", "Search the orders that a customer has placed, by keyword.")


def lint(project, tools, *args):
    project.write("tools.json", tools if isinstance(tools, list) else [tools])
    return findings(project, "tools.json", *args)


def many(number):
    return [sound(f"get_{n}th_shelf", f"Counts the stock on shelf {n}.") for n in range(number)]


@pytest.mark.parametrize(
    ("rule", "tools"),
    [
        ("invalid_schema", sound(size=described("In cm.", "float"))),
        ("invalid_schema", sound(size=COUNT | {"required": True})),
        ("invalid_schema", sound(schema={"type": "array", "items": ID})),
        ("invalid_schema", sound(size={"$ref": "#/$defs/size", "description": "In cm."})),
        ("invalid_schema", sound(keys={"parameters": "product_id"})),
        ("invalid_name", sound("shop.inventory")),
        ("invalid_name", sound("查询库存")),
        ("invalid_name", sound("inventory\n")),
        ("invalid_name", sound("")),
        ("invalid_name", sound("ab" * 32 + "c")),
        ("duplicate_name", [sound(), sound()]),
        ("unknown_required", sound(schema={"required": ["productId"]})),
        ("unknown_required", sound(box=closed(size=COUNT) | {"required": ["width"]})),
        ("impossible_value", sound(size=COUNT | {"minimum": 5, "maximum": 1})),
        ("impossible_value", sound(size=COUNT | {"enum": ["1", "2"]})),
        ("strict_mode", sound(schema={"required": []}, keys={"strict": True})),
    ],
)
def test_errors(project, rule, tools):
    assert [(f["rule"], f["severity"]) for f in lint(project, tools)] == [(rule, "error")]


@pytest.mark.parametrize(
    ("rule", "tools"),
    [
        ("impossible_value", sound(size=COUNT | {"enum": []}, schema={"required": []})),
        ("incomplete_schema", sound(keys={"parameters": {}})),
        ("incomplete_schema", sound(sizes=described("In cm.", "array"))),
        ("incomplete_schema", sound(size={"$ref": "size.json", "description": "In cm."})),
        ("missing_description", sound(description=" ")),
        ("vague_description", sound(description="Get inventory.")),
        ("vague_description", sound(description="Retrieves the inventory information")),
        ("vague_description", sound(description="TODO")),
        ("vague_description", sound(description="查询库存信息")),
        ("missing_parameter_description", sound(size={"type": "integer"})),
        ("vague_parameter_description", sound(warehouse=described("The warehouse."))),
        ("vague_name", sound("query_1")),
        ("vague_name", sound("processData")),
        ("vague_name", sound(arg1=COUNT)),
        ("similar_names", [sound(), sound("fetchInventoryV2", "Counts whole pallets by depot.")]),
        ("similar_tools", [LIST, SEARCH]),
        ("similar_tools", [sound(), sound("check_shelf")]),
        (
            "similar_tools",
            [
                sound("stock_level", "查询某个商品在仓库里的剩余数量和当前价格"),
                sound("shelf_count", "查询某个商品在仓库里的剩余数量和当前的价格"),
            ],
        ),
        ("unknown_tool_mentioned", sound(description="Stock levels. For orders use get_order.")),
        ("unknown_tool_mentioned", sound(description="Stock levels. See the `price_list` tool.")),
        ("unknown_tool_mentioned", sound(description="查询剩余库存，订单请使用get_order。")),
        ("choices_in_prose", sound(state=described("One of: open, shipped, lost."))),
        ("choices_in_prose", sound(order=described("Sort direction, 'asc' or 'desc'."))),
        ("choices_in_prose", sound(unit=described("Unit to show: celsius or fahrenheit"))),
        ("choices_in_prose", sound(state=described("订单状态，可选值：待付款、已发货、已完成"))),
        ("missing_format", sound(orderID=described("Which order to look at."))),
        ("missing_format", sound(start_date=described("The first day."))),
        ("deep_nesting", sound(box=NESTED)),
        ("open_object", sound(schema={"additionalProperties": True})),
        ("open_object", sound(options=described("Settings.", "array", items={"type": "object"}))),
        ("many_tools", many(21)),
    ],
)
def test_warnings(project, rule, tools):
    assert [(f["rule"], f["severity"]) for f in lint(project, tools)] == [(rule, "warning")]


@pytest.mark.parametrize(
    "tools",
    [
        sound(),
        many(20),
        {"name": "ring_bell", "description": "Rings for a human assistant."},
        sound(description="查询商品的剩余数量和价格", product_id=described("商品编号，例如 A100")),
        sound(description="Stock levels.\n\nArgs:\n  size: In cm.", size={"type": "integer"}),
        sound(description="Stock levels. Use page_size to limit them.", page_size=COUNT),
        sound(owner=described("Who holds it (user or team)")),
        sound(colour=described("Any colour, such as 'red' or 'blue'.")),
        sound(start_date=described("The first day.", format="date")),
        sound(tree={"$ref": "#/$defs/node"}, schema=TREE),
        sound(tags=described("By key.", "object", additionalProperties=ID, required=["own"])),
        sound(required=COUNT, properties=COUNT, type=COUNT),
        [LIST, SEARCH | {"description": SEARCH["description"] + " For all, use list_orders."}],
        [sound("usd_to_eur", "Turns dollars into euros."), sound("eur_to_usd", "Sells euros.")],
        [
            sound("update_order_note", "Change the note of an order that exists already."),
            sound("update_order_address", "Change the address of an order that exists already."),
        ],
    ],
)
def test_sound_tools_have_no_findings(project, tools):
    assert lint(project, tools) == []


def test_tools_that_leave_additional_properties_out_share_a_finding(project):
    tools = many(5)
    for tool in tools:
        del tool["parameters"]["additionalProperties"]
    [finding] = lint(project, tools)
    assert (finding["rule"], finding["tool"]) == ("open_object", None)
    assert finding["message"].endswith("get_2th_shelf and 2 more")


def test_limits_depend_on_the_provider(project):
    assert rules(lint(project, many(128))) == ["many_tools"]
    tools = [*many(128), sound("ab" * 64)]
    assert rules(lint(project, tools)) == ["invalid_name", "many_tools", "too_many_tools"]
    assert rules(lint(project, tools, "--provider", "anthropic")) == ["many_tools"]


def levels(number):
    return closed(inner=levels(number - 1)) if number else COUNT


@pytest.mark.parametrize(
    ("tool", "errors", "doubts"),
    [
        (sound(), "", ""),
        (sound(schema={"required": []}), "openai deepseek", ""),
        (sound(box={"properties": {}}), "openai deepseek anthropic", ""),
        (sound(a={"allOf": [ID]}), "openai", ""),
        (sound(a=ID | {"not": {"const": ""}}), "openai anthropic", ""),
        (sound(a={"oneOf": [ID, COUNT]}), "anthropic", "openai"),
        (sound(a=ID | {"default": "A1"}), "", "openai"),
        (sound(a=ID | {"minLength": 1}), "deepseek anthropic", "openai"),
        (sound(a=COUNT | {"maximum": 9}), "anthropic", ""),
        (sound(a={"type": "array", "items": ID, "minItems": 1}), "deepseek", ""),
        (sound(a={"type": "array", "items": ID, "minItems": 2}), "deepseek anthropic", ""),
        (sound(a=ID | {"format": "date"}), "deepseek", ""),
        (sound(a=ID | {"format": "uuid"}), "", ""),
        (sound(a={"type": ["string", "null"], "enum": ["x"]}), "openai", ""),
        (sound(a={"$ref": "#/$defs/node"}, schema=TREE), "anthropic", ""),
        (sound(a={"enum": list(range(1001))}), "openai", ""),
        (sound(a={"const": "x" * 120_000}), "openai", ""),
        (sound(a=levels(9)), "", ""),
        (sound(a=levels(10)), "openai", ""),
        (sound(minimum=ID, allOf=ID, default=ID), "", ""),
    ],
)
def test_each_providers_strict_mode(project, tool, errors, doubts):
    providers = ("openai", "deepseek", "anthropic")
    found = {name: rules(lint(project, tool, "--strict-mode", name)) for name in providers}
    assert [name for name in providers if "strict_mode" in found[name]] == errors.split()
    assert [name for name in providers if "strict_mode_doubt" in found[name]] == doubts.split()


def test_deepseek_wants_every_tool_strict_or_none(project):
    tools = [sound(keys={"strict": True}), LIST]
    [finding] = lint(project, tools, "--strict-mode", "deepseek")
    assert (finding["rule"], finding["tool"]) == ("strict_mode", "list_orders")


def test_a_keyword_with_any_wrong_value_is_survived(project):
    keywords = "type properties required enum items anyOf $ref description format minItems $defs"
    wrong = [
        {keyword: value}
        for keyword in [*keywords.split(), "additionalProperties", "$schema"]
        for value in (None, 5, "x", [None, [], {}], {"a": None})
    ]
    tools = [sound(f"t{n}", schema=odd, a=odd) for n, odd in enumerate(wrong)]
    for provider in ("openai", "deepseek", "anthropic"):
        assert "invalid_schema" in rules(lint(project, tools, "--strict-mode", provider))
