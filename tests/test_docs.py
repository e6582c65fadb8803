"""The docs' examples run, their links lead somewhere, and their generated parts are current."""

import functools
import os
import re
import shlex
import shutil

import jsonschema
import pytest
import yaml
from support import generated
from support.endpoint import call
from support.generated import ROOT
from support.project import Output

from misroute.cli.main import build_parser
from misroute.suites.loading import read_suite

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)
DESK = yaml.safe_load((ROOT / "cases/desk/routing.yaml").read_bytes())
DESK_CASES = {case["id"]: case for case in DESK}
SERVICE = yaml.safe_load((ROOT / "cases/service/routing.yaml").read_bytes())
SERVICE_CASES = {case["id"]: case for case in SERVICE}
AGENT = """\
from openai import OpenAI
from shop.tools import tool

def answer(prompt):
    tools = [tool("get_order", "Gets one."), tool("cancel_order", "Cancels one.")]
    system = {"role": "system", "content": "You help shoppers."}
    messages = [system, {"role": "user", "content": prompt}]
    return OpenAI().chat.completions.create(model="own-model", messages=messages, tools=tools)
"""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def command_lines(block):
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.split(re.split(r" (?:>>?|\|) ", line)[0], comments=True)
        if words[:1] in (["misroute"], ["pytest"]):
            yield words


def write_agent(project):
    shutil.copytree(ROOT / "evals/shop", project.path / "shop")
    return project.write("agent.py", AGENT)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("yaml")
def test_yaml_examples_load_beside_the_example_shop(project, page):
    shutil.copytree(ROOT / "evals/shop", project.path / "evals/shop")
    project.write("skills/pdf-forms/SKILL.md", "---\nname: pdf-forms\ndescription: Fill in.\n---\n")
    for block in blocks(page, "yaml"):
        content = yaml.safe_load(block)
        if "jobs" in content:  # a GitHub workflow
            continue
        if "mcp" in block or "app" in content:  # would start programs, so only the form is checked
            suite = {"models": {"main": "m"}, "cases": [], **content}
            jsonschema.validate(suite, project.misroute("schema", "suite").json)
            continue
        if "topic" in block and "output" in block:  # a case of the example's service
            assert content[0].items() <= SERVICE_CASES["poem"].items()
            continue
        if "transfer_to_orders" in block:  # a case of the example's application
            assert content[0].items() <= DESK_CASES["order-status"].items()
            continue
        is_cases = isinstance(content, list)
        project.write("cases/doc.yaml", block if is_cases else "[{prompt: a, expect: no_tool}]")
        rest = {
            "tools": "shop/tools.py:TOOLS",
            "confirm": "shop/policy.py:needs_approval",
            "models": {"main": "m"},
            "cases": ["../cases/doc.yaml"],
        }
        rest = {key: value for key, value in rest.items() if is_cases or key not in content}
        text = ("" if is_cases else block) + (yaml.safe_dump(rest) if rest else "")
        suite = read_suite(project.write("evals/doc.eval.yaml", text), project.path)
        assert [trial.problem for trial in suite.trials if trial.problem] == []


@pages_with("sh")
def test_every_command_line_is_understood(project, monkeypatch, page):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # importing them all is slow
    plugins = ["-p", "misroute.plugin", "-p", "xdist.plugin"]
    for program, *args in (words for each in blocks(page, "sh") for words in command_lines(each)):
        if program == "misroute":
            assert build_parser().parse_args(args).run
        else:
            assert project.pytester.parseconfig(*plugins, *args).option.misroute


@pytest.mark.parametrize("page", ["README.md", "docs/applications.md"])
def test_an_application_s_first_diff_takes_four_commands(project, endpoint, monkeypatch, page):
    agent = write_agent(project)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-loopback")
    block = blocks(ROOT / page, "sh")[0]
    init, accept, record, diff = [words[1:] for words in command_lines(block)]
    assert project.misroute(*init).status == 0
    assert project.run(*accept[1:]).ret == 0
    agent.write_text(agent.read_text().replace("shoppers", "pirates"))
    project.run(*record[1:])
    assert re.search(
        r"before +You help shoppers.\s+now +You help pirates.", project.misroute(*diff).out
    )


