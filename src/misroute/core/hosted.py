"""The names of providers' own tools."""

import re

TOOL_SEARCH = "tool_search"
# The types whose calls an application carries out, so that they have arguments to judge.
CLIENT_TYPES = frozenset(
    {"apply_patch", "bash", "computer", "local_shell", "memory", "shell", "text_editor"}
)
_SUFFIX = re.compile(r"(_use)?(_preview|_toolset|_call)?(_\d{8}|_\d{4}_\d\d_\d\d)?$")


def hosted_type(written: str) -> str:
    """Returns a tool's or a call's type without version or suffix, the same at every provider."""
    if written.startswith(TOOL_SEARCH):
        return TOOL_SEARCH
    if written.endswith("_code_execution"):  # the commands of Anthropic's sandbox
        return "code_execution"
    return _SUFFIX.sub("", written, count=1)
