"""Data as YAML text that `types.yamlfile`, and an editor, read back as the same data."""

import io
import re
from typing import Any

import yaml

from misroute.core.errors import InputError
from misroute.core.scalars import Unquoted
from misroute.core.text import shorten

_TEXT_TAG = "tag:yaml.org,2002:str"
# PyYAML quotes what YAML 1.1 would misread. These are numbers only to 1.2, or to our reader.
_LIKE_A_NUMBER = re.compile(r"[-+.]*[0-9]\S*")
_LONGEST_FLOW = 80  # characters, about
_NO_FOLDING = 2**30


def block(value: Any) -> str:
    """A mapping or a list of mappings, a key a line. Short values inside it stay on their line."""
    node = _Dumper(io.StringIO(), sort_keys=False).represent_data(value)
    _lay_out(node, spread=2 if isinstance(value, list) else 1)
    try:
        text: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NO_FOLDING)
    except UnicodeEncodeError as error:
        problem = f"`{shorten(error.object, 60)}` is not well-formed text"
        raise InputError(problem, "Write it in UTF-8.") from None
    return text


def comment(text: str) -> str:
    """One comment line, whatever the text holds."""
    return "# " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text) + "\n"


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not text.replace("\n", "").isprintable() or _LIKE_A_NUMBER.fullmatch(text):
            style = '"'
        elif "\n" in text:
            # A block that ends in blank lines would take in the blank line before the next case.
            style = "|" if text.strip() == text.removesuffix("\n") != "" else '"'
        return self.represent_scalar(_TEXT_TAG, text, style)

    def unquoted(self, text: Unquoted) -> yaml.ScalarNode:
        resolver: Any = self
        tag = resolver.resolve(yaml.ScalarNode, str(text), (True, False))
        return self.represent_scalar(tag, str(text))


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Unquoted, _Dumper.unquoted)


def _lay_out(node: yaml.Node, spread: int) -> int:
    """Puts short containers below the first `spread` levels on one line. Returns the length."""
    if not isinstance(node, yaml.CollectionNode):
        return len(node.value) + (_LONGEST_FLOW if "\n" in node.value else 0)
    is_mapping = isinstance(node, yaml.MappingNode)
    children = [each for pair in node.value for each in pair] if is_mapping else node.value
    length = 2 + sum(_lay_out(child, spread - 1) + 2 for child in children)
    node.flow_style = spread <= 0 and length <= _LONGEST_FLOW
    return length
