"""Where each value of a YAML text starts and ends."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # as YAML counts lines
BLOCK_SCALAR = re.compile(r"(?:[&!]\S*\s+)*[|>](?P<signs>[-+\d]*)(?P<comment>[ \t]+#[^\r\n]*)?")


@dataclass(slots=True)
class Node:
    """Where a value stands in the text."""

    start: int
    end: int
    in_brackets: bool = False  # of its parent
    has_brackets: bool = False
    anchor: str | None = None
    key: "Node | None" = None
    children: dict[str | int, "Node"] = field(default_factory=dict)  # an alias has none

    @property
    def head(self) -> int:
        """Where it starts, with its key."""
        return (self.key or self).start


def outline(text: str) -> tuple[Node, set[str | None]]:
    """Returns the document's value, and the anchors that some alias uses."""
    lines = [0, *(found.end() for found in LINE_BREAK.finditer(text))]
    events = yaml.parse(text, Loader=yaml.CSafeLoader)
    used: set[str | None] = set()

    def position(mark: Any) -> int:
        return int(lines[mark.line] + mark.column)

    def read(event: Any, in_brackets: bool) -> Node:
        node = Node(position(event.start_mark), position(event.end_mark), in_brackets)
        if isinstance(event, yaml.AliasEvent):
            used.add(event.anchor)
            return node
        node.anchor = event.anchor
        if isinstance(event, yaml.ScalarEvent):
            if header := BLOCK_SCALAR.match(text, node.start, node.end):
                written = text[node.start : node.end].rstrip(" ")
                if "+" in header["signs"]:  # its last empty lines are a part of it
                    written = written.removesuffix("\n").removesuffix("\r")
                else:
                    written = written.rstrip("\r\n ")
                node.end = node.start + len(written)
            return node
        node.has_brackets = bool(event.flow_style)
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            name, key = len(node.children), None
            if isinstance(event, yaml.MappingStartEvent):
                name, key = getattr(inner, "value", name), read(inner, node.has_brackets)
                inner = next(events)
            child = node.children[name] = read(inner, node.has_brackets)
            child.key = key
            node.end = child.end
        if node.has_brackets:
            node.end = position(inner.end_mark)
        return node

    for event in events:
        if isinstance(event, yaml.NodeEvent):
            return read(event, in_brackets=False), used
    return Node(len(text), len(text)), used
