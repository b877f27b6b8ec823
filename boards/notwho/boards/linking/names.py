"""Gives arguments and private attributes names that all functions and classes share: _0, _1...

Classes, top-level functions and public attributes keep theirs.
"""

import ast
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .modules import Scope, bound_names

_DOCUMENTED = {"self", "board"}  # a user's driver may call `open_i2c(board=...)`


def keywords(trees: Sequence[ast.AST]) -> set[str]:
    """The names of arguments that must be kept."""
    nodes = itertools.chain.from_iterable(map(ast.walk, trees))
    return _DOCUMENTED | {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}


def short_attributes(trees: Sequence[ast.AST]) -> dict[str, str]:
    """For those that are only ever used on `self`. No two on one object get the same name."""
    nodes = list(itertools.chain.from_iterable(map(ast.walk, trees)))
    own: dict[str, set[str]] = defaultdict(set)
    bases: dict[str, set[str]] = defaultdict(set)
    kept = set()
    for node in nodes:
        match node:
            case ast.ClassDef(name=name):
                own[name] |= {n.attr for n in ast.walk(node) if isinstance(n, ast.Attribute)}
                own[name] |= set(bound_names(node))
                bases[name] |= {ast.unparse(base).rpartition(".")[2] for base in node.bases}
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=name):
                kept.add(name)
            case ast.Constant(value=str(name)):
                kept.add(name)

    def inherited(name: str) -> set[str]:
        return own[name].union(*map(inherited, bases[name] - {name}))

    objects = [inherited(name) for name in list(own)]
    short: dict[str, str] = {}
    for name in sorted(set().union(*objects) - kept):
        if name.startswith("_") and not name.startswith("__"):
            taken = {short.get(other) for names in objects if name in names for other in names}
            short[name] = next(f"_{n}" for n in itertools.count() if f"_{n}" not in taken)
    return short


def _evaluated_outside(scope: Any) -> list[ast.expr]:
    if isinstance(scope, ast.FunctionDef | ast.Lambda):
        return scope.args.defaults
    return [] if isinstance(scope, ast.ClassDef) else [scope.generators[0].iter]


class Shortener(ast.NodeTransformer):
    """Renames locals and attributes. What is left of the names is global."""

    def __init__(self, attributes: dict[str, str], kept: set[str]) -> None:
        self._attributes = attributes
        self._kept = kept
        self._locals: dict[str, str] = {}
        self._count = 0
        self._in_class: set[str] = set()

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler):
            node.name = self._short(node.name) if node.name else None
        if not isinstance(node, Scope | ast.ClassDef):
            return super().visit(node)
        for part in _evaluated_outside(node):
            self.visit(part)
        outer = self._locals, self._count, self._in_class
        if isinstance(node, ast.ClassDef):
            self._in_class = set(bound_names(node))
        else:
            names = [name for name in bound_names(node) if name not in self._kept]
            self._locals = self._locals | {n: f"_{at}" for at, n in enumerate(names, self._count)}
            self._count, self._in_class = self._count + len(names), set()
        self.generic_visit(node)
        self._locals, self._count, self._in_class = outer
        return node

    def _short(self, name: str) -> str:
        return (self._attributes if name in self._in_class else self._locals).get(name, name)

    def visit_Name(self, node: ast.Name) -> Any:
        node.id = self._short(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        node.attr = self._attributes.get(node.attr, node.attr)
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> Any:
        node.arg = self._locals.get(node.arg, node.arg)
        return node

    def visit_alias(self, node: ast.alias) -> Any:
        node.asname = self._locals.get(node.asname or node.name, node.asname)
        return node

    def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
        node.names = [self._locals.get(name, name) for name in node.names]
        return node
