"""What a suite's Python code runs in: its own modules, import path and clock."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType

from misroute.tools.code import module_in

_LIBRARY = re.compile(r"(site|dist)-packages|[/\\]lib[/\\]python|\.(so|pyd)$")
_NEVER_OURS = ("misroute", "__main__")


class SuiteImports:
    """A suite's modules and import path, which are in force only while its code runs.

    So each suite sees its own clock and its own `helpers.py`, and the project's other tests
    import theirs untouched. Installed libraries are shared.
    """

    def __init__(self, root: Path) -> None:
        self._folders = [str(folder) for folder in (root, root / "src") if folder.is_dir()]
        self._modules: dict[str, ModuleType] = {}
        self.outside: dict[str, ModuleType] = {}  # what was imported when it was last entered

    @contextmanager
    def entered(self, *, afresh: bool = False) -> Iterator[None]:
        """Puts the suite's modules and import path in force.

        `afresh` hides the project's modules that others imported, so that they run again.
        """
        outside = dict(sys.modules)
        self.outside = outside
        hidden = []
        if afresh:
            for name, module in outside.items():
                if self._owns(name, module):
                    hidden.append(name)
        for name in hidden:
            del sys.modules[name]
        sys.modules.update(self._modules)
        sys.path[:0] = self._folders
        # Bytecode goes by size and second, so it would hide a quick one-character edit.
        spared_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            sys.dont_write_bytecode = spared_bytecode
            self._take_modules(outside)
            for name in [*hidden, *self._modules]:
                if name in outside:
                    sys.modules[name] = outside[name]
            for folder in self._folders:
                with suppress(ValueError):
                    sys.path.remove(folder)

    def search_first(self, folder: Path) -> None:
        """Puts a folder first on the import path. Call it only while entered."""
        if str(folder) not in self._folders:
            self._folders.insert(0, str(folder))
            sys.path.insert(0, str(folder))

    def holds(self, file: str) -> bool:
        """Whether this is one of the project's own files."""
        for folder in self._folders:
            if file.startswith(folder + os.sep):
                return not _LIBRARY.search(file)
        return False

    def find_module(self, name: str) -> Path | None:
        """Returns the file or folder of a top-level module, if it is the project's own."""
        if name in _NEVER_OURS:
            return None
        for folder in [*self._folders, *filter(self.holds, sys.path)]:
            if found := module_in(Path(folder), name):
                return found
        return None

    def files(self) -> Iterator[Path]:
        """Yields the files of the project's modules that the suite imported."""
        for module in self._modules.values():
            if file := vars(module).get("__file__"):
                yield Path(file)

    def _take_modules(self, outside: dict[str, ModuleType]) -> None:
        """Moves the project's modules that the suite imported out of `sys.modules`."""
        self._modules = {}
        for name, module in sys.modules.copy().items():
            if module is not outside.get(name) and self._owns(name, module):
                self._modules[name] = module
        for name in self._modules:
            del sys.modules[name]

    def _owns(self, name: str, module: ModuleType) -> bool:
        attributes = getattr(module, "__dict__", {})
        if name.partition(".")[0] in _NEVER_OURS:
            return False
        try:
            file = attributes.get("__file__") or next(iter(attributes.get("__path__") or []), "")
        except (KeyError, TypeError):  # a namespace package whose parent is gone, or an odd module
            return False
        return self.holds(str(file))


@contextmanager
def stopped_at(now: datetime | None) -> Iterator[None]:
    """Stops the clock at `now`, in the zone of `now`, so that "today" is the same everywhere."""
    if now is None:
        yield
        return
    # It patches the clock in C. Libraries that swap the class `datetime` instead miss references
    # that were taken earlier, know no zones, and stop the clock that time-outs use.
    import time_machine

    if now.tzinfo is None:
        now = now.replace(tzinfo=UTC)
    with time_machine.travel(now.timestamp(), tick=False), _in_zone_of(now):
        yield


@contextmanager
def _in_zone_of(moment: datetime) -> Iterator[None]:
    if not hasattr(time, "tzset"):  # on Windows
        yield
        return
    offset = moment.strftime("%z")
    sign = "-" if offset[0] == "+" else "+"  # POSIX counts westwards
    previous = os.environ.get("TZ")
    _set_zone(f"<{offset}>{sign}{offset[1:3]}:{offset[3:5]}")
    try:
        yield
    finally:
        _set_zone(previous)


def _set_zone(zone: str | None) -> None:
    os.environ.pop("TZ", None)
    if zone is not None:
        os.environ["TZ"] = zone
    time.tzset()
