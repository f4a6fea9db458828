"""What HMC and multigrid ask of a quark action, beyond applying and solving it."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from lqcd._fields.matrix import MatrixField


class LinkDerivative(Protocol):
    """The derivative by the links of a sum, whose operators are of one action and on the same links."""

    def add_product(self, D: Any, chi: Any, psi: Any, factor: float) -> None:
        """Adds factor Re chi† M psi, for whole fields of one batch."""

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        """Adds factor log |det A| on the odd sites. It must follow a product with D."""

    def total(self) -> MatrixField:
        """The force if this derivative is a projected one, or else the G with dS = Re <G, dU>."""


class Mass(NamedTuple):
    """An operator as scale M + 1 - scale + i twist gamma5 tau3 - flip tau1, where M has been coarsened."""

    scale: float = 1.0
    twist: float = 0.0
    flip: float = 0.0
    flavours: int = 1


class Coarsening(Protocol):
    """An operator as multigrid sees it. Its M leaves out twist and flip, which coarsening does not change."""

    def images(self, psi: Any, hop: tuple[int, int] | None) -> Iterator[Any]:
        """For each chirality of single-precision psi: M psi, or only what hops from x + step mu in it."""

    def mass_over(self, base: Any) -> Mass | None:
        """This operator in terms of the M of the operator `base`, if it differs from that only so."""

    def one_flavour(self) -> Any:
        """The operator whose near-null vectors serve this one."""
