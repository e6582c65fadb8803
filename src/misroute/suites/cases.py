"""Reads each entry of a suite's `cases` into a case."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from misroute.apis.credentials import masked_params
from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, digest, without
from misroute.core.messages import last_prompt
from misroute.core.steps import Step
from misroute.core.text import shorten
from misroute.core.trials import Case, Sampling
from misroute.judging.allowing import entries_for
from misroute.suites import specs
from misroute.suites.app import Application
from misroute.suites.case_files import PythonCase, case_entries
from misroute.suites.expectations import ExpectationReader
from misroute.suites.fields import Fields, fields_of, list_entries, named_entries
from misroute.suites.models import check_params
from misroute.suites.prompts import read_messages, read_system
from misroute.tools.loading import load_catalogue
from misroute.tools.python import PythonSources

STAND_IN = "(no case yet)"

_EMPTY: dict[str, Any] = {}  # shared to save memory, as no case is ever altered
_LONGEST_SLUG = 60
_LONGEST_PARAPHRASE = 30  # the characters of a prompt that follow its entry's id


def slug(prompt: str) -> str:
    """Returns a case's default id: the prompt's words, in any script, joined by hyphens."""
    text = unicodedata.normalize("NFKC", prompt).lower()
    letters = list(text)
    for index, char in enumerate(letters):
        if unicodedata.category(char)[0] not in "LNM":  # letters, numbers and marks
            letters[index] = " "
    words = "-".join("".join(letters).split())
    if 0 < len(words) <= _LONGEST_SLUG:
        return words
    ending = f"-{digest(prompt)[:6]}"
    start = words[: _LONGEST_SLUG - len(ending)].rstrip("-") or "case"
    return start + ending


def paraphrase_id(entry_id: str | None, prompt: str) -> str:
    """Returns the id of one of an entry's `prompts`. It doesn't depend on the other prompts."""
    if entry_id is None:
        return slug(prompt)
    start = slug(prompt)[:_LONGEST_PARAPHRASE].rstrip("-")
    return f"{entry_id}-{start}-{digest(prompt)[:6]}"


class CaseReader:
    """Reads the cases of one suite. `sampling` and `spec` are that suite's own."""

    def __init__(
        self,
        python: PythonSources,
        sampling: Sampling,
        spec: specs.SuiteSpec,
        app: Application | None,
    ) -> None:
        self.warnings: list[str] = []
        self._detours = spec.detours
        self._allow = spec.allow
        self._run = app.run if app else []
        self._python = python
        self._sampling = sampling
        self._expectations = ExpectationReader(python, has_app=app is not None)
        self._catalogues: dict[tuple[Path, str], Catalogue] = {}

    def read_all(self, declared: Any, at: Location, drafts: Path | None = None) -> list[Case]:
        """Reads the cases. Beside a file of `drafts`, a suite needs none: it gets a stand-in."""
        cases: dict[str, Case] = {}
        derived: list[Case] = []  # the cases that have no `id` of their own
        for entry, where in case_entries(declared, at, self._python, drafts):
            try:
                for case in self._read(entry, where):
                    if entry.get("id") is None:
                        derived.append(case)
                    if case.id in cases:
                        raise _repeated_id(cases[case.id], case, derived)
                    cases[case.id] = case
            except InputError as error:
                if not isinstance(entry, PythonCase):
                    raise
                problem = f"{entry.origin}: {error.problem}"
                raise InputError(problem, error.remedy, error.at) from None
        if not cases and drafts:
            return self._read({"id": STAND_IN, "prompt": "Hello", "expect": NO_TOOL}, at)
        if not cases:
            remedy = "List case files or cases under `cases`, and put a case in them."
            raise InputError("the suite has no cases", remedy, at)
        return list(cases.values())

    def read_later(self, entries: list[Any], at: Location) -> list[Case]:
        """Reads further entries, once the suite's Python sources have been closed."""
        with self._python:
            return self.read_all(entries, at)

    def _read(self, entry: Any, at: Location) -> list[Case]:
        """Returns an entry's case, or one for each of its `prompts`."""
        spec = specs.CaseSpec.read(self._python.vault.mask_inside(entry), at, "a case")
        if spec.params:
            check_params(spec.params, entry, at, api=None)
        fields = fields_of(entry, at)
        if spec.prompts is None:
            messages = _messages(spec, fields, at, self.warnings)
            return [self._case(spec, fields, at, messages)]

        prompts = _prompts(spec, fields)
        ids = [paraphrase_id(spec.id, prompt) for prompt in prompts]
        shared = self._case(spec, fields, at, _said(prompts[0]))
        shared = replace(shared, paraphrases=tuple(sorted(ids)))
        cases = []
        for case_id, prompt in zip(ids, prompts, strict=True):
            cases.append(replace(shared, id=case_id, messages=_said(prompt)))
        return cases

    def _case(
        self, spec: specs.CaseSpec, fields: Fields, at: Location, messages: tuple[JsonObject, ...]
    ) -> Case:
        overrides: dict[str, Any] = {}
        if "tools" in fields:
            overrides["catalogue"] = self._catalogue(*fields["tools"])
        if "system" in fields:
            overrides["system"] = read_system(*fields["system"], self._python)
        recheck = spec.recheck
        if recheck is None:
            recheck = self._sampling.recheck
        sampling = Sampling(
            spec.samples or self._sampling.samples,
            spec.pass_rate or self._sampling.pass_rate,
            recheck,
            self._sampling.retest,
            spec.pass_rate is not None or self._sampling.is_rate_written,
        )
        if sampling == self._sampling:
            sampling = self._sampling  # saves memory
        return Case(
            id=spec.id or slug(last_prompt(messages)),
            at=at,
            messages=messages,
            steps=self._steps(fields, at, spec.detours),
            variant_steps=dict(self._variant_steps(fields, spec.detours)) or _EMPTY,
            sampling=sampling,
            tags=list(dict.fromkeys(spec.tags)),
            critical=spec.critical,
            draft=spec.draft,
            overrides=overrides or _EMPTY,
            params=masked_params(spec.params, self._python.vault) or _EMPTY,
            input=spec.input or _EMPTY,
        )

    def _steps(self, fields: Fields, at: Location, detours: int | None) -> tuple[Step, ...]:
        """Reads the steps. The suite's `detours` is no edit to one that allows nothing."""
        steps = []
        for step in self._expectations.steps(fields, at):
            if self._allow:
                step = replace(step, suite_allow=entries_for(step, self._allow, self._run))
            if detours is not None:
                step = replace(step, detours=detours)
            elif step.allow or step.suite_allow:
                step = replace(step, detours=self._detours)
            steps.append(step)
        return tuple(steps)

    def _variant_steps(
        self, fields: Fields, detours: int | None
    ) -> Iterator[tuple[str, tuple[Step, ...]]]:
        if "variants" not in fields:
            return
        for name, (entry, at) in named_entries(*fields["variants"], "variants").items():
            specs.ExpectationsSpec.read(entry, at, "a case's variant")
            kept = fields
            if "expect" in entry or "steps" in entry:
                kept = without(fields, ("expect", "steps", "reply"))
            if "steps" in entry:
                kept = without(kept, ["output"])
            elif "output" in entry:
                kept = without(kept, ["steps"])
            yield name, self._steps(kept | fields_of(entry, at), at, detours)

    def _catalogue(self, declared: Any, at: Location) -> Catalogue:
        key = (at.path.parent, repr(declared))
        if key not in self._catalogues:
            self._catalogues[key] = load_catalogue(declared or [], at, self._python)
        return self._catalogues[key]


