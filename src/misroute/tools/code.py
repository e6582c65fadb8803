"""A digest of a user's function, with all that it uses in the project's own files.

It is made from syntax trees, and not from values, so it is the same on every machine. Baselines
store it, so it must never drift. Layout, comments, docstrings and signatures' types don't count.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from misroute.core.jsontext import compact, digest
from misroute.files.disk import read_bytes

Dotted = tuple[str, ...]  # `a.b.c` as ("a", "b", "c")

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_SCOPES = (*_FUNCTIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LONGEST_NAME = 20  # parts; it ends a chain of imports that goes round in a circle
_UNCOUNTED = ("ctx", "kind", "type_comment", "returns")


class _Import(NamedTuple):
    """What an imported name stands for."""

    level: int  # its leading dots
    target: Dotted


class _Module:
    """A file's top-level statements and imports, by the names that they set or alter."""

    def __init__(self, path: Path) -> None:
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        self.imports: dict[str, list[_Import]] = defaultdict(list)
        try:
            body = ast.parse(read_bytes(path)).body
        except SyntaxError:  # it is imported inside a function, whose case will say so
            body = []
        functions = {each.name: each for each in body if isinstance(each, _FUNCTIONS)}
        for statement in body:
            if _is_main_block(statement):
                continue
            nodes = list(_run_at_import(statement))
            for name, imported in _imports(nodes):
                self.imports[name].append(imported)
            names = set(_bound(nodes)) | set(_altered(nodes))
            for name in set(_called(nodes)) & functions.keys():  # as a decorator fills a registry
                inside = list(ast.walk(functions[name]))
                names |= set(_altered(inside)) - _locals(functions[name])
            for name in names:
                self.statements[name].append(statement)


class CodeReader:
    """Parses each file once. `find_module` gives a module's file or folder, if the project's."""

    def __init__(self, find_module: Callable[[str], Path | None]) -> None:
        self._find_module = find_module
        self._modules: dict[Path, _Module] = {}
        self._digests: dict[tuple[Path, str], str] = {}

    def digest(self, path: Path, name: str) -> str:
        """The function's own name doesn't count, nor do the files that its parts are in."""
        if (path, name) not in self._digests:
            dotted = tuple(name.split("."))
            facts = sorted(set(self._facts(path, dotted)))
            self._digests[path, name] = digest(compact([dotted[1:], facts]))
        return self._digests[path, name]

    def _facts(self, start: Path, function: Dotted) -> Iterator[str]:
        waiting = [(start, function)]
        seen: set[tuple[Path, Dotted]] = set()
        while waiting:
            path, dotted = waiting.pop()
            if (path, dotted) in seen:
                continue
            seen.add((path, dotted))
            module = self._module(path)
            if not dotted:  # the module itself is handed on, so any of it may be used
                waiting += [(path, (name,)) for name in [*module.statements, *module.imports]]
                continue
            name = dotted[0]
            uses = [(name, each, dotted[1:]) for each in module.imports.get(name, [])]
            statements = module.statements.get(name, [])
            if not (uses or statements):
                for star in module.imports.get("*", []):
                    waiting += self._follow(path, star, dotted)
            if statements:
                yield _spelling(statements, own_name=function[0])
            for statement in statements:
                inner = list(_imports(list(ast.walk(statement))))
                for used in _free_names(statement):
                    waiting.append((path, used))
                    uses += [(alias, each, used[1:]) for alias, each in inner if alias == used[0]]
            for alias, imported, attributes in uses:
                followed = self._follow(path, imported, attributes)
                waiting += followed
                if not followed or alias != imported.target[-1]:
                    yield f"{alias} is {'.'.join(imported.target)}"

    def _follow(self, path: Path, imported: _Import, rest: Dotted) -> list[tuple[Path, Dotted]]:
        """Returns the project's files that an imported name may be set in, with its name there."""
        dotted = imported.target + rest
        place: Path | None
        if imported.level:
            place = path.parents[min(imported.level, len(path.parents)) - 1]
        else:
            place, dotted = self._find_module(dotted[0]), dotted[1:]
        found = []
        while place is not None and place.is_dir():
            if (place / "__init__.py").is_file():
                found.append((place / "__init__.py", dotted))
            if not dotted:
                return found
            place, dotted = module_in(place, dotted[0]), dotted[1:]
        if place is not None:
            found.append((place, dotted))
        return [(file, names[:_LONGEST_NAME]) for file, names in found]

    def _module(self, path: Path) -> _Module:
        if path not in self._modules:
            self._modules[path] = _Module(path)
        return self._modules[path]


def module_in(folder: Path, name: str) -> Path | None:
    """Returns the file of a module, or the folder of a package, in the order that Python looks."""
    if (folder / name / "__init__.py").is_file():
        return folder / name
    if (folder / f"{name}.py").is_file():
        return folder / f"{name}.py"
    if (folder / name).is_dir():
        return folder / name
    return None


