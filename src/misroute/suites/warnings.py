"""Finds what loads, but is unlikely to be what its writer meant."""

from collections.abc import Iterator

from misroute.core.errors import Location, suggest
from misroute.core.trials import Case
from misroute.files.mistakes import find_odd_space
from misroute.suites.suite import Suite


def find_warnings(suite: Suite) -> Iterator[str]:
    """Yields the suite's warnings, each with its file and line."""
    yield from _of_sources(suite)
    yield from _unknown_variants(suite)
    case_files = []
    for path in dict.fromkeys(case.at.path for case in suite.cases):
        if path.suffix != ".py":
            case_files.append(path)
    for path in dict.fromkeys([suite.path, *case_files]):
        found = find_odd_space(path)
        if found:
            yield f"{found.at}: {found.problem}. {found.remedy}"


def _of_sources(suite: Suite) -> Iterator[str]:
    """Yields each warning of the suite's sources of tools, and of its cases' own, once."""
    warnings = dict.fromkeys(suite.catalogue.notes.warnings)
    for case in suite.cases:
        if "catalogue" in case.overrides:
            warnings.update(dict.fromkeys(case.overrides["catalogue"].notes.warnings))
    yield from warnings
    for prompt in suite.catalogue.notes.agent_prompts:
        if suite.system and prompt.strip() not in suite.system:
            yield (
                f"{Location(suite.path)}: `system` takes the place of the agent's instructions, "
                "so a change to them goes unseen. Remove `system` to test them."
            )


def _unknown_variants(suite: Suite) -> Iterator[str]:
    """Warns of variants that only cases name. It is no error, as suites may share a case file."""
    first_use: dict[str, Case] = {}
    for case in suite.cases:
        for name in case.variant_steps.keys() - suite.variants.keys():
            first_use.setdefault(name, case)
    for name, case in first_use.items():
        hint = suggest(name, suite.variants)
        yield f"{case.at}: the suite {suite.name} has no variant `{name}`. {hint}"
