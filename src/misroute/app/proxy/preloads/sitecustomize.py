"""Has aiohttp follow the proxy variables. It runs in the application's Python, of any version."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any


class _AiohttpFinder:
    """Waits until aiohttp is imported, as importing it here would slow every start."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "aiohttp":
            return None
        position = sys.meta_path.index(self)
        del sys.meta_path[position]
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(position, self)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    _trust_variables(module.ClientSession)

            spec.loader.exec_module = execute_and_patch
        return spec


def _trust_variables(session: Any) -> None:
    start = session.__init__

    @functools.wraps(start)
    def start_trusting(self: Any, *args: Any, **kwargs: Any) -> None:
        kwargs["trust_env"] = True
        start(self, *args, **kwargs)

    session.__init__ = start_trusting


def _run_hidden_module() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _AiohttpFinder())
    _run_hidden_module()
