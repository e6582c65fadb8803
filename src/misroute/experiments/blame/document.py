"""What blame found, as JSON. docs/blame.md describes the fields."""

from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject
from misroute.experiments.blame.conclusions import Blamed, Cause, Conclusion


def blame_document(blamed: Blamed) -> JsonObject:
    document = blamed.account.document() | {
        "not_compared": blamed.not_compared,
        "cases": list(map(_case, blamed.conclusions)),
    }
    if blamed.account.estimate is not None:
        document["edits"] = list(map(Edit.to_dict, blamed.edits))
    return document


def _case(conclusion: Conclusion) -> JsonObject:
    causes = []
    for cause in conclusion.causes:
        causes.append(_cause(conclusion, cause))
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
