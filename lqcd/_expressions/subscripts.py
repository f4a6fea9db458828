"""Reads the subscripts of an einsum into numbered labels. Their letters go no further."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lqcd._expressions.graph import Shape
from lqcd._expressions.labels import Labels
from lqcd._runtime import checks

TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


class Subscripts(NamedTuple):
    terms: tuple[Labels, ...]
    result: Labels
    lengths: dict[int, int]


def _names(term: str, unnamed: int) -> list[str]:
    """An ellipsis stands for `unnamed` axes, which count back from its end, as in broadcasting."""
    before, dots, after = term.partition("...")
    return [*before, *(f"...{-i}" for i in range(unnamed if dots else 0, 0, -1)), *after]


def _operand_names(text: str, shape: Shape, number: int, remark: str) -> list[str]:
    unnamed = len(shape) - len(text.replace("...", ""))
    if unnamed < 0 or (unnamed and "..." not in text):
        raise ValueError(
            f"operand {number} has {len(shape)} axes to name, {remark or f'of shape {shape}'}, "
            f"but its subscripts {text!r} name {len(shape) - unnamed}"
        )
    return _names(text, unnamed)


def _result_names(text: str | None, operands: list[list[str]]) -> list[str]:
    counts = Counter(name for names in operands for name in names)
    unnamed = sum(name.startswith(".") for name in counts)
    if text is None:
        text = "..." + "".join(sorted(name for name in counts if counts[name] == 1 and name.isalpha()))
    if unnamed and "..." not in text:
        raise ValueError(f"the operands have axes under '...', so the output {text!r} needs '...' too")
    names = _names(text, unnamed)
    for name in names:
        if name not in counts or names.count(name) > 1:
            fault = "twice" if name in counts else "although no operand has it"
            raise ValueError(f"the output {text!r} names {name!r} {fault}")
    return names


def parse(subscripts: str, shapes: Sequence[Shape], remarks: Sequence[str] = ()) -> Subscripts:
    """As in NumPy, an axis of length 1 broadcasts. `remarks` describe the operands' axes in messages."""
    inputs, arrow, output = "".join(checks.instance("subscripts", subscripts, str).split()).partition("->")
    texts = inputs.split(",")
    for text in (*texts, output):
        if not TERM.fullmatch(text):
            raise ValueError(f"subscripts are letters and '...', as in 'ab,bc->ac', unlike {text!r}")
    if len(texts) != len(shapes):
        raise ValueError(f"the subscripts {subscripts!r} are for {len(texts)} operands, not {len(shapes)}")
    operands = [
        _operand_names(text, shape, i, remarks[i] if remarks else "")
        for i, (text, shape) in enumerate(zip(texts, shapes, strict=True))
    ]
    result = _result_names(output if arrow else None, operands)

    first: dict[str, tuple[int, int, int]] = {}  # the length, operand and axis that a name has
    for i, (names, shape) in enumerate(zip(operands, shapes, strict=True)):
        for axis, (name, length) in enumerate(zip(names, shape, strict=True)):
            known, operand, its_axis = first.setdefault(name, (length, i, axis))
            if length != known and (1 not in (length, known) or operand == i):
                raise ValueError(
                    f"axis {axis} of operand {i} has length {length}, but its subscript {name[:3]!r} has "
                    f"length {known} on axis {its_axis} of operand {operand}"
                )
            if known == 1:
                first[name] = length, i, axis

    # An axis that broadcasts gets a label of its own, which is summed over.
    numbers: dict[tuple[str, int], int] = {}
    terms = tuple(
        tuple(numbers.setdefault(axis, len(numbers)) for axis in zip(names, shape, strict=True))
        for names, shape in zip(operands, shapes, strict=True)
    )
    labels = tuple(numbers[name, first[name][0]] for name in result)
    return Subscripts(terms, labels, {label: length for (_, length), label in numbers.items()})
