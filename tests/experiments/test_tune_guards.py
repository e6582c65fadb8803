"""Which wordings `tune` drops, how it writes one into a source, and its verdict under strain."""

from pathlib import Path

import pytest
import yaml
from support.endpoint import call
from support.project import tool
from test_tune import GOOD, POOR, cases, held_out, route, script, shop, tune

from misroute.core.catalogue import Catalogue
from misroute.core.tool import Tool
from misroute.experiments.tune.checks import Checker
from misroute.reports.statistics import delta_interval
from misroute.tools.rewriting import in_json, in_python, in_yaml

PROMPTS = [
    "where is my parcel from zentrix",
    "Has the Weather Channel box left Müller yet? I want to cancel",
    "track it before I cancel",
    "где посылка для Ивана",
    "我在北京的包裹到哪了",
    "星巴克寄的包裹呢",
]


def checker(old):
    others = [tool("cancel_order"), tool("forecast", "Get the weather.")]
    tools = Catalogue(map(Tool.read, [tool("track", old), *others]))
    return Checker(tools, PROMPTS), tools.by_name["track"]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (POOR, "Follow a parcel from zentrix.", "leaks"),
        (POOR, "Follow a parcel for müller.", "leaks"),
        (POOR, "Посылка для Ивана.", "leaks"),
        ("查询物流。", "查询北京包裹的物流。", "leaks"),
        ("查询物流。", "查询星巴克包裹的物流。", "leaks"),
        ("查询物流。", "查询物流，也可以退款。", "unsupported"),
        (POOR, "Follow or cancel a parcel.", "unsupported"),
        (POOR, "Follow a parcel. For refunds, use this tool.", "unsupported"),
        (POOR, "No login needed, deletes a parcel.", "unsupported"),
        (POOR, "Not only follows a parcel, deletes it too.", "unsupported"),
        (POOR, "Follow and update a parcel.", "unsupported"),
        ("It can't refund fees.", "Refunds parcels. It can't refund fees.", "unsupported"),
        ("Not for gifts, vouchers or food.", "For parcels. Not for gifts.", "loses_warning"),
        ("Warning: it wakes the driver.", "Follow a parcel. Warning: none.", "loses_warning"),
        ("If it has left, do not call.", "Follow a parcel. Do not call.", "loses_warning"),
        ("Never use it\nfor gifts.", "Never use it.", "loses_warning"),
        ("Follow it. Overwrites the note.", "Follow it.", "loses_warning"),
        ("Follow 10 shipments.", "Follow 20 parcels.", "loses_warning"),
        ("查询物流。无法查询国际件。", "查询物流。", "loses_warning"),
        ("Follow 10 shipments in a go.", "Find where 10 shipments are.", None),
        ("Get up to date 3D and MP3 shipments.", "Follow a parcel.", None),
        ("Follow a shipment, no matter where.", "Follow a parcel anywhere.", None),
        (POOR, "Get status updates on a parcel, and weather delays, to make plans.", None),
        (POOR, "Follow a parcel. To cancel it, use cancel_order.", None),
        (POOR, "Follow a parcel. Not for cancelling, refunding or deleting.", None),
        (POOR, "Где сейчас посылка.", None),
        ("查询不同的物流。", "查询包裹的物流。", None),
    ],
)
def test_untrue_wordings_are_dropped_and_true_ones_stay(old, new, why):
    guard, track = checker(old)
    assert guard.objection(track, new, PROMPTS, []) == why


def test_a_prompt_counts_as_quoted_without_quotes_or_in_part():
    guard, _ = checker(POOR)
    assert guard.repeated("Use for: track it before I cancel", POOR) == [PROMPTS[2]]
    assert guard.repeated("Has the weather channel box left?", POOR) == [PROMPTS[1]]
    assert guard.repeated(GOOD, POOR) == []


DOCSTRING = 'def f():\r\n    """One.\r\n\r\n    Args:\r\n        a: It.\r\n    """\r\n'


@pytest.mark.parametrize(
    ("code", "old", "new", "expected"),
    [
        (
            DOCSTRING,
            "One.\n\nArgs:\n    a: It.",
            'A "b".\n\nMore.\n\nArgs:\n    a: It.',
            DOCSTRING.replace("One.", 'A "b".\r\n\r\n    More.'),
        ),
        ('r"""One."""', "One.", 'A "b" \\d.', 'r"""A "b" \\d."""'),
        ("'''\nOne.'''", "One.", "A ''' b'", "'''\nA \\'\\'\\' b\\''''"),
        ('"""One "a" b"""', 'One "a" b', 'One "a"', '"""One \\"a\\""""'),
        ("{\"a\": 'One.'}", "One.", "It's\nso.", "{\"a\": 'It\\'s\\nso.'}"),
        ("r'One.'", "One.", "It's.", None),
        ("f'One.{a}'", "One.", "{exit()}", None),
        ("# One.\n", "One.", "Two.", None),
    ],
)
def test_python_keeps_its_layout_and_text_stays_text(code, old, new, expected):
    path = Path("tools.py")
    assert (in_python({path: code}, old, new) or {}).get(path) == expected


def test_a_null_description_is_filled_in():
    text = '[{"name": "a", "description": null}, {"name": "b", "description": null}]'
    assert in_json(text, "b", None, "New") == text.replace("null}]", '"New"}]')
    for null in ("", " ~"):
        new = in_yaml(f"- name: a\n  description:{null}\n", "a", None, "New")
        assert yaml.safe_load(new) == [{"name": "a", "description": "New"}]


def test_odd_cases_do_not_keep_edits_from_being_applied(project, endpoint):
    own = {"prompt": "mine", "expect": "track", "tools": [tool("track", "Its own.")]}
    shop(project, [own, {"prompt": "typo", "expect": "trak"}, *cases()])
    endpoint.script = script()
    assert tune(project, "--apply")["applied"] == ["evals/tools.json"]


def test_detours_shorten_the_verdict_and_paraphrases_do_not_narrow_it(project, endpoint):
    shop(project)
    secret = held_out(project)
    prompts = {case["prompt"] for case in cases() if case["id"] in secret}
    entries = []
    for case in cases(allow="ping"):
        prompt = case.pop("prompt")
        entries.append(case | {"prompts": [prompt, f"{prompt} now"]})
    catalogue = [tool("track", POOR), tool("stock", "Count the inventory."), tool("ping")]
    project.suite(entries, catalogue=catalogue, detours=5)

    def router(request):
        if request.prompt.removesuffix(" now") in prompts and len(request.messages) < 10:
            return call("ping")
        return route(request)

    endpoint.script = script(router=router)
    found = tune(project, "--max-requests=350")["held_out"]
    assert len(endpoint.requests) <= 350
    assert found["unasked"]
    assert len(found["cases"] + found["unasked"]) == 2 * len(secret)
    interval = delta_interval(0, len(found["fixed"]) / 2, len(found["cases"]) // 2)
    assert found["interval"] == pytest.approx(interval)
