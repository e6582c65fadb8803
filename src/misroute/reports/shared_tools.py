"""Stores each of an application's lists of tools once, however many configurations have it.

They name the list by its hash, and not by the configuration that holds it, since a merge in git may
move the list to another one.
"""

from typing import Any

from misroute.core.jsontext import JsonObject, compact, digest

_KEY = "tools_hash"


def share_tools(configurations: dict[str, JsonObject]) -> None:
    """Leaves `tools` only in the first of an application's configurations that has that list."""
    of_applications = [each for each in configurations.values() if "frame" in each]
    stored = set()
    for entry in _with_agents(of_applications):
        if not entry["tools"]:
            continue
        entry[_KEY] = digest(compact(entry["tools"]))
        if entry[_KEY] in stored:
            del entry["tools"]
        stored.add(entry[_KEY])


def restore_tools(content: Any) -> None:
    """Gives each configuration of a report's JSON its tools. It leaves what is damaged as it is.

    A merge can take away the last copy of a list. Then the configurations that name it are dropped,
    as if the merge had taken them too.
    """
    configurations = content.get("configurations")
    if not isinstance(configurations, dict):
        return
    lists = {}
    for entry in _with_agents(list(configurations.values())):
        if "tools" in entry and isinstance(entry.get(_KEY), str):
            lists[entry[_KEY]] = entry["tools"]
    for key, configuration in list(configurations.items()):
        for entry in _with_agents([configuration]):
            if "tools" in entry or not isinstance(entry.get(_KEY), str):
                continue
            if entry[_KEY] in lists:
                entry["tools"] = lists[entry[_KEY]]
            else:
                configurations.pop(key, None)


def _with_agents(configurations: list[Any]) -> list[JsonObject]:
    """Returns the configurations, and then the agents of each."""
    entries = [each for each in configurations if isinstance(each, dict)]
    for entry in list(entries):
        if isinstance(entry.get("agents"), dict):
            entries += [each for each in entry["agents"].values() if isinstance(each, dict)]
    return entries
