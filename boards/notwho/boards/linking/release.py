"""Finds the functions that a node needs only to start, so that it can free them afterwards.

It goes by names alone, so it errs towards keeping a function.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator

from .modules import own_nodes

RELEASE = "release_start"
_LOOP, _START = "run", "build"


def release_function(linked: ast.Module, later: Collection[str]) -> str:
    """Its source. `later` has the names in the code that may yet be loaded, or be made again."""
    functions: dict[str, ast.FunctionDef] = {}
    bases: dict[str, list[str]] = defaultdict(list)
    for node in own_nodes(linked):
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = node
        elif isinstance(node, ast.ClassDef):
            bases[node.name] = [ast.unparse(base) for base in node.bases]
            methods = (inner for inner in node.body if isinstance(inner, ast.FunctionDef))
            functions |= {f"{node.name}.{method.name}": method for method in methods}
    called_by: dict[str, list[ast.FunctionDef]] = defaultdict(list)
    for path, function in functions.items():
        called_by[path.removesuffix(".__init__").rpartition(".")[2]].append(function)

    needed: set[ast.FunctionDef] = set()
    seen, waiting = {_START}, [_LOOP, *later, *_outliving(linked)]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            needed.update(called_by[name])
            waiting += bases[name]
            for function in called_by[name]:
                waiting += names_in(function)
    spent = [path for path, function in functions.items() if function not in needed]
    plain = [path for path in spent if "." not in path]
    return f"def {RELEASE}():\n global {', '.join([*plain, RELEASE])}\n " + " = ".join(
        [*spent, RELEASE, "None"]
    )


def names_in(tree: ast.AST, *, foreign: bool = False) -> Iterator[str]:
    """A `foreign` module has globals of its own, and reaches ours only by importing them."""
    owners = _owners(tree)
    for node in ast.walk(tree):
        if node not in owners and not (foreign and isinstance(node, ast.Name)):
            yield from _name(node)


def _owners(tree: ast.AST) -> set[ast.AST]:
    """Each `Base` of a `Base.method`, which makes no `Base`, and so needs no `__init__`."""
    return {
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and not node.attr.startswith("__")
    }


def _name(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return [name]
        case ast.Constant(value=str(name)):
            return [name]
    return []


def _only_called(body: list[ast.AST]) -> Iterator[ast.expr]:
    """Each `X` of a `local = X` that stands for an import, where the local is only ever called."""
    called = {node.func for node in body if isinstance(node, ast.Call)}
    loads = (n for n in body if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    passed_on = {node.id for node in loads if node not in called}
    for node in body:
        match node:
            case ast.Assign(targets=[ast.Name(id=local)], value=ast.Name()):
                if local not in passed_on and local.removeprefix("_").isdigit():
                    yield node.value


def _outliving(linked: ast.Module) -> Iterator[str]:
    """What may run after its caller has returned: callbacks, generators and special methods."""
    not_kept = _owners(linked)
    for node in ast.walk(linked):
        if isinstance(node, ast.Call):
            not_kept.add(node.func)
        elif isinstance(node, ast.ClassDef):
            not_kept.update(node.bases)
        elif isinstance(node, ast.Lambda | ast.GeneratorExp):
            yield from names_in(node)
        elif isinstance(node, ast.FunctionDef):
            inner = list(own_nodes(node))
            special = node.name.startswith("__") and node.name != "__init__"
            if special or node.decorator_list or any(isinstance(n, ast.Yield) for n in inner):
                yield node.name
            not_kept.update(_only_called(inner))
            for closure in inner:
                if isinstance(closure, ast.FunctionDef | ast.ClassDef):
                    yield from names_in(closure)
        if node not in not_kept and not isinstance(getattr(node, "ctx", None), ast.Store):
            yield from _name(node)
