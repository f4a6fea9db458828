"""`conj()` makes no copy: it gives a field whose numbers are worked out only if a kernel needs them.

einsum, contract and jit read the original instead. A vector that is about to change in place first has its
conjugates worked out.
"""

import weakref

from lqcd._fields.base import F, Field, empty_like, wrap
from lqcd._runtime import core, kernels


def lazy_conjugate(field: F) -> F:
    if (source := conjugated_source(field)) is not None:
        return source.convert()
    conjugate = object.__new__(type(field))
    conjugate._lattice, conjugate._batch = field._lattice, field._batch
    conjugate._source = wrap(type(field), field._lattice, field._storage, field._batch)
    field._conjugates = (
        *(reference for reference in field._conjugates if reference()),
        weakref.ref(conjugate),
    )
    return conjugate


def conjugated_source(field: F) -> F | None:
    """The field that this one is the conjugate of, as long as it has no numbers of its own."""
    return field._source


def work_out(field: Field) -> core.Field:
    if (source := field._source) is not None:
        own, out = source._storage, empty_like(source)._storage
        kernels.conjugate(field._lattice, own.items, own.parity, out=out, source=own)
        field._storage, field._source = out, None
    return field._storage


def about_to_change(field: Field) -> None:
    for reference in field._conjugates:
        if (conjugate := reference()) is not None:
            work_out(conjugate)
    field._conjugates = ()
