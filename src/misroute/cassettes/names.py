"""File names that are safe and distinct on Linux, macOS and Windows, whatever a name holds."""

import re

from misroute.core.jsontext import digest
from misroute.core.results import Key

# Lower-case ASCII and Chinese characters: no file system folds or normalises these.
_SAFE = "a-z0-9\u4e00-\u9fff"
_PLAIN = re.compile(f"[{_SAFE}][{_SAFE}_-]{{0,59}}")
_UNSAFE_RUN = re.compile(f"[^{_SAFE}]+")
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def safe_name(name: str) -> str:
    """The name itself where it can be. Else a hash follows `~`, which no plain name holds."""
    if _PLAIN.fullmatch(name) and not _RESERVED.fullmatch(name):
        return name
    return f"{_UNSAFE_RUN.sub('-', name.lower()).strip('-')[:40] or 'x'}~{digest(name)[:10]}"


def cassette_name(key: Key) -> str:
    """`suite/model/case.json`, or `suite/model+variant/case.json`."""
    variant = "" if key.variant is None else f"+{safe_name(key.variant)}"
    return f"{safe_name(key.suite)}/{safe_name(key.model)}{variant}/{safe_name(key.case)}.json"
