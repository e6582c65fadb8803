"""From the two sides that a user named to their difference, for `diff` and `blame` alike."""

import shlex
from collections.abc import Sequence

from misroute.core.errors import InputError
from misroute.core.project import Project
from misroute.diffing.difference import Difference
from misroute.diffing.findings import Findings
from misroute.diffing.outdated import why_outdated
from misroute.diffing.pairer import pair_models, pair_reports, pair_variant
from misroute.diffing.revisions import Side, load_side, load_sides


def compare_sides(
    base: Side | str | None,
    head: Side | str | None,
    models: Sequence[str] | None,
    variant: str | None,
    project: Project,
) -> Difference:
    """Compares two reports; or, within one, two models or a variant with its base."""
    difference = _compare(base, head, models, variant, project)
    difference.findings = Findings(project, difference.pairing)
    words = [side for side in (base, head) if isinstance(side, str)]
    if variant is not None:
        words += ["--variant", variant]
    if base is not None or head is None:  # the command can't name a head alone
        difference.blame_command = shlex.join(["misroute", "blame", *words])
    return difference


def _compare(
    base: Side | str | None,
    head: Side | str | None,
    models: Sequence[str] | None,
    variant: str | None,
    project: Project,
) -> Difference:
    if models is None and variant is None:
        old, new = load_sides(base, head, project)
        outdated = why_outdated(new, project)
        return Difference(pair_reports(old.report, new.report), old.label, new.label, outdated)
    if models is not None and variant is not None:
        raise InputError("models and a variant can't be compared at once", "Name one of the two.")
    if base is not None and head is not None:
        flag = "--models" if models else "--variant"
        problem = f"{flag} compares within one report, and two were named"
        raise InputError(problem, "Name one, or none for the latest run.")
    side = load_side(base if head is None else head, project)
    label, report = side
    outdated = why_outdated(side, project)
    if variant is not None:
        pairing = pair_variant(report, variant)
        return Difference(pairing, label, f"the variant {variant} in {label}", outdated, label)
    if models is None or isinstance(models, str) or len(models) != 2:
        raise InputError("comparing models takes two labels", "Give the base's, then the head's.")
    first, second = models
    pairing = pair_models(report, first, second)
    return Difference(pairing, f"{first} in {label}", f"{second} in {label}", outdated, label)
