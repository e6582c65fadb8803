"""What `init` and `import` share: the options for a new suite, and what to run next."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.apis.table import APIS
from misroute.core.defaults import DEFAULT_API, DEFAULT_MODEL
from misroute.core.errors import shown_path

if TYPE_CHECKING:
    from misroute.scaffold.models import ModelOptions, NewModel


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME",
        help=f"the provider's name for the model (default: {DEFAULT_MODEL})",
    )
    parser.add_argument(
        "--api",
        choices=list(APIS),
        type=str.lower,
        help=f"the API to speak (default: {DEFAULT_API} for {DEFAULT_MODEL} at OpenAI, else chat)",
    )
    parser.add_argument("--base-url", metavar="URL", help="its endpoint (default: the API's maker)")
    parser.add_argument("--api-key-env", metavar="NAME", help="the variable that holds its key")


def model_options(args: argparse.Namespace) -> "ModelOptions":
    from misroute.scaffold.models import ModelOptions

    return ModelOptions(args.model, args.api, args.base_url, args.api_key_env)


def add_tools_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    forms = (
        "a JSON or YAML file, file.py:NAME, package.module:NAME, '{mcp: [command, arg]}' "
        "or '{skills: DIR}'"
    )
    parser.add_argument("--tools", metavar="SOURCE", help=f"{purpose}: {forms}")


def recording_advice(folder: Path, model: "NewModel") -> list[str]:
    """Returns the lines that say how to record the suites in `folder`."""
    action = f"record the answers of {model.settings.model} as the baseline"
    if model.missing_key:
        action = f"set {model.missing_key}, then {action}"
    target = shlex.quote(shown_path(folder) + "/")
    return [f"Next, {action}:", f"  pytest {target} --misroute=record --misroute-accept"]
