"""Writing the files of a new suite, and their folders: all of them, or none."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from misroute.core.project import is_suite_file
from misroute.files.disk import writing
from misroute.files.together import Content, write_together

IN_THE_WAY = "Make room on the disk, move what is in the way, or use another folder."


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


def create(files: Mapping[Path, Content]) -> None:
    """Writes all the files, or none. A suite comes last, so that none is there without the rest."""
    ordered = sorted(files, key=lambda path: is_suite_file(path.name))
    with ExitStack() as folders:
        for path in files:
            if not path.parent.is_dir():
                folders.enter_context(new_folder(path.parent))
        write_together({path: files[path] for path in ordered}, IN_THE_WAY)
