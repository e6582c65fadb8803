"""Streams the records of a log: JSON Lines, or JSON documents of any size, gzipped or not."""

import codecs
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from misroute.apis.wire import as_object, as_objects
from misroute.core import limits
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject
from misroute.importers.jsonlines import parse_line

Found = tuple[JsonObject, Location]
_Piece = tuple[int, bytes]  # a line's number, and the line or a part of it

_PIECE_BYTES = 64 * 1024
_PIECES_AT_ONCE = 32  # a line of more is parsed bit by bit
_LINES_TO_TELL_BY = 4
_SURELY_A_DOCUMENT = re.compile(rb"\s*(\[\s*[][{]|[\[{]\s*$)")
_GZIP = b"\x1f\x8b"
# The keys under which a document lists its records, or further such documents.
_LISTS = re.compile(
    r"data|items|runs|traces|observations|batches|spans|logRecords"
    r"|(resource|scope|instrumentation_?library)_?(spans|logs)",
    re.IGNORECASE,
)
_OTHER_FILES = {
    rb"PAR1": "a Parquet export",
    rb"PK\x03": "a workbook or a ZIP archive",
    rb"[^{\[]*[\x00-\x08\x0e-\x1a]": "binary data, such as OTLP in protobuf",
    rb"\s*<": "a web page or XML",
    rb'# (HELP|TYPE) |\s*{\s*"resource_?[mM]etrics"': "metrics",
    rb'("?[A-Za-z_][\w. ]*"?[,;\t]){2}': "a CSV export",
}
EXPORTS = (
    "Export JSON or JSON Lines: Langfuse's observations or a trace's download, LangSmith's runs, "
    "or spans as OTLP JSON."
)


def read_objects(path: Path) -> Iterator[Found | InputError]:
    """Yields each record, or the error of a bad line. Raises InputError if it can't go on."""
    pieces = _pieces(path)
    head = list(islice(pieces, _LINES_TO_TELL_BY))
    if not head:
        raise InputError("the file is empty", "Give one JSON object a line.", Location(path))
    for start, what in _OTHER_FILES.items():
        if re.match(start, head[0][1]):
            raise InputError(f"the file seems to be {what}", EXPORTS, Location(path))
    if _is_document(head):
        yield from _streamed(chain(head, pieces), path)
        return
    for number, line in groupby(chain(head, pieces), key=lambda piece: piece[0]):
        try:
            yield from _of_line(line, Location(path, number))
        except InputError as error:
            yield error


def _pieces(path: Path) -> Iterator[_Piece]:
    """Yields the lines that are not blank, as UTF-8. A long one comes in several pieces."""
    number = 1
    is_new_line = True
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            if file.peek(2).startswith(_GZIP):
                file = stack.enter_context(gzip.open(file))
            encoding = "utf-8-sig"
            if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16"  # as Windows PowerShell redirects output
            text = stack.enter_context(io.TextIOWrapper(file, encoding, "surrogateescape"))
            while piece := text.readline(_PIECE_BYTES):
                if not (is_new_line and piece.isspace()):
                    yield number, piece.encode("utf-8", "surrogateescape")
                is_new_line = piece.endswith("\n")
                if is_new_line:
                    number += 1
    except (EOFError, UnicodeError, zlib.error, gzip.BadGzipFile):
        problem = "the file is damaged, or cut off"
        raise InputError(problem, "Export it again.", Location(path, number)) from None
    except OSError as error:
        problem = f"can't read {shown_path(path)}: {error.strerror}"
        raise InputError(problem, "Check the path.") from None


def _is_document(head: list[_Piece]) -> bool:
    """Tells by a file's first pieces whether its first value goes on past its first line."""
    number, first = head[0]
    if _SURELY_A_DOCUMENT.match(first):
        return True
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    try:
        for line, piece in head:
            parser.send(piece)
            kinds = [event for event, _ in events]
            if line == number and kinds.count("start_map") == kinds.count("end_map"):
                return False
    except (ijson.JSONError, ValueError):
        return False
    return head[-1][0] != number


