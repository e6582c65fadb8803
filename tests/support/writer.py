"""A scripted writer, for `generate`."""

import itertools
import json
import random
import re


def asked_fields(request):
    """The schema of each member that the request wants in its answer."""
    body = request.body
    if "generationConfig" in body:
        assert body["generationConfig"]["responseMimeType"] == "application/json"
        return body["generationConfig"]["responseJsonSchema"]["properties"]
    if "outputConfig" in body:
        wanted = body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]
        return json.loads(wanted["schema"])["properties"]
    wanted = body.get("response_format", {}).get("json_schema")
    wanted = wanted or (body.get("text") or body["output_config"])["format"]
    return wanted["schema"]["properties"]


def goal(request):
    """What a request to draft wants prompts for: a tool's name, or `no_tool`."""
    found = re.search(r"must call (.+), and no other", request.prompt)
    return found[1] if found else "no_tool"


def checked_prompt(request):
    """The draft that a request wants labelled. None for a request to draft."""
    if "tool" not in asked_fields(request):
        return None
    return json.loads(request.prompt.split("\n")[0].removeprefix("A user writes: "))


class Writer:
    """Drafts what `drafts` lists for a label, and then nonsense. It labels as it drafted."""

    def __init__(self, drafts=None, labels=None):
        self.drafts = {label: iter(prompts) for label, prompts in (drafts or {}).items()}
        self.labels = dict(labels or {})
        self._seeds = itertools.count()

    def __call__(self, request):
        if (prompt := checked_prompt(request)) is not None:
            return json.dumps({"tool": self.labels[prompt]})
        label = goal(request)
        answer = {}
        for key in asked_fields(request):
            answer[key] = next(self.drafts.get(label, iter([])), None) or self._nonsense()
            self.labels.setdefault(answer[key].strip(), label)
        return json.dumps(answer)

    def _nonsense(self):
        rng = random.Random(next(self._seeds))
        return " ".join("".join(rng.choices("abcdefgh", k=6)) for _ in range(5))
