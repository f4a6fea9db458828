"""Checks what import-linter cannot: private names used from another layer, late imports, and C's includes."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A file includes only from its own folder and from earlier groups.
C_LAYERS = [
    ["csrc/backend"],
    ["csrc/cpu", "cuda", "csrc/site"],
    ["csrc/core"],
    ["csrc/solvers"],
    ["csrc/quarks", "csrc/multigrid"],
    ["csrc/python"],
]
NAMED_TUPLE_METHODS = {"_asdict", "_fields", "_replace"}


def layer_of(path: Path) -> str:
    """A Python layer is a folder or a module directly in lqcd/."""
    return path.parts[1]


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLE_METHODS


def defined_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own(node.value):
            yield node.attr


def is_own(owner: ast.expr) -> bool:
    """A subclass may use what it inherits."""
    return ast.unparse(owner) in ("self", "cls", "super()")


def python_faults(path: Path, tree: ast.Module, own_names: set[str]) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            if not is_own(node.value) and node.attr not in own_names:
                yield node.lineno, f"{ast.unparse(node)} is private to another layer"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or node.names[0].name
            if module.split(".")[0] != "lqcd":
                continue
            if node not in tree.body:
                yield node.lineno, "lqcd's own modules are imported at the top of a file, or else hide cycles"
            if module != "lqcd" and module.split(".")[1] != layer_of(path):
                private = [alias.name for alias in node.names if is_private(alias.name)]
                yield from ((node.lineno, f"{name} is private to another layer") for name in private)


def c_faults(path: Path, text: str) -> Iterator[tuple[int, str]]:
    def folder(file: str) -> str:
        return "cuda" if file.startswith("cuda/") else "csrc/" + file.removeprefix("csrc/").split("/")[0]

    heights = {name: height for height, group in enumerate(C_LAYERS) for name in group}
    own = folder(path.as_posix())
    for number, line in enumerate(text.splitlines(), 1):
        match = re.match(r'#include "(.*)"', line)
        if match and folder(match[1]) != own and heights[folder(match[1])] >= heights[own]:
            yield number, f"{match[1]} is not below {own}"


def faults(root: Path) -> Iterator[str]:
    trees = {
        path.relative_to(root): ast.parse(path.read_text(encoding="utf-8"))
        for path in sorted(root.glob("lqcd/**/*.py"))
    }
    names: dict[str, set[str]] = {}
    for path, tree in trees.items():
        names.setdefault(layer_of(path), set()).update(defined_names(tree))
    for path, tree in trees.items():
        yield from (
            f"{path}:{line}: {fault}" for line, fault in python_faults(path, tree, names[layer_of(path)])
        )
    for path in sorted([*root.glob("csrc/**/*.[ch]"), *root.glob("cuda/*.*")]):
        name = path.relative_to(root)
        yield from (
            f"{name}:{line}: {fault}" for line, fault in c_faults(name, path.read_text(encoding="utf-8"))
        )


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else "."))) or None)
