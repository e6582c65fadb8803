"""What a user sees, without the parts that differ from run to run. Compare it with `snapshot`.

`pytest --snapshot-update` rewrites the snapshots. Read what changed before you commit it.
"""

import re

_PYTEST_HEADER = re.compile(
    r"(?m)^(=+ test session starts.*|platform .*|rootdir: .*|configfile.*)\n"
)
_VARYING = {
    r"(?<=127\.0\.0\.1:)\d{4,5}": "PORT",
    r"(?m)^=+ (.*) in \d+\.\d+s.*$": r"== \1 ==",
    r"(?m)^([=_])\1{2,} (.*) \1{3,}$": r"\1\1 \2 \1\1",
    r"(?m) +(\[ *\d+%\])?$": "",
}


def screen(output):
    """Takes the result of `project.run` or of `project.misroute`."""
    if hasattr(output, "outlines"):
        text = "\n".join([*output.outlines, *output.errlines, f"exit status {int(output.ret)}"])
        text = _PYTEST_HEADER.sub("", text)
    else:
        text = f"{output.out}{output.err}exit status {output.status}"
    for pattern, fixed in _VARYING.items():
        text = re.sub(pattern, fixed, text)
    return text.strip("\n")


_FINDINGS = {
    "the failure was chance": "noise",
    "the old request fails now too": "outside",
    "1 case broke:": "real",
}


def retested(result, case):
    """What pytest's closing summary says of a case's retest, by the verdict's name in JSON."""
    [said] = re.findall(rf"(?m)^1 case .*:\n  {case}\[main\]: passed .*", result.stdout.str())
    return next(verdict for words, verdict in _FINDINGS.items() if words in said)
