"""The file that `misroute capture` writes, for a machine that can't run the application."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from misroute.app.capturing import Capture, differences, sent_catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.text import shorten
from misroute.files.jsonfile import read_json

FORMAT = 1
_REMEDY = "Write it anew with `misroute capture SUITE --output FILE`."


@dataclass(frozen=True)
class SavedCaptures:
    """One capture for all cases or, with `per_case`, one for each prompt."""

    capture: Capture | None = None
    per_case: dict[str, Capture] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)  # the names that were masked in it

    @classmethod
    def read(cls, path: Path, at: Location | None = None) -> "SavedCaptures":
        """Reads the file. `at` is the place that names it."""
        content = read_json(path, at)
        where = Location(path)
        if not isinstance(content, dict) or type(content.get("format")) is not int:
            raise InputError("this is no saved capture of an application", _REMEDY, where)
        if content["format"] > FORMAT:
            raise InputError("a later misroute wrote this capture", "Upgrade misroute.", where)
        try:
            saved = TypeAdapter(cls).validate_python(content)
        except ValidationError as failure:
            first = failure.errors()[0]
            place = ".".join(map(str, first["loc"]))
            problem = f"the saved capture is damaged: {place}: {first['msg']}"
            raise InputError(problem, _REMEDY, where) from None
        if saved.capture is None and not saved.per_case:
            raise InputError("this is no saved capture of an application", _REMEDY, where)
        for capture in saved._by_title().values():
            for sent in (capture.request, *capture.handoffs.values()):
                sent_catalogue(sent, where)
        return saved

    def for_prompt(self, prompt: str, path: Path, at: Location) -> Capture:
        capture = self.capture or self.per_case.get(prompt)
        if capture is None:
            problem = f"{shown_path(path)} has no capture for the prompt `{shorten(prompt, 60)}`"
            raise InputError(problem, _REMEDY, at)
        return capture

    def to_text(self) -> str:
        content = {"format": FORMAT}
        for key, value in asdict(self).items():
            if value:
                content[key] = value
        return json.dumps(content, ensure_ascii=False, indent=1) + "\n"

    def differences(self, current: "SavedCaptures") -> list[str]:
        """Returns a line for each place at which the current captures differ from these."""
        before, after = self._by_title(), current._by_title()
        lines = []
        for title in before | after:
            if title not in after:
                lines.append(f"- {title}")
            elif title not in before:
                lines.append(f"+ {title}")
            elif changes := differences(before[title], after[title]):
                lines.append(f"~ {title}")
                for change in changes:
                    lines.append(f"  {change}")
        return lines

    def _by_title(self) -> dict[str, Capture]:
        titled = {}
        for prompt, capture in self.per_case.items():
            titled[f"the request for `{prompt}`"] = capture
        if self.capture:
            titled["the request"] = self.capture
        return titled
