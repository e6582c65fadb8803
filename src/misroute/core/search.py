"""Why a tool that is hidden behind a search was not called."""

from dataclasses import dataclass
from typing import Literal

SearchVerdict = Literal["not_searched", "not_found", "not_chosen"]

# What happened, and the remedy.
_WORDING = {
    "not_searched": (
        "the search never found {}, as the model did not search",
        "Say in the system prompt what it can search for, or don't defer the tool.",
    ),
    "not_found": (
        "the search never found {}",
        "Put the words that users say into its name and description, or its namespace's.",
    ),
    "not_chosen": (
        "{} was found and not chosen",
        "Say in its description when to use it, and how it differs from the others.",
    ),
}


@dataclass(frozen=True, slots=True)
class SearchMiss:
    tool: str
    verdict: SearchVerdict

    @property
    def remedy(self) -> str:
        return _WORDING[self.verdict][1]

    def __str__(self) -> str:
        return f"{_WORDING[self.verdict][0].format(self.tool)}. {self.remedy}"
