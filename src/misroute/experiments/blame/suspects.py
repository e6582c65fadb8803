"""Which edits a broken case tries first."""

import re
from collections.abc import Collection

from misroute.core.edits import Edit
from misroute.core.results import Result
from misroute.diffing.pairing import edit_identity
from misroute.diffing.suspects import called_tools
from misroute.experiments.blame.mixtures import Mixer, Mixture

_CULPRIT, _WRONGLY_CALLED, _EXPECTED, _LIKELY = 4, 3, 2, 1


def rank_suspects(
    mixer: Mixer, broken: Result, culprits: Collection[str]
) -> tuple[list[Mixture], int]:
    """Returns the edits, the most suspect first, and how many of them are likely causes.

    `culprits` holds the identities of the edits that have broken other cases.
    """
    wrongly_called = called_tools(broken).difference(broken.expected_tools)
    prompt_words = _words(broken.prompt)

    def suspicion(edit: Edit) -> float:
        if edit_identity(edit) in culprits:
            return _CULPRIT
        if edit.tool in wrongly_called:
            return _WRONGLY_CALLED
        if edit.tool in broken.expected_tools:
            return _EXPECTED
        if edit.kind in ("system", "frame", "model", "params", "filter", "namespace"):
            return _LIKELY
        changed_words = _words(str(edit.before)) ^ _words(str(edit.after))
        shared = len(prompt_words & changed_words)
        return shared / (shared + 1)  # always below _LIKELY

    suspicions = {}
    likely = 0
    for whole in mixer.wholes:
        suspicions[whole] = max(map(suspicion, mixer.edits_of(whole)))
        if suspicions[whole] >= _LIKELY:
            likely += 1
    ranked = sorted(mixer.wholes, key=lambda whole: suspicions[whole], reverse=True)
    return ranked, likely


def _words(text: str) -> set[str]:
    """The words of three letters or more. Each Chinese character counts as one."""
    return set(re.findall(r"[\u3400-\u9fff]|\w{3,}", text.lower()))
