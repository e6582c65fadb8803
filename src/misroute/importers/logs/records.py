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

from misroute.apis.wire import as_objects
from misroute.core import limits
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject
from misroute.importers.jsonlines import parse_line

Record = tuple[JsonObject, Location]
_Piece = tuple[int, bytes]  # a line's number, and the line or a part of it

_PIECE_BYTES = 64 * 1024
_PIECES_AT_ONCE = 32  # a line of more is parsed bit by bit
_LINES_TO_TELL_BY = 4
_SURELY_A_DOCUMENT = re.compile(rb"\s*(\[\s*[][{]|[\[{]\s*$)")
_GZIP = b"\x1f\x8b"
# Where a document lists its records, by the keys that lead there.
_LISTS = (
    "item",
    "data.item",
    "runs.item",
    "spans.item",
    "observations.item",
    "resourceSpans.item.scopeSpans.item.spans.item",
    "resource_spans.item.scope_spans.item.spans.item",
    "batches.item.scopeSpans.item.spans.item",
    "resourceLogs.item.scopeLogs.item.logRecords.item",
)


def read_records(path: Path) -> Iterator[Record | InputError]:
    """Yields each record, or the error of a bad line. Raises InputError if it can't go on."""
    pieces = _pieces(path)
    head = list(islice(pieces, _LINES_TO_TELL_BY))
    if not head:
        raise InputError("the file is empty", "Give one JSON object a line.", Location(path))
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


def _of_line(pieces: Iterator[_Piece], at: Location) -> Iterator[Record]:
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


def _records_in(document: JsonObject, at: Location) -> list[Record]:
    """Returns the records that a document lists, or else the document itself."""
    for place in _LISTS:
        keys = place.split(".")[::2]
        if not isinstance(document.get(keys[0]), list) or not _is_wrapper(document):
            continue
        return [(record, at) for record in _listed_under(document, keys)]
    return [(document, at)]


def _listed_under(holder: JsonObject, keys: list[str]) -> Iterator[JsonObject]:
    """Yields the objects that these keys lead to. Each key holds a list of objects."""
    if not keys:
        yield holder
        return
    for inner in as_objects(holder.get(keys[0])):
        yield from _listed_under(inner, keys[1:])


def _is_wrapper(document: JsonObject) -> bool:
    return document.keys().isdisjoint(("request", "messages", "response"))


def _streamed(pieces: Iterable[_Piece], path: Path) -> Iterator[Record]:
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
                if event == "start_map" and not builder and (not keys or ".".join(keys) in _LISTS):
                    builder = ijson.ObjectBuilder()
                    at, size, record_depth = Location(path, number), 0, len(keys)
                elif event == "start_array" and builder and _opens_list(keys, builder.value):
                    builder = None
                keys.append("item")
            if builder is None:
                continue
            builder.event(event, value)
            if len(keys) == record_depth:
                yield from _records_in(builder.value, at)
                builder = None


def _opens_list(keys: list[str], document: JsonObject) -> bool:
    """Whether the list at these keys shows that the document is no record, but holds them."""
    if len(keys) != 1 or not _is_wrapper(document):
        return False
    return any(place.startswith(f"{keys[0]}.item") for place in _LISTS)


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
