"""Keeps what a pull request changed from passing for a change of the model."""

from collections.abc import Sequence

from misroute.cassettes.plans import Plan
from misroute.core.configuration import Configuration
from misroute.core.results import Result
from misroute.diffing.broken import Renames, got_worse


def shortlists_of(result: Result) -> tuple[str, ...]:
    """Tells which tools a filter offered in each turn. Without a filter it is empty."""
    sample = result.typical_sample
    if sample is None:
        return ()
    return tuple(turn.shortlist.names_hash for turn in sample.steps if turn.shortlist)


def server_of_answer(result: Result) -> str | None:
    """The digest of the server that answered first, unless the configuration has its address."""
    sample = result.typical_sample
    if sample is None or not sample.steps:
        return None
    return sample.steps[0].server


def why_not_outside(
    plan: Plan,
    accepted: Configuration,
    asked: Configuration,
    head: Configuration,
    base_failures: Sequence[Result],
    head_failures: Sequence[Result],
    renames: Renames,
) -> str | None:
    """Both sides of a retest fail. Says why the pull request may still be to blame, if it may.

    `asked` is what the working tree made of the `accepted` configuration.
    """
    servers = {plan.server, *map(server_of_answer, base_failures)} - {None}
    if _addresses(asked) != _addresses(accepted) or len(servers) > 1:
        return "the address changed, so the request that passed can't be sent where it went"
    if plan.has_other_headers:
        return "the headers or the address's query changed, so the old request can't be sent"
    for failure in base_failures:
        turns = zip(shortlists_of(failure), plan.shortlists, strict=False)
        if any(now != before for now, before in turns):
            return "the filter now offers other tools, so the request that passed can't be sent"
    if accepted.frame is not None or accepted.side is not None:
        if head.is_cut_short or _side_texts(head) != _side_texts(accepted):
            return "the application's side requests changed, or it no longer offers tools"
        if any(_fails_at_a_built_turn(failure) for failure in base_failures):
            return "the old application can't be run, so the request that passed can't be sent"
    worse = 0
    for failure in head_failures:
        worse += all(got_worse(known, failure, renames) for known in base_failures)
    if 2 * worse >= len(head_failures):
        return "the old request fails now too, but the new one fails in a worse way"
    return None


def _addresses(configuration: Configuration) -> list[object]:
    agents = [configuration, *configuration.agents.values()]
    return [agent.model.get("base_url") for agent in agents]


def _side_texts(configuration: Configuration) -> list[str]:
    return [request.text for request in configuration.side or []]


def _fails_at_a_built_turn(result: Result) -> bool:
    """Only the first request is the application's own, once misroute stands in for it."""
    sample = result.typical_sample
    return sample is not None and len(sample.steps) > 1
