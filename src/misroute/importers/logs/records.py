"""Streams the records of a log: JSON Lines, or JSON documents of any size, gzipped or not."""

import codecs
import gzip
import io
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from misroute.core import limits
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject
from misroute.importers.jsonlines import parse_line

Record = tuple[JsonObject, Location]
_Piece = tuple[int, bytes]  # a line's number, and the line or a part of it

_PIECE_BYTES = 64 * 1024
_PIECES_AT_ONCE = 32  # a line of more is parsed bit by bit
_LINES_TO_TELL_BY = 4
_GZIP = b"\x1f\x8b"
# Where a document lists its records, as ijson names places.
_LISTS = {
    "item",
    "data.item",
    "runs.item",
    "spans.item",
    "observations.item",
    "resourceSpans.item.scopeSpans.item.spans.item",
    "resource_spans.item.scope_spans.item.spans.item",
    "batches.item.scopeSpans.item.spans.item",
    "resourceLogs.item.scopeLogs.item.logRecords.item",
}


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
    if first.strip() in (b"{", b"["):
        return True
    import ijson

    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    try:
        for line, piece in head:
            parser.send(piece)
            if line == number and ("", "end_map", None) in events:
                return False
    except (ijson.JSONError, ValueError):
        return first.lstrip().startswith(b"[{")
    if first.lstrip().startswith(b"["):
        return True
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
    record = parse_line(line.removeprefix("\ufeff").rstrip("\n"), at)
    listed = _listed(record)
    if listed is None:
        yield record, at
        return
    for each in listed:
        yield each, at


def _listed(document: JsonObject) -> list[JsonObject] | None:
    """Returns the records that a document lists, or None if it is a record itself."""
    for place in sorted(_LISTS):
        keys = place.split(".")[::2]
        if not isinstance(document.get(keys[0]), list) or not _is_wrapper(document):
            continue
        level = [document]
        for key in keys:
            lists = [holder[key] for holder in level if isinstance(holder.get(key), list)]
            level = [item for item in chain(*lists) if isinstance(item, dict)]
        return level
    return None


def _is_wrapper(document: JsonObject) -> bool:
    return document.keys().isdisjoint(("request", "messages", "response"))


def _streamed(pieces: Iterable[_Piece], path: Path) -> Iterator[Record]:
    """Yields the records that documents list, and each document that lists none."""
    import ijson

    builder = None
    place = ""
    at = Location(path)
    size = depth = 0
    for number, length, events in _events(pieces, path):
        size += length
        if builder and size > limits.FILE_BYTES:
            problem = f"a record is larger than the limit of {limits.FILE_BYTES // limits.MB} MB"
            raise InputError(problem, "Put each request on a line of its own.", at)
        for prefix, event, value in events:
            if event in ("start_map", "start_array"):
                depth += 1
                if depth > limits.NESTING:
                    problem = f"unusable JSON: it nests more than {limits.NESTING} levels deep"
                    raise InputError(problem, "Remove the record.", Location(path, number))
            elif event in ("end_map", "end_array"):
                depth -= 1
            elif isinstance(value, Decimal):
                value = _finite(value, Location(path, number))
            if event == "start_map" and (depth == 1 or (prefix in _LISTS and not builder)):
                builder, place, at, size = ijson.ObjectBuilder(), prefix, Location(path, number), 0
            if builder is None:
                continue
            if event == "start_array" and depth == 2 and _opens_list(prefix, builder.value):
                builder = None
                continue
            builder.event(event, value)
            if event == "end_map" and prefix == place:
                listed = _listed(builder.value)
                for record in [builder.value] if listed is None else listed:
                    yield record, at
                builder = None


def _opens_list(key: str, document: JsonObject) -> bool:
    return _is_wrapper(document) and any(place.startswith(f"{key}.item") for place in _LISTS)


def _events(pieces: Iterable[_Piece], path: Path) -> Iterator[tuple[int, int, list[Any]]]:
    """Yields each piece's line and length, with the events that the parser makes of it."""
    import ijson

    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    number = 1
    try:
        for number, piece in pieces:
            for start in range(0, len(piece), 4096):  # so that deep nesting is noticed early
                part = piece[start : start + 4096]
                parser.send(part)
                yield number, len(part), events
                events.clear()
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
