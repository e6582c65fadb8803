"""What is known of a trial's requests without asking: a filter's tools, and the first request."""

import copy
import time
from collections.abc import Iterable

from misroute.apis.conversation import Conversation, as_chat
from misroute.apis.request import Request, build_request
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError, suggest
from misroute.core.jsontext import compact, digest
from misroute.core.results import Shortlist
from misroute.core.steps import Step
from misroute.core.trials import Setup, Trial


def first_request(trial: Trial) -> Request | None:
    """Returns None if it can't be built. Playing the trial says why."""
    setup, messages = trial.setup, trial.case.messages
    try:
        offered = apply_filter(setup, trial.steps[0], [*messages])[0]
    except CaseError:
        offered = setup.catalogue
    try:
        if setup.model.host:
            from misroute.engine.host_dialogue import first_request_of_host  # it loads the proxy

            return first_request_of_host(trial, offered)
        return build_request(setup, [*messages], offered)
    except (CaseError, InputError):
        return None


def apply_filter(
    setup: Setup, step: Step, conversation: Conversation
) -> tuple[Catalogue, Shortlist | None]:
    """The tools to offer, in the catalogue's order, and what the filter did.

    The provider's own tools are not the filter's to choose, and are always offered.
    """
    catalogue = setup.catalogue
    if setup.filter is None:
        return catalogue, None
    arguments = copy.deepcopy(as_chat(conversation)), catalogue.as_given()
    started = time.perf_counter()
    names = setup.filter(*arguments)
    seconds = round(time.perf_counter() - started, 6)
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [None]
    names = list(names)
    for name in names:
        if not isinstance(name, str):
            raise CaseError(f"{setup.filter.source} must return a list of tool names, as text")
        if name not in catalogue and name not in setup.suite_tools:
            hint = suggest(name, catalogue.by_name)
            raise CaseError(f"{setup.filter.source} returned `{name}`, which is no tool. {hint}")
    offered = catalogue.shortlist([*names, *(tool.name for tool in catalogue.hosted)])
    needs = []
    for alternative in step.alternatives:
        needs.append({call.tool for call in alternative.required})
    # Of several ways to be right, the one that the filter served best counts.
    needed = min(needs, key=lambda tools: len(tools - offered.by_name.keys()), default=set[str]())
    kept = len(needed & offered.by_name.keys())
    saved = catalogue.estimated_tokens - offered.estimated_tokens
    names_hash = digest(compact(list(offered.by_name)))
    return offered, Shortlist(len(offered), len(needed), kept, saved, seconds, names_hash)
