"""Numbers for the firmware's local variables and private attributes.

MicroPython keeps every distinct name in RAM, so a few shared ones save about a tenth of the
firmware's. Functions, methods and everything public keep their names, and tracebacks stay clear.
"""

import ast
import builtins
from collections.abc import Iterable


def shorten(trees: list[ast.Module]) -> None:
    """Rename in place. The trees are all the modules, since they inherit from one another."""
    everything = [node for tree in trees for node in ast.walk(tree)]
    keywords = {node.arg for node in everything if isinstance(node, ast.keyword) and node.arg}
    classes = [node for node in everything if isinstance(node, ast.ClassDef)]
    bases = {ast.unparse(base).rpartition(".")[2] for node in classes for base in node.bases}
    inherited_from = [t for t in trees if any(getattr(s, "name", "") in bases for s in t.body)]
    inherited = {
        n.attr for t in inherited_from for n in ast.walk(t) if isinstance(n, ast.Attribute)
    }
    for tree in trees:
        nodes = list(ast.walk(tree))
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        _shorten_attributes(nodes, inherited)
        outer = {name for statement in tree.body for name in _bound_by(statement)}
        nested = {inner for function in functions for inner in _functions_in(function)}
        for function in functions:
            if function not in nested and not _functions_in(function):
                _shorten_locals(function, {"self", *keywords, *outer, *dir(builtins)})


def _numbered(names: Iterable[str]) -> dict[str, str]:
    return {name: f"_{number}" for number, name in enumerate(dict.fromkeys(names))}


def _functions_in(function: ast.FunctionDef) -> list[ast.AST]:
    scopes = (ast.FunctionDef, ast.Lambda, ast.ClassDef)
    return [node for node in ast.walk(function) if isinstance(node, scopes) and node != function]


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    parts = list(ast.walk(statement))
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names + [part.asname or part.name for part in parts if isinstance(part, ast.alias)]


def _shorten_attributes(nodes: list[ast.AST], inherited: set[str]) -> None:
    in_classes = [s for node in nodes if isinstance(node, ast.ClassDef) for s in node.body]
    kept = inherited | {name for statement in in_classes for name in _bound_by(statement)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    stored = [node.attr for node in attributes if isinstance(node.ctx, ast.Store)]
    short = _numbered(a for a in stored if a[0] == "_" and a[1:2] != "_" and a not in kept)
    for node in attributes:
        node.attr = short.get(node.attr, node.attr)


def _shorten_locals(function: ast.FunctionDef, kept: set[str]) -> None:
    nodes = list(ast.walk(function))
    kept = kept | {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    kept |= {n.name for n in nodes if isinstance(n, ast.ExceptHandler) and n.name}
    arguments = [node for node in nodes if isinstance(node, ast.arg)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = [a.arg for a in arguments] + [n.id for n in names if isinstance(n.ctx, ast.Store)]
    short = _numbered(name for name in bound if name not in kept)
    for argument in arguments:
        argument.arg = short.get(argument.arg, argument.arg)
    for name in names:
        name.id = short.get(name.id, name.id)
