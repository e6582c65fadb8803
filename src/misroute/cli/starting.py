"""What `init` and `import` share: the options for a new suite, and what to run next."""

import argparse
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from misroute.core.errors import shown_path
from misroute.core.project import Project
from misroute.files.rootdir import find_project, pytest_options


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="the provider's name for the model")
    parser.add_argument("--base-url", metavar="URL", help="its endpoint (default: OpenAI's)")
    parser.add_argument("--api-key-env", metavar="NAME", help="the variable that holds its key")


def add_tools_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    forms = "a JSON or YAML file, file.py:NAME, package.module:NAME or '{mcp: [command, arg]}'"
    parser.add_argument("--tools", metavar="SOURCE", help=f"{purpose}: {forms}")


def rooted_project() -> Project | None:
    """The project here, unless pytest's rootdir would depend on where it is run."""
    project = find_project()
    is_marked = any((project.root / name).is_file() for name in ("pyproject.toml", "setup.py"))
    return project if is_marked or pytest_options(project.root) is not None else None


def recording_advice(folder: Path, model: Mapping[str, object]) -> str:
    variable = model.get("api_key_env") or (None if "base_url" in model else "OPENAI_API_KEY")
    key = f"set {variable}, then " if variable and not os.environ.get(str(variable)) else ""
    return (
        f"Next, {key}record the answers of {model['model']} as the baseline:\n"
        f"  pytest {shlex.quote(shown_path(folder) + '/')} --misroute=record --misroute-accept"
    )
