"""Says what a shell command that only looks would print in an empty folder. Nothing is run."""

import re
import shlex

from misroute.hosts.host import WORK

_DISCARDED_ERRORS = re.compile(r"2>\s*(/dev/null|&1)")
_SEPARATORS = {";", "&&", "||", "|"}
_READERS = {"cat", "head", "tail", "nl", "wc", "stat", "file", "sed"}
_LISTERS = {"ls", "find", "fd", "tree", "rg", "grep", "sort", "cd", "test", "true"}
_GIT_LOOKS = {"status", "log", "diff", "show", "ls-files", "grep", "rev-parse"}
_ACTING_OPTIONS = {
    "find": r"-(delete|exec|ok|fprint|fls).*",
    "fd": r"-[xX]|--exec.*",
    "rg": r"--pre(=.*)?",
    "sed": r"-\w*i.*|--in-place.*",
    "sort": r"-\w*o.*|--output.*",
    "tree": r"-o",
}


def shell_look(command: object) -> str | None:
    """Returns what the command prints, or None unless it plainly only reads."""
    if not isinstance(command, str) or "`" in command or "$(" in command:
        return None
    text = _DISCARDED_ERRORS.sub("", command).strip().replace("\n", " ; ")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    parts: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in _SEPARATORS:
                parts.append([])
            elif word and not word.strip(lexer.punctuation_chars):  # such as a redirection
                return None
            else:
                parts[-1].append(word)
    except ValueError:  # a quote is not closed
        return None
    lines = []
    for program, *arguments in filter(None, parts):
        printed = _printed(program, arguments)
        if printed is None:
            return None
        lines.append(printed)
    return "\n".join(filter(None, lines))


def _printed(program: str, arguments: list[str]) -> str | None:
    acting = _ACTING_OPTIONS.get(program)
    if acting and any(re.fullmatch(acting, word) for word in arguments):
        return None
    operands = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
    if program == "sed" and not (operands and re.fullmatch(r"[\d,$]+p", operands.pop(0))):
        return None
    if program in _READERS:
        return "\n".join(f"{program}: {name}: No such file or directory" for name in operands)
    if program in _LISTERS:
        return ""
    if program == "pwd":
        return WORK
    if program == "echo":
        return " ".join(arguments)
    if program == "git" and operands and operands[0] in _GIT_LOOKS:
        return "fatal: not a git repository (or any of the parent directories): .git"
    return None
