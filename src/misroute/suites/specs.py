"""The keys of suite and case files. They check what users write, and generate the JSON Schemas.

A field marked `SkipValidation` has several forms. The reader of that form checks it, so that a
mistake gets one message at its own line instead of one for each form.
"""

from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    SkipValidation,
    WithJsonSchema,
)

from misroute.core.results import USUAL_PAIRS
from misroute.core.steps import DEFAULT_DETOURS
from misroute.hosts.table import HOSTS
from misroute.suites.fields import (
    AnyCaseApi,
    Command,
    Detours,
    Mapping,
    Moment,
    Pairs,
    Params,
    Rechecks,
    Samples,
    Share,
    Spec,
    Template,
    TemplateList,
    TemplateMapping,
    Text,
    TextMapping,
    Tools,
    Variables,
    Words,
    WordsByName,
)

PROBE = "Hello, what can you help me with on this fine day?"
HostName = Annotated[SkipValidation[str | None], WithJsonSchema({"enum": [*HOSTS, None]})]


class CallSpec(Spec):
    tool: Text = Field(description="The tool's name.")
    args: Any = Field(None, description="Arguments that must match. The others are free.")


class AllowedCallSpec(CallSpec):
    returns: Any = Field(
        "ok", description="The tool's result, {$file: path} or {$python: file.py:NAME}."
    )


class ExpectedCallSpec(AllowedCallSpec):
    optional: bool = Field(False, description="The call may be left out.")
    confirm: bool | None = Field(None, description="Whether the `confirm` policy must hold it.")


class InOrderSpec(Spec):
    in_order: SkipValidation[list[str | ExpectedCallSpec]] = Field(
        description="These calls, in this order, and no other."
    )


class EventuallySpec(Spec):
    eventually: SkipValidation[str | ExpectedCallSpec | list[str | ExpectedCallSpec]] = Field(
        description="These calls, over any number of answers, with only allowed calls between."
    )


class AnyOfSpec(Spec):
    any_of: "SkipValidation[list[Expect]]" = Field(description="Whole expectations; one must hold.")


Expect = (
    Literal["no_tool"]
    | str
    | ExpectedCallSpec
    | list[str | ExpectedCallSpec]
    | InOrderSpec
    | EventuallySpec
    | AnyOfSpec
)


class ChecksSpec(Spec):
    expect: SkipValidation[Expect | None] = Field(
        None, description="The calls that are right, or `no_tool`."
    )
    forbid: SkipValidation[str | CallSpec | list[str | CallSpec] | None] = Field(
        None, description="Calls that the model must never make, as names or as `{tool, args}`."
    )
    allow: SkipValidation[str | AllowedCallSpec | list[str | AllowedCallSpec] | None] = Field(
        None,
        description="Harmless calls that it may make on the way: names, globs or `annotations`.",
    )
    reply: Any = Field(None, description="A matcher for the model's text.")
    output: Any = Field(None, description="What a structured answer must say.")


class StepSpec(ChecksSpec):
    user: Text | None = Field(None, description="What the user says before this step.")
    returns: Any = Field("ok", description="The result of this step's calls that give none.")


class ExpectationsSpec(ChecksSpec):
    steps: SkipValidation[list[StepSpec] | None] = Field(
        None, description="What is right in each of several answers."
    )


class SystemSpec(Spec):
    source: Text = Field(alias="from", description="A text file, or a Python source.")
    args: Mapping = Field({}, description="Keyword arguments, if the source is a function.")


