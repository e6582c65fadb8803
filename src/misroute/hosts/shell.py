"""Says what a shell command that only looks would print in an empty folder. Nothing is run."""

import posixpath
import re
import shlex
from pathlib import PurePosixPath

from misroute.hosts.host import WORK

_DISCARDED_ERRORS = re.compile(r"2>\s*(/dev/null|&1)")
_SEPARATORS = {";", "&&", "||", "|"}
_PRINTERS = {"cat", "head", "tail", "nl", "sed"}
_READERS = {*_PRINTERS, "wc", "stat", "file"}
_LISTERS = {"ls", "find", "fd", "tree", "rg", "grep", "sort", "cd", "test", "true"}
_GIT_LOOKS = {"status", "log", "diff", "show", "ls-files", "grep", "rev-parse"}
_ACTING_OPTIONS = {
    "find": r"-(delete|exec|ok|fprint|fls).*",
    "fd": r"-[a-zA-Z]*[xX]|--exec.*",
    "git": r"--output.*",
    "rg": r"--pre(=.*)?",
    "sed": r"-\w*i.*|--in-place.*",
    "sort": r"-\w*o.*|--output.*",
    "tree": r"-o",
}


def shell_look(command: object) -> str | None:
    """Returns what the command prints, or None unless it plainly only reads."""
    parts = _parts(command)
    if parts is None:
        return None
    lines = []
    for program, *arguments in parts:
        printed = _printed(program, arguments)
        if printed is None:
            return None
        lines.append(printed)
    return "\n".join(filter(None, lines))


def skills_read(command: object, folder: str = "") -> list[str]:
    """Returns the folders whose SKILL.md the command prints. To list or count one loads nothing."""
    names = []
    for program, *arguments in _parts(command) or []:
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[-1])
        elif program in _PRINTERS:
            for word in arguments:
                path = PurePosixPath(folder, word)
                if path.name == "SKILL.md" and path.parent.name:
                    names.append(path.parent.name)
    return names


def _parts(command: object) -> list[list[str]] | None:
    """Returns the words of each simple command, or None if there is more to it than those."""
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
    return list(filter(None, parts))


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
