"""A firmware module as a tree, without what MicroPython ignores, and back to text line for line."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

Scope = ast.FunctionDef | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass
class Module:
    path: str  # in the node's folder
    tree: ast.Module  # its imports are absolute
    lines: int

    @property
    def name(self) -> str:
        return module_name(self.path)


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def parse(path: str, source: bytes) -> Module:
    return Module(path, _Bare(path).visit(ast.parse(source, path)), source.count(b"\n") + 1)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """What lies in a scope itself. Inner scopes and classes are given, but not entered."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Scope | ast.ClassDef):
            yield from own_nodes(child)


def bound_names(scope: ast.AST) -> list[str]:
    """Its arguments first."""
    names: list[str] = []
    shared: list[str] = []
    for node in own_nodes(scope):
        match node:
            case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                names.append(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.append(name)
            case ast.ExceptHandler(name=str(name)):
                names.append(name)
            case ast.alias():
                names.append(node.asname or node.name)
            case ast.Global() | ast.Nonlocal():
                shared += node.names
    return [name for name in dict.fromkeys(names) if name not in shared]


def text_of(module: Module) -> list[str]:
    """As many lines as the module had, with each statement on the line where it began."""
    text = ast.unparse(module.tree)
    written, began = text.split("\n"), {}
    for old, new in zip(_statements(module.tree), _statements(ast.parse(text)), strict=True):
        began[new.lineno] = old.lineno
        if isinstance(new, ast.Assign) and isinstance(new.value, ast.Tuple) and new.value.elts:
            # With brackets, MicroPython would build the tuple in `a, b = c, d` on the heap.
            line, at = written[new.lineno - 1], new.value.col_offset
            written[new.lineno - 1] = line[:at] + line[at + 1 : -1] if line[at] == "(" else line
    lines: list[str] = []
    for number, line in enumerate(written, 1):
        if line:
            lines += [""] * (began.get(number, 0) - 1 - len(lines)) + [line]
    return lines + [""] * (module.lines - len(lines))


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.stmt))


class _Bare(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self._path = path

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        if getattr(node, "body", None) == [] and not isinstance(node, ast.Module):
            node.body = [ast.copy_location(ast.Pass(), node)]
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        return node.orelse if isinstance(node.test, ast.Constant) and not node.test.value else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> Any:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return None
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.Constant(module_name(self._path)) if node.id == "__name__" else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        if node.level:
            package = PurePosixPath(self._path).parents[node.level - 1].parts
            node.module, node.level = ".".join([*package, *filter(None, [node.module])]), 0
        return node
