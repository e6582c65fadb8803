"""What `tune` found, for reading and as JSON. docs/formats.md describes the fields."""

from collections import Counter
from dataclasses import asdict

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject
from misroute.core.text import count
from misroute.diffing.comparison import Verdict
from misroute.experiments.tune.candidates import Origin
from misroute.experiments.tune.checks import Dropped
from misroute.experiments.tune.findings import Mend, SearchEnd, Tuned
from misroute.experiments.tune.held_out import FEWEST_FAMILIES, HeldOut, Part
from misroute.experiments.tune.router import case_ids
from misroute.experiments.tune.search import Suspicion, Unfixed
from misroute.files import yamlfile
from misroute.views import wording
from misroute.views.causes import wording_rows
from misroute.views.model import Code, Entries, Entry, Lines, Section, Span, Text, View

_VERDICTS = {
    Verdict.IMPROVEMENT: Span("Improvement", "good"),
    Verdict.REGRESSION: Span("Regression", "bad"),
    Verdict.INCONCLUSIVE: Span("Inconclusive", "unsure"),
    Verdict.UNCHANGED: Span("Unchanged", "unsure"),
}
_WITHOUT_EDITS = {
    SearchEnd.FINISHED: "Nothing helped",
    SearchEnd.TOO_FEW_CASES: "Too few cases to tell",
    SearchEnd.NO_FAILING_CASE: "No failing case, so there is nothing to mend",
    SearchEnd.BUDGET_TOO_SMALL: "The budget is too small",
    SearchEnd.BUDGET_SPENT: "Nothing helped before the budget was spent",
    SearchEnd.ERROR: "Stopped, as a request failed",
}
_ORIGINS = {
    Origin.WRITER: "the writer",
    Origin.EXAMPLES: "appending requests that it missed",
    Origin.CUT: "removing a sentence",
}
_REASONS = {
    Dropped.UNUSABLE: "held no description",
    Dropped.TOO_LONG: "too long",
    Dropped.LOSES_WARNING: "lost a warning or a limit",
    Dropped.LEAKS: "took a name or value from a prompt",
    Dropped.UNSUPPORTED: "claimed an unsupported ability",
}


def tune_view(tuned: Tuned) -> View:
    edits = [_entry(mend, with_texts=bool(tuned.not_applied)) for mend in tuned.mends]
    variant = []
    if tuned.mends and not tuned.applied:
        variant = yamlfile.block({"variants": {"tuned": tuned.variant}}).splitlines()
    sections = [
        Section("", [Lines(_verdict_lines(tuned) or _ending_lines(tuned))], essential=True),
        Section("Files", [Lines(_file_lines(tuned))], essential=True),
        Section("Edits", [Entries(edits)], essential=True),
        Section("To try them, paste this into the suite", [Code(variant, "yaml")], essential=True),
        Section("No wording fixed these", [Entries(list(map(_unfixed, tuned.unfixed)))]),
        Section("Search", [Lines(_search_lines(tuned))]),
        tuned.account.section(),
    ]
    return View("tune", _title(tuned), sections)


def _title(tuned: Tuned) -> Text:
    held_out = tuned.held_out
    cases = len(case_ids(held_out.trials))
    if tuned.ending is SearchEnd.DRY_RUN:
        return f"Dry run: {count(cases, 'case')} held out"
    if not tuned.mends:
        return _WITHOUT_EDITS[tuned.ending]
    shares = f"{wording.percent(held_out.base)} to {wording.percent(held_out.head)}"
    said = f": {shares} on {count(cases, 'held-out case')}, for {tuned.tokens:+,} tokens"
    return [_VERDICTS[held_out.verdict], said]


def _verdict_lines(tuned: Tuned) -> list[Text]:
    held_out = tuned.held_out
    if not tuned.mends or held_out.interval is None or held_out.p_value is None:
        return []
    fixed, broken = case_ids(held_out.flips.fixed), case_ids(held_out.flips.broken)
    low, high = map(wording.points, held_out.interval)
    lines: list[Text] = [
        f"{len(fixed):,} fixed and {len(broken):,} broken. The true change is likely {low} to "
        f"{high} points (95%, p {wording.p_value(held_out.p_value)})."
    ]
    if held_out.verdict is not Verdict.IMPROVEMENT:
        lines.append("These cases don't show that the edits help. Keep today's descriptions.")
    for label, items in [
        ("Broken: ", broken),
        ("Critical, or a forbidden call: ", case_ids(held_out.flips.vetoes)),
        ("Not asked, as the budget ran out: ", case_ids(held_out.unasked)),
        ("Worse for the model ", held_out.flips.harmed_models),
    ]:
        if items:
            lines.append([label, *wording.names(items)])
    return [*lines, _wear(held_out)]


