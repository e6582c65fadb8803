"""The commands that start a suite: `init` and `schema`."""

import argparse
import contextlib
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.apis.table import APIS
from misroute.cli.experiments import Display
from misroute.cli.output import emit, show
from misroute.client.defaults import DEFAULT_API, DEFAULT_MODEL
from misroute.core.errors import InputError, shown_path
from misroute.core.text import count, printable
from misroute.outputs import Output

if TYPE_CHECKING:
    from misroute.experiments.limits import Limits
    from misroute.scaffold.models import ModelOptions, NewModel

_RECORD = "  pytest evals/ --misroute=record"


def init_arguments(parser: argparse.ArgumentParser) -> None:
    from misroute.hosts.table import HOSTS

    parser.add_argument(
        "--app",
        metavar="APP",
        help="test your application: a function as in agent.py:answer, a command as in "
        "'node agent.js {prompt}', or the keys of `app` as a YAML mapping; "
        "it keeps its own model and API unless you name others",
    )
    parser.add_argument(
        "--env",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a variable for --app, as in 'LLM_URL={url}' (repeatable)",
    )
    parser.add_argument(
        "--host",
        metavar="NAME",
        help=f"test the MCP server or the skills of --tools in one of {', '.join(HOSTS)}; "
        "it keeps its own model and API unless you name others",
    )
    add_tools_argument(parser, "start from your own tools")
    add_model_arguments(parser)
    parser.add_argument("--github", action="store_true", help="add a GitHub Actions workflow")
    parser.add_argument(
        "--generate",
        action="store_true",
        help="also draft cases, record them, and show which tools the model confuses; "
        "it states the cost and asks first",
    )
    parser.add_argument("--yes", action="store_true", help="with --generate: don't ask")
    parser.add_argument(
        "--per-tool", type=positive, metavar="N", help="with --generate: cases (default: 3)"
    )
    parser.add_argument(
        "--max-cost", type=float, metavar="DOLLARS", help="with --generate: stop before this sum"
    )
    parser.add_argument(
        "--concurrency",
        type=positive,
        metavar="N",
        help="with --generate: requests at once (default: 8)",
    )
    parser.set_defaults(format="terminal", output=None)


def init(args: argparse.Namespace) -> int:
    from misroute.scaffold.app_options import AppOptions
    from misroute.scaffold.init import SUITE, start_project

    options = model_options(args)
    app = None
    if args.app is not None:
        app = AppOptions(args.app, args.env)
    elif args.env:
        raise InputError("--env is for an application", "Add --app APP, or leave it out.")
    limits = _limits(args)
    summary = start_project(
        args.tools,
        options,
        github=args.github,
        app=app,
        host=args.host,
        will_generate=args.generate,
    )

    lines = []
    groups = {"wrote": summary.written, "added to": summary.extended, "kept": summary.kept}
    for verb, paths in groups.items():
        for path in paths:
            lines.append(f"{verb:<9} {shown_path(path)}")
    lines.append("")
    notes = list(summary.notes)
    if summary.model:
        notes += summary.model.notes
    if notes:
        lines += [*notes, ""]

    if args.generate:
        if summary.model is None:
            lines += ["There is a suite already. Going on with the tools and model in it.", ""]
        print(printable("\n".join(lines), multiline=True), flush=True)
        return _find_confusions(args, limits)
    if summary.model is None:
        has_options = bool(app or args.host or args.tools or options.given())
        lines += _advice_for_old_suite(has_options=has_options)
    else:
        lines += recording_advice(SUITE.parent, summary.model)
        lines += _editing_advice(args)
        if summary.tools:
            lines += ["", *_drafting_advice(summary.tools, summary.uncovered)]
    print(printable("\n".join(lines), multiline=True))
    return 0


def _limits(args: argparse.Namespace) -> "Limits":
    """Checks the flags that belong to --generate, before any file is written."""
    from misroute.experiments.generate.run import check_per_tool
    from misroute.experiments.limits import Limits

    for name in ("per_tool", "max_cost", "concurrency"):
        if getattr(args, name) is not None and not args.generate:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} is for --generate", "Add --generate, or leave it out.")
    if args.per_tool:
        check_per_tool(args.per_tool)
    return Limits(concurrency=args.concurrency or Limits.concurrency, max_cost=args.max_cost)


