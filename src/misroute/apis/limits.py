"""What a provider accepts in a tool's definition. Each API's folder has its providers' figures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

COMBINATIONS = ("anyOf", "oneOf", "allOf")


@dataclass(frozen=True)
class StrictSize:
    properties: int
    levels: int
    enum_values: int
    characters: int


@dataclass(frozen=True)
class StrictBudget:
    """What all the strict tools of one request may have together."""

    tools: int
    optional_parameters: int
    unions: int


@dataclass(frozen=True)
class Provider:
    name: str
    longest_name: int
    most_tools: int | None
    name_marks: str = "_-"  # what a name may hold beside letters and digits
    name_starts_with_letter: bool = False  # or with an underscore
    needs_object_type: bool = False  # the top level must say `type: object`
    rejected_at_top: tuple[str, ...] = ()
    takes_empty_description: bool = True
    parameter_names: str | None = None  # the pattern that its documents ask for
    # The rest holds in strict mode only.
    has_strict_mode: bool = True
    rejected: tuple[str, ...] = ()
    rejected_formats: tuple[str, ...] = ()
    takes_keys_beside_ref: bool = True
    takes_look_around: bool = True
    budget: StrictBudget | None = None
    unverified: tuple[str, ...] = ()
    all_required: bool = True
    enum_lists_null: bool = False
    all_or_none: bool = False  # one strict tool needs every tool to be
    formats: tuple[str, ...] | None = None
    recursion: bool = True
    highest_min_items: int | None = None
    size: StrictSize | None = None
    doubt: str | None = None  # why `strict` may not work at this address


@dataclass(frozen=True)
class Limits:
    """The providers that serve one API."""

    of_model: Callable[[str, str], Provider]  # from a model's name and its address, which may be ""
    named: Mapping[str, Provider] = field(default_factory=dict)  # as `lint --provider` names them
    # The hosts at which its maker serves other APIs too, and what holds for those there.
    by_host: Mapping[str, Provider] = field(default_factory=dict)
