"""The links of a staggered hopping term as its kernel reads them: with signs, in pairs, and compressed."""

import math
from typing import Any

from lqcd._fields import storage as stored
from lqcd._fields.base import Field, storage_of
from lqcd._fields.boundary import Boundary
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import is_compressible, kept_with, su3_distance
from lqcd._quarks.staggered.fattening import new_matrices, smeared_links
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH, block_of, on_cpu
from lqcd._runtime.ranks import global_max

SHORT, LONG = 1, 3  # the steps of a hop
# Compressing links that are this close to SU(3) loses no more than the precision does.
NEARLY_UNITARY = {"double": 2e-14, "single": 1e-6, "half": 1e-4}
LARGEST_CODE = {12: 1.001 * math.sqrt(2), 9: 1.001}


def signed_hops(
    links: Field, steps: int, boundary: Boundary, added: Field | None = None, weight: float = 0
) -> MatrixField:
    """The products of so many links, plus weight * added, with eta and the boundary phases."""
    out = new_matrices(links)
    kernels.signed_hops(
        links.lattice, 4, out=out, links=links, added=added, weight=weight, boundary=boundary, steps=steps
    )
    return out


def _paired(hops: MatrixField, steps: int, precision: str, reals: int) -> core.Field:
    lattice, code, largest = hops.lattice, stored.precision_code(precision), LARGEST_CODE.get(reals, 1.0)
    if code == core.HALF and reals == 18:
        largest = float(global_max(lattice, kernels.largest(lattice, 4, source=hops)).max()) or 1.0
    out = core.Field(
        block_of(lattice).core, 4, BOTH, core.FIXED if code == core.HALF else code, 2 * reals, largest
    )
    kernels.pair_hops(lattice, 4, out=out, hops=hops, steps=steps)
    return out


class NaiveHops:
    """D on the links U. Its kernel's links are made for each precision when they are first needed."""

    lengths: tuple[int, ...] = (SHORT,)
    long_weight = 0.0

    def __init__(self, U: GaugeField, boundary: Boundary, reconstruct: Any) -> None:
        self.U, self.boundary = U, boundary
        self.reconstruct = checks.one_of("reconstruct", reconstruct, ("auto", 18, 12, 9))
        if reconstruct == 9 and not all(boundary):
            raise ValueError("9 reals cannot hold the zero links of a closed boundary; take reconstruct=12")
        self._check_compression()
        self._pairs = {steps: self._shared_pairs(steps) for steps in self.lengths}
        self._kernels: dict[str, core.Staggered] = {}

    def __getstate__(self) -> dict[str, Any]:
        """The kernel's links are left out, as they can be made again."""
        return vars(self) | {"_pairs": {steps: {} for steps in self.lengths}, "_kernels": {}}

    def _check_compression(self) -> None:
        if self.reconstruct in (12, 9) and not is_compressible(self.U, self.U.precision):
            raise ValueError(
                f"links must be in SU(3) to be kept in {self.reconstruct} reals, but these are up to "
                f"{su3_distance(self.U):.1e} from it; leave out reconstruct="
            )

    def _label(self, steps: int) -> tuple[object, ...]:
        """All that the hops of that length depend on, beside U."""
        return type(self), self.boundary, self.reconstruct

    def _shared_pairs(self, steps: int) -> dict[str, core.Field]:
        """U keeps only its last operator's, so that a scan over boundary phases does not fill the memory."""
        last: dict[object, dict[str, core.Field]] = kept_with(self.U, f"staggered hops of {steps}", dict)
        pairs = last.get(self._label(steps), {})
        last.clear()
        last[self._label(steps)] = pairs
        return pairs

    def _signed(self, steps: int) -> MatrixField:
        return signed_hops(self.U, steps, self.boundary)

    def _reals(self, steps: int, precision: str) -> int:
        in_doubt = self.reconstruct == "auto" and self.U.reconstruct == 18
        if in_doubt and not su3_distance(self.U) <= NEARLY_UNITARY[precision]:
            return 18
        # In 16 bits, 9 reals round worse than the vectors do.
        return self._unitary_reals(fewest=12 if precision == "half" else 9)

    def _unitary_reals(self, fewest: int) -> int:
        """A CPU takes longer to unpack 9 reals than to read 12."""
        if self.reconstruct != "auto":
            return int(self.reconstruct)
        return 12 if on_cpu(self.U.lattice) or not all(self.boundary) else fewest

    def kernel(self, precision: str) -> core.Staggered:
        """The kernel for fields of that precision. Collective."""
        if precision not in self._kernels:
            for steps, pairs in self._pairs.items():
                if precision not in pairs:
                    pairs[precision] = _paired(
                        self._signed(steps), steps, precision, self._reals(steps, precision)
                    )
            links = {steps: pairs[precision] for steps, pairs in self._pairs.items()}
            self._kernels[precision] = core.Staggered(links[SHORT], links.get(LONG), self.long_weight)
        return self._kernels[precision]

    def combine(self, out: Any, a: float, psi: Field, b: float = 0, y: Field | None = None) -> Any:
        """out = a D psi + b y on the sites of `out`."""
        self.kernel(out.precision).hop(
            storage_of(out), a, storage_of(psi), b, None if y is None else storage_of(y)
        )
        return out


class HisqHops(NaiveHops):
    """The short links are X + epsilon W / 8, and the long ones -(1 + epsilon) W W W / 24."""

    lengths = (SHORT, LONG)

    def __init__(self, U: GaugeField, boundary: Boundary, reconstruct: Any, epsilon: float) -> None:
        self.epsilon, self.long_weight = epsilon, -(1 + epsilon) / 24
        super().__init__(U, boundary, reconstruct)

    def _check_compression(self) -> None:
        """W is unitary, whatever U is."""

    def _label(self, steps: int) -> tuple[object, ...]:
        return super()._label(steps) if steps == LONG else (type(self), self.boundary, self.epsilon)

    def _signed(self, steps: int) -> MatrixField:
        W, X = smeared_links(self.U)
        if steps == LONG:
            return signed_hops(W, steps, self.boundary)
        return signed_hops(X, steps, self.boundary, W if self.epsilon else None, self.epsilon / 8)

    def _reals(self, steps: int, precision: str) -> int:
        return self._unitary_reals(fewest=9) if steps == LONG else 18
