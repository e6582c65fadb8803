"""The GitHub workflow that `init --github` writes."""

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from misroute.client.endpoint import key_variable
from misroute.core.errors import InputError, Location
from misroute.core.models import ModelSettings
from misroute.core.variables import variables_in
from misroute.core.vault import Vault
from misroute.files.yamlfile import read_yaml
from misroute.scaffold import texts
from misroute.scaffold.installing import Installation
from misroute.scaffold.models import NewModel
from misroute.suites.models import read_models

_ENV = "        env: # one line for each key that your suites use\n"
_NO_ENV = "        # Your suites name no key. When one does, pass it here under `env`.\n"
_INSTALL = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
"""
_APP_NEEDS = [
    "# The suite starts your application. If that needs more than the above, install it here.",
    "# Or commit the file from `misroute capture --output`, and name it under `app.saved`.",
]


def workflow_text(
    suites: list[Path],
    new_model: NewModel | None,
    installation: Installation,
    reports: str,
    *,
    has_app: bool,
) -> str:
    """Returns the workflow, with a secret for each variable that the models read.

    If no suite can be read, it keeps the template's variable. `reports` is the reports' folder.
    """
    steps = list(installation.steps)
    if has_app or any(map(_starts_an_app, suites)):
        steps += _APP_NEEDS
    text = texts.template("github.yml").replace("reports/", f"{reports}/")
    text = text.replace(_INSTALL, textwrap.indent("\n".join(steps) + "\n", " " * 6))
    models = list(_models_of(suites))
    if new_model:
        models.append(new_model.settings)
    if not models:
        return text
    variables: set[str] = set()
    for settings in models:
        variables.update(_variables(settings))
    env = _NO_ENV
    if variables:
        env = _ENV + "".join(map(_secret, sorted(variables)))
    return text.replace(_ENV + _secret("OPENAI_API_KEY"), env)


def _starts_an_app(suite: Path) -> bool:
    with suppress(InputError):
        content = read_yaml(suite)
        if isinstance(content, dict) and isinstance(content.get("app"), dict):
            return "saved" not in content["app"]
    return False


def _models_of(suites: Iterable[Path]) -> Iterator[ModelSettings]:
    """Yields the suites' models without running their Python. pytest reports a faulty suite."""
    for path in suites:
        with suppress(InputError):
            content = read_yaml(path)
            if isinstance(content, dict):
                declared, has_app = content.get("models"), "app" in content
                models = read_models(
                    declared, Location(path), path.parent, Vault(), has_app=has_app
                )
                for model in models.values():
                    yield model.settings


def _variables(settings: ModelSettings) -> Iterator[str]:
    if key := key_variable(settings):
        yield key
    for text in (settings.base_url or "", *settings.headers.values()):
        yield from variables_in(text)


def _secret(variable: str) -> str:
    return f"          {variable}: ${{{{ secrets.{variable} }}}}\n"
