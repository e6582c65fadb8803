"""Make a suite and cases from a spreadsheet, request logs, a skill's triggers or BFCL's files."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.cli import starting
from misroute.core.errors import shown_path
from misroute.core.text import count, printable

if TYPE_CHECKING:
    from misroute.core.catalogue import Catalogue
    from misroute.importers.drafts import Imported


def add_arguments(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(dest="kind", metavar="FORMAT", required=True)

    def add_format(name: str, summary: str) -> argparse.ArgumentParser:
        each = formats.add_parser(name, help=summary, description=summary)
        each.add_argument("file", type=Path, metavar="FILE")
        each.add_argument("--out", type=Path, required=True, metavar="DIR", help="write here")
        each.add_argument("--name", help="the suite's name (default: from FILE)")
        starting.add_model_arguments(each)
        return each

    csv = add_format("csv", "A spreadsheet with the columns prompt and expect.")
    starting.add_tools_argument(csv, "the tools that the rows name")
    csv.add_argument(
        "--columns",
        action="append",
        default=[],
        metavar="NAME=TITLE,...",
        help="which column holds what, as in 'prompt=Customer says,expect=Handler'",
    )
    csv.add_argument("--encoding", default="utf-8", help="of FILE (default: utf-8)")
    logs = add_format(
        "logs", "Traces, or logs of requests and responses. The content tells the format."
    )
    starting.add_tools_argument(logs, "test these tools instead of the logged ones")
    logs.add_argument("--no-args", action="store_true", help="pin tools, but not arguments")
    logs.add_argument(
        "--per-tool", type=_positive, metavar="N", help="keep a sample of N cases for each tool"
    )
    logs.add_argument("--seed", type=int, default=0, metavar="N", help="of the sample (default: 0)")
    logs.add_argument(
        "--redact",
        action="append",
        default=[],
        metavar="REGEX",
        help="take out the text that matches; may be repeated",
    )
    logs.add_argument(
        "--skip-bad-lines", action="store_true", help="count bad lines, instead of stopping"
    )
    bfcl = add_format("bfcl", "Questions of the Berkeley Function Calling Leaderboard.")
    bfcl.add_argument("--answers", type=Path, metavar="FILE", help="their possible answers")
    bfcl.set_defaults(tools=None)
    triggers = add_format("triggers", "A JSON list of query and should_trigger, for one skill.")
    triggers.add_argument(
        "--skills",
        dest="tools",
        type=_skills_source,
        required=True,
        metavar="DIR",
        help="the folder of all the skills that are offered",
    )
    triggers.add_argument("--skill", required=True, metavar="NAME", help="the one that FILE tests")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of 1 or more")
    return int(text)


def _skills_source(folder: str) -> str:
    return json.dumps({"skills": folder}, ensure_ascii=False)


def run(args: argparse.Namespace) -> int:
    from misroute.importers.importing import import_cases

    summary = import_cases(
        partial(_read, args),
        args.file,
        out=args.out,
        name=args.name,
        tools=args.tools,
        options=starting.model_options(args),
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
    lines += starting.recording_advice(args.out, summary.model)
    print(printable("\n".join(lines), multiline=True))
    return 0


def _read(args: argparse.Namespace, catalogue: "Catalogue | None") -> "Imported":
    from misroute.importers import bfcl, csv, logs, triggers

    if args.kind == "csv":
        return csv.read_csv(args.file, args.encoding, catalogue, args.columns)
    if args.kind == "logs":
        options = logs.LogOptions(
            with_args=not args.no_args,
            per_tool=args.per_tool,
            seed=args.seed,
            redact=args.redact,
            skip_bad_lines=args.skip_bad_lines,
            model=starting.model_options(args),
        )
        return logs.read_logs(args.file, catalogue, options)
    if args.kind == "triggers":
        assert catalogue is not None  # --skills is required
        return triggers.read_triggers(args.file, args.skill, catalogue)
    return bfcl.read_bfcl(args.file, args.answers)
