"""Write a starter suite and cases. Nothing is overwritten."""

import argparse

from misroute.cli import starting
from misroute.core.errors import InputError, shown_path
from misroute.core.text import count, printable

_RECORD = "  pytest evals/ --misroute=record"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--app",
        metavar="COMMAND",
        help="start from the request that your application sends, as in 'node agent.js {prompt}'; "
        "it keeps its own model and API unless you name others",
    )
    parser.add_argument(
        "--env",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a variable for --app, as in 'LLM_URL={url}'; may be repeated",
    )
    starting.add_tools_argument(parser, "start from your own tools")
    starting.add_model_arguments(parser)
    parser.add_argument("--github", action="store_true", help="add a GitHub Actions workflow")


def run(args: argparse.Namespace) -> int:
    from misroute.scaffold.app import AppOptions
    from misroute.scaffold.init import SUITE, start_project

    options = starting.model_options(args)
    app = None
    if args.app is not None:
        app = AppOptions(args.app, args.env)
    elif args.env:
        raise InputError("--env is for an application", "Add --app COMMAND, or leave it out.")
    summary = start_project(args.tools, options, github=args.github, app=app)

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

    if summary.model is None:
        lines += _advice_for_old_suite(has_options=bool(app or args.tools or options.given()))
    else:
        lines += starting.recording_advice(SUITE.parent, summary.model)
        lines += _editing_advice(args)
        if summary.tools:
            lines += ["", *_drafting_advice(summary.tools, summary.uncovered)]
    print(printable("\n".join(lines), multiline=True))
    return 0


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
