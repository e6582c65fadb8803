"""Write a starter suite and cases. Nothing is overwritten."""

import argparse
from pathlib import Path

from misroute.cli import starting
from misroute.core.errors import shown_path
from misroute.core.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    starting.add_tools_argument(parser, "start from your own tools")
    starting.add_model_arguments(parser)
    parser.add_argument("--github", action="store_true", help="add a GitHub Actions workflow")


def run(args: argparse.Namespace) -> int:
    from misroute.scaffold.init import SUITE, TOOLS, start_project
    from misroute.scaffold.texts import ModelChoice

    choice = ModelChoice(args.model, args.base_url, args.api_key_env)
    here = Path.cwd().resolve()
    started = start_project(here, starting.rooted_project(), args.tools, choice, args.github)
    groups = {"wrote": started.written, "added to": started.extended, "kept": started.kept}
    lines = [f"{verb:<9} {shown_path(path)}" for verb, paths in groups.items() for path in paths]
    if started.model is None:
        unused = " Its tools and model are unchanged." * (
            choice != ModelChoice() or bool(args.tools)
        )
        lines += ["", f"There is a suite already.{unused} Record what is new or stale:"]
        lines += ["  pytest evals/ --misroute=record"]
    else:
        lines += ["", starting.recording_advice(SUITE.parent, started.model)]
        where = "" if args.tools else f" in {TOOLS.as_posix()}"
        lines += [f"Then edit a tool's description{where}, and see what that changes:"]
        lines += ["  pytest evals/ --misroute=record", "  misroute diff"]
    print(printable("\n".join(lines), multiline=True))
    return 0
