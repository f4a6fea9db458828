"""The Dirac operator, for Wilson, clover, twisted-mass and doublet quarks."""

import math
from collections.abc import Sequence
from typing import Any

from lqcd import _checks, _core
from lqcd._ensembles.quark_force import dirac_force
from lqcd._errors import SingularError
from lqcd._fields import storage as stored
from lqcd._fields.clover import CloverField
from lqcd._fields.gauge import GaugeField
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._fork_safe import cached_property
from lqcd._lattice import BOTH
from lqcd._long_work import long_work
from lqcd._operators import Operator
from lqcd.solvers._deflation import Eigenpairs
from lqcd.solvers._even_odd import INVERSE, LOCAL, ONE, solve_dirac
from lqcd.solvers._solution import Solution

OTHER_PARITY = {"even": "odd", "odd": "even", None: None}


def _storage_of(field: SpinorField | CloverField | None) -> _core.Field | None:
    return None if field is None else field._storage


class Dirac(Operator):
    """M = A - kappa H, with A = C + 2 i kappa mu gamma5 tau3 - 2 kappa epsilon tau1.

    Give `kappa`, or `mass` with kappa = 1 / (2 mass + 8). The clover term C comes from `csw`, or is the
    ready field `clover`. Any number for `epsilon` makes it the doublet operator. `boundary[mu]` is the phase
    in psi(x + L_mu) = boundary[mu] psi(x), or 0 for no hopping across that edge.
    """

    def __init__(
        self,
        U: GaugeField,
        *,
        kappa: float | None = None,
        mass: float | None = None,
        csw: float = 0,
        mu: float = 0,
        epsilon: float | None = None,
        boundary: Sequence[complex] = (1, 1, 1, -1),
        clover: CloverField | None = None,
    ) -> None:
        super().__init__(_checks.instance("U", U, GaugeField).lattice, None, epsilon is not None, U.precision)
        self._U, self._kappa = U, _checks.hopping_parameter(kappa, mass)
        self._csw, self._mu = _checks.real("csw", csw), _checks.real("mu", mu)
        self._epsilon = None if epsilon is None else _checks.real("epsilon", epsilon)
        self._boundary, self._given_clover = _checks.boundary(boundary), clover
        if clover is not None:
            U._check_compatible(_checks.instance("clover", clover, CloverField))
            if self._csw:
                raise ValueError("give either csw or clover")
        self._twist, self._flip = 2 * self._kappa * self._mu, 2 * self._kappa * (self._epsilon or 0)
        self._is_wilson = not (self._csw or self._twist or self._flip or clover is not None)
        self._kernels: dict[tuple[str, bool], _core.Dirac] = {}
        self._sloppy_clover: dict[tuple[str, bool], _core.Field] = {}

    @property
    def U(self) -> GaugeField:
        """The links."""
        return self._U

    @property
    def kappa(self) -> float:
        """The hopping parameter."""
        return self._kappa

    def __repr__(self) -> str:
        given = {"csw": self._csw, "mu": self._mu, "clover": self._given_clover}
        terms = [f"kappa={self._kappa:.8g}", *(f"{name}={value}" for name, value in given.items() if value)]
        return f"Dirac({', '.join([repr(self._U), *terms, *[f'epsilon={self._epsilon}'] * self._doublet])})"

    @cached_property
    def _clover(self) -> CloverField | None:
        return CloverField.from_gauge(self._U, self._kappa * self._csw) if self._csw else self._given_clover

    @cached_property
    def _inverted(self) -> tuple[CloverField | None, tuple[float, float]]:
        """What the kernel needs for A^-1, which is C^-1 or with a twist (C^2 + s)^-1; and log |det A|."""
        shift = self._twist**2 - self._flip**2 if self._twist or self._flip else None
        if self._clover is not None:
            inverse, sums = self._clover._invert(shift)
        elif abs(1 + (shift or 0)) <= 16 * stored.ROUNDING["double"] * (1 + self._flip**2):
            raise SingularError(
                "A is singular on every site, as 4 kappa^2 (epsilon^2 - mu^2) = 1; change one of them"
            )
        else:
            on_parity = 6 * self._lattice.volume * math.log(abs(1 + (shift or 0)))
            inverse, sums = None, (on_parity, on_parity)
        weight = (1 if shift is None else 0.5) * (2 if self._doublet else 1)
        return inverse, (weight * sums[0], weight * sums[1])

    def _clover_storage(self, precision: str, inverse: bool) -> _core.Field | None:
        field = self._inverted[0] if inverse else self._clover
        if field is None or field.precision == precision:
            return _storage_of(field)
        if (precision, inverse) not in self._sloppy_clover:
            self._sloppy_clover[precision, inverse] = field.convert(precision=precision)._storage
        return self._sloppy_clover[precision, inverse]

    def _kernel(self, precision: str, inverse: bool = True) -> _core.Dirac:
        """The kernel for fields of that precision. Only one with `inverse` can apply A^-1."""
        if (precision, inverse) not in self._kernels:
            self._kernels[precision, inverse] = _core.Dirac(
                self._U._sloppy(precision)._storage,
                self._clover_storage(precision, False),
                self._clover_storage(precision, True) if inverse else None,
                self._kappa,
                self._twist,
                self._flip,
                1 + self._doublet,
                self._boundary,
            )
        return self._kernels[precision, inverse]

    def _hop(
        self,
        out: SpinorField,
        hopped: tuple[float, int, SpinorField] | None = None,
        local: tuple[float, int, SpinorField] | None = None,
        dagger: bool = False,
    ) -> SpinorField:
        """out = a P H psi + b Q y, for hopped = (a, P, psi) and local = (b, Q, y). Nothing is checked."""
        (a, p, psi), (b, q, y) = hopped or (0, ONE, None), local or (0, ONE, None)
        kernel = self._kernel(out.precision, INVERSE in (p, q))
        kernel.hop(out._storage, a, p, _storage_of(psi), b, q, _storage_of(y), dagger, 0)
        return out

    def _result_parity(self, parity: str | None) -> str | None:
        return None

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        whole = psi._on_parity(BOTH) if psi.parity else psi
        return self._hop(out or whole._like(), (-self._kappa, ONE, whole), (1, LOCAL, whole), dagger)

    def _compiled(self, precision: str) -> _core.Operator:
        return self._kernel(precision, False).whole()

    @property
    def hop(self) -> Operator:
        """The hopping term H, which maps one parity to the other."""
        return _Hopping(self)

    @property
    def local(self) -> Operator:
        """The site-local term A."""
        return _Local(self, LOCAL)

    @property
    def local_inverse(self) -> Operator:
        """A^-1."""
        return _Local(self, INVERSE)

    def log_det_local(self) -> tuple[float, float]:
        """The sums of log |det A| over even and over odd sites."""
        return self._inverted[1]

    def schur(self, parity: str = "even", *, symmetric: bool = True) -> Operator:
        """The even-odd operator: 1 - kappa² A⁻¹ H A⁻¹ H, or if not symmetric A - kappa² H A⁻¹ H."""
        return _Schur(self, _checks.one_of("parity", parity, ("even", "odd")), bool(symmetric))

    def dslash(
        self,
        psi: SpinorField,
        *,
        dagger: bool = False,
        asymmetric: bool = False,
        x: SpinorField | None = None,
        k: float = 1.0,
        out: SpinorField | None = None,
        communicate: str = "xyzt",
    ) -> SpinorField:
        """x + k B psi, for psi on one parity and x on the other.

        B is A⁻¹ H; with `dagger` H† A⁻†; with `dagger` and `asymmetric` A⁻† H†. Hops between ranks are
        dropped in the directions that `communicate` leaves out. `out` may be x, but not psi.
        """
        parity = OTHER_PARITY[self._check_field("psi", psi).parity]
        if parity is None:
            raise ValueError("dslash acts on one parity; pass psi.even or psi.odd")
        if asymmetric and not dagger:
            raise ValueError("asymmetric only changes the adjoint, so it needs dagger=True")
        if out is psi:
            raise ValueError(
                "out must not be psi, whose neighbouring sites are still being read; leave out out="
            )
        if x is not None:
            self._check_like("x", x, psi, parity)
        if out is None:
            out = psi._like(parity=stored.PARITIES[parity])
        else:
            self._check_like("out", out, psi, parity)
        k = k if type(k) is float and math.isfinite(k) else _checks.real("k", k)
        silent = 0 if communicate == "xyzt" else 15 - _checks.directions("communicate", communicate)
        term = INVERSE
        if dagger and not asymmetric and not self._is_wilson:
            psi, term = self._hop(psi._like(), local=(1, INVERSE, psi), dagger=True), ONE
        self._kernel(psi.precision).hop(
            out._storage, k, term, psi._storage, 1, ONE, _storage_of(x), dagger, silent
        )
        return out

    def force(self, chi: SpinorField, psi: SpinorField) -> MatrixField:
        """The force F of the action Re chi† M psi, summed over the batch.

        U -> exp(e X) U changes that action by 2 e sum tr(X F). A field of one parity is zero on the other.
        """
        return dirac_force(self, chi, psi)

    def solve(
        self,
        b: SpinorField,
        *,
        rtol: float | None = None,
        method: Any = "auto",
        sloppy: str | None = "auto",
        maxiter: int = 10000,
        guess: SpinorField | None = None,
        deflation: Eigenpairs | None = None,
        progress: bool = True,
    ) -> Solution:
        """Solves M x = b for every column of the batch, with even-odd preconditioning.

        The true |b - M x| / |b| of each column is at most `rtol`, by default 1e-10 in double and 1e-5 in
        single; otherwise this raises ConvergenceError. `method` is "cg", "bicgstab", "gcr" or a Multigrid,
        and `sloppy` the precision of the inner iterations, or None. "auto" picks the fastest for the action
        and the device. A solve that stalls goes on in a higher precision and, if `method` is "auto" or a
        Multigrid, by CG.

        `deflation` takes low modes out of the solve. It is what `solvers.eigsh(S.H @ S, k)` returns, with
        `S = D.schur()`.
        """
        with long_work(self._lattice):
            return solve_dirac(self, b, rtol, method, sloppy, maxiter, guess, deflation, progress)

    def propagator(self, source: SpinorField, **solve_options: Any) -> SpinorField:
        """The quark propagator 2 kappa M⁻¹ source. The options are those of `solve`."""
        propagator = self.solve(source, **solve_options).x
        propagator *= 2 * self._kappa
        return propagator


