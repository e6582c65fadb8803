"""Which tools lack a case. Reports, `lint`, `generate` and `mutate` all count in this way."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from misroute.core.catalogue import Catalogue
from misroute.core.edits import Edit
from misroute.core.results import Report, Result
from misroute.core.tool import HOSTED, Tool
from misroute.core.trials import Case, Trial
from misroute.tools.similarity import find_look_alikes

_LONGEST_COMMAND = 100
_PLAIN = re.compile(r"\w[\w.-]{0,79}", re.ASCII)  # a name that no shell needs in quotes


@dataclass(frozen=True)
class Coverage:
    tools: int
    no_passing_case: list[str]
    no_case: list[str]  # of those, the ones that no case expects
    unscored: list[str]  # and the ones whose cases were all left without a score
    look_alikes: list[tuple[str, str]]  # of which neither has a case
    command: str | None  # drafts cases for the tools that have neither a case nor a draft


def cases_per_tool(
    cases: Iterable[Case | Trial | Result], aliases: Mapping[str, str] | None = None
) -> Counter[str]:
    """Counts the cases that require each tool, or `no_tool`.

    A `Case` names tools as its file does, so it needs the catalogue's `aliases`.
    """
    aliases = aliases or {}
    counts: Counter[str] = Counter()
    for case in cases:
        counts.update({aliases.get(name, name) for name in case.expected_tools})
    return counts


def new_tools_without_case(edits: Iterable[Edit], cases: Iterable[Trial | Result]) -> list[str]:
    """The tools that the edits add, and that none of the cases expects."""
    added = set()
    for edit in edits:
        if edit.kind == "added" and edit.tool and not edit.side and HOSTED not in edit.after:
            added.add(edit.tool)
    if not added:
        return []
    return sorted(added - cases_per_tool(cases).keys())


def find_coverage(report: Report, results: Sequence[Result]) -> Coverage | None:
    """Returns the coverage of one column, or None if the report doesn't hold its tools."""
    catalogues = _catalogues(report, results)
    tools: dict[str, Tool] = {}
    for catalogue in catalogues:
        tools |= catalogue.by_name
    if not tools:
        return None

    expected = set(cases_per_tool(results))
    scored = cases_per_tool(result for result in results if result.passed is not None)
    passing: set[str] = set()
    for result in results:
        if result.passed:
            passing |= result.called_in_passing.intersection(result.expected_tools)

    pairs: dict[tuple[str, str], None] = {}
    for catalogue in catalogues:
        for pair in find_look_alikes(catalogue):
            names = (pair.first.name, pair.second.name)
            if expected.isdisjoint(names):
                pairs[names] = None
    no_case = [name for name in tools if name not in expected]
    drafted = cases_per_tool(each for each in report.drafts if each.suite == results[0].suite)
    to_draft = [name for name in no_case if name not in drafted]
    return Coverage(
        tools=len(tools),
        no_passing_case=[name for name in tools if name not in passing],
        no_case=no_case,
        unscored=[name for name in tools if name in expected and name not in scored],
        look_alikes=list(pairs),
        command=_command(results[0], to_draft, catalogues),
    )


def _catalogues(report: Report, results: Iterable[Result]) -> list[Catalogue]:
    """Returns each different set of tools that the suite or one of its agents offers."""
    keys = dict.fromkeys(result.configuration for result in results if not _has_own_tools(result))
    found: dict[tuple[str, ...], Catalogue] = {}
    for key in keys:
        if key not in report.configurations:
            continue
        configuration = report.configurations[key]
        for agent in (configuration, *configuration.agents.values()):
            descriptions = {}
            for entry in agent.tools:
                if isinstance(entry.get("name"), str) and HOSTED not in entry:
                    descriptions[entry["name"]] = str(entry.get("description") or "")
            if descriptions and tuple(descriptions) not in found:
                tools = [Tool(name, text) for name, text in descriptions.items()]
                found[tuple(descriptions)] = Catalogue(tools)
    return list(found.values())


def _has_own_tools(result: Result) -> bool:
    own = (result.checks or {}).get("own")
    return isinstance(own, list) and "tools" in own


def _command(result: Result, tools: list[str], catalogues: list[Catalogue]) -> str | None:
    """`generate` knows only the suite's tools: not a variant's, and not a case's own."""
    if not tools or result.variant is not None:
        return None
    if not _PLAIN.fullmatch(result.suite):
        return "misroute generate"  # it asks which suite, if there are several
    general = f"misroute generate {result.suite}"
    may_be_own = result.checks is None and len(catalogues) > 1  # older reports don't tell
    if may_be_own or not all(map(_PLAIN.fullmatch, tools)):
        return general
    exact = general + "".join(f" --tool={name}" for name in tools)
    if len(exact) > _LONGEST_COMMAND:
        return general
    return exact
