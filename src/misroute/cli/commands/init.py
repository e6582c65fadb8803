"""Write a starter suite and cases. Nothing is overwritten."""

import argparse

from misroute.cli import starting
from misroute.core.errors import shown_path
from misroute.core.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    starting.add_tools_argument(parser, "start from your own tools")
    starting.add_model_arguments(parser)
    parser.add_argument("--github", action="store_true", help="add a GitHub Actions workflow")


def run(args: argparse.Namespace) -> int:
    from misroute.scaffold.init import SUITE, TOOLS, start_project

    options = starting.model_options(args)
    summary = start_project(args.tools, options, github=args.github)

    lines = []
    groups = {"wrote": summary.written, "added to": summary.extended, "kept": summary.kept}
    for verb, paths in groups.items():
        for path in paths:
            lines.append(f"{verb:<9} {shown_path(path)}")
    lines.append("")

    if summary.model is None:
        notice = "There is a suite already."
        if args.tools or options.given():
            notice += " Its tools and model are unchanged."
        lines.append(f"{notice} Record what is new or stale:")
        lines.append("  pytest evals/ --misroute=record")
    else:
        if summary.model.notes:
            lines += [*summary.model.notes, ""]
        lines += starting.recording_advice(SUITE.parent, summary.model)
        where = "" if args.tools else f" in {TOOLS.as_posix()}"
        lines.append(f"Then edit a tool's description{where}, and see what that changes:")
        lines.append("  pytest evals/ --misroute=record")
        lines.append("  misroute diff")
    print(printable("\n".join(lines), multiline=True))
    return 0
