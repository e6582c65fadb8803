"""Keeps a check from passing only because it can't look into a secret.

Answers are judged with `${NAME}` in the place of each secret, as a replay has nothing else. So
`forbid` with `{$contains: shp_}` would never find a token that starts so.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from misroute.core.answers import Answer
from misroute.core.errors import CaseError
from misroute.core.jsontext import compact
from misroute.core.matchers import ABSENT, Matcher
from misroute.core.schemas import look_up
from misroute.core.secrets import PASSWORD, is_secret_name, placeholder
from misroute.core.steps import Step
from misroute.core.trials import Setup
from misroute.core.vault import PLACEHOLDER, Vault
from misroute.judging.calls import MadeCall
from misroute.judging.matchers import List, Object, Scalar
from misroute.judging.operators import Absent, Between, Not, Python, Text
from misroute.judging.output import structured

# These never look for a part of a text. Any other matcher may, so a new one is safe by default.
_TAKE_TEXT_WHOLE = (Scalar, Text, Between, Absent, Object, List)


def refuse_blind_checks(step: Step, answer: Answer, setup: Setup) -> None:
    """Raises CaseError if the step's `forbid`, or a `$not`, might catch the unmasked answer."""
    vault = setup.model.vault
    for call in answer.calls:
        secrets = _secrets_in(call.arguments, vault)
        if not secrets:
            continue
        wanted = []
        made = MadeCall(call, setup)
        for pattern in [*filter(made.matches, step.expected), *made.entries(step)]:
            if pattern.args:
                wanted.append(pattern.args)
        for args in wanted:
            _refuse(_blind_spots(args, call.arguments, secrets, wanted, is_negated=False))
        for pattern in step.forbid:
            if pattern.tool == call.name and pattern.args:
                spots = _blind_spots(pattern.args, call.arguments, secrets, wanted, is_negated=True)
                _refuse(spots)
    if step.reply and (secrets := _secrets_in(answer.text, vault)):
        _refuse(_blind_spots(step.reply, answer.text, secrets, [step.reply], is_negated=False))
    if step.output and (secrets := _secrets_in(answer.text, vault)):
        data = structured(answer.text)
        _refuse(_blind_spots(step.output, data, secrets, [step.output], is_negated=False))


def _secrets_in(value: Any, vault: Vault) -> list[str]:
    """Returns the placeholders in a value. It goes by their names too, as a replay must."""
    text = compact(value)
    secrets = []
    for name in PLACEHOLDER.findall(text):
        if is_secret_name(name) or PASSWORD in name or vault.names_in(placeholder(name)):
            secrets.append(placeholder(name))
    return secrets


def _refuse(spots: Iterator[tuple[Matcher, str]]) -> None:
    for matcher, secret in spots:
        raise CaseError(
            f"the answer holds a secret, which is judged as {secret}, so {matcher} can't look "
            f'into it. To rule the secret out, use {{$contains: "{secret}"}} there. If it '
            "belongs there, expect it by that name."
        )


def _blind_spots(
    matcher: Matcher, value: Any, secrets: list[str], wanted: Sequence[Matcher], *, is_negated: bool
) -> Iterator[tuple[Matcher, str]]:
    """Yields each negated matcher that finds nothing in a value, with a secret that it missed.

    `wanted` are the matchers that ask for this value. A secret that they name is meant to be there.
    """
    if value is ABSENT or matcher.matches(value) == is_negated:
        return  # the secret can't make it any worse
    is_search = isinstance(value, str) and not (
        matcher.parts or isinstance(matcher, _TAKE_TEXT_WHOLE)
    )
    if is_negated and (is_search or isinstance(matcher, Python)):
        for secret in secrets:
            if secret in compact(value) and not any(secret in str(each) for each in wanted):
                yield matcher, secret
    for part in matcher.parts:
        is_part_negated = is_negated != isinstance(matcher, Not)
        yield from _blind_spots(part, value, secrets, wanted, is_negated=is_part_negated)
    if isinstance(value, list):
        for element in matcher.elements:
            for item in value:
                yield from _blind_spots(element, item, secrets, wanted, is_negated=is_negated)
    if isinstance(value, dict):
        spots = []
        for key, member in matcher.members.items():
            inner = look_up(value, key, ABSENT)
            asking = [each.members[key] for each in wanted if key in each.members]
            found = list(_blind_spots(member, inner, secrets, asking, is_negated=is_negated))
            if is_negated and not found and not member.matches(inner):
                return  # this member rules a match out, whatever the secret is
            spots += found
        yield from spots
