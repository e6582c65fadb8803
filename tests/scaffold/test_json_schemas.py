import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from misroute.judging.operators import OPERATORS
from misroute.scaffold.json_schemas import schema_text

REPOSITORY = Path(__file__).parents[2]
SUITE = """
tools: [tools.py:TOOLS, {mcp: [server, 8080]}, {name: ping}]
system: {from: prompt.py:build, args: {shop: 7}}
now: 2026-08-20T09:00:00Z
models:
  main: gpt-5-mini
  cheap:
    model: 4
    base_url: ${URL}
    api: messages
    params:
    headers: {x-version: 2}
    price: {input: 0.28, cached_input: 0.028, output: 0.42}
cases: [../cases/*.yaml, {prompt: Hi, expect: no_tool}]
samples: 3
pass_rate: 2/3
route_by: method
detours: 5
confirm: annotations
variants:
  terse: {system: Be brief., tools: {search: null, get: {description: Get.}}, filter: null}
"""
CASES = """
- {id: 17, prompt: 42, expect: get, forbid: [search, {tool: a, args: {b: 1}}], tags: [2026]}
- {prompt: a, expect: no_tool, critical: true, tags: , system: null, tools: [], pass_rate: 0.5}
- prompt: a
  expect: {tool: get, args: {on: 2026-08-01, to: {$one_of: [1, {$text: a}]}}, confirm: true}
  variants: {period: {expect: {tool: get, args: {$literal: {$filter: 1}}}}}
- {prompt: a, expect: [get, {tool: get, optional: true, args: {$exact: {$top: {$absent: true}}}}]}
- {prompt: a, expect: {in_order: [a, b]}, allow: [{tool: c, returns: {$file: c.txt}}]}
- {prompts: [a, 2], expect: {eventually: [a, {tool: b}]}, detours: 20, params: {seed: 1}}
- {messages: [{role: user, content: a}], expect: {any_of: [no_tool, [a, b], {in_order: [a]}]}}
- prompt: a
  steps:
    - expect: {tool: get, returns: null}
    - {expect: no_tool, reply: {$regex: "(?i)no"}}
    - {user: 100, expect: get}
"""


class EditorLoader(yaml.CSafeLoader):
    """Editors read YAML 1.2, which has no dates."""


EditorLoader.add_constructor("tag:yaml.org,2002:timestamp", EditorLoader.construct_scalar)
VALIDATORS = {kind: Draft7Validator(json.loads(schema_text(kind))) for kind in ("suite", "cases")}


def errors(kind, text):
    seen = json.loads(json.dumps(yaml.load(text, EditorLoader)))
    return [error.message for error in VALIDATORS[kind].iter_errors(seen)]


@pytest.mark.parametrize(("kind", "text"), [("suite", SUITE), ("cases", CASES), ("cases", "")])
def test_every_form_is_accepted(kind, text):
    assert errors(kind, text) == []


@pytest.mark.parametrize(
    ("kind", "pattern"), [("suite", "evals/*.eval.yaml"), ("cases", "cases/**/*.yaml")]
)
def test_the_repositorys_own_files_are_accepted(kind, pattern):
    found = [errors(kind, path.read_text("utf-8")) for path in REPOSITORY.glob(pattern)]
    assert found
    assert not any(found)


@pytest.mark.parametrize("key", ["samples", "base_url", "cached_input", "filter", "from", "prompt"])
def test_a_misspelt_key_of_a_suite_is_rejected(key):
    assert errors("suite", SUITE.replace(f"{key}:", f"{key}x:"))


@pytest.mark.parametrize(
    "key", ["critical", "args", "optional", "in_order", "any_of", "reply", "$one_of", "$text"]
)
def test_a_misspelt_key_of_a_case_is_rejected(key):
    assert errors("cases", CASES.replace(f"{key}:", f"{key}x:"))


@pytest.mark.parametrize("kind", ["suite", "cases"])
def test_the_command_prints_a_valid_schema_that_offers_every_matcher(project, kind):
    schema = project.misroute("schema", kind).json
    Draft7Validator.check_schema(schema)
    assert set(schema["definitions"]["Matcher"]["properties"]) == set(OPERATORS)
