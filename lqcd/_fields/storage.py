"""The names of the core's precisions and parities, and copies between its fields."""

from collections.abc import Iterator, Sequence

from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH, EVEN, ODD, Lattice

PRECISIONS = {"double": core.DOUBLE, "single": core.SINGLE, "half": core.HALF}
ROUNDING = {"double": 2.0**-53, "single": 2.0**-24, "half": 2.0**-16}
PARITIES = {"even": EVEN, "odd": ODD, None: BOTH}
PARITY_NAMES = ("even", "odd", None)
OTHER_PARITY = {"even": "odd", "odd": "even", None: None}


def precision_code(precision: str) -> int:
    return PRECISIONS[checks.one_of("precision", precision, PRECISIONS)]


def working_precision(precision: str) -> str:
    """Where numbers of that precision are worked on: half precision is only a way to store them."""
    return "single" if precision_code(precision) == core.HALF else precision


def parity_code(parity: str | None) -> int:
    return PARITIES[checks.one_of("parity", parity, PARITIES)]


def part(
    storage: core.Field, first: int = 0, count: int | None = None, parity: int | None = None
) -> core.Field:
    """Consecutive items, or one parity, in the same memory."""
    return storage.part(
        first,
        storage.items - first if count is None else count,
        1,
        storage.parity if parity is None else parity,
    )


def copy(lattice: Lattice, out: core.Field, source: core.Field) -> None:
    """Within one precision the copy is exact. A source of one item goes to every item."""
    if out.precision == source.precision == core.HALF:
        for item in range(out.items) if source.items < out.items else [0]:
            part(out, item, source.items).set(source)
    else:
        kernels.copy(lattice, out.items, out.parity, out=out, source=source)


def _runs(outs: Sequence[int], sources: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    start = 0
    for end in range(1, len(outs) + 1):
        if end == len(outs) or (outs[end], sources[end]) != (outs[end - 1] + 1, sources[end - 1] + 1):
            yield outs[start], sources[start], end - start
            start = end


def copy_items(
    lattice: Lattice, out: core.Field, outs: Sequence[int], source: core.Field, sources: Sequence[int]
) -> None:
    """out[outs[i]] = source[sources[i]]."""
    for first_out, first_source, count in _runs(outs, sources):
        copy(lattice, part(out, first_out, count), part(source, first_source, count))