class CaseSpec(ExpectationsSpec):
    id: Text | None = Field(
        None,
        description="Names the test and its recording. By default it is made of the prompt's "
        "words.",
    )
    prompt: Text | None = Field(None, description="What the user says.")
    prompts: SkipValidation[list[Text] | None] = Field(
        None, description="Several wordings, each of which becomes a case."
    )
    messages: SkipValidation[list[dict[str, Any]] | None] = Field(
        None, description="A whole history, in the form of Chat Completions or Responses."
    )
    input: Params = Field(
        {}, description="Other data for the application, which gets it as `{input.NAME}`."
    )
    tags: Words = Field(
        [],
        description="Groups for which reports give separate figures. pytest's `-k` selects by "
        "them.",
    )
    critical: bool = Field(
        False, description="With `true`, the case can never be accepted as a known failure."
    )
    draft: bool = Field(
        False, description="With `true`, nobody has confirmed the case, so it never fails a run."
    )
    variants: SkipValidation[dict[str, ExpectationsSpec] | None] = Field(
        None, description="What is right instead, under each variant."
    )
    tools: SkipValidation[Tools | None] = Field(None, description="Replaces the suite's.")
    system: SkipValidation[str | SystemSpec | None] = Field(
        None, description="Replaces the suite's."
    )
    samples: Samples | None = Field(None, description="Replaces the suite's.")
    pass_rate: Share | None = Field(None, description="Replaces the suite's.")
    recheck: Rechecks | None = Field(None, description="Replaces the suite's.")
    detours: Detours | None = Field(None, description="Replaces the suite's.")
    params: Params = Field(
        {}, description="Overrides the model's parameters one by one. `null` removes one."
    )


class PriceSpec(Spec):
    input: float = Field(ge=0, allow_inf_nan=False, description="USD per million tokens.")
    cached_input: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="Defaults to `input`."
    )
    cache_write: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="Defaults to `input`."
    )
    output: float = Field(ge=0, allow_inf_nan=False, description="USD per million tokens.")


class ModelSpec(Spec):
    model: Text | None = Field(
        None,
        description="The provider's name for the model. An application or a host has its own "
        "default.",
    )
    host: HostName = Field(None, description="The host for this label, instead of the suite's.")
    base_url: Text | None = Field(
        None,
        description="The server's address, by default that of the API's maker. `${VAR}` expands "
        "when a request is sent.",
    )
    api_key_env: Text | None = Field(
        None, description="The environment variable that holds the key."
    )
    api: AnyCaseApi = Field(
        "chat",
        description="The API to speak: `chat` (Chat Completions), `responses`, `messages` "
        "(Anthropic), `gemini` or `converse` (Bedrock).",
    )
    stream: bool = Field(False, description="Asks for a stream, which is recorded as it came.")
    params: Params = Field(
        {},
        description="Fields to add to each request, such as `temperature`. They are sent as "
        "written.",
    )
    headers: TextMapping = Field(
        {}, description="HTTP headers to add, in which `${VAR}` expands. They are never recorded."
    )
    price: PriceSpec | None = Field(
        None,
        description="Replaces the published price: `{input, cached_input, cache_write, output}` "
        "in USD per million tokens.",
    )
    timeout: float = Field(
        120,
        gt=0,
        le=86400,
        description="The seconds allowed for one attempt. `service_tier: flex` gets 900.",
    )
    retries: int = Field(
        4,
        ge=0,
        le=20,
        description="How often a request is tried again after a timeout or a server's error.",
    )
    cache: bool = Field(
        True,
        description="Has the provider cache the tools and the system prompt that requests share.",
    )


class VariantSpec(Spec):
    tools: SkipValidation[dict[str, dict[str, Any] | None] | None] = Field(
        None, description="A JSON merge patch by tool name: null removes, a new name adds."
    )
    system: SkipValidation[str | SystemSpec | None] = Field(
        None, description="Instead of the suite's."
    )
    filter: Text | None = Field(None, description="Instead of the suite's; null for none.")


class LintSpec(Spec):
    disable: Words = Field([], description="Rules that are off for the whole suite.")
    tools: WordsByName = Field(
        {}, description="Rules that are off for one tool, by the tool's name."
    )


class RequestSpec(Spec):
    path: Text = Field("/", description="The route, with its query.")
    method: Text | None = Field(None, description="Default: POST with a body, and GET without.")
    headers: Variables = Field({}, description="HTTP headers. ${VAR} expands.")
    json_body: Template = Field(None, alias="json", description="The body, as JSON.")
    form: Variables = Field({}, description="The body, as the fields of a form.")


