"""Python sources: `file.py:NAME` and `package.module:NAME`, run afresh for every suite."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib import util
from pathlib import Path
from types import ModuleType
from typing import Any

from misroute.core.errors import CaseError, InputError, Location, suggest
from misroute.core.secrets import scrub
from misroute.core.variables import ENVIRONMENT_LOCK
from misroute.core.vault import Vault
from misroute.files.disk import read_bytes, with_slashes
from misroute.files.dotenv import dotenv_variables
from misroute.files.inputs import note_input
from misroute.tools.code import CodeReader
from misroute.tools.event_loop import call, load
from misroute.tools.isolation import SuiteImports, stopped_at

_SOURCE = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_HERE = str(Path(__file__).parent)  # inside the project, if misroute is installed from there


def is_python_source(source: str) -> bool:
    return _SOURCE.fullmatch(source) is not None


@dataclass(frozen=True)
class UserFunction:
    """A `confirm` policy, a filter or a matcher. An exception in it is its case's error."""

    source: str
    function: Callable[..., Any]
    imports: SuiteImports
    vault: Vault
    code: str | None  # a digest of its code; None for a library's function

    def __call__(self, *args: Any) -> Any:
        try:
            # The lock also runs them one at a time, so they need not be thread-safe.
            with ENVIRONMENT_LOCK, self.imports.entered(), self.vault.around_users_code():
                value = call(self.function, *args)
                if isinstance(value, Iterator):
                    return list(value)
                return value
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}:{frame.lineno}"
            raise CaseError(f"{self.source} raised {_named(error)} (at {place})") from None


class PythonSources:
    """While open, loads sources under the suite's clock. Each module runs once."""

    def __init__(self, root: Path, now: datetime | None = None, vault: Vault | None = None) -> None:
        self.vault = vault or Vault(dotenv_variables(root))
        self._now = now
        self._imports = SuiteImports(root)
        self._code = CodeReader(self._imports.find_module)
        self._modules: dict[Path, ModuleType] = {}
        self._open = ExitStack()

    def __enter__(self) -> "PythonSources":
        # Modules and the clock belong to the process, so no other thread's sources may run now.
        self._open.enter_context(ENVIRONMENT_LOCK)
        self._open.enter_context(self.vault.around_users_code())
        # Only a clock calls for running again what a conftest may have imported and prepared.
        self._open.enter_context(self._imports.entered(afresh=self._now is not None))
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()
        for file in self._imports.files():
            note_input(file)

    def value(self, source: str, at: Location, args: dict[str, Any] | None = None) -> Any:
        """Returns the value that the source names or, if that is a function, what it returns."""
        found = self._find(source, at)
        if not (inspect.isroutine(found) or hasattr(found, "keywords")):  # the latter: a partial
            if args:
                raise InputError(f"{source} is not a function", "Remove `args`.", at)
            return found
        with self.running(source, at):
            return load(found, **(args or {}))

    def file_of(self, source: str, at: Location) -> Path:
        """Returns the file of a source that has been loaded."""
        module = self._module(source.rpartition(":")[0], at)
        return Path(getattr(module, "__file__", None) or at.path)

    def function(self, source: str, at: Location) -> UserFunction:
        found = self._find(source, at)
        if not callable(found):
            raise InputError(f"{source} is not a function", "Name a function.", at)
        code = None
        file = self.file_of(source, at)
        if file.suffix == ".py" and self._imports.holds(str(file)):
            code = self._code.digest(file, source.rpartition(":")[2])
        return UserFunction(source, found, self._imports, self.vault, code)

    @contextmanager
    def running(self, source: str, at: Location) -> Iterator[None]:
        """Sets the clock for the user's code, and reports its exceptions at their own lines."""
        try:
            with stopped_at(self._now):
                yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            remedy = "Mend it, or install what it imports."
            if raised_at := self._users_line(error):
                remedy = f"It was raised at {raised_at}. {remedy}"
            raise InputError(f"loading {source} raised {_named(error)}", remedy, at) from None
        finally:
            self.vault.read_environment()  # the code may have loaded a `.env`

    def _find(self, source: str, at: Location) -> Any:
        parts = _SOURCE.fullmatch(source)
        if not parts:
            remedy = "Write it as `file.py:NAME` or `package.module:NAME`."
            raise InputError(f"`{source}` is not a Python source", remedy, at)
        with self.running(source, at):
            found: Any = load(self._module, parts["module"], at)
            for name in parts["name"].split("."):
                if not hasattr(found, name):
                    public = [known for known in dir(found) if not known.startswith("_")]
                    problem = f"{parts['module']} has no `{name}`"
                    raise InputError(problem, suggest(name, public), at)
                found = getattr(found, name)
        return found

    def _module(self, name: str, at: Location) -> ModuleType:
        self._imports.search_first(at.path.parent)
        if name.endswith(".py"):
            path = (at.path.parent / with_slashes(name)).resolve()
            top = path.parent
            while (top / "__init__.py").is_file() and top != top.parent:
                top = top.parent
            self._imports.search_first(top)
            name = ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
        else:
            spec = util.find_spec(name)
            if spec is None or not str(spec.origin).endswith(".py"):
                return __import__(name, fromlist=["_"])
            path = Path(str(spec.origin))
        if path not in self._modules:
            self._modules[path] = self._run(name, path, at)
        return self._modules[path]

    def _run(self, name: str, path: Path, at: Location) -> ModuleType:
        present = sys.modules.get(name)
        if present is not None and getattr(present, "__file__", None) != str(path):
            name = f"{name}_source"  # the name belongs to another module, as `types` would
        elif present is not None and present is not self._imports.outside.get(name):
            return present  # another source of this suite has imported it
        code = compile(read_bytes(path, at), str(path), "exec", dont_inherit=True)
        spec = util.spec_from_file_location(name, path)
        assert spec is not None  # the path ends in .py
        sys.modules[name] = module = util.module_from_spec(spec)
        exec(code, vars(module))
        return module

    def _users_line(self, error: BaseException) -> Location | None:
        if isinstance(error, SyntaxError) and error.filename:
            return Location(Path(error.filename), error.lineno)
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if self._imports.holds(frame.filename) and not frame.filename.startswith(_HERE):
                return Location(Path(frame.filename), frame.lineno)
        return None


def _named(error: BaseException) -> str:
    return scrub(f"{type(error).__name__}: {error}").removesuffix(": ")
