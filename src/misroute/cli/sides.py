"""BASE and HEAD, which `diff` and `blame` both take."""

import argparse
from typing import TYPE_CHECKING

from misroute.core.errors import InputError
from misroute.files.rootdir import find_project

if TYPE_CHECKING:
    from misroute.reports.pairing import Pairing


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


def pair_sides(
    base: str | None, head: str | None, variant: str | None, models: list[str] | None = None
) -> "tuple[Pairing, str, str]":
    """With a label for the base and one for the head."""
    from misroute.reports.pairing import pair_models, pair_reports, pair_variant
    from misroute.reports.revisions import load_side, load_sides

    project = find_project()
    if models is None and variant is None:
        old, new = load_sides(base, head, project)
        return pair_reports(old.report, new.report), old.label, new.label
    if head is not None:
        flag = "--models" if models else "--variant"
        problem = f"{flag} compares within one report, and two were named"
        raise InputError(problem, "Name one, or none for the latest run.")
    label, report = load_side(base, project)
    if not models:
        return pair_variant(report, variant or ""), label, f"the variant {variant} in {label}"
    first, second = models
    return pair_models(report, first, second), f"{first} in {label}", f"{second} in {label}"
