"""The text of a new suite, and of the files that go with it."""

from importlib import resources
from pathlib import Path
from typing import Any, get_args

import jinja2

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject
from misroute.files import yamltext
from misroute.scaffold.app import NewApp
from misroute.scaffold.json_schemas import FileKind, schema_text


def template(name: str) -> str:
    return (resources.files("misroute.scaffold") / "templates" / name).read_text("utf-8")


def render(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["yaml"] = lambda value: yamltext.block(value).rstrip("\n")
    environment.filters["comment"] = lambda text: yamltext.comment(text).rstrip("\n")
    return environment.from_string(template(name)).render(values)


def suite_text(path: Path, tools: Any, system: str | None, model: JsonObject, *cases: str) -> str:
    header = schema_header("suite", path, path.parent)
    return header + render(
        "suite.yaml.jinja", tools=tools, system=system, model=model, cases=list(cases)
    )


def app_suite_text(path: Path, app: NewApp, cases: str) -> str:
    values = {"app": app.declared, "model": app.model.declared, "cases": cases}
    values["api"] = app.model.settings.api
    text = render("app_suite.yaml.jinja", likely_handoffs=app.likely_handoffs, **values)
    return schema_header("suite", path, path.parent) + text


def schema_files(suite_folder: Path) -> dict[Path, str]:
    return {_schema_path(kind, suite_folder): schema_text(kind) for kind in get_args(FileKind)}


def schema_header(kind: FileKind, file: Path, suite_folder: Path) -> str:
    """Returns the line that makes an editor complete and check `file`."""
    schema = shown_path(_schema_path(kind, suite_folder), file.parent)
    return f"# yaml-language-server: $schema={schema}\n"


def _schema_path(kind: FileKind, suite_folder: Path) -> Path:
    return suite_folder / "schemas" / f"{kind}.schema.json"
