"""Every rule, with its reason and its fix. The list in docs/lint.md is generated from these."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    finds: str
    reason: str
    fix: str


RULES: dict[str, Rule] = {}


def _rule(name: str, severity: Severity, finds: str, reason: str, fix: str) -> Rule:
    RULES[name] = Rule(name, severity, finds, reason, fix)
    return RULES[name]


INVALID_SCHEMA = _rule(
    "invalid_schema",
    "error",
    "A schema that is not valid, or whose top level the provider doesn't take.",
    "Providers reject the whole request, and no call can be validated.",
    "Mend the schema at the place named.",
)
INVALID_NAME = _rule(
    "invalid_name",
    "error",
    "A name that is too long for the provider, or has characters that it refuses.",
    "Providers reject the whole request, even where MCP allows the name.",
    "Rename the tool, with `_` in place of dots and spaces.",
)
DUPLICATE_NAME = _rule(
    "duplicate_name",
    "error",
    "Two tools with one name.",
    "A call names only its tool, so it can't say which of the two it means.",
    "Rename or remove one of them, or give its MCP server a `prefix`.",
)
UNKNOWN_REQUIRED = _rule(
    "unknown_required",
    "error",
    "A name under `required` that is not a property.",
    "The model must send an argument that it is told nothing about.",
    "Correct the name, add the property, or take it out of `required`.",
)
IMPOSSIBLE_VALUE = _rule(
    "impossible_value",
    "error",
    "An `enum` or bounds that no value can meet.",
    "No value is valid.",
    "Correct the `enum`, the `type` or the bounds.",
)
TOO_MANY_TOOLS = _rule(
    "too_many_tools",
    "error",
    "More tools than the provider takes, and no `filter`.",
    "OpenAI, DeepSeek and Gemini reject the request.",
    "Offer fewer, or give the suite your application's `filter`.",
)
STRICT_MODE = _rule(
    "strict_mode",
    "error",
    "A breach of the provider's strict mode.",
    "In strict mode the provider rejects the request.",
    "Change the schema as named, or leave strict mode off.",
)
UNKNOWN_IN_CASE = _rule(
    "unknown_in_case",
    "error",
    "A case that names a tool or an argument that its suite lacks.",
    "No call can satisfy the case, so no request is sent for it.",
    "Correct the name in the case.",
)
INVALID_SKILL_NAME = _rule(
    "invalid_skill_name",
    "error",
    "A skill's name that the Agent Skills standard forbids.",
    "The Agent Skills standard forbids it, so a host may leave the skill out.",
    "Rename the skill and its folder, as in `pdf-forms`.",
)
INVALID_SKILL_DESCRIPTION = _rule(
    "invalid_skill_description",
    "error",
    "A skill's description that is missing, or longer than 1,024 characters.",
    "The Agent Skills standard forbids it, so a host may cut it or leave the skill out.",
    "Say what the skill does and when to use it, and move the rest below the front matter.",
)
SKILL_FRONT_MATTER = _rule(
    "skill_front_matter",
    "warning",
    "A skill whose `name` is not its folder's, or whose `compatibility` is too long.",
    "The Agent Skills standard forbids it, and hosts differ in what they make of it.",
    "Give the skill and its folder one name, or shorten `compatibility`.",
)
PROVIDER_LIMIT = _rule(
    "provider_limit",
    "warning",
    "An empty description at Bedrock, or a parameter's name that Gemini's documents rule out.",
    "The provider may reject the request that your application sends.",
    "Describe the tool, or name the parameter with up to 64 letters, digits and `_`.",
)
CUT_DESCRIPTION = _rule(
    "cut_description",
    "warning",
    "An MCP tool's description that is longer than 2,048 characters.",
    "Claude Code cuts it there, so its model never reads the rest.",
    "Say first when to use the tool, and move details to its parameters.",
)
STRICT_MODE_DOUBT = _rule(
    "strict_mode_doubt",
    "warning",
    "What strict mode is reported, but not verified, to refuse or to ignore.",
    "The provider may reject the request, or not enforce the schema.",
    "Record one case to find out, or change what is named.",
)
RETIRED_MODEL = _rule(
    "retired_model",
    "warning",
    "A model that its provider is reported to have retired.",
    "Its recordings still replay, but nothing new can be recorded.",
    "Name its successor under the same label, record, and see the change with `misroute diff`.",
)
INCOMPLETE_SCHEMA = _rule(
    "incomplete_schema",
    "warning",
    "A schema without `type: object`, an array without `items`, or a `$ref` to another document.",
    "The model has to guess what to send, and some providers reject it.",
    "Spell the missing part out in the schema.",
)
MISSING_DESCRIPTION = _rule(
    "missing_description",
    "warning",
    "A tool without a description.",
    "The model has only the name to choose by.",
    "Say what it does, when to use it, and what to use otherwise.",
)
VAGUE_DESCRIPTION = _rule(
    "vague_description",
    "warning",
    "A tool's description that only repeats a short name, or is a placeholder.",
    "The model learns nothing that the name didn't say.",
    "Say what it returns or changes, when to use it, and what to use otherwise.",
)
MISSING_PARAMETER_DESCRIPTION = _rule(
    "missing_parameter_description",
    "warning",
    "A parameter with no description, `enum` or `format`, which its tool doesn't explain either.",
    "The model has to guess the value from the name.",
    "Say what it means, with a unit or an example.",
)
VAGUE_PARAMETER_DESCRIPTION = _rule(
    "vague_parameter_description",
    "warning",
    "A text parameter whose description only repeats its name, or is a placeholder.",
    "The model has to guess the value from the name.",
    "Say where the value comes from, or give an example.",
)
VAGUE_NAME = _rule(
    "vague_name",
    "warning",
    "A tool such as `query_1` or `get_data`, or a parameter such as `arg1`.",
    "The name fits any request, so it draws calls that belong elsewhere.",
    "Name the action and its object, as in `search_orders`.",
)
SIMILAR_NAMES = _rule(
    "similar_names",
    "warning",
    "Names that hardly differ, unless each description names the other tool.",
    "The model can't tell from the names which is which.",
    "Put the difference into the names, or merge the tools.",
)
SIMILAR_TOOLS = _rule(
    "similar_tools",
    "warning",
    "Tools that seem to do the same thing, where neither names the other.",
    "One request fits both, and nothing says which to take.",
    'Add the boundary, as in "Not for X: use other_tool", or merge them.',
)
UNKNOWN_TOOL_MENTIONED = _rule(
    "unknown_tool_mentioned",
    "warning",
    "A description that points at a tool which is not offered.",
    "The model is sent to a tool that it can't call.",
    "Name the tool that took its place, or remove the advice.",
)
DEPRECATED_TOOL_MENTIONED = _rule(
    "deprecated_tool_mentioned",
    "warning",
    "A description that points at a deprecated tool.",
    "The model is sent to a tool that then tells it to stay away.",
    "Name the tool that took its place, or remove the advice.",
)
CHOICES_IN_PROSE = _rule(
    "choices_in_prose",
    "warning",
    "A text parameter whose description lists its values, with no `enum`.",
    "Nothing holds the model to the list, or to its spelling.",
    "Put the values in an `enum`.",
)
MISSING_FORMAT = _rule(
    "missing_format",
    "warning",
    "An id or a date, as text, with no format, pattern, example or origin.",
    "The model makes a format up, or passes a name where an id belongs.",
    "Give an example or a `format`, or name the tool that returns the value.",
)
DEEP_NESTING = _rule(
    "deep_nesting",
    "warning",
    "Arguments with more than 3 levels of objects, the outermost included.",
    "Each level is another place at which to misplace a value.",
    "Flatten the arguments, or split the tool.",
)
OPEN_OBJECT = _rule(
    "open_object",
    "warning",
    "An object that takes keys which it doesn't list.",
    "An argument that the model invents or misspells passes validation.",
    "List the properties, and set `additionalProperties: false`.",
)
MANY_TOOLS = _rule(
    "many_tools",
    "warning",
    "More than 20 tools and no `filter`.",
    "Every request pays for every tool, and each is one more wrong choice.",
    "Offer a shortlist for each request, and test it with the suite's `filter`.",
)
NO_DATE_IN_SYSTEM = _rule(
    "no_date_in_system",
    "warning",
    "A date parameter, in a suite whose system prompt holds no date.",
    'The model can\'t work out "yesterday" or "this month".',
    "Put today's date in the system prompt, and fix it with `now`.",
)
UNTESTED_TOOL = _rule(
    "untested_tool",
    "warning",
    "A tool that no case expects.",
    "The model could stop calling it, and the suite would pass.",
    "Add a case that expects it.",
)
ONLY_KNOWN_FAILURES = _rule(
    "only_known_failures",
    "warning",
    "A tool, or `no_tool`, whose cases all fail in the baseline, with every model.",
    "A known failure keeps the run green, so nothing shows that the tool can be reached.",
    "Mend the description until a case passes, or add a case that does. Then accept.",
)
ONLY_DRAFTS = _rule(
    "only_drafts",
    "warning",
    "A suite whose cases are all drafts.",
    "A draft never fails a run, whatever the model does.",
    "Confirm the drafts in `misroute review`, or remove `draft: true` from each that is right.",
)
NO_TOOL_UNTESTED = _rule(
    "no_tool_untested",
    "warning",
    "A suite in which no case expects `no_tool` as its first answer.",
    "A model that always calls something would pass.",
    "Add small talk or a general question, with `expect: no_tool`.",
)
UNTESTED_PAIR = _rule(
    "untested_pair",
    "warning",
    "Look-alike tools that no cases tell apart.",
    "The model could take one for the other, and the suite would pass.",
    "Add a case for each that the other would fail.",
)
UNTESTED_CONFIRM = _rule(
    "untested_confirm",
    "warning",
    "A tool that is destructive, by its annotations or its name, and that no case expects with "
    "`confirm`.",
    "Nothing shows that the application asks before it acts.",
    "Give the suite a `confirm` policy, and expect the call with `confirm: true`.",
)
PROMPT_IN_DESCRIPTION = _rule(
    "prompt_in_description",
    "warning",
    "A case whose prompt stands in a tool's descriptions.",
    "The case tests copying, and says little about other wordings.",
    "Reword the case, or the example in the description.",
)
CONFLICTING_CASES = _rule(
    "conflicting_cases",
    "warning",
    "Cases that make the same request, and expect different tools or argument values.",
    "One answer can't pass both.",
    "Remove one, or join them with `any_of`.",
)
