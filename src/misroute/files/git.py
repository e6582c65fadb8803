"""The few questions that are put to git. None of them touches the working tree."""

import os
import posixpath
import subprocess
from pathlib import Path
from typing import NamedTuple

from misroute.core import limits
from misroute.core.errors import InputError

_DEEPEN = (
    "This clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
)


def listed_files(folder: Path, *options: str) -> list[str]:
    """Returns what `git ls-files` lists under a folder: nothing without git or a repository."""
    command = ["git", "--literal-pathspecs", "ls-files", "-z", *options]
    try:
        listed = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return []
    return os.fsdecode(listed.stdout).split("\0")[:-1]


class Conflict(NamedTuple):
    """A file that a merge could not settle, with the blob of each side that has it."""

    path: Path
    ancestor: str | None
    ours: str | None
    theirs: str | None


class Repository:
    """The repository around a folder. `wanted` is the revision that it is needed for, if any."""

    def __init__(self, folder: Path, wanted: str | None) -> None:
        self.root = folder
        lead = f"`{wanted}` is not a file, and can't be read as a revision"
        or_else = ", or name a report file"
        if wanted is None:
            lead, or_else = "there is no merge to settle", ""
        try:
            found = self._run("rev-parse", "--show-toplevel")
        except OSError:
            remedy = f"Install git and put it on the PATH{or_else}."
            raise InputError(f"{lead}: git can't be run", remedy) from None
        if found.returncode:
            said = os.fsdecode(found.stderr).partition("\n")[0].removeprefix("fatal: ")
            remedy = f"Run this inside the project's git repository{or_else}."
            raise InputError(f"{lead}: {said}", remedy)
        self.root = Path(os.fsdecode(found.stdout).rstrip("\r\n")).resolve()

    def find(self, name: str, kind: str) -> str | None:
        """Returns the id of the `commit` or `blob` that a name stands for."""
        if name.startswith("-"):  # git would take it for an option, and no revision starts so
            return None
        found = self._ask("rev-parse", "--verify", "--quiet", name)
        if not found:
            return None
        return self._ask("rev-parse", "--verify", "--quiet", f"{found}^{{{kind}}}")

    def commit(self, revision: str) -> str:
        """Returns the id of a revision's commit. Raises InputError if there is none."""
        if found := self.find(revision, "commit"):
            return found
        remedy = "Check the name with `git branch --all`, or fetch it with `git fetch`."
        if self.find(f"origin/{revision}", "commit"):
            remedy = f"Did you mean `origin/{revision}`?"
        elif self._is_shallow():
            remedy = f"{remedy}\n  {_DEEPEN}"
        raise InputError(f"`{revision}` is neither a file nor a git revision", remedy)

    def merge_base(self, one: str, other: str) -> str:
        if found := self._ask("merge-base", self.commit(one), self.commit(other)):
            return found
        remedy = f"Name the revision itself: `{one}`."
        if self._is_shallow():
            remedy = _DEEPEN
        raise InputError(f"`{one}` and `{other}` have no merge base", remedy)

    def files_named(self, commit: str, name: str) -> list[str]:
        """Returns the paths in a commit of the files with this name, in any folder."""
        listing = self._ask("ls-tree", "-r", "-z", "--name-only", commit) or ""
        return [path for path in listing.split("\0") if posixpath.basename(path) == name]

    def read(self, blob: str, label: str) -> bytes:
        """Returns the contents of a blob. `label` names it in messages."""
        size = self._ask("cat-file", "-s", blob)
        if size and int(size) > limits.REPORT_BYTES:
            problem = f"{label} is larger than the limit of {limits.REPORT_BYTES // limits.MB} MB"
            raise InputError(problem, "Compare with another revision.")
        found = self._run("cat-file", "blob", blob)
        if found.returncode:
            raise InputError(f"git can't read {label}", "Fetch it again, or run `git fsck`.")
        return found.stdout

    def conflicts(self) -> list[Conflict]:
        """Returns the files that a merge, a rebase or a cherry-pick has left unmerged."""
        stages: dict[str, dict[str, str]] = {}
        for entry in (self._ask("ls-files", "--unmerged", "-z") or "").split("\0"):
            if entry:
                facts, _, path = entry.partition("\t")
                _, blob, stage = facts.split()
                stages.setdefault(path, {})[stage] = blob
        conflicts = []
        for path, blobs in stages.items():
            conflicts.append(Conflict(self.root / path, *map(blobs.get, "123")))
        return conflicts

    def add(self, paths: list[Path]) -> None:
        """Stages these files and folders, with whatever was deleted in them."""
        added = self._run("--literal-pathspecs", "add", "--all", "--", *map(str, paths))
        if added.returncode:
            said = os.fsdecode(added.stderr).partition("\n")[0]
            raise InputError(f"git can't stage them: {said}", "Mend that, and run `git add`.")

    def _is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository") == "true"

    def _ask(self, *arguments: str) -> str | None:
        """Returns what git prints, or None if it fails."""
        answer = self._run(*arguments)
        if answer.returncode:
            return None
        return os.fsdecode(answer.stdout).strip()

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = ["git", *arguments]
        return subprocess.run(command, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True)