class _Part(Operator):
    def __init__(self, dirac: Dirac, parity: str | None = None) -> None:
        super().__init__(dirac._lattice, parity, dirac._doublet, dirac._precision)
        self._dirac = dirac


class _Hopping(_Part):
    def _result_parity(self, parity: str | None) -> str | None:
        return OTHER_PARITY[parity]

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        out = out or psi._like(parity=stored.PARITIES[OTHER_PARITY[psi.parity]])
        return self._dirac._hop(out, (1, ONE, psi), dagger=dagger)


class _Local(_Part):
    def __init__(self, dirac: Dirac, term: int) -> None:
        super().__init__(dirac)
        self._term = term

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        return self._dirac._hop(out or psi._like(), local=(1, self._term, psi), dagger=dagger)


class _Schur(_Part):
    def __init__(self, dirac: Dirac, parity: str, symmetric: bool) -> None:
        super().__init__(dirac, parity)
        self._symmetric = symmetric

    def _key(self) -> tuple[object, ...]:
        return self._dirac, self._parity, self._symmetric

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Schur) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _compiled(self, precision: str) -> _core.Operator:
        return self._dirac._kernel(precision).schur(self._symmetric)

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        out = out or psi._like()
        self._compiled(psi.precision).apply(out._storage, psi._storage, 1 + self._doublet, dagger)
        return out
