"""The texts of a new suite's files, and writing them with their folders: all, or none."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any, get_args

import jinja2

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject
from misroute.files import yamlfile
from misroute.files.disk import Content, write_together, writing
from misroute.files.project import is_suite_file
from misroute.scaffold.json_schemas import FileKind, schema_text

_IN_THE_WAY = "Make room on the disk, move what is in the way, or use another folder."


def template(name: str) -> str:
    return (resources.files("misroute.scaffold") / "templates" / name).read_text("utf-8")


def render(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["yaml"] = lambda value: yamlfile.block(value).rstrip("\n")
    environment.filters["comment"] = lambda text: yamlfile.comment(text).rstrip("\n")
    return environment.from_string(template(name)).render(values)


def suite_text(path: Path, tools: Any, system: str | None, model: JsonObject, *cases: str) -> str:
    header = schema_header("suite", path, path.parent)
    return header + render(
        "suite.yaml.jinja", tools=tools, system=system, model=model, cases=list(cases)
    )


def schema_files(suite_folder: Path) -> dict[Path, str]:
    """Returns the schemas for editors, and the file that keeps them and itself out of git."""
    files = {_schema_path(kind, suite_folder): schema_text(kind) for kind in get_args(FileKind)}
    ignore = suite_folder / "schemas" / ".gitignore"
    return files | {ignore: "".join(f"/{path.name}\n" for path in [*files, ignore])}


def schema_header(kind: FileKind, file: Path, suite_folder: Path) -> str:
    """Returns the line that makes an editor complete and check `file`."""
    schema = shown_path(_schema_path(kind, suite_folder), file.parent)
    return f"# yaml-language-server: $schema={schema}\n"


def _schema_path(kind: FileKind, suite_folder: Path) -> Path:
    return suite_folder / "schemas" / f"{kind}.schema.json"


def is_taken(path: Path) -> bool:
    """Whether anything is at this path, even a broken link."""
    return os.path.lexists(path)


@contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """Makes the folder where it is missing, and takes it away again if the block fails."""
    missing = [each for each in (folder, *folder.parents) if not is_taken(each)]
    try:
        with writing(folder, _IN_THE_WAY):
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
        write_together({path: files[path] for path in ordered}, _IN_THE_WAY)