class AppSpec(Spec):
    command: Command = Field(
        [], description='Started for each case, such as [node, agent.js, "{prompt}"].'
    )
    serve: Command = Field([], description='A web service that listens on "{port}" or on PORT.')
    request: RequestSpec | None = Field(None, description="How `serve` is given a prompt.")
    function: Text | None = Field(None, description="A Python function: file.py:name.")
    args: TemplateList | None = Field(None, description='Its arguments. Default: ["{prompt}"].')
    kwargs: TemplateMapping = Field({}, description="Its keyword arguments.")
    python: Text | None = Field(None, description="The Python that runs it. Default: misroute's.")
    cwd: Text = Field(".", description="Where it runs, from this file's folder.")
    env: Variables = Field(
        {}, description='More variables for it. "{url}" is where it should send its requests.'
    )
    pin: TextMapping = Field(
        {}, description="Regular expression: text, for whatever changes from run to run."
    )
    run: Words = Field([], description="Tools that may really run, in replays too.")
    handoffs: Words = Field(
        [], description="Tools that only pass control to another agent, such as transfer_to_*."
    )
    refuses: Words = Field([], description="Statuses or exceptions that mean a deliberate block.")
    reply: str | None = Field(None, description="A fixed answer to requests that offer no tools.")
    probe: Text = Field(PROBE, description="The harmless prompt with which a run begins.")
    sort_tools: bool = Field(False, description="Sort its tools by name, if their order varies.")
    per_case: bool = Field(
        True, description="false: the prompt changes nothing else in its first request."
    )
    timeout: float = Field(60, gt=0, le=86400, description="Seconds to wait for its request.")
    saved: Text | None = Field(
        None, description="A file from `misroute capture`, for where it can't run."
    )
    watch: Words = Field([], description="Globs of the files on which `saved` depends.")


class SuiteSpec(Spec):
    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [{"required": ["models"]}, {"required": ["app"]}, {"required": ["host"]}]
        }
    )

    app: SkipValidation[AppSpec | None] = Field(
        None, description="How to start your application. It replaces `tools` and `system`."
    )
    host: HostName = Field(
        None,
        description="The program, such as `codex`, in which your MCP server or skills are tested.",
    )
    tools: SkipValidation[Tools | None] = Field(
        None,
        description="Where the tools come from: one source, or a list of sources and inline "
        "definitions.",
    )
    system: SkipValidation[str | SystemSpec | None] = Field(
        None, description="The system prompt, as text or as `{from: SOURCE}`."
    )
    now: Moment = Field(None, description="The time that your Python code sees while it loads.")
    models: SkipValidation[dict[str, str | ModelSpec | None] | None] = Field(
        None, description="Each model's settings, under its label."
    )
    writer: SkipValidation[str | ModelSpec | None] = Field(
        None,
        description="The model that writes for `generate` and `tune`. The default is the first.",
    )
    cases: SkipValidation[str | list[str | CaseSpec]] = Field(
        description="Case files, folders, globs, Python sources and inline cases."
    )
    samples: Samples = Field(1, description="How often each case is asked.")
    pass_rate: Share = Field(Fraction(1), description="The share of samples that must pass.")
    recheck: Rechecks = Field(0, description="How many more samples a failing case gets.")
    detours: Detours = Field(
        DEFAULT_DETOURS, description="How many answers of only allowed calls a step may take."
    )
    retest: Pairs = Field(
        USUAL_PAIRS,
        json_schema_extra={"default": True},
        description="Asks a case again when its outcome changes, to tell a real change from "
        "chance. A number limits how often each version is asked.",
    )
    allow: Words = Field(
        [], description="Tools that every case may call on its way: names, globs or `annotations`."
    )
    route_by: Words = Field(
        [],
        description="Arguments that pick one of a tool's actions, as in `[method]`. Another value "
        "is then a `wrong_tool`.",
    )
    confirm: Text | None = Field(
        None,
        description="Your function that says which calls a person must approve, or `annotations`.",
    )
    filter: Text | None = Field(None, description="Your function that chooses the tools to offer.")
    variants: SkipValidation[dict[str, VariantSpec] | None] = Field(
        None, description="Edits to try, by name."
    )
    lint: SkipValidation[LintSpec | None] = Field(
        None, description="Switches rules of `misroute lint` off."
    )
