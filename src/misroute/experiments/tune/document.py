"""What `tune` found, as JSON. docs/tune.md describes the fields."""

from dataclasses import asdict

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject
from misroute.experiments.tune.findings import Mend, Tuned
from misroute.experiments.tune.held_out import HeldOut
from misroute.experiments.tune.router import case_ids


def tune_document(tuned: Tuned) -> JsonObject:
    dropped = []
    for candidate, why in tuned.dropped:
        dropped.append({"tool": candidate.tool, "text": candidate.text, "why": why})
    return tuned.account.document() | {
        "suite": tuned.suite,
        "models": tuned.models,
        "seed": tuned.seed,
        "ending": tuned.ending,
        "edits": list(map(_edit, tuned.mends)),
        "tokens": tuned.tokens,
        "held_out": _held_out(tuned.held_out),
        "variant": tuned.variant,
        "dropped": dropped,
        "unfixed": list(map(asdict, tuned.unfixed)),
        "applied": list(map(shown_path, tuned.applied)),
        "not_applied": tuned.not_applied,
    }


def _edit(mend: Mend) -> JsonObject:
    return {
        "tool": mend.tool,
        "before": mend.before,
        "after": mend.after,
        "tokens": mend.tokens,
        "origins": mend.origins,
        "fixed": mend.fixed,
        "broken": mend.broken,
        "quotes": mend.quotes,
        "checked": mend.is_checked,
    }


def _held_out(held_out: HeldOut) -> JsonObject:
    return {
        "cases": case_ids(held_out.trials),
        "base": held_out.base,
        "head": held_out.head,
        "interval": held_out.interval,
        "broken": case_ids(held_out.flips.broken),
        "fixed": case_ids(held_out.flips.fixed),
        "vetoes": case_ids(held_out.flips.vetoes),
        "harmed_models": held_out.flips.harmed_models,
        "p_value": held_out.p_value,
        "verdict": held_out.verdict,
        "unasked": case_ids(held_out.unasked),
        "uses": held_out.uses,
    }
