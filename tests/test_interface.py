"""What is public is a promise. signatures.txt pins it; `python tests/test_interface.py` prints it anew."""

import dataclasses
import functools
import importlib
import inspect
from pathlib import Path

MODULES = ["lqcd", "lqcd.solvers", "lqcd.testing", "lqcd.analysis"]


def members(kind):
    """The public methods and properties that lqcd defines for a class."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("lqcd"):
            found |= vars(base)
    kinds = property | functools.cached_property | classmethod | staticmethod
    for name, member in sorted(found.items()):
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, kinds)):
            yield name, getattr(kind, name)


def public_objects():
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if not inspect.ismodule(value):
                yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                yield from ((f"{module.__name__}.{name}.{key}", member) for key, member in members(value))


def described(name, value):
    if not callable(value) or (inspect.isclass(value) and not inspect.isfunction(value.__init__)):
        return name
    parameters = inspect.signature(value).parameters.values()
    return name + str(
        inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])
    )


def test_the_public_signatures_are_the_pinned_ones():
    pinned = Path(__file__).with_name("signatures.txt").read_text().splitlines()
    assert [described(*entry) for entry in public_objects()] == pinned


def test_every_public_name_has_a_docstring():
    def is_documented(value):
        generated = dataclasses.is_dataclass(value) and value.__doc__.startswith(f"{value.__name__}(")
        return (value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)) and not generated

    assert [name for name, value in public_objects() if not is_documented(value)] == []


def test_nothing_public_is_left_out_of_all():
    package = importlib.import_module("lqcd")
    visible = {
        name for name, value in vars(package).items() if name[0] != "_" and not inspect.ismodule(value)
    }
    assert visible <= set(package.__all__)


if __name__ == "__main__":
    print(*(described(*entry) for entry in public_objects()), sep="\n")