def _repeated_id(first: Case, second: Case, derived: list[Case]) -> InputError:
    """Returns the error for two cases with one id, and says where an unwritten id came from."""
    problem = f"the id `{second.id}` is used twice: here and at {first.at}"
    prompts = []
    for case in derived:
        if case.id == second.id:
            prompts.append(f"`{shorten(last_prompt(case.messages), 60)}`")
    if not prompts:
        return InputError(problem, "Give one of the two cases another `id`.", second.at)
    if len(prompts) == 1:
        problem += f". One of them has no `id`, so it was derived from the prompt {prompts[0]}"
        return InputError(problem, "Add `id:` to that case, with another name.", second.at)
    both = " and ".join(prompts)
    if first.paraphrases is second.paraphrases and first.paraphrases:
        problem = f"the prompts {both} both give the id `{second.id}`"
        return InputError(problem, "Add `id:` beside `prompts`.", second.at)
    problem += f". Neither has an `id`, so their ids were derived from the prompts {both}"
    remedy = "Add `id:` to one of them. A derived id keeps only letters and digits, in lower case."
    return InputError(problem, remedy, second.at)


def _messages(
    spec: specs.CaseSpec, fields: Fields, at: Location, warnings: list[str]
) -> tuple[JsonObject, ...]:
    if spec.prompt is not None and "messages" in fields:
        remedy = "Keep one: the prompt can be the last of the messages."
        raise InputError("a case has both `prompt` and `messages`", remedy, at)
    if "messages" in fields:
        return read_messages(*fields["messages"], warnings)
    if spec.prompt is None:
        raise InputError("a case needs `prompt` or `messages`", "Add `prompt:`.", at)
    return _said(spec.prompt)


def _said(prompt: str) -> tuple[JsonObject, ...]:
    return ({"role": "user", "content": prompt},)


def _prompts(spec: specs.CaseSpec, fields: Fields) -> list[str]:
    value, at = fields["prompts"]
    if spec.prompt is not None:
        raise InputError("a case has both `prompts` and `prompt`", "List all in `prompts`.", at)
    if "messages" in fields:
        remedy = "Keep one: each of `prompts` starts a conversation."
        raise InputError("a case has both `prompts` and `messages`", remedy, at)
    prompts: dict[str, None] = {}
    for prompt, where in list_entries(value, at):
        if not isinstance(prompt, str) or not prompt:
            raise InputError("each of `prompts` must be text", "Put the text in quotes.", where)
        if prompt in prompts:
            problem = f"`prompts` has `{shorten(prompt, 60)}` twice"
            raise InputError(problem, "Remove one. `samples` asks a case several times.", where)
        prompts[str(prompt)] = None
    if not prompts:
        raise InputError("`prompts` is empty", "List one prompt or more.", at)
    return list(prompts)