def _find_confusions(args: argparse.Namespace, limits: "Limits") -> int:
    from misroute.experiments.choosing import choose_suite
    from misroute.files.rootdir import find_project
    from misroute.scaffold.first_findings import GO_ON, FirstRun
    from misroute.scaffold.init import SUITE

    project, display = find_project(), Display()
    suite = SUITE.resolve()
    if not suite.exists():
        suite = choose_suite(suite.parent, project)
    run = FirstRun(suite, project, replace(limits, progress=display.show), args.per_tool or 3)
    with contextlib.redirect_stdout(sys.stderr):  # what users' code prints
        plan = run.plan()
    if plan.estimate.requests:
        emit(printable("\n".join(plan.lines()), multiline=True), None)
        if not (args.yes or _agrees()):
            print("Nothing was sent. Run the same command again when you are ready.")
            return 0
        print(flush=True)
    try:
        with contextlib.closing(display), contextlib.redirect_stdout(sys.stderr):
            findings = run.carry_out(plan)
    except KeyboardInterrupt:
        print(f"Interrupted. {GO_ON}", file=sys.stderr)
        raise
    show(args, Output(dict, lambda: findings.view))
    if findings.problem:
        sys.stdout.flush()
        raise findings.problem
    return 0


def _agrees() -> bool:
    sys.stdout.flush()
    if not (sys.stdin and sys.stdin.isatty()):
        problem = "nothing was sent, as there is no terminal to ask you at"
        raise InputError(problem, "To agree to the cost, run it again with --yes.")
    try:
        return input("Go on? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _advice_for_old_suite(*, has_options: bool) -> list[str]:
    notice = "There is a suite already."
    if has_options:
        notice += " Its tools and model are unchanged."
    return [f"{notice} Record what is new or stale:", _RECORD]


def _editing_advice(args: argparse.Namespace) -> list[str]:
    from misroute.scaffold.init import TOOLS

    where = f" in {TOOLS.as_posix()}"
    if args.app is not None:
        where = " in your application"
    elif args.tools:
        where = ""
    advice = f"Then edit a tool's description{where}, and see what that changes:"
    return [advice, _RECORD, "  misroute diff"]


def _drafting_advice(tools: int, uncovered: int) -> list[str]:
    lines = ["The starter cases only show that the set-up works: their prompts name the tools."]
    if uncovered:
        verb = "has" if uncovered == 1 else "have"
        lines.append(f"{uncovered:,} of {count(tools, 'tool')} {verb} no case.")
    lines.append("Have a model draft cases in users' words (add --dry-run to see the cost first):")
    return [*lines, "  misroute generate"]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of 1 or more")
    return int(text)


def schema_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("suite", "cases"))
    parser.add_argument("--output", type=Path, metavar="PATH", help="write to this file")


def schema(args: argparse.Namespace) -> int:
    from misroute.scaffold.json_schemas import schema_text

    emit(schema_text(args.kind), args.output)
    return 0


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME",
        help=f"the provider's name for the model (default: {DEFAULT_MODEL})",
    )
    parser.add_argument(
        "--api",
        choices=list(APIS),
        type=str.lower,
        help=f"the API to speak (default: {DEFAULT_API} for {DEFAULT_MODEL} at OpenAI, else chat)",
    )
    parser.add_argument("--base-url", metavar="URL", help="its endpoint (default: the API's maker)")
    parser.add_argument("--api-key-env", metavar="NAME", help="the variable that holds its key")


def model_options(args: argparse.Namespace) -> "ModelOptions":
    from misroute.scaffold.models import ModelOptions

    return ModelOptions(args.model, args.api, args.base_url, args.api_key_env)


def add_tools_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    forms = (
        "an MCP server's URL or its command in quotes, a folder of skills, a JSON or YAML file, "
        "file.py:NAME or package.module:NAME"
    )
    parser.add_argument("--tools", metavar="SOURCE", help=f"{purpose}: {forms}")


def recording_advice(folder: Path, model: "NewModel") -> list[str]:
    """Returns the lines that say how to record the suites in `folder`."""
    action = f"record the answers of {model.settings.model} as the baseline"
    if model.missing_key:
        action = f"set {model.missing_key}, then {action}"
    target = shlex.quote(shown_path(folder) + "/")
    return [f"Next, {action}:", f"  pytest {target} --misroute=record --misroute-accept"]
