"""BASE and HEAD, which `diff` and `blame` both take."""

import argparse


def add_side_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "base",
        nargs="?",
        metavar="BASE",
        help="a report file, or a git revision for its baseline; `main...` is the merge base "
        "(default: the baseline)",
    )
    parser.add_argument(
        "head", nargs="?", metavar="HEAD", help="likewise (default: the latest run)"
    )
