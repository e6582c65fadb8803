"""A program that imports an application's `function`, and calls it for each line of its input.

The application's own Python runs it, so it uses only the standard library, as of Python 3.9.
Each line of its output is a mark and a JSON object. All that the application prints goes to
standard error.
"""

from __future__ import annotations

import asyncio
import importlib
import importlib.util
import inspect
import json
import os
import queue
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

MARK = "misroute-worker "


def load(source: str) -> Any:
    """Returns what `file.py:name`, `module:name` or `file.py:graph.invoke` names."""
    place, _, name = source.rpartition(":")
    sys.argv = [place]
    sys.path.insert(0, os.getcwd())
    if place.endswith(".py"):
        found = _import_file(Path(place).resolve())
    else:
        found = importlib.import_module(place)
    for attribute in name.split("."):
        found = getattr(found, attribute)
    if not callable(found):
        raise TypeError(f"{name} can't be called. Name one of its methods, as in {name}.invoke")
    return found


def _import_file(path: Path) -> Any:
    names = [path.stem]
    folder = path.parent
    while (folder / "__init__.py").is_file():
        names.insert(0, folder.name)
        folder = folder.parent
    sys.path[:0] = [str(folder), str(path.parent)]
    if len(names) > 1:
        return importlib.import_module(".".join(names))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _names(error: BaseException | None, seen: set[int]) -> list[str]:
    """Returns the names of an exception's classes, and those of its causes and members."""
    if error is None or id(error) in seen:
        return []
    seen.add(id(error))
    names = []
    for kind in type(error).__mro__:
        names += [kind.__name__, f"{kind.__module__}.{kind.__name__}"]
    inner = [error.__cause__]
    if "BaseExceptionGroup" in names:
        inner += error.exceptions  # type: ignore[attr-defined]
    for each in inner:
        names += _names(each, seen)
    return names


def _traceback(error: BaseException) -> str:
    """Returns the traceback from the application's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((__file__, "<frozen")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


class Worker:
    def __init__(self) -> None:
        self._calls = os.fdopen(os.dup(0), "rb")
        self._reports = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._for_main: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._main_is_busy = threading.Lock()
        self._function: Any = None

    def run(self, source: str) -> None:
        """The main thread imports and then calls, as some objects only work in their own thread."""
        asyncio.set_event_loop(self._loop)
        try:
            self._function = load(source)
        except Exception as error:
            sys.exit(_traceback(error))
        is_async = inspect.iscoroutinefunction(self._function)
        is_async = is_async or inspect.isasyncgenfunction(self._function)
        threading.Thread(target=self._read_calls, args=(is_async,), daemon=True).start()
        self._report({"ready": True})
        if is_async:
            self._loop.run_forever()
        asyncio.set_event_loop(asyncio.new_event_loop())  # for the function's own use
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        while True:
            call = self._for_main.get()
            report = self._call(call)
            self._main_is_busy.release()
            self._report(report)

    def _read_calls(self, is_async: bool) -> None:
        for line in self._calls:
            call = json.loads(line)
            if not is_async and self._main_is_busy.acquire(blocking=False):
                self._for_main.put(call)
            else:
                threading.Thread(target=self._call_and_report, args=(call,), daemon=True).start()

    def _call_and_report(self, call: dict[str, Any]) -> None:
        self._report(self._call(call))

    def _call(self, call: dict[str, Any]) -> dict[str, Any]:
        report = {"number": call["number"]}
        try:
            result = self._function(*call["args"], **call["kwargs"])
            if inspect.isawaitable(result) or hasattr(result, "__anext__"):
                result, error = asyncio.run_coroutine_threadsafe(_end(result), self._loop).result()
                if error:
                    raise error
            if hasattr(result, "__next__"):
                for _ in result:
                    pass
        except SystemExit as error:
            if error.code:
                names = ["SystemExit", str(error.code)]
                report.update(names=names, traceback=_traceback(error))
        except BaseException as error:
            report.update(names=_names(error, set()), traceback=_traceback(error))
        return report

    def _report(self, report: dict[str, Any]) -> None:
        with self._lock:
            self._reports.write(f"\n{MARK}{json.dumps(report)}\n".encode())
            self._reports.flush()


async def _end(result: Any) -> tuple[Any, BaseException | None]:
    """Awaits a result, and drains a stream. It raises nothing, as SystemExit would end the loop."""
    try:
        if inspect.isawaitable(result):
            result = await result
        if hasattr(result, "__anext__"):
            async for _ in result:
                pass
    except BaseException as error:
        return None, error
    return result, None


if __name__ == "__main__":
    if Path(sys.path[0]).resolve() == Path(__file__).resolve().parent:
        del sys.path[0]  # misroute's modules must not hide the application's
    Worker().run(sys.argv[1])