def _of_line(pieces: Iterator[_Piece], at: Location) -> Iterator[Found]:
    start = list(islice(pieces, _PIECES_AT_ONCE))
    if len(start) == _PIECES_AT_ONCE:
        yield from _streamed(chain(start, pieces), at.path)
        return
    try:
        line = b"".join(piece for _, piece in start).decode()
    except UnicodeDecodeError:
        remedy = "Save it with the encoding UTF-8."
        raise InputError("the file is not UTF-8 text", remedy, at) from None
    yield from _records_in(parse_line(line.removeprefix("\ufeff").rstrip("\n"), at), at)


def _records_in(document: JsonObject, at: Location) -> Iterator[Found]:
    """Yields the records that a document lists, or else the document itself."""
    keys = [key for key in document if _lists_records(document, key)]
    trace = as_object(document.get("trace"))
    if "resourceMetrics" in document:
        raise InputError("this seems to be metrics", EXPORTS, at)
    if not keys and any(_lists_records(trace, key) for key in trace):
        yield from _records_in(trace, at)
    elif not keys:
        yield document, at
        keys = ["child_runs"]
    elif "observations" in keys and "id" in (trace or document):
        yield (trace or document) | {"observations": []}, at
    for key in keys:
        for inner in as_objects(document.get(key)):
            yield from _records_in(inner, at)


def _lists_records(document: JsonObject, key: str) -> bool:
    is_list = isinstance(document.get(key), list) and _LISTS.fullmatch(key)
    return bool(is_list) and document.keys().isdisjoint(("request", "messages", "response"))


def _streamed(pieces: Iterable[_Piece], path: Path) -> Iterator[Found]:
    """Yields the records that documents list, and each document that lists none."""
    import ijson

    builder = None
    keys: list[str] = []  # that lead to where the parser is; `item` in a list
    at = Location(path)
    size = record_depth = 0
    for number, length, events in _events(pieces, path):
        size += length
        if builder and size > limits.FILE_BYTES:
            problem = f"a record is larger than the limit of {limits.FILE_BYTES // limits.MB} MB"
            raise InputError(problem, "Put each request on a line of its own.", at)
        for event, value in events:
            if event == "map_key":
                keys[-1] = value
            elif event in ("end_map", "end_array"):
                keys.pop()
            elif isinstance(value, Decimal):
                value = _finite(value, Location(path, number))
            elif event in ("start_map", "start_array"):
                if len(keys) == limits.NESTING:
                    problem = f"unusable JSON: it nests more than {limits.NESTING} levels deep"
                    raise InputError(problem, "Remove the record.", Location(path, number))
                if event == "start_map" and not builder and _leads_to_records(keys):
                    builder = ijson.ObjectBuilder()
                    at, size, record_depth = Location(path, number), 0, len(keys)
                keys.append("item")
            if builder is None:
                continue
            builder.event(event, value)
            opens_list = event == "start_array" and len(keys) == record_depth + 2
            if len(keys) == record_depth or (
                opens_list and _lists_records(builder.value, keys[-2])
            ):
                yield from _records_in(builder.value, at)
                builder = None


def _leads_to_records(keys: list[str]) -> bool:
    return all(key == "item" or _LISTS.fullmatch(key) for key in keys)


def _events(pieces: Iterable[_Piece], path: Path) -> Iterator[tuple[int, int, list[Any]]]:
    """Yields each piece's line and length, with the events that the parser makes of it."""
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    number = 1
    waiting = b""
    is_in_text = False
    try:
        for number, piece in pieces:
            waiting += piece
            # The parser reads an unfinished text anew each time, so a long one gets large parts.
            if is_in_text and len(waiting) < limits.MB and not piece.endswith(b"\n"):
                continue
            parser.send(waiting)
            is_in_text = not events
            yield number, len(waiting), events
            events.clear()
            waiting = b""
        if waiting:
            parser.send(waiting)
            yield number, len(waiting), events
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        cause = str(error).partition("\n")[0].strip().rstrip(".")
        if "UTF8" in cause or isinstance(error, UnicodeError):
            cause = "it is not well-formed UTF-8 text"
        remedy = "Mend it, or export it again."
        raise InputError(f"not valid JSON: {cause}", remedy, Location(path, number)) from None


def _finite(number: Decimal, at: Location) -> float:
    if not math.isfinite(float(number)):
        raise InputError("unusable JSON: a number is too large", "Remove the record.", at)
    return float(number)
