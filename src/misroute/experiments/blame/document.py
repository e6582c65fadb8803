"""What blame found, as JSON. docs/blame.md describes the fields."""

from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject
from misroute.experiments.blame.conclusions import Blame, Cause, Conclusion


def blame_document(blame: Blame) -> JsonObject:
    document = blame.account.document() | {
        "not_compared": blame.not_compared,
        "cases": list(map(_case, blame.conclusions)),
    }
    if blame.account.estimate is not None:
        document["edits"] = list(map(Edit.to_dict, blame.edits))
    return document


def _case(conclusion: Conclusion) -> JsonObject:
    causes = [_cause(conclusion, cause) for cause in conclusion.causes]
    reverts = []
    for edit, value in conclusion.reverts:
        reverts.append(edit.to_dict() | {"to": value})
    return {
        **conclusion.pair.head.key._asdict(),
        "edits": causes[0] if causes else [],
        "flaky": conclusion.flaky,
        "undecided": conclusion.undecided,
        "reason": conclusion.reason,
        "suspects": list(map(Edit.to_dict, conclusion.suspects)),
        "other_causes": causes[1:],
        "revert": reverts,
        "revert_mends": conclusion.revert_mends,
    }


def _cause(conclusion: Conclusion, cause: Cause) -> list[JsonObject]:
    edits = []
    for part in cause:
        sentences = [change._asdict() for change in conclusion.sentences_of(part)]
        for edit in conclusion.edits_of(part):
            edits.append(edit.to_dict() | {"sentences": sentences})
    return edits