def _wear(held_out: HeldOut) -> str:
    text = f"The held-out cases have been used {count(held_out.uses, 'time')}."
    if held_out.uses > 1:
        text += " Each further try makes a gain by luck likelier: add new cases."
    return text


def _ending_lines(tuned: Tuned) -> list[Text]:
    if tuned.ending is SearchEnd.TOO_FEW_CASES:
        return [
            f"{tuned.sizes[Part.HELD_OUT]:,} would be held out, and a proof needs "
            f"{FEWEST_FAMILIES}. Paraphrases count as one. About 60 cases can show a large gain.",
            ["To draft more: ", Span("misroute generate --per-tool 10")],
            "A draft counts here only once you have confirmed it, by removing its `draft: true`.",
        ]
    if tuned.ending is SearchEnd.BUDGET_TOO_SMALL:
        least = count(tuned.least_budget, "request")
        return [f"Today's answers and the proof alone take {least}. Raise --max-requests."]
    if tuned.ending is SearchEnd.NO_FAILING_CASE:
        return ["Every training and validation case passes. The held-out ones were not asked."]
    if tuned.ending is SearchEnd.BUDGET_SPENT:
        return ["No wording had won on the validation cases yet. The held-out ones were not asked."]
    if tuned.ending is SearchEnd.FINISHED and not tuned.tried and not tuned.dropped:
        return [
            "No wording was tried: no tool to mend is mistaken in both the training and the "
            "validation cases. Wrong arguments are not mended."
        ]
    if tuned.ending is SearchEnd.FINISHED:
        return ["No wording did better on the validation cases. The held-out ones were not asked."]
    return []


def _file_lines(tuned: Tuned) -> list[Text]:
    if tuned.applied:
        files = wording.names(list(map(shown_path, tuned.applied)))
        return [["Applied to ", *files, ". Next: ", Span("pytest --misroute=record")]]
    if tuned.not_applied:
        return [["No file was changed. ", Span(tuned.not_applied)]]
    if tuned.mends and tuned.held_out.verdict is Verdict.IMPROVEMENT:
        return ["No file was changed. Read the edits, and run it again with --apply."]
    return []


def _entry(mend: Mend, *, with_texts: bool) -> Entry:
    rows = wording_rows(mend.before or "", mend.after)
    if with_texts:  # to be copied, so nothing is cut or joined
        rows = [("before", Span(mend.before or "")), ("now", Span(mend.after))]
    origins = ", then ".join(dict.fromkeys(_ORIGINS[origin] for origin in mend.origins))
    rows += [("by", origins), ("tokens", f"{mend.tokens:+,} in each request")]
    for label, cases in [("fixed", mend.fixed), ("broke", mend.broken)]:
        if cases:
            rows.append((label, [*wording.names(cases), " (validation)"]))
    if mend.quotes:
        prompts = count(len(mend.quotes), "training prompt")
        rows.append(("private?", f"It quotes {prompts}. See that nothing private goes out."))
    if not mend.is_checked:
        rows.append(("true?", "The writer did not check its claims. Check them yourself."))
    return Entry(Span(f"the description of {mend.tool}"), rows)


def _unfixed(unfixed: Unfixed) -> Entry:
    expected = Span(unfixed.expected or "no further call")
    title: Text = ["expected ", expected, ", got ", Span(unfixed.got or "no usable answer")]
    advice = "They may be mislabelled, or beyond this model."
    if unfixed.suspicion is Suspicion.MERGE:
        advice = "Each tool is taken for the other. Perhaps they should be merged."
    return Entry(title, [("cases", wording.names(unfixed.cases)), ("", advice)])


def _search_lines(tuned: Tuned) -> list[Text]:
    lines: list[Text] = []
    if tuned.tried or tuned.dropped:
        reasons = []
        for why, number in Counter(why for _, why in tuned.dropped).items():
            reasons.append(f"{number:,} {_REASONS[why]}")
        line = f"{count(tuned.tried, 'candidate')} tried, with seed {tuned.seed}."
        if reasons:
            line += f" Dropped before: {', '.join(reasons)}."
        lines.append(line)
    if tuned.is_writer_useless:
        lines.append("The writer gave nothing usable. Name a stronger `writer` in the suite.")
    if tuned.ending is SearchEnd.BUDGET_SPENT:
        lines.append("The budget ended the search. With a larger one it goes on.")
    return lines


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
