"""What HMC and multigrid ask of a quark action, beyond applying and solving it."""

from typing import Any, NamedTuple, Protocol

from lqcd._fields.matrix import MatrixField
from lqcd._runtime import core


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


class Face(NamedTuple):
    """The sites from which a step along mu leaves their block: `slots` members for each of the blocks."""

    mu: int
    step: int
    members: core.Buffer
    blocks: int
    slots: int


class Coarsening(Protocol):
    """An operator as multigrid sees it. Its M leaves out twist and flip, which coarsening does not change."""

    def image(self, psi: Any, chirality: int) -> Any:
        """M times one chirality of psi, in single precision."""

    def hop_into_blocks(self, out: core.Buffer, psi: Any, face: Face) -> None:
        """Only what crosses a face in that, as a field of blocks: for the upper chirality, then the lower."""

    def smoother(self, coefficients: tuple[float, ...], precision: str) -> core.Operator:
        """That polynomial in 1 - S, for the symmetric even-odd operator S with its twist and flip."""

    def mass_over(self, base: Any) -> Mass | None:
        """This operator in terms of the M of `base`, if it differs from that only so and in its links."""

    def anisotropy(self) -> float:
        """How much stronger a hop along time is than one in space."""

    def one_flavour(self) -> Any:
        """The operator whose near-null vectors serve this one."""