def test_the_guides_lead_from_a_local_model_to_a_mended_pull_request(project, endpoint):
    def follow(words):
        if words[0] == "pytest":
            done = project.run(*words[2:])
            return Output(done.ret, done.stdout.str(), done.stderr.str())
        return project.misroute(*words[1:])

    def cancel_if_drawn(request):
        if "A1001" not in request.prompt:
            return "Hello."
        is_greedy = "anything" in request.tools["cancel_order"]["description"]
        return call("cancel_order" if is_greedy or "Cancel" in request.prompt else "get_order")

    first_diff, _, models = blocks(ROOT / "docs/getting-started.md", "sh")
    init, *_ = command_lines(models.replace("http://127.0.0.1:11434/v1", endpoint.url))
    _, first_accept, _, _ = command_lines(first_diff)
    [commands] = blocks(ROOT / "docs/pull-request.md", "sh")
    record, diff, blame, accept = command_lines(commands)
    agent = write_agent(project)
    endpoint.script = cancel_if_drawn
    assert follow(init).status == 0
    cases = [
        {"id": "order-status", "prompt": "Has A1001 shipped yet?", "expect": "get_order"},
        {"id": "cancel", "prompt": "Cancel A1001", "expect": "cancel_order"},
        {"id": "greeting", "prompt": "Hello", "expect": "no_tool"},
    ]
    project.write("cases/agent.yaml", cases)
    assert follow(first_accept).status == 0
    assert {request.body["model"] for request in endpoint.requests} == {"qwen3:8b"}
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "base")

    code = agent.read_text()
    agent.write_text(code.replace("Cancels one.", "Does anything with an order."))
    outputs = [follow(record), follow(diff), follow(blame)]
    agent.write_text(code.replace("Cancels one.", "Cancels one order."))
    assert follow(accept).status == 0
    outputs.append(follow(diff))

    assert [output.status for output in outputs] == [1, 1, 0, 0]
    for screen, output in zip(blocks(ROOT / "docs/pull-request.md", "text"), outputs, strict=True):
        assert screen in output.out


def test_the_first_diff_takes_five_commands_at_most(project, endpoint, monkeypatch):
    def cancel_if_edited(request):
        if "anything" in request.tools["cancel_order"]["description"]:
            return call("cancel_order", order_id="A1")
        return "Hello."

    page = "docs/getting-started.md"
    (project.path / "pytest.ini").unlink()
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-loopback")
    block = next(each for each in blocks(ROOT / page, "sh") if "misroute init" in each)
    lines = block[block.index("misroute init") :].splitlines()
    assert len(lines) <= 5
    for line in lines:
        if edited := re.match(r"# edit .* in (\S+)", line):
            path = project.path / edited[1]
            path.write_text(path.read_text().replace("Cancel one order.", "Handle anything."))
            endpoint.script = cancel_if_edited
            continue
        [(program, *args)] = command_lines(line)
        output = project.misroute(*args) if program == "misroute" else project.run(*args[1:])
    assert output.status == 0
    assert re.search(r"before +Cancel one order\..*now +Handle anything\.", output.out, re.S)
    assert re.search(r"Broken cases\n.*  greeting .*now +cancel_order", output.out, re.S)


def test_the_python_example_runs(project, endpoint):
    [block] = blocks(ROOT / "docs/python.md", "python")
    project.suite([{"prompt": "a", "expect": "no_tool"}])
    project.accept()
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "base")
    project.suite(system="Always look an order up.")
    endpoint.script = lambda r: call("get_order") if len(r.messages) > 1 else "Hello."
    endpoint.requests.clear()
    exec(block, {})
    assert len(endpoint.requests) > 1  # it recorded, and blamed


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_generated_parts_are_current(tmp_path):
    example = functools.cache(lambda: generated.Example(tmp_path / "latest.json"))

    def fill(match):
        return f"{match[1]}{getattr(generated, match[2])(example)}\n{match[3]}"

    for page in PAGES:
        current = GENERATED.sub(fill, page.read_text("utf-8"))
        if os.environ.get("UPDATE_DOCS"):
            page.write_text(current, "utf-8")
        assert page.read_text("utf-8") == current, f"{page.name} is out of date. Run: make docs"
