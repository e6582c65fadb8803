"""Print or save the request that a suite's application sends, or compare it with a saved copy."""

import argparse
from pathlib import Path

from misroute.cli.output import emit
from misroute.core.text import printable
from misroute.files.rootdir import find_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", type=Path, help="a suite file that has `app`")
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--output", "-o", metavar="FILE", type=Path, help="save it, for `app: {saved: FILE}`"
    )
    either.add_argument(
        "--check", metavar="FILE", type=Path, help="exit 1 if it differs from this saved copy"
    )


def run(args: argparse.Namespace) -> int:
    from misroute.app.loading import capture_suite
    from misroute.app.saved import SavedCaptures

    root = find_project().root
    if args.check is None:
        emit(capture_suite(args.suite, root, verify=True).to_text(), args.output)
        return 0
    saved = SavedCaptures.read(args.check)
    current = capture_suite(args.suite, root, verify=False, recorded_secrets=saved.secrets)
    differences = saved.differences(current)
    name = printable(str(args.check))
    if not differences:
        print(f"The application still sends what {name} holds.")
        return 0
    print(f"The application no longer sends what {name} holds:")
    for line in differences:
        print(f"  {printable(line)}")
    print(printable(f"Save it again: misroute capture {args.suite} --output {args.check}"))
    return 1
