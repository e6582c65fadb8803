"""The language in which drafts are to be written."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from misroute.core.jsontext import readable
from misroute.core.text import shorten

_SAMPLES = 2


@dataclass(frozen=True)
class Language:
    instruction: str  # for the writer
    script: str | None = None  # that a draft must use, such as `CYRILLIC`

    @classmethod
    def choose(cls, named: str | None, prompts: Sequence[str]) -> "Language":
        """Returns the language that was named, or else that of most of the prompts."""
        scripts = Counter(filter(None, map(_script, prompts)))
        if named or not scripts:
            return cls(f"Users write in {named or 'English'}.")
        script = scripts.most_common(1)[0][0]
        samples = []
        for prompt in prompts:
            if _script(prompt) == script:
                samples.append(readable(shorten(prompt, 100)))
        quoted = " and ".join(samples[:_SAMPLES])
        return cls(f"Users write in the same language as {quoted}.", script)

    def fits(self, prompt: str) -> bool:
        return self.script is None or _script(prompt) == self.script


def _script(text: str) -> str | None:
    """Returns a text's script. Latin counts only alone, as ids and brands use it everywhere."""
    scripts: Counter[str] = Counter()
    for char in filter(str.isalpha, unicodedata.normalize("NFKC", text[:500])):
        script = unicodedata.name(char, "").partition(" ")[0]
        if script.startswith(("HIRAGANA", "KATAKANA")):
            script = "CJK"
        scripts[script] += 1
    if not scripts:
        return None
    for script, letters in scripts.most_common():
        if script != "LATIN" and letters > 1:
            return script
    return "LATIN"
