"""Regression tests for an LLM agent's tool routing. docs/python.md describes these names.

Each name is imported when it is first used, so that pytest starts quickly. The next word tells
pytest that it need not rewrite this package, which `misroute run` has imported before it.
PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from misroute.api import blame, diff, evaluate, generate, lint, mutate, tune
    from misroute.core.answers import Outcome
    from misroute.core.errors import MisrouteError
    from misroute.core.results import Result
    from misroute.engine.rulings import Ruling
    from misroute.outputs import Blame, Diff, Drafts, Lint, Mutation, Run, Tuning

__all__ = [
    "Blame",
    "Diff",
    "Drafts",
    "Lint",
    "MisrouteError",
    "Mutation",
    "Outcome",
    "Result",
    "Ruling",
    "Run",
    "Tuning",
    "blame",
    "diff",
    "evaluate",
    "generate",
    "lint",
    "mutate",
    "tune",
]

_MODULES = {
    "Blame": "outputs",
    "Diff": "outputs",
    "Drafts": "outputs",
    "Lint": "outputs",
    "MisrouteError": "core.errors",
    "Mutation": "outputs",
    "Outcome": "core.answers",
    "Result": "core.results",
    "Ruling": "engine.rulings",
    "Run": "outputs",
    "Tuning": "outputs",
    "blame": "api",
    "diff": "api",
    "evaluate": "api",
    "generate": "api",
    "lint": "api",
    "mutate": "api",
    "tune": "api",
}

if not TYPE_CHECKING:  # a type checker would take every misspelt name for valid

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'misroute' has no attribute {name!r}")
        return getattr(import_module(f"misroute.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
