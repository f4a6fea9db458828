"""The vector space that an operator acts on. It is all that a solver knows about its fields."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.batched import products, view
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import V, VectorField
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random


@dataclasses.dataclass(frozen=True)
class Space:
    """Fields of one `kind`, which gives the shape at a site, on all sites or those of one `parity`.

    A vector of the space is a column: `group` neighbouring items of a batch, such as a doublet's two
    flavours. A group of more than one is the batch's last axis.
    """

    lattice: Lattice
    kind: type[VectorField] = SpinorField
    group: int = 1
    parity: str | None = None
    group_rule: str = dataclasses.field(default="", compare=False)  # for a batch that lacks the group

    @property
    def site_shape(self) -> tuple[int, ...]:
        return self.kind._site_shape

    @property
    def doublet(self) -> bool:
        """Whether the group is two flavours."""
        return self.group == 2 and not self.group_rule

    @property
    def dimension(self) -> int:
        """The complex numbers in one column, over the whole lattice."""
        return self.lattice.volume // (2 if self.parity else 1) * math.prod(self.site_shape) * self.group

    def on(self, parity: str | None) -> "Space":
        """The same space on other sites."""
        return dataclasses.replace(self, parity=parity)

    def batch(self, *columns: int) -> tuple[int, ...]:
        """The batch of a field with that shape of columns."""
        return (*columns, self.group) if self.group > 1 else columns

    def zeros(self, *columns: int, precision: str = "double") -> Any:
        return self.kind.zeros(self.lattice, self.batch(*columns), precision=precision, parity=self.parity)

    def gaussian(self, rng: Random | int, *columns: int, precision: str = "double") -> Any:
        batch = self.batch(*columns)
        return self.kind.gaussian(self.lattice, rng, batch, precision=precision, parity=self.parity)

    def check(self, name: str, field: Any, any_parity: bool = False) -> Any:
        """Returns the field, if it is a batch of this space's columns. A whole space holds both parities."""
        if not isinstance(field, self.kind):
            checks.instance(name, field, self.kind)
        if field._lattice is not self.lattice and field._lattice != self.lattice:
            raise ValueError(f"{name} lies on {field.lattice}, but the operator on {self.lattice}")
        if self.group > 1 and field._batch[-1:] != (self.group,):
            axis = (
                "a doublet's last batch axis is flavour,"
                if self.group == 2
                else "the last batch axis must be"
            )
            rule = self.group_rule or f"{axis} of length {self.group}"
            raise ValueError(f"{rule}, but {name} has batch {field.batch}")
        if self.parity and not any_parity and field.parity != self.parity:
            raise ValueError(f"the operator acts on {self.parity} sites; pass {name}.{self.parity}")
        return field

    def count(self, field: VectorField) -> int:
        """The number of columns in a field."""
        return field._storage.items // self.group

    def columns(self, field: V, first: int, count: int) -> V:
        """Some of a field's columns, in the same memory."""
        return view(field, self.batch(count), first * self.group)

    def norms(self, field: VectorField) -> NDArray[np.float64]:
        """The norm of each column. Collective."""
        return np.sqrt(products(field, field)[..., 2].reshape(-1, self.group).sum(axis=1))

    def __str__(self) -> str:
        groups = "" if self.group == 1 else "doublets on " if self.doublet else f"groups of {self.group} on "
        return f"{groups}{f'the {self.parity} sites of ' if self.parity else ''}{self.lattice}"
