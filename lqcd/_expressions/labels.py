"""Einstein sums whose axes are labelled by numbers, and their adjoints."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

Labels = tuple[int, ...]


def lengths_of(terms: Sequence[Labels], shapes: Sequence[Sequence[int]]) -> dict[int, int]:
    return {
        label: length
        for labels, shape in zip(terms, shapes, strict=True)
        for label, length in zip(labels, shape, strict=True)
    }


def renumbered(terms: Sequence[Labels], result: Labels) -> tuple[tuple[Labels, ...], Labels]:
    """Labels that count up from 0, so that equal sums look equal."""
    numbers: dict[int, int] = {}
    *new_terms, new_result = (
        tuple(numbers.setdefault(label, len(numbers)) for label in labels) for labels in (*terms, result)
    )
    return tuple(new_terms), new_result


def evaluate(terms: Sequence[Labels], result: Labels, *arrays: np.ndarray) -> np.ndarray:
    """Axes before the labelled ones broadcast."""
    terms, result = renumbered(terms, result)
    pairs: list[Any] = [
        part for array, labels in zip(arrays, terms, strict=True) for part in (array, [..., *labels])
    ]
    return np.einsum(*pairs, cast(Any, [..., *result]))


def adjoint_sum(
    terms: Sequence[Labels], result: Labels, lengths: dict[int, int], operand: int
) -> tuple[list[Labels], Labels, list[np.ndarray]]:
    """The sum that gives the gradient by one operand, as its terms, its result and some constants.

    Its operands are the gradient by the result, the conjugates of all other operands, and then the constants.
    Those restore axes that were traced over, or that only this operand had.
    """
    others = [result, *(labels for i, labels in enumerate(terms) if i != operand)]
    own: list[int] = []
    constants: list[np.ndarray] = []
    for label in terms[operand]:
        if label in own:
            own.append(max(*lengths, *own) + 1)
            others.append((label, own[-1]))
            constants.append(np.eye(lengths[label]))
        else:
            own.append(label)
    for label in own:
        if not any(label in labels for labels in others):
            others.append((label,))
            constants.append(np.ones(lengths[label]))
    return others, tuple(own), constants