def _is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _run_at_import(statement: ast.stmt) -> Iterator[ast.AST]:
    """Yields a statement's nodes, but none inside a class, a function or a comprehension."""
    waiting: list[ast.AST] = [statement]
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, (*_SCOPES, ast.ClassDef)):
            waiting += ast.iter_child_nodes(node)


def _imports(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, _Import]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                target = tuple(alias.name.split("."))
                if alias.asname is None:
                    target = target[:1]
                yield alias.asname or target[0], _Import(0, target)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                parts = [*(node.module or "").split("."), alias.name]
                target = tuple(part for part in parts if part not in ("", "*"))
                yield alias.asname or alias.name, _Import(node.level, target)


def _bound(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, _DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id


def _altered(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Yields the `X` of `X[key] = value`, `X.add(value)`, `@X.register` and `global X`."""
    for node in nodes:
        targets: list[ast.expr] = []
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            targets = [node]
        elif isinstance(node, ast.Expr):
            targets = [node.value]
        elif isinstance(node, _DEFINITIONS):
            targets = node.decorator_list
        for target in targets:
            while isinstance(target, ast.Call):
                target = target.func
            if not isinstance(target, ast.Name):
                yield from _root(target)


def _called(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Call):
            yield from _root(node)
        elif isinstance(node, _DEFINITIONS):
            for decorator in node.decorator_list:
                yield from _root(decorator)


def _root(node: ast.expr) -> Iterator[str]:
    """Yields the name that an expression such as `a.b[0]()` starts with, if there is one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    if isinstance(node, ast.Name):
        yield node.id


def _locals(scope: ast.AST) -> set[str]:
    names = set()
    nodes: list[ast.AST] = []
    for part in _scope_parts(scope)[1]:
        nodes += _run_at_import(part)
    if isinstance(scope, (*_FUNCTIONS, ast.Lambda)):
        arguments = ast.iter_child_nodes(scope.args)
        names = {each.arg for each in arguments if isinstance(each, ast.arg)}
    names.update(_bound(nodes))
    for node in nodes:
        if isinstance(node, ast.Global):
            names.difference_update(node.names)
    return names


def _scope_parts(scope: ast.AST) -> tuple[list[Any], list[Any]]:
    """Returns the parts of a scope that see the names around it, and those that see its own."""
    if isinstance(scope, _FUNCTIONS):
        return [scope.args, *scope.decorator_list], scope.body
    if isinstance(scope, ast.Lambda):
        return [scope.args], [scope.body]
    parts = list(ast.iter_child_nodes(scope))
    loops = [part for part in parts if isinstance(part, ast.comprehension)]
    return [loops[0].iter], parts


def _free_names(statement: ast.stmt) -> Iterator[Dotted]:
    """Yields each name that a statement takes from its module, with the attributes it reads."""
    waiting: list[tuple[ast.AST, frozenset[str]]] = [(statement, frozenset())]
    while waiting:
        node, local = waiting.pop()
        attributes: Dotted = ()
        while isinstance(node, ast.Attribute):
            attributes = (node.attr, *attributes)
            node = node.value
        if isinstance(node, ast.Name):
            if node.id not in local:
                yield (node.id, *attributes)
        elif isinstance(node, _SCOPES):
            outer, inner = _scope_parts(node)
            within = local | _locals(node)
            waiting += [(part, local) for part in outer] + [(part, within) for part in inner]
        elif not isinstance(node, ast.arg):
            waiting += [(child, local) for child in ast.iter_child_nodes(node)]


def _spelling(statements: list[ast.stmt], own_name: str) -> str:
    """Spells trees as `ast.dump` would, were it the same in every version of Python."""
    words = []
    waiting: list[Any] = [statements]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            items = [each for each in item if not _says_nothing(each)]
            words.append(f"[{len(items)}")
            waiting += items
        elif isinstance(item, ast.Constant):
            words.append(f"={item.value!a}")
        elif isinstance(item, ast.AST):
            fields = _fields(item)
            words.append(f"{type(item).__name__}({','.join(fields)})")
            waiting += fields.values()
        elif item == own_name:
            words.append("itself")
        else:
            words.append(ascii(item))
    return " ".join(words)


def _fields(node: ast.AST) -> dict[str, Any]:
    """Leaves out the empty ones, which are all that a later Python adds to the same code."""
    if isinstance(node, ast.arg):
        return {"arg": node.arg}
    if isinstance(node, ast.JoinedStr):
        return {"values": _joined(node.values)}
    fields = {}
    for name, value in sorted(ast.iter_fields(node)):
        if name not in _UNCOUNTED and value is not None and value != []:
            fields[name] = value
    return fields


def _joined(values: list[ast.expr]) -> list[ast.expr]:
    """The parts of an f-string. Versions of Python differ in where they cut its plain text."""
    parts: list[ast.expr] = []
    for is_text, run in groupby(values, lambda value: isinstance(value, ast.Constant)):
        if not is_text:
            parts += run
        elif text := "".join(map(ast.literal_eval, run)):
            parts.append(ast.Constant(text))
    return parts


def _says_nothing(node: object) -> bool:
    """Whether it is a docstring, or `pass`."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, ast.Pass)
