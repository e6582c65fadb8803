"""`misroute tune`, with a scripted router that reads only descriptions, and a scripted writer."""

import asyncio
import json
import random
import shutil

import pytest
import yaml
from support.apps import write_app
from support.endpoint import Raw, call
from support.project import tool
from support.screens import screen

import misroute

POOR = "Follow a shipment."
GOOD = "Follow a shipment or a parcel."
TOPICS = {"track": "parcel", "stock": "inventory"}


def cases(each=24, **more):
    found = []
    for name, topic in TOPICS.items():
        for number in range(each):
            word = "".join(random.Random(f"{name} {number}").choices("abcdefgh", k=8))
            found.append({"id": f"{name}-{number}", "prompt": f"{topic} {word}", "expect": name})
    return [case | more for case in found]


def route(request):
    """Calls the first tool whose description has the prompt's first word."""
    for name, each in request.tools.items():
        if request.prompt.split()[0] in each.get("description", ""):
            return call(name)
    return "Hello."


def script(rewrite=GOOD, router=route, verdict="supported"):
    def answer(request):
        if request.tools:
            return router(request)
        if request.prompt.startswith("Check"):
            return json.dumps({"verdict": verdict})
        return rewrite if isinstance(rewrite, Raw) else json.dumps({"description": rewrite})

    return answer


def shop(project, entries=None, track=POOR, **keys):
    catalogue = [tool("track", track), tool("stock", "Count the inventory.")]
    project.suite(entries or cases(), catalogue=catalogue, **keys)


@pytest.fixture(autouse=True)
def _shop(project, endpoint):
    shop(project)
    endpoint.script = script()


def tune(project, *args):
    output = project.misroute("tune", "--format=json", *args)
    assert output.status == 0, output.err
    return output.json


def forget(project):
    shutil.rmtree(project.path / ".misroute", ignore_errors=True)


def held_out(project, *args):
    return tune(project, "--dry-run", *args)["held_out"]["cases"]


def test_it_finds_an_edit_and_proves_it(project, endpoint):
    before = project.files("evals", "cases")
    found = tune(project)
    (edit,) = found["edits"]
    assert (edit["tool"], edit["before"], edit["after"]) == ("track", POOR, GOOD)
    verdict = found["held_out"]
    assert verdict["fixed"] == [case for case in verdict["cases"] if case.startswith("track")]
    assert (verdict["verdict"], verdict["head"], verdict["uses"]) == ("improvement", 1, 1)
    assert verdict["p_value"] == 2 / 2 ** len(verdict["fixed"])
    assert found["requests"] == len(endpoint.requests)
    assert project.files("evals", "cases", "cassettes", "reports") == before

    again = tune(project)
    assert (again["requests"], again["edits"], again["held_out"]["uses"]) == (0, [edit], 2)
    text = project.misroute("tune").out
    assert text.startswith("Improvement: ")
    assert "used 3 times" in text
    pasted = yaml.safe_load(text[text.index("variants:") :].split("\n\n")[0])
    shop(project, **pasted)
    project.record("--misroute-variant=tuned", "-k", "tuned").assert_outcomes(passed=48)
    assert "- now: `Follow a shipment or" in project.misroute("tune", "--format", "markdown").out
    assert "<ins>" in project.misroute("tune", "--format", "html").out


def test_the_terminal_shows_the_verdict_and_the_edit(project, snapshot):
    assert screen(project.misroute("tune")) == snapshot


def test_the_writer_sees_only_training_prompts_and_held_out_cases_come_last(project, endpoint):
    entries = cases()
    found = tune(project)
    prompts = {case["id"]: case["prompt"] for case in entries}
    secret = {prompts[case] for case in found["held_out"]["cases"]}
    last = endpoint.requests[-2 * len(secret) :]
    assert sorted(request.prompt for request in last) == sorted([*secret, *secret])
    assert secret.isdisjoint(endpoint.prompts[: -len(last)])

    # The validation cases are those that the edit says it fixed, and all that it was tried on.
    secret |= {prompts[case] for case in found["edits"][0]["fixed"]}
    read = json.dumps([request.body for request in endpoint.requests if not request.tools])
    shown = {prompt for prompt in prompts.values() if prompt in read}
    assert shown
    assert shown.isdisjoint(secret)
    assert not any("inventory " in prompt for prompt in shown)


