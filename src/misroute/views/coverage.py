"""What `misroute report` says of the tools that a run leaves untested."""

from misroute.core.text import count
from misroute.reports.coverage import Coverage
from misroute.views.model import Block, Code, Lines, Span, Text
from misroute.views.wording import names, quote

_MOST_TOOLS = 40
_MOST_PAIRS = 10


def coverage_blocks(coverage: Coverage | None, *, complete: bool) -> list[Block]:
    if coverage is None:
        return []
    passing = coverage.tools - len(coverage.no_passing_case)
    lines: list[Text] = [f"Tools with a passing case: {passing:,} of {coverage.tools:,}."]
    if coverage.no_case and not complete:
        lines.append(Span("Only the cases that ran are counted.", "unsure"))
    not_failing = {*coverage.no_case, *coverage.unscored}
    failing = [name for name in coverage.no_passing_case if name not in not_failing]
    for title, tools in (
        ("Expected, but no case passes by calling it", failing),
        ("Expected, but no such case was scored", coverage.unscored),
        ("No case", coverage.no_case),
    ):
        if not tools:
            continue
        line = [f"{title} ({len(tools):,}): ", *names(tools, _MOST_TOOLS)]
        if len(tools) > _MOST_TOOLS:
            line.append(": see --format json")
        lines.append(line)
    blocks: list[Block] = [Lines(lines)]
    if coverage.look_alikes:
        blocks.append(Lines(_pairs(coverage.look_alikes)))
    if coverage.command:
        blocks += [Lines(["To draft the cases that are lacking:"]), Code([coverage.command], "sh")]
    return blocks


def _pairs(pairs: list[tuple[str, str]]) -> list[Text]:
    parts: list[str | Span] = [
        f"{count(len(pairs), 'look-alike pair')} with no case on either side"
    ]
    joint = ": "
    for first, second in pairs[:_MOST_PAIRS]:
        parts += [joint, quote(first), " and ", quote(second)]
        joint = "; "
    if len(pairs) > _MOST_PAIRS:
        parts.append(f"; and {len(pairs) - _MOST_PAIRS:,} more")
    return [parts]
