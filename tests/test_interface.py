"""What is public is a promise. signatures.txt pins it, and only grows.

`python tests/test_interface.py` prints the lines that it lacks. A signature may gain optional parameters at
its end, and then has a line for each of its forms.
"""

import dataclasses
import functools
import importlib
import inspect
import re
from pathlib import Path

import lqcd
from lqcd._ensembles.history import History, Step

MODULES = ["lqcd", "lqcd.solvers", "lqcd.testing", "lqcd.analysis"]
PINNED = Path(__file__).with_name("signatures.txt").read_text().splitlines()
OPERATORS = re.compile(
    r"__([ri]?(add|sub|mul|matmul|truediv|pow)|neg|abs|getitem|setitem|iter|len|array|dlpack\w*)__"
)
# What calls return, without a public name of its own.
RESULTS = {
    "Step": Step,
    "History": History,
    "Dirac.H": type(lqcd.Dirac(lqcd.GaugeField.unit(lqcd.Lattice((2,) * 4, device="cpu")), kappa=0.1).H),
}


def members(kind):
    """The public methods, properties and operators that lqcd defines for a class."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("lqcd"):
            found |= vars(base)
    kinds = property | functools.cached_property | classmethod | staticmethod
    for name, member in sorted(found.items()):
        is_public = not name.startswith("_") or OPERATORS.fullmatch(name)
        if is_public and (inspect.isfunction(member) or isinstance(member, kinds)):
            yield name, getattr(kind, name)


def public_objects():
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if not inspect.ismodule(value):
                yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                yield from ((f"{module.__name__}.{name}.{key}", member) for key, member in members(value))
    for name, kind in RESULTS.items():
        yield from ((f"{name}.{key}", member) for key, member in members(kind))


def described(name, value):
    if (
        OPERATORS.search(name)
        or not callable(value)
        or (inspect.isclass(value) and not inspect.isfunction(value.__init__))
    ):
        return name
    parameters = inspect.signature(value).parameters.values()
    return name + str(
        inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])
    )


def interface():
    history = History([], [])
    yield from (described(*entry) for entry in public_objects())
    yield from (f"Step.{field.name}" for field in dataclasses.fields(Step))
    yield from (f"History[{name!r}]" for name in history)
    yield from (f"History.{name}" for name in [*history, "terms"] if hasattr(history, name))


def is_kept(promise, lines):
    """Whether some line is the promise, or the same with more optional parameters."""
    start, stars, options = promise[:-1].partition(", **")
    more = r"((, |(?<=\())(\*, )?\w+=(\([^)]*\)|[^,]+))+"
    longer = re.compile(re.escape(start) + more + re.escape(f"{stars}{options})"))
    return any(line == promise or (promise.endswith(")") and longer.fullmatch(line)) for line in lines)


def test_all_that_is_public_is_pinned():
    assert [line for line in interface() if line not in PINNED] == []


def test_all_that_is_pinned_is_kept():
    lines = list(interface())
    assert [promise for promise in PINNED if not is_kept(promise, lines)] == []
    assert is_kept("f(a, b=1)", ["f(a, b=1, *, c=2)"]) and is_kept("f()", ["f(a=(0, 0), b=1)"])
    assert not is_kept("f(a, b=1)", ["f(a, b=1, *, c)", "f(a, b=2)", "f(a, c=2, b=1)", "f(a, b=12)"])


def test_every_public_name_has_a_docstring():
    def is_documented(value):
        generated = dataclasses.is_dataclass(value) and value.__doc__.startswith(f"{value.__name__}(")
        return (value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)) and not generated

    assert [
        name for name, value in public_objects() if not (OPERATORS.search(name) or is_documented(value))
    ] == []


def test_nothing_public_is_left_out_of_all():
    package = importlib.import_module("lqcd")
    visible = {
        name for name, value in vars(package).items() if name[0] != "_" and not inspect.ismodule(value)
    }
    assert visible <= set(package.__all__)


if __name__ == "__main__":
    print(*(line for line in interface() if line not in PINNED), sep="\n")
