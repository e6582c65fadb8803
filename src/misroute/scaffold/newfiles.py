"""Writing files that must not exist yet: all of them, or none."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from misroute.files.disk import writing

IN_THE_WAY = "Move what is in the way, or use another folder."
Content = str | list[str]  # a long text comes in pieces, as joining them would copy it


def is_taken(path: Path) -> bool:
    """Whether anything is at this path, even a broken link."""
    return os.path.lexists(path)


@contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """Makes the folder where it is missing, and takes it away again if the block fails."""
    missing = [each for each in (folder, *folder.parents) if not is_taken(each)]
    try:
        with writing(folder, IN_THE_WAY):
            folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for each in missing:
            with suppress(OSError):
                each.rmdir()
        raise


@contextmanager
def creating(files: Mapping[Path, Content]) -> Iterator[None]:
    """Writes the files, and takes them away again if one of them or the block fails."""
    with ExitStack() as folders, ExitStack() as undo:
        for path in files:
            if not path.parent.is_dir():
                folders.enter_context(new_folder(path.parent))
        for path, content in files.items():
            pieces = [content] if isinstance(content, str) else content
            with writing(path, IN_THE_WAY), path.open("xb") as file:
                undo.callback(path.unlink)
                for text in pieces:
                    file.write(text.encode("utf-8", "backslashreplace"))
        yield
        undo.pop_all()


def create(files: Mapping[Path, Content]) -> None:
    """Writes all the files, or none."""
    with creating(files):
        pass
