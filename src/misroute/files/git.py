"""The few questions that are put to git. None of them touches the working tree."""

import os
import posixpath
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from misroute.core import limits
from misroute.core.errors import InputError
from misroute.core.variables import copy_of_environment

DEEPEN = (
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


class Commit(NamedTuple):
    id: str
    parents: list[str]
    short: str  # its id, as git abbreviates it
    date: str  # the author's, as in 2026-08-20
    subject: str


class Blobs:
    """Reads many files from one `git cat-file --batch`, which runs until `close`."""

    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self._git = subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def read(self, name: str, label: str = "it") -> bytes | None:
        """Returns the contents of a blob or of `COMMIT:PATH`, or None if there is no such file."""
        questions, answers = self._git.stdin, self._git.stdout
        assert questions is not None
        assert answers is not None
        questions.write(os.fsencode(name) + b"\n")
        questions.flush()
        header = answers.readline().split()
        if not header:
            raise _unreadable(label)
        if header[-1] == b"missing":
            return None
        size = int(header[-1])
        if size > limits.REPORT_BYTES:
            for left in range(size + 1, 0, -limits.MB):
                answers.read(min(left, limits.MB))
            problem = f"{label} is larger than the limit of {limits.REPORT_BYTES // limits.MB} MB"
            raise InputError(problem, "Name other revisions.")
        data = answers.read(size)
        if not answers.readline():
            raise _unreadable(label)
        return data

    def close(self) -> None:
        self._git.kill()
        with suppress(OSError, ValueError):
            self._git.communicate()


def _unreadable(label: str) -> InputError:
    return InputError(f"git can't read {label}", "Fetch it again, or run `git fsck`.")


def _complaint(failed: subprocess.CompletedProcess[bytes]) -> str:
    return os.fsdecode(failed.stderr).partition("\n")[0].removeprefix("fatal: ")


class Repository:
    """The repository around a folder. `lead` and `or_else` frame the error if there is none."""

    def __init__(self, folder: Path, lead: str, or_else: str = "") -> None:
        self.root = folder
        try:
            found = self._run("rev-parse", "--show-toplevel")
        except OSError:
            remedy = f"Install git and put it on the PATH{or_else}."
            raise InputError(f"{lead}: git can't be run", remedy) from None
        if found.returncode:
            remedy = f"Run this inside the project's git repository{or_else}."
            raise InputError(f"{lead}: {_complaint(found)}", remedy)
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
        elif self.is_shallow():
            remedy = f"{remedy}\n  {DEEPEN}"
        raise InputError(f"`{revision}` is neither a file nor a git revision", remedy)

    def merge_base(self, one: str, other: str) -> str:
        if found := self._ask("merge-base", self.commit(one), self.commit(other)):
            return found
        remedy = f"Name the revision itself: `{one}`."
        if self.is_shallow():
            remedy = DEEPEN
        raise InputError(f"`{one}` and `{other}` have no merge base", remedy)

    def default_branch(self) -> str | None:
        """Returns the one that `origin` names, or else one with a usual name, or else this one."""
        if named := self._ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            return named.removeprefix("refs/remotes/origin/")
        for place in ("refs/remotes/origin", "refs/heads"):
            for name in ("main", "master", "trunk", "develop"):
                if self.find(f"{place}/{name}", "commit"):
                    return name
        return self._ask("branch", "--show-current")

    def files_named(self, commit: str, name: str) -> list[str]:
        """Returns the paths in a commit of the files with this name, in any folder."""
        listing = self._ask("ls-tree", "-r", "-z", "--name-only", commit) or ""
        return [path for path in listing.split("\0") if posixpath.basename(path) == name]

    def read(self, blob: str, label: str) -> bytes:
        """Returns the contents of a blob. `label` names it in messages."""
        with self.blobs() as blobs:
            data = blobs.read(blob, label)
        if data is None:
            raise _unreadable(label)
        return data

    def blobs(self) -> "closing[Blobs]":
        return closing(Blobs(self.root))

    def commits(self, revisions: Sequence[str], paths: list[str]) -> list[Commit]:
        """Returns the commits that changed these files, oldest first. Raises InputError.

        The parents of each are the nearest commits before it that changed them too.
        """
        if not revisions and not self.find("HEAD", "commit"):
            return []
        options = ["--date-order", "--reverse", "--parents", "--date=short", "--format=%h %ad %s"]
        selection = ["--end-of-options", *(revisions or ["HEAD"]), "--", *paths]
        listed = self._run("--literal-pathspecs", "rev-list", *options, *selection)
        if listed.returncode:
            remedy = "Name a revision or a range, as in `main` or `v1.2..main`."
            if self.is_shallow():
                remedy = f"{remedy}\n  {DEEPEN}"
            raise InputError(f"git can't list the commits: {_complaint(listed)}", remedy)
        lines = listed.stdout.decode(errors="replace").split("\n")
        commits = []
        for ids, facts in zip(lines[::2], lines[1::2], strict=False):
            _, own, *parents = ids.split()
            short, date, subject = facts.split(" ", 2)
            commits.append(Commit(own, parents, short, date, subject))
        return commits

    def former_paths(self, path: str, revisions: Sequence[str]) -> list[str]:
        """Returns the paths from which a file was moved, the latest first."""
        options = ["--follow", "--diff-filter=R", "--name-status", "-z", "--format="]
        selection = ["--no-show-signature", "--end-of-options", *revisions, "--", path]
        moves = self._ask("--literal-pathspecs", "log", *options, *selection) or ""
        return moves.split("\0")[1::3]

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
            problem = f"git can't stage them: {_complaint(added)}"
            raise InputError(problem, "Mend that, and run `git add`.")

    def is_shallow(self) -> bool:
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


class CommittedFiles:
    """Reads files as HEAD has them, from any thread. One git process starts at the first read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blobs: Blobs | None = None
        self._is_over = False
        self._lock = threading.Lock()

    def read(self, path: Path) -> bytes:
        """Returns nothing without git, a repository, a commit or the file."""
        with self._lock:
            if self._is_over:
                return b""
            try:
                if self._blobs is None:
                    no_download = {"GIT_NO_LAZY_FETCH": "1"}  # which a partial clone would make
                    self._blobs = Blobs(self._folder, copy_of_environment() | no_download)
                name = Path(os.path.relpath(path, self._folder)).as_posix()
                return self._blobs.read(f"HEAD:./{name}") or b""
            except (OSError, ValueError, InputError):
                self._is_over = True
                return b""

    def close(self) -> None:
        with self._lock:
            self._is_over = True
            if self._blobs:
                self._blobs.close()
