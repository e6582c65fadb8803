"""Imports a library without the large parts of it that misroute doesn't use.

A package's `__init__.py` often imports everything in the package. Here that file is postponed: the
package starts empty, and the file runs when some code first asks for a name that it defines.

That could happen inside a user's `mock.patch`, which would then leave its mark on the library. So
no package is left postponed for the user's tests, or for the caller of a function of ours.
"""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from misroute.core.garbage import importing

_lock = threading.Lock()
_allowed_for_good = threading.Event()
_allowed_for_now = threading.Event()
_to_fill: list[ModuleType] = []


def postpone_for_good() -> None:
    """Lets packages stay postponed, in a process that will run none of the user's tests."""
    _allowed_for_good.set()


@contextmanager
def postponing() -> Iterator[None]:
    """Lets packages be postponed, at most until the block ends."""
    _allowed_for_now.set()
    try:
        yield
    finally:
        _allowed_for_now.clear()
        fill_postponed()


def fill_postponed() -> None:
    """Fills the packages that were postponed within a `postponing` block."""
    with _lock, importing():
        while _to_fill:
            _fill(_to_fill.pop())


def import_lightly(library: str, postponed: Sequence[str]) -> ModuleType:
    """Returns the library, and postpones these packages of it where that is allowed."""
    with _lock:
        is_for_now = _allowed_for_now.is_set()
        if library in sys.modules or not (is_for_now or _allowed_for_good.is_set()):
            return importlib.import_module(library)
        packages = [_postpone(name) for name in postponed]
        try:
            module = importlib.import_module(library)
        except ImportError:  # this version of the library relies on its own order of imports
            _forget(library)
            return importlib.import_module(library)
        if is_for_now:
            _to_fill.extend(filter(None, packages))
        return module


def import_apart(name: str) -> ModuleType:
    """Returns one module of a library, without importing the library or leaving a trace of it."""
    library = name.partition(".")[0]
    with _lock:
        if library in sys.modules:
            importlib.import_module(library)  # another thread may be half through it
            return importlib.import_module(name)
        _postpone(library)
        try:
            return importlib.import_module(name)
        finally:
            _forget(library)


def _postpone(name: str) -> ModuleType | None:
    spec = _find(name)
    if spec is None or spec.origin is None or spec.submodule_search_locations is None:
        return None
    package = importlib.util.module_from_spec(spec)

    def get(attribute: str) -> Any:
        submodule = f"{name}.{attribute}"
        if PathFinder.find_spec(submodule, package.__path__):
            return importlib.import_module(submodule)
        # Tools ask every loaded module for such names as `__version__`.
        if attribute == "__all__" or not attribute.startswith("__"):
            _fill(package)
        if attribute not in vars(package):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return vars(package)[attribute]

    def names() -> list[str]:
        _fill(package)
        return list(vars(package))

    vars(package).update(__getattr__=get, __dir__=names)
    return sys.modules.setdefault(name, package)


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
