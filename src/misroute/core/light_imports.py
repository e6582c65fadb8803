"""Imports a library without the large parts of it that misroute doesn't use.

A package's `__init__.py` often imports everything in the package. Here that file is postponed: the
package starts empty, and the file runs when some code first asks for a name that it defines. So
the user's own code, in the same process, still finds the whole library.
"""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_lock = threading.Lock()


def import_lightly(name: str, postponed: Sequence[str]) -> ModuleType:
    """Returns the module, and postpones these packages of its library if that is not loaded yet."""
    library = name.partition(".")[0]
    with _lock:
        if library not in sys.modules:
            for package in postponed:
                _postpone(package)
            try:
                return importlib.import_module(name)
            except ImportError:  # this version of the library relies on its own order of imports
                _forget(library)
        importlib.import_module(library)  # another thread may be half through it
        return importlib.import_module(name)


def _postpone(name: str) -> None:
    spec = _find(name)
    if spec is None or spec.origin is None or spec.submodule_search_locations is None:
        return
    package = importlib.util.module_from_spec(spec)

    def get(attribute: str) -> Any:
        submodule = f"{name}.{attribute}"
        if PathFinder.find_spec(submodule, package.__path__):
            return importlib.import_module(submodule)
        _fill(package)
        if attribute not in vars(package):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return vars(package)[attribute]

    def names() -> list[str]:
        _fill(package)
        return list(vars(package))

    vars(package).update(__getattr__=get, __dir__=names)
    sys.modules.setdefault(name, package)


def _find(name: str) -> ModuleSpec | None:
    """Finds a module without importing the packages above it."""
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    above = _find(parent)
    if above is None or above.submodule_search_locations is None:
        return None
    return PathFinder.find_spec(name, above.submodule_search_locations)


def _fill(package: ModuleType) -> None:
    """Runs `__init__.py` as a module of its own, so that Python's import lock has it run once."""
    contents = importlib.import_module(f"{package.__name__}.__init__")
    for name, value in list(vars(contents).items()):
        vars(package).setdefault(name, value)


def _forget(library: str) -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] == library:
            del sys.modules[name]
