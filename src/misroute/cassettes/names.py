"""File names that are safe and distinct on Linux, macOS and Windows, whatever a name holds."""

import re

from misroute.core.jsontext import digest
from misroute.core.results import Key

# Lower-case ASCII and Chinese characters: no file system folds or normalises these.
_SAFE = "a-z0-9\u4e00-\u9fff"
_PLAIN = re.compile(f"[{_SAFE}][{_SAFE}_-]{{0,59}}")
_UNSAFE_RUN = re.compile(f"[^{_SAFE}]+")
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d")

CATALOGUES = "_catalogues"
CONFIGURATIONS = "_configurations"
CASSETTE_SUFFIX = ".json"
PLAN_SUFFIX = ".plan"
JOURNAL_SUFFIX = ".journal"
_RETEST = "\0retest"  # stands in a key where a variant would, and is no variant's name


def safe_name(name: str) -> str:
    """Returns the name itself if it is safe, or else its safe part, `~` and a hash.

    No safe name holds a `~`, so the two kinds never meet.
    """
    if _PLAIN.fullmatch(name) and not _RESERVED.fullmatch(name):
        return name
    safe_part = _UNSAFE_RUN.sub("-", name.lower()).strip("-")[:40]
    return f"{safe_part or 'x'}~{digest(name)[:10]}"


def retest_key(key: Key) -> Key:
    """Returns the key under which the answers of a trial's retest are recorded."""
    return key._replace(variant=_RETEST)


def cassette_name(key: Key) -> str:
    """Returns `suite/model/case.json`, with `model+variant` or `case.retest` where they apply."""
    column = safe_name(key.model)
    if key.variant == _RETEST:
        return f"{safe_name(key.suite)}/{column}/{safe_name(key.case)}.retest{CASSETTE_SUFFIX}"
    if key.variant is not None:
        column += f"+{safe_name(key.variant)}"
    return f"{safe_name(key.suite)}/{column}/{safe_name(key.case)}{CASSETTE_SUFFIX}"


def journal_of(cassette: str) -> str:
    """Returns the name or the path of the journal that lies beside a cassette."""
    return cassette.removesuffix(CASSETTE_SUFFIX) + JOURNAL_SUFFIX


def plan_of(cassette: str) -> str:
    """Returns the name or the path of the plan that lies beside a retest's cassette."""
    return cassette.removesuffix(CASSETTE_SUFFIX) + PLAN_SUFFIX


def cassette_of(file: str) -> str:
    """Returns the cassette that a journal or a plan belongs to. A cassette belongs to itself."""
    for suffix in (JOURNAL_SUFFIX, PLAN_SUFFIX):
        if file.endswith(suffix):
            return file.removesuffix(suffix) + CASSETTE_SUFFIX
    return file
