"""The text of a new suite, and of the files that go with it."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, get_args

import jinja2

from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject
from misroute.scaffold import yamltext
from misroute.scaffold.json_schemas import FileKind, schema_text
from misroute.suites.models import read_models

DEFAULT_MODEL = "gpt-5-mini"


@dataclass(frozen=True)
class ModelChoice:
    """What the command line says about the model."""

    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None

    def settings(self, found: JsonObject | None = None) -> JsonObject:
        """`found` is the model and the params that an import came across."""
        if not found or self.model not in (None, found["model"]):
            found = {"model": DEFAULT_MODEL}
        given = {key: value for key, value in vars(self).items() if value is not None}
        settings = found | given
        try:
            read_models({"main": settings}, Location(Path()))
        except InputError as error:
            raise InputError(error.problem, error.remedy) from None
        return settings


def template(name: str) -> str:
    return (resources.files("misroute.scaffold") / "templates" / name).read_text("utf-8")


def render(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["yaml"] = lambda value: yamltext.block(value).rstrip("\n")
    environment.filters["comment"] = lambda text: yamltext.comment(text).rstrip("\n")
    return environment.from_string(template(name)).render(values)


def suite_text(path: Path, tools: Any, system: str | None, model: JsonObject, cases: str) -> str:
    header = schema_header("suite", path, path.parent)
    values = {"tools": tools, "system": system, "model": model, "cases": cases}
    return header + render("suite.yaml.jinja", **values)


def schema_files(suite_folder: Path) -> dict[Path, str]:
    return {_schema_path(kind, suite_folder): schema_text(kind) for kind in get_args(FileKind)}


def schema_header(kind: FileKind, file: Path, suite_folder: Path) -> str:
    """The line that makes an editor complete and check `file`."""
    schema = shown_path(_schema_path(kind, suite_folder), file.parent)
    return f"# yaml-language-server: $schema={schema}\n"


def _schema_path(kind: FileKind, suite_folder: Path) -> Path:
    return suite_folder / "schemas" / f"{kind}.schema.json"
