"""Data as YAML text that `files.yamlfile`, and an editor, read back as the same data."""

import io
import re
from itertools import chain
from typing import Any

import yaml

from misroute.core.errors import InputError
from misroute.core.jsontext import Unquoted
from misroute.core.text import shorten

_TEXT_TAG = "tag:yaml.org,2002:str"
# PyYAML quotes what YAML 1.1 would misread. These are numbers only to 1.2, or to our reader.
_LIKE_A_NUMBER = re.compile(r"[-+.]*[0-9]\S*")
_LONGEST_FLOW = 80  # characters, about
_NO_FOLDING = 2**30


def block(value: Any) -> str:
    """Returns a mapping or a list of mappings as YAML, a key a line. Short values stay inline."""
    node = _Dumper(io.StringIO(), sort_keys=False).represent_data(value)
    block_levels = 2 if isinstance(value, list) else 1
    _lay_out(node, block_levels)
    try:
        text: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NO_FOLDING)
    except UnicodeEncodeError as error:
        problem = f"`{shorten(error.object, 60)}` is not well-formed text"
        raise InputError(problem, "Write it in UTF-8.") from None
    return text


def comment(text: str) -> str:
    """Returns the text as one comment line, with escapes for what is not printable."""
    line = "# "
    for char in text:
        if char.isprintable():
            line += char
        else:
            line += ascii(char)[1:-1]
    return line + "\n"


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not text.replace("\n", "").isprintable() or _LIKE_A_NUMBER.fullmatch(text):
            style = '"'
        elif "\n" in text:
            # A block that ends in blank lines would take in the blank line before the next case.
            lines = text.removesuffix("\n")
            fits_a_block = lines != "" and lines == text.strip()
            style = "|" if fits_a_block else '"'
        return self.represent_scalar(_TEXT_TAG, text, style)

    def unquoted(self, text: Unquoted) -> yaml.ScalarNode:
        resolver: Any = self
        tag = resolver.resolve(yaml.ScalarNode, str(text), (True, False))
        return self.represent_scalar(tag, str(text))


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Unquoted, _Dumper.unquoted)


def _lay_out(node: yaml.Node, block_levels: int) -> int:
    """Puts short containers on one line, below the first `block_levels` levels.

    Returns about how long the node would be on one line.
    """
    if not isinstance(node, yaml.CollectionNode):
        if "\n" in node.value:
            return len(node.value) + _LONGEST_FLOW  # so that nothing around it fits one line
        return len(node.value)

    children = node.value
    if isinstance(node, yaml.MappingNode):
        children = chain.from_iterable(node.value)  # keys and values alike
    length = len("[]")
    for child in children:
        length += _lay_out(child, block_levels - 1) + len(", ")
    node.flow_style = block_levels <= 0 and length <= _LONGEST_FLOW
    return length
