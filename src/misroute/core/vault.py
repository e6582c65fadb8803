"""One suite's secrets: masked as they enter, and put back only in what is sent to a model.

So everything in between holds `${NAME}`, and no hash depends on a secret's value.
"""

import json
import os
import re
import threading
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from misroute.core.jsontext import digest
from misroute.core.secrets import (
    PASSWORD,
    Finder,
    is_ordinary,
    placeholder,
    read_variable,
    remember,
    spellings,
)
from misroute.core.text import shared_ends
from misroute.core.variables import copy_of_environment

DUMMY_KEY = "misroute-dummy-key"
PLACEHOLDER = re.compile(rf"\$\{{(\w+(?:{PASSWORD}\d*)?)\}}")
_CONTEXT = 40  # characters on each side of a secret, by which its spelling is found again
_LEAST_LIKENESS = 4  # characters; in a place less like any known one, a secret is spelt plainly
_STAND_IN = "misroute-stand-in-"


class UnsetError(Exception):
    """A secret is to be put back, but its variable, which is the argument, is not set."""


class Vault:
    """Safe to share between threads. It has no repr, as that would show the secrets."""

    def __init__(
        self, variables: Iterable[Mapping[str, str]] = (), *, from_environment: bool = True
    ) -> None:
        """It knows the secrets in the environment, and in these further variables."""
        self.finder = Finder({})
        self.stand_ins: dict[str, str] = {}  # for the variables that a replay lacks
        self._lock = threading.RLock()
        self._environment: dict[str, str] = {}
        self._key_variables: set[str] = set()
        self._values: dict[str, str] = {}  # by name; of several, the one that was last masked
        self._set: set[str] = set()  # the names whose secret the user's code surely has
        self._spelt: dict[str, str] = {}  # the secret, by each of its spellings
        self._shapes: dict[str, dict[str, str]] = defaultdict(dict)  # by secret, then by variable
        self._names: dict[str, list[str]] = {}  # by value; the first is the one that masks it
        self._meant: dict[str, str] = {}  # the real spelling for each one of a dummy
        self._literals: dict[str, Hashable] = {}  # the owner of each name that we made up
        self._masked: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)  # by context
        self._loaded: set[str] = set()  # the names that were masked before any case was played
        self._listed: set[str] = set()  # by a stored configuration or capture
        self._written: set[tuple[str, str]] = set()  # a parameter, and a variable named in it
        self._needed: set[str] = set()  # variables without which an application would not ask
        if from_environment:
            self.read_environment()
        for each in variables:
            self.learn(each)

    def read_environment(self) -> None:
        """Looks at the environment again, as a user's code may have added to it."""
        environment = copy_of_environment()
        if environment != self._environment:
            self._environment = environment
            self.learn(environment)

    def learn(self, variables: Mapping[str, str], *, are_set: bool = True) -> None:
        """Without `are_set`, the user's code may lack them, as it may not read their file."""
        found: list[tuple[str, str]] = []
        with self._lock:
            for variable, value in variables.items():
                read = read_variable(variable, value, is_key=variable in self._key_variables)
                for name, secret in read.secrets:
                    if _STAND_IN in secret or DUMMY_KEY in secret:
                        continue
                    found.append((name, secret))
                    if read.shape:
                        self._shapes[secret].setdefault(variable, read.shape)
            for name, secret in sorted(found, key=lambda each: (PASSWORD in each[0], each[0])):
                self._add(name, secret)
                if are_set:
                    self._set.add(name)

    def learn_keys(self, variables: Collection[str]) -> None:
        """Takes these variables for secret, whatever their names."""
        if not self._key_variables.issuperset(variables):
            self._key_variables.update(variables)
            self.learn(self._environment)

    def name_literal(self, name: str, secret: str, owner: Hashable) -> str:
        """Returns the placeholder for a key that is written out. Each owner's has its own name."""
        with self._lock:
            while self._literals.setdefault(name, owner) != owner:
                name += "_2"
            self._values[name] = secret
            bare = secret.removeprefix("Bearer ").rpartition(":")[2]  # of a header, or a login
            for its_name, part in ((name, secret), (name + PASSWORD, bare)):
                if not is_ordinary(part):
                    self._add(its_name, part)
            if name.startswith("MCP_"):  # its variable is documented, and overrules it
                secret = self._environment.get(name) or secret
            self._masked[name] = {("", ""): secret}
        return placeholder(name)

    def dummy_for(self, secret: str) -> str:
        """Returns what an application gets for a key. In its request, that stands for the key."""
        if secret in self.stand_ins.values():
            return secret
        if secret not in self._names:
            return DUMMY_KEY
        name = self._names[secret][0]
        # With the key's own signs, it shows how the application escapes them.
        signs = "".join(sorted(set(re.findall(r"[^\w.-]", secret, re.ASCII))))
        dummy = f"{DUMMY_KEY}{signs}-{digest(name)}"
        with self._lock:
            for spelling, meant in zip(spellings(dummy), spellings(secret), strict=True):
                self._meant.setdefault(spelling, meant)
            self._find_too(name, dummy)
        return dummy

    def mask(self, text: str, *, in_play: bool = False) -> str:
        """Returns a text that is meant for the model, with `${NAME}` in the place of each secret.

        `in_play` is for a text that only one case's dialogue brings up.
        """
        finder = self.finder
        secrets = finder.find(text)
        if not secrets:
            return text
        masked = finder.mask(text)
        shift = 0
        with self._lock:
            for found in secrets:
                name = finder.names[found[0]]
                start = found.start() + shift
                shift += len(placeholder(name)) - len(found[0])
                context = _context(masked, start, found.end() + shift)
                spelling = self._meant.get(found[0], found[0])
                self._masked[name][context] = spelling
                if spelling in self._spelt and name not in self._literals:
                    self._values[name] = self._spelt[spelling]
                if not in_play:
                    self._loaded.add(name)
        return masked

    def mask_inside(self, value: Any) -> Any:
        """Masks each text of some data in place, so that YAML's containers keep their lines."""
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict) and self.finder.names:
            for key, item in value.items():
                value[key] = self.mask_inside(item)
        elif isinstance(value, list) and self.finder.names:
            value[:] = map(self.mask_inside, value)
        return value

    def allow(self, names: Iterable[str]) -> None:
        """Has the secrets put back that a stored configuration or capture lists as masked."""
        with self._lock:
            self._listed.update(name for name in names if PLACEHOLDER.fullmatch(placeholder(name)))

    def allow_in(self, parameter: str, variables: Collection[str]) -> None:
        """Has variables expanded that the suite itself names as a parameter's credentials."""
        for variable in variables:
            self._written.add((parameter, variable))
        self.learn_keys(variables)

    def note_needed(self, variables: Iterable[str]) -> None:
        """Has recordings name these variables, so that a replay which lacks one has a stand-in."""
        with self._lock:
            self._needed.update(variables)

    def as_held(self, body: str) -> str:
        """Returns a response with each secret as the user's code has it, or its stand-in."""

        def secret(found: re.Match[str]) -> str:
            name = found[1]
            value = self._values.get(name) or _STAND_IN + digest(name)
            if value not in self.finder.names:
                return found[0]
            return json.dumps(value)[1:-1]

        with self._lock:
            return PLACEHOLDER.sub(secret, body)

    def names_in(self, text: str) -> list[str]:
        """Returns the names in a text's placeholders that stand for a secret."""
        named = set(PLACEHOLDER.findall(text))
        written = {variable for _, variable in self._written}
        with self._lock:
            return sorted(named & (self._masked.keys() | self._listed | written))

    @property
    def is_used(self) -> bool:
        return bool(self._masked or self._listed or self._written)

    def names_to_record(self, request: str) -> list[str]:
        """Returns what a replay needs stand-ins for.

        `A=B` says that A had the same value as B. `A SHAPE` gives what is not secret of a URL or a
        connection string, so that its stand-in can have the same scheme, host and user.
        """
        if not (self._masked or self._needed):
            return []
        with self._lock:
            names = self._loaded | (self._masked.keys() & PLACEHOLDER.findall(request))
            names -= self._literals.keys()
            for name in names & self._values.keys():
                secret = self._values[name]
                for other in self._names.get(secret, []):
                    if other != name:
                        names.add(f"{other}={name}")
                for variable, shape in self._shapes[secret].items():
                    names.add(f"{variable} {quote(self.finder.mask(shape), '/:@;,?&${}')}")
            return sorted(names | self._needed)

    def put_back(self, text: str, parameter: str, *, is_json: bool = False) -> str:
        """Returns a text of a request's parameter as the model is to get it. Raises UnsetError.

        A placeholder that somebody merely wrote or said stays as it is.
        """

        def secret(found: re.Match[str]) -> str:
            name = found[1]
            if name in self._masked:
                value = self._spelling(name, _context(text, *found.span()))
            elif name in self._listed or (parameter, name) in self._written:
                value = self._values.get(name) or os.environ.get(name, "").strip()
            else:
                return found[0]
            if not value or _STAND_IN in value:
                raise UnsetError(name.partition(PASSWORD)[0])
            if is_json and value == self._values.get(name):
                return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            return value

        with self._lock:
            return PLACEHOLDER.sub(secret, text)

    def stand_in_for(self, recorded: Iterable[str]) -> None:
        """Makes a stand-in for each of a recording's names that has no secret here."""
        masks = {}  # the name that masks each one
        shapes = {}
        for entry in sorted(recorded, key=lambda entry: ("=" in entry, entry)):
            name, _, shape = entry.partition(" ")
            if shape:
                shapes[name] = unquote(shape)
            else:
                name, _, mask = entry.partition("=")
                masks[name] = mask or name

        def stand_in(name: str) -> str:
            mask = masks.get(name, name)
            self._find_too(mask, _STAND_IN + digest(mask))
            return _STAND_IN + digest(mask)

        for name, mask in masks.items():
            if name in self._values and mask not in self._set:
                renamed = dict.fromkeys(spellings(self._values[name]), mask)
                self.finder = Finder({**self.finder.names, **renamed})
            variable = name.partition(PASSWORD)[0]
            if name in self._set or not variable.isidentifier():
                continue
            if variable in shapes:
                value = PLACEHOLDER.sub(lambda part: stand_in(part[1]), shapes[variable])
                self.stand_ins[variable] = value
                if name == variable:
                    self._find_too(mask, value)
            elif name == variable:
                self.stand_ins[variable] = stand_in(name)

    @contextmanager
    def around_users_code(self) -> Iterator[None]:
        """Has the stand-ins in the environment meanwhile. The caller holds ENVIRONMENT_LOCK."""
        before = {variable: os.environ.get(variable) for variable in self.stand_ins}
        os.environ.update(self.stand_ins)
        try:
            yield
        finally:
            for variable, value in before.items():
                os.environ.pop(variable, None)
                if value is not None:
                    os.environ[variable] = value
            self.read_environment()

    def _add(self, name: str, secret: str) -> None:
        if _STAND_IN in secret or DUMMY_KEY in secret:
            return
        with self._lock:
            self._values.setdefault(name, secret)
            names = self._names.setdefault(secret, [])
            if name not in names:
                names.append(name)
                self._spelt = dict.fromkeys(spellings(secret), secret) | self._spelt
                self._find_too(name, secret)

    def _find_too(self, name: str, secret: str) -> None:
        self.finder = Finder({**dict.fromkeys(spellings(secret), name), **self.finder.names})
        remember(self.finder.names)

    def _spelling(self, name: str, context: tuple[str, str]) -> str:
        """Returns the secret as it was spelt in the place that is most like this one."""
        by_context = self._masked[name]
        if context in by_context:
            return by_context[context]

        def likeness(known: tuple[str, str]) -> int:
            before = shared_ends(list(known[0][::-1]), list(context[0][::-1]))[0]
            return before + shared_ends(list(known[1]), list(context[1]))[0]

        nearest = max(by_context, key=likeness)
        if likeness(nearest) < _LEAST_LIKENESS and name not in self._literals:
            return self._values.get(name, "")
        return by_context[nearest]


def _context(text: str, start: int, end: int) -> tuple[str, str]:
    return text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
