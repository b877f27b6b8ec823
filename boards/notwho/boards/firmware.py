"""The firmware's source as a node gets it.

On MicroPython every global name costs RAM, for its text and in each module that imports it, and a
look-up costs time. So integer constants are written into the code that uses them, and what only
serves readers and type checkers is left out.
"""

import ast
import functools
import re
from pathlib import Path

import notwho.node

from .short_names import shorten

_ROOT = Path(notwho.node.__file__).parent
_MAIN = b"""import gc

if hasattr(gc, "threshold"):
    gc.threshold(2048)  # collect often while loading, so that the heap is left with few holes

from notwho.node.boot import run

run()
"""
_CONSTANT = re.compile(r"_?[A-Z][A-Z0-9_]*")
_ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


def firmware_files(primal: bool = True) -> dict[str, bytes]:
    """The firmware, by its path in a node's folder."""
    return {
        path: source for path, source in _all_files().items() if primal or "/primal/" not in path
    }


@functools.cache
def _all_files() -> dict[str, bytes]:
    paths = sorted(_ROOT.rglob("*.py"))
    # Viper takes its types from the annotations, and its code is tested as it stands.
    trees = {path: _fold(path)[0] for path in paths if not path.name.startswith("viper_")}
    shorten(list(trees.values()))
    files = {"main.py": _MAIN, "notwho/__init__.py": b""}
    for path in paths:
        source = ast.unparse(trees[path]).encode() + b"\n" if path in trees else path.read_bytes()
        files[f"notwho/node/{path.relative_to(_ROOT).as_posix()}"] = source
    return files


@functools.cache
def _fold(path: Path) -> tuple[ast.Module, dict[str, int]]:
    """A module without its constants' names, and those constants."""
    folder = _Folder(path)
    tree = folder.visit(ast.parse(path.read_bytes()))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom):
            spent = folder.folded - used
            statement.names = [a for a in statement.names if (a.asname or a.name) not in spent]
    tree.body = [s for s in tree.body if not isinstance(s, ast.ImportFrom) or s.names]
    return ast.fix_missing_locations(tree), folder.constants


class _Folder(ast.NodeTransformer):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.constants: dict[str, int] = {}
        self.modules: dict[str, Path] = {}
        self.folded: set[str] = set()  # imported names whose values were written in
        self.at_top: list[ast.stmt] = []

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Module):
            self.at_top = list(node.body)
        super().generic_visit(node)
        if getattr(node, "body", None) == [] and not isinstance(node, ast.Module):
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.level and node in self.at_top:
            source = self.path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                local = alias.asname or alias.name
                if (module := source / f"{alias.name}.py").is_file():
                    self.modules[local] = module
                elif _CONSTANT.fullmatch(alias.name) and not source.is_dir():
                    theirs = _fold(source.with_suffix(".py"))[1]
                    if alias.name in theirs:
                        self.constants[local] = theirs[alias.name]
                        self.folded.add(local)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        self.generic_visit(node)
        target = node.targets[0]
        if node not in self.at_top or len(node.targets) > 1 or not isinstance(target, ast.Name):
            return node
        if target.id in ("TYPE_CHECKING", "__all__"):
            return None
        parts = ast.walk(node.value)
        if _CONSTANT.fullmatch(target.id) and all(isinstance(p, _ARITHMETIC) for p in parts):
            value = eval(ast.unparse(node.value))  # nothing but literals and operators
            if type(value) is int:
                self.constants[target.id] = value
                return None if target.id.startswith("_") else node
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and node.id in self.constants:
            return _literal(self.constants[node.id])
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = node.value.id if isinstance(node.value, ast.Name) else ""
        if owner in self.modules and _CONSTANT.fullmatch(node.attr):
            theirs = _fold(self.modules[owner])[1]
            if node.attr in theirs:
                self.folded.add(owner)
                return _literal(theirs[node.attr])
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        if isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING":
            return [self.visit(statement) for statement in node.orelse]
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value is None:
            return None
        return self.generic_visit(ast.Assign([node.target], node.value))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)


def _literal(value: int) -> ast.expr:
    """A negative number is an operation, so that it is bracketed where it has to be."""
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)
