"""Write a starter suite and cases. Nothing is overwritten."""

import argparse

from misroute.cli import starting
from misroute.core.errors import InputError, shown_path
from misroute.core.text import count, printable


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
    from misroute.scaffold.init import SUITE, TOOLS, start_project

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

    if summary.model is None:
        if summary.notes:
            lines += [*summary.notes, ""]
        notice = "There is a suite already."
        if app or args.tools or options.given():
            notice += " Its tools and model are unchanged."
        lines.append(f"{notice} Record what is new or stale:")
        lines.append("  pytest evals/ --misroute=record")
    else:
        if notes := summary.notes + summary.model.notes:
            lines += [*notes, ""]
        lines += starting.recording_advice(SUITE.parent, summary.model)
        where = f" in {TOOLS.as_posix()}"
        if app:
            where = " in your application"
        elif args.tools:
            where = ""
        lines.append(f"Then edit a tool's description{where}, and see what that changes:")
        lines.append("  pytest evals/ --misroute=record")
        lines.append("  misroute diff")
        if summary.tools:
            lines += ["", *_drafting_advice(summary.tools, summary.uncovered)]
    print(printable("\n".join(lines), multiline=True))
    return 0


def _drafting_advice(tools: int, uncovered: int) -> list[str]:
    lines = ["The starter cases only show that the set-up works: their prompts name the tools."]
    if uncovered:
        verb = "has" if uncovered == 1 else "have"
        lines.append(f"{uncovered:,} of {count(tools, 'tool')} {verb} no case.")
    lines.append("Have a model draft cases in users' words (add --dry-run to see the cost first):")
    return [*lines, "  misroute generate"]
