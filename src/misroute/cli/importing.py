"""The command `import`."""

import argparse
import json
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.cli.starting import (
    add_model_arguments,
    add_tools_argument,
    model_options,
    positive,
    recording_advice,
)
from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError, shown_path
from misroute.core.text import count, printable

if TYPE_CHECKING:
    from misroute.core.catalogue import Catalogue
    from misroute.importers.new_cases import Imported
    from misroute.importers.target import Target

_OF_NEW_SUITE = ("name", "tools", "model", "api", "base_url", "api_key_env")
_MOST_LISTED = 5


def import_arguments(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(dest="kind", metavar="FORMAT", required=True)

    def add_format(name: str, summary: str) -> argparse.ArgumentParser:
        each = formats.add_parser(name, help=summary, description=summary)
        each.add_argument("file", type=Path, metavar="FILE")
        place = each.add_mutually_exclusive_group(required=True)
        place.add_argument("--out", type=Path, metavar="DIR", help="write a new suite here")
        if name != "bfcl":
            place.add_argument(
                "--into", type=Path, metavar="SUITE", help="add to this suite: its path or its name"
            )
        each.add_argument("--name", help="the suite's name (default: from FILE)")
        add_model_arguments(each)
        return each

    csv = add_format("csv", "A CSV or .xlsx sheet with the columns prompt and expect.")
    add_tools_argument(csv, "the tools that the rows name")
    logs = add_format(
        "logs", "Traces, or logs of requests and responses. The content tells the format."
    )
    add_tools_argument(logs, "test these tools instead of the logged ones")
    answer = logs.add_mutually_exclusive_group()
    answer.add_argument(
        "--expect",
        type=_expected,
        metavar="TOOL",
        help="the right tool, or no_tool, for the decision that went wrong in each trace",
    )
    answer.add_argument(
        "--reviewed", action="store_true", help="take the logged answers as right: make no drafts"
    )
    logs.add_argument(
        "--pick",
        action="append",
        default=[],
        metavar="N",
        help="import only this decision: its number, or its record's id (repeatable)",
    )
    logs.add_argument(
        "--no-args", action="store_true", help="expect the tools, but not their arguments"
    )
    logs.add_argument(
        "--per-tool", type=positive, metavar="N", help="keep N varied cases for each tool"
    )
    logs.add_argument("--seed", type=int, default=0, metavar="N", help="of the sample (default: 0)")
    logs.add_argument(
        "--redact",
        action="append",
        default=[],
        metavar="REGEX",
        help="take out the text that matches (repeatable)",
    )
    logs.add_argument(
        "--keep-personal",
        action="store_true",
        help="keep e-mail addresses, phone numbers and card numbers as they are",
    )
    logs.add_argument(
        "--skip-bad-lines", action="store_true", help="count bad lines, instead of stopping"
    )
    bfcl = add_format("bfcl", "Questions of the Berkeley Function Calling Leaderboard.")
    bfcl.add_argument("--answers", type=Path, metavar="FILE", help="their possible answers")
    bfcl.set_defaults(tools=None, into=None)
    triggers = add_format(
        "triggers", "A JSON list or a sheet of query and should_trigger, for one skill."
    )
    triggers.add_argument(
        "--skills",
        dest="tools",
        type=_skills_source,
        metavar="DIR",
        help="with --out: the folder of all the skills that are offered",
    )
    triggers.add_argument("--skill", required=True, metavar="NAME", help="the one that FILE tests")
    for table in (csv, triggers):
        table.add_argument(
            "--columns",
            action="append",
            default=[],
            metavar="NAME=TITLE,...",
            help="which column holds what, as in 'prompt=Customer says,expect=Handler'",
        )
        table.add_argument("--encoding", default="utf-8", help="of FILE (default: utf-8)")


def _expected(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("give a tool's name, or no_tool")
    if text.strip().lower() in (NO_TOOL, "no tool", "no-tool"):
        return NO_TOOL
    return text.strip()


def _skills_source(folder: str) -> str:
    return json.dumps({"skills": folder}, ensure_ascii=False)


def import_(args: argparse.Namespace) -> int:
    run = _import_into if args.into else _import_new
    lines = run(args)
    print(printable("\n".join(lines), multiline=True))
    return 0


def _import_new(args: argparse.Namespace) -> list[str]:
    from misroute.importers.importing import import_cases

    if args.kind == "triggers" and not args.tools:
        raise InputError("a new suite needs its skills", "Add --skills DIR.")
    summary = import_cases(
        partial(_read, args),
        args.file,
        out=args.out,
        name=args.name,
        tools=args.tools,
        options=model_options(args),
    )
    lines = [f"Imported {count(summary.cases, 'case')} from {shown_path(args.file)}."]
    for path in summary.paths:
        if path.is_dir():
            lines.append(f"  {shown_path(path)}/")
        else:
            lines.append(f"  {shown_path(path)}")
    lines.append("")
    if summary.notes:
        lines += [*summary.notes, ""]
    if args.kind == "logs" and not args.reviewed:
        return lines + _next_step(args, shown_path(args.out) + "/", summary.model.missing_key)
    return lines + recording_advice(args.out, summary.model)


def _import_into(args: argparse.Namespace) -> list[str]:
    from misroute.importers.into import import_into

    for name in _OF_NEW_SUITE:
        if getattr(args, name) and (args.kind, name) != ("triggers", "tools"):
            flag = "--" + name.replace("_", "-")
            problem = f"{flag} is for a new suite, and --into uses the suite's own"
            raise InputError(problem, "Leave it out, or give --out DIR instead of --into.")
    added = import_into(lambda target: _read(args, target.catalogue, target), args.file, args.into)
    lines = [f"Imported {count(len(added.cases), 'case')} from {shown_path(args.file)}."]
    lines += [f"  {shown_path(path)}" for path in added.files]
    if len(added.cases) <= _MOST_LISTED:
        lines += [f"    {case_id}" for case_id in added.cases]
    lines.append("")
    if added.notes:
        lines += [*added.notes, ""]
    if not added.files:
        return [*lines, "The suite is unchanged."]
    return lines + _next_step(args, shown_path(added.suite))


def _next_step(args: argparse.Namespace, suite: str, missing_key: str | None = None) -> list[str]:
    """Never advises a new baseline, which would make the logged mistake a known failure."""
    lines = []
    action = "record the model's answers"
    if args.kind == "logs" and args.expect:
        action = "record it, and see it red until you mend the cause"
    elif args.kind == "logs" and not args.reviewed:
        lines = [
            "Each is a draft: it expects what the model did, right or wrong. It is never red.",
            "To check and confirm them, run: misroute review",
        ]
    if missing_key:
        action = f"set {missing_key}, then {action}"
    return [*lines, f"Next, {action}:", f"  pytest {shlex.quote(suite)} --misroute=record"]


def _read(
    args: argparse.Namespace, catalogue: "Catalogue | None", target: "Target | None" = None
) -> "Imported":
    from misroute.importers import bfcl, csv, logs, triggers

    if args.kind == "csv":
        return csv.read_csv(args.file, args.encoding, catalogue, args.columns)
    if args.kind == "logs":
        options = logs.LogOptions(
            with_args=not args.no_args,
            per_tool=args.per_tool,
            seed=args.seed,
            redact=args.redact,
            expect=args.expect,
            picks=args.pick,
            is_reviewed=args.reviewed,
            keep_personal=args.keep_personal,
            skip_bad_lines=args.skip_bad_lines,
            model=model_options(args),
        )
        return logs.read_logs(args.file, catalogue, options, target)
    if args.kind == "triggers":
        if catalogue is None:
            raise InputError("a suite with `app` lists no skills", "Name a suite that does.")
        return triggers.read_triggers(args.file, args.skill, catalogue, args.encoding, args.columns)
    return bfcl.read_bfcl(args.file, args.answers)