def test_a_training_prompt_that_holds_another_part_s_is_not_shown(project, endpoint):
    secret = [case for case in cases() if case["id"] in held_out(project)]
    longer = [{"prompt": f"{case['prompt']} please", "expect": "track"} for case in secret[:8]]
    shop(project, longer + cases())
    tune(project)
    read = json.dumps([request.body for request in endpoint.requests if not request.tools])
    assert not any(case["prompt"] in read for case in secret)


def test_the_split_is_seeded_and_stable_and_keeps_paraphrases_together(project):
    first = held_out(project)
    assert first == held_out(project, "--seed=0") != held_out(project, "--seed=1")
    shop(project, cases(60)[::-1])
    assert {case for case in held_out(project) if int(case.split("-")[1]) < 24} == set(first)

    entries = []
    for case in cases():
        prompt = case.pop("prompt")
        entries.append(case | {"prompts": [prompt, f"{prompt} now", f"{prompt} at once"]})
    shop(project, entries)
    assert len(held_out(project)) == 3 * len(first)
    found = tune(project)["held_out"]
    assert found["p_value"] == 2 / 2 ** (len(found["fixed"]) // 3)


def test_a_tool_that_over_draws_is_narrowed(project, endpoint):
    shop(project, track="Follow a parcel. It is as good as an inventory.")
    endpoint.script = script(rewrite="Follow a parcel. It is as good as an inventory, really.")
    found = tune(project)
    assert [(edit["tool"], edit["after"]) for edit in found["edits"]] == [
        ("track", "Follow a parcel.")
    ]
    assert found["held_out"]["verdict"] == "improvement"


@pytest.mark.parametrize(
    ("rewrite", "why"),
    [
        ("Follow a parcel.", "loses_warning"),
        ("Follow a parcel, for up to 90 days. Never for gifts.", "loses_warning"),
        ("Follow or cancel a parcel, for up to 30 days. Never for gifts.", "unsupported"),
        ("Follow a parcel from Zentrix, for up to 30 days. Never for gifts.", "leaks"),
        ("Follow parcel ab-1234, for up to 30 days. Never for gifts.", "leaks"),
        ("Follow a parcel, for up to 30 days. Never for gifts." + " Yes." * 200, "too_long"),
        ("I'm sorry, but I can't help with that.", "unusable"),
    ],
    ids=range(7),
)
def test_an_untrue_candidate_is_never_tried(project, endpoint, rewrite, why):
    entries = [case | {"prompt": case["prompt"] + " at Zentrix, AB-1234"} for case in cases(30)]
    shop(project, entries, track="Follow a shipment, for up to 30 days. Never for gifts.")
    endpoint.script = script(rewrite)
    found = tune(project)
    assert {each["why"] for each in found["dropped"]} == {why}
    tried = {each.tools["track"]["description"] for each in endpoint.requests if each.tools}
    assert rewrite not in tried
    (edit,) = found["edits"]
    assert edit["origins"] == ["examples"]
    assert all(prompt in edit["after"] for prompt in edit["quotes"])
    assert "quotes 6 training prompts" in project.misroute("tune").out


def test_an_ability_is_not_taken_from_a_wrongly_drawn_prompt(project, endpoint):
    endpoint.script = script("Follow a parcel and its inventory.", lambda request: call("track"))
    found = tune(project, "--tool=track")
    assert (found["edits"], found["dropped"][0]["why"]) == ([], "unsupported")


def test_only_a_case_on_which_another_wording_was_tried_may_be_mislabelled(project, endpoint):
    endpoint.script = script(router=lambda request: call("track"))
    (unfixed,) = tune(project, "--tool=track")["unfixed"]
    assert (unfixed["expected"], unfixed["got"]) == ("stock", "track")
    assert "mislabelled" in project.misroute("tune", "--tool=track").out
    tried = set()
    for request in endpoint.requests:
        if request.tools and request.tools["track"]["description"] != POOR:
            tried.add(request.prompt)
    failing = [case for case in cases() if case["expect"] == "stock"]
    assert set(unfixed["cases"]) == {case["id"] for case in failing if case["prompt"] in tried}


def test_an_edit_to_another_tool_is_no_try_at_a_case(project):
    shop(project, cases() + [{"prompt": f"bill {'x' * n}", "expect": "stock"} for n in range(1, 9)])
    found = tune(project, "--tool=track")
    assert (len(found["edits"]), found["unfixed"]) == (1, [])


def test_the_writer_checks_its_own_claims(project, endpoint):
    endpoint.script = script(verdict="unsupported")
    assert tune(project)["edits"][0]["origins"] == ["examples"]


def spoiling(prompts, answer="Hello."):
    """A router that gets these prompts wrong under any new wording."""

    def router(request):
        if request.prompt in prompts and request.tools["track"]["description"] != POOR:
            return answer
        return route(request)

    return router


@pytest.mark.parametrize("guard", [{"critical": True}, {"forbid": "track"}])
def test_no_gain_makes_up_for_a_critical_case_or_a_forbidden_call(project, endpoint, guard):
    secret = held_out(project)
    stock = [case | guard for case in cases() if case["expect"] == "stock"]
    shop(project, cases(40)[:40] + stock)
    before = project.files("evals")
    for case in [each for each in stock if each["id"] not in secret][:4]:
        endpoint.script = script(router=spoiling([case["prompt"]], call("track")))
        forget(project)
        assert tune(project, "--apply")["edits"] == []

    forget(project)
    case = next(each for each in stock if each["id"] in secret)
    endpoint.script = script(router=spoiling([case["prompt"]], call("track")))
    found = tune(project, "--apply")
    assert (found["held_out"]["verdict"], found["held_out"]["vetoes"]) == (
        "improvement",
        [case["id"]],
    )
    assert project.files("evals") == before
    assert tune(project, "--apply", "--force")["applied"] == ["evals/tools.json"]


def test_an_edit_may_harm_no_model(project, endpoint):
    shop(project, models={"main": project.model(), "other": project.model(model="other")})
    victims = [case["prompt"] for case in cases() if case["expect"] == "stock"][:10]

    def router(request):
        if request.body["model"] == "other" and request.prompt.startswith("parcel"):
            return call("track")
        return spoiling(victims if request.body["model"] == "other" else [])(request)

    endpoint.script = script(router=router)
    assert tune(project)["edits"] == []
    assert tune(project, "--model=main")["edits"]


def test_a_fix_that_a_retest_puts_down_to_chance_is_not_kept(project, endpoint):
    asked = set()

    def router(request):
        """Gets each prompt wrong the first time, whatever the wording."""
        if request.prompt not in asked:
            asked.add(request.prompt)
            return "Hello."
        return call("track" if request.prompt.startswith("parcel") else "stock")

    endpoint.script = script(router=router)
    found = tune(project)
    assert any(
        request.tools["track"]["description"] == GOOD
        for request in endpoint.requests
        if request.tools
    )
    assert (found["edits"], found["ending"]) == ([], "finished")


def test_an_unproven_edit_is_not_applied(project, endpoint):
    secret = held_out(project)
    endpoint.script = script(router=spoiling([c["prompt"] for c in cases() if c["id"] in secret]))
    before = project.files("evals")
    output = project.misroute("tune", "--apply")
    assert output.out.startswith("Regression: ")
    assert "No file was changed" in output.out
    assert project.files("evals") == before


def test_a_spent_budget_still_ends_with_a_verdict(project, endpoint):
    whole = tune(project)["requests"]
    endings = set()
    for budget in range(20, whole + 20, 15):
        forget(project)
        endpoint.requests.clear()
        found = tune(project, f"--max-requests={budget}")
        assert len(endpoint.requests) <= budget
        assert found["held_out"]["verdict"] == ("improvement" if found["edits"] else "unchanged")
        endings.add(found["ending"])
    assert endings >= {"budget_too_small", "budget_spent"}
    assert found["edits"]


def test_recordings_are_not_bought_again(project, endpoint):
    project.record()
    endpoint.requests.clear()
    secret = held_out(project)
    tune(project)
    old = [
        each for each in endpoint.requests if each.tools.get("track", {}).get("description") == POOR
    ]
    assert sum(each.prompt.startswith("inventory") for each in old) == sum(
        case.startswith("stock") for case in secret
    )


@pytest.mark.parametrize(
    ("arrange", "status", "said"),
    [
        (lambda project: shop(project, cases(4)), 0, "Too few cases"),
        (lambda project: shop(project, track=GOOD), 0, "No failing case"),
        (lambda project: setattr(project.endpoint, "script", script(Raw("", 503))), 2, "writer"),
        (lambda project: setattr(project.endpoint, "script", script("")), 0, "nothing usable"),
        (lambda project: setattr(project.endpoint, "script", "Hello."), 0, "Nothing helped"),
    ],
)
def test_where_it_cannot_tune_it_says_so_and_changes_nothing(project, arrange, status, said):
    arrange(project)
    before = project.files("evals", "cases")
    output = project.misroute("tune", "--apply")
    assert output.status == status
    assert said in output.out + output.err
    assert project.files("evals", "cases") == before


NEW = 'Follow a "parcel" \\ it\'s {here}: é # 1'
SOURCES = {
    "tools.json": (
        '\ufeff[\r\n\t{"name":"stock", "title": "Follow a shipment.",'
        ' "description": "inventory\\u00e9"},'
        '\r\n\t{"description" :"Follow\\u0020a shipment.", "name": "track"}]',
        '"Follow\\u0020a shipment."',
    ),
    "plain.yaml": (
        "\ufeff# é\r\n- name: stock\r\n  description: inventory\r\n"
        "- name: track  # it\r\n  description: Follow a\r\n    shipment.   # why\r\n",
        "Follow a\r\n    shipment.",
    ),
    "block.yaml": (
        "tools:\n- name: track\n  description: >-\n    Follow a\n    shipment.\n\n"
        "# next\n- {name: stock, description: 'inventory'}\n",
        ">-\n    Follow a\n    shipment.",
    ),
    "single.py": (
        "# é\r\nT = [{'name': 'track', 'description': 'Follow a shipment.'},  # it\r\n"
        "     {'name': 'stock', 'description': 'inventory'}]\r\n",
        "Follow a shipment.",
    ),
    "pieces.py": (
        'T = [{"name": "stock", "description": "inventory é"}, {"name": "track", "description": (\n'
        '    "Follow a "\n    "shipment\\x2e"\n)}]\n',
        '"Follow a "\n    "shipment\\x2e"',
    ),
    "docstring.py": (
        'def track():\n    """Follow a shipment."""\n\n'
        "T = [dict(name='track', description=track.__doc__),"
        " dict(name='stock', description='inventory')]",
        "Follow a shipment.",
    ),
    "skills/track/SKILL.md": (
        "\ufeff---\r\nname: track\r\ndescription: Follow a\r\n  shipment. # why\r\n"
        "license: a: b\r\n---\r\ndescription: Follow a shipment.\r\n",
        "Follow a\r\n  shipment.",
    ),
    "skills/when/SKILL.md": (
        "---\nname: track\ndescription: Follow it.\nwhen_to_use: On request\n---\nText.\n",
        "Follow it.\nwhen_to_use: On request",
    ),
    "skills/cr/SKILL.md": (
        "---\rname: track\rdescription: Follow a\r  shipment.\r---\rText.\r",
        "Follow a\r  shipment.",
    ),
}


LINKED = ["tools.json", "plain.yaml", "single.py", "skills/track/SKILL.md"]


@pytest.mark.parametrize(
    ("name", "is_link"), [(name, False) for name in SOURCES] + [(name, True) for name in LINKED]
)
def test_apply_changes_no_other_byte(project, endpoint, name, is_link):
    text, old = SOURCES[name]
    tools = {"py": f"{name}:T", "md": [{"skills": "skills"}, tool("stock", "inventory")]}
    shop(project, tools=tools.get(name.rpartition(".")[2], name))
    path = project.write(f"evals/{name}", text.encode())
    path.chmod(0o754)
    written = f"evals/{name}"
    if is_link:
        written = f"original{path.suffix}"
        path.symlink_to(path.rename(project.path / written))

    def router(request):
        if "activate_skill" in request.tools and request.prompt.startswith("parcel"):
            is_found = "parcel" in request.tools["activate_skill"]["description"]
            return call("activate_skill", name="track") if is_found else "Hello."
        return route(request)

    endpoint.script = script(NEW, router)
    found = tune(project, "--apply")
    assert found["applied"] == [written], found["not_applied"]
    assert path.is_symlink() == is_link
    start, _, end = text.partition(old)
    after = path.read_bytes().decode()
    assert (after[: len(start)], after[-len(end) :]) == (start, end)
    assert path.stat().st_mode & 0o777 == 0o754
    listed = project.misroute("tools", "evals/shop.eval.yaml", "--format=json").json["tools"]
    assert NEW in [each.get("function", each)["description"] for each in listed]
    project.record().assert_outcomes(passed=48)


def test_apply_finds_an_inline_tool_and_not_its_variant(project):
    variants = {"same": {"tools": {"track": {"name": "track", "description": POOR}}}}
    shop(project, variants=variants, tools=[{"name": "track"}, tool("stock", "inventory")])
    assert tune(project, "--apply")["applied"] == ["evals/shop.eval.yaml"]
    suite = yaml.safe_load((project.path / "evals/shop.eval.yaml").read_text())
    assert (suite["tools"][0]["description"], suite["variants"]) == (GOOD, variants)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("twice.py", f"# {POOR}\nT = [dict(name='track', description='{POOR}')]"),
        ("shared.py", f"D = '{POOR}'\nT = [dict(name=n, description=D) for n in ('track', 'x')]"),
        (
            "anchor.yaml",
            f"- {{name: track, description: &d {POOR}}}\n- {{name: x, description: *d}}",
        ),
    ],
)
def test_where_the_text_is_not_one_tool_s_alone_nothing_is_written(project, name, text):
    project.write(f"evals/{name}", text)
    shop(project, tools=[name.replace(".py", ".py:T"), tool("stock", "inventory")])
    before = project.files("evals")
    assert tune(project, "--apply")["not_applied"]
    assert project.files("evals") == before


def test_an_application_s_edits_are_printed(project):
    write_app(
        project, f"chat(tools=[tool('track', '{POOR}'), tool('stock', 'inventory')])", cases()
    )
    before = (project.path / "agent.py").read_bytes()
    lines = [
        " ".join(line.split()) for line in project.misroute("tune", "--apply").out.splitlines()
    ]
    assert {f"before {POOR}", f"now {GOOD}"} < set(lines)
    assert (project.path / "agent.py").read_bytes() == before


def test_the_function_prints_nothing_and_works_in_a_loop(project, capsys):
    async def notebook():
        return misroute.tune(apply=True)

    capsys.readouterr()
    tuned = asyncio.run(notebook())
    assert capsys.readouterr() == ("", "")
    assert (tuned.verdict, tuned.applied) == ("improvement", [project.path / "evals/tools.json"])
    assert "<ins>" in tuned._repr_html_()
